"""Standard streams for the command line, on which a failed write cannot abort a command's other output."""

import io
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn


class _DeferredErrorWriter(io.RawIOBase):
    """Writes to `raw`. If a write fails, discards its data and stores the exception in `error`."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.name = raw.name
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    def write(self, data: Any) -> int:
        try:
            return self._raw.write(data)
        except OSError as error:
            self.error = error
            return len(data)


class StandardStreams:
    """Replaces `sys.stdout` and `sys.stderr` with streams that defer I/O errors and escape unencodable characters."""

    def __init__(self) -> None:
        self._stdout_writer = _replace_stream("stdout")
        _replace_stream("stderr")

    def get_stdout_error(self) -> OSError | None:
        """Flush stdout and return the error that lost output, if any. A reader that closed its pipe is not an error."""
        flush_streams()
        error = self._stdout_writer.error if self._stdout_writer else None
        return None if isinstance(error, BrokenPipeError) else error


def exit_immediately(status: int) -> NoReturn:
    """Exit with `status`, flushing the standard streams but running no other clean-up."""
    flush_streams()
    os._exit(status)


def flush_streams() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()


def _replace_stream(name: str) -> _DeferredErrorWriter | None:
    stream = getattr(sys, name)
    if stream is None or stream is not getattr(sys, f"__{name}__"):  # closed at startup, or redirected by the caller
        return None
    stream.flush()
    writer = _DeferredErrorWriter(getattr(stream.buffer, "raw", stream.buffer))  # `python -u` has no buffer layer
    line_buffering = stream.line_buffering or stream.write_through
    buffer = io.BufferedWriter(writer)
    setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=line_buffering))
    return writer
