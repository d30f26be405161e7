"""A recursive interpreter of tree genes, which shares no code with the kernels, and problems that it evaluates."""

import operator
from functools import partial

import numpy as np
import reference_interpreters
from deap.base import Toolbox

from gp_base.data.truth_table import build_adder_table
from gp_base.problems.ant import AntProblem
from gp_base.problems.circuit import CircuitProblem
from gp_base.problems.custom import CustomProblem
from gp_base.problems.regression import Cases, RegressionProblem, Split
from gp_base.problems.trail import load_trail
from gp_base.programs.language import ANT_LANGUAGE, Language
from gp_base.rng import Rng
from gp_base.search.generational import GenerationalSearch
from gp_base.search.lexicase import select_lexicase
from gp_base.search.mu_plus_lambda import MuPlusLambdaSearch
from gp_base.search.proportional import select_proportional
from gp_base.search.random_search import RandomSearch
from gp_base.search.run import Run, TerminationCriteria
from gp_base.search.selection import select_survivors, select_tournament
from gp_base.search.toolbox_adapter import create_population
from tree_deap import TreeSpace, create_ramped_individual, evaluate, mate_subtree, mutate_subtree

TRAIL = load_trail("santafe")
ANT_SYMBOLS = [("if_food", 2), ("prog2", 2), ("prog3", 3), ("move", 0), ("left", 0), ("right", 0)]
IF_FOOD, PROG2, PROG3, MOVE, LEFT, RIGHT = range(6)
ARITHMETIC_FUNCTIONS = {
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "neg": (operator.neg, 1),
    "where": (lambda condition, a, b: np.where(condition != 0, a, b), 3),
}
ARITHMETIC = Language("arithmetic", ("a", "b"), ("u", "v", "w"))
INPUTS = np.random.default_rng(0).uniform(-1, 1, (2, 19))
TARGETS = (np.arange(19) % 3 == np.arange(3)[:, None]).astype(float)
CIRCUIT = build_adder_table(1)


def parse_trees(genes, symbols):
    """Return the trees as nested (symbol, *children) tuples. `symbols` has (symbol, arity) for each gene value."""
    remaining_genes = iter(genes)

    def parse_node(gene):
        symbol, arity = symbols[gene]
        return symbol, *[parse_node(next(remaining_genes)) for _ in range(arity)]

    return [parse_node(gene) for gene in remaining_genes]


def parse_ant_tree(genes):
    (tree,) = parse_trees(genes, ANT_SYMBOLS)
    return tree


def interpret_tree(tree):
    symbol, *children = tree
    return symbol(*map(interpret_tree, children)) if children else symbol


def compute_ant_fitness(genes):
    ant = reference_interpreters.Ant(TRAIL, 200)

    def execute_node(tree):
        name, *children = tree
        if name == "if_food":
            children = [children[ant.get_cell_ahead() not in ant.food]]
        elif not children:
            ant.execute_action({"move": 0, "left": -1, "right": 1}[name])
        for child in children:
            execute_node(child)

    return ant.run_program(partial(execute_node, parse_ant_tree(genes)))


ARITHMETIC_SYMBOLS = [
    *ARITHMETIC_FUNCTIONS.values(),
    *((value, 0) for value in [*INPUTS, 0.0, 0.5, *(np.arange(-10_000, 10_001) / 10_000)]),
]


def compute_outputs(genes):
    return np.array([np.broadcast_to(interpret_tree(tree), 19) for tree in parse_trees(genes, ARITHMETIC_SYMBOLS)])


def compute_circuit_fitness(genes):
    inputs, outputs = (words[:, 0].tolist() for words in (CIRCUIT.inputs, CIRCUIT.outputs))
    gates = [
        (lambda a, b: a & ~b, 2),
        (operator.invert, 1),
        (lambda condition, a, b: condition & a | ~condition & b, 3),
    ]
    trees = parse_trees(genes, gates + [(word, 0) for word in [*inputs, 0, -1]])
    differences = (interpret_tree(tree) ^ output for tree, output in zip(trees, outputs, strict=True))
    return sum((word & (2**CIRCUIT.rows - 1)).bit_count() for word in differences)


def create_problem(name):
    """Return a problem, its tree space and a reference fitness function of the genes."""
    if name == "ant":
        return AntProblem(TRAIL, 200), TreeSpace(ANT_LANGUAGE), compute_ant_fitness
    if name == "circuit":
        problem = CircuitProblem(CIRCUIT)
        genome = TreeSpace(problem.language, functions=["andn", "not", "if"], constants=[0, 1])
        return problem, genome, compute_circuit_fitness
    genome = TreeSpace(ARITHMETIC, functions=list(ARITHMETIC_FUNCTIONS), constants=[0, 0.5], constant_range=[-1, 1])
    if name == "custom":
        problem = CustomProblem(lambda program: sum(program(*INPUTS[:, 0])), ARITHMETIC, maximise=True)
        return problem, genome, lambda genes: compute_outputs(genes)[:, 0].sum()
    data = Split(Cases(INPUTS, TARGETS))
    if name == "classification":
        problem = RegressionProblem(ARITHMETIC, data, loss="error_rate", classifies=True)
        return problem, genome, lambda genes: np.mean(compute_outputs(genes).argmax(0) != TARGETS.argmax(0))
    return RegressionProblem(ARITHMETIC, data), genome, lambda genes: np.mean((compute_outputs(genes) - TARGETS) ** 2)


def create_toolbox(problem, genome, rng, per_case=False):
    toolbox = Toolbox()
    toolbox.register("individual", create_ramped_individual, genome=genome, rng=rng, maximise=problem.maximise)
    toolbox.register("population", create_population, toolbox=toolbox)
    toolbox.register("mate", mate_subtree, genome=genome, rng=rng)
    toolbox.register("mutate", mutate_subtree, genome=genome, rng=rng, rate=0.5)
    toolbox.register("evaluate", evaluate, genome=genome, problem=problem, per_case=per_case)
    toolbox.register("select", select_proportional, rng=rng)
    return toolbox


def create_run(problem, genome, search_name):
    rng = Rng(1)
    per_case = search_name == "lexicase"
    toolbox = create_toolbox(problem, genome, rng, per_case)
    search, select = {
        "one_plus_lambda": (MuPlusLambdaSearch(1, 4), select_survivors),
        "mu_plus_lambda": (MuPlusLambdaSearch(3, 6), select_survivors),
        "tournament": (GenerationalSearch(21, 2, 0.9), select_tournament),
        "proportional": (GenerationalSearch(20, 0, 0.9), select_proportional),
        "lexicase": (GenerationalSearch(20, 0, 0.9), partial(select_lexicase, cases=problem.case_count)),
        "random": (RandomSearch(), select_survivors),
    }[search_name]
    toolbox.register("select", select, rng=rng)
    return partial(
        Run, search, toolbox, genome, problem, rng, TerminationCriteria(15, when_solved=False), per_case=per_case
    ), toolbox


PROBLEM_NAMES = ["ant", "regression", "classification", "circuit", "custom"]
