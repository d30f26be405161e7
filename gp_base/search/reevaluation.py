"""Re-evaluation of solutions and results under a fitness that may be noisy.

Selection favours favourable noise, so the sample that made an individual the best is biased. Every estimate here uses
new samples only. They do not count as evaluations, and do not advance the run's random generators, so a fitness that
is deterministic in fact gives the same run as one that is declared so.
"""

import math
import statistics
from typing import NamedTuple

from gp_base.callbacks.global_random import GlobalRandom
from gp_base.evaluation.call_manager import CallManager
from gp_base.genomes.individual import get_genes
from gp_base.genomes.population import CHANGED, INVALID, WORST, Population
from gp_base.jit import Step, Struct
from gp_base.problems.problem import Problem
from gp_base.rng import Rng

PROBE_SAMPLE_COUNT = 5  # enough to detect noise, or to reject a candidate solution
FULL_SAMPLE_COUNT = 30
# A run tests many candidates, so the mean of a solution must reach the goal by this many standard errors.
GOAL_MARGIN = 3


class ReevaluationState(Struct):
    """The checkpointed state of a `Reevaluator`."""

    verifies_solutions: bool  # whether a row's `solved` flag needs verification before it counts
    is_result_pending: bool  # whether the best individual needs re-evaluation when the run ends
    is_noisy: bool = False  # whether two samples of one individual have differed
    sample_count: int = 0
    verified_cost: float = INVALID  # of the best verified solution, which needs no further samples
    standard_error: float = 0.0  # of the best individual's fitness


class Sample(NamedTuple):
    cost: float  # the fitness as the population stores it: lower is better
    is_solved: bool
    is_aborted: bool = False  # by a timeout or a crash, so that it is no measurement of the fitness


def _select_completed(samples: list[Sample]) -> list[Sample]:
    """Return `samples` without the aborted ones, unless all are aborted."""
    return [sample for sample in samples if not sample.is_aborted] or samples


def _compute_mean_and_error(samples: list[Sample]) -> tuple[float, float]:
    """Return the completed samples' mean cost and its standard error. One non-finite cost makes the mean the worst."""
    costs = [sample.cost for sample in _select_completed(samples)]
    if max(costs) >= WORST:
        return WORST, math.inf
    return statistics.mean(costs), statistics.stdev(costs) / math.sqrt(len(costs)) if len(costs) > 1 else math.inf


