"""The report's test of each factor across the other factors."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from deaplab.formatting.numbers import format_p_value, format_two_decimals
from deaplab.metrics import Better
from deaplab.report.comparisons import find_omission_reason, get_comparable_values, select_tested_samples
from deaplab.report.factors import NAMED_FACTORS
from deaplab.report.pairs import group_by_other_factors
from deaplab.report.samples import HYPERVOLUME, Sample, collect_factor_headings
from deaplab.report.table import Column, Table
from deaplab.statistics.comparability import changes_scale, find_problem_difference, is_problem_setting
from deaplab.statistics.comparison import adjust_holm
from deaplab.statistics.main_effects import run_main_effect_test

_COLUMNS = (
    Column("factor", "", str, is_printed=False),
    Column("metric", "", str, is_printed=False),
    Column("factor_label", "factor", str),
    Column("metric_label", "metric", str),
    Column("best", "best", str),
    Column("worst", "worst", str),
    Column("a12", "A12", format_two_decimals),
    Column("p", "p", format_p_value),
    Column("holm_p", "Holm's p", format_p_value),
    *(Column(key, "", is_printed=False) for key in ("block_count", "stratum_count", "common_budget")),
)
_NOTE = (
    "Each factor is tested across all values of the others: a sign-flip permutation test on ranks, blocked on the run "
    "index. Best and worst are the values with the extreme mean ranks. A12 is the chance that a run at the best value "
    "beats one at the worst with the other factors equal, a tie counting half. Holm's correction is over this table."
)


def build_main_effects_table(samples: Sequence[Sample]) -> Table | None:
    """Return a row for each factor and metric of `samples`, or None if no factor has two values."""
    samples_by_metric = select_tested_samples(samples)
    rows: list[dict[str, Any]] = []
    omission_notes = []
    for factor, heading in collect_factor_headings(samples).items():
        labels_by_reason: dict[str, list[str]] = {}
        for key, measured_samples in samples_by_metric.items():
            label = measured_samples[0].metrics[key].label
            outcome = _test_factor(measured_samples, factor, key)
            if isinstance(outcome, str):
                labels_by_reason.setdefault(outcome, []).append(label)
            elif outcome:
                rows.append({"factor": factor, "metric": key, "factor_label": heading, "metric_label": label} | outcome)
        omission_notes += [
            f"Not tested: {heading} on {', '.join(labels)}, since {reason}."
            for reason, labels in labels_by_reason.items()
        ]
    for row, holm_p in zip(rows, adjust_holm([row["p"] for row in rows]), strict=True):
        row["holm_p"] = holm_p
    notes = [_NOTE] if rows else []
    if any(not math.isnan(row["common_budget"]) for row in rows):
        notes.append("Where budgets differ, only hits within the smallest count.")
    if any(not row["better"] for row in rows):
        notes.append("For a metric without a preferred direction, best means highest.")
    return Table("Main effects", " ".join(notes + omission_notes), _COLUMNS, rows) if rows or omission_notes else None


def _test_factor(samples: Sequence[Sample], factor: str, key: str) -> dict[str, Any] | str | None:
    """Return the test of `factor` on the metric `key`, the reason for its omission, or None if it does not vary."""
    factor_values = list(dict.fromkeys(sample.factors[factor] for sample in samples if factor in sample.factors))
    if len(factor_values) < 2:
        return None
    strata = [
        sorted(group, key=lambda sample: factor_values.index(sample.factors[factor]))
        for group in group_by_other_factors(samples, [factor])
        if len(group) == len(factor_values)
    ]
    if not strata:
        return "no combination of the other factors has all its values"
    reasons = [_find_confounder(stratum, factor, key) for stratum in strata]
    if all(reasons):
        return f"its variants differ in {reasons[0]}"
    strata = [stratum for stratum, reason in zip(strata, reasons, strict=True) if not reason]
    run_indices = reduce(np.intersect1d, (sample.get_run_indices(key) for stratum in strata for sample in stratum))
    if len(run_indices) < 2:
        return "its variants share fewer than two runs"
    scores, common_budgets = zip(
        *(_collect_scores(stratum, factor, key, run_indices) for stratum in strata), strict=True
    )
    values = np.array(scores)
    effect = run_main_effect_test(values)
    return {
        "best": strata[0][effect.highest_index].table_factors[factor].text,
        "worst": strata[0][effect.lowest_index].table_factors[factor].text,
        "a12": effect.a12,
        "p": effect.p,
        "block_count": len(run_indices),
        "stratum_count": len(strata),
        "common_budget": np.fmin.reduce(common_budgets),
        "better": strata[0][0].get_metric(key).better,
        "hits": [int(values[:, index].sum()) for index in effect[1:3]] if key == "success" else None,
    }


def _defines_task(factor: str) -> bool:
    """Return whether `factor` is a setting of the problem or the budget, whose effect is then the question."""
    return factor not in NAMED_FACTORS and (is_problem_setting(factor) or factor.partition(".")[0] in ("stop", "seed"))


def _find_confounder(stratum: Sequence[Sample], factor: str, key: str) -> str | None:
    if not _defines_task(factor):
        return find_omission_reason(stratum, key)
    if not stratum[0].metrics[key].depends_on_loss:
        return None
    if len({sample.fitness for sample in stratum}) > 1:
        return "the kind of fitness"
    if key == HYPERVOLUME and find_problem_difference([sample.problem_signature for sample in stratum]):
        return "the reference point"
    if any(changes_scale(factor, key, sample.variant.settings) for sample in stratum):
        return f"{factor}, which sets the scale of the metric"
    # A number such as `energy` parameterises one problem. A name, file or formula selects another problem.
    selects_problem = factor.partition(".")[0] == "problem" and any(
        isinstance(sample.variant.swept.get(factor), str) for sample in stratum
    )
    return "the problem, which sets the scale of the fitness" if selects_problem else None


def _collect_scores(
    stratum: Sequence[Sample], factor: str, key: str, run_indices: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """Return the metric `key` of the runs `run_indices`, signed so that higher is better, and the common budget."""
    if _defines_task(factor):
        values, common_budget = [sample.get_values(key) for sample in stratum], math.nan
    else:
        values, common_budget = get_comparable_values(stratum, key)
    return [
        (sample.get_metric(key).better or Better.HIGHER) * metric[np.isin(sample.get_run_indices(key), run_indices)]
        for sample, metric in zip(stratum, values, strict=True)
    ], common_budget
