"""The problem that an additive search gives to the representation: to find one more term of a regression model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gp_base.errors import InputError
from gp_base.fitting.coefficients import solve_coefficients
from gp_base.fitting.constants import ConstantFitter, fit_constants
from gp_base.fitting.intervals import ExtrapolationGuard, count_clamps
from gp_base.fitting.links import LINKS, Link, build_linked_term, transform_targets
from gp_base.fitting.projection import (
    Projection,
    compute_basis_error,
    compute_column,
    estimate_squared_error,
    extend_basis,
    reset_basis,
)
from gp_base.fitting.size_penalty import SizeCounter, compute_node_factor, compute_penalty_factor, count_written_nodes
from gp_base.fitting.term_constants import FROM_GENOME, SLOTS_PER_NODE, TermExpander, get_expanded_capacity
from gp_base.fitting.term_evaluation import (
    AT_ROOT,
    CLAMP_SIZE,
    COEFFICIENT_SIZE,
    EVERYWHERE,
    MAX_TERM_NODES,
    NOWHERE,
    TermEvaluator,
    compute_fitness,
    compute_output_range,
    evaluate_term,
)
from gp_base.jit import Step, bind_kernel
from gp_base.jit.simd import LANES
from gp_base.problems.problem import Problem
from gp_base.problems.regression import Cases, RegressionProblem
from gp_base.programs.flat import FlatProgram
from gp_base.programs.language import FIRST_PRIMITIVE, Language
from gp_base.programs.program import Program
from gp_base.rng import Rng

MAX_PROGRAM_NODES = get_expanded_capacity(MAX_TERM_NODES)
EXTRAPOLATION_MARGIN = 0.05  # terms must be bounded up to this fraction of each input's range beyond it
SMALL_SAMPLE_ROWS = 56
MIN_POSITIVE_FRACTION = 0.7  # of the targets, for link functions to be tried
MAX_LINKED_TARGET = 1e30  # larger powers could overflow
MAX_TARGET = 1e140  # so that a sum of squares times the size penalty does not overflow
SIGMOID_SIZE = 5  # the nodes that turn a logit into a probability
SOFTMAX_SIZE = 10  # likewise, for each class
MAX_TERM_CONSTANTS = 8
MIN_FIT_IMPROVEMENT = 0.03
MAX_RANGE_RATIO = 30.0
RELATIVE_ERROR_FLOOR = 1e-12  # of the target's variance


class Term(NamedTuple):
    """A genome with its constants, their program, and the program's size as it is written."""

    genes: bytes
    constants: np.ndarray
    program: FlatProgram
    size: int
    is_mutable: bool = True  # False unless `genes` and `constants` encode the whole of `program`


