"""Tables and functions in memory, dict overrides and default output directories."""

import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import CHECKOUT, read_result_table, run_command
from deap import tools
from plugin_studies import ANT, make_config, make_operator_config

import deaplab
from deaplab.execution import local
from deaplab.study import load_study
from gp_base.errors import InputError

X = np.random.default_rng(0).normal(size=(30, 2)).astype(np.float32)
Y = X[:, 0] * X[:, 1]
SESSION = """
import sys, numba, deaplab
lazy import math
from helpers import get_offset

@numba.njit
def compute_square(a):
    return a * a

class Target:
    value = 3.5

def make_fitness(weight):
    return lambda program: weight * math.fabs(program(2.0) - compute_square(Target().value) - get_offset())

problem = {"type": "custom", "fitness": make_fitness(2)}
deaplab.run({"problem": problem, "stop": {"generations": 3}, "report": False, "runs": int(sys.argv[1])}, workers=1)
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_problem(problem, out=None, workers=1):
    return deaplab.run(make_config(problem), out=out, workers=workers)


def make_fitness(target):
    return lambda program: abs(program(2.0) - target)


def test_frame_and_arrays_give_the_runs_of_the_same_file():
    frame = pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "y": Y}, index=range(100, 130))
    frame.astype(float).to_csv("table.csv", index=False)
    run_problem({"data": "table.csv", "target": "y"}, "file")
    run_problem({"data": frame, "target": "y"}, "frame")
    result = run_problem({"data": X, "target": Y}, "arrays")
    assert read_result_table("frame") == read_result_table("arrays") == read_result_table("file")
    assert result.predict(X).shape == (30,)
    assert not Path("arrays/inputs").exists()


def test_test_data_may_be_a_pair_and_labels_keep_their_type():
    labels = pd.Series(Y > 0, name="is_positive")
    problem = {"type": "classification", "data": X[:20], "target": labels[:20], "test_data": (X[20:], labels[20:])}
    result = run_problem(problem)
    assert (result.predict(X[20:]) == labels[20:]).mean() == result.record()["metrics"]["test_accuracy"]


def test_verify_takes_the_table_of_an_earlier_session():
    result = run_problem({"data": X, "target": Y})
    shutil.rmtree(Path(result.variants[0].settings["problem"]["data"]).parent)
    with pytest.raises(InputError, match="is missing"):
        deaplab.verify(result.directory)
    assert deaplab.verify(result.directory, inputs=[(X, Y)]).mismatches == []


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # an xdist worker has an idle I/O thread
@pytest.mark.parametrize("uses_fork", [True, False])
def test_closure_gives_identical_runs_with_any_worker_count(uses_fork, monkeypatch):
    monkeypatch.setattr(local, "_can_fork", lambda: uses_fork)
    problem = {"type": "custom", "fitness": make_fitness(np.float64(7.25)), "primitives": [lambda a: a / 3]}
    run_problem(problem, "serial")
    run_problem(problem, "parallel", workers=2)
    assert read_result_table("parallel") == read_result_table("serial")
    assert deaplab.verify("parallel").mismatches == []


def test_studies_that_differ_have_distinct_default_directories():
    base = make_config({"type": "custom"})
    Path("base.yaml").write_text("problem: {type: custom}\nruns: 1\nreport: false\nstop: {generations: 1}")
    results = [deaplab.run(make_config(ANT | {"energy": energy}), workers=1) for energy in (10, 20)]
    results += [run_problem({"data": X, "target": Y + offset}) for offset in (0, 1)]
    for config in base, "base.yaml":
        results += [deaplab.run(config, {"problem.fitness": make_fitness(target)}, workers=1) for target in (1, 2)]
    assert len({result.directory for result in results}) == len(results)
    assert deaplab.run(make_config(ANT | {"energy": 10}), {"runs": 3}, workers=1).directory == results[0].directory


def test_new_session_resumes_unless_referenced_code_has_changed():
    def run_session(source, offset, run_count):
        Path("session.py").write_text(source)
        Path("helpers.py").write_text(f"def get_offset():\n    return {offset}\n")
        return run_command(sys.executable, "-B", "session.py", run_count, env={"PYTHONPATH": str(CHECKOUT)})

    run_session(SESSION, 1, 1)
    assert "1 done before" in run_session(f"# This moves every line.\n{SESSION}", 1, 2)
    assert "done before" not in run_session(SESSION, 2, 2)


def test_functions_and_tables_can_be_swept():
    sweep = {"problem.fitness": [make_fitness(1), make_fitness(2)]}
    assert len({variant.name for variant in load_study(make_config({"type": "custom"}, sweep=sweep)).variants}) == 2
    frames = [pd.DataFrame({"x": X[:, index], "y": Y}) for index in range(2)]
    result = deaplab.run(make_config({"target": "y"}, sweep={"problem.data": frames}), workers=1)
    assert result.summary.median_fitness.nunique() == 2


def test_operator_may_be_a_function_with_options():
    def select_first(individuals, k, index):
        return [individuals[index]] * k

    assert deaplab.run(make_operator_config("select", {"type": select_first, "index": 0}), workers=1).complete
    (variant,) = load_study(make_operator_config("select", tools.selBest)).variants
    assert variant.settings["search"]["selection"]["type"] == "deap.tools.selBest"


def test_dict_overrides_equal_string_overrides():
    expected = load_study("sextic", ["runs=5", "representation.mutation.rate=20%", "representation.levels_back=null"])
    overrides = {"runs": 5, "representation.mutation.rate": "20%", "representation": {"levels_back": None}}
    assert load_study("sextic", overrides).variants == expected.variants
    with pytest.raises(InputError, match=r"overrides: .*rnus"):
        load_study("sextic", {"rnus": 5})


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"data": X, "target": Y[:5]}, r"30 rows, but its target has the shape \(5,\)"),
        ({"type": "classification", "data": X, "target": ["NA", "EU"] * 15}, "column 'y' has the string 'NA'"),
        ({"data": Y, "target": Y}, r"problem\.data has the shape \(30,\)"),
        ({"type": "custom", "fitness": lambda program, lock=threading.Lock(): 0}, "problem.fitness: cannot serialise"),  # noqa: B008
        ({"type": "custom", "fitness": lambda program: 1 / 0}, r"\(<lambda>\): ZeroDivisionError"),
        ({"type": "ant", "energy": len}, "contains a builtin_function"),
    ],
)
def test_invalid_object_is_rejected(problem, message):
    with pytest.raises(InputError, match=message):
        run_problem(problem)


def test_changed_data_file_of_a_function_rejects_the_resume():
    path = Path("target.txt")
    config = make_config({"type": "custom", "fitness": lambda program: abs(program(2.0) - float(path.read_text()))})
    path.write_text("1")
    deaplab.run(config, workers=1)
    path.write_text("2")
    with pytest.raises(InputError, match=r"target\.txt, which a plugin reads, has other content"):
        deaplab.run(config, {"runs": 3}, workers=1)
