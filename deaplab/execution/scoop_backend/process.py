"""One SCOOP process: the root, which submits batches as futures, or a worker, which executes them."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any, NoReturn

from scoop import futures
from scoop.bootstrap import __main__ as bootstrap

from deaplab.execution.cores import limit_library_threads
from deaplab.execution.crashes import announce_exit, connect_monitor
from deaplab.execution.scoop_backend.pool import worker
from deaplab.execution.scoop_backend.sockets import restrict_sockets_to_broker
from deaplab.execution.scoop_backend.supervisor import KEY_VARIABLE
from deaplab.execution.streams import exit_immediately


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    limit_library_threads()
    worker.cancellation.exit_when_orphaned(parent_id=int(sys.argv.pop(1)))
    connect_monitor(descriptor=int(sys.argv.pop(1)))
    restrict_sockets_to_broker(os.environ.pop(KEY_VARIABLE))
    if sys.argv[1] == "--origin":
        startup = futures._startup
        futures._startup = lambda script: startup(partial(_run_script, script))
    else:
        import deaplab.experiment  # noqa: F401  (preloads while the root initialises)
    bootstrap.importFunction = _import_script
    bootstrap.Bootstrap().main()


def _import_script(module_name: str, path: str) -> ModuleType:
    """Replace SCOOP's importer, which calls `SourceFileLoader.load_module`; Python 3.15 has no such method."""
    loader: Any = SourceFileLoader(module_name, path)
    spec = spec_from_file_location(module_name, path, loader=loader)
    assert spec is not None
    module = sys.modules[module_name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


def _run_script(script: Callable[[], object]) -> NoReturn:
    """Run `script` and exit with its status, which SCOOP would discard and report as a crash."""
    status = 0
    try:
        script()
    except SystemExit as exit_request:
        status = exit_request.code if isinstance(exit_request.code, int) else int(exit_request.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    announce_exit()
    exit_immediately(status)
