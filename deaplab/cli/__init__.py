"""The command-line interface. Each module defines a few commands and imports their dependencies lazily."""

import atexit
import gc
import signal
import sys

import typer

from deaplab import __version__
from deaplab.cli import authoring, programs, reporting, running, verifying
from deaplab.errors import StudyError
from deaplab.execution.cores import limit_library_threads
from deaplab.execution.crashes import announce_exit, enable_monitor
from deaplab.execution.streams import StandardStreams
from gp_base.errors import InputError

EXIT_INCOMPLETE = 1
EXIT_BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(running.app)
app.add_typer(authoring.app)
app.add_typer(reporting.app)
app.add_typer(programs.app)
app.add_typer(verifying.app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"deaplab {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version and exit."),
) -> None:
    """Studies with Cartesian GP and Grammatical Evolution. Start with: deaplab run santafe_neutral"""


def main() -> None:
    """Run the `deaplab` command."""
    _run_and_exit(app, "deaplab")


def run_script() -> None:
    """Run the run.py script, which is equivalent to `deaplab run`."""
    script = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    script.command(no_args_is_help=True)(running.run)
    _run_and_exit(script, "run.py")


def _run_and_exit(commands: typer.Typer, name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C works at once, even while compiling, and prints no traceback
    atexit.register(gc.freeze)  # collecting Numba's objects would add half a second to the exit
    gc.set_threshold(50_000)  # imports and the report allocate many objects, few of which are garbage
    limit_library_threads()
    streams = StandardStreams()
    enable_monitor()
    try:
        status = _run_command(commands, name)
    finally:
        announce_exit()
    if (error := streams.get_stdout_error()) and not status:
        status = _report_error(f"standard output: cannot write: {error.strerror}", EXIT_INCOMPLETE)
    sys.exit(status)


def _run_command(commands: typer.Typer, name: str) -> int | str | None:
    """Return the command's exit status, after printing one line for an expected error."""
    try:
        commands(prog_name=name)
    except SystemExit as request:
        return request.code
    except InputError as error:
        return _report_error(str(error), EXIT_BAD_INPUT)
    except StudyError as error:
        return _report_error(str(error), EXIT_INCOMPLETE)
    except OSError as error:
        return _report_error(f"{error.filename}: {error.strerror}" if error.filename else str(error), EXIT_INCOMPLETE)
    except MemoryError as error:
        return _report_error(f"out of memory: {error}".removesuffix(": "), EXIT_INCOMPLETE)
    return 0


def _report_error(message: str, status: int) -> int:
    print("error:", *message.splitlines(), file=sys.stderr)
    return status