def sample_rows(cases: Cases, row_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `row_count` rows of `cases`, and weights that keep sums unbiased (Duffield's priority sampling)."""
    total_count = cases.targets.shape[1]
    weights = np.ones(total_count) if cases.weights is None else cases.weights
    if total_count <= row_count:
        return np.arange(total_count), weights
    priorities = weights / (1 - Rng(seed).uniform(total_count))
    threshold = np.partition(priorities, -row_count - 1)[-row_count - 1]
    rows = np.flatnonzero(priorities >= threshold)
    rows = rows[np.argsort(-priorities[rows], kind="stable")[:row_count]]
    return rows, np.maximum(weights[rows], threshold)


def sample_cases(cases: Cases, row_count: int, seed: int) -> Cases:
    """Return the cases that `sample_rows` selects."""
    rows, weights = sample_rows(cases, row_count, seed)
    return Cases(cases.inputs[:, rows], cases.targets[:, rows], weights)


class TermProblem(Problem):
    """Evaluates a program with one output as an additional term of the model in `select_model`.

    Args:
        problem: The regression or classification that the model solves.
        functions: The names of the representation's functions, or none if they are unknown.
        max_terms: The maximum number of terms of a model.
        max_size: The maximum size of a model's formula, or None for no limit.
        max_rows: The number of training rows that are sampled for the search.
    """

    language: Language
    label = "penalised leave-one-out error"
    is_deterministic = False  # the fitness depends on the other terms and the parent, so it must not be cached

    def __init__(
        self,
        problem: RegressionProblem,
        *,
        functions: Sequence[str],
        max_terms: int,
        max_size: int | None,
        max_rows: int,
    ) -> None:
        super().__init__()
        self.regression = problem
        self.language = replace(problem.language, outputs=problem.language.outputs[:1])
        self.warnings = problem.warnings
        self.max_terms = max_terms
        self.max_size = max_size
        self.target_count = len(problem.language.outputs)
        is_multiclass = self.target_count > 1
        self._base_size = self.target_count * (
            1 + (SOFTMAX_SIZE if is_multiclass else SIGMOID_SIZE * problem.classifies)
        )
        self._coefficient_size = self.target_count * (COEFFICIENT_SIZE + is_multiclass)  # a shared term has a name
        if not self.can_add_term([]):
            raise InputError(
                f"max_size is {max_size}, but this model has at least {self._base_size + self._coefficient_size + 1}"
                " nodes with one term; raise it"
            )
        guard = ExtrapolationGuard(self.language, MAX_PROGRAM_NODES, EXTRAPOLATION_MARGIN)

        def make_fitter(max_row_count: int) -> ConstantFitter:
            row_count = min(max_row_count, max_rows, problem.case_count)
            projection = Projection(self.language, row_count, self.target_count, max_terms, MAX_PROGRAM_NODES)
            return ConstantFitter(self.language, projection, guard.intervals, MAX_TERM_CONSTANTS, MIN_FIT_IMPROVEMENT)

        self.search_fitter = make_fitter(max_rows)
        self.sample_fitter = make_fitter(SMALL_SAMPLE_ROWS)
        self.function_names = {self.language.get_primitive(self.language.get_opcode(name)).name for name in functions}
        self._allowed_links = [link for link in LINKS if self.function_names.issuperset(link.required_names)]
        self.evaluator = TermEvaluator(
            expander=TermExpander(self.language, MAX_TERM_NODES),
            counter=SizeCounter(self.language, MAX_PROGRAM_NODES),
            guard=guard,
            max_iterations=problem.constant_fitting,
            exclusions=np.zeros(FIRST_PRIMITIVE + len(self.language.primitives), np.uint8),
            fitter=self.search_fitter,
        )
        self._initial_fields = self.evaluator.get_scalar_fields()
        self._loaded_cases: Cases | None = None

    def build_evaluator(self, max_nodes: int) -> Step:
        return bind_kernel(evaluate_term, self.evaluator)

    def prepare_run(self, seed: int) -> None:
        super().prepare_run(seed)
        self.regression.prepare_run(seed)
        cases = self.regression.split.train
        if cases is not self._loaded_cases:
            self._load_cases(cases)
        self.search_fitter.projection.interpreter.cache.clear()  # a failed run may have left a column half written
        self.evaluator.set_scalar_fields(self._initial_fields)
        self.exclude_primitives((), ())
        expander = self.evaluator.expander
        expander.mode = FROM_GENOME
        expander.insertion_rate = 0.0
        expander.parent.program.count = 0
        self.select_model([], uses_small_sample=False)

    def _load_cases(self, cases: Cases) -> None:
        self._loaded_cases = cases
        projection = self.search_fitter.projection
        # Every run has the same rows, so that their fitnesses are comparable.
        inputs, targets, weights = self.search_cases = sample_cases(cases, projection.interpreter.rows, seed=0)
        if (magnitude := np.abs(cases.targets).max()) > MAX_TARGET:
            raise InputError(f"a target of {magnitude:.3g} overflows the squared error; scale it below {MAX_TARGET:g}")
        projection.load_cases(inputs, targets, weights)
        self.variance = projection.residual_sum / targets.size
        self.evaluator.guard.load_inputs(cases.inputs)
        self._linked_cases: dict[Link, tuple[Cases, np.ndarray]] = {}
        rows = np.flatnonzero((targets[0] > 1 / MAX_LINKED_TARGET) & (targets[0] < MAX_LINKED_TARGET))
        is_positive = len(rows) >= MIN_POSITIVE_FRACTION * targets.size and not self.regression.classifies
        for link in self._allowed_links if is_positive and len(rows) >= SMALL_SAMPLE_ROWS else ():
            transformed, factors = transform_targets(link, targets[:, rows])
            linked = Cases(inputs[:, rows], transformed, None if weights is None else weights[rows])
            self._linked_cases[link] = linked, factors

    @property
    def links(self) -> list[Link]:
        """The link functions that suit the targets and the function set."""
        return list(self._linked_cases)

    def load_small_sample(self, seed: int, link: Link | None) -> None:
        """Draw the rows of `select_model(..., uses_small_sample=True)` with `seed`, and transform them by `link`."""
        projection = self.sample_fitter.projection
        cases, factors = self._linked_cases[link] if link else (self.search_cases, None)
        rows, weights = sample_rows(cases, projection.interpreter.rows, seed)
        linked_weights = weights if factors is None else weights * factors[rows]
        projection.load_cases(cases.inputs[:, rows], cases.targets[:, rows], linked_weights)
        self._sample_error_scale = math.fsum(linked_weights.tolist()) / math.fsum(weights.tolist())

    def exclude_primitives(self, names: Iterable[str], root_names: Iterable[str]) -> None:
        """Give the worst fitness to terms that have one of the primitives `names`, or of `root_names` at their root."""
        exclusions = self.evaluator.exclusions
        exclusions.fill(NOWHERE)
        exclusions[[self.language.opcodes[name] for name in root_names]] = AT_ROOT
        exclusions[[self.language.opcodes[name] for name in names]] = EVERYWHERE

    def estimate_linked_fitness(self, terms: Sequence[Term]) -> float:
        """Return the approximate fitness on the search's rows of `terms`, which were fitted to the small sample."""
        terms, _ = self.select_model(terms, uses_small_sample=True)
        node_factor = self._compute_node_factor(self.search_fitter.projection)
        penalty = compute_penalty_factor(node_factor, self.count_model_nodes(terms))
        return self.get_training_error() * self._sample_error_scale * penalty

    def build_linked_terms(self, link: Link, terms: Sequence[Term]) -> Iterator[Term]:
        """Yield the model `terms` of the small sample as one term for the target, with and without intercept."""
        programs = [Program.from_flat(self.language, term.program) for term in terms]
        for has_intercept in True, False:
            fit = solve_coefficients(self.sample_fitter.projection, programs, has_intercept)
            if not fit.programs:
                continue
            program = build_linked_term(link, fit, self.function_names).to_flat()
            if not 1 < program.count <= MAX_PROGRAM_NODES:
                continue
            self.select_model([], uses_small_sample=False)
            fit_constants(self.search_fitter, program, self.regression.constant_fitting)
            if self.find_clamped_inputs(program) is not None:
                guard = self.evaluator.guard
                size = count_written_nodes(self.evaluator.counter, program)
                size += CLAMP_SIZE * int(guard.use_counts[guard.is_clamped > 0].sum())
                yield Term(terms[0].genes, np.empty((0, SLOTS_PER_NODE)), program, size, is_mutable=False)

    @property
    def model_language(self) -> Language:
        return self.regression.language

    def get_description(self) -> dict[str, Any]:
        return self.regression.get_description() | {"genome_output_count": 1}

    def evaluate_text(self, text: str, level_index: int = 0) -> float:
        return self.regression.evaluate_text(text, level_index)

    def compute_metrics(self, text: str) -> tuple[str, dict[str, float]]:
        model, metrics = self.regression.compute_metrics(text)
        return model or text, metrics

    def get_training_error(self) -> float:
        """Return the mean squared error of the terms that `select_model` was last given."""
        projection = self.evaluator.fitter.projection
        return projection.residual_sum / (projection.interpreter.rows * self.target_count)

    def remove_penalty(self, fitness: float, size: int) -> float:
        """Return the leave-one-out error of a model of `size` nodes, given its `fitness` on the search's rows."""
        return fitness / compute_penalty_factor(self._compute_node_factor(self.search_fitter.projection), size)

    def _compute_node_factor(self, projection: Projection) -> float:
        return compute_node_factor(self.regression.size_penalty, projection.interpreter.rows, self.target_count)

    def draw_probe_rows(self, rng: Rng) -> None:
        """Sample the rows from which new constants take their scale."""
        inputs = self.search_cases.inputs
        self.evaluator.expander.load_probes(inputs[:, (rng.uniform(LANES) * inputs.shape[1]).astype(int)])

    def prune_terms(self, terms: Sequence[Term], min_node_factor: float) -> list[Term]:
        """Return `terms` without those that are not worth their size on the small sample."""
        kept_terms, fitness = self.select_model(terms, True, min_node_factor)
        for term in terms:
            others = [other for other in kept_terms if other is not term]
            others, new_fitness = self.select_model(others, True, min_node_factor)
            if new_fitness < fitness:
                kept_terms, fitness = others, new_fitness
        return kept_terms

    def count_model_nodes(self, terms: Sequence[Term]) -> int:
        """Return an upper bound on the size of the formula with `terms`."""
        return self._base_size + sum(self._coefficient_size + term.size for term in terms)

    def can_add_term(self, terms: Sequence[Term]) -> bool:
        """Return whether the limits allow a model with `terms` to get one more."""
        size = self.count_model_nodes(terms) + self._coefficient_size + 1
        return len(terms) < self.max_terms and size <= (self.max_size or size)

    def add_linear_terms(self, terms: Sequence[Term]) -> list[Term]:
        """Return `terms` followed by single inputs, which are added greedily while they lower Akaike's criterion."""
        terms, _ = self.select_model(terms, uses_small_sample=False)
        projection = self.search_fitter.projection
        programs = [Program(self.language, (), (address,)).to_flat() for address in range(len(self.language.inputs))]
        while self.can_add_term(terms):
            errors = [estimate_squared_error(projection, program) for program in programs]
            if not min(errors) < projection.residual_sum * (1 - 2 / projection.interpreter.rows):
                break
            program = programs[errors.index(min(errors))]
            extend_basis(projection, program)
            terms.append(Term(b"", np.empty((0, SLOTS_PER_NODE)), program, size=1, is_mutable=False))
        return terms

    def find_clamped_inputs(self, program: FlatProgram) -> list[int] | None:
        """Return the inputs that the term `program` needs clamped, or None if it can diverge even then."""
        guard = self.evaluator.guard
        projection = self.search_fitter.projection
        compute_column(projection, program, projection.column)
        if count_clamps(guard, program, MAX_RANGE_RATIO * compute_output_range(projection)) < 0:
            return None
        return np.flatnonzero(guard.is_clamped).tolist()

    def select_model(
        self, terms: Sequence[Term], uses_small_sample: bool, min_node_factor: float = 1.0
    ) -> tuple[list[Term], float]:
        """Make `terms` the other terms of later evaluations. Return those that are independent, and their fitness."""
        evaluator = self.evaluator
        evaluator.fitter = self.sample_fitter if uses_small_sample else self.search_fitter
        projection = evaluator.fitter.projection
        reset_basis(projection, True)
        terms = [term for term in terms if extend_basis(projection, term.program)]
        size = self.count_model_nodes(terms)
        error_scale = self._sample_error_scale if uses_small_sample else 1.0
        evaluator.error_floor = RELATIVE_ERROR_FLOOR * self.variance / error_scale
        evaluator.node_factor = max(min_node_factor, self._compute_node_factor(projection))
        evaluator.max_range_ratio = MAX_RANGE_RATIO * (10 if uses_small_sample else 1)
        evaluator.overhead_size = size + self._coefficient_size
        evaluator.max_term_size = self.max_size - evaluator.overhead_size if self.max_size else 2 * MAX_PROGRAM_NODES
        fitness = compute_fitness(evaluator, compute_basis_error(projection), size)
        return terms, fitness if math.isfinite(fitness) else math.inf
