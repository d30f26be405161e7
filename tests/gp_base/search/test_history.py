"""Levels, history columns and step counts of a run."""

import numpy as np
import pytest
from plugin_studies import make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, resume_run, run_to_completion


@pytest.mark.parametrize(
    ("levels", "history_levels"),
    [([0.5, 2.5, 0.5, 9], [0.5, 2.5, 9]), (["a", "b", "a", "c"], [0, 1, 3]), ([[1], [2], [1], [3]], [0, 1, 3])],
)
def test_repeated_level_has_one_best(write_plugin, levels, history_levels):
    write_plugin(
        "def compute_error(program, level):\n    compute_error.calls += 1\n"
        "    return compute_error.calls if compute_error.calls > 1 else 0"
    )
    experiment = build_experiment(
        make_config(make_custom_problem(levels=levels, evaluations_per_cycle=20, deterministic=True), generations=19)
    )
    experiment.problem.current_problem.fitness.calls = 0
    run = run_to_completion(experiment)
    assert [entry["level"] for entry in run.build_record()["levels"]] == [levels[0], levels[1], levels[3]]
    history = run.get_history()
    assert sorted(set(history["level"])) == history_levels
    assert set(history["best_so_far"][history["level"] == history_levels[0]]) == {0}


@pytest.mark.parametrize("energies", [[2, 6], [2, 2, 2, 2, 2, 2, 2, 6], list(range(1, 17))])
def test_subsampled_history_contains_every_level(energies):
    problem = {"type": "ant", "energy": energies, "evaluations_per_cycle": 2}
    search = {"type": "generational", "population": 2, "elites": 0}
    experiment = build_experiment(make_config(problem, generations=20_000, search=search))
    run = run_to_completion(experiment)
    history = run.get_history()
    assert len(history["generation"]) < 10_000
    assert run.evolution_state.record_count <= len(run.evolution_state.history)
    for start in range(0, 20_000, 500):
        in_window = (start <= history["generation"]) & (history["generation"] < start + 500)
        assert set(history["level"][in_window]) == set(energies)

    expected = get_comparable_record(run)
    interrupted = experiment.start_run(0)
    interrupted.loop(interrupted.population, interrupted.evolution_state, 9_003)
    resumed = resume_run(experiment, interrupted)
    resumed.run_to_end()
    assert get_comparable_record(resumed) == expected
    restarted = experiment.start_run(0, reusing=resumed)
    restarted.run_to_end()
    assert get_comparable_record(restarted) == expected


def test_dynamic_toolbox_advances_level(write_plugin):
    write_plugin("def compute_error(program, level): return level")
    problem = make_custom_problem(levels=[3, 4.5, 3], evaluations_per_cycle=5, deterministic=True)
    toolbox = build_experiment(make_config(problem)).toolbox()
    individual = toolbox.individual()
    for expected in np.repeat([3, 4.5, 3, 3, 4.5], 5):
        assert toolbox.get_level() == expected
        assert toolbox.evaluate(individual) == (expected,)


@pytest.mark.parametrize("penalty", [1e308, -1e308])
@pytest.mark.parametrize("maximise", [False, True])
def test_mean_of_finite_penalties_is_finite(write_plugin, penalty, maximise):
    write_plugin(f"def compute_error(program): return {penalty}")
    history = run_to_completion(
        build_experiment(make_config(make_custom_problem(maximise=maximise), generations=1))
    ).get_history()
    assert history["mean"].tolist() == [penalty, penalty]


@pytest.mark.parametrize(("fitness", "expected"), [("compute_error.calls", 0), ("1", 10)])
def test_only_step_to_equal_child_is_neutral(write_plugin, fitness, expected):
    write_plugin(f"""
        def compute_error(program): compute_error.calls += 1; return {fitness}
        def select_last(toolbox): toolbox.register("select", lambda individuals, k: individuals[-k:])
        """)
    experiment = build_experiment(make_config(make_custom_problem(), toolbox="mine.py:select_last"))
    experiment.problem.fitness.calls = 0
    metrics = run_to_completion(experiment).build_record()["metrics"]
    assert metrics["neutral_kept"] + metrics["neutral_changed"] == expected
