import moocore
import pandas as pd
import pytest

import deaplab
from deaplab.report import page, write_report
from gp_base.errors import InputError

CONFIG = {
    "problem": {"type": "ant", "energy": 200},
    "stop": {"evaluations": 600, "when_solved": False},
    "runs": 4,
    "report": False,
    "variants": {
        "default": {"search": {"type": "nsga2", "population": 20}},
        "reversed": {"search": {"type": "nsga2", "population": 10, "objectives": ["size", "fitness"]}},
        "single": {"search": {"type": "generational", "population": 20}},
    },
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    result = deaplab.run(CONFIG, out=tmp_path_factory.mktemp("pareto"), workers=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "render_figure", lambda figure: (b"", b""))
        write_report([result.directory])
    return result


def test_table_has_the_front_of_every_run(result):
    table = pd.read_csv(result.directory / "pareto_fronts.csv")
    assert list(table) == ["variant", "run", "fitness", "size", "program"]
    assert table.groupby("variant")["run"].nunique().to_dict() == {"default": 4, "reversed": 4}
    rows = table.query("variant == 'default' and run == 2").drop(columns=["variant", "run"])
    assert rows.to_dict("records") == result.get_pareto_front("default", 2).to_dict("records")
    with pytest.raises(InputError, match="has no Pareto front"):
        result.get_pareto_front("single")


def test_hypervolumes_share_one_reference_point(result):
    points = pd.read_csv(result.directory / "pareto_fronts.csv").set_index(["variant", "run"])[["fitness", "size"]]
    extents = 1.1 * (points.max() - points.min())
    volumes = points.groupby(["variant", "run"]).apply(moocore.hypervolume, ref=points.min() + extents)
    expected = (volumes / extents.prod()).groupby("variant").median()
    tables = result.directory / "report/tables"
    medians = pd.read_csv(tables / "hypervolume.csv").set_index("variant")["hypervolume"].dropna()
    assert medians.to_dict() == pytest.approx(expected.to_dict())
    assert pd.read_csv(tables / "tests_hypervolume.csv")[["a", "b"]].to_numpy().tolist() == [["default", "reversed"]]
    assert (result.directory / "report/figures/pareto_fronts.png").exists()


def test_variants_with_different_objectives_are_not_compared(write_plugin, tmp_path, monkeypatch):
    write_plugin("def compute_error(program): return abs(program(1.0) - 3), abs(program(2.0))")
    config = {
        "problem": {"type": "custom", "fitness": "mine.py:compute_error", "objectives": ["error", "height"]},
        "search": {"type": "nsga2", "population": 10},
        "variants": {"height": {}, "size": {"search.objectives": ["error", "size"]}},
    }
    monkeypatch.setattr(page, "render_figure", lambda figure: (b"", b""))
    deaplab.run(config, ["runs=2", "stop.generations=3"], out=tmp_path / "out", workers=1)
    assert not (tmp_path / "out/report/tables/tests_hypervolume.csv").exists()
    assert "differ in the objectives" in (tmp_path / "out/report/index.html").read_text()


@pytest.mark.parametrize(
    ("sweep", "tested", "omitted"),
    [
        ({"problem.size_penalty": [1, 30]}, {"test_error"}, {"best_fitness", "hypervolume"}),
        ({"problem.points": [10, 100], "problem.loss": ["sum_absolute"]}, {"test_r2"}, {"best_fitness", "hypervolume"}),
        ({"problem.points": [10, 100], "problem.loss": ["mse"]}, {"best_fitness"}, {"hypervolume"}),
        ({"search.population": [10, 20]}, {"best_fitness", "hypervolume"}, set()),
    ],
)
def test_main_effect_is_omitted_if_the_factor_rescales_the_metric(sweep, tested, omitted, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "render_figure", lambda figure: (b"", b""))
    problem = {"type": "regression", "formula": "exp(x) + 0.3", "variables": {"x": [-1, 1]}, "test_points": 10}
    search = {"type": "nsga2", "population": 20}
    config = {"problem": problem, "search": search, "stop": {"evaluations": 200}, "runs": 3, "sweep": sweep}
    directory = deaplab.run(config, out=tmp_path, workers=1).directory
    metrics = set(pd.read_csv(directory / "report/tables/tests_main_effects.csv")["metric"])
    assert metrics & (tested | omitted) == tested
