"""Gives the inputs of a `for-all` as a constant.

They depend only on its types and its literals. So the module holds the very rows that stlisp would try, and
needs no generator.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stlisp.assertions import inputs_of
from stlisp.diagnostics import NOWHERE
from stlisp.limits import FOR_ALL_INPUTS
from stlisp.machine.dates import iso_text
from stlisp.machine.tables import is_date, is_set
from stlisp.machine.values import Data, Value, hashable
from stlisp.search.generate.shapes import fields_in, item_of, items_in, products_of
from stlisp.types import tree
from stlisp.types.terms import ARRAY, LIST, STRING, VOID, Type, arguments_of, is_a
from stlisp.types.tree import Expression, Function, Variable

Reference = Callable[[str, Sequence[Type]], tree.FunctionReference]


class Inputs(NamedTuple):
    rows: Variable
    fewer: int  # how many of them are tried inside another `for-all`


def inputs(described: Function, reference: Reference) -> Inputs:
    """Lists each row once. `reference` names a function of the library at some types."""
    type_, drawn = LIST(arguments_of(described.scheme.type)[0]), [*inputs_of(described, FOR_ALL_INPUTS, 0)]
    keys = [*map(hashable, drawn)]
    rows = _expression(type_, [*dict(zip(keys, drawn, strict=True)).values()], reference)
    fewer = len(set(keys[: math.isqrt(FOR_ALL_INPUTS)]))
    return Inputs(Variable("inputs", type_, initial=rows, in_library=True), fewer)


def _expression(type_: Type, value: Value, reference: Reference) -> Expression:
    def call(name: str, argument: Expression) -> Expression:
        return tree.Call(type_, NOWHERE, reference(name, arguments_of(type_)), [argument])

    if (item := item_of(type_)) and type_ != STRING:
        items = [_expression(item, each, reference) for each in items_in(type_, value)]
        listed = tree.Build(LIST(item), NOWHERE, items)
        if is_a(type_, LIST):
            return listed
        return call(
            "list->array" if is_a(type_, ARRAY) else "list->set" if is_set(type_) else "list->map", listed
        )
    if products_of(type_):
        product, fields = fields_in(type_, value)
        parts = [_expression(*pair, reference) for pair in zip(product.fields, fields, strict=True)]
        if isinstance(value, Data):
            return tree.Construct(type_, NOWHERE, value.variant, parts)
        return tree.Build(type_, NOWHERE, parts)
    if is_date(type_):
        return call("date", tree.Constant(STRING, NOWHERE, iso_text(value)))
    return tree.Do(VOID, NOWHERE, []) if type_ == VOID else tree.Constant(type_, NOWHERE, value)
