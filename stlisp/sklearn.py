"""These estimators for scikit-learn learn a readable program."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stlisp.data.units import read_unit, unit_in
from stlisp.extras import require
from stlisp.python import frames, models
from stlisp.python.features import Categorical, Column, Feature, Numeric, common_type, constructor_names
from stlisp.python.labels import exported_with_labels
from stlisp.search.classify.chances import Chances
from stlisp.syntax.datum import Brackets, Datum, Literal, form
from stlisp.syntax.printer import flat

require("sklearn", "scikit-learn", "stlisp.sklearn")

from joblib import effective_n_jobs  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.class_weight import compute_class_weight  # noqa: E402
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

    def export(self, to: str = "python") -> str:
        """Gives the learned program as source. It takes and gives the table's own labels."""
        check_is_fitted(self)
        classes = zip(self._classes.constructors, self.classes_, strict=True) if is_classifier(self) else ()
        return exported_with_labels(models.Model(self.function_, self._features), dict(classes), to)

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
        units: Mapping[str, str] | None = None,
    ) -> Chances | None:
        labels = getattr(self, "feature_names_in_", [f"x{index}" for index in range(len(columns))])
        options = self._with_options(
            seed=self._seed(), workers=effective_n_jobs(self.n_jobs), weights=weights, units=units or None
        )
        (self.function_, self._features), self.source_, chances = models.learn(
            labels, columns, results, classes, options
        )
        return chances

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

    def _results(self, columns: list[Column]) -> Sequence[Any]:
        return models.Model(self.function_, self._features).results(columns)


def _weights(sample_weight: Any, y: NDArray[Any], name: str = "sample_weight") -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights: NDArray[np.float64] = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name=name
    )
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight has the shape {weights.shape}, but y has {y.shape}")
    if not weights.any():
        raise ValueError(f"every weight in {name} is zero")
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
            label_type = common_type(constructors)
            features.append(Categorical(position, name, True, type_name, constructors, other, label_type))
        else:
            features.append(Numeric(position, name, bool(are_optional[position]), float(medians[position])))
    names = list(state.get("feature_names_in_", ()))
    return state | {"_features": features, "_labels": names if names or enumerations else None}


class Classifier(ClassifierMixin, _Estimator):
    """Learns a rule or a score of points for a class.

    `seconds` and `evaluations` are the budget, `n_jobs` is the number of threads, and `options` holds any
    other options of `evolve`. After fitting, `source_` is the program and `function_` is its function.
    """

    def __init__(
        self,
        *,
        seconds: float | None = None,
        evaluations: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            seconds=seconds,
            evaluations=evaluations,
            random_state=random_state,
            n_jobs=n_jobs,
            options=options,
        )
        self.class_weight = class_weight

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"class_weight": None} | state)
        if (table := self.__dict__.pop("_chances", None)) is not None:  # 0.2 had a row for each prediction
            names, rows = (
                self._classes.constructors,
                (Brackets(tuple(map(Literal, row))) for row in table.tolist()),
            )
            prediction = form(models.NAME, *(each.name for each in self._features))
            self._define_chances(names, form("match", prediction, *map(form, names, rows)))

    def _with_options(self, **others: object) -> dict[str, Any]:
        return super()._with_options(holdout=0, **others)  # description length needs no rows to choose by

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, y = self._table(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._classes = _Enumeration("Class", constructor_names("Class", self.classes_))
        weights = _weights(sample_weight, y)
        if self.class_weight is not None:
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
            weights = factors[codes] if weights is None else np.where(weights, factors[codes], 0) * weights
            weights = _weights(weights, y, "class_weight")
        results = np.array(self._classes.constructors, object)[codes]
        chances = self._learn(columns, results, weights, self._classes)
        assert chances is not None
        self._define_chances([flat(each).rpartition(".")[2] for each in chances.classes], chances.of_all)
        return self

    def _define_chances(self, constructors: Sequence[str], body: Datum) -> None:
        model = models.Model(self.function_, self._features)
        self._chance_function = model.sibling("chances", form("List", "Float"), body)
        self._chance_codes = self._codes(constructors)

    def predict(self, X: Any) -> NDArray[Any]:
        members = self._results(self._columns(X))
        return np.asarray(self.classes_[self._codes(member.value for member in members)])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Gives the chances that a score's points stand for, or those of the branch that a row takes."""
        columns = self._columns(X)
        chances = np.zeros((len(columns[0]), len(self.classes_)))
        chances[:, self._chance_codes] = list(
            models.Model(self._chance_function, self._features).results(columns)
        )
        return chances

    def _codes(self, constructors: Iterable[str]) -> NDArray[np.intp]:
        codes = {name: code for code, name in enumerate(self._classes.constructors)}
        return np.array([codes[name] for name in constructors], np.intp)


class Regressor(RegressorMixin, _Estimator):
    """Learns a formula for a number. Its parameters and attributes are those of `Classifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        title = str(getattr(y, "name", ""))
        columns, y = self._table(X, y, y_numeric=True)
        titles = {"result": title} | {label: label for label in getattr(self, "feature_names_in_", ())}
        units = {name: unit for name, text in titles.items() if (unit := unit_in(text)) and read_unit(unit)}
        self._learn(columns, y.astype(np.float64), _weights(sample_weight, y), units=units)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.asarray(self._results(self._columns(X)), np.float64)
