"""A dynamic problem: one static problem for each level, and an evaluator that dispatches to the current one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from gp_base.errors import InputError
from gp_base.jit import Longs, Step, Struct, bind_kernel, call_step, kernel
from gp_base.jit.step import StepType
from gp_base.jit.struct import make_struct_caster
from gp_base.problems.problem import EvaluationContext, LoadCases, Problem
from gp_base.programs.flat import FlatProgram

_cast_to_step = make_struct_caster(Step)


class LevelDispatcher(Struct):
    """The `evaluators` of the levels, and their `case_counts`, by level index."""

    step_addresses: Longs
    case_counts: Longs

    def __init__(self, evaluators: Sequence[Step], case_counts: Sequence[int]) -> None:
        self.evaluators = evaluators  # keeps the addresses valid
        addresses = list(map(StepType(EvaluationContext).get_address, evaluators))
        super().__init__(step_addresses=np.array(addresses, np.int64), case_counts=np.array(case_counts, np.int64))


@kernel
def _evaluate_at_level(dispatcher: LevelDispatcher, context: EvaluationContext) -> None:
    level_index = context.problem_state.level_index
    call_step(_cast_to_step(dispatcher.step_addresses[level_index]), context)
    for case in range(dispatcher.case_counts[level_index], len(context.errors)):
        context.errors[case] = 0.0  # all programs tie in a case that this level lacks


def _describe_interface(problem: Problem) -> dict[str, Any]:
    """Return the properties of `problem` that a population depends on, so that they cannot change during a run."""
    language = problem.language
    return {
        "domain": language.domain if language else "text",
        "inputs": list(language.inputs) if language else [],
        "outputs": list(language.outputs) if language else [],
        "primitives": [primitive.name for primitive in language.custom_primitives] if language else [],
        "objectives": list(problem.objective_names),
        "maximise": [problem.maximise, *problem.maximise_extra],
    }


def _validate_interfaces(problems: Sequence[Problem], levels: Sequence[Any]) -> None:
    expected = _describe_interface(problems[0])
    for problem, level in zip(problems, levels, strict=True):
        for name, value in _describe_interface(problem).items():
            if value != expected[name]:
                values = f"{expected[name]!s:.100} and {value!s:.100}"
                raise InputError(f"levels {levels[0]!r} and {level!r} differ in {name} ({values}); make them equal")


class DynamicProblem(Problem):
    """A problem whose fitness is that of the current level's problem.

    Args:
        problems: The problem of each level. All must have the same language and direction. Levels may share one.
        levels: The name or value of each level. Equal entries are repetitions of one level.

    >>> from gp_base.problems.ant import AntProblem
    >>> from gp_base.problems.trail import load_trail
    >>> problem = DynamicProblem([AntProblem(load_trail("santafe"), energy) for energy in (2, 600)], ["short", "long"])
    >>> problem.evaluate_text("move", 0), problem.evaluate_text("move", 1)
    (87.0, 86.0)
    """

    def __init__(self, problems: Sequence[Problem], levels: Sequence[Any]) -> None:
        super().__init__()
        _validate_interfaces(problems, levels)
        self.problems = list(problems)
        self.levels = list(levels)
        self.language = problems[0].language
        self.maximise = problems[0].maximise
        self.objective_names = problems[0].objective_names
        self.maximise_extra = problems[0].maximise_extra
        self.label = problems[0].label if len({problem.label for problem in problems}) == 1 else Problem.label
        self.warnings = list(dict.fromkeys(warning for problem in problems for warning in problem.warnings))
        self.case_count = max(problem.case_count for problem in problems)
        self.can_sample_cases = all(problem.can_sample_cases and problem.case_count for problem in problems)
        self.is_deterministic = all(problem.is_deterministic for problem in problems)

    @property
    def current_problem(self) -> Problem:
        return self.problems[self.problem_state.level_index]

    @property
    def goal(self) -> float | None:  # type: ignore[override]
        return self.current_problem.goal

    def _bind_dispatcher(self, evaluators: Mapping[Problem, Step], max_case_count: int) -> Step:
        case_counts = [min(problem.case_count, max_case_count) for problem in self.problems]
        dispatcher = LevelDispatcher([evaluators[problem] for problem in self.problems], case_counts)
        return bind_kernel(_evaluate_at_level, dispatcher)

    def build_evaluator(self, max_nodes: int) -> Step:
        evaluators = {problem: problem.build_evaluator(max_nodes) for problem in dict.fromkeys(self.problems)}
        return self._bind_dispatcher(evaluators, self.case_count)

    def build_sample_evaluator(self, max_nodes: int, sample_size: int) -> tuple[Step, LoadCases]:
        """A level with fewer than `sample_size` cases takes the first of the indices."""
        evaluators = {}
        loaders = {}
        for problem in dict.fromkeys(self.problems):
            level_sample_size = min(sample_size, problem.case_count)
            evaluators[problem], loaders[problem] = problem.build_sample_evaluator(max_nodes, level_sample_size)

        def load_cases(indices: np.ndarray) -> None:
            # Every level that has these cases loads them, since a worker does not follow the run's level.
            for problem, load_level_cases in loaders.items():
                level_indices = indices[: problem.case_count]
                if level_indices.max() < problem.case_count:
                    load_level_cases(level_indices)

        return self._bind_dispatcher(evaluators, sample_size), load_cases

    def copy_with_text_formatter(self, format_text: Callable[[str], str]) -> Self:
        dynamic_problem = super().copy_with_text_formatter(format_text)
        copies = {problem: problem.copy_with_text_formatter(format_text) for problem in self.problems}
        dynamic_problem.problems = [copies[problem] for problem in self.problems]
        return dynamic_problem

    def prepare_run(self, seed: int) -> None:
        super().prepare_run(seed)
        for problem in dict.fromkeys(self.problems):
            problem.prepare_run(seed)

    def compute_metrics(self, text: str) -> tuple[str | None, dict[str, float]]:
        return self.current_problem.compute_metrics(text)

    def get_description(self) -> dict[str, Any]:
        """Return the first level's description, and under `level_descriptions` each level's differences from it."""
        descriptions = [problem.get_description() for problem in self.problems]
        first = descriptions[0]
        differences = [
            {key: other.get(key) for key in first | other if other.get(key) != first.get(key)} for other in descriptions
        ]
        return first | ({"level_descriptions": differences} if any(differences) else {})

    def parse_program(self, text: str) -> FlatProgram:
        return self.problems[0].parse_program(text)

    def evaluate_text(self, text: str, level_index: int = 0) -> float:
        return self.problems[level_index].evaluate_text(text, level_index)
