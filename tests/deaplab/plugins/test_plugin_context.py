"""Options and `context` for each kind of plugin."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from plugin_studies import ANT, make_config, make_custom_problem, make_formula_problem, make_operator_config, run_cli
from studies import build_experiment, run_to_completion

import deaplab
from deaplab.results.identity import identify_variants
from deaplab.study import load_study
from gp_base.errors import InputError


@pytest.mark.parametrize("decorator", ["", "@njit"])
def test_fitness_options_are_swept_over_a_plain_reference(write_plugin, decorator):
    write_plugin(
        f"{decorator}\ndef compute_error(program, offset, level, weights=None): return offset + level * weights[1]"
    )
    config = make_config(make_custom_problem(levels=[10]), sweep={"problem.fitness.offset": [1, 2]})
    result = deaplab.run(config, ["problem.fitness.weights=[0, 3]"], out="out", workers=1)
    assert result.runs.groupby("variant").best_fitness.max().to_dict() == {"offset=1": 31, "offset=2": 32}


def test_mapping_without_options_has_the_settings_and_key_of_the_plain_form(write_plugin):
    write_plugin("def compute_error(program): return 0\ndef return_argument(a): return a")
    plain = make_config(make_custom_problem(primitives=["mine.py:return_argument"]), toolbox="mine.py:compute_error")
    problem = make_custom_problem(
        fitness={"type": "mine.py:compute_error"}, primitives=[{"type": "mine.py:return_argument"}]
    )
    variants = [
        load_study(config).variants[0]
        for config in (plain, make_config(problem, toolbox={"type": "mine.py:compute_error"}))
    ]
    assert variants[0] == variants[1]
    assert (
        variants[0].settings["problem"]["fitness"]
        == variants[0].settings["toolbox"]
        == f"{Path.cwd()}/mine.py:compute_error"
    )


def test_key_depends_on_the_content_of_configured_plugins_and_not_on_their_path(write_plugin):
    def compute_key(name):
        plugin = {"type": f"{name}:f", "size": 1}
        problem = make_custom_problem(fitness=plugin, primitives=[plugin])
        config = make_config(problem, toolbox=plugin, observers=["diversity", plugin], search=plugin)
        return identify_variants(load_study(config).variants)[0].key

    for name, source in ("a.py", "f = 1"), ("b.py", "f = 1"), ("c.py", "f = 2"):
        write_plugin(source, name)
    assert compute_key("a.py") == compute_key("b.py") != compute_key("c.py")


@pytest.mark.parametrize("decorator", ["", "@njit"])
def test_primitive_options_apply_to_the_search_predictions_and_exports(write_plugin, decorator):
    write_plugin(f"{decorator}\ndef add_offset(a, offset): return a + offset")
    problem = make_formula_problem() | {"formula": "x + 7", "primitives": [{"type": "mine.py:add_offset", "offset": 7}]}
    representation = {"type": "cgp", "columns": 2, "functions": ["add_offset"]}
    result = deaplab.run(make_config(problem, representation, runs=1), out="out", workers=1)
    assert result.record()["success"]
    assert result.predict([[1.0]]).tolist() == [8]
    run_cli("export", "out", "--to", "python", "--out", "model.py")
    assert float(subprocess.check_output([sys.executable, "model.py"], input="x\n2\n", text=True)) == 9


def test_plugins_share_the_context_of_their_run(write_plugin):
    write_plugin("""
        def compute_error(program, context, level):
            context.state["calls"].append((context.run_index, context.variant, context.generation, context.level))
            assert level == context.level
            return 0

        def prepare_state(toolbox, context, name):
            context.state[name] = []

        def mutate_individual(individual, context):
            context.state["mutation"] = context.level_changed, context.evaluation_count, len(context.population)
            return (individual,)
    """)
    problem = make_custom_problem(levels=["a", "b"], evaluations_per_cycle=9)
    representation = {"type": "cgp", "mutation": "mine.py:mutate_individual"}
    config = make_config(problem, representation, 2, toolbox={"type": "mine.py:prepare_state", "name": "calls"})
    experiment = build_experiment(config)
    run_to_completion(experiment, 0)
    state = run_to_completion(experiment, 1).context.state
    assert state["calls"][:10] == [(1, "default", 0, "a")] * 5 + [(1, "default", 1, "a")] * 4 + [(1, "default", 2, "b")]
    assert state["mutation"] == (True, 13, 1)


def test_evaluations_by_an_operator_count_against_the_budget(write_plugin):
    write_plugin("""
        def mutate_individual(individual, context):
            context.toolbox.evaluate(individual)
            return context.evaluate_batch([individual])
    """)
    config = make_operator_config("mutate", "mine.py:mutate_individual") | {"stop": {"evaluations": 210}}
    record = run_to_completion(build_experiment(config)).build_record()
    assert (record["generations"], record["evaluations"], record["stopped_by"]) == (3, 21 + 3 * 63, "evaluations")


@pytest.mark.parametrize(
    ("source", "problem", "message"),
    [
        (
            "def compute_error(p, bound): ...",
            {"fitness": {"type": "mine.py:compute_error", "buond": 1}},
            "no parameter 'buond'.*bound",
        ),
        ("def compute_error(p): ...", {"fitness": {"bound": 1}}, "problem.fitness has options but no function"),
        (
            "def compute_error(p): ...",
            {"fitness": {"type": "other.py:compute_error", "bound": 1}},
            "other.py', which is not a file",
        ),
        ("@njit\ndef compute_error(p, context): ...", {}, "remove @njit"),
        (
            "def compute_error(p): ...\ndef negate_value(a, context): ...",
            {"primitives": ["mine.py:negate_value"]},
            "a primitive cannot take `context`",
        ),
        (
            "def compute_error(p, context): context.evaluate_batch([])",
            {},
            "line 2: a fitness cannot evaluate individuals",
        ),
        (
            "def compute_error(p, context): context.state['rng'] = random.Random()",
            {},
            r"line 2: context.state\['rng'\] has",
        ),
        (
            "def compute_error(p, context): context.state.setdefault('seen', []).append(p); return 0",
            {},
            r"state\['seen'\]\[0\]",
        ),
    ],
)
def test_mistake_is_reported_before_the_study_starts(write_plugin, source, problem, message):
    write_plugin(source)
    with pytest.raises(InputError, match=message):
        build_experiment(make_config(make_custom_problem(**problem))).run_smoke_test()


def test_run_is_freed_without_the_garbage_collector():
    experiment = build_experiment(make_config(ANT, observers=["diversity"]))
    run_to_completion(experiment)  # compiling leaves tracebacks that refer to the run
    gc.disable()
    try:
        reference = weakref.ref(run_to_completion(experiment).population)
        assert reference() is None
    finally:
        gc.enable()


def test_functions_in_memory_take_options_and_context(tmp_path):
    config = make_config(
        make_custom_problem(fitness={"type": lambda program, offset: offset, "offset": 3}),
        search=lambda context: context.evaluate_batch(context.toolbox.population(n=2)),
        observers=[{"type": lambda context, scale: {"scaled": scale * context.generation}, "scale": 2}],
    )
    history = deaplab.run(config, out=tmp_path, workers=1).history().iloc[-1]
    assert (history.best, history.evaluations, history.scaled) == (3, 22, 20)


@pytest.mark.parametrize(
    ("source", "expected_pattern"),
    [
        (
            "def select_parents(individuals, k, context): context.size = 3",
            r"context.size cannot .* context.state\['size'\]",
        ),
        ("def select_parents(individuals, k, context): context._size = 3", "context._size cannot be assigned"),
        ("def select_parents(individuals, k, ctx): pass", "needs ctx; .* a parameter named `context`"),
        ("def select_parents(individuals, k): pass", r"must return k=\d+ .* but returned None"),
        ("def select_parents(individuals, k): return individuals[:1]", "but returned 1$"),
        ("def select_parents(individuals, k): return range(k)", "but item 0 is 0$"),
        ("import copy\ndef select_parents(individuals, k): return copy.deepcopy(individuals[:k])", "item 0 is a copy"),
    ],
)
def test_invalid_selection_is_rejected_with_its_cause(write_plugin, source, expected_pattern):
    write_plugin(source)
    config = {
        "problem": "ant",
        "search": {"type": "generational", "population": 10, "selection": "mine.py:select_parents"},
    }
    with pytest.raises(InputError, match=expected_pattern):
        deaplab.run(config, ["runs=1", "stop.generations=2", "report=false"], out="out", workers=1)


@pytest.mark.parametrize(
    "search", [{"type": "generational", "selection": "select_annealed"}, {"type": "nsga2", "selection": "lexicase"}]
)
def test_setting_error_gives_the_plugin_syntax(search):
    with pytest.raises(InputError, match=r"or a plugin as file\.py:function"):
        load_study({"problem": "ant", "search": search})


def test_selection_plugin_reads_case_errors(write_plugin):
    write_plugin(
        "def select_parents(individuals, k, context):\n"
        "    best = max(individuals, key=lambda individual: individual.fitness)\n"
        "    context.state['ratio'] = best.details.errors.sum() / best.fitness.values[0]\n"
        "    return individuals[:k]\n"
        "def get_state(context): return dict(context.state)"
    )
    search = {
        "type": "generational",
        "population": 10,
        "selection": {"type": "mine.py:select_parents", "case_errors": True},
    }
    config = {
        "problem": {"type": "regression", "benchmark": "nguyen7"},
        "search": search,
        "observers": ["mine.py:get_state"],
    }
    result = deaplab.run(config, ["runs=1", "stop.generations=2", "report=false"], out="out", workers=1)
    assert list(result.history().ratio.dropna()) == pytest.approx([1, 1])
