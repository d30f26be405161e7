"""The built-in observers' measurements, and the isolation of an observer from the run that it observes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Real
from typing import Any

import numpy as np

from gp_base.callbacks.attribution import track_callback
from gp_base.callbacks.call_seeding import seed_generators
from gp_base.callbacks.generator_states import preserve_generators
from gp_base.errors import InputError
from gp_base.evaluation.redundancy import FunctionalRedundancy
from gp_base.genomes.individual import Individual
from gp_base.programs.reader import read_program
from gp_base.rng import derive_seed
from gp_base.search.run_context import RunContext, get_backend
lazy from deaplab.experiment import Experiment, RecordedRun


def wrap_observer(observe: Callable[[], Any], run: RecordedRun) -> Callable[[], Mapping[str, float]]:
    """Return `observe` with its result validated, and with no effect on `run`, even if it draws random numbers."""
    context = run.context
    rng = run.toolbox_context.rng
    run_seed = run.seed
    uses_plugins = run.experiment.uses_plugins

    def call_isolated() -> Mapping[str, float]:
        rng_fields = rng.get_scalar_fields()
        with ExitStack() as stack:
            stack.enter_context(get_backend(context).isolate_observer())
            if uses_plugins:
                stack.enter_context(preserve_generators())
                stack.enter_context(track_callback(observe))
                seed_generators(derive_seed(run_seed, "observer", context.generation))
            values = _validate_columns(observe())
        rng.set_scalar_fields(rng_fields)
        return values

    return call_isolated


def _validate_columns(values: Any) -> Mapping[str, float]:
    if not isinstance(values, Mapping):
        raise InputError(f"an observer must return a dict of numbers by column name, not {values!r:.60}")
    for name, value in values.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"the column name {name!r:.60} must consist of letters, digits and underscores")
        if not isinstance(value, Real | np.bool_):
            raise InputError(f"the column {name!r} must be a number, not {value!r:.60}")
    return values


def measure_diversity(individuals: Sequence[Individual], experiment: Experiment) -> dict[str, float]:
    """Return the fractions of distinct values among `individuals`. All invalid ones have the same phenotype."""
    by_genes = {individual.tobytes(): individual for individual in individuals}
    distinct_counts = {
        "genome_diversity": len(by_genes),
        "phenotype_diversity": len(set(map(experiment.format_phenotype, by_genes.values()))),
        "fitness_diversity": len({individual.fitness.wvalues for individual in individuals}),
    }
    return {name: count / len(individuals) for name, count in distinct_counts.items()}


class RedundancyMeter:
    """Measures the redundancy of the best individual in the population of `context`, a run of `experiment`."""

    def __init__(self, experiment: Experiment, context: RunContext) -> None:
        problem = experiment.problem
        self._experiment = experiment
        self._context = context
        self._functional = FunctionalRedundancy(problem) if problem.language and problem.is_deterministic else None

    def measure_best(self) -> dict[str, float]:
        """Return the redundancies that are defined for the first of the fittest individuals."""
        experiment = self._experiment
        best = max(self._context.population, key=lambda individual: individual.fitness.wvalues[0])
        values = experiment.variant.representation.measure_redundancy(best, experiment.genome)
        if self._functional and experiment.problem.language:
            text = experiment.format_phenotype(best)
            program = None if text is None else read_program(experiment.problem.language, text)
            values["functional_redundancy"] = self._functional.measure_program(program) if program else np.nan
        if not values:
            raise InputError(
                "the observer `redundancy` requires CGP, or a deterministic fitness that takes a program; remove it"
            )
        return values
