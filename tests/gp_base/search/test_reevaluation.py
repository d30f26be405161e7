"""A noisy fitness is re-evaluated for hits and results."""

import pytest
from plugin_studies import GE, make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, resume_run, run_to_completion

from gp_base.search.reevaluation import PROBE_SAMPLE_COUNT

SEARCHES = [{"type": "one_plus_lambda"}, {"type": "generational", "population": 10}, {"type": "random_search"}]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("sign", [1, -1])
def test_outlier_sample_is_neither_hit_nor_result(write_plugin, search, sign):
    write_plugin(f"def compute_error(program): return {sign} * random.gauss(1, 1)")
    problem = make_custom_problem(goal=0, maximise=sign < 0)
    record = run_to_completion(build_experiment(make_config(problem, generations=60, search=search))).build_record()
    assert (record["success"], record["generations"], record["stopped_by"]) == (0, 60, "generations")
    assert record["best_fitness"] == pytest.approx(sign, abs=0.7)
    assert record["metrics"]["best_fitness_standard_error"] == pytest.approx(30**-0.5, rel=0.5)


@pytest.mark.parametrize("when_solved", [True, False])
def test_noisy_solution_is_hit(write_plugin, when_solved):
    write_plugin("def compute_error(program): return random.gauss(0 if program(2.0) == 4 else 2, 1)")
    settings = make_config(make_custom_problem(goal=1), stop={"generations": 100, "when_solved": when_solved})
    experiment = build_experiment(settings)
    record = run_to_completion(experiment).build_record()
    assert record["success"]
    assert (record["stopped_by"] == "solved") == when_solved
    assert record["best_fitness"] == pytest.approx(0, abs=0.7)
    experiment.problem.fitness = lambda program: program(2.0)
    assert experiment.problem.evaluate_text(record["best_program"]) == 4


@pytest.mark.parametrize("when_solved", [True, False])
def test_undeclared_deterministic_fitness_gives_same_run(write_plugin, when_solved):
    write_plugin("def compute_error(program): compute_error.calls += 1; return abs(program(2.0) - 6)")
    records = []
    for deterministic in True, False:
        problem = make_custom_problem(goal=0, deterministic=deterministic)
        experiment = build_experiment(make_config(problem, stop={"generations": 300, "when_solved": when_solved}))
        experiment.problem.fitness.calls = 0
        records.append(get_comparable_record(run_to_completion(experiment)))
        assert records[-1].pop("metrics")["fitness_calls"] == experiment.problem.fitness.calls
    assert records[0] == records[1]
    assert records[1]["success"]
    assert experiment.problem.fitness.calls == records[1]["evaluations"] + PROBE_SAMPLE_COUNT


def test_noise_after_deterministic_hit_is_reevaluated(write_plugin):
    write_plugin(
        "def compute_error(program):\n    compute_error.calls += 1\n"
        "    return 0 if compute_error.calls < 20 else random.gauss(1, 1)"
    )
    experiment = build_experiment(
        make_config(make_custom_problem(goal=0), stop={"generations": 50, "when_solved": False})
    )
    experiment.problem.fitness.calls = 0
    assert run_to_completion(experiment).build_record()["best_fitness"] == pytest.approx(1, abs=0.7)


def test_each_level_of_dynamic_problem_is_reevaluated(write_plugin):
    write_plugin("def compute_error(program, level): return random.gauss(level, 1)")
    problem = make_custom_problem(goal=0.5, levels=[5, 1], evaluations_per_cycle=63)
    record = run_to_completion(build_experiment(make_config(problem, GE, generations=11))).build_record()
    assert not record["success"]
    assert record["best_fitness"] == pytest.approx(1, abs=0.7)
    assert [entry["fitness"] for entry in record["levels"]] == pytest.approx([5, 1], abs=0.7)


def test_noise_added_by_toolbox_hook_is_reevaluated(write_plugin):
    write_plugin("""
        def compute_error(program): return 1
        def add_noise(toolbox):
            toolbox.decorate("evaluate", lambda evaluate: lambda *args, **kwargs: (
                evaluate(*args, **kwargs)[0] + random.gauss(0, 1),))
        """)
    settings = make_config(make_custom_problem(deterministic=True), generations=100, toolbox="mine.py:add_noise")
    assert run_to_completion(build_experiment(settings)).build_record()["best_fitness"] == pytest.approx(1, abs=0.7)


def test_noisy_run_resumes_exactly(write_plugin):
    write_plugin("def compute_error(program): return random.gauss(1, 1)")
    experiment = build_experiment(make_config(make_custom_problem(goal=0), generations=40))
    expected = get_comparable_record(run_to_completion(experiment))
    run = experiment.start_run(0)
    while not run.finished:
        run.advance_slice()
        run = resume_run(experiment, run)
    assert get_comparable_record(run) == expected
