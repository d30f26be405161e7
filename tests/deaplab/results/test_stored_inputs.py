"""A result directory can be moved, and extended without its original input files."""

import json
import shutil
from pathlib import Path

import pytest
from commands import read_result_table
from plugin_studies import run_cli

import deaplab
from deaplab.execution import worker
from deaplab.report import write_report
from gp_base.errors import InputError

COMMON = "runs: 2\nreport: false\nstop: {generations: 5}\n"
TABLE = "x,y\n" + "".join(f"{x},{x * x + 1}\n" for x in range(20))
PLUGIN_PROJECT = {
    "study.yaml": COMMON
    + "problem: {type: custom, fitness: code/fit.py:compute_error, primitives: [code/fit.py:halve_value]}",
    "code/fit.py": "from laws.square import get_target\n"
    "def compute_error(program):\n    return abs(program(3.0) - get_target(3.0))\n"
    "def halve_value(a):\n    return a / 2\n",
    "code/laws/__init__.py": "",
    "code/laws/square.py": "from .constants import OFFSET\ndef get_target(x):\n    return x * x + OFFSET\n",
    "code/laws/constants.py": "OFFSET = 0.25\n",
}
TRAIL_PROJECT = {
    "study.yaml": COMMON + "problem: {type: ant, energy: 20}\nsearch: {type: generational, population: 10}\n"
    "representation: {type: ge, grammar: ant.bnf}\nsweep: {problem.trail: [trail.txt, long/trail.txt]}",
    "trail.txt": "S##.\n..#.\n..#.\n....\n",
    "long/trail.txt": "S###\n...#\n...#\n.###\n",
    "ant.bnf": (Path(__file__).parents[2] / "golden/0.2.0/inputs/ant.bnf").read_text(),
}
CIRCUIT_PROJECT = {
    "study.yaml": COMMON + "problem: {type: circuit, table: xor.pla}",
    "xor.pla": ".i 2\n.o 1\n00 0\n01 1\n10 1\n11 0\n.e\n",
}
DATA_READERS = {
    "import": "TARGET = float(PATH.read_text())\ndef get_target():\n    return TARGET\n",
    "call": "def get_target():\n    return float(PATH.read_text())\n",
    "cached call": "@functools.cache\ndef get_target():\n    return float(numpy.loadtxt(PATH))\n",
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_project(files):
    for name, text in files.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(text)


def write_data_project(reader_source):
    write_project(
        {
            "study.yaml": COMMON + "problem: {type: custom, fitness: fit.py:compute_error}",
            "fit.py": "from reader import get_target\n"
            "def compute_error(program):\n    return abs(program(3.0) - get_target())\n",
            "reader.py": "import functools, numpy, pathlib\nPATH = pathlib.Path(__file__).with_name('target.txt')\n"
            + reader_source,
            "target.txt": "7",
        }
    )


def run_project(*overrides, out="out", **options):
    return deaplab.run("project/study.yaml", overrides, out, 1, **options)


def extend_directory(directory, *overrides, **options):
    return deaplab.run(f"{directory}/config.yaml", overrides, directory, 1, **options)


def list_inputs(directory):
    return sorted(path.relative_to(directory) for path in Path(directory, "inputs").rglob("*") if path.is_file())


@pytest.mark.parametrize("project", [PLUGIN_PROJECT, TRAIL_PROJECT, CIRCUIT_PROJECT], ids=["plugin", "ant", "circuit"])
def test_moved_directory_is_extended_twice_without_original_inputs(project):
    write_project(project)
    run_project("runs=4", out="expected")
    run_project()
    expected_inputs = list_inputs("out")
    assert len(expected_inputs) == len(project) - 1
    shutil.rmtree("project")
    shutil.move("out", "moved")
    assert extend_directory("moved", "runs=3").complete
    shutil.move("moved", "moved again")
    run_cli("run", "moved again/config.yaml", "runs=4", "--out", "moved again", "--workers", "2")
    assert read_result_table("moved again") == read_result_table("expected")
    assert list_inputs("moved again") == expected_inputs
    assert deaplab.load("moved again").name == "study"
    assert deaplab.verify("moved again").mismatches == []


def test_data_table_is_referenced_by_path_and_hash():
    write_project({"study.yaml": COMMON + "problem: {data: table.csv, target: y}", "table.csv": TABLE})
    run_project()
    assert list_inputs("out") == []
    shutil.move("project", "elsewhere")
    with pytest.raises(InputError, match=r"table\.csv .* missing .* --input"):
        deaplab.verify("out")
    assert deaplab.verify("out", inputs=["elsewhere"]).mismatches == []
    assert len(extend_directory("out", "runs=3", "problem.data=elsewhere/table.csv").runs) == 3


def test_data_table_inside_the_directory_moves_with_it():
    write_project({"study.yaml": COMMON + "problem: {data: table.csv, target: y}", "table.csv": TABLE})
    run_project(out="project")
    shutil.move("project", "moved")
    assert deaplab.verify("moved").mismatches == []
    assert len(extend_directory("moved", "runs=3").runs) == 3


def test_loading_and_reporting_do_not_execute_stored_code():
    write_project(PLUGIN_PROJECT)
    run_project()
    shutil.rmtree("project")
    for path in list_inputs("out"):
        Path("out", path).write_text("open('executed', 'w').close()")
    result = deaplab.load("out")
    assert len(result.runs) == len(result.history().run.unique()) == 2
    assert write_report([Path("out")]).exists()
    assert not Path("executed").exists()


def test_edited_copy_is_rejected_and_restored_from_the_original():
    write_project(PLUGIN_PROJECT)
    run_project()
    (copy,) = Path("out/inputs").rglob("constants.py")
    copy.write_text("OFFSET = 1\n")
    with pytest.raises(InputError, match=r"constants\.py\) has other content"):
        extend_directory("out", "runs=3")
    run_project()
    assert copy.read_text() == PLUGIN_PROJECT["code/laws/constants.py"]


def test_overwrite_deletes_only_unused_copies():
    write_project(PLUGIN_PROJECT)
    run_project()
    Path("out/inputs/notes.txt").touch()
    assert extend_directory("out", overwrite=True).complete
    write_project(CIRCUIT_PROJECT)
    run_project(overwrite=True)
    assert sorted(path.name for path in list_inputs("out")) == ["notes.txt", "xor.pla"]


def test_prediction_uses_the_stored_primitives():
    write_project(PLUGIN_PROJECT)
    expected = run_project().predict([[2.0]])
    shutil.rmtree("project")
    assert deaplab.load("out").predict([[2.0]]) == expected


def test_each_run_records_its_package_versions(monkeypatch):
    write_project(CIRCUIT_PROJECT)
    versions = run_project().packages
    monkeypatch.setattr(worker, "get_package_versions", lambda: versions | {"python": "3.99.0"})
    result = run_project("runs=3")
    assert [result.record(run=run)["packages"]["python"] for run in range(3)] == [versions["python"]] * 2 + ["3.99.0"]
    assert result.packages == versions | {"python": f"{versions['python']}, 3.99.0"}


@pytest.mark.parametrize("reader", DATA_READERS)
def test_changed_plugin_data_rejects_the_resume_by_name(reader):
    write_data_project(DATA_READERS[reader])
    first = run_project("sweep.seed=[1, 2]")
    assert [list(variant.plugin_data) for variant in first.variants] == [
        [str(Path("project/target.txt").absolute())]
    ] * 2
    Path("project/target.txt").write_text("8")
    for overrides in ["sweep.seed=[1, 2]", "runs=3"], ["sweep.seed=[1, 2, 3]"]:
        with pytest.raises(InputError, match=r"target\.txt, which a plugin reads, has other content"):
            run_project(*overrides)
    changed = run_project("sweep.seed=[1, 2]", out="changed")
    assert [variant.key for variant in changed.variants] == [variant.key for variant in first.variants]
    assert changed.runs.best_fitness.tolist() != first.runs.best_fitness.tolist()
    Path("project/target.txt").write_text("7")
    assert run_project("sweep.seed=[1, 2]", "runs=3").complete


def test_added_plugin_data_file_rejects_the_resume():
    write_data_project("def get_target():\n    return sum(float(p.read_text()) for p in PATH.parent.glob('*.txt'))\n")
    run_project()
    Path("project/more.txt").write_text("1")
    with pytest.raises(InputError, match=r"now reads .*more\.txt"):
        run_project("runs=3")


def test_file_that_a_plugin_writes_is_not_an_input():
    write_data_project(
        "def get_target():\n    with open('log.txt', 'a') as log:\n        log.write('.')\n"
        "    return 7 + 0 * len(pathlib.Path('log.txt').read_text())\n"
    )
    run_project()
    assert run_project("runs=3").complete


def test_plugin_data_is_referenced_and_not_stored():
    write_data_project(DATA_READERS["import"])
    run_project()
    assert [path.name for path in list_inputs("out")] == ["fit.py", "reader.py"]
    expected_config = Path("out/config.yaml").read_text()
    assert extend_directory("out", "runs=3").complete
    assert Path("out/config.yaml").read_text() == expected_config.replace("runs: 2", "runs: 3")
    assert deaplab.verify("out").mismatches == []
    shutil.rmtree("project")
    with pytest.raises(InputError, match=r"inputs/\w+/target\.txt.* copy the file there"):
        extend_directory("out", "runs=4")
    data_path = Path("out", list_inputs("out")[0]).with_name("target.txt")
    data_path.write_text("8")
    with pytest.raises(InputError, match=r"target\.txt, which a plugin reads, has other content"):
        extend_directory("out", "runs=4")
    data_path.write_text("7")
    assert extend_directory("out", "runs=4").complete


def test_released_directory_stores_its_inputs_when_extended():
    shutil.copytree(Path(__file__).parents[2] / "golden/0.2.0", "project")
    shutil.move("project/dynamic_ant", "out")
    deaplab.run("project/dynamic_ant.yaml", ["runs=3"], "out", 1)
    shutil.rmtree("project")
    assert json.loads(Path("out/manifest.json").read_text())["format"] == 2
    assert [path.name for path in list_inputs("out")] == ["ant.bnf"]
    result = extend_directory("out", "runs=4")
    assert result.packages["deaplab"] == f"0.2.0, {deaplab.__version__}"


def test_seeded_study_is_extended_without_the_earlier_directory():
    write_project(CIRCUIT_PROJECT)
    run_project(out="earlier")
    run_project("initial_population=earlier")
    shutil.rmtree("earlier")
    for run_count in 3, 4:
        assert len(extend_directory("out", f"runs={run_count}").runs) == run_count
