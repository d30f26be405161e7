"""Single fitness calls outside a search, such as the evaluation of a run's result by a test fitness."""

from contextlib import closing

from gp_base.callbacks.generator_states import preserve_generators
from gp_base.evaluation.calls import Call, CallExecutor, CallResult, CallStatus, encode_program
from gp_base.problems.problem import Problem
from gp_base.rng import derive_seed


def execute_text_call(executor: CallExecutor, problem: Problem, text: str, level_index: int, seed: int) -> CallResult:
    """Evaluate the program `text` of `problem` at `level_index` through `executor`, and close `executor`."""
    program = encode_program(problem, problem.parse_program(text))
    with closing(executor), preserve_generators():
        return executor.execute_calls([Call(program, level_index, 0, b"", seed)])[0]


class HeldOutTest:
    """Evaluates programs on `problem`, whose fitness is the test fitness, through `executor`."""

    def __init__(self, problem: Problem, executor: CallExecutor) -> None:
        self.problem = problem
        self._executor = executor

    def compute_metrics(self, text: str | None, level_index: int, run_seed: int) -> dict[str, float]:
        """Return the test fitness of the program `text` at `level_index`, and whether it reaches the goal, if any.

        `text` is None for an invalid individual, which gets the worst fitness.
        """
        if text is None:
            return self.build_metrics(CallResult(CallStatus.RETURNED, 0.0))
        seed = derive_seed(run_seed, "test")
        return self.build_metrics(execute_text_call(self._executor, self.problem, text, level_index, seed))

    def build_metrics(self, result: CallResult) -> dict[str, float]:
        """Return the metrics of a run whose test gave `result`."""
        metrics = {"test_fitness": self.problem.replace_non_finite(result.fitness)}
        if self.problem.goal is not None:
            metrics["test_success"] = int(result.solved)
        return metrics | {"failed_tests": int(result.status != CallStatus.RETURNED)}
