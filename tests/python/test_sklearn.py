"""The estimators, by scikit-learn's own checks and as people use them."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import stlisp
from stlisp.sklearn import Classifier, Regressor

X = np.random.default_rng(0).uniform(1, 5, (60, 2))


@parametrize_with_checks([Classifier(evaluations=30), Regressor(evaluations=30)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_and_cross_validation():
    model = make_pipeline(StandardScaler(), Classifier(evaluations=100))
    assert cross_val_score(model, X, X[:, 1] > 3, cv=2).min() > 0.9
    assert cross_val_score(Regressor(evaluations=5000), X, 3 * X[:, 0] / X[:, 1], cv=2).min() > 0.999


def test_any_names_and_labels_give_a_program():
    odd = ['") (print 1', "", "a b", "A_B", "Other", None]
    frame = pd.DataFrame(
        {"if": odd * 5, "predict": 1.0, "a b": True, "A_B": 2, "list": pd.Categorical([1, 2] * 15)}
    )
    labels = np.where(frame["if"] == "a b", "1st; class", "(")
    model = pickle.loads(pickle.dumps(Classifier(evaluations=100).fit(frame, labels)))
    assert model.predict(frame).tolist() == labels.tolist()
    assert model.predict(frame.assign(**{"if": "new"})[:1]).tolist() == ["("]
    stlisp.Session().eval(model.source_)


def test_a_gap_is_something_that_a_rule_can_ask_about():
    gappy = np.where(np.arange(60)[:, None] % 3 == [0, 9], np.nan, X)
    model = Classifier(evaluations=100).fit(gappy, np.isnan(gappy[:, 0]))
    assert model.predict([[np.nan, 1], [1, np.nan]]).tolist() == [True, False]


def test_a_formula_is_fitted_without_the_gaps_and_then_fills_them_with_the_median():
    gappy = np.where(np.arange(60)[:, None] % 10 == [0, 10], np.nan, X)
    model = Regressor(evaluations=1000, options={"using": "*"}).fit(gappy, X[:, 0] * X[:, 1])
    assert model.predict([[3, 2], [np.nan, 2]]) == pytest.approx([6, 2 * np.nanmedian(gappy[:, 0])])


@pytest.mark.parametrize("kind", [float, Decimal])
def test_numbers_kept_as_objects_are_no_categories(kind):
    frame = pd.DataFrame({"x": pd.Series([pd.NA, None, *map(kind, X[2:, 0])], dtype=object)})
    model = Classifier(evaluations=100).fit(frame, X[:, 0] > 3)
    assert model.predict(pd.DataFrame({"x": [kind(1), kind(5)]})).tolist() == [False, True]


def test_probabilities_are_how_often_a_prediction_was_right():
    x = np.repeat([0, 1], 500)
    model = Classifier(evaluations=100).fit(x[:, None], x * (np.arange(1000) % 5 > 0))
    assert model.predict_proba([[0], [1]]) == pytest.approx(np.array([[1, 0], [0.2, 0.8]]), abs=0.01)


def test_a_column_of_times_is_refused_by_name():
    with pytest.raises(TypeError, match="column day holds times"):
        Regressor().fit(pd.DataFrame({"day": pd.date_range("2024", periods=60), "x": X[:, 0]}), X[:, 1])


def test_a_row_on_which_the_formula_fails_gets_the_mean():
    y = X[:, 0] / X[:, 1]
    model = Regressor(evaluations=1000, options={"using": "/"}).fit(X, y)
    assert model.predict([[1, 0], [1, 2]]).tolist() == pytest.approx([y.mean(), 0.5])
