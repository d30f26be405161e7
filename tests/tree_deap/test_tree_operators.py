"""Initialisation, variation and validation of trees."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from tree_reference import (
    ARITHMETIC,
    ARITHMETIC_FUNCTIONS,
    ARITHMETIC_SYMBOLS,
    IF_FOOD,
    LEFT,
    MOVE,
    PROG2,
    PROG3,
    RIGHT,
    TRAIL,
    create_run,
    parse_ant_tree,
    parse_trees,
)

from gp_base.errors import InputError
from gp_base.genomes.individual import Individual, get_genes, set_genes
from gp_base.genomes.operators import get_compiled_step
from gp_base.genomes.population import CHANGED, EVALUATED, Population
from gp_base.problems.ant import AntProblem
from gp_base.programs.language import ANT_LANGUAGE, Language
from gp_base.rng import Rng
from tree_deap import TreeSpace, create_ramped_individual, mate_subtree, mutate_subtree


def get_leaf_depths(tree):
    return [depth + 1 for child in tree[1:] for depth in get_leaf_depths(child)] or [1]


def count_nodes(tree):
    return 1 + sum(map(count_nodes, tree[1:]))


def iter_subtrees(tree, path=()):
    yield path, tree
    for index, child in enumerate(tree[1:], 1):
        yield from iter_subtrees(child, (*path, index))


def replace_subtree(tree, path, subtree):
    if not path:
        return subtree
    return *tree[: path[0]], replace_subtree(tree[path[0]], path[1:], subtree), *tree[path[0] + 1 :]


def test_ramped_initialisation_draws_every_depth_with_both_methods():
    genome = TreeSpace(ANT_LANGUAGE)
    rng = Rng(4)
    leaf_depths = [
        get_leaf_depths(parse_ant_tree(create_ramped_individual(genome=genome, rng=rng))) for _ in range(2000)
    ]
    assert {max(depths) for depths in leaf_depths} == {2, 3, 4, 5, 6}
    full_counts = Counter(depths[0] for depths in leaf_depths if len(set(depths)) == 1)
    for depth in 4, 5, 6:  # the grow method rarely produces a full tree of these depths
        assert full_counts[depth] == pytest.approx(200, abs=45)
    assert full_counts.total() < 1500


def test_initialisation_gives_each_output_a_function_root_within_max_nodes():
    genome = TreeSpace(ARITHMETIC, functions=list(ARITHMETIC_FUNCTIONS), max_nodes=14)
    rng = Rng(5)
    for _ in range(100):
        trees = parse_trees(create_ramped_individual(genome=genome, rng=rng), ARITHMETIC_SYMBOLS)
        assert [2 <= count_nodes(tree) <= 4 for tree in trees] == [True] * 3


def test_crossover_produces_exactly_the_subtree_exchanges_within_the_limits():
    genome = TreeSpace(ANT_LANGUAGE, max_depth=4, max_nodes=9)
    parents = [PROG2, IF_FOOD, MOVE, PROG2, LEFT, MOVE, RIGHT], [PROG3, LEFT, IF_FOOD, RIGHT, RIGHT, PROG2, MOVE, LEFT]
    tree_a, tree_b = map(parse_ant_tree, parents)

    def create_child(parent, path, subtree):
        child = replace_subtree(parent, path, subtree)
        return child if max(get_leaf_depths(child)) <= 4 and count_nodes(child) <= 9 else parent

    expected = {
        (create_child(tree_a, path_a, subtree_b), create_child(tree_b, path_b, subtree_a))
        for path_a, subtree_a in iter_subtrees(tree_a)
        for path_b, subtree_b in iter_subtrees(tree_b)
    }
    mate = partial(mate_subtree, genome=genome, rng=Rng(6))
    children = {tuple(map(Individual.tobytes, mate(*map(Individual, parents)))) for _ in range(20_000)}
    assert {tuple(parse_ant_tree(Individual(genes)) for genes in pair) for pair in children} == expected


def test_crossover_selects_a_function_node_with_probability_0_9():
    mate = partial(mate_subtree, genome=TreeSpace(ANT_LANGUAGE), rng=Rng(7))
    children = [mate(Individual([PROG3, LEFT, LEFT, LEFT]), Individual([MOVE]))[0] for _ in range(2000)]
    assert np.mean([len(child) == 1 for child in children]) == pytest.approx(0.9, abs=0.025)


def test_mutation_respects_rate_and_max_depth():
    mutate = partial(mutate_subtree, genome=TreeSpace(ANT_LANGUAGE), rng=Rng(8), max_depth=3)
    trees = [parse_ant_tree(*mutate(Individual([MOVE]), rate=0.3)) for _ in range(2000)]
    assert np.mean([tree != ("move",) for tree in trees]) == pytest.approx(0.3 * 5 / 6, abs=0.035)
    assert {max(get_leaf_depths(tree)) for tree in trees} == {1, 2, 3}


@pytest.mark.parametrize("variation", [mate_subtree, mutate_subtree])
def test_variation_reaches_the_limits_and_invalidates_only_changed_rows(variation):
    genome = TreeSpace(ARITHMETIC, functions=list(ARITHMETIC_FUNCTIONS), max_depth=6, max_nodes=20)
    rng = Rng(9)
    population = Population(40, genome)
    for row in range(40):
        set_genes(population, row, create_ramped_individual(genome=genome, rng=rng), genome)
    step = get_compiled_step(partial(variation, genome=genome, rng=rng), genome)
    statuses, depths, lengths = set(), set(), set()
    for _ in range(40):
        population.metadata["status"] = EVALUATED
        parents = [get_genes(population, row) for row in range(40)]
        step(population, 0, 40)
        for row, parent in enumerate(parents):
            child = Individual(get_genes(population, row))
            trees = parse_trees(child, ARITHMETIC_SYMBOLS)
            assert len(trees) == 3
            statuses.add((child.tobytes() == parent, population.metadata["status"][row]))
            depths.update(*map(get_leaf_depths, trees))
            lengths.add(len(child))
    assert statuses == {(True, EVALUATED), (False, CHANGED)}
    assert (max(depths), max(lengths)) == (6, 20)


@pytest.mark.parametrize(
    ("genes", "message"),
    [
        ([], "1 to max_nodes=8 genes; got 0"),
        ([MOVE] * 9, "1 to max_nodes=8 genes; got 9"),
        ([PROG2, MOVE, 6], "from 0 to 5; got 6"),
        ([-1], "from 0 to 5; got -1"),
        ([PROG3, MOVE], "2 subtree.* missing"),
        ([MOVE, PROG2, MOVE], "2 excess"),
        ([PROG2, MOVE] * 3 + [MOVE], "max_depth=3; got depth 4"),
    ],
)
def test_invalid_genes_from_a_user_operator_are_rejected(genes, message):
    genome = TreeSpace(ANT_LANGUAGE, max_depth=3, max_nodes=8)
    build_run, toolbox = create_run(AntProblem(TRAIL), genome, "one_plus_lambda")
    toolbox.register("individual", Individual, [MOVE])
    toolbox.register("mutate", lambda individual: (genes,))
    with pytest.raises(InputError, match=message):
        build_run().run_to_end()


@pytest.mark.parametrize(
    ("language", "settings", "message"),
    [
        (ANT_LANGUAGE, {"functions": ["skip"]}, "at least one function"),
        (Language("arithmetic", ()), {}, "at least one terminal"),
        (ANT_LANGUAGE, {"constants": [1]}, "constants must be empty"),
        (ANT_LANGUAGE, {"constant_range": [0, 1]}, "requires an arithmetic problem"),
        (Language("logic", ("a",)), {"constants": [2]}, "0 or 1"),
        (ARITHMETIC, {"constants": [np.nan]}, "finite"),
        (ARITHMETIC, {"constant_range": [1, 0]}, "low <= high"),
        (ARITHMETIC, {"max_depth": 1}, "max_depth must be at least 2"),
        (ARITHMETIC, {"max_nodes": 8}, "max_nodes must be from 9"),
        (ARITHMETIC, {"max_nodes": 10**12}, "max_nodes must be from 9"),
    ],
)
def test_invalid_tree_space_is_rejected(language, settings, message):
    with pytest.raises(InputError, match=message):
        TreeSpace(language, **settings)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (partial(create_ramped_individual, min_depth=1), "min_depth=1"),
        (partial(create_ramped_individual, max_depth=18), "max_depth=18"),
        (partial(mutate_subtree, [MOVE], rate=1.5), "rate from 0 to 1"),
        (partial(mutate_subtree, [MOVE], max_depth=0), "max_depth >= 1"),
    ],
)
def test_invalid_operator_settings_are_rejected(function, message):
    with pytest.raises(InputError, match=message):
        function(genome=TreeSpace(ANT_LANGUAGE), rng=Rng(0))
