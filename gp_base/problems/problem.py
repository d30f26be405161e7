"""The base class of problems, and the structs that their evaluators use."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from gp_base.jit import Floats, Step, Struct
from gp_base.programs.flat import FlatProgram
from gp_base.programs.language import Language
from gp_base.programs.reader import read_flat_program
lazy from gp_base.evaluation.call_manager import CallManager
lazy from gp_base.evaluation.case_sample import CaseSample
lazy from gp_base.evaluation.held_out import HeldOutTest

type LoadCases = Callable[[np.ndarray], None]


class ProblemState(Struct):
    """The state of a problem that changes during and between runs."""

    level_index: int = 0  # the index of the current level in `Problem.levels`
    cache_version: int = 0  # incremented for each run, whose data may differ
    run_seed: int = 0


class EvaluationContext(Struct):
    """The input and the results of one program's evaluation."""

    program: FlatProgram
    problem_state: ProblemState
    errors: Floats  # at least one per fitness case, or empty if they are not required
    fitness: float = 0.0  # not negated, even if the problem is maximised
    solved: bool = False
    extra_costs: Floats  # the objectives besides the fitness, negated if maximised; empty if they are not required

    def __init__(self, *, extra_cost_count: int = 0, **fields: Any) -> None:
        super().__init__(extra_costs=np.zeros(extra_cost_count), **fields)


class Problem(ABC):
    """A fitness function of programs. A subclass calls `__init__`, sets `language` and implements `build_evaluator`."""

    language: Language | None  # None when fitness is a function of the raw text
    label = "fitness"  # what the fitness measures
    warnings: Sequence[str] = ()  # warnings to print before a study starts
    levels: Sequence[Any] = (0,)  # the value of each level; a `DynamicProblem` has several
    case_count = 0  # fitness cases, for lexicase selection
    maximise = False
    objective_names: Sequence[str] = ("fitness",)  # the first is the fitness
    maximise_extra: Sequence[bool] = ()  # for each objective after the first
    goal: float | None = None  # the fitness that makes a program a solution, if the fitness alone decides that
    is_deterministic = True  # whether the fitness depends only on the program and the level
    can_sample_cases = False  # whether `build_sample_evaluator` is implemented
    is_fitness_a_sum = True  # whether the fitness is the sum of the cases' errors, so that it grows with their number
    case_sample: CaseSample | None = None  # if set, evaluation with per-case errors uses only these cases
    call_manager: CallManager | None = None  # set if the fitness is a user's function
    held_out_test: HeldOutTest | None = None  # a user's test fitness
    run_seed = 0  # the argument of the last `prepare_run`
    load_copy: Callable[[int], Problem] | None = None  # returns an equivalent problem for a run seed; enables pickling

    def __init__(self) -> None:
        self.problem_state = ProblemState()
        self._format_text: Callable[[str], str] = str
        self.evaluators: dict[Any, Step] = {}  # by genome; they outlive a run so that the next one starts at once
        self.lock = threading.RLock()  # held by DEAP's form of `evaluate`, whose buffers are shared between threads

    def __reduce__(self) -> Any:
        if self.load_copy is None:
            raise TypeError("only the problem of an Experiment can be pickled; construct others in each process")
        return self.load_copy, (self.run_seed,)

    @abstractmethod
    def build_evaluator(self, max_nodes: int) -> Step:
        """Return a step that evaluates an `EvaluationContext` whose program has at most `max_nodes` nodes."""

    def build_sample_evaluator(self, max_nodes: int, sample_size: int) -> tuple[Step, LoadCases]:
        """Like `build_evaluator`, for `sample_size` cases. The function that is returned too takes their indices."""
        raise NotImplementedError

    @property
    def current_problem(self) -> Problem:
        """The static problem of the current level."""
        return self

    @property
    def error_count(self) -> int:
        """The number of errors of an evaluation with per-case errors."""
        return len(self.case_sample.indices) if self.case_sample else self.case_count

    def format_text(self, text: str) -> str:
        """Return the derived `text` as the fitness receives it."""
        return self._format_text(text)

    def copy_with_text_formatter(self, format_text: Callable[[str], str]) -> Self:
        """Return a shallow copy that applies `format_text` to derived text. It shares `problem_state` with this one."""
        problem = object.__new__(type(self))
        vars(problem).update(vars(self), _format_text=format_text)
        return problem

    @property
    def model_language(self) -> Language | None:
        """The language of a run's result. It differs from `language` if the result combines several programs."""
        return self.language

    def get_level_indices(self) -> list[int]:
        """Return, for each entry of `levels`, the index of the first entry that equals it."""
        first_indices: dict[Any, int] = {}
        keys = (level if isinstance(level, Hashable) else (type(level), repr(level)) for level in self.levels)
        return [first_indices.setdefault(key, index) for index, key in enumerate(keys)]

    def prepare_run(self, seed: int) -> None:
        """Reset the problem for a new run with `seed`."""
        self.run_seed = seed
        if self.call_manager:
            self.call_manager.reset_run()
        self.problem_state.level_index = 0
        self.problem_state.run_seed = seed
        self.problem_state.cache_version += 1

    def compute_metrics(self, text: str) -> tuple[str | None, dict[str, float]]:
        """Return the model text of the program `text`, or None if it is the same, and the program's extra metrics."""
        return None, {}

    def get_description(self) -> dict[str, Any]:
        """Return plain data to store with the results, so that showing and exporting need no input files."""
        return {}

    def parse_program(self, text: str) -> FlatProgram:
        """Parse the program `text`."""
        assert self.language is not None
        return read_flat_program(self.language, text)

    def make_context(self, text: str, level_index: int = 0) -> EvaluationContext:
        """Return a context for evaluating the program `text` at `level_index`, without per-case errors."""
        return EvaluationContext(
            program=self.parse_program(text),
            problem_state=ProblemState(level_index=level_index, cache_version=self.problem_state.cache_version),
            errors=np.empty(0),
        )

    def evaluate_text(self, text: str, level_index: int = 0) -> float:
        """Return the fitness of the program `text` at `level_index`."""
        context = self.make_context(text, level_index)
        self.build_evaluator(len(context.program.nodes))(context)
        return self.replace_non_finite(context.fitness)

    def replace_non_finite(self, fitness: float) -> float:
        """Return `fitness`, or the worst fitness if it is NaN or infinite."""
        return fitness if np.isfinite(fitness) else -np.inf if self.maximise else np.inf
