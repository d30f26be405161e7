import numpy as np
import pytest
from plugin_studies import ANT, CGP, GE, GENERATIONAL, make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, run_to_completion

from gp_base.errors import InputError
from gp_base.problems.problem import EvaluationContext, ProblemState
from gp_base.search import run as run_module
from gp_base.search.evolution_state import Event

CASES = """
    X = np.arange(40.0)
    def compute_error(program, cases):
        compute_error.requests.append(cases.tolist())
        return np.abs(program(X[cases]) - 2 * X[cases] - (X[cases] == 17) * compute_error.outlier)
    compute_error.requests = []
    compute_error.outlier = 0
    def all_cases(program): return [abs(program(x) - 2 * x) for x in X]
    @njit
    def compiled(program, cases):
        errors = np.empty(len(cases))
        for index, case in enumerate(cases):
            errors[index] = abs(program(X[case]) - 2 * X[case])
        return errors
    def short(program): return [1, 2]
    def decorate(toolbox): toolbox.decorate("evaluate", lambda evaluate: lambda *args, **keys: evaluate(*args, **keys))
"""
FORMULA = {"type": "regression", "formula": "x * x * x + x", "variables": {"x": [-1, 1]}, "points": 90}
PARITY = {"type": "circuit", "function": "parity", "bits": 10}


def make_lexicase_config(problem, rate=0.1, representation=CGP, **overrides):
    search = GENERATIONAL | {"selection": {"type": "lexicase", "downsample_rate": rate}}
    return make_config(problem, representation, search=search, **overrides)


def make_case_problem(name="compute_error", **options):
    return make_custom_problem(fitness=f"mine.py:{name}", case_count=40, **options)


@pytest.mark.parametrize("problem", [FORMULA, PARITY], ids=["regression", "circuit"])
def test_sample_evaluator_gives_the_errors_of_its_cases(problem):
    experiment = build_experiment(make_lexicase_config(problem, 1))
    problem = experiment.problem
    program = problem.parse_program(run_to_completion(experiment).build_record()["best_program"])

    def compute_errors(evaluate, error_count):
        context = EvaluationContext(program=program, problem_state=ProblemState(), errors=np.zeros(error_count))
        evaluate(context)
        return context.errors

    expected = compute_errors(problem.build_evaluator(100), problem.case_count)
    evaluate, load_cases = problem.build_sample_evaluator(100, 70)
    for seed in 1, 2:
        load_cases(indices := np.random.default_rng(seed).permutation(problem.case_count)[:70])
        assert compute_errors(evaluate, 70).tolist() == expected[indices].tolist()
    assert len(set(expected)) > 1


@pytest.mark.parametrize("problem", [FORMULA, PARITY, ANT], ids=["regression", "circuit", "ant"])
def test_result_is_on_all_cases_and_resumes_exactly(problem, monkeypatch):
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    experiment = build_experiment(make_lexicase_config(problem))
    expected = get_comparable_record(run_to_completion(experiment))
    assert expected["best_fitness"] == experiment.problem.evaluate_text(expected["best_program"])
    assert expected["best_fitness"] == min(expected["history.best"])
    run = experiment.start_run(0)
    run.advance_slice()
    resumed = build_experiment(make_lexicase_config(problem)).start_run(0)
    resumed.restore_checkpoint(run.create_checkpoint())
    resumed.run_to_end()
    assert get_comparable_record(resumed) == expected
    assert resumed.population.errors.shape[1] == round(experiment.problem.case_count / 10)


def make_level_schedule(*levels):
    return {"evaluations_per_cycle": 60, "levels": [{"name": f"level{i}", **level} for i, level in enumerate(levels)]}


@pytest.mark.parametrize("small_case_count", [39, 25, 3])
def test_each_level_computes_only_a_sample_of_its_cases(write_plugin, small_case_count):
    write_plugin(CASES)
    schedule = make_level_schedule({"case_count": small_case_count}, {})
    experiment = build_experiment(make_lexicase_config(make_case_problem(), level_schedule=schedule, generations=60))
    run = experiment.start_run(0)
    requests = experiment.problem.problems[0].fitness.requests
    requests_by_level = [], []

    def collect_requests():
        requests_by_level[run.problem.problem_state.level_index].extend(requests)
        requests.clear()

    run.add_callback(Event.GENERATION_END, collect_requests)
    run.run_to_end()
    for case_count, level_requests in zip((small_case_count, 40), requests_by_level, strict=True):
        samples = [cases for cases in level_requests if len(cases) == min(case_count, 4)]
        assert len(samples) > 0.8 * len(level_requests)
        assert case_count * 0.8 < len(set().union(*samples)) <= max(map(max, samples)) + 1 <= case_count


def test_dynamic_result_is_on_all_cases_of_its_level():
    schedule = make_level_schedule({"points": 30}, {"formula": "x * x"})
    experiment = build_experiment(make_lexicase_config(FORMULA, level_schedule=schedule))
    run = run_to_completion(experiment)
    record = run.build_record()
    level_index = run.problem.problem_state.level_index
    assert record["best_fitness"] == experiment.problem.evaluate_text(record["best_program"], level_index)


def test_fitness_computes_only_the_sampled_cases(write_plugin):
    write_plugin(CASES)
    experiment = build_experiment(make_lexicase_config(make_case_problem(), representation=GE))
    run_to_completion(experiment)
    requests = experiment.problem.fitness.requests
    samples = {tuple(cases) for cases in requests if len(cases) < 40}
    assert (len(samples), set(map(len, samples))) == (11, {4})
    assert sum(len(cases) == 40 for cases in requests) == 11 + 5  # each generation's best, and the test for noise


@pytest.mark.parametrize("outlier", [0, 0.123])
def test_hit_is_checked_on_all_cases(write_plugin, outlier):
    write_plugin(CASES)
    experiment = build_experiment(make_lexicase_config(make_case_problem(goal=0, deterministic=True), generations=30))
    experiment.problem.fitness.outlier = outlier
    record = run_to_completion(experiment).build_record()
    assert (record["success"], record["best_fitness"]) == (outlier == 0, pytest.approx(outlier))


@pytest.mark.parametrize(
    ("rate", "name", "options"), [(1, "all_cases", {}), (0.1, "compiled", {}), (0.1, "compute_error", {"timeout": 60})]
)
def test_equivalent_fitnesses_give_the_same_run(write_plugin, rate, name, options):
    write_plugin(CASES)
    expected, actual = (
        get_comparable_record(run_to_completion(build_experiment(make_lexicase_config(problem, rate))))
        for problem in (make_case_problem(), make_case_problem(name, **options))
    )
    assert actual | {"metrics": None} == expected | {"metrics": None}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (make_lexicase_config(make_case_problem("short")), "must return 40 numbers"),
        (make_lexicase_config(make_case_problem(maximise=True)), "case_count"),
        (make_lexicase_config(make_case_problem(), 0), "downsample_rate"),
        (make_lexicase_config(make_custom_problem()), "no separate cases"),
        (make_lexicase_config(make_case_problem(), toolbox="mine.py:decorate"), "requires the built-in evaluate"),
    ],
)
def test_invalid_use_is_rejected(write_plugin, config, message):
    write_plugin(CASES)
    with pytest.raises(InputError, match=message):
        build_experiment(config).run_smoke_test()
