"""The on-disk cache of compiled kernels.

Each kernel is one checksummed file in a directory that is named after the digest of all kernel sources. The cache is
only an optimisation: a missing or corrupt file is recompiled, and write and lock errors are ignored.
"""

import hashlib
import linecache
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from platformdirs import user_cache_path

MAX_UNUSED_SECONDS = 30 * 24 * 3600
_PACKAGE_ROOT = Path(__file__).parents[2]
_DIRECTORY_PATTERN = re.compile(r"[0-9a-f]{16}")
_FILE_PATTERN = re.compile(r"([0-9a-f]{32}\.)?lock|.+\.nb[ci](\.tmp\.[0-9a-f]{16})?")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def compute_source_digest(package_root: Path = _PACKAGE_ROOT) -> str:
    """Hash the sources of gp_base and of every `*_deap` package in `package_root`, as kernels inline each other."""
    digest = hashlib.sha256(f"{sys.implementation.cache_tag} {numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for package in [package_root / "gp_base", *sorted(package_root.glob("*_deap"))]:
        for source in sorted(package.rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _get_cache_directory() -> Path | None:
    """Create the cache directory and mark it as used. Return None if it is not writable."""
    directory = Path(os.environ.get("DEAPLAB_CACHE") or user_cache_path("deaplab")).absolute() / compute_source_digest()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(directory)
    return directory


@cache
def _get_lock(path: Path) -> FileLock:
    # A soft lock would block forever on the lock file of a killed process.
    return FileLock(path, fallback_to_soft=False)


if hasattr(os, "register_at_fork"):  # a lock object must not cross a fork
    os.register_at_fork(after_in_child=_get_lock.cache_clear)


def delete_unused_caches(cache_root: Path) -> None:
    """Delete the cache directories in `cache_root` that were last used over MAX_UNUSED_SECONDS ago.

    A directory that is a symbolic link, or contains any file other than cache files, is left unchanged.
    """
    for directory in cache_root.glob("*/"):
        if not _DIRECTORY_PATTERN.fullmatch(directory.name) or directory.is_symlink():
            continue
        with suppress(OSError):
            if time.time() - directory.stat().st_mtime > MAX_UNUSED_SECONDS:
                _delete_cache_directory(directory)


def _delete_cache_directory(directory: Path) -> None:
    paths = sorted(directory.rglob("*"), reverse=True)  # children precede their parent
    files = [path for path in paths if not path.is_dir(follow_symlinks=False)]
    if files and all(_FILE_PATTERN.fullmatch(file.name) for file in files):
        for file in files:
            file.unlink()
        for path in [*paths, directory]:
            if path.is_dir():
                path.rmdir()


@cache
def _handle_first_compilation() -> None:
    directory = _get_cache_directory()
    advice = "cached for later runs" if directory else "set DEAPLAB_CACHE to a writable directory to cache them"
    with suppress(OSError):
        print(f"Compiling kernels, which takes up to half a minute ({advice}) ...", file=sys.stderr, flush=True)
    if directory:
        delete_unused_caches(directory.parent)


class _CompileListener(event.Listener):
    def on_start(self, _: Any) -> None:
        _handle_first_compilation()

    def on_end(self, _: Any) -> None:
        pass


class _KernelCache(FunctionCache):
    """Replaces Numba's index and data files, which have no checksum and are inconsistent after concurrent writes."""

    def __init__(self, function: Callable[..., Any], directory: Path) -> None:
        self._py_func = function
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._cache_path = directory
        self.lock_path = directory / f"{hashlib.sha256(self._name.encode()).hexdigest()[:32]}.lock"

    def _get_entry_path(self, key: tuple[Any, ...]) -> Path:
        """`key` is Numba's (signature, CPU features, code hashes). The source covers kernels of other packages."""
        code = self._py_func.__code__
        linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename))
        digest = hashlib.sha256(f"{self._name} {code.co_firstlineno} {key[1:]} {source}".encode())
        return self._cache_path / f"{digest.hexdigest()[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Omits Numba's `context.refresh()`, whose imports are a third of a warm start."""
        rtsys.initialize(context)
        key = self._index_key(signature, context.codegen())
        try:
            content = self._get_entry_path(key).read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != content[:_CHECKSUM_BYTES]:
            return None
        stored_key, reduced_result = pickle.loads(payload)
        return CompileResult._rebuild(context, *reduced_result) if stored_key == key else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # its addresses are valid only in this process
            return
        key = self._index_key(signature, result.codegen)
        payload = dumps((key, result._reduce()))
        path = self._get_entry_path(key)
        temporary_path = Path(f"{path}.tmp.{os.urandom(8).hex()}")
        try:
            temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
            temporary_path.replace(path)
        except OSError:
            with suppress(OSError):
                temporary_path.unlink()


@contextmanager
def enable_disk_cache(dispatcher: Any) -> Iterator[None]:
    """Attach the cache to `dispatcher`, and hold its kernel's lock so that concurrent processes compile it once.

    Locks cannot deadlock, since their order is fixed: Numba's lock, a kernel's, and then those of its callees.
    """
    with event.install_listener("numba:compile", _CompileListener()), global_compiler_lock, ExitStack() as stack:
        if directory := _get_cache_directory():
            dispatcher._cache = kernel_cache = _KernelCache(dispatcher.py_func, directory)
            with suppress(OSError):  # without file locks, each process compiles for itself
                stack.enter_context(_get_lock(kernel_cache.lock_path))
        yield
