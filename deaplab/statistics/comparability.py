"""Whether the runs of several variants may be ranked or tested against each other."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from deaplab.results.manifest import StoredVariant
lazy from deaplab.results.identity import flatten_by_content

# These settings change the programs that can be found, the search or its speed, but not the meaning of a result.
_SEARCH_SETTINGS = frozenset(
    {"primitives", "standardise", "linear_scaling", "constant_fitting", "deterministic", "change_response"}
)


class Budget(NamedTuple):
    """The evaluations that the runs of one variant were allowed, as their records show it."""

    evaluation_limit: float  # the fewest evaluations at which a stop limit ended a run; infinite if none did
    max_evaluations: float  # of the longest run
    generation_size: int
    time_limit: float | None  # `stop.seconds`, if no other limit ended a run


def is_problem_setting(key: str) -> bool:
    """Return whether the dotted `key` is part of the definition of the problem."""
    section, _, name = key.partition(".")
    return section in ("problem", "level_schedule") and name.partition(".")[0] not in _SEARCH_SETTINGS


def changes_scale(key: str, metric_name: str, settings: Mapping[str, Any]) -> bool:
    """Return whether the dotted `key` of `settings` multiplies the loss `metric_name` even of one fixed program."""
    if key == "problem.size_penalty":
        return metric_name not in ("train_error", "test_error")
    sets_row_count = key in ("problem.points", "problem.test_points", "problem.test_fraction")
    return sets_row_count and settings["problem"].get("loss") == "sum_absolute"


def get_problem_signature(variant: StoredVariant) -> dict[str, Any]:
    """Return the settings that define the results of `variant`, by dotted key, with a hash for each file's path."""
    signature = {
        key: value
        for key, value in flatten_by_content(variant.settings, variant.files).items()
        if is_problem_setting(key)
    }
    if signature.get("problem.data") and signature.get("problem.test_fraction") and not signature["problem.test_data"]:
        signature["seed"] = variant.settings["seed"]  # it selects the test rows
    return signature


def find_problem_difference(signatures: Sequence[Mapping[str, Any]], ignored_keys: Collection[str] = ()) -> str | None:
    """Return the first key outside `ignored_keys` in which `signatures` differ, or None."""
    keys = dict.fromkeys(key for signature in signatures for key in signature if key not in ignored_keys)
    return next((key for key in keys if any(other.get(key) != signatures[0].get(key) for other in signatures)), None)


def compute_budget(variant: StoredVariant, records: Sequence[Mapping[str, Any]]) -> Budget:
    """Return the budget of `variant`. `records` is not empty, and each has `evaluations` and `stopped_by`."""
    limited_records = [record for record in records if record["stopped_by"] != "solved"]
    is_time_limited = all(record["stopped_by"] == "seconds" for record in limited_records)
    # The last generation may overrun the budget, by any amount if a search plugin varies its size.
    allowed_count = variant.settings["stop"].get("evaluations") or math.inf
    return Budget(
        evaluation_limit=min(
            (min(record["evaluations"], allowed_count) for record in limited_records), default=math.inf
        ),
        max_evaluations=min(max(record["evaluations"] for record in records), allowed_count),
        generation_size=variant.description["population"],
        time_limit=variant.settings["stop"].get("seconds") if is_time_limited else None,
    )


def are_budgets_equal(budgets: Sequence[Budget]) -> bool:
    """Return whether `budgets` are one time limit, or no run went a generation past any variant's evaluation limit."""
    if all(budget.time_limit is not None and budget.time_limit == budgets[0].time_limit for budget in budgets):
        return True
    max_evaluations = max(budget.max_evaluations for budget in budgets)
    return all(max_evaluations < budget.evaluation_limit + budget.generation_size for budget in budgets)


def find_incomparability(
    signatures: Sequence[Mapping[str, Any]], budgets: Sequence[Budget], ignored_keys: Collection[str] = ()
) -> str | None:
    """Return what makes the variants with these `signatures` and `budgets` incomparable, as a noun phrase, or None."""
    return find_problem_difference(signatures, ignored_keys) or (
        None if are_budgets_equal(budgets) else "the evaluation budget"
    )
