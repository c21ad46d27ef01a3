"""Holds the top-level forms of a text, once they are named and before they are checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import Macro
from stlisp.types.annotations import name_in, split_docstring
from stlisp.types.namespace import LIBRARY_PREFIX, Entry, Namespace
from stlisp.types.special import SPECIAL_FORMS
from stlisp.types.tree import Expression, Function, Variable


@dataclass(eq=False)
class FunctionForm:
    source: Form
    definition: Function
    arguments: Sequence[Datum]
    rest: Sequence[Datum]


@dataclass(eq=False)
class VariableForm:
    source: Form
    definition: Variable
    earlier: dict[str, Entry]  # what its name meant before, if anything


@dataclass(eq=False)
class ExpressionForm:
    source: Datum
    is_statement: bool  # in a `do`, and not last
    expression: Expression | None = field(default=None, repr=False)


Checkable: TypeAlias = FunctionForm | VariableForm | ExpressionForm


def read_macro(source: Form, home: Namespace) -> Macro:
    SPECIAL_FORMS["define-macro"].validate(source)
    pattern = source.items[1]
    assert isinstance(pattern, Form)
    name = name_in(pattern.items[0])
    doc, body = split_docstring(source.items[2:])
    template = (
        body[0] if len(body) == 1 else Form((Symbol(LIBRARY_PREFIX + "do", source.span), *body), source.span)
    )
    return Macro(name.name, pattern, template, home, source, name.span, doc, home.in_library)
