"""Local executors: the current process, or a pool of child processes connected by pipes."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

from deaplab.errors import StudyError
from deaplab.execution.crashes import describe_termination
from deaplab.execution.schedule import POLL_SECONDS, WorkerMessage, is_final_message
from deaplab.execution.sharing import CallBatch, CallReply, CallRequest
from deaplab.execution.signals import GRACE_SECONDS, CancellationToken, kill_if_orphaned
from deaplab.execution.worker import Batch, BatchResult, Progress, Worker


class SerialExecutor:
    size = 1

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._messages: Iterator[Progress | BatchResult] = iter(())

    def submit(self, batch: Batch | CallBatch) -> None:
        assert isinstance(batch, Batch)
        self._messages = self._worker.run_batch(batch)

    def send_to_owner(self, owner: Hashable, message: CallBatch | CallReply) -> None:
        raise AssertionError("a single worker sends no CallRequest")

    def collect(self) -> list[Progress | BatchResult]:
        if message := next(self._messages, None):
            return [message]
        time.sleep(POLL_SECONDS)
        return []

    def close(self) -> None:
        if self._worker.cancellation:
            for _ in self._messages:  # advance the run until it writes a checkpoint
                pass


class ProcessPool:
    """Unlike the standard library's pools, receives progress messages and can kill unresponsive workers."""

    def __init__(self, warm_worker: Worker, size: int) -> None:
        self.size = size
        self._processes: dict[Connection, Any] = {}
        self._plugin_files: dict[Connection, list[str]] = {}  # of each worker's latest batch
        self._owner_connections: dict[Hashable, Connection] = {}
        self._watchdog = ExitStack()
        uses_fork = _can_fork()
        context: Any = multiprocessing.get_context("fork" if uses_fork else "spawn")
        worker = warm_worker if uses_fork else Worker(CancellationToken())
        try:
            for _ in range(size):
                parent_connection, child_connection = context.Pipe()
                process = context.Process(target=_serve_batches, args=(worker, child_connection, os.getpid()))
                with nullcontext() if uses_fork else _hide_main_module():
                    process.start()
                child_connection.close()
                self._processes[parent_connection] = process
            self._watchdog.enter_context(kill_if_orphaned(process.pid for process in self._processes.values()))
        except OSError as error:
            self.close()
            raise StudyError(f"cannot start {size} workers: {error.strerror}; lower --workers") from None
        self._idle_connections = list(self._processes)

    def submit(self, batch: Batch | CallBatch) -> None:
        connection = self._idle_connections.pop()
        self._plugin_files[connection] = batch.job.plugin_files
        with suppress(ConnectionError):  # `collect` reports the death
            connection.send(batch)

    def send_to_owner(self, owner: Hashable, message: CallBatch | CallReply) -> None:
        with suppress(ConnectionError):
            self._owner_connections[owner].send(message)

    def collect(self) -> Iterator[WorkerMessage]:
        ready = wait(list(self._processes), POLL_SECONDS)
        for connection, process in self._processes.items():
            try:
                if connection in ready:
                    message = connection.recv()
                    if isinstance(message, CallRequest):
                        self._owner_connections[message.owner] = connection
                    elif is_final_message(message):
                        self._idle_connections.append(connection)
                    yield message
                elif not ready and not process.is_alive():  # a plugin's child process may hold the pipe open
                    raise EOFError
            except EOFError, ConnectionError:
                process.join(GRACE_SECONDS)
                plugin_files = self._plugin_files.get(connection, ())
                raise StudyError(describe_termination("a worker", process.exitcode, plugin_files)) from None

    def close(self) -> None:
        for connection, process in self._processes.items():
            with suppress(ConnectionError):
                connection.send(None)
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for connection, process in self._processes.items():
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            process.join()
            connection.close()
        self._watchdog.close()


def _serve_batches(worker: Worker, connection: Connection, parent_id: int) -> None:
    worker.cancellation.exit_when_orphaned(parent_id)
    worker.channel = connection
    with worker.cancellation.handle_signals(), suppress(EOFError, ConnectionError):
        try:
            while not worker.cancellation and (batch := connection.recv()):
                for message in worker.run_batch(batch) if isinstance(batch, Batch) else [worker.execute_calls(batch)]:
                    connection.send(message)
        finally:
            worker.stop_child_processes()


def _can_fork() -> bool:
    """Return whether to fork, which inherits loaded kernels but is unsafe on macOS or with threads (notebooks)."""
    method = multiprocessing.get_start_method(allow_none=True) or ("fork" if sys.platform == "linux" else "spawn")
    return method == "fork" and threading.active_count() == 1


@contextmanager
def _hide_main_module() -> Iterator[None]:
    """Prevent spawned processes from importing the user's script, which may have no main guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
