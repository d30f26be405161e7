"""Observers and the `history` settings."""

import numpy as np
import pytest
from plugin_studies import ANT, CGP, GE, GENERATIONAL, make_config, make_custom_problem, make_formula_problem
from studies import build_experiment, get_comparable_record, run_to_completion

import deaplab
from deaplab.study import load_study
from gp_base.errors import InputError
from gp_base.evaluation.redundancy import FunctionalRedundancy
from gp_base.programs.reader import read_program

PLUGINS = """
    def mutate_individual(individual, context):
        context.state["calls"] = context.state.get("calls", 0) + 1
        if random.random() + np.random.rand() < 1 or context.state["calls"] % 3 == 0:
            individual[:] = context.toolbox.individual()
        return (individual,)

    def run_generation(context):
        parents = context.population or context.toolbox.population(n=3)
        children = [context.toolbox.mutate(context.toolbox.clone(parent))[0] for parent in parents]
        return context.toolbox.select(context.population + context.evaluate_batch(children), 3)

    def modify_run_state(context):
        context.state["calls"] = random.randrange(9) + np.random.randint(9)
        for individual in context.population:
            individual[:] = context.toolbox.individual()
        return {"drawn": context.evaluate_batch(context.population)[0].fitness.values[0] + context.state["calls"]}
"""


@pytest.mark.parametrize(
    "representation", [CGP, GE, {"type": "tree"}, CGP | {"mutation": "mine.py:mutate_individual"}], ids=str
)
@pytest.mark.parametrize("search", ["one_plus_lambda", GENERATIONAL, "nsga2", "mine.py:run_generation"], ids=str)
def test_observing_never_changes_a_run(write_plugin, representation, search):
    write_plugin(PLUGINS)
    config = make_config(ANT, representation, 6, search=search)
    expected = get_comparable_record(run_to_completion(build_experiment(config)))
    config["observers"] = ["diversity", "redundancy", "mine.py:modify_run_state"]
    observed = get_comparable_record(run_to_completion(build_experiment(config)))
    assert {key: observed.pop(key) for key in expected} == expected
    assert {"history.drawn", "history.genome_diversity", "history.functional_redundancy"} <= observed.keys()


def test_diversity_counts_distinct_values():
    programs = ["x + x", "x + x", "x + (x + (x - x))", "x * x"]
    sources = [{"program": program} for program in programs]
    search = GENERATIONAL | {"population": 5}
    config = make_config(make_formula_problem(), CGP, 0, search=search, observers="diversity")
    experiment = build_experiment(config | {"initial_population": [*sources, sources[-1]]})
    experiment.seed_genomes[-1][3 * 3 + 2] ^= 1  # the function of an inactive node
    history = run_to_completion(experiment).get_history()
    assert [history[f"{name}_diversity"][0] for name in ("genome", "phenotype", "fitness")] == [4 / 5, 3 / 5, 2 / 5]


def test_redundancy_of_a_known_cgp_genome():
    program = "if_food(move, if_food(prog3(left, left, left), prog2(right, move)))"  # the inner test is always false
    config = make_config(ANT, CGP | {"columns": 16}, 0, search="random_search", observers="redundancy")
    history = run_to_completion(build_experiment(config | {"initial_population": {"program": program}})).get_history()
    assert history["node_redundancy"][0] == 12 / 16
    assert history["input_redundancy"][0] == 3 / 12
    assert history["functional_redundancy"][0] == 2 / 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [("x", 0), ("x * x + 2", 0), ("(x + (x - x)) * x", 2 / 3), ("(x + 2) * (x + 2)", 1 / 3), ("x * 1 + 3", 1 / 2)],
)
def test_functional_redundancy_of_formulas(text, expected):
    problem = build_experiment(make_config(make_formula_problem())).problem
    assert FunctionalRedundancy(problem).measure_program(read_program(problem.language, text)) == expected


def test_study_stores_and_plots_columns_and_saves_populations(write_plugin):
    write_plugin("""
        def compute_columns(context, scale):
            assert context.variant == f"scale={scale}"
            return {"max_size": scale * max(each.details.size for each in context.population)}
    """)
    config = make_config(
        ANT, CGP, 25, search=GENERATIONAL, observers=["diversity", "mine.py:compute_columns"], report=True
    )
    config |= {"history": {"interval": 10, "save_population": True}, "sweep": {"observers.1.scale": [2]}}
    result = deaplab.run(config, out="out", workers=1)
    history = result.history().query("run == 1")
    population = result.get_population("scale=2", 1)
    problem = build_experiment(config).problem
    assert history.generation.tolist() == [0, 10, 20, 25]
    assert len(population) == 21
    assert [each.fitness.values[0] for each in population] == [
        problem.evaluate_text(each.program) for each in population
    ]
    assert np.mean([each.fitness.values[0] for each in population]) == pytest.approx(history["mean"].iloc[-1])
    assert (history.max_size >= 2 * history["size"]).all()
    assert "distinct" in result.variants[0].description["history_columns"]["genome_diversity"]["label"]
    for name in "max_size", "genome_diversity":
        assert list(result.directory.glob(f"report/figures/history_{name}.*"))
    assert deaplab.verify("out").mismatches == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def compute_columns(context): return 3", r"line 2 \(compute_columns\): an observer must return a dict"),
        ("def compute_columns(context): return {'a': 'b'}", "the column 'a' must be a number"),
        ("def compute_columns(context): return {'../a': 1}", "must consist of letters"),
        ("def compute_columns(context): return {'best': 1}", "already has a column 'best'"),
        ("def compute_columns(context): return {'genome_diversity': 1}", "already has a column 'genome_diversity'"),
        ("def compute_columns(population): return {}", "must have a parameter named `context`"),
    ],
)
def test_faulty_observer_is_rejected(write_plugin, source, message):
    write_plugin(source)
    with pytest.raises(InputError, match=message):
        build_experiment(make_config(ANT, observers=["diversity", "mine.py:compute_columns"])).run_smoke_test()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("observers=[diversity, redundency]", "observers.type is 'redundency'.*redundancy"),
        ("observers=[{type: diversity, rate: 1}]", "observers.rate is not a setting"),
        ("observers=[3]", "observers.type is '3'; choose from diversity, redundancy"),
        ("history.interval=1", "history.interval gives up to 10,000,000 records"),
    ],
)
def test_invalid_setting_is_rejected(override, message):
    with pytest.raises(InputError, match=message):
        load_study(make_config(ANT, generations=10**7), [override])


def test_redundancy_that_is_undefined_is_rejected(write_plugin):
    write_plugin("def compute_error(program): return 0")
    with pytest.raises(InputError, match="requires CGP, or a deterministic fitness"):
        build_experiment(make_config(make_custom_problem(), GE, observers="redundancy")).run_smoke_test()
