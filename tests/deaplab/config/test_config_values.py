"""Defaults, and the notations of values."""

from pathlib import Path

import numpy as np
import pytest
from config_texts import ANT, DATA, load_settings, load_text

from deaplab.config.layers import get_value
from deaplab.study import load_study

pytestmark = pytest.mark.usefixtures("config_directory")


def test_a_problem_alone_gets_every_default():
    study = load_text(ANT)
    (variant,) = study.variants
    assert (study.name, study.report, variant.name, variant.runs) == ("c", True, "default", 30)
    assert list(variant.settings) == [
        "seed",
        "problem",
        "representation",
        "search",
        "stop",
        "level_schedule",
        "toolbox",
        "initial_population",
        "observers",
        "history",
    ]
    assert variant.settings["representation"]["mutation"] == {"type": "single_active"}
    assert variant.settings["representation"]["crossover"] is None
    assert variant.settings["stop"] == {
        "generations": None,
        "evaluations": 100_000,
        "seconds": None,
        "when_solved": True,
    }


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        (DATA, "problem.type", "regression"),
        (DATA, "problem.loss", "mse"),
        (DATA, "problem.tolerance", None),
        (DATA + "search: {type: generational, selection: lexicase}", "search.selection.epsilon", True),
        (DATA + "representation: ge", "representation.initialisation.type", "sensible"),
        ("problem: {type: regression, benchmark: sextic}", "problem.tolerance", 0.01),
        ("problem: {type: regression, benchmark: sextic}", "representation.evolved_constants", 0),
        (ANT + "representation: ge", "representation.initialisation", {"type": "random", "length": 100}),
        (ANT + "representation: ge", "search.type", "generational"),
        (ANT + "representation: ge\nsearch: {population: 90, elites: 10%}", "search.elites", 9),
        (ANT + "representation: ge\nsearch: {population: 100, elites: 29%}", "search.elites", 29),
        (ANT + "representation: ge\nsearch: {population: 10, elites: 1%}", "search.elites", 1),
        (ANT + "representation: ge\nsearch: one_plus_lambda", "representation.crossover", None),
        (ANT + "search: generational", "representation.crossover", {"type": "uniform"}),
        (ANT + "search: generational", "search.newer_elites", False),
        (ANT + "search: generational\nrepresentation: cgp", "search.newer_elites", True),
        (ANT + "search: random_search", "representation.mutation", None),
        (ANT + "stop: {generations: 0}", "stop.evaluations", None),
        ("problem: {type: ant, energy: [20, 42], evaluations_per_cycle: 5}", "stop.when_solved", False),
        ("problem: {type: ant, energy: [20]}", "problem.energy", 20),
        ("problem: {type: circuit, table: t.pla, outputs: 2}", "problem.outputs", 2),
        ("problem: {type: circuit, table: t.pla, outputs: [2, on]}", "problem.outputs", ["2", "on"]),
    ],
)
def test_defaults_follow_the_other_settings(text, key, expected):
    assert get_value(load_settings(text), key, "absent") == expected


@pytest.mark.parametrize("literal", ["10000", "10,000", "10_000", "10 000", "1e4", "1.0E+4", "010000", "'10000'"])
def test_integer_notations_are_equivalent(literal):
    for resolved in (
        load_settings(f"{ANT}stop:\n  evaluations: {literal}"),
        load_settings(f"{ANT}stop: {{evaluations: {literal}, seconds: 1}}"),
        load_settings(ANT, f"stop.evaluations={literal}"),
    ):
        assert repr(resolved["stop"]["evaluations"]) == "10000"


@pytest.mark.parametrize("literal", ["0.07", ".07", "7%", "7 %", "7e-2", "7.0%", "'7%'"])
def test_rate_notations_are_equivalent(literal):
    resolved = load_settings(f"{ANT}representation.mutation: {{type: point, rate: {literal}}}")
    assert resolved["representation"]["mutation"]["rate"] == 0.07


def test_column_names_stay_text():
    problem = load_settings(
        "problem: {data: d.csv, target: no, features: [on, 010, 1e3, 1.50, 'null'], standardise: no}"
    )
    problem = problem["problem"]
    assert (problem["target"], problem["features"]) == ("no", ["on", "010", "1e3", "1.50", "null"])
    assert problem["standardise"] is False


def test_a_file_saved_on_windows_reads_the_same():
    text = "problem:\n  type: ant\n  energy: 400\n"
    Path("w.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert load_study("w.yaml").variants == load_text(text).variants


def test_a_dict_may_contain_paths_tuples_and_numpy_values():
    config = {
        "problem": {"data": Path("d.csv"), "target": "y", "ignore": ("a",)},
        "sweep": {"representation.columns": np.array([5, 6])},
    }
    text = "problem: {data: d.csv, target: y, ignore: [a]}\nsweep.representation.columns: [5, 6]"
    assert load_study(config).variants == load_text(text).variants
