"""Down-sampling (Hernandez, Lalejini, Dolson and Ofria): each generation is evaluated on a new sample of the cases.

Fitnesses from different samples are not comparable. So the fittest individual on the sample, and each phenotype that
solves the sample, is evaluated again on all cases. The others get estimates, limited to be worse than those.
"""

from functools import partial

import numpy as np

from gp_base.errors import InputError
from gp_base.evaluation.case_sample import CaseSample
from gp_base.genomes.operators import get_compiled_step
from gp_base.genomes.population import CHANGED, WORST, Population
from gp_base.jit import make_python_step
from gp_base.rng import Rng
from gp_base.search.toolbox_adapter import ToolboxAdapter


class Downsampler:
    """Wraps the evaluation of `adapter`, whose problem has the case sample `sample`. Samples are drawn from `rng`.

    Attributes:
        evaluate_generation: The row step for the search.
        evaluate_all_cases: The row step that ignores the sample, and writes no per-case errors.
    """

    def __init__(self, adapter: ToolboxAdapter, sample: CaseSample, rng: Rng) -> None:
        evaluate = get_compiled_step(partial(adapter.toolbox.evaluate, per_case=False), adapter.genome)
        if evaluate is None or adapter.evaluation_map:
            raise InputError("downsample_rate requires the built-in evaluate and map; remove it or the toolbox plugin")
        self._problem = adapter.problem
        self._population = adapter.population
        self._sample = sample
        self._rng = rng
        self._candidates = Population(len(adapter.population.metadata), adapter.genome)
        self._evaluate_sample = adapter.build_step("evaluate")
        self._evaluate_candidates = adapter.manage_calls(evaluate, self._candidates)
        self.evaluate_all_cases = adapter.manage_calls(evaluate, adapter.population)
        self.evaluate_generation = make_python_step(self._evaluate_rows)

    def _evaluate_rows(self, start_row: int, stop_row: int) -> None:
        size = len(self._sample.indices)
        keys = self._rng.uniform(self._problem.case_count)
        keys[self._problem.current_problem.case_count :] += 1  # the cases that this level lacks are selected last
        self._sample.select_cases(np.sort(np.argpartition(keys, size - 1)[:size]))
        self._population.metadata["status"][start_row:stop_row] = CHANGED  # inherited errors are of another sample
        self._evaluate_sample(self._population, start_row, stop_row)
        if self._problem.can_sample_cases:
            self._verify_candidates(start_row, stop_row)

    def _verify_candidates(self, start_row: int, stop_row: int) -> None:
        """Replace the results on the sample of the rows [start_row, stop_row) as the module docstring describes."""
        metadata = self._population.metadata[start_row:stop_row]
        fitnesses = metadata["fitness"]
        solved_indices = np.flatnonzero(metadata["solved"])
        _, distinct_positions = np.unique(metadata["phenotype"][solved_indices], return_index=True)
        indices = np.union1d(solved_indices[distinct_positions], [fitnesses.argmin()])
        count = len(indices)
        self._candidates.genes[:count] = self._population.genes[start_row + indices]
        results = self._candidates.metadata[:count]
        results[:] = metadata[indices]
        results["status"] = CHANGED
        results["used"] = 0
        self._evaluate_candidates(self._candidates, 0, count)
        problem = self._problem.current_problem
        scale = max(problem.case_count / len(self._sample.indices), 1.0) if problem.is_fitness_a_sum else 1.0
        is_finite = fitnesses < WORST
        with np.errstate(over="ignore"):
            lower_bound = np.nextafter(results["fitness"].min(), WORST)
            fitnesses[is_finite] = np.clip(fitnesses[is_finite] * scale, lower_bound, WORST)
        metadata["solved"] = False
        for name in "fitness", "solved":
            metadata[name][indices] = results[name]
