import pytest
from plugin_studies import ANT, make_config, make_custom_problem, predict_value
from studies import build_experiment, get_comparable_record, resume_to_completion, run_to_completion

from deaplab.results.pareto_front import build_pareto_rows
from gp_base.errors import InputError

NSGA2 = {"type": "nsga2", "population": 21}
FITNESS = """
    def compute_error(program):
        return abs(program(1.0) - 3.0), int(min(program(1.0), 50.0))
"""
OBJECTIVES = {"objectives": ["error", "height"], "maximise": ["height"]}


def make_nsga2_config(problem=ANT, representation="cgp", search=NSGA2, **overrides):
    return make_config(problem, {"type": representation}, search=search, **overrides)


def get_front(run):
    return build_pareto_rows(run.build_record()["pareto_front"])


@pytest.mark.parametrize("representation", ["cgp", "ge", "tree"])
def test_front_trades_fitness_against_size(representation):
    experiment = build_experiment(make_nsga2_config(representation=representation, generations=60))
    run = run_to_completion(experiment)
    record = run.build_record()
    front = get_front(run)
    assert len(front) > 1
    assert (front[0]["fitness"], front[0]["size"]) == (record["best_fitness"], record["best_size"])
    assert record["evaluations"] == 61 * 21
    sizes = [point["size"] for point in front]
    assert sizes == sorted(set(sizes), reverse=True)
    assert [experiment.problem.evaluate_text(point["program"]) for point in front] == [p["fitness"] for p in front]


@pytest.mark.parametrize(("decorator", "deterministic"), [("", False), ("@njit", True)])
def test_front_has_the_values_of_a_fitness_with_several(write_plugin, decorator, deterministic):
    write_plugin(f"\n    {decorator}{FITNESS}")
    experiment = build_experiment(make_nsga2_config(make_custom_problem(**OBJECTIVES, deterministic=deterministic)))
    front = get_front(run_to_completion(experiment))
    assert len(front) > 1
    assert [point["height"] for point in front] == sorted({point["height"] for point in front})
    for point in front:
        assert point["error"] == abs(predict_value(experiment, point["program"], 1.0) - 3)
        assert point["height"] == int(min(predict_value(experiment, point["program"], 1.0), 50))


def test_python_operators_give_the_compiled_run(write_plugin):
    write_plugin(f"""{FITNESS}
    def decorate_all(toolbox):
        for name in "individual", "mate", "mutate", "evaluate", "select":
            toolbox.decorate(name, lambda operator: lambda *args, **kwargs: operator(*args, **kwargs))
    """)
    search = NSGA2 | {"objectives": ["height", "size", "fitness"]}
    config = make_nsga2_config(make_custom_problem(**OBJECTIVES, deterministic=True), search=search)
    compiled = run_to_completion(build_experiment(config))
    decorated = run_to_completion(build_experiment(config | {"toolbox": "mine.py:decorate_all"}))
    assert get_front(decorated) == get_front(compiled)
    assert list(get_front(compiled)[0]) == ["height", "size", "fitness", "program"]


def test_deap_selection_receives_every_objective(write_plugin):
    write_plugin(f"""{FITNESS}
    from deap import tools
    def use_spea2(toolbox):
        def select_survivors(individuals, k):
            assert individuals[0].fitness.weights == (-1, 1)
            return tools.selSPEA2(individuals, k)
        toolbox.register("select", select_survivors)
    """)
    config = make_nsga2_config(make_custom_problem(**OBJECTIVES), toolbox="mine.py:use_spea2")
    assert len(get_front(run_to_completion(build_experiment(config)))) > 1


def test_resumed_run_equals_uninterrupted_run(write_plugin, monkeypatch):
    monkeypatch.setattr("gp_base.search.run.SLICE_SECONDS", 0)  # one generation per slice
    write_plugin(FITNESS)
    experiment = build_experiment(make_nsga2_config(make_custom_problem(**OBJECTIVES)))
    expected = get_comparable_record(run_to_completion(experiment))
    assert get_comparable_record(resume_to_completion(experiment, slice_count=8)) == expected


def test_run_continues_after_a_solution_by_default():
    assert not build_experiment(make_nsga2_config()).variant.stop.when_solved
    assert build_experiment(make_nsga2_config(), "stop.when_solved=true").variant.stop.when_solved


@pytest.mark.parametrize(
    ("problem_settings", "search_settings", "message"),
    [
        ({}, {"objectives": ["fitness", "sise"]}, "did you mean 'size'"),
        ({}, {"objectives": ["size"]}, "at least two"),
        (OBJECTIVES, {"objectives": ["fitness", "error"]}, "each named once"),
        ({"objectives": ["error", "size"]}, {}, "reserved name 'size'"),
        ({"maximise": ["height"]}, {}, "not in problem.objectives"),
        ({"objectives": ["a", "b", "c"]}, {}, "must return 3 numbers"),
        ({}, {}, "problem.objectives"),
    ],
)
def test_invalid_objectives_are_rejected(write_plugin, problem_settings, search_settings, message):
    write_plugin(FITNESS)
    config = make_nsga2_config(make_custom_problem(**problem_settings), search=NSGA2 | search_settings)
    with pytest.raises(InputError, match=message):
        run_to_completion(build_experiment(config))


def test_front_of_a_dynamic_run_is_evaluated_at_the_last_level():
    problem = {"type": "ant", "energy": [400, 10], "evaluations_per_cycle": 6 * 21}
    experiment = build_experiment(make_nsga2_config(problem))
    front = get_front(run_to_completion(experiment))
    assert [experiment.problem.evaluate_text(point["program"], 1) for point in front] == [p["fitness"] for p in front]
