"""The problem, genome and search of one variant of a study, and its runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from deap.base import Toolbox

from deaplab.components.variant import VariantSettings
from deaplab.config.resolve import collect_plugins
from deaplab.pickling import ExperimentFactory
from deaplab.plugins.binding import ContextSlot, problem_context_slot
from deaplab.plugins.loader import translate_plugin_errors
from deaplab.results.description import describe_language
from deaplab.results.model_units import ORIGINAL_UNITS_MARKER
from deaplab.results.pareto_front import PARETO_FRONT_KEY, encode_pareto_front
from deaplab.seeding import Seeder, encode_source, find_seed_warnings
from deaplab.toolbox import ToolboxContext, build_toolbox
from gp_base.callbacks.global_random import GlobalRandom
from gp_base.errors import InputError
from gp_base.genomes.individual import Individual
from gp_base.problems.dynamic import DynamicProblem
from gp_base.problems.problem import Problem
from gp_base.rng import Rng, derive_seed
from gp_base.search.evolution_state import NEVER
from gp_base.search.level_schedule import LevelSchedule, ScheduleState, advance_schedule
from gp_base.search.run import Run, TerminationCriteria
from gp_base.search.run_context import RunContext, get_backend
from gp_base.search.search import Search

SMOKE_TEST_POPULATION_SIZE = 10  # the maximum population of `run_smoke_test`


class _ToolboxLevelCounter:
    """Advances the level of a dynamic `problem` by `schedule`, counting the calls of a toolbox's `evaluate`."""

    def __init__(self, problem: Problem, schedule: LevelSchedule) -> None:
        self._problem = problem
        self._schedule_state = ScheduleState(problem, schedule)
        self._evaluation_count = 0

    def _get_level_index(self) -> int:
        return advance_schedule(self._schedule_state, self._evaluation_count)

    def get_level(self) -> Any:
        """Return the level of the next evaluation."""
        return self._problem.levels[self._get_level_index()]

    def wrap_evaluate(self, evaluate: Callable[..., Any]) -> Callable[..., Any]:
        def evaluate_at_current_level(*args: Any, **kwargs: Any) -> Any:
            self._problem.problem_state.level_index = self._get_level_index()
            self._evaluation_count += 1
            return evaluate(*args, **kwargs)

        return evaluate_at_current_level


