"""Loss functions of a program's outputs and their targets, with optional linear scaling."""

import math

import numpy as np

from gp_base.jit import FloatMatrix, Floats, Struct, inline, kernel, vectorised_kernel
from gp_base.jit.arrays import allocate_aligned
from gp_base.jit.simd import (
    LANES,
    broadcast_scalar,
    compute_lane_abs,
    compute_lane_max,
    load_vector,
    mask_lanes,
    reduce_max,
    reduce_sum,
)
from gp_base.problems.problem import EvaluationContext
from gp_base.programs.vector_interpreter import VectorInterpreter, run_program

LOSSES = {
    "sum_absolute": "summed absolute error",
    "mae": "mean absolute error",
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "max": "largest error",
    "error_rate": "share misclassified",
}
SUM_ABSOLUTE, MAE, MSE, RMSE, MAX, ERROR_RATE = range(len(LOSSES))
MIN_RELATIVE_DEVIATION = 1e-7  # smaller relative variation is rounding error, which linear scaling must not amplify


class LossEvaluator(Struct):
    interpreter: VectorInterpreter
    targets: FloatMatrix  # outputs × rows; classes are one-hot, or 0 and 1 if there is one output
    weights: Floats  # by row, with a mean of 1 and zeros in the padding; empty if all are equal
    means: Floats
    intercepts: Floats
    slopes: Floats
    loss: int
    linear_scaling: bool  # whether linear scaling sets the intercepts and slopes
    tolerance: float  # negative if no program counts as a solution
    squared_error: float = 0.0

    def __init__(
        self, interpreter: VectorInterpreter, loss: str, linear_scaling: bool, tolerance: float | None
    ) -> None:
        outputs = len(interpreter.results)
        super().__init__(
            interpreter=interpreter,
            targets=allocate_aligned((outputs, interpreter.length), np.float64),
            weights=np.empty(0),
            means=np.zeros(outputs),
            intercepts=np.zeros(outputs),
            slopes=np.ones(outputs),
            loss=list(LOSSES).index(loss),
            linear_scaling=linear_scaling,
            tolerance=-1.0 if tolerance is None else tolerance,
        )

    def load_cases(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> None:
        row_count = self.interpreter.rows
        self.interpreter.load_inputs(inputs)
        self.targets[:, :row_count] = targets
        if weights is not None:
            if not len(self.weights):
                self.weights = allocate_aligned((self.interpreter.length,), np.float64)
            self.weights[:row_count] = weights * (row_count / math.fsum(weights))
            targets = targets * self.weights[:row_count]
        self.means[:] = [math.fsum(column.data) / len(column) for column in targets]


@inline
def _fit_line(evaluator: LossEvaluator, output: int) -> None:
    """Linear scaling (Keijzer, 2003): the least-squares line from an output to its target."""
    values = evaluator.interpreter.kernel_table.values
    start = evaluator.interpreter.results[output]
    rows = evaluator.interpreter.rows
    weights = evaluator.weights
    # Sums are taken relative to the first value, to limit cancellation.
    origin = values[start]
    target_mean = evaluator.means[output]
    sums = squares = products = broadcast_scalar(0.0)
    for row in range(0, rows, LANES):
        value = load_vector(values, start + row) - origin
        if row + LANES > rows:
            value = mask_lanes(value, rows - row)
        weighted_value = value * load_vector(weights, row) if len(weights) else value
        sums = sums + weighted_value
        squares = squares + weighted_value * value
        products = products + weighted_value * (load_vector(evaluator.targets[output], row) - target_mean)
    mean = reduce_sum(sums) / rows
    squared_deviation = reduce_sum(squares) - mean * reduce_sum(sums)
    varies = rows * (MIN_RELATIVE_DEVIATION * (origin + mean)) ** 2 < squared_deviation < np.inf
    slope = reduce_sum(products) / squared_deviation if varies else 0.0
    evaluator.slopes[output] = slope
    evaluator.intercepts[output] = target_mean - slope * (origin + mean)


@inline
def _get_scaled_output(evaluator: LossEvaluator, output: int, row: int) -> float:
    value = evaluator.interpreter.kernel_table.values[evaluator.interpreter.results[output] + row]
    return evaluator.intercepts[output] + evaluator.slopes[output] * value


@inline
def _is_misclassified(evaluator: LossEvaluator, row: int) -> bool:
    if len(evaluator.slopes) == 1:
        return (_get_scaled_output(evaluator, 0, row) > 0.5) != (evaluator.targets[0][row] == 1)
    predicted_class = 0
    max_output = _get_scaled_output(evaluator, 0, row)
    for output in range(1, len(evaluator.slopes)):
        if _get_scaled_output(evaluator, output, row) > max_output:
            predicted_class = output
            max_output = _get_scaled_output(evaluator, output, row)
    return evaluator.targets[predicted_class][row] != 1


@kernel
def count_misclassified(evaluator: LossEvaluator) -> float:
    """Return the weighted number of rows that the most recently evaluated program misclassifies."""
    weights = evaluator.weights
    misclassified_count = 0.0
    for row in range(evaluator.interpreter.rows):
        misclassified_count += _is_misclassified(evaluator, row) * (weights[row] if len(weights) else 1.0)
    return misclassified_count


@kernel
def mark_misclassified(evaluator: LossEvaluator, flags: Floats) -> None:
    """Set `flags[row]` to whether the most recently evaluated program misclassifies the row."""
    for row in range(evaluator.interpreter.rows):
        flags[row] = _is_misclassified(evaluator, row)


@vectorised_kernel
def _write_errors(evaluator: LossEvaluator, context: EvaluationContext) -> None:
    errors = context.errors[: evaluator.interpreter.rows]
    for output in range(len(evaluator.slopes)):
        values = evaluator.interpreter.kernel_table.values[evaluator.interpreter.results[output] :]
        targets = evaluator.targets[output]
        intercept = evaluator.intercepts[output]
        slope = evaluator.slopes[output]
        for row in range(len(errors)):
            errors[row] = (errors[row] if output else 0.0) + abs(intercept + slope * values[row] - targets[row])
    for row in range(len(errors) if evaluator.loss == ERROR_RATE else 0):
        errors[row] = _is_misclassified(evaluator, row) if errors[row] < np.inf else errors[row]


@inline
def _compute_loss(evaluator: LossEvaluator, context: EvaluationContext, has_weights: bool) -> None:
    interpreter = evaluator.interpreter
    values = interpreter.kernel_table.values
    rows = interpreter.rows
    weights = evaluator.weights
    outputs = len(evaluator.slopes)
    run_program(interpreter, context.program)
    sums = squares = max_errors = broadcast_scalar(0.0)
    for output in range(outputs):
        if evaluator.linear_scaling:
            _fit_line(evaluator, output)
        start = interpreter.results[output]
        slope = evaluator.slopes[output]
        intercept = evaluator.intercepts[output]
        for row in range(0, rows, LANES):
            error = compute_lane_abs(
                load_vector(values, start + row) * slope + intercept - load_vector(evaluator.targets[output], row)
            )
            if row + LANES > rows:
                error = mask_lanes(error, rows - row)
            weighted_error = error * load_vector(weights, row) if has_weights else error
            sums = sums + weighted_error
            squares = squares + weighted_error * error
            max_errors = compute_lane_max(error, max_errors)
    absolute_error = reduce_sum(sums)
    evaluator.squared_error = reduce_sum(squares)
    context.solved = absolute_error < np.inf and reduce_max(max_errors) <= evaluator.tolerance
    if evaluator.loss == SUM_ABSOLUTE or not absolute_error < np.inf:
        context.fitness = absolute_error
    elif evaluator.loss == MAE:
        context.fitness = absolute_error / (rows * outputs)
    elif evaluator.loss == MAX:
        context.fitness = reduce_max(max_errors)
    elif evaluator.loss == ERROR_RATE:
        context.fitness = count_misclassified(evaluator) / rows
        context.solved = context.fitness == 0
    else:
        mean_square = evaluator.squared_error / (rows * outputs)
        context.fitness = mean_square if evaluator.loss == MSE else math.sqrt(mean_square)
    if len(context.errors):
        _write_errors(evaluator, context)


@kernel
def compute_loss(evaluator: LossEvaluator, context: EvaluationContext) -> None:
    """Run `context.program`, and write its loss, solved flag and any per-case errors to `context`."""
    if len(evaluator.weights):
        _compute_loss(evaluator, context, True)
    else:  # the constant removes a branch from the loop over the rows
        _compute_loss(evaluator, context, False)
