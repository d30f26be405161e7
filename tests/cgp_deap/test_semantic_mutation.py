import numpy as np
import pytest
import reference_interpreters
from studies import build_experiment, get_comparable_record, resume_run, run_to_completion

import cgp_deap
from cgp_deap.semantic import simulation
from gp_base.data.truth_table import build_multiplier_table, build_packed_table, enumerate_inputs, pack_bits
from gp_base.errors import InputError
from gp_base.problems.circuit import CircuitProblem
from gp_base.programs.primitives import Primitive
from gp_base.rng import Rng

GATES = ["and", "or", "xor", "nand", "nor", "xnor"]


def build_semantic_experiment(function, bits, evaluations, *overrides, **problem):
    config = {
        "problem": {"type": "circuit", "function": function, "bits": bits} | problem,
        "representation": {"mutation": "semantic"},
        "stop": {"evaluations": evaluations},
    }
    return build_experiment(config, *overrides)


def evolve_with_deap_operators(problem, layout):
    """Return the text of a solution from a (1+1) loop. Each operator call validates the genes that it receives."""
    rng = Rng(1)
    parent = cgp_deap.random_individual(genome=layout, rng=rng)
    parent_fitness = np.inf
    for _ in range(5000):
        (child,) = cgp_deap.mutate_semantic(list(parent), genome=layout, problem=problem, rng=rng)
        (fitness,) = cgp_deap.evaluate(child, genome=layout, problem=problem)
        if fitness == 0:
            return cgp_deap.phenotype(child, layout)
        if fitness <= parent_fitness:
            parent, parent_fitness = child, fitness
    pytest.fail(f"{parent_fitness} bits are still wrong")


@pytest.mark.parametrize(
    ("functions", "options"),
    [
        (["nand"], {}),
        (["nor"], {"arity": 4}),
        (["if"], {"constants": [1, 0]}),
        (["and", "xor"], {"constants": [1]}),
        (["andn", "not"], {}),
    ],
)
def test_solves_a_table_with_dont_cares_in_any_complete_gate_set(functions, options):
    generator = np.random.default_rng(0)
    outputs, care = (pack_bits(generator.random((3, 50)) < density) for density in (0.5, 0.7))
    table = build_packed_table(50, enumerate_inputs(6), outputs, care)
    problem = CircuitProblem(table)
    layout = cgp_deap.Layout(problem.language, columns=400, functions=functions, outputs_from="anywhere", **options)
    assert not any(reference_interpreters.count_wrong_bits(evolve_with_deap_operators(problem, layout), table))


def test_solves_with_a_custom_gate():
    minority = Primitive("minority", 3, lambda a, b, c: a + b + c < 2, is_custom=True)
    problem = CircuitProblem(build_multiplier_table(2), (minority,))
    layout = cgp_deap.Layout(
        problem.language, columns=99, functions=["minority"], constants=[0], outputs_from="anywhere"
    )
    assert problem.evaluate_text(evolve_with_deap_operators(problem, layout)) == 0


@pytest.mark.parametrize(("function", "bits"), [("multiplier", 4), ("adder", 6), ("parity", 11), ("multiplexer", 3)])
def test_solves_large_circuits_with_default_settings(function, bits):
    assert run_to_completion(build_semantic_experiment(function, bits, 5000)).stopped_by == "solved"


@pytest.mark.parametrize(
    "overrides",
    [
        ["search={type: mu_plus_lambda, parents: 2, offspring: 3}", "representation.reorder=true"],
        ["search={type: generational, population: 10}"],
        ["search={type: generational, population: 10, selection: lexicase}"],
    ],
)
def test_solves_in_other_searches(overrides):
    experiment = build_semantic_experiment("multiplier", 2, 20_000, "representation.columns=100", *overrides)
    assert run_to_completion(experiment).stopped_by == "solved"


