"""One call of a user's fitness as plain data, which any process that has the same problem can execute."""

import math
import time
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from gp_base.callbacks.call_seeding import call_seeded
from gp_base.genomes.population import WORST
from gp_base.jit import Step
from gp_base.problems.problem import EvaluationContext, LoadCases, Problem, ProblemState
from gp_base.programs.flat import NODE, FlatProgram
from gp_base.programs.reader import set_text

_MIN_CAPACITY = 1024


class Call(NamedTuple):
    program: bytes  # the nodes, or the formatted text if the problem has no language
    level_index: int
    error_count: int  # 0 if the errors of the cases are not required
    cases: bytes  # the int64 indices of a case sample; empty for all cases
    seed: int


class CallStatus(IntEnum):
    RETURNED = 0
    TIMED_OUT = 1
    CRASHED = 2  # the process terminated
    RAISED = 3


class CallResult(NamedTuple):
    """The results of an EvaluationContext. The defaults are the worst values, and arrays are stored as bytes."""

    status: CallStatus
    seconds: float
    fitness: float = math.nan
    solved: bool = False
    errors: bytes = b""
    extra_costs: bytes = b""
    generator_mask: int = 0  # the global generators that the call drew from

    def write_to(self, context: EvaluationContext) -> None:
        context.fitness = self.fitness
        context.solved = self.solved
        for target, content in (context.errors, self.errors), (context.extra_costs, self.extra_costs):
            if len(target):
                target[:] = np.frombuffer(content) if content else WORST


class CallExecutor(Protocol):
    def execute_calls(self, calls: Sequence[Call]) -> list[CallResult]:
        """Return the result of each of `calls`. An exception of the fitness propagates."""

    def close(self) -> None:
        """Stop any process that `execute_calls` started. A later call starts another."""


def encode_program(problem: Problem, program: FlatProgram) -> bytes:
    """Return `program`, which belongs to `problem`, in the form of `Call.program`."""
    if problem.language is None:
        return problem.format_text(program.get_text()).encode()
    return program.nodes[: program.count].tobytes()


class _CallEvaluator(NamedTuple):
    step: Step
    context: EvaluationContext
    load_cases: LoadCases | None


class InProcessExecutor:
    """Executes calls of `problem` in this process. Each call overwrites the states of the global generators."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._evaluators: dict[tuple[int, int, int], _CallEvaluator] = {}

    def execute_calls(self, calls: Sequence[Call]) -> list[CallResult]:
        return [self._execute_tracked(call) for call in calls]

    def _execute_tracked(self, call: Call) -> CallResult:
        evaluator = self.load_call(call)
        results = []
        generator_mask = call_seeded(lambda: results.append(self.evaluate_loaded(evaluator)), call.seed)
        return results[0]._replace(generator_mask=generator_mask)

    def close(self) -> None:
        pass

    def get_evaluator(self, call: Call) -> _CallEvaluator:
        """Return a cached evaluator that has capacity for `call`."""
        length = len(call.program) // (NODE.itemsize if self.problem.language else 1)
        key = max(1 << length.bit_length(), _MIN_CAPACITY), call.error_count, len(call.cases) // 8
        if key not in self._evaluators:
            self._evaluators[key] = self._build_evaluator(*key)
        return self._evaluators[key]

    def load_call(self, call: Call) -> _CallEvaluator:
        """Return an evaluator whose context holds `call`."""
        evaluator = self.get_evaluator(call)
        program = evaluator.context.program
        if self.problem.language is None:
            set_text(program, call.program)
        else:
            program.words[: len(call.program) // 8] = np.frombuffer(call.program, np.int64)
            program.count = len(call.program) // NODE.itemsize
        evaluator.context.problem_state.level_index = call.level_index
        if evaluator.load_cases:
            evaluator.load_cases(np.frombuffer(call.cases, np.int64))
        return evaluator

    @staticmethod
    def evaluate_loaded(evaluator: _CallEvaluator) -> CallResult:
        """Execute the call for which `load_call` returned `evaluator`."""
        context = evaluator.context
        start_time = time.perf_counter()
        evaluator.step(context)
        seconds = time.perf_counter() - start_time
        arrays = context.errors.tobytes(), context.extra_costs.tobytes()
        return CallResult(CallStatus.RETURNED, seconds, context.fitness, context.solved, *arrays)

    def _build_evaluator(self, capacity: int, error_count: int, sample_size: int) -> _CallEvaluator:
        problem = self.problem
        if language := problem.language:
            program = FlatProgram(len(language.inputs), len(language.outputs), capacity)
        else:
            program = FlatProgram(0, 0, 0, capacity)
        context = EvaluationContext(
            program=program,
            problem_state=ProblemState(),
            errors=np.zeros(error_count),
            extra_cost_count=len(problem.maximise_extra),
        )
        if sample_size:
            step, load_cases = problem.build_sample_evaluator(capacity, sample_size)
            return _CallEvaluator(step, context, load_cases)
        return _CallEvaluator(problem.build_evaluator(capacity), context, None)
