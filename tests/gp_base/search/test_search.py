import itertools
import math
from collections import Counter
from statistics import median_low

import numpy as np
import pytest
import reference_interpreters
from commands import CHECKOUT
from studies import build_experiment, get_comparable_record, resume_run, run_to_completion

from gp_base.data.truth_table import build_adder_table
from gp_base.errors import InputError
from gp_base.genomes.individual import Details, get_individual, restore_individual
from gp_base.problems.custom import CustomProblem
from gp_base.rng import Rng
from gp_base.search import run as run_module
from gp_base.search.deviations import compute_deviations
from gp_base.search.lexicase import select_lexicase
from gp_base.search.selection import select_survivors, select_tournament

PROBLEMS = {
    "ant": {"type": "ant", "energy": 100},
    "dynamic ant": {"type": "ant", "trail": "dynamic_ant", "energy": [20, 60, 42], "evaluations_per_cycle": 50},
    "regression": {"type": "regression", "benchmark": "nguyen7"},
    "circuit": {"type": "circuit", "function": "adder", "bits": 2},
    "classification": {
        "type": "classification",
        "data": str(CHECKOUT / "configs/data/synthetic_rings.csv"),
        "target": "ring",
        "linear_scaling": False,
    },
    "custom": {"type": "custom", "fitness": f"{CHECKOUT}/tests/custom_fitness.py:compute_distance_from_pi"},
}
SEARCHES = {
    "1+λ": {"type": "one_plus_lambda"},
    "μ+λ": {"type": "mu_plus_lambda", "parents": 3, "offspring": 7, "prefer_smaller": True},
    "generational": {"type": "generational", "population": 21, "elites": 2},
    "lexicase": {"type": "generational", "population": 20, "elites": 0, "selection": "lexicase"},
    "random": {"type": "random_search"},
}
COMBINATIONS = pytest.mark.parametrize(
    ("problem", "representation", "search"),
    [
        (problem, representation, search)
        for problem, representation, search in itertools.product(PROBLEMS, ["cgp", "ge"], SEARCHES)
        if (problem, search) != ("custom", "lexicase")  # it has no separate cases, and is rejected
    ],
)


def build_combination(problem, representation, search):
    config = {"problem": PROBLEMS[problem], "representation": {"type": representation}, "search": SEARCHES[search]}
    return build_experiment(config | {"stop": {"evaluations": 600}})


def compute_reference_fitness(problem, text, level_index):
    if problem.language.domain == "ant":
        ant = problem.problems[level_index] if len(problem.levels) > 1 else problem
        return reference_interpreters.count_remaining_food(text, ant.trail, problem.levels[level_index])
    if problem.language.domain == "logic":
        return sum(reference_interpreters.count_wrong_bits(text, build_adder_table(2)))
    if isinstance(problem, CustomProblem):
        return pytest.approx(
            abs(reference_interpreters.evaluate_arithmetic(text, "x", np.array([[0.5]])).item() - 3.14159)
        )
    inputs, targets, _ = problem.split.train
    errors = reference_interpreters.evaluate_arithmetic(text, problem.language.identifiers, inputs) - targets
    return pytest.approx(np.mean(errors**2) if problem.classifies else np.abs(errors).sum())


@COMBINATIONS
def test_reported_fitness_matches_reference_within_budget(problem, representation, search):
    run = run_to_completion(build_combination(problem, representation, search))
    record = run.build_record()
    history = run.get_history()
    assert record["best_fitness"] == compute_reference_fitness(
        run.problem, record["best_program"], run.problem.problem_state.level_index
    )
    assert record["best_fitness"] == history["best" if problem == "dynamic ant" else "best_so_far"][-1]
    assert 600 - 21 < record["evaluations"] == history["evaluations"][-1] <= 600
    for level_index, level in enumerate(record.get("levels", [])):
        assert level["fitness"] == compute_reference_fitness(run.problem, level["program"], level_index)


@COMBINATIONS
def test_checkpoint_after_every_slice_gives_identical_run(problem, representation, search, monkeypatch):
    expected = get_comparable_record(run_to_completion(build_combination(problem, representation, search)))
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    experiment = build_combination(problem, representation, search)
    run = experiment.start_run(0)
    for _ in range(12):
        run.advance_slice()
        run = resume_run(experiment, run)
    monkeypatch.undo()
    run.run_to_end()
    assert get_comparable_record(run) == expected


