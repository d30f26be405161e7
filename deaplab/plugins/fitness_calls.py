"""Where the calls of a custom problem's fitness and test fitness execute."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
from numba.extending import is_jitted

from deaplab.execution.terminal import print_status
from deaplab.plugins.loader import translate_plugin_errors
from gp_base.errors import InputError
from gp_base.evaluation.call_manager import CallManager
from gp_base.evaluation.calls import CallExecutor, CallResult, CallStatus, InProcessExecutor
from gp_base.evaluation.held_out import HeldOutTest
from gp_base.problems.problem import Problem
lazy from deaplab.execution.isolation import IsolatedExecutor
lazy from deaplab.experiment import RecordedRun


def build_call_manager(problem: Problem, timeout: float | None, is_shareable: bool) -> CallManager:
    """Return the manager of the calls of `problem`, which are limited to `timeout` seconds."""
    return CallManager(problem, IsolatedExecutor(problem, timeout) if timeout else None, is_shareable)


def build_held_out_test(test_problem: Problem, problem: Problem, timeout: float | None) -> HeldOutTest:
    """Return the test of the results of `problem` on `test_problem`, whose calls are limited to `timeout` seconds."""
    test_problem.load_copy = partial(_load_test_problem, problem.load_copy)
    executor: CallExecutor = IsolatedExecutor(test_problem, timeout) if timeout else InProcessExecutor(test_problem)
    return HeldOutTest(test_problem, executor)


def _load_test_problem(load_problem: Any, run_seed: int) -> Problem:
    return load_problem(run_seed).held_out_test.problem


def wrap_test_fitness(fitness: Callable[..., Any], has_cases: bool) -> Callable[..., Any]:
    """Return the test `fitness` with its result checked and, if the problem `has_cases`, its errors summed."""
    if is_jitted(fitness):
        return fitness

    @wraps(fitness)
    def call_test_fitness(program: Any, **keywords: Any) -> Any:
        values = fitness(program, **keywords)
        if (value_count := np.size(values)) == 0 or (value_count > 1 and not has_cases):
            expected = "one number, or a sequence of errors that is not empty" if has_cases else "one number"
            raise InputError(f"problem.test_fitness must return {expected}, not {values!r:.60}")
        return np.sum(values) if has_cases else values

    return call_test_fitness


def run_held_out_test(run: RecordedRun, text: str | None) -> dict[str, float]:
    """Return the test metrics of the program `text`, the result of `run`.

    An exception of the test fitness fails only a smoke test. A finished search is kept, with the worst test fitness.
    """
    test = run.problem.held_out_test
    assert test is not None
    try:
        with translate_plugin_errors():
            return test.compute_metrics(text, run.problem.problem_state.level_index, run.problem.run_seed)
    except InputError as error:
        if run.is_smoke_test:
            raise
        print_status(f"warning: run {run.run_index} of {run.experiment.name} gets the worst test_fitness: {error}")
        return test.build_metrics(CallResult(CallStatus.RAISED, 0.0))
