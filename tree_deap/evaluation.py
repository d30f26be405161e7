"""Fitness evaluation of trees. The genes are the key of the fitness cache, so only a cache miss is decoded."""

from gp_base.evaluation.evaluator import (
    Evaluator,
    collect_unevaluated_rows,
    evaluate_row,
    lookup_cached_fitness,
    make_evaluator,
)
from gp_base.evaluation.phenotype_key import pack_key_item
from gp_base.genomes.operators import define_evaluation
from gp_base.genomes.population import Population
from gp_base.jit import Step, Struct, bind_kernel, kernel
from gp_base.problems.problem import Problem
from gp_base.programs.primitive_kernels import compile_primitives
from tree_deap.ant_pruning import AntPruner, prune_tree, unpack_genes
from tree_deap.decoding import decode_genes
from tree_deap.space import TreeSpace


class TreeEvaluator(Struct):
    space: TreeSpace
    evaluator: Evaluator


class AntEvaluator(Struct):
    space: TreeSpace
    evaluator: Evaluator
    pruner: AntPruner


@kernel
def _evaluate_rows(evaluator: TreeEvaluator, population: Population, start_row: int, stop_row: int) -> None:
    key = evaluator.space.key
    for index in range(collect_unevaluated_rows(evaluator.evaluator, population, start_row, stop_row)):
        row = population.unevaluated_rows[index]
        genes = population.genes[row]
        key.count = population.metadata[row].length
        packed = 0
        for gene_index in range(key.count):
            packed = pack_key_item(key, packed, gene_index, genes[gene_index])
        if not lookup_cached_fitness(evaluator.evaluator, population, row, key):
            decode_genes(evaluator.space, genes, key.count)
            evaluate_row(evaluator.evaluator, population, row, key)


@kernel
def _evaluate_ant_rows(evaluator: AntEvaluator, population: Population, start_row: int, stop_row: int) -> None:
    pruner = evaluator.pruner
    for index in range(collect_unevaluated_rows(evaluator.evaluator, population, start_row, stop_row)):
        row = population.unevaluated_rows[index]
        primitive_count = prune_tree(pruner, population, row)
        if not lookup_cached_fitness(evaluator.evaluator, population, row, pruner.key):
            unpack_genes(pruner)
            decode_genes(evaluator.space, pruner.genes, pruner.key.count)
            evaluate_row(evaluator.evaluator, population, row, pruner.key)
        population.metadata[row].size = primitive_count  # includes the unreachable nodes


@define_evaluation
def evaluate(*, genome: TreeSpace, problem: Problem, per_case: bool = False) -> Step:
    """Return the fitness of an individual's program.

    With the ant's primitives, the problem receives the program without its unreachable `if_food` branches.

    Args:
        genome: The tree space, which must have the problem's language.
        problem: The problem that evaluates the program.
        per_case: Whether to record the error on each fitness case, as lexicase selection requires.
    """
    if problem.language != genome.language:
        raise ValueError("genome.language must equal problem.language")
    compile_primitives(genome.language, genome.opcodes[: genome.first_input_gene].tolist())
    evaluator = make_evaluator(problem, genome.program, per_case)
    if genome.is_prunable:
        return bind_kernel(
            _evaluate_ant_rows, AntEvaluator(space=genome, evaluator=evaluator, pruner=AntPruner(genome))
        )
    return bind_kernel(_evaluate_rows, TreeEvaluator(space=genome, evaluator=evaluator))
