import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from table_studies import sample_table

from deaplab.sklearn import SymbolicClassifier, SymbolicRegressor


@parametrize_with_checks([SymbolicRegressor(max_evaluations=3000), SymbolicClassifier(max_evaluations=3000)])
def test_estimator_check(estimator, check):
    check(estimator)


def test_formula_keeps_column_names_and_writes_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = sample_table(lambda **_: 0, {"mass (kg)": (1, 5), "speed": (1, 5)}).drop(columns="y")
    targets = inputs["mass (kg)"] / inputs.speed * 0.5
    model = pickle.loads(pickle.dumps(SymbolicRegressor(max_evaluations=20_000, random_state=0).fit(inputs, targets)))
    assert model.formula_ == "0.5 * mass_kg / speed"
    assert str(model.to_sympy()) == "0.5*mass_kg/speed"
    assert model.to_latex() == r"\frac{0.5 mass_{kg}}{speed}"
    assert model.pareto_front_.program[0] == model.formula_
    assert model.predict(inputs) == pytest.approx(targets)
    assert not list(tmp_path.iterdir())


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SymbolicClassifier(max_evaluations=3000, random_state=0))
    grid = {"symbolicclassifier__max_terms": np.array([1, 6])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(*load_iris(return_X_y=True))
    assert search.best_index_ == 1
    assert search.best_score_ > -0.4


def test_unknown_function_is_a_value_error():
    with pytest.raises(ValueError, match="no arithmetic function 'sine'"):
        SymbolicRegressor(functions=["sine"]).fit([[1], [2]], [1, 2])


@pytest.mark.parametrize("repeat_count", [50, 5000])
def test_repeated_rows_outweigh_the_size_penalty(repeat_count):
    inputs = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], repeat_count, axis=0)
    labels = inputs.sum(axis=1) == 2
    classifier = SymbolicClassifier(max_evaluations=5000, random_state=0, class_weight="balanced")
    assert classifier.fit(inputs, labels).score(inputs, labels) == 1
    regressor = SymbolicRegressor(max_evaluations=5000, random_state=0).fit(inputs[:, :1], 2 + 3 * inputs[:, 0])
    assert regressor.predict([[0], [1]]) == pytest.approx([2, 5])


def test_max_size_below_one_term_is_rejected():
    with pytest.raises(ValueError, match="max_size is 45, but this model has at least 46 nodes"):
        SymbolicClassifier(max_size=45).fit(*load_iris(return_X_y=True))
    model = SymbolicClassifier(max_size=46, max_evaluations=3000, random_state=0).fit(*load_iris(return_X_y=True))
    assert model.size_ <= 46
    assert model.score(*load_iris(return_X_y=True)) > 0.8


def test_target_whose_square_overflows_is_rejected():
    inputs = np.arange(1.0, 31)[:, None]
    model = SymbolicRegressor(max_evaluations=2000, random_state=0)
    assert model.fit(inputs, 3e138 * inputs[:, 0]).predict([[2]]) == pytest.approx([6e138])
    with pytest.raises(ValueError, match="overflows the squared error"):
        model.fit(inputs, 1e170 * inputs[:, 0])
