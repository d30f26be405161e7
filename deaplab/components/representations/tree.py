"""`representation: tree`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from deaplab.components.base import TERM_FUNCTIONS, Operator, PluginOperator, RepresentationComponent
from deaplab.components.fields import Depth, Integer, Interval, Numbers, Probability
from deaplab.components.section import Findings, Trait, declare_setting, qualify_keys, select_by_type
lazy import tree_deap
lazy from deaplab.components.variant import VariantSettings
lazy from gp_base.programs.language import Language
lazy from gp_base.programs.reader import read_program
lazy from tree_deap.encoding import encode_program

DEFAULT_RAMP_DEPTH = 6
ADDITIVE_RAMP_DEPTH = 3
TreeDepth = Annotated[Integer, Field(ge=2, le=10_000)]
MUTATION_RATE_WITH_CROSSOVER = 0.1


def _get_depth_limit(variant: VariantSettings) -> int:
    return variant.representation.get_values("max_depth")["max_depth"]


class RampedInitialisation(Operator):
    """Koza's ramped half-and-half: full or grown trees of a random depth, with a function at the root."""

    function = "tree_deap:create_ramped_individual"

    type: Literal["ramped"] = "ramped"
    min_depth: TreeDepth = declare_setting(2, "The start of the ramp. A function of terminals has depth 2.")
    max_depth: TreeDepth | None = declare_setting(
        None,
        f"The end of the ramp; by default {DEFAULT_RAMP_DEPTH}, or {ADDITIVE_RAMP_DEPTH} in an additive search,"
        " but at most the tree's `max_depth`.",
    )

    def _get_max_depth(self, variant: VariantSettings) -> int:
        default = ADDITIVE_RAMP_DEPTH if Trait.ADDITIVE_MODEL in variant.traits else DEFAULT_RAMP_DEPTH
        return self.max_depth or min(default, _get_depth_limit(variant))

    def derive_values(self, variant: VariantSettings) -> None:
        self.max_depth = self._get_max_depth(variant)

    def find_conflicts(self, variant: VariantSettings) -> Findings:
        max_depth = self._get_max_depth(variant)
        if max_depth > (limit := _get_depth_limit(variant)):
            yield (
                "representation.initialisation.max_depth",
                f"is {max_depth}; give at most representation.max_depth, {limit}",
            )
        if self.min_depth > max_depth:
            yield (
                "representation.initialisation.min_depth",
                f"is {self.min_depth}; give at most the ramp's max_depth, {max_depth}",
            )


class TreeMutation(Operator):
    """Replaces a random subtree with a newly grown one."""

    function = "tree_deap:mutate_subtree"
    trait_defaults = {Trait.ADDITIVE_MODEL: {"max_depth": 2}}

    type: Literal["subtree"] = "subtree"
    rate: Probability | None = declare_setting(
        None, "The probability that a child is mutated; by default 10% in a search with crossover, and otherwise 100%."
    )
    max_depth: Depth = declare_setting(5, "The maximum depth of the new subtree.")

    def derive_values(self, variant: VariantSettings) -> None:
        if self.rate is None:
            self.rate = MUTATION_RATE_WITH_CROSSOVER if variant.search.relies_on_crossover else 1.0


class TreeCrossover(Operator):
    """Swaps two random subtrees, rooted at a function nine times in ten."""

    function = "tree_deap:mate_subtree"

    type: Literal["subtree"] = "subtree"


Initialisation = Annotated[Operator, select_by_type(RampedInitialisation, PluginOperator)]
Mutation = Annotated[Operator, select_by_type(TreeMutation, PluginOperator)]
Crossover = Annotated[Operator, select_by_type(TreeCrossover, PluginOperator)]


class Tree(RepresentationComponent):
    """Tree-based GP (Koza, 1992): one expression tree for each output."""

    traits = frozenset({Trait.NEEDS_CROSSOVER})
    trait_defaults = {
        Trait.DATA_FILE: {"functions": ["add", "sub", "mul", "aq"], "constant_range": [-2.0, 2.0]},
        Trait.ADDITIVE_MODEL: {"functions": TERM_FUNCTIONS, "constant_range": [-2.0, 2.0], "max_nodes": 40},
    }
    evaluate_function = "tree_deap:evaluate"
    phenotype_function = "tree_deap:format_phenotype"
    length_key = "max_nodes"

    type: Literal["tree"] = "tree"
    constants: Numbers = declare_setting([], "Fixed numbers that serve as terminals.")
    constant_range: Interval | None = declare_setting(None, "The range of ephemeral random constants, if any.")
    max_depth: TreeDepth = declare_setting(
        17, "The depth limit. A child that exceeds a limit is replaced by its parent."
    )
    max_nodes: Integer = declare_setting(4000, "The size limit, counting terminals and all outputs.", ge=2, le=10**6)
    initialisation: Initialisation = declare_setting({"type": "ramped"}, "How new trees are created.")
    mutation: Mutation | None = declare_setting({"type": "subtree"}, "The mutation operator.")
    crossover: Crossover | None = declare_setting({"type": "subtree"}, "The crossover of a generational search.")

    def build_genome(self, language: Language | None, description: Mapping[str, Any]) -> tree_deap.TreeSpace:
        assert language is not None
        keys = "functions", "constants", "constant_range", "max_depth", "max_nodes"
        return tree_deap.TreeSpace(language, **self.get_values(*keys))

    def encode_text(self, text: str, genome: tree_deap.TreeSpace) -> list[int]:
        return encode_program(read_program(genome.language, text), genome)

    def find_ineffective(self, variant: VariantSettings) -> Findings:
        if Trait.ACTIONS in variant.traits:
            yield from qualify_keys("representation", ["constants", "constant_range"], Trait.ACTIONS)
        elif Trait.BOOLEAN_VALUES in variant.traits:
            yield "representation.constant_range", Trait.BOOLEAN_VALUES
