"""Estimators for scikit-learn that learn a readable program.

Each column is an argument of the function: a `Float`, or for a data frame's text, categories and truth values
an enumeration. A classifier's column with gaps is an `(Option Float)`, and any other gap is filled with its
column's median. The program is built as data, so no name or label can become code.
"""

import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stlisp.data.names import constructor_name, field_name
from stlisp.extras import require
from stlisp.python import frames
from stlisp.python.evolving import evolve_form
from stlisp.python.names import distinct_names
from stlisp.python.session import Session
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.types.definitions import Function

require("sklearn", "scikit-learn", "stlisp.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["Classifier", "Regressor"]

_NAME = "predict"
_UNSEEN = "Other"
_COMPLETE_SHARE = 0.5  # a formula bends to filled gaps, so it is fitted without them if this many rows remain
_NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Enumeration(NamedTuple):
    name: str
    constructors: list[str]

    @classmethod
    def of(cls, name: str, labels: Iterable[object]) -> "_Enumeration":
        return cls(name, distinct_names(constructor_name(str(each), name) or name for each in labels))

    @property
    def definition(self) -> Datum:
        return form("define-type", self.name, *self.constructors)

    def spelt(self, codes: NDArray[Any]) -> NDArray[Any]:
        return np.take(np.array(self.constructors, object), codes.astype(int))


class _Estimator(BaseEstimator):
    def __init__(
        self,
        *,
        seconds: float | None = None,
        evaluations: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.seconds = seconds
        self.evaluations = evaluations
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated_for_fitting(self, X: Any, y: Any, **checks: object) -> tuple[NDArray[Any], NDArray[Any]]:
        columns = enumerate(column for _, column in X.items()) if frames.is_frame(X) else ()
        self._categories: dict[int, list[Hashable]] = {
            index: sorted(column.dropna().unique(), key=str)
            for index, column in columns
            if _is_categorical(column)
        }
        X, y = validate_data(self, self._coded(X), y, **_NUMBERS, **checks)
        self._medians = np.nanmedian(np.where(np.isnan(X).all(axis=0), 0, X), axis=0)
        self._optional = np.isnan(X).any(axis=0) & is_classifier(self)
        return X, y

    def _coded(self, X: Any) -> Any:
        """With a number for each category. The last is for one that is missing, or new since fitting."""
        if not (self._categories or frames.is_frame(X)):
            return X
        X = X.copy() if frames.is_frame(X) else frames.frame_of(X, None)
        for index, (_, column) in enumerate(list(X.items())):
            if index in self._categories:
                codes = {label: code for code, label in enumerate(self._categories[index])}
                X.isetitem(index, [codes.get(cell, len(codes)) for cell in column])
            elif column.dtype == "object":  # pandas' own mark for a gap is no float
                X.isetitem(index, column.to_numpy(na_value=np.nan))
        return X

    def _learn(self, X: NDArray[Any], results: NDArray[Any], classes: _Enumeration | None = None) -> None:
        session = Session()
        names = self._argument_names(session)
        result = classes.name if classes else "Float"
        self._name_enumerations(names, [*session._core.environment.namespace.type_names(), result])
        arguments = [form(name, self._type_of(index)) for index, name in enumerate(names)]
        header: list[Datum] = [form(_NAME, *arguments), Symbol("->"), Symbol(result)]
        budget = {"seconds": self.seconds, "evaluations": self.evaluations, "seed": self._seed()}
        options = {"data": np.column_stack([self._arguments(X), results]), **budget, **(self.options or {})}
        with session._core.lock:
            enumerations = filter(None, [classes, *self._enumerations.values()])
            session._core.perform("<columns>", *[each.definition for each in enumerations])
            learned = evolve_form(session._core, header, options)
            self.source_ = session._core.environment.program_text([learned])
        self.function_ = session[_NAME]

    def _name_enumerations(self, columns: Sequence[str], taken: Iterable[str]) -> None:
        wanted = (constructor_name(columns[index], "Type") or "Type" for index in self._categories)
        named = zip(distinct_names(wanted, taken), self._categories.items(), strict=True)
        self._enumerations = {
            index: _Enumeration.of(title, [*labels, _UNSEEN]) for title, (index, labels) in named
        }

    def _type_of(self, column: int) -> Datum:
        if column in self._enumerations:
            return Symbol(self._enumerations[column].name)
        return form("Option", "Float") if self._optional[column] else Symbol("Float")

    def _argument_names(self, session: Session) -> list[str]:
        """A column may hide one of the library's functions, but not a form."""
        labels = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        names = [field_name(label) for label in labels]
        meanings = {name: session._core.environment.lookup(name) for name in names}
        forms = [name for name, meaning in meanings.items() if meaning and not isinstance(meaning, Function)]
        return distinct_names(names, [_NAME, *forms])

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _arguments(self, X: NDArray[Any]) -> NDArray[Any]:
        arguments = np.where(np.isnan(X), self._medians, X)
        if self._enumerations or self._optional.any():
            arguments = arguments.astype(object)
            arguments[np.isnan(X) & self._optional] = None
        for index, enumeration in self._enumerations.items():
            arguments[:, index] = enumeration.spelt(X[:, index])
        return arguments

    def _validated(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self, "function_")
        return np.asarray(validate_data(self, self._coded(X), **_NUMBERS, reset=False))

    def _results(self, X: NDArray[Any]) -> Sequence[Any]:
        """A row on which the program fails gets the best guess that ignores the row."""
        arguments = self._arguments(X)
        rows = arguments[:, 0] if self.n_features_in_ == 1 else arguments
        results: Sequence[Any] = self.function_.map(rows, default=self._guess)
        return results


def _is_categorical(column: Any) -> bool:
    """A column of objects that are all numbers, such as a database's decimals, is one of numbers."""
    values = column.dropna().infer_objects()
    kind = values.dtype
    if kind == "object" and len(values) and all(isinstance(value, numbers.Number) for value in values):
        return False
    if kind.kind in "Mm":
        raise TypeError(f"column {column.name} holds times: drop it, or make it a number, such as of days")
    return kind.kind in "OUSb" or kind == "category"


class Classifier(ClassifierMixin, _Estimator):
    """Learns a rule for a class.

    `seconds` and `evaluations` are the budget, and `options` holds any other options of `evolve`. After
    fitting, `source_` is the program, and `function_` is the `stlisp.Function`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated_for_fitting(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._classes = _Enumeration.of("Class", self.classes_)
        self._guess = self._classes.constructors[np.bincount(codes).argmax()]
        self._learn(X, self._classes.spelt(codes), self._classes)
        self._chances = _chances(self._codes(X), codes, len(self.classes_))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        codes = self._codes(self._validated(X))
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """How often each class was right among the training rows that got the same prediction."""
        codes = self._codes(self._validated(X))
        return self._chances[codes]

    def _codes(self, X: NDArray[Any]) -> NDArray[np.intp]:
        codes = {name: code for code, name in enumerate(self._classes.constructors)}
        return np.array([codes[member.value] for member in self._results(X)], np.intp)


def _chances(predicted: NDArray[np.intp], actual: NDArray[np.intp], classes: int) -> NDArray[np.float64]:
    """A row for each prediction. None is 0, and the predicted class is the likeliest, as callers assume."""
    counts = np.full((classes, classes), 1 / classes)
    np.add.at(counts, (predicted, actual), 1)
    np.fill_diagonal(counts, counts.max(axis=1) + 1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


class Regressor(RegressorMixin, _Estimator):
    """Learns a formula for a number. Its parameters and attributes are those of `Classifier`."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated_for_fitting(X, y, y_numeric=True)
        y = y.astype(np.float64)
        self._guess = float(y.mean())
        is_complete = ~np.isnan(X).any(axis=1)
        if is_complete.mean() >= _COMPLETE_SHARE:
            X, y = X[is_complete], y[is_complete]
        self._learn(X, y)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        results = np.asarray(self._results(self._validated(X)), np.float64)
        return np.where(np.isfinite(results), results, self._guess)
