"""These estimators for scikit-learn learn a readable program."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stlisp.extras import require
from stlisp.python import frames, models
from stlisp.python.features import Categorical, Column, Feature, Numeric, constructor_names

require("sklearn", "scikit-learn", "stlisp.sklearn")

from joblib import effective_n_jobs  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data  # noqa: E402

__all__ = ["Classifier", "Regressor"]


class _Enumeration(NamedTuple):
    name: str
    constructors: list[str]


class _Estimator(BaseEstimator):
    def __init__(
        self,
        *,
        seconds: float | None = None,
        evaluations: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.seconds = seconds
        self.evaluations = evaluations
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags, budget = super().__sklearn_tags__(), self._with_options()
        is_counted = budget["evaluations"] or budget.get("generations")
        tags.non_deterministic = budget["seconds"] is not None or not is_counted
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "function_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"n_jobs": None} | state
        super().__setstate__(
            _from_version_0_2(state) if "_medians" in state and "function_" in state else state
        )

    def _with_options(self, **others: object) -> dict[str, Any]:
        return {"seconds": self.seconds, "evaluations": self.evaluations, **others, **(self.options or {})}

    def _table(self, X: Any, y: Any, **checks: object) -> tuple[list[Column], NDArray[Any]]:
        """Validates what `fit` was given. A fit that then fails or is interrupted leaves no older program."""
        self.__dict__.pop("function_", None)
        self._labels = list(frames.columns(X)) if frames.is_frame(X) else None
        if self._labels is None:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", **checks)
            return list(X.T), y
        validate_data(self, X, y, skip_check_array=True)
        _, y = check_X_y(np.broadcast_to(0.0, X.shape), y, estimator=self, **checks)
        return list(frames.columns(X).values()), y

    def _learn(
        self,
        columns: list[Column],
        results: NDArray[Any],
        weights: NDArray[np.float64] | None,
        classes: _Enumeration | None = None,
    ) -> None:
        labels = getattr(self, "feature_names_in_", [f"x{index}" for index in range(len(columns))])
        options = self._with_options(
            seed=self._seed(), workers=effective_n_jobs(self.n_jobs), weights=weights
        )
        (self.function_, self._features), self.source_ = models.learn(
            labels, columns, results, classes, options
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _columns(self, X: Any) -> list[Column]:
        """Validates what `predict` was given, and gives its columns in the order of the fit."""
        check_is_fitted(self)
        if not frames.is_frame(X):
            dtype = np.float64 if self._labels is None else object
            return list(validate_data(self, X, dtype=dtype, ensure_all_finite=False, reset=False).T)
        columns = frames.columns(X)
        if self._labels and set(self._labels) == set(columns):
            return [columns[label] for label in self._labels]
        validate_data(self, X, skip_check_array=True, reset=False)
        return list(columns.values())

    def _results(self, columns: list[Column], **default: object) -> Sequence[Any]:
        return models.Model(self.function_, self._features).results(columns, **default)


def _weights(sample_weight: Any, y: NDArray[Any]) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights: NDArray[np.float64] = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight has the shape {weights.shape}, but y has {y.shape}")
    if not weights.any():
        raise ValueError("every weight in sample_weight is zero")
    return weights


def _from_version_0_2(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrades a pickle's state. Its program takes every column, and treats gaps as new labels."""
    labels, enumerations, medians, are_optional = map(
        state.pop, ("_categories", "_enumerations", "_medians", "_optional")
    )
    features: list[Feature] = []
    for position, name in enumerate(state["function_"]._header.argument_names):
        if position in enumerations:
            type_name, (*known, other) = enumerations[position]
            constructors = dict(zip(labels[position], known, strict=True))
            features.append(Categorical(position, name, True, type_name, constructors, other))
        else:
            features.append(Numeric(position, name, bool(are_optional[position]), float(medians[position])))
    names = list(state.get("feature_names_in_", ()))
    return state | {"_features": features, "_labels": names if names or enumerations else None}


class Classifier(ClassifierMixin, _Estimator):
    """Learns a rule for a class.

    `seconds` and `evaluations` are the budget, `n_jobs` is the number of threads, and `options` holds any
    other options of `evolve`. After fitting, `source_` is the program and `function_` is its function.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, y = self._table(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._classes = _Enumeration("Class", constructor_names("Class", self.classes_))
        self._learn(
            columns,
            np.array(self._classes.constructors, object)[codes],
            _weights(sample_weight, y),
            self._classes,
        )
        predicted = self._codes(columns, default=self._classes.constructors[0])
        self._chances = _chances(predicted, codes, len(self.classes_))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        codes = self._codes(self._columns(X))
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Tells how often each class was right among the training rows that got the same prediction."""
        codes = self._codes(self._columns(X))
        return self._chances[codes]

    def _codes(self, columns: list[Column], **default: object) -> NDArray[np.intp]:
        codes = {name: code for code, name in enumerate(self._classes.constructors)}
        return np.array([codes[member.value] for member in self._results(columns, **default)], np.intp)


def _chances(predicted: NDArray[np.intp], actual: NDArray[np.intp], classes: int) -> NDArray[np.float64]:
    """Gives each prediction's chances. None is 0, and the predicted class leads, as callers assume."""
    counts = np.full((classes, classes), 1 / classes)
    np.add.at(counts, (predicted, actual), 1)
    np.fill_diagonal(counts, counts.max(axis=1) + 1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


class Regressor(RegressorMixin, _Estimator):
    """Learns a formula for a number. Its parameters and attributes are those of `Classifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, y = self._table(X, y, y_numeric=True)
        self._learn(columns, y.astype(np.float64), _weights(sample_weight, y))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.asarray(self._results(self._columns(X)), np.float64)
