"""Searches and proportional selection on trees."""

import random

import numpy as np
import pytest
from deap import algorithms, tools
from tree_reference import PROBLEM_NAMES, create_problem, create_run, create_toolbox

from gp_base.errors import InputError
from gp_base.genomes.individual import restore_individual
from gp_base.rng import Rng
from gp_base.search.proportional import select_proportional

SEARCH_NAMES = ["one_plus_lambda", "mu_plus_lambda", "tournament", "proportional", "lexicase", "random"]


@pytest.mark.parametrize(
    ("problem_name", "search_name"),
    [
        (problem_name, search_name)
        for problem_name in PROBLEM_NAMES
        for search_name in SEARCH_NAMES
        if problem_name != "custom" or search_name not in ("lexicase", "proportional")
    ],
)
def test_compiled_search_matches_the_reference_and_the_deap_operators(problem_name, search_name):
    problem, genome, compute_fitness = create_problem(problem_name)
    compiled_run = create_run(problem, genome, search_name)[0]()
    compiled_run.run_to_end()
    assert not compiled_run.toolbox_adapter.calls_python
    assert compiled_run.get_best().fitness.values[0] == pytest.approx(compute_fitness(compiled_run.get_best()))

    build_run, toolbox = create_run(problem, genome, search_name)
    for name in "individual", "mate", "mutate", "evaluate":
        toolbox.decorate(name, lambda function: lambda *args, **kwargs: function(*args, **kwargs))
    python_run = build_run()
    python_run.run_to_end()
    assert python_run.toolbox_adapter.calls_python
    assert python_run.get_best() == compiled_run.get_best()
    np.testing.assert_equal(python_run.get_history(), compiled_run.get_history())


def test_ea_simple_improves_the_ant():
    problem, genome, compute_fitness = create_problem("ant")
    toolbox = create_toolbox(problem, genome, Rng(3))
    toolbox.register("select", tools.selTournament, tournsize=4)
    population = toolbox.population(60)
    initial_mean = np.mean([compute_fitness(individual) for individual in population])
    random.seed(3)
    population, _ = algorithms.eaSimple(population, toolbox, 0.9, 0.1, 8, verbose=False)
    fitnesses = [individual.fitness.values[0] for individual in population]
    assert fitnesses == [compute_fitness(individual) for individual in population]
    assert np.mean(fitnesses) < initial_mean - 10


@pytest.mark.parametrize(
    ("costs", "weights"),
    [([np.inf, 0, 1, np.nan, 3, np.inf], [0, 4, 2, 0, 1, 0]), ([np.inf] * 3, [1] * 3), ([5], [1])],
)
def test_proportional_selection_follows_adjusted_fitness(costs, weights):
    individuals = [restore_individual([index], cost, False) for index, cost in enumerate(costs)]
    counts = np.bincount(
        [genes[0] for genes in select_proportional(individuals, 20_000, rng=Rng(10))], None, len(costs)
    )
    np.testing.assert_allclose(counts / 20_000, np.divide(weights, sum(weights)), rtol=0.06)


@pytest.mark.parametrize(("fitness", "maximise"), [(-0.5, False), (0.5, True)])
def test_proportional_selection_rejects_a_negative_cost(fitness, maximise):
    with pytest.raises(InputError, match="fitness >= 0"):
        select_proportional([restore_individual([0], fitness, maximise)], 1, rng=Rng(0))
