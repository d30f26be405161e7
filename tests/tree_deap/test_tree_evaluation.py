"""The fitness, text and cached evaluations of trees."""

import random
from functools import partial

import numpy as np
import pytest
from tree_reference import (
    ANT_SYMBOLS,
    IF_FOOD,
    LEFT,
    MOVE,
    PROBLEM_NAMES,
    PROG2,
    PROG3,
    RIGHT,
    TRAIL,
    compute_ant_fitness,
    create_problem,
    create_toolbox,
)

from gp_base.genomes.individual import Individual, get_genes, set_genes
from gp_base.genomes.operators import get_compiled_step
from gp_base.genomes.population import CHANGED, EVALUATED, Population
from gp_base.problems.ant import AntProblem
from gp_base.problems.custom import CustomProblem
from gp_base.programs.language import ANT_LANGUAGE
from gp_base.rng import Rng
from tree_deap import TreeSpace, create_ramped_individual, evaluate, format_phenotype, mate_subtree, mutate_subtree
from tree_deap.active_mask import MASK_BIT_COUNT


@pytest.mark.parametrize("problem_name", PROBLEM_NAMES)
def test_fitness_and_text_match_the_reference_interpreter(problem_name):
    problem, genome, compute_fitness = create_problem(problem_name)
    toolbox = create_toolbox(problem, genome, Rng(2))
    population = toolbox.population(40)
    population += [toolbox.mate(*map(toolbox.clone, population[index : index + 2]))[0] for index in range(39)]
    for individual in population * 2:  # the second pass reads the fitness cache
        expected = pytest.approx(compute_fitness(individual))
        assert toolbox.evaluate(individual)[0] == expected
        assert problem.evaluate_text(format_phenotype(individual, genome)) == expected


@pytest.mark.parametrize(("deterministic", "expected_call_count"), [(True, 2), (False, 4)])
def test_fitness_cache_evaluates_equal_trees_once(deterministic, expected_call_count):
    programs = []
    problem = CustomProblem(lambda program: programs.append(program) or 0.0, ANT_LANGUAGE, deterministic=deterministic)
    genome = TreeSpace(ANT_LANGUAGE, max_depth=50)
    for last_gene in LEFT, RIGHT, LEFT, RIGHT:
        evaluate([PROG2, MOVE] * 40 + [last_gene], genome=genome, problem=problem)
    assert len(programs) == expected_call_count


def test_ant_trees_that_differ_only_in_unreachable_nodes_share_a_phenotype_but_not_a_size():
    toolbox = create_toolbox(AntProblem(TRAIL), TreeSpace(ANT_LANGUAGE), Rng(0))
    pruned = Individual([IF_FOOD, PROG2, MOVE, MOVE, RIGHT])
    bloated = Individual([IF_FOOD, PROG2, IF_FOOD, MOVE, PROG2, LEFT, LEFT, MOVE, IF_FOOD, LEFT, RIGHT])
    assert toolbox.evaluate(pruned) == toolbox.evaluate(bloated)
    assert pruned.details.phenotype == bloated.details.phenotype
    assert (pruned.details.size, bloated.details.size) == (2, 5)


@pytest.mark.parametrize("function", [IF_FOOD, PROG2, PROG3])
def test_deep_ant_trees_match_the_reference_interpreter(function):
    toolbox = create_toolbox(AntProblem(TRAIL, 200), TreeSpace(ANT_LANGUAGE, max_depth=50), Rng(0))
    generator = random.Random(0)
    for depth in range(1, 45):  # crosses the capacity of the pruner's context stack
        leaves = generator.choices([MOVE, LEFT, RIGHT], k=depth * (ANT_SYMBOLS[function][1] - 1))
        genes = [IF_FOOD, IF_FOOD, *[function] * depth, MOVE, *leaves, LEFT, PROG2, RIGHT, MOVE]
        assert toolbox.evaluate(genes) == (compute_ant_fitness(genes),)


@pytest.mark.parametrize("variation", [mate_subtree, mutate_subtree])
def test_inherited_evaluation_equals_a_new_evaluation(variation):
    genome = TreeSpace(ANT_LANGUAGE, functions=["if_food", "if_food", "prog2", "prog3", "skip"])
    rng = Rng(11)
    population = Population(60, genome)
    for row in range(60):
        set_genes(population, row, create_ramped_individual(genome=genome, rng=rng, max_depth=10), genome)
    evaluate_rows = get_compiled_step(partial(evaluate, genome=genome, problem=AntProblem(TRAIL, 200)), genome)
    vary_rows = get_compiled_step(partial(variation, genome=genome, rng=rng), genome)
    evaluate_rows(population, 0, 60)
    inherited_lengths = []
    for _ in range(40):
        parent_lengths = population.lengths.copy()
        for _ in range(3):  # the later calls read masks that the earlier calls spliced
            vary_rows(population, 0, 60)
        is_inherited = population.metadata["status"] == EVALUATED
        inherited_metadata = population.metadata[is_inherited]
        inherited_lengths += population.lengths[is_inherited & (population.lengths != parent_lengths)].tolist()
        population.metadata["status"] = CHANGED
        evaluate_rows(population, 0, 60)
        np.testing.assert_equal(inherited_metadata, population.metadata[is_inherited])
    assert min(inherited_lengths) < 64 < MASK_BIT_COUNT < max(inherited_lengths)


def test_genes_from_a_user_operator_invalidate_the_mask():
    genome = TreeSpace(ANT_LANGUAGE)
    population = Population(1, genome)
    set_genes(population, 0, [IF_FOOD, IF_FOOD, MOVE, LEFT, RIGHT], genome)
    get_compiled_step(partial(evaluate, genome=genome, problem=AntProblem(TRAIL)), genome)(population, 0, 1)
    mutate_rows = get_compiled_step(partial(mutate_subtree, genome=genome, rng=Rng(12)), genome)
    parent = Individual([PROG2, PROG2, MOVE, LEFT, RIGHT])
    for _ in range(40):
        set_genes(population, 0, parent, genome)
        population.metadata["status"] = EVALUATED
        mutate_rows(population, 0, 1)
        assert (population.metadata["status"][0] == EVALUATED) == (get_genes(population, 0) == parent.tobytes())


def test_ant_trees_with_skip_match_their_text():
    problem = AntProblem(TRAIL)
    genome = TreeSpace(ANT_LANGUAGE, functions=["skip", "prog2", "if_food"])
    toolbox = create_toolbox(problem, genome, Rng(0))
    for individual in toolbox.population(100):
        assert toolbox.evaluate(individual) == (problem.evaluate_text(format_phenotype(individual, genome)),)
