"""Calls of `toolbox.evaluate` from Python, either directly or through a registered `toolbox.map`."""

import pickle
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Self

from deap.base import Toolbox
lazy import cloudpickle

from gp_base.callbacks.call_seeding import seed_generators
from gp_base.callbacks.generator_states import preserve_generators
from gp_base.errors import InputError
from gp_base.genomes.individual import Details, Individual, details_by_genes
from gp_base.jit import Struct
from gp_base.problems.problem import Problem
from gp_base.rng import derive_seed


class Evaluation(tuple[float, ...]):
    """Fitness values, with the side effects that `evaluate` had on an individual, possibly in another process."""

    details: Details | None = None
    changed_individual: Individual | None = None  # set by a Lamarckian `evaluate`

    @classmethod
    def from_values(cls, values: Any) -> Self:
        """Validate the result of `evaluate`, and return it as an Evaluation."""
        if not isinstance(values, tuple | list) or len(values) != 1 or not isinstance(values[0], Real):
            raise InputError(f"evaluate must return a tuple of one number, as in DEAP, not {values!r:.60}")
        return values if isinstance(values, cls) else cls(values)


def call_evaluate(evaluate: Callable[[Individual], Any], individual: Individual) -> Evaluation:
    """Return the result of `evaluate(individual)`."""
    genes = individual.tobytes()
    evaluated: dict[bytes, Details] = {}
    with details_by_genes.set(evaluated):
        evaluation = Evaluation.from_values(evaluate(individual))
    evaluation.details = getattr(individual, "details", None)
    if (new_genes := individual.tobytes()) != genes:
        evaluation.changed_individual = individual
        evaluation.details = evaluation.details or evaluated.get(new_genes)
        if evaluation.details is None and evaluated:
            raise InputError("evaluate changed the individual to genes that it never evaluated; evaluate them")
    return evaluation


def has_custom_map(toolbox: Toolbox) -> bool:
    """Return whether `toolbox.map` differs from DEAP's default."""
    return getattr(toolbox.map, "func", toolbox.map) is not map


class _MappedFunction:
    """Calls `evaluate` at `level_index` of `problem`. It is picklable even if `evaluate` is a closure."""

    def __init__(self, evaluate: Callable[[Individual], Any], problem: Problem, level_index: int) -> None:
        self._evaluate = evaluate
        self._problem = problem
        self._level_index = level_index

    def __call__(self, individual: Any) -> Evaluation:
        self._problem.problem_state.level_index = self._level_index
        seed_generators(individual.seed)
        return call_evaluate(self._evaluate, individual)

    def __reduce__(self) -> Any:
        return _unpickle_function, (cloudpickle.dumps((self._evaluate, self._problem, self._level_index)),)


def _unpickle_function(content: bytes) -> _MappedFunction:
    return _MappedFunction(*pickle.loads(content))


class MapState(Struct):
    evaluation_count: int = 0


class EvaluationMap:
    """Evaluates individuals of `problem` through `toolbox.map`, each with its own seed of the global generators."""

    def __init__(self, toolbox: Toolbox, problem: Problem) -> None:
        self.state = MapState()
        self._toolbox = toolbox
        self._problem = problem

    def evaluate_individuals(self, individuals: Sequence[Any]) -> list[Evaluation]:
        """Return the evaluation of each of `individuals`."""
        problem = self._problem
        for individual in individuals:
            individual.seed = derive_seed(problem.run_seed, "map", self.state.evaluation_count)
            self.state.evaluation_count += 1
        function = _MappedFunction(self._toolbox.evaluate, problem, problem.problem_state.level_index)
        with preserve_generators():
            results = list(self._toolbox.map(function, individuals))
        if len(results) != len(individuals):
            raise InputError(f"map must return one result for each of {len(individuals)} items, not {len(results)}")
        return list(map(Evaluation.from_values, results))
