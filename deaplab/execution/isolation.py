"""Fitness calls with a timeout: they execute in a child process, which pebble kills when a call overruns.

The child's descendants are killed with it; after a crash, only those in its process group can still be found. One task
executes many calls, since a task's messages take longer than a cheap call.
"""

import gc
import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pebble

from deaplab.execution.descendants import adopt_descendants, kill_descendants, kill_process_group
from deaplab.execution.memory import read_process_size
from deaplab.execution.signals import kill_if_orphaned
from deaplab.execution.streams import flush_streams
from deaplab.plugins.loader import translate_plugin_errors
from gp_base.callbacks.call_seeding import seed_generators
from gp_base.evaluation.calls import Call, CallResult, CallStatus, InProcessExecutor
from gp_base.problems.problem import Problem

MAX_LEAKED_BYTES = 1 << 30  # a child that has grown by more is replaced
_TASK_SECONDS = 0.02  # a task starts no call after this
_MAX_TASK_CALLS = 256
_USES_FORK = sys.platform == "linux"  # a forked child starts in milliseconds, with the compiled kernels
pebble.CONSTS.sleep_unit = 0.01  # the interval at which a pool checks for timeouts and for its shutdown

type _Fields = tuple[Any, ...]  # of a Call or a CallResult; a plain tuple is several times faster to pickle


class _Process(multiprocessing.context.ForkProcess if _USES_FORK else multiprocessing.context.SpawnProcess):  # type: ignore[misc]
    def start(self) -> None:
        """Start without the warning about forking with threads: the child uses no lock of pebble's threads or ours."""
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            super().start()

    def terminate(self) -> None:
        """Kill the process, which cannot handle a signal during compiled code, and its descendants."""
        if self.is_alive():
            kill_descendants(self.pid)
            self.kill()

    @property
    def exitcode(self) -> int | None:
        """The exit status, with 1 for 0: pebble would wait for the task of a process that exits with 0."""
        return 1 if (status := super().exitcode) == 0 else status


class _Context(type(multiprocessing.get_context("fork" if _USES_FORK else "spawn"))):  # type: ignore[misc]
    Process = _Process


@dataclass
class _Child:
    """The state of a child process."""

    executor: InProcessExecutor
    call_index: Any  # in shared memory: the position in its task of the call in progress
    initial_bytes: int


_child: _Child


def _initialise_child(executor: InProcessExecutor | Problem, call_index: Any) -> None:
    global _child
    adopt_descendants()
    gc.freeze()  # a collection would copy every page of a forked heap
    executor = InProcessExecutor(executor) if isinstance(executor, Problem) else executor
    _child = _Child(executor, call_index, read_process_size()[1])


def _prepare_child(call: Call) -> int:
    """Compile the evaluator of `call`, which must not count towards a timeout, and return the process id."""
    _child.executor.get_evaluator(call)
    return os.getpid()


def _execute_task(calls: Sequence[_Fields]) -> tuple[list[_Fields], int]:
    """Return the results of the first of `calls` that start within _TASK_SECONDS, and the growth in memory."""
    results: list[_Fields] = []
    deadline = time.monotonic() + _TASK_SECONDS
    with translate_plugin_errors():
        for call in map(Call._make, calls):
            if results and time.monotonic() > deadline:
                break
            _child.call_index.value = len(results)
            seed_generators(call.seed)
            results.append(tuple(_child.executor.evaluate_loaded(_child.executor.load_call(call))))
    flush_streams()
    return results, read_process_size()[1] - _child.initial_bytes


def _stop_pool(pool: pebble.ProcessPool) -> None:
    pool.stop()
    pool.join()


class IsolatedExecutor:
    """Executes calls of `problem` in a child process. A call that exceeds `timeout` seconds gets the worst result."""

    def __init__(self, problem: Problem, timeout: float) -> None:
        self._executor = InProcessExecutor(problem)
        self._timeout = timeout
        self._context = _Context()
        self._call_index: Any = None
        self._pool: pebble.ProcessPool | None = None
        self._cleanup = ExitStack()

    def execute_calls(self, calls: Sequence[Call]) -> list[CallResult]:
        results: dict[int, CallResult] = {}
        pending = list(range(len(calls)))
        crashed: set[int] = set()
        while pending:
            task = pending[:_MAX_TASK_CALLS]
            try:
                results.update(zip(task, self._run_task([calls[index] for index in task]), strict=False))
            except TimeoutError:
                results[task[self._call_index.value]] = CallResult(CallStatus.TIMED_OUT, self._timeout)
                self.close()
            except (pebble.ProcessExpired, RuntimeError) as error:
                # pebble breaks a pool whose process exits before it has acknowledged a task.
                if isinstance(error, RuntimeError) and (self._pool is None or self._pool.active):
                    raise
                # The call is repeated once in a new process, since earlier calls may have exhausted the memory.
                index = task[self._call_index.value]
                if index in crashed:
                    results[index] = CallResult(CallStatus.CRASHED, 0.0)
                crashed.add(index)
                self.close()
            pending[: len(task)] = [index for index in task if index not in results]
        return [results[index] for index in range(len(calls))]

    def _run_task(self, calls: list[Call]) -> list[CallResult]:
        pool = self._pool or self._start_pool(calls[0])
        self._call_index.value = 0
        future = pool.schedule(_execute_task, [list(map(tuple, calls))], timeout=self._timeout + _TASK_SECONDS)
        results, leaked_bytes = future.result()
        if leaked_bytes > MAX_LEAKED_BYTES:
            self.close()
        return [
            result if result.seconds <= self._timeout else CallResult(CallStatus.TIMED_OUT, result.seconds)
            for result in map(CallResult._make, results)
        ]

    def _start_pool(self, call: Call) -> pebble.ProcessPool:
        if _USES_FORK:
            self._executor.get_evaluator(call)  # compiled once, for every child
        self._call_index = self._context.RawValue("i")
        arguments = self._executor if _USES_FORK else self._executor.problem, self._call_index
        self._pool = pool = pebble.ProcessPool(1, 0, _initialise_child, arguments, self._context)
        self._cleanup.callback(_stop_pool, pool)  # in case the child fails to start
        process_id = pool.schedule(_prepare_child, [call]).result()
        self._cleanup.enter_context(kill_if_orphaned([-process_id], timeout_seconds=0))
        self._cleanup.callback(kill_process_group, process_id)
        self._cleanup.callback(_stop_pool, pool)  # first, or the pool would replace the killed child
        return pool

    def close(self) -> None:
        self._pool = None
        self._cleanup.close()
