import textwrap

import pytest

HEADER = "import math, random; import numpy as np; from numba import njit"  # line 1, so the source starts at line 2


@pytest.fixture
def write_plugin(tmp_path, monkeypatch):
    """Return a function that writes a plugin file, by default mine.py, to the working directory."""
    monkeypatch.chdir(tmp_path)

    def write_file(source, name="mine.py"):
        (tmp_path / name).write_text(f"{HEADER}\n{textwrap.dedent(source).lstrip()}")

    return write_file


@pytest.fixture
def config_directory(tmp_path, monkeypatch):
    """Change to a directory with empty input files for configs to name."""
    monkeypatch.chdir(tmp_path)
    for name in "d.csv", "plugin.py", "g.bnf", "t.pla":
        (tmp_path / name).touch()
