"""scikit-learn estimators for symbolic regression and classification. They require `pip install 'deaplab[sklearn]'`.

A fit is one run of an `Experiment` in the calling process, on one core, and writes no results.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
lazy import sympy

from deaplab.components.variant import VariantSettings
from deaplab.config.resolve import resolve_settings
from deaplab.config.setting_errors import SettingError
from deaplab.experiment import Experiment
from deaplab.export.symbolic import convert_to_sympy
from deaplab.results.pareto_front import PARETO_FRONT_KEY, build_pareto_rows
from gp_base.data.dataset import Dataset
from gp_base.data.encoding import Encoding, Input
from gp_base.programs.language import Language
from gp_base.programs.reader import read_flat_program, read_program
from gp_base.programs.vector_interpreter import apply_program

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, _fit_context
    from sklearn.utils import check_random_state
    from sklearn.utils._param_validation import Interval, StrOptions
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
    from threadpoolctl import threadpool_limits
except ImportError as error:
    raise ImportError("deaplab.sklearn requires scikit-learn; run pip install 'deaplab[sklearn]'") from error

__all__ = ["SymbolicClassifier", "SymbolicRegressor"]

DEFAULT_EVALUATIONS = 200_000
MAX_REPEATED_ROWS = 2048


def _canonicalise_rows(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows of positive weight in a canonical order: inputs × rows, targets and weights.

    A fit then depends neither on the order of the rows, nor on whether a row is repeated or has an integer weight.
    Such a row stays repeated, up to MAX_REPEATED_ROWS in total, since the size penalty depends on the row count.
    """
    table = np.column_stack([inputs, targets])[weights > 0]
    keys = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
    _, first_rows, groups = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.bincount(groups, weights[weights > 0])
    counts = np.ones(len(weights), int)
    if len(weights) > 1 and (weights == weights.round()).all():
        counts = np.maximum(weights * min(1, MAX_REPEATED_ROWS / weights.sum()), 1).astype(int)
    columns = np.ascontiguousarray(table[first_rows.repeat(counts)].T)
    return columns[:-1], columns[-1], (weights / counts).repeat(counts)


class _SymbolicEstimator(BaseEstimator):
    _problem_type: ClassVar[str]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_evaluations": [Interval(Integral, 1, None, closed="left"), None],
        "max_time": [Interval(Real, 0, None, closed="neither"), None],
        "max_size": [Interval(Integral, 5, None, closed="left"), None],
        "max_terms": [Interval(Integral, 1, None, closed="left"), None],
        "size_penalty": [Interval(Real, 0, None, closed="left"), None],
        "functions": ["array-like", None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        max_evaluations: int | None = None,
        max_time: float | None = None,
        max_size: int | None = None,
        max_terms: int | None = None,
        size_penalty: float | None = None,
        functions: Sequence[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.max_size = max_size
        self.max_terms = max_terms
        self.size_penalty = size_penalty
        self.functions = functions
        self.random_state = random_state

    def _resolve_settings(self) -> dict[str, Any]:
        values = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in self.get_params().items()
        }
        tree = {
            "seed": int(check_random_state(self.random_state).randint(2**31 - 1)),
            # Validation requires an existing file, which is never read, since the Experiment is given its problem.
            "problem": {
                "type": self._problem_type,
                "data": __file__,
                "target": "y",
                "size_penalty": values["size_penalty"],
            },
            "representation": {"functions": None if self.functions is None else list(map(str, self.functions))},
            "search": {"type": "additive", "max_size": values["max_size"], "max_terms": values["max_terms"]},
            "stop": {
                "evaluations": values["max_evaluations"] or (None if self.max_time else DEFAULT_EVALUATIONS),
                "seconds": values["max_time"],
            },
        }
        try:
            return resolve_settings(tree)
        except SettingError as error:
            raise ValueError(f"{type(self).__name__}: {error}") from None

    def _fit_rows(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        classes: tuple[str, ...] | None = None,
        class_weights: np.ndarray | None = None,
    ) -> None:
        if not weights.any():
            raise ValueError("sample_weight is zero for every row; at least one weight must be positive")
        inputs, targets, weights = _canonicalise_rows(inputs, targets, weights)
        if class_weights is not None:
            weights = weights * class_weights[targets.astype(int)]
        if len(targets) < 2:
            raise ValueError(f"{type(self).__name__} requires two distinct rows of positive weight; got 1 sample")
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(len(inputs))])
        encoding = Encoding("y", classes, tuple(Input(name, name) for name in names))
        dataset = Dataset(inputs, targets, inputs[:, :0], targets[:0], encoding, [], weights)
        settings = self._resolve_settings()
        problem_component: Any = VariantSettings.from_dict(settings).problem
        with threadpool_limits(1):
            experiment = Experiment(settings, problem=problem_component.build_dataset_problem(dataset))
            run = experiment.start_run(0)
            run.run_to_end()
            record = run.build_record()
        language = experiment.problem.model_language
        assert language is not None
        self._input_names = language.inputs
        self._output_names = language.outputs
        self.formula_: str = record["model"]
        self.size_: int = record["metrics"]["model_size"]
        self.pareto_front_ = pd.DataFrame(build_pareto_rows(record[PARETO_FRONT_KEY]))

    @property
    def _language(self) -> Language:
        return Language("arithmetic", self._input_names, self._output_names)

    def _compute_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, dtype=np.float64)
        return apply_program(self._language, read_flat_program(self._language, self.formula_), inputs.T)

    def to_sympy(self) -> Any:
        """Return `formula_` as a SymPy expression; with more than two classes, a list with one for each class."""
        check_is_fitted(self)
        return convert_to_sympy(read_program(self._language, self.formula_))

    def to_latex(self) -> str:
        """Return `formula_` as LaTeX for math mode."""
        return sympy.latex(self.to_sympy())


