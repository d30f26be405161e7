"""Loads a data file as training and test arrays. The encoding is fitted to the training rows only."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gp_base.data.encoding import Encoding, Input, encode_targets, parse_class_labels, reject_missing_cells
from gp_base.data.table_cells import normalize_text
from gp_base.data.table_file import read_table
from gp_base.data.weights import extract_weights
from gp_base.errors import InputError

MAX_CATEGORIES = 100
MAX_VALUES = 250_000_000
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|row[\W_]?names?|unnamed: 0)|.*[a-z]I[dD]")
_COUNTED_NOUN = r"row|obs|observation|record|case|sample|serial|subject|plot|sl|sr|s/n"
_COUNTER_NAME = re.compile(rf"(?i)((s|{_COUNTED_NOUN})[\W_]*)?(no|nr|num|number|#|№|index|idx)\.?|{_COUNTED_NOUN}")


@dataclass(frozen=True, eq=False)
class Dataset:
    """`x` is float64[inputs, rows] and `y` float64[rows], the class index in classification. The test may be empty."""

    train_x: np.ndarray
    train_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    encoding: Encoding
    notes: list[str]
    train_weights: np.ndarray | None = None  # positive
    test_weights: np.ndarray | None = None


def load_dataset(
    data: str | Path,
    target: str,
    *,
    classify: bool,
    seed: int,
    test_data: str | Path | None = None,
    test_fraction: float = 0.25,
    split: str = "random",
    weights: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    missing: str = "drop",
    standardise: bool = False,
    **file_options: Any,
) -> Dataset:
    """Read, split and encode a table. `classify` makes `target` a class label, and `seed` determines the split.

    `file_options` go to `read_table`. The other parameters are the `problem` settings of the same names.
    """
    source = str(data)
    target = normalize_text(target)
    ignore = [normalize_text(name) for name in ignore]
    columns = [name for name in dict.fromkeys(map(normalize_text, features or ())) if name not in ignore]
    if target in (*columns, *ignore):
        raise InputError(f"{source}: {target!r} is the target; remove it from problem.features and problem.ignore")
    weight_columns = [] if weights is None else [normalize_text(weights)]
    if set(weight_columns) & {target, *columns, *ignore}:
        raise InputError(f"{source}: {weights!r} is problem.weights, so it cannot be the target, a feature or ignored")
    file_options["labels"] = [target] if classify else []

    frame = read_table(
        data, needed=[target, *columns, *weight_columns], others=features is None, ignore=ignore, **file_options
    )
    notes = list(frame.attrs["notes"])
    frame, row_weights = extract_weights(frame, weight_columns, source, notes)
    if features is None:
        columns = [name for name in frame if name != target and _is_feature(frame[name], source, notes)]
    if not columns:
        raise InputError(f"{source}: has no input column beside the target {target!r}; see problem.features")
    rows = _select_rows(frame[[target, *columns]], missing, source, notes, is_training=True)
    classes = parse_class_labels(_find_categories(frame[target].iloc[rows], source, "classes")) if classify else None
    if classes and len(classes) < 2:
        raise InputError(f"{source}: the target {target!r} is always {classes[0]!r}; it needs two classes or more")
    targets = encode_targets(frame[target].iloc[rows], classes, f"{source}, line")
    test_fraction = 0 if test_data else test_fraction
    if split == "ordered":
        is_test = np.arange(len(rows)) >= len(rows) - int(len(rows) * test_fraction + 0.5)
    else:
        is_test = _sample_test_rows(targets if classify else np.zeros(len(rows)), test_fraction, seed)
    train_rows = rows[~is_test]
    test_rows = rows[is_test]
    if len(train_rows) < 2:
        raise InputError(f"{source}: has fewer than two training rows; add rows, or lower problem.test_fraction")

    inputs = [
        _fit_input(entry, entry.get_values(frame[name])[train_rows], missing == "mean", standardise, source)
        for name in columns
        for entry in _make_inputs(frame[name].iloc[train_rows], source, notes)
    ]
    if len(inputs) * len(frame) > MAX_VALUES:
        raise InputError(f"{source}: inputs × rows is over {MAX_VALUES:,}; list fewer columns in problem.features")
    if (names := pd.Index([entry.name for entry in inputs])).has_duplicates:
        raise InputError(f"{source}: two inputs would be named {names[names.duplicated()][0]!r}; rename that column")
    encoding = Encoding(target, classes, tuple(inputs))
    train_x = encoding.build_matrix(frame, train_rows, f"{source}, line")
    train_weights = None if row_weights is None else row_weights[train_rows]

    text = {name: categories for name, categories in encoding.categories.items() if categories}
    if test_data is not None:
        source = str(test_data)
        text_names = [*text, target] if classes and isinstance(classes[0], str) else text
        frame = read_table(
            test_data, needed=[target, *columns, *weight_columns], others=False, text=text_names, **file_options
        )
        notes += frame.attrs["notes"]
        frame, row_weights = extract_weights(frame, weight_columns, source, notes)
        test_rows = _select_rows(frame[[target, *columns]], missing, source, notes, is_training=False)
    for name, categories in text.items():
        if unseen := sorted(set(frame[name].iloc[test_rows].dropna()).difference(categories)):
            notes.append(f"{source}: {name!r} has test values unseen in training: {_format_items(unseen)}")
    test_x = encoding.build_matrix(frame, test_rows, f"{source}, line")
    test_y = encode_targets(frame[target].iloc[test_rows], classes, f"{source}, line")
    test_weights = None if row_weights is None else row_weights[test_rows]
    return Dataset(train_x, targets[~is_test], test_x, test_y, encoding, notes, train_weights, test_weights)


def _format_items(items: Sequence[object] | pd.Index) -> str:
    return ", ".join(map(str, items[:8])) + (", ..." if len(items) > 8 else "")


def _is_feature(cells: pd.Series, source: str, notes: list[str]) -> bool:
    """Return whether a column is an input by default. An empty column and an index column are not."""
    name = str(cells.name)
    has_index_name = _IDENTIFIER_NAME.fullmatch(name) or (_COUNTER_NAME.fullmatch(name) and cells.dropna().is_unique)
    is_index = has_index_name and (not (cells % 1).any() if cells.dtype == np.float64 else cells.is_unique)
    if cause := "is empty" if cells.isna().all() else is_index and "is an index; to use it, see problem.features":
        notes.append(f"{source}: excluded column {name!r}, which {cause}")
    return not cause


def _select_rows(frame: pd.DataFrame, missing: str, source: str, notes: list[str], is_training: bool) -> np.ndarray:
    """Return the positions of the rows that the policy `missing` keeps. The first column is the target."""
    _reject_summary_row(frame.select_dtypes("float64"), source)
    is_empty = frame.isna()
    incomplete_columns = [name for name in frame if is_empty[name].any()]
    causes = [name for name in incomplete_columns if missing == "drop" or name == frame.columns[0]]
    is_dropped = is_empty[causes].any(axis=1)
    for name in incomplete_columns:
        if missing == "error":
            reject_missing_cells(frame[name], f"{source}, line", "or set problem.missing to drop or mean")
        if is_training and name in causes and (fraction := is_empty[name][~is_empty.iloc[:, 0]].mean()) > 0.5:
            raise InputError(f"{source}: {name!r} is {fraction:.0%} empty; use problem.ignore or problem.missing: mean")
        if filled_count := (is_empty[name] & ~is_dropped).sum():
            notes.append(f"{source}: filled {name!r} with its training mean in {filled_count:,} of {len(frame):,} rows")
    if causes:
        cause = (
            f"missing values in {_format_items([*map(repr, causes)])} (line {_format_items(frame.index[is_dropped])})"
        )
        if is_dropped.all():
            raise InputError(f"{source}: every row has {cause}; fill them")
        notes.append(f"{source}: dropped {is_dropped.sum():,} of {len(frame):,} rows for {cause}")
    return np.flatnonzero(~is_dropped)


def _reject_summary_row(numbers: pd.DataFrame, source: str) -> None:
    """Reject an unlabelled last row whose numbers, two or more, all equal their column's sum, or all its mean."""
    columns = [cells for _, cells in numbers.items() if len(cells) > 5 and np.isfinite(cells.iloc[-1])]
    for statistic in "sum", "mean":
        with np.errstate(all="ignore"):
            is_match = all(np.isclose(cells.iloc[-1], cells.iloc[:-1].agg(statistic), 1e-3, 0) for cells in columns)
            if is_match and sum(cells.std() > 0.01 * abs(cells.iloc[-1]) for cells in columns) > 1:
                raise InputError(f"{source}: the last row is the {statistic} of the others; remove it, or move it up")


