"""Every combination of the components in the registry, so a new component is tested without an edit here."""

import itertools

import numpy as np
import pytest
from studies import resume_run

from deaplab.components.registry import PROBLEMS, REPRESENTATIONS, SEARCHES
from deaplab.components.section import PLUGIN_TAG, get_type_name
from deaplab.experiment import Experiment
from deaplab.study import load_study

GENERATION_COUNT = 30
CHECKPOINT_GENERATION = 12
# A component needs an entry only if it has required settings, or if its defaults are slow.
PROBLEM_SETTINGS = {
    "ant": {"energy": [200, 100], "evaluations_per_cycle": 30},
    "regression": {"benchmark": "sextic"},
    "classification": {"data": "table.csv", "target": "label"},
    "circuit": {"function": "adder", "bits": 2},
    "custom": {"fitness": "fitness.py:compute_error", "goal": -1},
}
SEARCH_SETTINGS = {
    "additive": {"steps": 30},
    "mu_plus_lambda": {"parents": 3},
    "generational": {"population": 20},
    "nsga2": {"population": 20},
}


def get_type_names(components):
    return [name for name in map(get_type_name, components) if name != PLUGIN_TAG]


def list_supported_pairs():
    pairs = itertools.product(get_type_names(PROBLEMS), get_type_names(SEARCHES))
    return [pair for pair in pairs if pair[1] != "additive" or pair[0] in ("regression", "classification")]


@pytest.mark.parametrize(("problem_type", "search_type"), list_supported_pairs())
@pytest.mark.parametrize("representation_type", get_type_names(REPRESENTATIONS))
def test_resumed_run_equals_uninterrupted_run(representation_type, problem_type, search_type, tmp_path, monkeypatch):
    monkeypatch.setattr("gp_base.search.run.SLICE_SECONDS", 0)  # one generation per slice
    monkeypatch.chdir(tmp_path)
    rows = (f"{index * 7 % 11},{index * 5 % 13},{'abc'[index % 3]}\n" for index in range(60))
    (tmp_path / "table.csv").write_text("x,y,label\n" + "".join(rows))
    (tmp_path / "fitness.py").write_text("def compute_error(program):\n    return abs(program(1.5) - 7.3)\n")
    config = {
        "problem": {"type": problem_type, **PROBLEM_SETTINGS.get(problem_type, {})},
        "representation": {"type": representation_type},
        "search": {"type": search_type, **SEARCH_SETTINGS.get(search_type, {})},
        "stop": {"generations": GENERATION_COUNT},
    }
    settings = load_study(config).variants[0].settings
    run = Experiment(settings).start_run(0)
    for _ in range(CHECKPOINT_GENERATION + 1):
        run.advance_slice()
    assert run.evolution_state.generation == CHECKPOINT_GENERATION
    resumed_run = resume_run(Experiment(settings), run)
    run.run_to_end()
    resumed_run.run_to_end()
    record = run.build_record()
    np.testing.assert_equal(resumed_run.build_record() | {"seconds": 0}, record | {"seconds": 0})
    np.testing.assert_equal(resumed_run.get_history(), run.get_history())
    assert record["generations"] == GENERATION_COUNT
    if search_type == "additive":  # its fitness is a leave-one-out error, which no single program has
        assert run.problem.evaluate_text(record["best_program"]) == record["metrics"]["train_error"]
        return
    level_index = run.problem.problem_state.level_index
    text = record["best_program"]  # empty if the last generation of a dynamic run has no valid GE genome
    expected_fitness = run.problem.evaluate_text(text, level_index) if text else np.inf
    assert record["best_fitness"] == pytest.approx(expected_fitness)
