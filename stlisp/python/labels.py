"""Restates an estimator's program so that it takes and gives the table's own labels, as SQL must."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stlisp.python.features import Categorical
from stlisp.python.functions import Function, unpickle
from stlisp.python.models import NAME, Model
from stlisp.python.pickling import pack
from stlisp.recursion import deep_recursion
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat, pretty
from stlisp.syntax.reader import read_text
from stlisp.types.special import items_of

_TYPES: dict[type, str] = {bool: "Bool", int: "Int", float: "Float", str: "String"}
_LABEL = "label.{}"  # no column's name has a dot


def with_labels(model: Model, classes: Mapping[str, object]) -> Function:
    """`classes` has the label of each constructor of a classifier's result."""
    core = model.function._core
    with core.lock, deep_recursion():
        packed = pack(core, core.environment.function(NAME))
        forms = [
            _restated(each, model, classes)
            if [s.name for s in symbols(each)[:2]] == ["define", NAME]
            else each
            for each in read_text(packed.text)
        ]
        return unpickle(replace(packed, text="\n".join(map(pretty, forms))))


def _restated(definition: Datum, model: Model, classes: Mapping[str, object]) -> Datum:
    body, parameters = items_of(definition)[-1], []
    if classes:
        body = form(
            "match", body, *map(form, (f"Class.{name}" for name in classes), _literals(classes.values()))
        )
    for feature in model.features:
        if not isinstance(feature, Categorical):
            parameters.append(form(feature.name, feature.type))
            continue
        type_, labels = _labels(feature)
        parameters.append(form(feature.name, type_))
        arms = [form(label, f"{feature.type_name}.{name}") for name, label in labels.items()]
        constructor = form("match", feature.name, *arms, form("_", f"{feature.type_name}.{feature.other}"))
        bindings = form(form(_LABEL.format(feature.name), feature.name), form(feature.name, constructor))
        body = form("let", bindings, _compared_directly(body, feature.name, labels))
    return form("define", form(NAME, *parameters), body)


def _literals(labels: Iterable[object]) -> list[Literal]:
    """Writes labels as they are if all are numbers, or truths, of one type; and otherwise as texts."""
    plain: list[Any] = [each.item() if isinstance(each, np.generic) else each for each in labels]
    kinds = set(map(type, plain))
    return [Literal(each if len(kinds) == 1 and kinds <= _TYPES.keys() else str(each)) for each in plain]


def _labels(feature: Categorical) -> tuple[Datum, dict[str, Datum]]:
    """Gives the type of a column, and the label of each constructor that has one. A gap is `None`."""
    present = {name: label for label, name in feature.constructors.items() if label is not None}
    literals = dict(zip(present, _literals(present.values()), strict=True))
    type_ = next((_TYPES[type(each.value)] for each in literals.values()), "String")
    if not feature.has_gaps:
        return Symbol(type_), dict(literals)
    names = feature.constructors.values()
    return form("Option", type_), {
        name: form("Option.Some", literals[name]) if name in literals else Symbol("Option.None")
        for name in names
    }


def _compared_directly(datum: Datum, name: str, labels: Mapping[str, Datum]) -> Datum:
    """Writes `(= home "owns")` for `(= home Owns)`, so that the constructor is seldom needed."""
    if not isinstance(datum, Form | Brackets):
        return datum
    match datum.items:
        case [Symbol(name="=" | "!=" | "contains?") as test, Symbol() as subject, other] if (
            subject.name == name
        ):
            listed = other.items if isinstance(other, Brackets) else [other]
            constructors = [flat(each).rpartition(".")[2] for each in listed]
            if labels.keys() >= set(constructors):
                found = tuple(labels[each] for each in constructors)
                return form(
                    test, _LABEL.format(name), Brackets(found) if isinstance(other, Brackets) else found[0]
                )
    return replace(datum, items=tuple(_compared_directly(each, name, labels) for each in datum.items))
