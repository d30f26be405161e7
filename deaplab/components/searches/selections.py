"""The values of `search.selection.type`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from deaplab.components.base import Operator, PluginOperator
from deaplab.components.fields import Boolean, Integer, Number, Probability
from deaplab.components.section import Findings, Trait, add_setting, declare_setting, select_by_type
lazy from deaplab.components.variant import VariantSettings
lazy from deaplab.toolbox import ToolboxContext
lazy from gp_base.evaluation.case_sample import CaseSample


class _Selection(Operator):
    def get_run_arguments(self, name: str, context: ToolboxContext) -> dict[str, Any]:
        cases = {"cases": context.problem.error_count} if self.needs_case_errors else {}
        return {"rng": context.rng, "prefer_smaller": context.variant.search.prefer_smaller, **cases}


class Tournament(_Selection):
    """The best of a few individuals drawn with replacement."""

    function = "gp_base.search.selection:select_tournament"

    type: Literal["tournament"] = "tournament"
    size: Integer = declare_setting(5, "The number of individuals in a tournament.", ge=1, le=100_000)
    probability: Probability = declare_setting(1.0, "The probability that the fitter wins. Below 1 it needs `size: 2`.")

    def find_conflicts(self, variant: VariantSettings) -> Findings:
        if self.probability < 1 and self.size != 2:
            yield "search.selection.probability", "is below 1, which needs search.selection.size 2"


class Proportional(_Selection):
    """Koza's fitness-proportionate selection, on the adjusted fitness 1 / (1 + error) of a non-negative error."""

    function = "gp_base.search.proportional:select_proportional"

    type: Literal["proportional"] = "proportional"


class Lexicase(_Selection):
    """Filters the population by one fitness case after another, in random order."""

    function = "gp_base.search.lexicase:select_lexicase"
    needs_case_errors = True
    trait_defaults = {Trait.CONTINUOUS_ERRORS: {"epsilon": True}}

    type: Literal["lexicase"] = "lexicase"
    epsilon: Boolean = declare_setting(False, "Also keep individuals within one median absolute deviation of the best.")
    downsample_rate: Annotated[Number, Field(gt=0, le=1)] = add_setting(
        1.0, "The share of the cases, drawn anew in each generation, on which the population is evaluated."
    )

    def get_options(self) -> dict[str, Any]:
        return self.get_values("epsilon")

    def register_as(self, name: str, context: ToolboxContext) -> None:
        problem = context.problem
        sample_size = max(round(self.downsample_rate * problem.case_count), 1)
        if sample_size < problem.case_count and not problem.case_sample:
            problem.case_sample = CaseSample(sample_size)
        super().register_as(name, context)

    def find_conflicts(self, variant: VariantSettings) -> Findings:
        if not variant.problem.has_cases:
            yield "search.selection", "is lexicase, but this problem's fitness has no separate cases; use tournament"


Selection = Annotated[Operator, select_by_type(Tournament, Proportional, Lexicase, PluginOperator)]