@COMBINATIONS
def test_reused_run_equals_new_run(problem, representation, search):
    experiment = build_combination(problem, representation, search)
    fresh = get_comparable_record(run_to_completion(experiment, 1))
    run = experiment.start_run(1, reusing=run_to_completion(experiment, 0))
    run.run_to_end()
    assert get_comparable_record(run) == fresh


@pytest.mark.parametrize("columns", [10, 21, 60])
@pytest.mark.parametrize("selection", ["tournament", "lexicase"])
def test_inherited_fitness_equals_reevaluation_after_crossover(columns, selection, monkeypatch):
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    size = f"representation.columns={columns}"
    experiment = build_experiment("sextic", size, "stop.generations=150", f"search.selection={selection}")
    run = experiment.start_run(0)
    evaluate = run.toolbox_adapter.toolbox.evaluate
    while not run.finished:
        run.advance_slice()
        for row in np.arange(10) + run.evolution_state.generation % 2 * 11:
            individual = get_individual(run.population, row, maximise=False)
            details = individual.details
            assert individual.fitness.values == evaluate(individual)
            np.testing.assert_equal(details, individual.details)


@pytest.mark.parametrize("representation", ["cgp", "ge"])
@pytest.mark.parametrize("search", ["1+λ", "μ+λ", "generational"])
def test_level_change_invalidates_fitness(representation, search, monkeypatch):
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    experiment = build_combination("dynamic ant", representation, search)
    run = experiment.start_run(0)
    size = experiment.search.size
    level_indices = []
    while not run.finished:
        run.advance_slice()
        level_indices.append(level_index := run.problem.problem_state.level_index)
        start_row = run.evolution_state.generation % 2 * (size + 1) if search == "generational" else 0
        for row in (
            range(start_row, start_row + getattr(experiment.search, "parent_count", size))
            if level_indices[-2:-1] != [level_index]
            else ()
        ):
            individual = get_individual(run.population, row, maximise=False)
            text = experiment.format_phenotype(individual)
            assert individual.fitness.values[0] == (
                compute_reference_fitness(run.problem, text, level_index) if text else math.inf
            )
    assert [level_index for level_index, _ in itertools.groupby(level_indices)][:4] == [0, 1, 2, 0]


def test_dynamic_ant_schedule_matches_paper():
    history = run_to_completion(build_experiment("dynamic_ant_2500")).get_history()
    assert history["generation"].tolist() == list(range(200))
    assert history["level"].tolist() == np.repeat([20, 42, 60, 100, 140] * 8, 5).tolist()
    assert 0.5 < history["invalid"][0] / 500 < 0.68


def test_when_solved_controls_termination():
    solved = run_to_completion(build_experiment("circuit")).build_record()
    longer = run_to_completion(
        build_experiment("circuit", "stop.when_solved=false", f"stop.generations={solved['generations'] + 50}")
    )
    assert (solved["stopped_by"], solved["evaluations"]) == ("solved", 5 + 4 * solved["generations"])
    assert [longer.build_record()[key] for key in ("success", "solved_generation", "generations", "stopped_by")] == [
        True,
        solved["generations"],
        solved["generations"] + 50,
        "generations",
    ]


def test_time_limit_sets_stopped_by():
    run = run_to_completion(build_experiment({"problem": {"type": "ant", "energy": 5}, "stop": {"seconds": 0.01}}))
    assert run.build_record()["stopped_by"] == "seconds"


def test_only_neutral_search_accepts_equal_children():
    neutral, strict = (
        run_to_completion(build_experiment(name, "stop.generations=300")).build_record()["metrics"]
        for name in ("santafe_neutral", "santafe_non_neutral")
    )
    assert (
        neutral["neutral_kept"] + neutral["neutral_changed"] > 0 == strict["neutral_kept"] + strict["neutral_changed"]
    )


@pytest.mark.parametrize("newer", [False, True])
def test_newer_elites_breaks_ties(newer):
    config = {"problem": {"type": "ant", "energy": 1}, "search": {"type": "generational", "newer_elites": newer}}
    run = run_to_completion(build_experiment(config, "stop.generations=4"))
    assert (run.population.genes[0][: len(run.get_best())].tolist() != run.get_best().tolist()) == newer


