"""The rows of runs.csv, summary.csv and pareto_fronts.csv, computed from the records."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from deaplab.results.manifest import StoredVariant
from deaplab.results.model_units import convert_model_to_original_units
from deaplab.results.pareto_front import PARETO_FRONT_KEY, build_pareto_rows
from deaplab.results.records import Records
lazy from deaplab.statistics.success import compute_median, summarise_runs

RUNS_TABLE, SUMMARY_TABLE = "runs.csv", "summary.csv"
PARETO_TABLE = "pareto_fronts.csv"
_RUN_COLUMNS = (
    *("variant", "run", "seed", "success", "generations", "evaluations", "best_fitness", "best_program", "seconds"),
    *("stopped_by", "solved_generation", "solved_evaluations", "best_size", "model"),
)


class Tables:
    """A snapshot of the finished runs. Keeps the records of only one variant in memory at a time."""

    def __init__(self, directory: Path, variants: Sequence[StoredVariant]) -> None:
        self._directory = directory
        self.variants = variants
        self.finished: dict[str, list[int]] = {}
        self.summary: list[dict[str, Any]] = []
        # The distinct package versions of the runs. None stands for records of release 0.2.0, which have none.
        self.package_sets: list[dict[str, str] | None] = []
        self.failure_counts: Counter[str] = Counter()  # by metric
        columns = dict.fromkeys(_RUN_COLUMNS)
        pareto_keys: dict[str, None] = {}
        for variant in variants:
            records = []
            for record in Records(directory, variant.key).iter_finished(variant.runs):
                del record["best_genome"]
                record.pop("population", None)
                if (packages := record.pop("packages", None)) not in self.package_sets:
                    self.package_sets.append(packages)
                if front := record.pop(PARETO_FRONT_KEY, None):
                    pareto_keys |= dict.fromkeys(key for row in build_pareto_rows(front) for key in row)
                records.append(record)
                columns.update(record["metrics"])
            for name, metric in variant.components.problem.metrics.items():
                if metric.counts_failures:
                    self.failure_counts[name] += sum(record["metrics"].get(name, 0) for record in records)
            self.finished[variant.name] = [record["run"] for record in records]
            self.summary.append(build_summary_row(variant, records))
        self.run_columns = list(columns)
        value_columns = sorted(pareto_keys, key=lambda key: (key == "model", key == "program"))
        self.pareto_columns = ["variant", "run", *value_columns] if value_columns else []
        self.summary_columns = list(dict.fromkeys(key for row in sorted(self.summary, key=len)[::-1] for key in row))
        self.complete = all(row["complete"] for row in self.summary)

    def compute_digest(self) -> str:
        """Return the SHA-256 of the rows of runs.csv."""
        digest = hashlib.sha256()
        for row in self.iter_run_rows():
            digest.update(repr(row).encode())
        return digest.hexdigest()

    def iter_run_rows(self) -> Iterator[dict[str, Any]]:
        for variant in self.variants:
            records = Records(self._directory, variant.key)
            for stored_record in filter(None, map(records.read, self.finished[variant.name])):
                record = convert_model_to_original_units(stored_record, variant.description)
                values = {"variant": variant.name, **record, **record["metrics"], "success": int(record["success"])}
                yield {column: values.get(column) for column in self.run_columns}

    def iter_pareto_rows(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of pareto_fronts.csv. `pareto_columns` is empty if there are none."""
        for variant in self.variants:
            records = Records(self._directory, variant.key)
            for record in filter(None, map(records.read, self.finished[variant.name])):
                for row in build_pareto_rows(record[PARETO_FRONT_KEY]) if PARETO_FRONT_KEY in record else ():
                    yield {"variant": variant.name, "run": record["run"], **row}


def build_summary_row(variant: StoredVariant, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the row of `variant` in summary.csv, given the `records` of its finished runs."""
    return {
        "variant": variant.name,
        **summarise_runs(records, variant.description["population"], variant.has_variable_generations),
        **_compute_median_metrics(variant, records),
        "planned_runs": variant.runs,
        "complete": int(len(records) == variant.runs),
        "repeatable": int(variant.repeatable),
    }


def _compute_median_metrics(variant: StoredVariant, records: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Return the median of each of the problem's summary metrics. A run without a value counts as the worst."""
    medians = {}
    for name, metric in variant.components.problem.metrics.items():
        values = [record["metrics"].get(name) for record in records if metric.in_summary]
        if known_values := [value for value in values if value is not None and not math.isnan(value)]:
            medians[f"median_{name}"] = compute_median(
                known_values + [-metric.better * math.inf] * (len(values) - len(known_values))
            )
    return medians
