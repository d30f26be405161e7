"""The imports of the schema, and the documents that are generated from it."""

import re
import runpy
import subprocess
import sys

import pytest
from commands import CHECKOUT
from config_texts import load_text

pytestmark = pytest.mark.usefixtures("config_directory")


def test_loading_a_study_imports_no_numba_pandas_or_scipy():
    code = (
        "import sys, deaplab.study as s; s.load_study('sextic'); print({'numba', 'pandas', 'scipy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True) == "set()\n"


def test_the_manual_and_the_json_schema_are_current():
    for path, text in runpy.run_path(str(CHECKOUT / "docs/generate_config.py"))["generate_files"]().items():
        assert path.read_text("utf-8") == text, "run python docs/generate_config.py"


def test_the_examples_in_the_manual_load():
    examples = re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs/config.md").read_text("utf-8"), re.DOTALL)
    assert [len(load_text(example).variants) for example in examples] == [3, 6, 3]
