"""Converts the tables and functions of a Python config to input files.

The rest of deaplab then treats them like any other input: they are hashed into the variant's key, and every worker
loads them by path. The files are in a private temporary directory, which is deleted when the process exits.
"""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import pandas as pd

from deaplab.components.fields import Marker
from deaplab.components.variant import get_marked_keys
from gp_base.errors import InputError
lazy from deaplab.config.pickled_functions import format_plugin_source
lazy from deaplab.results.files import write_atomically
lazy from gp_base.data.table_cells import is_missing

_DIRECTORY_PREFIX = "deaplab-in-memory-"
_DEFAULT_TARGET = "y"


@cache
def _get_temporary_directory(process_id: int) -> tempfile.TemporaryDirectory[str]:
    """`process_id` is only the cache key, so that a forked child does not share its parent's directory."""
    return tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX)


def is_in_memory_file(path: str) -> bool:
    """Return whether `path` was written for an in-memory table or function."""
    return Path(path).parent.parent.name.startswith(_DIRECTORY_PREFIX)


def _write_temporary_file(name: str, content: bytes) -> str:
    directory = Path(_get_temporary_directory(os.getpid()).name, hashlib.sha256(content).hexdigest()[:12])
    if not (path := directory / name).exists():
        directory.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content, durable=False)
    return str(path)


def _has_marker(key: str, marker: Marker) -> bool:
    """Return whether `key`, which may be nested in `sweep`, `variants` or a level, is a setting with `marker`."""
    problem_key = f"problem.{key.rpartition('.levels.')[2]}"
    return any(f".{key}".endswith(f".{marked}") or problem_key == marked for marked in get_marked_keys(marker))


def _get_dimension_count(value: Any) -> int | None:
    return None if isinstance(value, type) else getattr(value, "ndim", None)


def convert_object(key: str, value: Any) -> str | None:
    """Return the path of the table or the reference of the function `value`, or None if `key` takes no such object."""
    if _get_dimension_count(value) and _has_marker(key, Marker.PATH):
        is_path_array = _get_dimension_count(value) == 1 and np.asarray(value).dtype.kind in "OU"  # in a sweep
        return None if is_path_array else write_table(value, key)
    plugin_key = key.removesuffix(".type")
    if callable(value) and (_has_marker(plugin_key, Marker.PLUGIN) or _has_marker(f"{plugin_key}.type", Marker.PLUGIN)):
        if str(getattr(value, "__module__", "")).startswith("deap.tools."):
            return f"deap.tools.{value.__name__}"
        name, source = format_plugin_source(value, key)
        return f"{_write_temporary_file(f'{name}.py', source.encode())}:{name}"
    return None


def convert_to_frame(table: Any, key: str) -> pd.DataFrame:
    """Return `table` as a DataFrame. The columns of an array are named x0, x1, ..."""
    if isinstance(table, pd.DataFrame):
        frame = table.reset_index(drop=True)
        return frame.add_prefix("x") if frame.columns.equals(pd.RangeIndex(frame.shape[1])) else frame
    array = np.asarray(table)
    if array.ndim != 2:
        raise InputError(f"{key} has the shape {array.shape}; give a DataFrame, or an array of rows × columns")
    return pd.DataFrame(array).infer_objects().add_prefix("x")


def _append_target(table: Any, targets: Any, name: str, key: str) -> pd.DataFrame:
    frame = convert_to_frame(table, key)
    if np.shape(targets) not in ((len(frame),), (len(frame), 1)):
        raise InputError(f"{key} has {len(frame):,} rows, but its target has the shape {np.shape(targets)}")
    if name in frame:
        raise InputError(f"{key} already has a column {name!r}; give that name as the target, or remove the column")
    return frame.assign(**{name: np.asarray(targets).ravel()})


def _get_target_name(targets: Any) -> str:
    return name if isinstance(name := getattr(targets, "name", None), str) else _DEFAULT_TARGET


def merge_targets(mapping: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Return `mapping` with an array `target` made a column of `data`, and a pair (X, y) in `test_data` joined."""
    for prefix in "", "problem.":
        data_key, target_key, test_key = (f"{prefix}{name}" for name in ("data", "target", "test_data"))
        if not _get_dimension_count(mapping.get(data_key)):
            continue
        if _get_dimension_count(targets := mapping.get(target_key)) or isinstance(targets, list):
            name = _get_target_name(targets)
            table = _append_target(mapping[data_key], targets, name, "problem.data")
            mapping = {**mapping, data_key: table, target_key: name}
        if isinstance(pair := mapping.get(test_key), tuple) and len(pair) == 2:
            table = _append_target(pair[0], pair[1], str(mapping.get(target_key)), "problem.test_data")
            mapping = {**mapping, test_key: table}
    return mapping


def _reject_missing_markers(frame: pd.DataFrame, key: str) -> None:
    """Raise InputError for a string such as "NA", which may be a label, but which a file's reader takes as missing."""
    for name, cells in frame.select_dtypes(exclude="number").items():
        for text in {cell for cell in cells.tolist() if isinstance(cell, str)}:
            if text.strip() and is_missing(text):
                raise InputError(
                    f"{key}: column {name!r} has the string {text!r}, which marks a missing value in files;"
                    " replace it with None if it is missing, or else with another label"
                )


def write_table(table: Any, key: str) -> str:
    """Write a DataFrame, a 2-D array or a pair (X, y) as CSV, and return the path. An error names `key`."""
    if isinstance(table, tuple):
        table = _append_target(table[0], table[1], _get_target_name(table[1]), key)
    frame = convert_to_frame(table, key)
    _reject_missing_markers(frame, key)
    # The shortest text of a float32 parses to another float64.
    frame = frame.astype({name: float for name, dtype in frame.dtypes.items() if dtype.kind == "f"})
    return _write_temporary_file("table.csv", frame.to_csv(index=False, lineterminator="\n", na_rep="NA").encode())
