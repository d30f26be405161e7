"""Removal of unreachable branches from an ant's tree before evaluation.

An `if_food` that executes after another, with no action in between, has a known result and reduces to one argument.
Many nodes of an evolved tree are unreachable in this way, so many offspring prune to a tree in the fitness cache.
"""

import numpy as np

from gp_base.evaluation.phenotype_key import PhenotypeKey
from gp_base.genomes.population import Population
from gp_base.jit import Bytes, Ints, Longs, Struct, inline, vectorised_kernel
from gp_base.jit.bits import multiply_wrapping
from gp_base.programs.language import IF_FOOD
from tree_deap.active_mask import MASK_BIT_COUNT
from tree_deap.space import MAX_ARITY, TreeSpace

UNKNOWN, FOOD, NO_FOOD, UNREACHABLE = range(4)  # contexts: what is known about the sensor when a node starts
CONTEXT_BITS = 2
ARGUMENT_BITS = MAX_ARITY * CONTEXT_BITS
ARGUMENT_MASK = (1 << ARGUMENT_BITS) - 1
KEPT_BIT, REACHABLE_BIT = ARGUMENT_BITS, ARGUMENT_BITS + 1
TRANSITION_BITS = 16  # a quarter of a word, so that a shift count, which is modulo 64, needs no masking
STACK_BITS = 63 - ARGUMENT_BITS  # a stack of this size can take any push without overflow
PRIMITIVE_UNIT = 1 << 32  # so that one addition per node counts the primitives
IF_FOOD_CONTEXTS = {UNKNOWN: [FOOD, NO_FOOD], FOOD: [FOOD, UNREACHABLE], NO_FOOD: [UNREACHABLE, NO_FOOD]}


def _encode_transition(opcode: int, arity: int, context: int) -> int:
    """Return the contexts of a node's arguments, the first in the lowest bits, with KEPT_BIT and REACHABLE_BIT."""
    if context == UNREACHABLE:
        argument_contexts = [UNREACHABLE] * arity
    elif opcode == IF_FOOD:
        argument_contexts = IF_FOOD_CONTEXTS[context]
    else:
        argument_contexts = [context, UNKNOWN, UNKNOWN][:arity]
    is_kept = context == UNKNOWN if opcode == IF_FOOD else context != UNREACHABLE
    packed_contexts = sum(value << CONTEXT_BITS * index for index, value in enumerate(argument_contexts))
    return (context != UNREACHABLE) << REACHABLE_BIT | is_kept << KEPT_BIT | packed_contexts


class AntPruner(Struct):
    transitions: Longs  # indexed by gene value; TRANSITION_BITS for each context
    # Indexed by gene value: the bits of its arguments' contexts, plus PRIMITIVE_UNIT for a primitive.
    weights: Longs
    key: PhenotypeKey  # the pruned tree at one byte per gene, which needs no packing pass
    key_bytes: Bytes  # a view of key.words
    genes: Ints  # the pruned tree, once `unpack_genes` has written it

    def __init__(self, space: TreeSpace) -> None:
        transitions = [
            sum(_encode_transition(opcode, arity, context) << TRANSITION_BITS * context for context in range(4))
            for opcode, arity in zip(space.opcodes.tolist(), space.arities.tolist(), strict=True)
        ]
        is_primitive = np.arange(len(transitions)) < space.first_input_gene
        key = PhenotypeKey(space.max_length, 8)
        super().__init__(
            key=key,
            key_bytes=key.words.view(np.uint8),
            transitions=np.array(transitions, np.int64),
            weights=CONTEXT_BITS * space.arities + PRIMITIVE_UNIT * is_primitive,
            genes=np.zeros(space.max_length, np.int32),
        )


@inline
def prune_tree(pruner: AntPruner, population: Population, row: int) -> int:
    """Write the row's mask, and its pruned tree to `pruner.key`. Return the unpruned tree's number of primitives.

    A tree that overflows the context stack is written unpruned, and its mask is marked as invalid.
    """
    genes = population.genes[row]
    member = population.metadata[row]
    stack = UNKNOWN  # the contexts of the pending nodes, packed into one word with the next in the lowest bits
    used_bits = 0
    pruned_length = 0
    weight_sum = 0
    for start_index in range(0, member.length, 64):
        mask_word = 0
        for index in range(start_index, min(start_index + 64, member.length)):
            gene = genes[index]
            transition = pruner.transitions[gene] >> (multiply_wrapping(stack, TRANSITION_BITS) & 63)
            weight = pruner.weights[gene]
            pruner.key_bytes[pruned_length] = gene
            pruned_length += transition >> KEPT_BIT & 1
            mask_word |= (transition >> REACHABLE_BIT & 1) << (index & 63)
            stack = stack >> CONTEXT_BITS << (weight & 63) | transition & ARGUMENT_MASK
            used_bits |= stack
            weight_sum += weight
        if start_index < MASK_BIT_COUNT:
            population.active_gene_mask[row][start_index >> 6] = mask_word
    member.used = used_bits >> STACK_BITS == 0
    if not member.used:
        pruned_length = member.length
        for index in range(pruned_length):
            pruner.key_bytes[index] = genes[index]
    pruner.key.count = pruned_length
    for offset in range(8):  # clears the rest of the key's last word
        pruner.key_bytes[pruned_length + offset] = 0
    return weight_sum // PRIMITIVE_UNIT


@vectorised_kernel
def unpack_genes(pruner: AntPruner) -> None:
    """Copy the pruned tree from `pruner.key` to `pruner.genes`."""
    for index in range(pruner.key.count):
        pruner.genes[index] = pruner.key_bytes[index]
