"""The estimators, by scikit-learn's own checks and as people use them."""

import pickle
import signal
import threading
from decimal import Decimal
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import stlisp
from stlisp.python.evolving import evolve_form
from stlisp.sklearn import Classifier, Regressor

X = np.random.default_rng(0).uniform(1, 5, (60, 2))


@parametrize_with_checks(
    [Classifier(evaluations=30), Regressor(evaluations=30)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are relative"
    },
)
@pytest.mark.slow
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


def test_a_formula_learns_what_a_gap_means():
    is_gap = np.arange(60) % 10 == 0
    gappy = np.column_stack([np.where(is_gap, np.nan, X[:, 0]), X[:, 1]])
    model = Regressor(evaluations=3000).fit(gappy, np.where(is_gap, 100, X[:, 0] * X[:, 1]))
    assert model.predict([[3, 2], [np.nan, 2]]) == pytest.approx([6, 100])


def test_blocks_for_numbers_reach_a_column_with_gaps():
    gappy = np.where(np.arange(60)[:, None] % 10 == [0, 10], np.nan, X)
    model = Regressor(evaluations=1000, options={"using": "*"}).fit(gappy, X[:, 0] * X[:, 1])
    median = np.nanmedian(gappy[:, 0])
    assert model.predict([[3, 2], [np.nan, 2]]) == pytest.approx([6, 2 * median])
    assert f"unwrap-or {median} x0" in model.source_


def test_labels_of_columns_need_not_be_text():
    model = Regressor(evaluations=100).fit(pd.DataFrame(X), 2 * X[:, 0])
    assert model.predict(pd.DataFrame(X)[[1, 0]]) == pytest.approx(2 * X[:, 0])


def test_a_gap_that_the_fit_never_met_is_refused_only_where_it_matters():
    model = Regressor(evaluations=100).fit(X, 2 * X[:, 0])
    assert model.predict([[1, np.nan]]) == pytest.approx([2])
    with pytest.raises(ValueError, match=r"column x0 has a gap .* in row 1"):
        model.predict([[1, 1], [np.nan, 1]])
    model = Classifier(evaluations=100).fit(pd.DataFrame({"sky": ["sun", "rain"] * 5}), [0, 1] * 5)
    with pytest.raises(ValueError, match="column sky has a gap"):
        model.predict(pd.DataFrame({"sky": ["sun", None]}))


@pytest.mark.parametrize("kind", [float, Decimal])
def test_numbers_kept_as_objects_are_no_categories(kind):
    frame = pd.DataFrame({"x": pd.Series([pd.NA, None, *map(kind, X[2:, 0])], dtype=object)})
    model = Classifier(evaluations=100).fit(frame, X[:, 0] > 3)
    assert model.predict(pd.DataFrame({"x": [kind(1), kind(5)]})).tolist() == [False, True]


@pytest.mark.parametrize("start", ["(cond (A True) (B True) (else False))", "(if (or A B) True False)"])
def test_each_branch_has_its_own_probabilities(start):
    x = np.repeat([0, 1, 2], 100)
    options = {"sketch": start.replace("A", "(< x0 0.5)").replace("B", "(> x0 1.5)").replace("False", "?")}
    model = Classifier(evaluations=20, options=options | {"using": "False", "strategy": "random"})
    model.fit(x[:, None], np.arange(300) % 10 < np.array([9, 1, 7])[x])
    assert model.predict_proba([[0], [1], [2]])[:, 1] == pytest.approx([0.9, 0.1, 0.7], abs=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_many_small_effects_get_a_score_whose_probabilities_are_true(classes):
    chance = np.random.default_rng(0)
    a, b, c, junk = chance.normal(size=(4, 1500))
    b[::7], kind = np.nan, chance.choice(["p", "q", "r"], 1500)
    points = np.array([0 * a, a + np.nan_to_num(b) - (kind == "q"), 2 * np.maximum(c, 0) - 1])[:classes].T
    odds, frame = np.exp(points), pd.DataFrame({"points": a, "exp": b, "c": c, "junk": junk, "kind": kind})
    model = Classifier(evaluations=120).fit(frame, (points + chance.gumbel(size=points.shape)).argmax(axis=1))
    found = pickle.loads(pickle.dumps(model)).predict_proba(frame)
    assert model.function_.report.stage == "points" and "junk" not in model.source_
    assert np.abs(found - odds / odds.sum(axis=1, keepdims=True)).mean() < 0.035
    assert found.argmax(axis=1).tolist() == model.predict(frame).tolist()


def test_a_column_of_times_is_refused_by_name():
    with pytest.raises(TypeError, match="column day holds times"):
        Regressor().fit(pd.DataFrame({"day": pd.date_range("2024", periods=60), "x": X[:, 0]}), X[:, 1])


def test_a_row_on_which_the_program_fails_is_an_error():
    model = Regressor(evaluations=1000, options={"using": "/"}).fit(X, X[:, 0] / X[:, 1])
    with pytest.raises(ValueError, match=r"fails on row 1, where x0 = 1\.0, x1 = 0\.0"):
        model.predict([[1, 2], [1, 0]])
    options = {"sketch": "(nth (floor x0) [? Class-1])", "using": "Class-0", "strategy": "random"}
    model = Classifier(evaluations=50, options=options).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=r"row 0, where x0 = 7\.0: Bad-List-Element"):
        model.predict_proba([[7]])