class Experiment:
    """Built from a variant's `settings` and `name`. Its runs share the problem, so only one can be active at a time.

    `problem` replaces the one that the settings describe.

    >>> from deaplab.study import load_study
    >>> toolbox = Experiment(load_study("santafe_neutral").variants[0].settings).toolbox()
    >>> 0 <= toolbox.evaluate(toolbox.individual())[0] <= 89
    True
    """

    def __init__(self, settings: dict[str, Any], name: str = "default", *, problem: Problem | None = None) -> None:
        self.settings = settings
        self.name = name
        self.variant = VariantSettings.from_dict(settings)
        self.sections = list(self.variant.iter_sections())  # listed once, because every run iterates over them
        self.components = list(self.variant.iter_components())
        self.context_slot = ContextSlot()
        with problem_context_slot.set(self.context_slot):
            problem = problem or self.variant.build_problem()
        self.problem = self.variant.search.adapt_problem(problem, self.variant)
        self.context_slot.context = RunContext(self.problem, 0, name)
        self.genome = self.variant.representation.build_genome(self.problem.language, {})
        self.search = self.variant.search.build_search()
        self.uses_plugins = bool(collect_plugins(settings))
        factory = ExperimentFactory(settings)
        self.problem.load_copy = factory.load_problem
        self.genome.load_copy = factory.load_genome
        with problem_context_slot.set(self.context_slot):
            self.variant.problem.configure_calls(self.problem, self.variant.get_levels())
        self.problem.prepare_run(self.derive_run_seed(0))

    @cached_property
    def warnings(self) -> list[str]:
        """The warnings to print before a study starts."""
        return [*self.problem.warnings, *find_seed_warnings(self)]

    @cached_property
    def seed_genomes(self) -> list[Sequence[int]]:
        """The genes of each program in `initial_population`."""
        return [encode_source(source, self) for source in self.variant.initial_population]

    def format_phenotype(self, individual: Individual) -> str | None:
        """Return the program text of `individual`, or None if it is invalid."""
        return self.variant.representation.format_phenotype(individual, self.genome)

    def create_toolbox_context(self, run_index: int) -> ToolboxContext:
        """Return an empty toolbox and the objects that the operators of the run `run_index` are bound to."""
        run_context = self.context_slot.context = RunContext(self.problem, run_index, self.name)
        rng = Rng(self.derive_run_seed(run_index))
        return ToolboxContext(run_context.toolbox, self.variant, self.genome, self.problem, rng, run_context)

    def derive_run_seed(self, run_index: int) -> int:
        """Return the seed of `run_index`, which is the same in every variant."""
        return derive_seed(self.variant.seed, run_index)

    def toolbox(self, run: int = 0) -> Toolbox:
        """Return the operators of the run with index `run`, for use in a custom DEAP program.

        For a dynamic problem, `evaluate` moves to the next level after every `evaluations_per_cycle` calls, and
        `toolbox.get_level()` returns the level of the next call.
        """
        self.problem.prepare_run(self.derive_run_seed(run))
        toolbox = build_toolbox(self.create_toolbox_context(run))
        if self.problem.case_sample:
            raise InputError("search.selection.downsample_rate requires the built-in search; remove it for a toolbox")
        if len(self.problem.levels) > 1:
            schedule = _ToolboxLevelCounter(self.problem, self.variant.get_schedule().build_schedule())
            toolbox.decorate("evaluate", schedule.wrap_evaluate)
            toolbox.register("get_level", schedule.get_level)
        return toolbox

    def start_run(self, run: int, reusing: RecordedRun | None = None) -> RecordedRun:
        """Create the run with index `run`. Reusing the arrays of the finished run `reusing` speeds up short runs."""
        if reusing is None or self.uses_plugins or self.seed_genomes:
            return RecordedRun(self, run, self.search, TerminationCriteria(**self.variant.stop.to_dict()))
        reusing.restart_run(run)
        return reusing

    def run_smoke_test(self) -> None:
        """Run two generations, which reports plugin errors and compiles every kernel before the study starts."""
        search = self.variant.search.limit_size(SMOKE_TEST_POPULATION_SIZE).build_search()
        run = RecordedRun(self, 0, search, TerminationCriteria(generations=1, when_solved=False))
        run.is_smoke_test = True
        run.run_to_end()
        with translate_plugin_errors():
            run.build_record()

    def describe_variant(self) -> dict[str, Any]:
        """Return the description of the variant that is stored in the manifest."""
        problem = self.problem
        description = {
            "population": self.search.size,
            "maximise": problem.maximise,
            "fitness_label": problem.label,
            "dynamic": len(problem.levels) > 1,
            "levels": list(problem.levels),
            "language": describe_language(problem.model_language),
        }
        if not self.search.evaluations_per_generation:
            description["variable_generations"] = True
        if history_columns := self._describe_history_columns():
            description["history_columns"] = history_columns
        return description | problem.get_description() | self.variant.representation.describe_genome(self.genome)

    def _describe_history_columns(self) -> dict[str, dict[str, str]]:
        columns = (column for section in self.sections for column in section.get_history_columns().items())
        return {name: {"label": metric.label} for name, metric in columns}


