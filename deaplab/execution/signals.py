"""Shutdown on SIGINT, SIGTERM or SIGHUP: cooperative at first, so that runs write a checkpoint, then forced."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import FrameType

GRACE_SECONDS = 1.2  # for a run to finish its slice and write a checkpoint
_KILL_TIMEOUT_SECONDS = 2.6
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_handled_signals: list[int] = []  # those for which `handle_signals` has installed a handler

# Run with the arguments TIMEOUT PID...; EOF on stdin means that the parent has died.
_ORPHAN_WATCHDOG = """
import os, signal, sys, time
def send_signal(process_id, number):
    try:
        os.kill(process_id, number)
    except OSError:
        return False
    return True
os.read(0, 1)
deadline = time.monotonic() + float(sys.argv[1])
process_ids = list(map(int, sys.argv[2:]))
while process_ids and time.monotonic() < deadline:
    time.sleep(0.05)
    process_ids = [process_id for process_id in process_ids if send_signal(process_id, 0)]
for process_id in process_ids:
    send_signal(process_id, signal.SIGKILL)
"""


class ShutdownTimeout(BaseException):
    """Derives from BaseException, so that a plugin's `except Exception` does not catch it."""


class CancellationToken:
    """True once cancellation is requested. Workers poll it between slices; `signal` is the first signal received."""

    def __init__(self) -> None:
        self.signal = 0

    def __bool__(self) -> bool:
        return self.signal != 0

    def cancel(self, signal_number: int, frame: FrameType | None = None) -> None:
        self.signal = self.signal or signal_number

    @contextmanager
    def handle_signals(self, *, raise_on_timeout: bool = False) -> Iterator[None]:
        """Cancel on a stop signal. If `raise_on_timeout`, ShutdownTimeout aborts the block after GRACE_SECONDS."""
        if not _is_main_thread():
            yield
            return

        def handle_signal(signal_number: int, frame: FrameType | None) -> None:
            if raise_on_timeout and not self:
                _set_alarm(GRACE_SECONDS)
            self.cancel(signal_number)

        # An ignored signal, such as SIGHUP under nohup, stays ignored; SIGINT is always handled.
        signal_numbers = [n for n in STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
        previous = {signal_number: signal.signal(signal_number, handle_signal) for signal_number in signal_numbers}
        _handled_signals[:] = signal_numbers
        try:
            with limit_time(0) if raise_on_timeout else nullcontext():
                yield
        finally:
            _handled_signals.clear()
            for signal_number, handler in previous.items():
                signal.signal(signal_number, signal.SIG_DFL if handler is None else handler)

    def exit_when_orphaned(self, parent_id: int) -> None:
        """Cancel, and exit after GRACE_SECONDS, when the process `parent_id` terminates."""

        def poll_parent() -> None:
            while os.getppid() == parent_id:
                time.sleep(0.2)
            self.cancel(signal.SIGTERM)
            time.sleep(GRACE_SECONDS)
            os._exit(1)

        threading.Thread(target=poll_parent, daemon=True).start()


@contextmanager
def limit_time(seconds: float) -> Iterator[None]:
    """Abort the block after `seconds`. With 0, only an alarm that is set inside the block aborts it."""
    if sys.platform == "win32" or not _is_main_thread():
        yield
        return
    previous = signal.getsignal(signal.SIGALRM)
    try:
        with suppress(ShutdownTimeout):
            if seconds:
                _set_alarm(seconds)
            yield
    finally:
        if signal.getsignal(signal.SIGALRM) is _raise_timeout:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)


@contextmanager
def start_watchdog() -> Iterator[None]:
    """Start a process that kills this one if it outlives a stop signal, as it can inside compiled code.

    Active only if SIGINT has its default action, as on the command line; never in a notebook.
    """
    if sys.platform == "win32" or not _is_main_thread() or signal.getsignal(signal.SIGINT) != signal.SIG_DFL:
        yield
        return
    watchdog_source = (
        "import os, time\n"
        "while number := os.read(0, 1):\n"
        f"    if number[0] in {list(map(int, STOP_SIGNALS))}:\n"
        f"        time.sleep({_KILL_TIMEOUT_SECONDS})\n"
        f"        if os.getppid() == {os.getpid()}: os.kill(os.getppid(), {int(signal.SIGKILL)})\n"
    )
    command = [sys.executable, "-I", "-S", "-c", watchdog_source]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdin
        os.set_blocking(process.stdin.fileno(), False)
        previous = signal.set_wakeup_fd(process.stdin.fileno())  # written to even while Python code cannot run
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            process.kill()


@contextmanager
def kill_if_orphaned(process_ids: Iterable[int], timeout_seconds: float = _KILL_TIMEOUT_SECONDS) -> Iterator[None]:
    """If this process dies inside the block, have a watchdog kill the `process_ids` that outlive `timeout_seconds`.

    `exit_when_orphaned` cannot run in a worker whose compiled code holds the GIL. Enter after forking the workers, so
    that none inherits the watchdog's pipe. A negated id stands for a process group.
    """
    if sys.platform == "win32":
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _ORPHAN_WATCHDOG, str(timeout_seconds), *map(str, process_ids)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _reset_handlers() -> None:
    """Restore the default actions after a fork, so that a plugin can terminate the processes that it starts."""
    while _handled_signals:
        signal.signal(_handled_signals.pop(), signal.SIG_DFL)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_handlers)


def _set_alarm(seconds: float) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, _raise_timeout)
        signal.setitimer(signal.ITIMER_REAL, seconds)


def _raise_timeout(signal_number: int, frame: FrameType | None) -> None:
    raise ShutdownTimeout


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