class SymbolicRegressor(RegressorMixin, _SymbolicEstimator):
    """Finds a formula for the target with an additive search. A parameter that is None has the search's default.

    Args:
        max_evaluations: The evaluation budget; by default 200,000, or unlimited with `max_time`.
        max_time: The time limit of the search in seconds. A fit that it stops is not reproducible.
        max_size: The maximum number of operators, variables and constants in the formula.
        max_terms: The maximum number of terms in the formula.
        size_penalty: The cost of a node. A higher one gives a shorter formula.
        functions: The names of the functions that terms may use.
        random_state: The seed, a `RandomState`, or None for NumPy's global generator.

    Attributes:
        formula_: The program text that `predict` evaluates. The columns of an array are named x0, x1, ...
        size_: The number of operators, variables and constants in `formula_`.
        pareto_front_: A DataFrame of formulas (`program`) that trade `train_error` against `size`.
    """

    _problem_type = "regression"

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a formula that predicts `y` from the numeric columns of `X`, with optional weights of the rows."""
        inputs, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weights = _check_sample_weight(sample_weight, inputs, ensure_non_negative=True)
        self._fit_rows(inputs, targets, weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the value of `formula_` for each row of `X`."""
        return self._compute_outputs(X)[0]


class SymbolicClassifier(ClassifierMixin, _SymbolicEstimator):
    """Finds formulas for the class probabilities. It has the parameters and attributes of `SymbolicRegressor`.

    Args:
        class_weight: "balanced", or a mapping from labels to the weights of their rows.

    Attributes:
        classes_: The sorted labels. With two, `formula_` is the probability of the second.
    """

    _problem_type = "classification"
    _parameter_constraints = _SymbolicEstimator._parameter_constraints | {
        "class_weight": [dict, StrOptions({"balanced"}), None]
    }

    def __init__(
        self,
        *,
        max_evaluations: int | None = None,
        max_time: float | None = None,
        max_size: int | None = None,
        max_terms: int | None = None,
        size_penalty: float | None = None,
        functions: Sequence[str] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            max_evaluations=max_evaluations,
            max_time=max_time,
            max_size=max_size,
            max_terms=max_terms,
            size_penalty=size_penalty,
            functions=functions,
            random_state=random_state,
        )
        self.class_weight = class_weight

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for formulas that predict the labels `y` from the numeric columns of `X`, with optional weights."""
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        weights = _check_sample_weight(sample_weight, inputs, ensure_non_negative=True)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only 1 class, {self.classes_[0]!r}; classification requires two or more")
        class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=labels, sample_weight=weights)
        weights = weights * (class_weights[indices] > 0)
        self._fit_rows(inputs, indices, weights, tuple(map(str, self.classes_)), class_weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, as rows × classes."""
        outputs = self._compute_outputs(X)
        return (np.vstack([1 - outputs, outputs]) if len(outputs) == 1 else outputs).T

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label for each row of `X`."""
        probabilities = self.predict_proba(X)
        if (is_undefined := np.isnan(probabilities).any(axis=1)).any():
            raise ValueError(
                f"formula_ is undefined for row {is_undefined.argmax()} of X, which is outside the training range"
            )
        return self.classes_[probabilities.argmax(axis=1)]
