"""Decorators that turn a step builder into a plain DEAP operator.

Each operator is written once, as a kernel on rows of a population. Its DEAP form copies individuals into a scratch
population and runs that kernel. `get_compiled_step` maps a toolbox entry back to the kernel.
"""

import math
from annotationlib import Format
from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Parameter, signature
from typing import Any

from gp_base.genomes.individual import (
    Details,
    Individual,
    details_by_genes,
    get_fitness,
    get_genes,
    get_scratch_population,
    replace_genes,
    set_fitness,
    set_genes,
)
from gp_base.genomes.owner_cache import get_cached_function
from gp_base.genomes.population import ROW_STEP_TYPE, GenomeSpace, Population
from gp_base.jit import Step
from gp_base.problems.problem import Problem

Builder = Callable[..., Step]
Operator = Callable[..., Any]

# Keyed by identity: an attribute would be copied by toolbox.decorate, and the user's decorator silently skipped.
_BUILDERS: dict[int, Builder] = {}
_NO_DETAILS = Details()
# By the first word of a variation's name.
_INDIVIDUAL_PARAMETERS = {"mutate": ("individual",), "reorder": ("individual",), "mate": ("individual1", "individual2")}


def get_compiled_step(entry: Any, genome: GenomeSpace) -> Step | None:
    """Return the step of the toolbox `entry`, or None unless it is a built-in operator bound to `genome`."""
    settings: dict[str, Any] = {}
    while type(entry) is partial and not entry.args:
        entry, settings = entry.func, entry.keywords | settings
    if id(entry) not in _BUILDERS or settings.get("genome", genome) is not genome:
        return None
    step = _BUILDERS[id(entry)](**settings)
    ROW_STEP_TYPE.validate_step(step)
    return step


def _get_step(build: Builder, settings: dict[str, Any]) -> Step:
    """Return `build(**settings)`, cached on the genome, or on the `rng` of a selection, which has no genome."""
    return get_cached_function(settings.get("genome") or settings["rng"], build)(**settings)


def register_operator(operator: Any, build: Builder, *positional_names: str) -> Operator:
    """Register `operator` as the DEAP form of `build`, and give it the name, docstring and settings of `build`.

    `positional_names` replace the `*individuals` of `operator` in its signature.
    """
    _BUILDERS[id(operator)] = build
    operator_signature = signature(operator, annotation_format=Format.FORWARDREF)
    parameters = {name: Parameter(name, Parameter.POSITIONAL_ONLY) for name in positional_names}
    for name, parameter in operator_signature.parameters.items():
        if parameter.kind != Parameter.VAR_KEYWORD and not (positional_names and name == "individuals"):
            parameters[name] = parameter
    parameters |= signature(build, annotation_format=Format.FORWARDREF).parameters
    wraps(build)(operator)
    del operator.__wrapped__  # `toolbox.register` copies attributes, and pickle cannot find `build` by its name
    operator.__signature__ = operator_signature.replace(parameters=list(parameters.values()))
    return operator


def define_initialiser(build: Builder) -> Operator:
    """Wrap `build` as `operator(**settings, maximise=False)`, which returns a new individual."""

    def operator(*, maximise: bool = False, **settings: Any) -> Individual:
        population = get_scratch_population(settings["genome"])
        _get_step(build, settings)(population, 0, 1)
        return Individual(get_genes(population, 0), maximise)

    return register_operator(operator, wraps(build)(lambda maximise=False, **settings: build(**settings)))


def define_variation(build: Builder) -> Operator:
    """Wrap `build` as `operator(*individuals, **settings)`, which modifies and returns one individual or a pair."""

    def operator(*individuals: Any, **settings: Any) -> tuple[Any, ...]:
        population = get_scratch_population(settings["genome"])
        for row, individual in enumerate(individuals):
            set_genes(population, row, individual, settings["genome"])
        _get_step(build, settings)(population, 0, len(individuals))
        return tuple(
            [replace_genes(individual, get_genes(population, row)) for row, individual in enumerate(individuals)]
        )

    return register_operator(operator, build, *_INDIVIDUAL_PARAMETERS.get(build.__name__.partition("_")[0], ()))


def define_evaluation(build: Builder) -> Operator:
    """Wrap `build` as `operator(individual, genome=, problem=, per_case=False)`, which returns `(fitness,)`."""

    @wraps(build)
    def get_step(*, genome: GenomeSpace, problem: Problem, per_case: bool = False) -> Step:
        if (genome, per_case) not in problem.evaluators:
            problem.evaluators[genome, per_case] = build(genome=genome, problem=problem, per_case=per_case)
        return problem.evaluators[genome, per_case]

    def operator(individual: Any, *, genome: GenomeSpace, problem: Problem, per_case: bool = False) -> tuple[float]:
        per_case = per_case and not problem.case_sample  # a sample belongs to a generation, so this uses all cases
        with problem.lock:
            population = get_scratch_population(
                genome, problem.case_count if per_case else 0, len(problem.maximise_extra)
            )
            set_genes(population, 0, individual, genome)
            get_step(genome=genome, problem=problem, per_case=per_case)(population, 0, 1)
            fitness, details = get_fitness(population, 0, problem.maximise)
            if (evaluated := details_by_genes.get()) is not None:
                evaluated[get_genes(population, 0)] = details
        if hasattr(individual, "__dict__"):
            individual.details = details
        return (fitness,)

    return register_operator(operator, get_step)


def _compute_costs(individuals: Sequence[Any]) -> list[float]:
    """Return a cost to minimise for each individual. Several objectives compare lexicographically, as in DEAP."""
    weighted_values = [individual.fitness.wvalues for individual in individuals]
    if len(weighted_values[0]) == 1:
        return [-values[0] for values in weighted_values]
    keys = [tuple(-value if math.isfinite(value) else math.inf for value in values) for values in weighted_values]
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return [ranks[key] if key[0] < math.inf else math.inf for key in keys]


def define_selection(build: Builder) -> Operator:
    """Wrap `build` as `operator(individuals, k, **settings, prefer_smaller=False)`, which returns k individuals."""

    def operator(individuals: Sequence[Any], k: int, *, prefer_smaller: bool = False, **settings: Any) -> list[Any]:
        details = [getattr(individual, "details", _NO_DETAILS) for individual in individuals]
        cases = 0 if details[0].errors is None else len(details[0].errors)
        population = Population(max(len(individuals), k), None, cases=cases, prefer_smaller=prefer_smaller)
        for row, cost in enumerate(_compute_costs(individuals)):
            set_fitness(population, row, cost, details[row])
        population.selection_count = k
        _get_step(build, settings)(population, 0, len(individuals))
        return [individuals[row] for row in population.selected_rows[:k].tolist()]

    return register_operator(operator, wraps(build)(lambda prefer_smaller=False, **settings: build(**settings)))
