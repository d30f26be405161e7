"""The kernel cache tolerates corruption and I/O errors, and deletes only its own unused files."""

import errno
import os
import time
from pathlib import Path

import pytest

from gp_base.jit import cache
from gp_base.jit.kernel import kernel


def add_one(value: int) -> int:
    return value + 1


def count_cache_hits():
    """Compile or load a new kernel of `add_one`, and check its result."""
    compiled = kernel(add_one)
    assert compiled(2) == 3
    return compiled.dispatcher.stats.cache_hits.total()


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_get_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(cache, "_handle_first_compilation", lambda: None)
    return tmp_path


def test_corrupt_entry_is_recompiled(cache_directory):
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]
    (entry,) = cache_directory.glob("*.nbc")
    content = bytearray(entry.read_bytes())
    content[len(content) // 3] ^= 1
    entry.write_bytes(content)
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_full_disk_leaves_no_partial_entry(cache_directory, monkeypatch):
    def write_to_full_disk(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    assert count_cache_hits() == 0
    assert not list(cache_directory.glob("*.nbc*"))


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_cache_works_without_file_locks(error_number, cache_directory, monkeypatch):
    def reject_lock(*_):
        raise OSError(error_number, os.strerror(error_number))

    cache._KernelCache(add_one, cache_directory).lock_path.touch()
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", reject_lock)
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_digest_covers_every_representation_package(tmp_path):
    (tmp_path / "new_deap").mkdir()
    digests = set()
    for source in "a = 1", "a = 2":
        (tmp_path / "new_deap/operators.py").write_text(source)
        digests.add(cache.compute_source_digest.__wrapped__(tmp_path))
    assert len(digests) == 2


@pytest.mark.parametrize("user_file_name", ["notes.txt", "uv.lock"])
def test_only_unused_cache_directories_are_deleted(user_file_name, tmp_path):
    unused, recent, mixed, unrelated = (tmp_path / name for name in ("a" * 16, "b" * 16, "c" * 16, "kernels"))
    for directory in unused, recent, mixed, unrelated:
        (directory / "search").mkdir(parents=True)
        (directory / "search/kernel.nbc").touch()
        cache._KernelCache(add_one, directory).lock_path.touch()
    (mixed / user_file_name).touch()
    expired_time = time.time() - cache.MAX_UNUSED_SECONDS - 60
    for directory in unused, mixed, unrelated:
        os.utime(directory, (expired_time, expired_time))
    cache.delete_unused_caches(tmp_path)
    assert not unused.exists()
    assert all((directory / "search/kernel.nbc").exists() for directory in (recent, mixed, unrelated))
