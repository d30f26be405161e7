"""Terminal output of a study. Tables go to stdout, everything else to stderr."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy from rich import box
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.table import Column, Table

from deaplab.formatting.numbers import format_number
from deaplab.results.records import FAILURE, Records
lazy from deaplab.results.status import VariantStatus
lazy from deaplab.results.tables import Tables

_MAX_FAILURES_SHOWN = 5
_LOG_WIDTH = 200
_COLUMN_GAP = 2
_SUCCESS_HEADINGS = ("hits", "success\n(95% interval)", "effort\n(95% interval)", "hit\neffort")


def print_status(line: str) -> None:
    """Print `line` to stderr."""
    with suppress(OSError):  # a closed terminal or a full disk must not abort the study
        print(line, file=sys.stderr, flush=True)


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def build_summary_table(tables: Tables) -> tuple[list[str], list[list[str]]]:
    """Return the headings and the formatted rows of the summary of `tables`."""
    goals = [variant.has_goal for variant in tables.variants]
    medians = [column for column in tables.summary_columns if column.startswith("median_")]
    rows = []
    for row, has_goal in zip(tables.summary, goals, strict=True):
        runs = _format_cell(row["runs"]) + ("" if row["complete"] else f" of {row['planned_runs']:,}")
        success = _format_success_cells(row) if has_goal else ["-"] * len(_SUCCESS_HEADINGS) * any(goals)
        rows.append([row["variant"], runs, *success, *(_format_cell(row.get(column)) for column in medians)])
    median_headings = (column.replace("_", "\n", 1).replace("_", " ").replace("r2", "R2") for column in medians)
    return ["variant", "runs", *_SUCCESS_HEADINGS * any(goals), *median_headings], rows


def show_summary(tables: Tables) -> None:
    _show_table(*build_summary_table(tables))
    if not tables.complete:
        done_count, planned_count = (sum(row[column] for row in tables.summary) for column in ("runs", "planned_runs"))
        _print_output(f"Incomplete: these figures cover {done_count:,} of {format_count(planned_count, 'run')}.")
    if counts := [f"{count:,.0f} in {name}" for name, count in tables.failure_counts.items() if count]:
        _print_output(f"Failed calls got the worst fitness. runs.csv counts {', '.join(counts)}.")
    if not all(variant.repeatable for variant in tables.variants):
        _print_output("Not repeatable: with stop.seconds, results depend on the speed of the machine.")


def show_status(directory: Path, statuses: Sequence[VariantStatus]) -> None:
    rows = []
    for status in statuses:
        counts = (status.done_count, len(status.missing), len(status.failed), status.checkpoint_count)
        rows.append([status.variant.name, *map(_format_cell, counts)])
    _show_table(["variant", "done", "missing", "failed", "checkpoints"], rows)
    done_count = sum(status.done_count for status in statuses)
    planned_count = sum(status.variant.runs for status in statuses)
    label = "Complete" if done_count == planned_count else "Incomplete"
    _print_output(f"{label}: {done_count:,} of {format_count(planned_count, 'run')} done.")
    show_failures(directory, statuses, directory)


def show_failures(directory: Path, statuses: Sequence[VariantStatus], display_path: Path) -> None:
    """Print the first failed runs in `statuses`, naming the result `directory` as `display_path`."""
    failures = [(status.variant, run) for status in statuses for run in status.failed]
    for variant, run in failures[:_MAX_FAILURES_SHOWN]:
        records = Records(directory, variant.key)
        traceback_path = Records(display_path, variant.key).get_path(run, FAILURE)
        print_status(f"Run {run} of {variant.name} failed: {records.read_failure_message(run)} (see {traceback_path})")
    if len(failures) > _MAX_FAILURES_SHOWN:
        print_status(f"... and {len(failures) - _MAX_FAILURES_SHOWN:,} more.")


def _print_output(text: str) -> None:
    """Print to stdout, escaping characters that its encoding lacks. An I/O error does not abort the study."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    with suppress(OSError):
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _show_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table without wrapping any cell. Columns that exceed the terminal's width go to further tables."""
    console = Console(markup=False, emoji=False, highlight=False)
    columns = zip(headings, *rows, strict=True)
    widths = [_COLUMN_GAP + max(cell_len(line) for cell in column for line in cell.split("\n")) for column in columns]
    groups = _group_columns(widths, console.width if console.is_terminal else _LOG_WIDTH)
    console.width = sum(widths) + _COLUMN_GAP
    texts = []
    for indices in groups:
        figures = (Column(headings[index], justify="right") for index in indices)
        table = Table(headings[0], *figures, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
        for row in rows:
            table.add_row(row[0], *(row[index] for index in indices))
        lines = console.render_lines(table, pad=False)
        texts.append("\n".join("".join(segment.text for segment in line).rstrip() for line in lines))
    _print_output("\n\n".join(texts))


def _group_columns(widths: Sequence[int], max_width: int) -> list[list[int]]:
    """Partition the column indices from 1 into groups that fit in `max_width` together with column 0."""
    groups = [[1]]
    for index in range(2, len(widths)):
        if sum(widths[member] for member in (0, *groups[-1], index)) > max_width:
            groups.append([])
        groups[-1].append(index)
    return groups


def _format_success_cells(row: dict[str, Any]) -> list[str]:
    success = "{success_rate:.0%} ({success_low:.0%}-{success_high:.0%})".format_map(row) if row["runs"] else "-"
    return [_format_cell(row["hits"]), success, _format_effort(row), _format_cell(row["hit_effort"])]


def _format_effort(row: dict[str, Any]) -> str:
    effort, low, high = (_format_cell(row[f"robust_effort{suffix}"]) for suffix in ("", "_low", "_high"))
    return effort if row["robust_effort"] is None else f"{effort} ({low}-{high})"


def _format_cell(value: float | None) -> str:
    return format_number(value, ascii_only=True)