class RecordedRun(Run):
    """The run `run_index` of `experiment`, which uses `search` until one of `criteria` is met."""

    is_smoke_test = False

    def __init__(self, experiment: Experiment, run_index: int, search: Search, criteria: TerminationCriteria) -> None:
        problem = experiment.problem
        genome = experiment.genome
        self.experiment = experiment
        self._prepare_problem(run_index)
        self.toolbox_context = experiment.create_toolbox_context(run_index)
        context = self.toolbox_context.run_context
        self.global_random = GlobalRandom(self.seed) if experiment.uses_plugins else None
        with translate_plugin_errors(), self._activate_global_random():
            toolbox = build_toolbox(self.toolbox_context)
            seeder = Seeder(experiment, toolbox, context) if experiment.seed_genomes else None
            super().__init__(
                search,
                toolbox,
                genome,
                problem,
                self.toolbox_context.rng,
                criteria,
                schedule=experiment.variant.get_schedule().build_schedule(),
                per_case=experiment.variant.search.needs_case_errors,
                prefer_smaller=experiment.variant.search.prefer_smaller,
                context=context,
            )
            if seeder:
                seeder.require_use(self)
            for section in experiment.sections:
                section.attach_to_run(self)

    def _prepare_problem(self, run_index: int) -> None:
        self.run_index = run_index
        self.seed = self.experiment.derive_run_seed(run_index)
        self.experiment.problem.prepare_run(self.seed)

    def restart_run(self, run_index: int) -> None:
        self._prepare_problem(run_index)
        self.restart(self.seed)
        self.context.run_index = run_index

    def advance_slice(self) -> None:
        self.experiment.context_slot.context = self.context
        is_running = False
        try:
            with translate_plugin_errors():
                super().advance_slice()
            is_running = not self.finished
        finally:
            if self.problem.call_manager and not is_running:
                self.problem.call_manager.executor.close()
        if self.finished and self.experiment.uses_plugins:
            get_backend(self.context).create_checkpoint()  # rejects unsupported state even if no checkpoint was due

    def format_result(self, best: Individual) -> str | None:
        """Return the program that the finished run reports, given its `best` individual; None if it is invalid."""
        texts = (component.format_result(self, best) for component in self.experiment.components)
        return next(filter(None, texts), None) or self.experiment.format_phenotype(best)

    def _compute_metrics(self, best: Individual) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for component in self.experiment.components:
            metrics |= component.compute_metrics(self, best)
        if (reevaluation := self.reevaluator.state).is_noisy:
            metrics["best_fitness_standard_error"] = reevaluation.standard_error
            metrics["reevaluations"] = reevaluation.sample_count
        return metrics

    def build_record(self) -> dict[str, Any]:
        """Return the result record of the finished run."""
        state = self.evolution_state
        best = self.get_best()
        text = self.format_result(best)
        solved = state.solved_generation != NEVER
        model, problem_metrics = (None, {}) if text is None else self.problem.compute_metrics(text)
        record = {
            "run": self.run_index,
            "seed": self.seed,
            "success": int(solved),
            "generations": state.generation,
            "evaluations": state.evaluations,
            "best_fitness": best.fitness.values[0],
            "best_program": text or "",
            "seconds": self.seconds,
            "stopped_by": self.stopped_by,
            "solved_generation": state.solved_generation if solved else None,
            "solved_evaluations": state.solved_evaluations if solved else None,
            "best_size": best.details.size,
            "best_genome": best.tolist(),
            "model": model,
            **ORIGINAL_UNITS_MARKER,
            "metrics": problem_metrics | self._compute_metrics(best),
        }
        if front := self.experiment.variant.search.build_pareto_front(self):
            record[PARETO_FRONT_KEY] = encode_pareto_front(front)
        for section in self.experiment.sections:
            record |= section.build_record_entries(self)
        if state.level_count > 1:
            record["levels"] = list(self._iter_level_entries())
        return record

    def _iter_level_entries(self) -> Iterator[dict[str, Any]]:
        """Yield the best result at each distinct level that the run reached."""
        assert isinstance(self.problem, DynamicProblem)
        for level_index, (level, problem) in enumerate(zip(self.problem.levels, self.problem.problems, strict=True)):
            if (best := self.get_best_at_level(level_index)) is not None:
                text = self.experiment.format_phenotype(best) or ""
                model = problem.compute_metrics(text)[0] if text else None
                entry = {"level": level, "fitness": best.fitness.values[0], "program": text}
                yield entry | ({"model": model} if model else {})
