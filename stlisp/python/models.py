"""Learns an estimator's program from a table, and keeps only what that program uses.

A fitted estimator gets printed, pickled and shared, so it must not carry the table's other columns and labels
with it. The program is built as data, so no name or label can become code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.data.names import field_name
from stlisp.python.errors import Failure
from stlisp.python.evolving import evolve_form, listed_items
from stlisp.python.features import Categorical, Column, Feature, Numeric, features_of
from stlisp.python.functions import Function, unpickle
from stlisp.python.names import distinct_names
from stlisp.python.pickling import PackedFunction, pack
from stlisp.python.session import Session
from stlisp.recursion import deep_recursion
from stlisp.search.classify.chances import Chances
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import pretty
from stlisp.syntax.reader import read_text
from stlisp.types import tree
from stlisp.types.references import named_in
from stlisp.types.special import items_of
from stlisp.types.tree import LocalReference, walk

NAME = "predict"


class Model(NamedTuple):
    """It pairs a learned function with a feature for each of its arguments."""

    function: Function
    features: Sequence[Feature]

    def results(self, columns: Sequence[Column], **default: object) -> Sequence[Any]:
        """Gives the result for each row of a whole table. Without `default`, a row with none is an error."""
        arguments = [feature.arguments(columns[feature.position]) for feature in self.features]
        if not arguments:
            return [self.function()] * len(columns[0])
        rows = arguments[0] if len(arguments) == 1 else np.column_stack(arguments)
        try:
            results: Sequence[Any] = self.function.map(rows, **default)
        except Failure as failure:
            raise self._failure(arguments, failure.row or 0, failure.diagnostics[0].message) from None
        if not default and isinstance(results, np.ndarray) and not np.isfinite(results).all():
            row = int(np.isfinite(results).argmin())
            raise self._failure(arguments, row, f"it gives {results[row]}")
        return results

    def shown(self, columns: Sequence[Column], default: object) -> list[str]:
        """Gives the results as texts, so that NaN equals itself."""
        return list(map(repr, self.results(columns, default=default)))

    def sibling(self, name: str, result: Datum, body: Datum) -> Function:
        """Defines another function of the same arguments, beside this one."""
        core = self.function._core
        with core.lock, deep_recursion():
            core.perform(f"<{name}>", form("define", _call(self.features, name), "->", result, body))
            return Function(core, core.environment.function(name))

    def _failure(self, arguments: Sequence[NDArray[Any]], row: int, cause: str) -> ValueError:
        named = zip(self.features, arguments, strict=True)
        inputs = ", ".join(f"{feature.name} = {column[row]}" for feature, column in named)
        return ValueError(f"the program fails on row {row}, where {inputs}: {cause}\n{self.function.source}")


def learn(
    labels: Sequence[str],
    columns: Sequence[Column],
    results: NDArray[Any],
    classes: tuple[str, Sequence[str]] | None,
    options: Mapping[str, Any],
) -> tuple[Model, str, Chances | None]:
    """Gives the model, its source and its chances. `classes` is the result's type and constructors."""
    session = Session()
    core, result = session._core, classes[0] if classes else "Float"
    core.keeps_best_after_interrupt, core.keeps_last_search = False, True
    with core.lock, deep_recursion():
        taken = [*core.environment.namespace.type_names(), result]
        features = features_of(columns, _argument_names(session, labels), taken)
        rows = np.column_stack([*(each.arguments(columns[each.position]) for each in features), results])
        options = _with_readers(options, features, columns)
        types = [form("define-type", result, *classes[1])] if classes else []
        core.perform("<columns>", *types, *_enumerations(features).values())
        learned = evolve_form(
            core, [_call(features), Symbol("->"), Symbol(result)], {"data": rows, **options}
        )
        chances = core.last_search.chances() if classes and core.last_search else None
        packed, used = pack(core, learned), _used_features(learned, features)
        named = symbol_names(core.environment.source_of(learned))
        narrowed = [each.narrowed(named) if isinstance(each, Categorical) else each for each in used]
    whole, failed = Model(session[NAME], features), classes[1][0] if classes else np.nan
    model, source = _rebuilt(packed, features, narrowed)
    if narrowed != used and whole.shown(columns, failed) != model.shown(columns, failed):
        model, source = _rebuilt(packed, features, used)  # it depends on labels that it does not name
    return model, source, chances


def _argument_names(session: Session, labels: Sequence[str]) -> list[str]:
    """Names the columns' arguments. One may hide a function of the library, but not a form."""
    names = [field_name(label) for label in labels]
    meanings = {name: session._core.environment.lookup(name) for name in names}
    forms = [name for name, meant in meanings.items() if meant and not isinstance(meant, tree.Function)]
    return distinct_names(names, [NAME, *forms])


def _with_readers(
    options: Mapping[str, Any], features: Sequence[Feature], columns: Sequence[Column]
) -> Mapping[str, Any]:
    """Adds to `using` a block for each column with gaps, which blocks for numbers could not reach."""
    if (using := options.get("using")) is None:
        return options
    readers = [each.reader(columns[each.position]) for each in features if isinstance(each, Numeric)]
    return {**options, "using": [*listed_items(using), *map(pretty, filter(None, readers))]}


def _call(features: Sequence[Feature], name: str = NAME) -> Datum:
    return form(name, *[form(each.name, each.type) for each in features])


def _enumerations(features: Sequence[Feature]) -> dict[str, Datum]:
    return {each.type_name: each.definition for each in features if isinstance(each, Categorical)}


def _used_features(learned: tree.Function, features: Sequence[Feature]) -> list[Feature]:
    code = learned.code()
    assert code is not None
    if learned in named_in([code]):  # a recursive call passes every argument
        return list(features)
    read = {node.local for node in walk(code.body) if isinstance(node, LocalReference)}
    return [feature for feature, local in zip(features, code.parameters, strict=True) if local in read]


def _rebuilt(
    packed: PackedFunction, features: Sequence[Feature], kept: Sequence[Feature]
) -> tuple[Model, str]:
    """Redefines the function over the kept features alone, in a session that has never held the rows."""
    old, new = _enumerations(features), _enumerations(kept)
    forms: list[Datum] = []
    for definition in read_text(packed.text):
        keyword, name = (symbol.name for symbol in symbols(definition)[:2])
        if (keyword, name) == ("define", NAME):
            forms.append(form(keyword, _call(kept), *items_of(definition)[2:]))
        elif keyword != "define-type" or name not in old:
            forms.append(definition)
        elif name in new:
            forms.append(new[name])
    text = "\n".join(pretty(each) + "\n" for each in forms)
    return Model(unpickle(replace(packed, text=text)), kept), text
