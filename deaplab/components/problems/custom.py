"""`problem: custom`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from deaplab.components.base import Level
from deaplab.components.fields import Boolean, ConfiguredPlugin, Integer, Names, Number, Option, ScalarAsList, Text
from deaplab.components.problems.shared import CyclingProblem, ExtensibleProblem
from deaplab.components.section import REQUIRED, Findings, Trait, add_setting, declare_setting, qualify_keys
from deaplab.metrics import Better, Metric
from gp_base.errors import InputError
lazy from deaplab.components.variant import VariantSettings
lazy from deaplab.plugins.binding import has_injected_parameter, load_fitness
lazy from deaplab.plugins.fitness_calls import (
    build_call_manager,
    build_held_out_test,
    run_held_out_test,
    wrap_test_fitness,
)
lazy from gp_base.genomes.individual import Individual
lazy from gp_base.problems.custom import CustomProblem
lazy from gp_base.problems.problem import Problem
lazy from gp_base.programs.language import Language

MAX_OBJECTIVES = 30  # moocore computes hypervolumes in at most 31 dimensions, and `size` can be one
MAX_CASES = 10_000_000
_RESERVED_NAMES = ("variant", "run", "size", "program", "model")  # the other columns of pareto_fronts.csv

_kernel_cache: dict[Any, Any] = {}  # shared by all variants, so that a Numba fitness is compiled once


class Custom(CyclingProblem, ExtensibleProblem):
    """Your own fitness function."""

    metrics = {
        "test_fitness": Metric(
            "test fitness", Better.LOWER, in_summary=True, table="held_out_test", has_fitness_direction=True
        ),
        "test_success": Metric("hits on the test", Better.HIGHER, table="held_out_test"),
        "fitness_calls": Metric("calls of the fitness", table="fitness_calls"),
        "timeouts": Metric("timeouts", table="fitness_calls", counts_failures=True),
        "fitness_crashes": Metric("crashes", table="fitness_calls", counts_failures=True),
        "failed_tests": Metric("failed tests", table="fitness_calls", counts_failures=True),
    }

    type: Literal["custom"] = "custom"
    fitness: ConfiguredPlugin = declare_setting(REQUIRED, "The function. It returns a number, or see `case_count`.")
    takes: Literal["program", "text"] = declare_setting(
        "program", "Its argument: a callable program, or the phenotype's text, which requires GE with a grammar."
    )
    domain: Literal["arithmetic", "logic"] = declare_setting("arithmetic", "Whether programs use numbers or gates.")
    inputs: Names = declare_setting(["x"], "The names of a program's inputs.")
    outputs: Names = declare_setting(["y"], "The names of a program's outputs.")
    objectives: Annotated[Names, Field(min_length=2, max_length=MAX_OBJECTIVES)] | None = add_setting(
        None, "A name for each number, if the function returns several. The first is the fitness."
    )
    maximise: Boolean | Annotated[list[Text], Field(title="a list of names")] = declare_setting(
        False, "Whether higher fitness is better, or the `objectives` for which it is."
    )
    goal: Number | None = declare_setting(None, "The fitness at which a run is solved.")
    deterministic: Boolean = declare_setting(
        False, "Whether a program always gets the same fitness, which is then cached."
    )
    levels: Annotated[list[Option], Field(title="a list of values", min_length=1), ScalarAsList] | None = (
        declare_setting(None, "Passed to the function as `level=`. Several values make the problem dynamic.")
    )
    case_count: Annotated[Integer, Field(ge=1, le=MAX_CASES)] | None = add_setting(
        None, "The number of fitness cases, if the function returns an error for each. The fitness is their sum."
    )
    timeout: Annotated[Number, Field(gt=0)] | None = add_setting(
        None, "The seconds after which a call is killed and gets the worst fitness. A run then depends on the machine."
    )
    test_fitness: ConfiguredPlugin | None = add_setting(
        None, "A function that scores each run's result, and never guides the search."
    )

    @classmethod
    def get_traits(cls, values: Mapping[str, Any]) -> frozenset[Trait]:
        return frozenset({Trait.BOOLEAN_VALUES} if values.get("domain") == "logic" else ())

    @property
    def has_cases(self) -> bool:
        return self.case_count is not None

    @property
    def has_goal(self) -> bool:
        return self.goal is not None

    @property
    def objective_names(self) -> list[str]:
        return self.objectives or super().objective_names

    def get_levels(self) -> list[Level]:
        # The levels share one problem, which passes the current value, so that a Numba fitness is compiled once.
        return [Level(f"level {level}", {}, level) for level in self.levels or ()] or super().get_levels()

    def find_level_shorthand(self) -> str | None:
        return "levels" if self.levels else None

    def build_problem(self, seed: int) -> CustomProblem:
        language = None
        if self.takes == "program":
            language = Language(self.domain, tuple(self.inputs), tuple(self.outputs), self.load_primitives())
        options = self.get_values("goal", "deterministic", "levels")
        maximised_names = self.objective_names if self.maximise is True else self.maximise or []
        options["objectives"] = {name: name in maximised_names for name in self.objective_names}
        options["case_count"] = self.case_count or 0
        options["takes_cases"] = self.has_cases and has_injected_parameter(self.fitness, "cases")
        fitness = load_fitness(self.fitness, "cases") if options["takes_cases"] else load_fitness(self.fitness)
        return CustomProblem(fitness, language, kernel_cache=_kernel_cache, **options)

    def configure_calls(self, problem: Problem, levels: list[Level]) -> None:
        for key, value in self.get_values("timeout", "test_fitness").items():
            if any(level.settings.get(key, value) != value for level in levels):
                raise InputError(f"level_schedule.levels sets {key}, which applies to all levels; set problem.{key}")
        fitnesses = [level.settings.get("fitness", self.fitness) for level in levels]
        is_shareable = not any(has_injected_parameter(fitness, "context") for fitness in fitnesses)
        test_takes_context = self.test_fitness and has_injected_parameter(self.test_fitness, "context")
        if self.timeout and (test_takes_context or not is_shareable):
            raise InputError("problem.timeout calls the fitness in another process, which has no `context`; remove one")
        problem.call_manager = build_call_manager(problem, self.timeout, is_shareable)
        if self.test_fitness:
            if has_injected_parameter(self.test_fitness, "cases"):
                raise InputError("problem.test_fitness evaluates its own cases; remove its parameter `cases`")
            test_problem = CustomProblem(
                wrap_test_fitness(load_fitness(self.test_fitness), self.has_cases),
                problem.language,
                maximise=problem.maximise,
                goal=self.goal,
                levels=problem.levels if has_injected_parameter(self.test_fitness, "level") else None,
                kernel_cache=_kernel_cache,
            )
            problem.held_out_test = build_held_out_test(test_problem, problem, self.timeout)

    def compute_metrics(self, run: Any, best: Individual) -> dict[str, float]:
        problem = run.problem
        metrics = {}
        if problem.held_out_test:
            metrics = run_held_out_test(run, run.experiment.format_phenotype(best))
        if problem.call_manager and not run.toolbox_adapter.evaluation_map:  # a map's calls may be in other processes
            counters = problem.call_manager.counters
            metrics["fitness_calls"] = counters.call_count
            if self.timeout:
                metrics |= {"timeouts": counters.timeout_count, "fitness_crashes": counters.crash_count}
        return metrics

    def find_ineffective(self, variant: VariantSettings) -> Findings:
        yield from super().find_ineffective(variant)
        if self.takes == "text":
            keys = "domain", "inputs", "outputs", "primitives"
            yield from qualify_keys("problem", keys, "on a fitness that takes text")
        if variant.stop.when_solved and not self.has_goal:
            yield "stop.when_solved", "without problem.goal"

    def find_conflicts(self, variant: VariantSettings) -> Findings:
        yield from super().find_conflicts(variant)
        if self.takes == "text" and not variant.representation.derives_text:
            yield "problem.takes", "is text, which needs representation.type ge and a representation.grammar"
        if self.has_cases and (self.maximise or self.objectives):
            yield "problem.case_count", "makes the fitness one sum of errors; remove problem.maximise and objectives"
        for key, names in ("inputs", self.inputs), ("outputs", self.outputs), ("objectives", self.objective_names):
            if len(set(names)) < len(names):
                yield f"problem.{key}", "has a name twice; make the names distinct"
        for index, name in enumerate(self.objective_names):
            if name in _RESERVED_NAMES or (index and name == "fitness"):
                yield "problem.objectives", f"has the reserved name {name!r}; rename it"
        for name in self.maximise if isinstance(self.maximise, list) else ():
            if name not in self.objective_names:
                yield "problem.maximise", f"names {name!r}, which is not in problem.objectives"
