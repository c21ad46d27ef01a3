"""Restates an estimator's program so that it takes and gives the table's own labels, for export."""

from collections.abc import Mapping
from dataclasses import replace

from stlisp.python.features import Categorical, common_type
from stlisp.python.functions import unpickle
from stlisp.python.models import NAME, Model
from stlisp.python.pickling import pack
from stlisp.recursion import deep_recursion
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import flat, pretty
from stlisp.syntax.reader import read_text
from stlisp.types.special import items_of

_TYPES: dict[type, str] = {bool: "Bool", int: "Int", float: "Float", str: "String"}
_LABEL = "label.{}"  # no column's name has a dot


def exported_with_labels(model: Model, classes: Mapping[str, object], target: str) -> str:
    """`classes` has the label of each constructor of a result."""
    core = model.function._core
    with core.lock, deep_recursion():
        packed = pack(core, core.environment.function(NAME))
        forms = [
            _restated(each, model, classes)
            if [s.name for s in symbols(each)[:2]] == ["define", NAME]
            else each
            for each in read_text(packed.text)
        ]
        restated = unpickle(replace(packed, text="\n".join(map(pretty, forms))))._core
        return restated.export(target, [restated.environment.function(NAME)], takes_cells=True)


def _restated(definition: Datum, model: Model, classes: Mapping[str, object]) -> Datum:
    body, parameters = items_of(definition)[-1], []
    if classes:
        body = _giving_labels(body, _literals(classes, common_type(classes.values())))
    for feature in model.features:
        type_: Datum | str
        if isinstance(feature, Categorical):
            type_, labels = _labels(feature)
            body = _taking_label(body, feature, labels)
        else:
            type_ = feature.type
        parameters.append(form(feature.name, type_))
    return form("define", form(NAME, *parameters), body)


def _giving_labels(body: Datum, labels: Mapping[str, Datum]) -> Datum:
    """Puts a label for each class that ends a branch, and looks up the label of any other result."""
    match body:
        case Symbol() if _unqualified(body) in labels:
            return labels[_unqualified(body)]
        case Form(items=[Symbol(name="if"), test, *branches]):
            return form("if", test, *(_giving_labels(each, labels) for each in branches))
        case Form(items=[Symbol(name="cond"), *clauses]):
            parts = map(items_of, clauses)
            return form("cond", *(form(*first, _giving_labels(last, labels)) for *first, last in parts))
    return form("match", body, *(form(f"Class.{name}", label) for name, label in labels.items()))


def _taking_label(body: Datum, feature: Categorical, labels: Mapping[str, Datum]) -> Datum:
    """Looks up the constructor of a column's label, unless the body only compares it."""
    name, alias = feature.name, _LABEL.format(feature.name)
    direct = _compared_directly(body, name, alias, labels)
    if name not in symbol_names(direct):
        return _compared_directly(body, name, name, labels)
    arms = [form(label, f"{feature.type_name}.{constructor}") for constructor, label in labels.items()]
    if feature.label_type is not bool or len(labels) < 2 + feature.has_gaps:  # or no label can be unknown
        arms.append(form("_", f"{feature.type_name}.{feature.other}"))
    lookup = form("match", name, *arms)
    return form("let", form(form(alias, name), form(name, lookup)), direct)


def _unqualified(constructor: Datum) -> str:
    return flat(constructor).rpartition(".")[2]


def _literals(labels: Mapping[str, object], kind: type) -> dict[str, Datum]:
    return {name: Literal(kind(label)) for name, label in labels.items()}


def _labels(feature: Categorical) -> tuple[Datum, dict[str, Datum]]:
    """Gives the type of a column, and the label of each constructor that has one. A gap is `None`."""
    present = {name: label for label, name in feature.constructors.items() if label is not None}
    literals, type_ = _literals(present, feature.label_type), _TYPES[feature.label_type]
    if not feature.has_gaps:
        return Symbol(type_), literals
    names = feature.constructors.values()
    return form("Option", type_), {
        name: form("Option.Some", literals[name]) if name in literals else Symbol("Option.None")
        for name in names
    }


def _compared_directly(datum: Datum, name: str, alias: str, labels: Mapping[str, Datum]) -> Datum:
    """Writes `(= home "owns")` for `(= home Owns)`, so that the constructor is seldom needed."""
    if not isinstance(datum, Form | Brackets):
        return datum
    match datum.items:
        case [Symbol(name="=" | "!=" | "contains?") as test, Symbol() as subject, other] if (
            subject.name == name
        ):
            listed = other.items if isinstance(other, Brackets) else [other]
            constructors = [*map(_unqualified, listed)]
            if labels.keys() >= set(constructors):
                found = tuple(labels[each] for each in constructors)
                return form(test, alias, Brackets(found) if isinstance(other, Brackets) else found[0])
    return replace(datum, items=tuple(_compared_directly(each, name, alias, labels) for each in datum.items))
