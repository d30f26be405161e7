import itertools
import math
import runpy
import sys

import numpy as np
import pytest
from plugin_studies import CGP, GE, make_config, make_formula_problem, predict_value
from studies import build_experiment, get_comparable_record, run_to_completion

import deaplab
from deaplab.export.python import format_python
from deaplab.export.solution import Solution
from gp_base.errors import InputError
from gp_base.programs.reader import read_program

PRIMITIVES = """
    {0}
    def compute_ratio(a, b, scale=2.0): return scale * a / b
    {0}
    def clip_value(a, low, high): return min(max(a, low), high)
    add_one_to_square = {1}(lambda a: a * a + 1)
"""


def test_python_and_numba_primitives_give_the_same_runs(write_plugin):
    records = []
    for decorators in ("", ""), ("@njit", "njit"):
        write_plugin(PRIMITIVES.format(*decorators))
        experiments = [
            build_experiment(
                make_config(make_formula_problem("compute_ratio", "clip_value", "add_one_to_square"), genome, 50)
            )
            for genome in (CGP, GE)
        ]
        records.append([get_comparable_record(run_to_completion(experiment)) for experiment in experiments])
        assert (
            predict_value(experiments[0], "compute_ratio(x, 8) + clip_value(x, 0, 1) + add_one_to_square(x)", 2) == 6.5
        )
        assert math.isnan(predict_value(experiments[0], "compute_ratio(1, x)", 0))
    assert records[0] == records[1]
    assert all("add_one_to_square" in run["best_program"] for run in records[0])


def test_primitives_may_be_written_with_numpy_or_come_from_math(write_plugin):
    write_plugin(
        "from math import erf\ncompute_step = lambda a: np.where(a > 0, 1, 0)\ncompute_root = lambda a: a ** 0.5"
    )
    experiment = build_experiment(make_config(make_formula_problem("erf", "compute_step", "compute_root")))
    assert predict_value(experiment, "erf(x) + compute_step(x) + compute_root(x)", 4) == math.erf(4) + 1 + 2
    assert math.isnan(predict_value(experiment, "compute_root(x)", -4))


@pytest.mark.parametrize("representation", [CGP, GE], ids=["cgp", "ge"])
def test_custom_gate_solves_circuit(write_plugin, representation):
    write_plugin("@njit\ndef check_parity(a, b, c): return (a + b + c) % 2 == 0")
    problem = {"type": "circuit", "function": "parity", "bits": 3, "primitives": ["mine.py:check_parity"]}
    result = deaplab.run(make_config(problem, representation | {"functions": ["check_parity", "not"]}, 100), workers=1)
    rows = np.array(list(itertools.product([0, 1], repeat=3)))
    assert result.predict(rows).tolist() == (1 - rows.sum(axis=1) % 2).tolist()


def test_predict_never_uses_modified_primitive(write_plugin):
    write_plugin("def add_one_to_square(a): return a * a + 1")
    result = deaplab.run(make_config(make_formula_problem("add_one_to_square"), generations=200), workers=1)
    assert result.predict([[3.0], [0.5]]) == pytest.approx([10, 1.25])
    write_plugin("def add_one_to_square(a): return a * a + 2")
    assert result.predict([[3.0]]) == pytest.approx([10])
    next(result.directory.glob("inputs/*/mine.py")).unlink()
    with pytest.raises(InputError, match=r"mine\.py has changed"):
        result.predict([[3.0]])


def predict_with_engine_and_export(directory, monkeypatch, argument):
    experiment = build_experiment(
        make_config(make_formula_problem("transform_value"), CGP | {"functions": ["transform_value"]})
    )
    solution = Solution(
        read_program(experiment.problem.language, "transform_value(x)"),
        "",
        plugins={"transform_value": ("mine.py", {})},
    )
    (directory / "model.py").write_text(format_python(solution))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    exported = runpy.run_path(str(directory / "model.py"), run_name=str(directory))
    return [predict_value(experiment, "transform_value(x)", argument), exported["predict"]({"x": argument})]


PROTECTED_DIVISION = "def transform_value(a): return np.where(a == 0, 7.0, 1 / a)"


@pytest.mark.parametrize(
    ("source", "argument", "expected"),
    [
        (PROTECTED_DIVISION, 0, 7),
        (f"@njit\n{PROTECTED_DIVISION}", 0, 7),
        ("def transform_value(a): return np.where(a < 0, 7.0, a ** 0.5)", -4, 7),
        ("def transform_value(a): return np.abs(1 / a)", 0, math.nan),
        ("def transform_value(a): return min(1 / a, 7)", 0, math.nan),
        ("def transform_value(a): return a ** 0.5", -4, math.nan),
        ("def transform_value(a): return np.emath.sqrt(a)", -4, math.nan),
        ("def transform_value(a): return math.log(a)", -4, math.nan),
        ("def transform_value(a): return 10 ** int(a)", 400, math.nan),
        ("@njit\ndef transform_value(a):\n  assert a > 0\n  return a", -4, math.nan),
        ("import mpmath\ndef transform_value(a): return mpmath.acos(a)", 2, math.nan),
        ("import mpmath\ndef transform_value(a): return mpmath.sqrt(a)", 4, 2),
        ("@np.vectorize\ndef transform_value(a): return min(a, 0.0)", -4, -4),
        ("transform_value = np.cbrt", 8, 2),
        ("lazy from math import erf as transform_value", 0, 0),
        ("lazy import cmath\n@njit\ndef transform_value(a): return cmath.sqrt(a).imag", -4, 2),
        ("def transform_value(a: Undefined) -> Undefined: return a", 3, 3),
    ],
)
def test_engine_and_exported_script_give_the_same_value(
    write_plugin, tmp_path, monkeypatch, source, argument, expected
):
    write_plugin(source)
    np.testing.assert_equal(predict_with_engine_and_export(tmp_path, monkeypatch, argument), [expected] * 2)


def test_exported_script_has_the_same_random_data(write_plugin, tmp_path, monkeypatch):
    write_plugin("OFFSET = random.random() + np.random.normal()\ndef transform_value(a): return a + OFFSET")
    engine_value, exported_value = predict_with_engine_and_export(tmp_path, monkeypatch, 1)
    assert engine_value == exported_value