class Reevaluator:
    """Samples rows of `population` with `evaluate`. Row `best_row + 1 + i` holds the best individual of level i."""

    call_manager: CallManager | None = None  # if set, other workers may compute samples

    def __init__(
        self,
        state: ReevaluationState,
        evaluate: Step,
        population: Population,
        problem: Problem,
        rng: Rng,
        best_row: int,
    ) -> None:
        self.state = state
        self._evaluate = evaluate
        self._population = population
        self._problem = problem
        self._rng = rng
        self._best_row = best_row

    def verify_solution(self, start_row: int, stop_row: int) -> None:
        """Re-evaluate the fittest row in [start_row, stop_row) that is flagged as solved, in a static problem.

        If the fitness is noisy, that row gets its mean, and no other row of the range keeps the flag.
        """
        metadata = self._population.metadata
        best = metadata[self._best_row + 1]
        row = min((row for row in range(start_row, stop_row) if metadata["solved"][row]), key=metadata["fitness"].item)
        if best["solved"] and metadata["fitness"][row] >= best["fitness"]:
            return
        standard_error = self._reevaluate_row(row, is_candidate=True)
        if not self.state.is_noisy:
            self.state.verifies_solutions = False
            self.state.verified_cost = metadata["fitness"][row]
            return
        is_solved = metadata["solved"][row]
        metadata["solved"][start_row:stop_row] = False
        metadata["solved"][row] = is_solved
        if is_solved and (not best["solved"] or metadata["fitness"][row] < best["fitness"]):
            self.state.standard_error = standard_error
            self.state.verified_cost = metadata["fitness"][row]

    def reevaluate_result(self) -> None:
        """Replace the fitness of the run's best individual and, in a dynamic problem, of each level's best."""
        if self._population.metadata["fitness"][self._best_row] != self.state.verified_cost:
            self.state.standard_error = self._reevaluate_row(self._best_row)
        problem_state = self._problem.problem_state
        final_level_index = problem_state.level_index
        level_count = len(self._problem.levels)
        for level_index in range(level_count if level_count > 1 else 0):
            problem_state.level_index = level_index
            self._reevaluate_row(self._best_row + 1 + level_index)
        problem_state.level_index = final_level_index
        self.state.is_result_pending = False

    def _reevaluate_row(self, row: int, is_candidate: bool = False) -> float:
        """If the fitness is noisy, store the row's mean and whether it is a solution. Return the standard error.

        If `is_candidate`, sampling stops early once the mean misses the goal.
        """
        member = self._population.metadata[row]
        if member["length"] == 0 or member["fitness"] == INVALID:
            return 0.0
        seed = sum(self._rng.get_scalar_fields().values()) + self.state.sample_count
        with GlobalRandom(seed).activate_streams():
            samples = self._draw_samples(row, PROBE_SAMPLE_COUNT)
            if any(sample.cost != member["fitness"] for sample in _select_completed(samples)):
                self.state.is_noisy = True
            if not self.state.is_noisy:
                return 0.0
            if not is_candidate or self._reaches_goal(samples, margin=0):
                samples += self._draw_samples(row, FULL_SAMPLE_COUNT - PROBE_SAMPLE_COUNT)
        member["fitness"], standard_error = _compute_mean_and_error(samples)
        member["solved"] = self._reaches_goal(samples, GOAL_MARGIN)
        return standard_error

    def _reaches_goal(self, samples: list[Sample], margin: float) -> bool:
        """Return whether the mean reaches the goal by `margin` standard errors, or no completed sample misses it.

        The second test requires that most samples completed, since a few can all reach the goal by chance.
        """
        completed = _select_completed(samples)
        if all(sample.is_solved for sample in completed) and 2 * len(completed) > len(samples):
            return True
        if (goal := self._problem.goal) is None:
            return False
        mean, standard_error = _compute_mean_and_error(samples)
        return mean + margin * standard_error <= (-goal if self._problem.maximise else goal)

    def _draw_samples(self, row: int, count: int) -> list[Sample]:
        samples: list[Sample] = []

        def draw_range(start: int, stop: int) -> None:
            samples[start:stop] = [self._draw_sample(row) for _ in range(start, stop)]

        if self.call_manager:
            self.call_manager.evaluate_batch(draw_range, draw_range, 0, count)
        else:
            draw_range(0, count)
        self.state.sample_count += count
        return samples

    def _count_aborted_calls(self) -> int:
        counters = self.call_manager.counters if self.call_manager else None
        return counters.timeout_count + counters.crash_count if counters else 0

    def _draw_sample(self, row: int) -> Sample:
        """Evaluate `row` once, and leave it unchanged.

        If a Lamarckian `evaluate` changes the genes, its result is for another individual, so the stored one is used.
        """
        population = self._population
        arrays = (
            population.metadata,
            population.genes,
            population.active_gene_mask,
            population.errors,
            population.extra_costs,
        )
        saved_rows = [array[row].copy() for array in arrays]
        member = population.metadata[row]
        genes = get_genes(population, row)
        sample = Sample(float(member["fitness"]), bool(member["solved"]))
        member["status"] = CHANGED
        aborted_count = self._count_aborted_calls()
        self._evaluate(population, row, row + 1)
        if get_genes(population, row) == genes:
            sample = Sample(
                float(member["fitness"]), bool(member["solved"]), self._count_aborted_calls() > aborted_count
            )
        for array, saved_row in zip(arrays, saved_rows, strict=True):
            array[row] = saved_row
        return sample
