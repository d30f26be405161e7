"""Building the DEAP toolbox of one run from a variant's settings."""

from typing import NamedTuple

from deap.base import Toolbox

from deaplab.components.variant import VariantSettings
from deaplab.plugins.operators import apply_toolbox_plugin, wrap_numba_operators
from gp_base.genomes.individual import clone_individual
from gp_base.genomes.population import GenomeSpace
from gp_base.problems.problem import Problem
from gp_base.rng import Rng
from gp_base.search.run_context import RunContext
from gp_base.search.toolbox_adapter import create_population


class ToolboxContext(NamedTuple):
    """The toolbox under construction, and the objects of the run that its operators are bound to."""

    toolbox: Toolbox
    variant: VariantSettings
    genome: GenomeSpace
    problem: Problem
    rng: Rng
    run_context: RunContext


def build_toolbox(context: ToolboxContext) -> Toolbox:
    """Register the variant's operators in `context.toolbox`, apply its `toolbox` plugin, and return the toolbox."""
    toolbox, variant, genome = context.toolbox, context.variant, context.genome
    toolbox.register("clone", clone_individual)
    toolbox.register("population", create_population, toolbox=toolbox)
    variant.representation.register_operators(context)
    variant.search.register_operators(context)
    wrap_numba_operators(toolbox, genome)
    if variant.toolbox:
        apply_toolbox_plugin(variant.toolbox, context)
        wrap_numba_operators(toolbox, genome)
    return toolbox