def people(make=pd.DataFrame):
    return make(
        {
            "email": [f"person{n}@example.org" for n in range(60)],
            "city": ["Oslo", "Lima", "Pune", None] * 15,
            "age": X[:, 0].tolist(),
            "height": X[:, 1].tolist(),
        }
    )


IN_LIMA = np.arange(60) % 4 == 1


@pytest.mark.parametrize(
    ("estimator", "y"), [(Classifier, IN_LIMA & (X[:, 0] > 2)), (Regressor, X[:, 0] + 10 * IN_LIMA)]
)
def test_a_fit_keeps_only_what_its_program_uses(estimator, y):
    model = estimator(evaluations=2000).fit(people(), y)
    pickled = pickle.dumps(model)
    assert "Lima" in model.source_ and "email" not in model.source_ and "height" not in model.source_
    assert [word for word in (b"person", b"oslo", b"pune") if word in pickled.lower()] == []
    assert pickle.loads(pickled).predict(people()) == pytest.approx(y)


def test_a_new_label_is_not_a_gap():
    model = Classifier(evaluations=100).fit(people(), np.arange(60) % 4 == 3)
    assert model.predict(people()[:3].assign(city=["Oslo", "Rome", None])).tolist() == [False, False, True]


def test_labels_that_matter_by_their_order_are_kept():
    options = {"sketch": "(if (< city Oslo) ? False)", "using": "True", "strategy": "random"}
    model = Classifier(evaluations=5, options=options).fit(people(), IN_LIMA)
    assert model.predict(people()).tolist() == IN_LIMA.tolist() and "example" not in model.source_


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_frame_is_read_by_name(make):
    y, columns = X[:, 0] + 2 * X[:, 1] + 10 * IN_LIMA, people(dict)
    model = Regressor(evaluations=2000).fit(make(columns), y)
    for other in pd.DataFrame, pl.DataFrame, pa.table:
        assert model.predict(other(dict(reversed(columns.items())))) == pytest.approx(y)
        with pytest.raises(ValueError, match="age"):
            model.predict(other({name.replace("age", "years"): cells for name, cells in columns.items()}))


def test_ctrl_c_ends_a_cross_validation():
    def interrupting(x: float) -> float:
        if not sent:
            sent.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        return x

    sent = []
    model = Regressor(seconds=20, options={"using": [interrupting, "+"], "strategy": "montana"})
    with pytest.raises(KeyboardInterrupt):
        cross_validate(model, X, np.sin(9 * X[:, 0]), cv=2)


@pytest.mark.parametrize(("n_jobs", "workers"), [(None, 1), (3, 3), (-1, joblib.cpu_count())])
def test_n_jobs_is_the_number_of_threads(n_jobs, workers):
    with patch("stlisp.python.models.evolve_form", wraps=evolve_form) as search:
        Classifier(evaluations=10, n_jobs=n_jobs).fit(X, X[:, 0] > 3)
    assert search.call_args.args[-1]["workers"] == workers


@pytest.mark.parametrize(
    ("budget", "varies"),
    [
        ({}, True),
        ({"evaluations": 9}, False),
        ({"evaluations": 9, "options": {"seconds": 1}}, True),
        ({"options": {"generations": 9}}, False),
    ],
)
def test_a_fit_that_the_clock_may_end_is_tagged(budget, varies):
    assert get_tags(Regressor(**budget)).non_deterministic is varies


def test_a_block_that_fits_as_it_is_needs_no_breeding():
    def double(x: float) -> float:
        return 2 * x

    X = np.linspace(1, 5, 30)[:, None]
    assert (
        "(double x0)" in Regressor(evaluations=1000, options={"using": [double]}).fit(X, 2 * X[:, 0]).source_
    )
