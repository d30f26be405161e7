"""The tree genome: one gene per node in prefix order, with the trees of several outputs concatenated.

Gene values enumerate the functions, the primitives without arguments, the problem's inputs, the fixed constants and
the ephemeral random constants, in that order. Depth counts nodes, so a single terminal has depth 1.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gp_base.errors import InputError
from gp_base.evaluation.phenotype_key import PhenotypeKey
from gp_base.genomes.population import Population
from gp_base.jit import Floats, Ints, Longs, Step, Struct, bind_kernel, call_step, inline, kernel, make_python_step
from gp_base.jit.bits import select_branchless
from gp_base.programs.flat import FlatProgram
from gp_base.programs.language import ANT_LANGUAGE, Language
from tree_deap.active_mask import MASK_WORD_COUNT, PADDED_WORD_COUNT

MAX_ARITY = 3  # the arguments of a FlatProgram node
MAX_NODE_LIMIT = 1_000_000
EPHEMERAL_VALUE_COUNT = 20_001  # evenly spaced over constant_range, including both ends
INVALID_LENGTH, INVALID_GENE, MISSING_NODES, EXCESS_NODES, EXCESS_DEPTH = range(5)  # validation error codes


class TreeSpace(Struct):
    """The expression trees of a language, one tree per output.

    Args:
        language: The problem's language. Its inputs are terminals.
        functions: The names of the primitives; by default the language's usual set.
        constants: Fixed constants, each of which is a terminal.
        constant_range: The (low, high) bounds of ephemeral random constants, which together count as one terminal.
        max_depth: The maximum number of nodes on a path from a root to a leaf.
        max_nodes: The maximum number of nodes in all trees of an individual, terminals included.

    >>> from gp_base.programs.language import ANT_LANGUAGE
    >>> TreeSpace(ANT_LANGUAGE).arities.tolist()
    [2, 2, 3, 0, 0, 0]
    """

    output_count: int
    max_depth: int
    max_length: int
    function_count: int  # genes below this value have arguments
    terminal_count: int  # the ephemeral random constants count as one
    first_input_gene: int
    first_constant_gene: int
    first_ephemeral_gene: int
    arities: Ints  # indexed by gene value
    opcodes: Ints  # indexed by gene value; 0 for inputs and constants
    constant_values: Floats  # indexed by gene value - first_constant_gene
    # Scratch buffers.
    program: FlatProgram
    key: PhenotypeKey
    stack: Longs
    padded_mask: Longs

    def __init__(
        self,
        language: Language,
        *,
        functions: Sequence[str] | None = None,
        constants: Sequence[float] = (),
        constant_range: Sequence[float] | None = None,
        max_depth: int = 17,
        max_nodes: int = 4000,
    ) -> None:
        self.language = language
        opcodes = sorted(
            language.get_function_opcodes(functions), key=lambda opcode: language.get_primitive(opcode).arity == 0
        )
        arities = [language.get_primitive(opcode).arity for opcode in opcodes]
        function_count = np.count_nonzero(arities)
        constant_values = _build_constant_values(language, constants, constant_range)
        first_constant_gene = len(opcodes) + len(language.inputs)
        first_ephemeral_gene = first_constant_gene + len(constants)
        gene_value_count = first_constant_gene + len(constant_values)
        # Pruning stores a gene in a byte, and a function can be listed any number of times.
        self.is_prunable = language.primitives == ANT_LANGUAGE.primitives and gene_value_count <= 256
        self.mask_word_count = MASK_WORD_COUNT if self.is_prunable else 0
        if not 0 < function_count < gene_value_count:
            raise InputError("a tree requires at least one function with arguments and at least one terminal")
        _validate_limits(max_depth, max_nodes, min_nodes=len(language.outputs) * (1 + max(arities)))
        padding = (0, gene_value_count - len(opcodes))
        super().__init__(
            output_count=len(language.outputs),
            max_depth=min(max_depth, MAX_NODE_LIMIT),
            max_length=max_nodes,
            function_count=function_count,
            terminal_count=first_ephemeral_gene - function_count + (constant_range is not None),
            first_input_gene=len(opcodes),
            first_constant_gene=first_constant_gene,
            first_ephemeral_gene=first_ephemeral_gene,
            arities=np.pad(np.array(arities, np.int32), padding),
            opcodes=np.pad(np.array(opcodes, np.int32), padding),
            constant_values=constant_values,
            program=FlatProgram(len(language.inputs), len(language.outputs), max_nodes),
            key=PhenotypeKey(max_nodes, (gene_value_count - 1).bit_length()),
            stack=np.zeros(max_nodes + 2 * MAX_ARITY, np.int64),
            padded_mask=np.full(PADDED_WORD_COUNT, -1, np.int64),
        )

    @cached_property
    def validator(self) -> Step:
        """The step that raises InputError unless each row is one complete tree per output, within the limits."""

        def raise_error(error_code: int, value: int) -> None:
            messages = {
                INVALID_LENGTH: f"must have 1 to max_nodes={self.max_length} genes; got {value}",
                INVALID_GENE: f"must have gene values from 0 to {len(self.arities) - 1}; got {value}",
                MISSING_NODES: f"must be {self.output_count} tree(s) in prefix order; {value} subtree(s) missing",
                EXCESS_NODES: f"must end with its last tree; got {value} excess gene(s)",
                EXCESS_DEPTH: f"must not exceed max_depth={self.max_depth}; got depth {value}",
            }
            raise InputError(f"a tree genome {messages[error_code]}")

        return bind_kernel(_validate_rows, GenomeValidator(space=self, raise_error=make_python_step(raise_error)))

    def get_bounds(self) -> dict[str, Any]:
        """Return the minimum and maximum gene value. Only a value of equal arity can replace a single gene."""
        return {"low": 0, "up": len(self.arities) - 1}

    def repair_genome(self, genes: Any) -> Any:
        """Return `genes` unchanged: a malformed tree is rejected by `checker`, not repaired."""
        return genes


def _build_constant_values(
    language: Language, constants: Sequence[float], constant_range: Sequence[float] | None
) -> np.ndarray:
    """Return the fixed constants, followed by every value that an ephemeral random constant can take."""
    if language.domain == "ant" and len(constants):
        raise InputError(f"constants must be empty for the ant; got {list(constants)}")
    if language.domain == "logic" and set(constants) - {0, 1}:
        raise InputError(f"constants of a circuit must be 0 or 1; got {list(constants)}")
    if not all(map(math.isfinite, constants)):
        raise InputError(f"constants must be finite; got {list(constants)}")
    if constant_range is None:
        return np.array(constants, np.float64)
    if language.domain != "arithmetic":
        raise InputError(f"constant_range requires an arithmetic problem; got the domain {language.domain!r}")
    steps = EPHEMERAL_VALUE_COUNT - 1
    bounds = list(constant_range)
    if len(bounds) != 2 or bounds[0] > bounds[1] or not all(abs(bound) <= 1e300 for bound in bounds):
        raise InputError(f"constant_range must be [low, high] with -1e300 <= low <= high <= 1e300; got {bounds}")
    weights = np.arange(EPHEMERAL_VALUE_COUNT, dtype=np.float64)
    return np.concatenate([constants, (bounds[0] * (steps - weights) + bounds[1] * weights) / steps])


def _validate_limits(max_depth: int, max_nodes: int, min_nodes: int) -> None:
    """Require limits that allow any function at the root of every tree."""
    if max_depth < 2:
        raise InputError(f"max_depth must be at least 2; got {max_depth}")
    if not min_nodes <= max_nodes <= MAX_NODE_LIMIT:
        raise InputError(f"max_nodes must be from {min_nodes} to {MAX_NODE_LIMIT}; got {max_nodes}")


@inline
def push_arguments(stack: Longs, stack_size: int, arity: int, depth: int) -> int:
    """Push `depth` once per argument and return the new stack size. Writing MAX_ARITY entries avoids a branch."""
    stack[stack_size] = depth
    stack[stack_size + 1] = depth
    stack[stack_size + 2] = depth
    return stack_size + arity


@inline
def measure_subtree(space: TreeSpace, genes: Ints, root_index: int) -> tuple[int, int, int]:
    """Return the node count, the depth and the primitive count of the subtree at `root_index`."""
    stack = space.stack  # from index 1, the depths of the nodes that are still to be read after the next
    depth = 1
    stack_size = 1
    subtree_depth = 1
    primitive_count = 0
    index = root_index
    while stack_size > 0:
        subtree_depth = max(subtree_depth, depth)
        arity = space.arities[genes[index]]
        next_depth = select_branchless(arity > 0, depth + 1, stack[stack_size - 1])
        stack_size = push_arguments(stack, stack_size, arity - 1, depth + 1)
        depth = next_depth
        primitive_count += genes[index] < space.first_input_gene
        index += 1
    return index - root_index, subtree_depth, primitive_count


@inline
def count_ancestors(space: TreeSpace, genes: Ints, node_index: int) -> int:
    """Scan backwards from `node_index`: an ancestor has more arguments than there are complete subtrees after it."""
    ancestor_count = 0
    subtree_count = 0  # relative to `node_index`; each ancestor sets or equals the minimum
    min_subtree_count = 0
    for index in range(node_index - 1, -1, -1):
        subtree_count += 1 - space.arities[genes[index]]
        ancestor_count += subtree_count <= min_subtree_count
        min_subtree_count = min(min_subtree_count, subtree_count)
    return ancestor_count


class GenomeValidator(Struct):
    space: TreeSpace
    raise_error: Step  # takes (population, error code, offending value)


@inline
def _validate_syntax(validator: GenomeValidator, population: Population, row: int) -> None:
    space = validator.space
    length = population.metadata[row].length
    if not 0 < length <= space.max_length:
        call_step(validator.raise_error, population, INVALID_LENGTH, length)
    missing_count = space.output_count
    for index in range(length):
        gene = population.genes[row][index]
        if not 0 <= gene < len(space.arities):
            call_step(validator.raise_error, population, INVALID_GENE, gene)
        if missing_count == 0:
            call_step(validator.raise_error, population, EXCESS_NODES, length - index)
        missing_count += space.arities[gene] - 1
    if missing_count > 0:
        call_step(validator.raise_error, population, MISSING_NODES, missing_count)


@kernel
def _validate_rows(validator: GenomeValidator, population: Population, start_row: int, stop_row: int) -> None:
    space = validator.space
    for row in range(start_row, stop_row):
        _validate_syntax(validator, population, row)
        root_index = 0
        for _ in range(space.output_count):
            node_count, depth, _ = measure_subtree(space, population.genes[row], root_index)
            if depth > space.max_depth:
                call_step(validator.raise_error, population, EXCESS_DEPTH, depth)
            root_index += node_count