def make_candidates(*fitnesses, **details):
    individuals = [restore_individual([index], fitness, maximise=False) for index, fitness in enumerate(fitnesses)]
    for index, individual in enumerate(individuals):
        individual.details = Details(**{name: values[index] for name, values in details.items()})
    return individuals


def approximate_frequencies(selected, count):
    counts = Counter(individual[0] for individual in selected)
    return pytest.approx([counts[index] / len(selected) for index in range(count)], abs=0.04)


@pytest.mark.parametrize(("size", "probability", "fitter_frequency"), [(2, 1.0, 0.75), (2, 0.7, 0.6), (3, 1.0, 0.875)])
def test_tournament_selection_frequencies(size, probability, fitter_frequency):
    selected = select_tournament(make_candidates(1, 2), 4000, rng=Rng(1), size=size, probability=probability)
    assert approximate_frequencies(selected, 2) == [fitter_frequency, 1 - fitter_frequency]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.5, 0, 0.5]),
        ({"neutral": False}, [1, 0, 0, 0]),
        ({"parent_in_ties": True}, [1 / 3, 1 / 3, 0, 1 / 3]),
        ({"prefer_smaller": True}, [0, 0, 0, 1]),
    ],
)
def test_survivor_selection_breaks_ties(options, expected):
    family = make_candidates(5, 5, 6, 5, size=[3, 4, 1, 3])
    rng = Rng(1)
    assert (
        approximate_frequencies([select_survivors(family, 1, rng=rng, **options)[0] for _ in range(1500)], 4)
        == expected
    )


def test_survivors_are_the_best_in_order():
    fitnesses = np.random.default_rng(1).permutation(50).tolist()
    assert [
        survivor.fitness.values[0] for survivor in select_survivors(make_candidates(*fitnesses), 13, rng=Rng(1))
    ] == list(range(13))


@pytest.mark.parametrize(("epsilon", "expected"), [(False, [0.25, 0.25, 0.5, 0, 0]), (True, [0, 0, 0, 1, 0])])
def test_lexicase_selection_frequencies(epsilon, expected):
    errors = np.array([[0, 9], [0, 9], [9, 0], [0.1, 0.1], [2, 2]])
    selected = select_lexicase(
        make_candidates(*errors.sum(axis=1), errors=errors), 3000, rng=Rng(1), cases=2, epsilon=epsilon
    )
    assert approximate_frequencies(selected, 5) == expected


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 16, 17, 100, 257])
def test_median_absolute_deviations(rows):
    generator = np.random.default_rng(rows)
    errors = generator.normal(size=(rows + 2, 11)).round(1)
    errors[generator.random(errors.shape) < 0.2] = np.inf
    errors[:, 3] = np.inf
    deviations = np.full(11, np.nan)
    for case in 5, 10:
        compute_deviations(errors, 2, rows + 2, case, deviations, np.zeros(8 * rows))
    for column, deviation in zip(errors[2:].T, deviations, strict=True):
        finite = column[column < np.inf].tolist() or [0]
        assert deviation == median_low(abs(value - median_low(finite)) for value in finite)


def test_epsilon_lexicase_matches_enumeration_of_case_orders():
    generator = np.random.default_rng(3)
    errors = generator.integers(0, 6, (4, 4)).repeat(2, axis=0) + generator.uniform(0, 0.9, (8, 4))  # close pairs
    tolerances = [median_low(abs(column - median_low(column))) for column in errors.T]
    expected = np.zeros(8)
    tie_count = 0
    for order in itertools.permutations(range(4)):
        candidates = np.arange(8)
        for case in order:
            candidates = candidates[errors[candidates, case] <= errors[candidates, case].min() + tolerances[case]]
        expected[candidates] += 1 / len(candidates) / 24
        tie_count += len(candidates) > 1
    selected = select_lexicase(
        make_candidates(*errors.sum(axis=1), errors=errors), 4000, rng=Rng(1), cases=4, epsilon=True
    )
    assert tie_count > 0 and approximate_frequencies(selected, 8) == expected.tolist()


def test_lexicase_rejects_a_problem_without_case_count():
    experiment = build_combination("circuit", "cgp", "lexicase")
    experiment.problem.case_count = 0
    with pytest.raises(InputError, match=r"CircuitProblem\.case_count is 0"):
        experiment.start_run(0)
