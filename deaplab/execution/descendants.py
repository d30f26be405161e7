"""Killing the processes that a child process has started, including those that left its process group."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_descendants() -> None:
    """Make this process a group leader and, on Linux, the parent of each descendant whose own parent exits."""
    if sys.platform != "win32":
        os.setsid()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants(process_id: int) -> None:
    """Suspend the process `process_id`, so that it starts no other, and kill its descendants."""
    with suppress(psutil.Error):
        process = psutil.Process(process_id)
        process.suspend()
        for descendant in process.children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()


def kill_process_group(process_id: int) -> None:
    """Kill the group that `process_id` leads, which reaches its descendants even after it has exited."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process_id, signal.SIGKILL)
