"""The level of a dynamic problem as a function of the evaluation count. A period is the time at one schedule entry."""

from typing import NamedTuple

import numpy as np

from gp_base.jit import Longs, Struct, kernel
from gp_base.problems.problem import Problem
from gp_base.rng import Rng, derive_seed, draw_integer


class LevelSchedule(NamedTuple):
    """The timing and order of a dynamic problem's levels."""

    evaluations_per_level: int = 1
    is_random: bool = False  # whether each period has a random other entry of `Problem.levels`, instead of the next


class ScheduleState(Struct):
    """The position of one run of `problem` in `schedule`."""

    level_indices: Longs  # for each entry of `Problem.levels`, the index of its first occurrence
    evaluations_per_level: int
    is_random: bool
    rng: Rng  # separate from the search's, so that all variants of a run have the same sequence of levels
    period_index: int = 0
    entry_index: int = 0

    def __init__(self, problem: Problem, schedule: LevelSchedule) -> None:
        level_indices = np.array(problem.get_level_indices(), np.int64)
        super().__init__(level_indices=level_indices, rng=Rng(0), **schedule._asdict())
        self.seed_order(problem.problem_state.run_seed)

    def seed_order(self, run_seed: int) -> None:
        """Derive the random order from `run_seed`."""
        if self.is_random:
            self.rng.set_seed(derive_seed(run_seed, "level order"))


@kernel
def advance_schedule(schedule: ScheduleState, evaluation_count: int) -> int:
    """Return the level index after `evaluation_count` evaluations, which must not decrease between calls."""
    entry_count = len(schedule.level_indices)
    while evaluation_count >= (schedule.period_index + 1) * schedule.evaluations_per_level:
        offset = 1 + draw_integer(schedule.rng, entry_count - 1) if schedule.is_random else 1
        schedule.entry_index = (schedule.entry_index + offset) % entry_count
        schedule.period_index += 1
    return schedule.level_indices[schedule.entry_index]