def _find_categories(cells: pd.Series, source: str, kind: str) -> list[str]:
    """Return the sorted categories. `yes` beside `Yes`, or beside a commented-out `#yes`, is ambiguous."""
    categories = cells.dropna().unique().tolist()
    if len(categories) > min(MAX_CATEGORIES, max(10, len(cells) // 2)):
        remedy = "set problem.type to regression" if kind == "classes" else "list it in problem.ignore"
        count = f"{len(categories):,} distinct values in {len(cells):,} rows, such as {categories[0][:40]!r}"
        raise InputError(f"{source}: column {cells.name!r} has {count}, too many for {kind}; {remedy}")
    first_spellings: dict[str, str] = {}
    for category in categories:
        if (spelling := first_spellings.setdefault(category.casefold().lstrip("#"), category)) != category:
            location = f"{source}, line {(cells == category).idxmax()}: column {cells.name!r}"
            raise InputError(f"{location} has both {spelling!r} and {category!r}; use one spelling, or distinct names")
    return sorted(categories)


def _sample_test_rows(strata: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return a mask of `fraction` of each stratum, but never all. PCG64's raw stream is stable across releases."""
    order = np.argsort(np.random.PCG64(seed % 2**64).random_raw(len(strata)), kind="stable")
    is_test = np.zeros(len(strata), dtype=bool)
    row_count = 0
    for stratum in np.unique(strata):
        rows = order[strata[order] == stratum]
        row_count += len(rows)
        count = min(int(row_count * fraction + 0.5) - is_test.sum(), int(np.ceil(len(rows) * fraction)), len(rows) - 1)
        is_test[rows[:count]] = True
    return is_test


def _make_inputs(cells: pd.Series, source: str, notes: list[str]) -> list[Input]:
    name = str(cells.name)
    if cells.isna().all():
        raise InputError(f"{source}: column {name!r} is empty in every training row; list it in problem.ignore")
    if cells.dtype == np.float64:
        return [Input(name, name)]
    categories = _find_categories(cells, source, "categories")
    notes.append(f"{source}: column {name!r} is text, and became a 0/1 input for each of {_format_items(categories)}")
    return [Input(f"{name}={category}", name, category) for category in categories]


def _fit_input(entry: Input, values: np.ndarray, impute: bool, standardise: bool, source: str) -> Input:
    """Return `entry` with the mean and scale of its training `values`. One-hot inputs are not scaled."""
    standardise = standardise and entry.category is None
    if not (impute or standardise):
        return entry
    values = values[~np.isnan(values)]
    with np.errstate(all="ignore"):
        mean = float(values.mean())
        deviation = float(values.std())
    if not np.isfinite(mean + deviation):
        raise InputError(f"{source}: the values of column {entry.column!r} are too large to average; scale them down")
    if standardise:  # Rounding error can give a constant column a nonzero deviation.
        entry = replace(entry, offset=mean, scale=deviation if deviation and values.min() < values.max() else 1.0)
    return replace(entry, fill=mean) if impute else entry