@pytest.mark.parametrize("functions", ["[and, xor]", "[not]"])
def test_runs_with_a_full_genome_or_an_incomplete_gate_set(functions):
    overrides = "representation.columns=5", f"representation.functions={functions}", "representation.constants=[]"
    record = run_to_completion(build_semantic_experiment("multiplier", 3, 500, *overrides)).build_record()
    assert (record["success"], record["evaluations"]) == (0, 500)


@pytest.mark.parametrize(("function", "bits", "minimum"), [("adder", 1, 5), ("multiplier", 2, 7), ("parity", 6, 5)])
def test_gate_count_reaches_the_known_minimum(function, bits, minimum):
    experiment = build_semantic_experiment(
        function, bits, 10_000, f"representation.functions={GATES}", secondary_objective="gate_count"
    )
    record = run_to_completion(experiment).build_record()
    assert (record["best_fitness"], record["metrics"]["gate_count"], record["success"]) == (minimum, minimum, 1)
    assert not any(reference_interpreters.count_wrong_bits(record["best_program"], experiment.problem.table))


@pytest.mark.parametrize("bound", [None, {"wce": 5}, {"mae": 1.5}, {"error_rate": 0.25}])
def test_every_child_of_a_correct_parent_is_correct_and_no_larger(bound):
    problem = {"secondary_objective": "gate_count", "error_bound": bound}
    experiment = build_semantic_experiment("multiplier", 3, 2000, "stop.when_solved=true", **problem)
    individual = run_to_completion(experiment).get_best()
    toolbox = experiment.toolbox()
    fitnesses = [toolbox.evaluate(individual)[0]]
    fitnesses += [toolbox.evaluate(toolbox.mutate(individual)[0])[0] for _ in range(1000)]
    assert fitnesses == sorted(fitnesses, reverse=True)
    assert fitnesses[-1] < fitnesses[0] < 1000


def test_minimises_when_the_window_omits_rows(monkeypatch):
    monkeypatch.setattr(simulation, "MAX_WINDOW_BLOCKS", 1)
    experiment = build_semantic_experiment("adder", 5, 6000, secondary_objective="gate_count")
    run = run_to_completion(experiment)
    sizes = run.get_history()["best_so_far"]
    assert experiment.problem.is_solution(run.build_record()["best_program"])
    assert sizes[-1] < sizes[sizes < 1000][0]


@pytest.mark.parametrize(
    ("function", "bits", "problem"),
    [("adder", 6, {}), ("multiplier", 3, {"secondary_objective": "gate_count", "error_bound": {"wce": 3}})],
)
def test_resumed_and_reused_runs_are_identical(function, bits, problem):
    expected = get_comparable_record(run_to_completion(build_semantic_experiment(function, bits, 2000, **problem)))
    experiment = build_semantic_experiment(function, bits, 2000, **problem)
    run = experiment.start_run(0)
    while not run.finished:
        run.loop(run.population, run.evolution_state, 150)
        run = resume_run(experiment, run)
    assert get_comparable_record(run) == expected
    run = experiment.start_run(0, reusing=run_to_completion(experiment, 1))
    run.run_to_end()
    assert get_comparable_record(run) == expected


@pytest.mark.parametrize("override", ["rows=2", "levels_back=10", "outputs_from=last_node"])
def test_config_rejects_restricted_connections(override):
    with pytest.raises(InputError, match=f"{override.partition('=')[0]} must be left at its default"):
        build_semantic_experiment("parity", 3, 10, f"representation.{override}")


def test_rejects_other_problems_and_layouts():
    with pytest.raises(InputError, match="needs a problem of type circuit"):
        build_experiment({"problem": {"type": "ant"}, "representation": {"mutation": "semantic"}})
    problem = CircuitProblem(build_multiplier_table(2))
    layout = cgp_deap.Layout(problem.language, columns=10)
    with pytest.raises(InputError, match="outputs_from='anywhere'"):
        cgp_deap.mutate_semantic(
            cgp_deap.random_individual(genome=layout, rng=Rng(1)), genome=layout, problem=problem, rng=Rng(1)
        )
