"""Genomes as DEAP individuals, and their conversion to and from population rows."""

import math
from array import array
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from deap import base

from gp_base.errors import InputError
from gp_base.genomes.owner_cache import get_cached_function
from gp_base.genomes.population import CHANGED, INVALID, WORST, GenomeSpace, Population, RowStep
from gp_base.jit import call_step, kernel


class FitnessMin(base.Fitness):
    weights = (-1.0,)


class FitnessMax(base.Fitness):
    weights = (1.0,)


class Details(NamedTuple):
    """The results of the built-in `evaluate` besides the fitness."""

    valid: bool = True
    solved: bool = False
    size: int = 0
    phenotype: int = 0
    errors: np.ndarray | None = None
    extra_costs: tuple[float, ...] = ()  # the problem's objectives besides the fitness, negated if maximised


# While a search calls a user's `evaluate`: the details of each genome that the built-in `evaluate` was given.
details_by_genes: ContextVar[dict[bytes, Details] | None] = ContextVar("details_by_genes", default=None)


class Individual(array):
    """An array of genes with a DEAP fitness.

    >>> individual = Individual([0, 1, 2])
    >>> individual.fitness.valid
    False
    """

    fitness: base.Fitness
    _evaluation: tuple[bytes | None, Details] = None, Details()  # the genes that were evaluated, and their details

    def __new__(cls, genes: Iterable[int] | bytes = (), maximise: bool = False) -> Self:
        individual: Any = super().__new__(cls, "i", genes)
        individual.fitness = FitnessMax() if maximise else FitnessMin()
        return individual

    @property
    def details(self) -> Details:
        """The details of the evaluation of the current genes. Raises AttributeError if there was none."""
        evaluated_genes, details = self._evaluation
        if evaluated_genes != self.tobytes():
            raise AttributeError(
                "individual.details is undefined for new or changed genes; call toolbox.evaluate first"
            )
        return details

    @details.setter
    def details(self, details: Details) -> None:
        self._evaluation = self.tobytes(), details

    def __copy__(self) -> Self:
        clone: Any = array.__new__(type(self), "i", self)
        fitness = object.__new__(type(self.fitness))
        fitness.wvalues = self.fitness.wvalues
        clone.__dict__.update(self.__dict__, fitness=fitness)
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = self.__copy__()
        attributes = self.__dict__
        if len(attributes) > 1 + ("_evaluation" in attributes) or type(self.fitness) not in (FitnessMin, FitnessMax):
            memo[id(self)] = clone
            clone.__dict__.update(deepcopy(attributes, memo))
        return clone


def clone_individual(individual: Any) -> Any:
    """Return `deepcopy(individual)`, whose dispatch would take longer than copying an Individual does."""
    return individual.__deepcopy__({}) if type(individual) is Individual else deepcopy(individual)


def restore_individual(genes: Iterable[int], fitness: float, maximise: bool) -> Individual:
    """Return an individual with `genes` and a valid `fitness`, which is maximised if `maximise`."""
    individual = Individual(genes, maximise)
    individual.fitness.values = (fitness,)
    return individual


def _create_scratch_population(genome: GenomeSpace, cases: int, extra_cost_count: int) -> Population:
    return Population(2, genome, cases=cases, extra_cost_count=extra_cost_count)


def get_scratch_population(genome: GenomeSpace, cases: int = 0, extra_cost_count: int = 0) -> Population:
    """Return a cached two-row population for `genome`, with `cases` errors and `extra_cost_count` costs per row."""
    return get_cached_function(genome, _create_scratch_population)(genome, cases, extra_cost_count)


@kernel
def validate_and_reset_row(validator: RowStep, population: Population, row: int, length: int) -> None:
    """Reset the metadata of `row`, to which `length` genes were written, and check them with `validator`."""
    member = population.metadata[row]
    member.fitness = INVALID
    member.length = length
    member.status = CHANGED
    member.phenotype = member.used = member.size = member.solved = 0
    call_step(validator, population, row, row + 1)


