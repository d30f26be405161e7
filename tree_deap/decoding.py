"""Decoding of a prefix-order genome to a flat program.

The genes are read backwards with a stack of addresses, so a function finds its first argument on top of the stack.
An input is only an address; every other gene appends one node.
"""

from typing import Any

from gp_base.genomes.individual import get_scratch_population, set_genes
from gp_base.genomes.population import Population
from gp_base.jit import Ints, kernel
from gp_base.jit.bits import select_branchless
from gp_base.programs.flat import append_constant, append_node
from gp_base.programs.language import OUTPUT
from gp_base.programs.printer import format_program
from gp_base.programs.program import Program
from tree_deap.space import MAX_ARITY, TreeSpace


@kernel
def decode_genes(space: TreeSpace, genes: Ints, length: int) -> None:
    """Write the program of the first `length` genes to `space.program`."""
    program = space.program
    stack = space.stack
    top = MAX_ARITY  # leaves padding, as MAX_ARITY entries are read for every node
    program.count = 0
    address = 0  # equals stack[top], which would have to be loaded right after its store
    for index in range(length - 1, -1, -1):
        gene = genes[index]
        arity = space.arities[gene]
        if gene >= space.first_constant_gene:
            address = append_constant(program, space.constant_values[gene - space.first_constant_gene])
        else:
            # Functions and inputs alternate unpredictably, so a node is always appended, and removed for an input.
            is_input = gene >= space.first_input_gene
            a = select_branchless(arity > 0, address, 0)
            b = select_branchless(arity > 1, stack[top - 1], 0)
            c = select_branchless(arity > 2, stack[top - 2], 0)
            address = select_branchless(
                is_input, gene - space.first_input_gene, append_node(program, space.opcodes[gene], a, b, c)
            )
            program.count -= is_input
        top += 1 - arity
        stack[top] = address
    for output_index in range(space.output_count):
        append_node(program, OUTPUT, stack[top - output_index], 0, 0)


@kernel
def _decode_row(space: TreeSpace, population: Population, row: int) -> None:
    decode_genes(space, population.genes[row], population.metadata[row].length)


def format_phenotype(individual: Any, genome: TreeSpace) -> str:
    """Return an individual's program as text.

    Args:
        individual: The genes, in prefix order.
        genome: The tree space that the individual belongs to.

    >>> from gp_base.programs.language import ANT_LANGUAGE
    >>> format_phenotype([0, 3, 5], TreeSpace(ANT_LANGUAGE))
    'if_food(move, right)'
    """
    population = get_scratch_population(genome)
    set_genes(population, 0, individual, genome)
    _decode_row(genome, population, 0)
    return format_program(Program.from_flat(genome.language, genome.program))
