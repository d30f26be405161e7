import multiprocessing
import pickle

import pytest
from plugin_studies import ANT, GE, make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, resume_to_completion, run_to_completion

from gp_base.errors import InputError
from gp_base.search import run as run_module

MAPS = """
    import pickle
    from concurrent.futures import ThreadPoolExecutor
    def compute_error(program): return abs(program(1.0) - 5) + random.random() + np.random.random()
    def map_copies(function, items):
        function, items = pickle.loads(pickle.dumps((function, items)))
        return pickle.loads(pickle.dumps([function(item) for item in items[::-1]][::-1]))
    def add_penalty(toolbox):
        toolbox.decorate("evaluate", lambda evaluate: lambda individual, **settings: (
            evaluate(individual, **settings)[0] + individual.details.size / 100,))
    def register_copies(toolbox): toolbox.register("map", map_copies)
    def register_list(toolbox): toolbox.register("map", lambda function, items: list(map(function, items)))
    def register_threads(toolbox): toolbox.register("map", ThreadPoolExecutor(3).map)
    def register_empty(toolbox): toolbox.register("map", lambda function, items: [])
    def register_both(toolbox): add_penalty(toolbox); register_copies(toolbox)
"""
DYNAMIC_ANT = {"type": "ant", "energy": [50, 200], "evaluations_per_cycle": 42}
SAMPLED_FORMULA = {"type": "regression", "formula": "x * x + 1", "variables": {"x": [-1, 1]}, "points": 9}


def compute_record(problem, hook):
    config = make_config(problem, GE, toolbox=hook and f"mine.py:{hook}")
    return get_comparable_record(run_to_completion(build_experiment(config), run_index=1))


@pytest.mark.parametrize(
    ("problem", "hook", "reference_hook"),
    [
        (DYNAMIC_ANT, "register_copies", None),
        (SAMPLED_FORMULA, "register_copies", None),
        (ANT, "register_threads", None),
        (ANT, "register_both", "add_penalty"),
        (make_custom_problem(), "register_copies", "register_list"),
    ],
    ids=["levels", "data_per_run", "threads", "decorated", "noisy"],
)
def test_registered_map_does_not_change_the_run(write_plugin, problem, hook, reference_hook):
    write_plugin(MAPS)
    assert compute_record(problem, hook) == compute_record(problem, reference_hook)


def test_map_must_return_every_result(write_plugin):
    write_plugin(MAPS)
    with pytest.raises(InputError, match="map must return one result for each of 21 items, not 0"):
        compute_record(ANT, "register_empty")


def test_fitness_with_context_is_rejected_in_a_pickled_copy(write_plugin):
    write_plugin(
        MAPS.replace(
            "def compute_error(program): return", "def compute_error(program, context): return context.generation +"
        )
    )
    assert compute_record(make_custom_problem(), "register_list")["best_fitness"] > 0
    with pytest.raises(InputError, match=r"a pickled `evaluate`.* has no `context`"):
        compute_record(make_custom_problem(), "register_copies")


def test_mapped_noisy_run_resumes_exactly(write_plugin, monkeypatch):
    write_plugin(MAPS)
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    experiment = build_experiment(make_config(make_custom_problem(), toolbox="mine.py:register_list"))
    expected = get_comparable_record(run_to_completion(experiment))
    assert get_comparable_record(resume_to_completion(experiment, slice_count=1)) == expected


def test_pickled_evaluate_keeps_the_data_of_its_run():
    experiment = build_experiment("sextic")
    expected, contents = [], []
    population = experiment.toolbox().population(n=5)
    for run_index in 0, 1:
        evaluate = experiment.toolbox(run_index).evaluate
        expected.append(list(map(evaluate, population)))
        contents.append(pickle.dumps(evaluate))
    assert expected[0] != expected[1]
    assert [list(map(evaluate, population)) for evaluate in list(map(pickle.loads, contents))] == expected


def test_evaluate_runs_in_a_spawned_process():
    toolbox = build_experiment("santafe_ge").toolbox()
    population = toolbox.population(n=20)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(toolbox.evaluate, population) == list(map(toolbox.evaluate, population))