def _convert_genes(individual: Any) -> array:
    """Return the genes of `individual`, a sequence of integers or of floats with integer values, as int32."""
    with suppress(TypeError, OverflowError):
        return array("i", iter(individual))
    with suppress(TypeError, OverflowError, ValueError):
        if (genes := array("i", map(int, individual))).tolist() == list(individual):
            return genes
    raise InputError(f"a genome is a sequence of integers below 2**31, not {individual!r:.60}")


def replace_genes(individual: Any, gene_bytes: bytes) -> Any:
    """Write the int32 `gene_bytes` to `individual`, which is a list, an `array.array` or a NumPy array, and return it.

    A NumPy array cannot be resized, so for another length the result is a new one with the same attributes.
    """
    genes = array("i", gene_bytes)
    if type(individual) is Individual:
        individual[:] = genes
        return individual
    attributes = getattr(individual, "__dict__", {})
    attributes.pop("details", None)
    if not isinstance(individual, array | np.ndarray):
        individual[:] = genes
        return individual
    converted = np.array(genes).astype(individual.typecode if isinstance(individual, array) else individual.dtype)
    if converted.tolist() != genes.tolist():
        raise InputError(f"an individual of {converted.dtype} cannot store the gene {max(genes)}; use int32 or int64")
    if isinstance(individual, array):
        individual[:] = array(individual.typecode, converted.tobytes())
    elif len(individual) == len(genes):
        individual[:] = converted
    else:
        individual = converted.view(type(individual))
        getattr(individual, "__dict__", {}).update(attributes)
    return individual


def set_genes(population: Population, row: int, individual: Any, genome: GenomeSpace) -> None:
    """Copy the genes of `individual` to `row`. Raises InputError if they are invalid for `genome`."""
    genes = individual if type(individual) is Individual else _convert_genes(individual)
    length = len(genes)
    if length <= genome.max_length:
        start = row * population.stride
        population.flat_genes[start : start + length] = genes
    validate_and_reset_row(genome.validator, population, row, length)


def get_genes(population: Population, row: int) -> bytes:
    """Return the genes of `row` as int32 bytes."""
    start = row * population.stride
    return population.flat_genes[start : start + population.lengths.item(row)].tobytes()


@kernel
def _write_evaluation(
    population: Population, row: int, fitness: float, solved: bool, size: int, phenotype: int
) -> None:
    member = population.metadata[row]
    member.fitness = fitness
    member.solved = solved
    member.size = size
    member.phenotype = phenotype


def set_fitness(population: Population, row: int, cost: float, details: Details) -> None:
    """Store `cost`, the fitness with lower being better, and `details` in `row`."""
    fitness = cost if math.isfinite(cost) else WORST if details.valid else INVALID
    _write_evaluation(population, row, fitness, details.solved and fitness < WORST, details.size, details.phenotype)
    if population.errors.shape[1]:
        if details.errors is None:
            raise InputError(
                "lexicase selection requires the case errors from the built-in evaluate with per_case=True"
            )
        population.errors[row] = details.errors
    if population.extra_costs.shape[1]:
        if not details.extra_costs:
            raise InputError("problem.objectives come from the built-in evaluate; call it too")
        population.extra_costs[row] = details.extra_costs


def get_fitness(population: Population, row: int, maximise: bool) -> tuple[float, Details]:
    """Return the fitness and details of `row`. The stored cost is negated if `maximise`."""
    cost, phenotype, _, _, size, _, solved = population.metadata.item(row)
    errors = population.errors[row].copy() if population.errors.shape[1] else None
    fitness = math.inf if cost >= WORST else cost
    extra_costs = tuple(population.extra_costs[row].tolist()) if population.extra_costs.shape[1] else ()
    details = Details._make((cost != INVALID, solved != 0, size, phenotype, errors, extra_costs))
    return -fitness if maximise else fitness, details


def get_individual(population: Population, row: int, maximise: bool) -> Individual:
    """Return a copy of `row` with its last stored fitness, which is maximised if `maximise`."""
    fitness, details = get_fitness(population, row, maximise)
    genes = get_genes(population, row)
    # This runs for every call of a Python operator, so it bypasses the constructors and property setters.
    individual: Any = array.__new__(Individual, "i", genes)
    individual.fitness = object.__new__(FitnessMax if maximise else FitnessMin)
    individual.fitness.wvalues = (fitness if maximise else -fitness,)
    individual._evaluation = genes, details
    return individual
