"""Responses to a level change."""

import pytest
import reference_interpreters
from plugin_studies import CGP, GE, make_config
from studies import build_experiment, get_comparable_record, resume_to_completion, run_to_completion

from gp_base.errors import InputError
from gp_base.search import run as run_module
from gp_base.search.evolution_state import Event

PROBLEM = {"type": "ant", "energy": [40, 150, 90], "evaluations_per_cycle": 60}
GENERATIONAL = {"type": "generational", "population": 20, "elites": 5}
ONE_PLUS_LAMBDA = {"type": "one_plus_lambda", "offspring": 9}
MU_PLUS_LAMBDA = {"type": "mu_plus_lambda", "parents": 4, "offspring": 6}
NSGA2 = {"type": "nsga2", "population": 12}
SPARSE_CGP = {"type": "cgp", "columns": 100, "mutation": {"type": "point", "rate": 0.01}}
RESPONSES = ["random_immigrants", "hypermutation", "memory", "restart", "mine.py:replace_individuals"]
PLUGIN = """
def replace_individuals(individuals, context, count=2):
    context.state["calls"] = context.state.get("calls", 0) + 1
    candidates = context.evaluate_batch(context.toolbox.population(n=count + context.state["calls"] % 2))
    return [max(candidates, key=lambda individual: individual.fitness), *individuals[1:]]
"""


def build_responding_experiment(response, search=GENERATIONAL, representation=CGP, order="cycle", **overrides):
    schedule = {"change_response": response, "order": order}
    return build_experiment(
        make_config(PROBLEM, representation, 25, search=search, level_schedule=schedule, **overrides)
    )


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(
    ("search", "representation"),
    [(GENERATIONAL, GE), (ONE_PLUS_LAMBDA, SPARSE_CGP), (MU_PLUS_LAMBDA, CGP), (NSGA2, CGP)],
)
def test_run_has_exact_fitnesses_and_resumes_exactly(response, search, representation, write_plugin, monkeypatch):
    write_plugin(PLUGIN)
    experiment = build_responding_experiment(response, search, representation, order="random")
    run = experiment.start_run(0)

    def check_generation():
        level_index = run.problem.problem_state.level_index
        trail = run.problem.problems[level_index].trail
        for individual in run.context.population[:6:2] + run.context.population[-2:]:
            if text := run.experiment.format_phenotype(individual):
                expected = reference_interpreters.count_remaining_food(text, trail, run.context.level)
                assert individual.fitness.values[0] == expected

    run.add_callback(Event.GENERATION_END, check_generation)
    run.run_to_end()
    expected = get_comparable_record(run)
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    assert get_comparable_record(resume_to_completion(experiment, slice_count=14)) == expected


@pytest.mark.parametrize(
    ("response", "operator", "expected_extra_calls"),
    [
        ({"type": "random_immigrants", "replacement_rate": "40%"}, "individual", 6),
        ({"type": "random_immigrants", "replacement_rate": "1%"}, "individual", 1),
        ({"type": "hypermutation", "extra_mutations": 3}, "mutate", 45),
        ("restart", "individual", 20),
    ],
)
def test_response_calls_the_toolbox_once_per_change(response, operator, expected_extra_calls, write_plugin):
    write_plugin(f"""
        def count_calls(toolbox, context):
            def decorate(function):
                def call_counted(*args, **options):
                    context.state["calls"] = context.state.get("calls", 0) + 1
                    return function(*args, **options)
                return call_counted
            toolbox.decorate("{operator}", decorate)
    """)
    with_response, without_response = (
        run_to_completion(build_responding_experiment(setting, toolbox="mine.py:count_calls"))
        for setting in (response, None)
    )
    extra_calls = with_response.context.state["calls"] - without_response.context.state["calls"]
    assert extra_calls == 8 * expected_extra_calls
    assert with_response.evolution_state.evaluations == without_response.evolution_state.evaluations


def test_memory_restores_the_best_of_a_returning_level():
    def find_losses(response):
        history = run_to_completion(build_responding_experiment(response, GENERATIONAL | {"elites": 0})).get_history()
        return (history["best"] > history["best_so_far"])[::3]

    assert find_losses(None).any()
    assert not find_losses("memory").any()


def test_replaced_parents_are_counted():
    run = run_to_completion(build_responding_experiment("restart", MU_PLUS_LAMBDA))
    change_count = run.evolution_state.tracking.change_count
    assert change_count == 2
    assert run.evolution_state.evaluations == 10 + 25 * 6 + 4 * change_count


def test_plugin_evaluations_are_counted(write_plugin):
    write_plugin(PLUGIN)
    run = run_to_completion(build_responding_experiment({"type": "mine.py:replace_individuals", "count": 4}))
    call_count = run.context.state["calls"]
    assert run.evolution_state.evaluations == 26 * 20 + 4 * call_count + (call_count + 1) // 2


def test_plugin_must_return_the_whole_generation(write_plugin):
    write_plugin("def replace_individuals(individuals): return individuals[1:]")
    with pytest.raises(InputError, match=r"mine\.py.*must return a list of 20 individuals"):
        run_to_completion(build_responding_experiment("mine.py:replace_individuals"))


def test_response_is_rejected_in_random_search():
    with pytest.raises(InputError, match="change_response has no effect in a search of type random_search"):
        build_responding_experiment("memory", "random_search")
