"""Reads `meanings.toml`, and makes an entry into code for a function at given types.

This is partial evaluation. The operations on types are done here, and `idioms` then folds what they decide.
An entry that is an expression takes the place of a call wherever its operands would still run in order.
Otherwise it becomes a function of the module.
"""

import ast
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Protocol

from stlisp.export.python.helpers import helper, helpers
from stlisp.export.python.idioms import GENERATED, Idioms, chars
from stlisp.export.python.representation import is_equatable, is_hashable, is_nullable, is_number, is_sortable
from stlisp.export.python.syntax import (
    MARK,
    Block,
    fresh,
    identifier,
    load,
    mapped,
    names_bound,
    parameters,
    parsed,
    part,
    renamed,
    within,
)
from stlisp.types.terms import CHAR, FLOAT, INT, LIST, Parameter, Type
from stlisp.types.tree import Function

MEANINGS: dict[str, str] = tomllib.loads(files(__package__).joinpath("meanings.toml").read_text("utf-8"))
OVERFLOW = "Integer-Overflow"

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_SCRIPT = re.compile(r"\\[pP]\{\^?(?![CLMNPSZ][a-z]?\})\w+\}")
_SAME, _UNWRAP = "lambda x: x", "lambda x: x.value"

TESTS: dict[str, Callable[[Type], bool]] = {
    "is_char": lambda type_: type_ == CHAR,
    "is_int": lambda type_: type_ == INT,
    "is_float": lambda type_: type_ == FLOAT,
    "is_number": is_number,
    "is_nullable": is_nullable,
    "is_equatable": is_equatable,
}
OPERATIONS: dict[str, Callable[[Type], str]] = {
    # These give a value that Python orders, or compares, as stlisp does the argument.
    "rank": lambda type_: _SAME if is_sortable(type_) else "nan_last" if type_ == FLOAT else "sort_key",
    "same": lambda type_: _SAME if is_equatable(type_) else "nan_last" if type_ == FLOAT else "sort_key",
    # These go to and from what a set or a dictionary holds.
    "as_key": lambda type_: _SAME if is_hashable(type_) else "one_nan" if type_ == FLOAT else "Key",
    "from_key": lambda type_: _SAME if is_hashable(type_) or type_ == FLOAT else _UNWRAP,
    # These go to and from an option that is not None.
    "some": lambda type_: "Some" if is_nullable(type_) else _SAME,
    "from_some": lambda type_: _UNWRAP if is_nullable(type_) else _SAME,
}


class Context(Protocol):
    """Supplies what an entry needs of the whole module."""

    idioms: Idioms

    def shower(self, type_: Type) -> ast.expr: ...


class Meaning(NamedTuple):
    """Holds an entry as code. Its parameters are the function's, and then the sizes that it needs."""

    parameters: list[str]
    body: Block

    @property
    def expression(self) -> ast.expr | None:
        match self.body:
            case [ast.Expr(value=value)]:
                return value
        return None


@cache
def _entry(name: str) -> Block:
    return ast.parse(MEANINGS[name]).body


def has_meaning(function: Function) -> bool:
    return function.in_library and function.name in MEANINGS


def mentions(function: Function, word: str) -> bool:
    return has_meaning(function) and word in MEANINGS[function.name]


def is_left_open(code: ast.AST) -> bool:
    """Tells whether an entry has left this case to the function's definition in stlisp."""
    return any(isinstance(node, ast.Constant) and node.value is ... for node in within(code))


def operation(name: str, type_: Type) -> ast.expr:
    """Gives one of the `OPERATIONS`, `collect`, or `built`, which collects a new list, as a function."""
    x = fresh(GENERATED + "x")
    if name == "built" and type_ != CHAR:
        return ast.Lambda(parameters([x]), load(x))
    if name in ("collect", "built"):
        return ast.Lambda(parameters([x]), chars(load(x))) if type_ == CHAR else load("list")
    return renamed(parsed(OPERATIONS[name](type_)), lambda word: x if word == "x" else word + MARK)


def meaning(function: Function, types: tuple[Type, ...], sizes: list[Parameter], context: Context) -> Meaning:
    entry, arguments = _entry(function.name), [*map(identifier, function.argument_names)]
    own = {word: fresh(GENERATED + word) for word in [*arguments, *names_bound(*entry)]}
    dimensions = {size.name: fresh(GENERATED + size.name) for size in sizes}
    variables = {each.name: type_ for each, type_ in zip(function.scheme.parameters, types, strict=True)}

    def resolved(node: Any) -> Any:
        match node:
            case ast.Name(id=name):
                return ast.Name(
                    own.get(name) or (name + MARK if name + MARK in helpers() else name), node.ctx
                )
            case ast.arg(arg=name):
                return ast.arg(own[name], None)
            case ast.Subscript(value=ast.Name(id="part"), slice=ast.Constant(value=int(index))):
                return ast.Lambda(parameters([x := fresh(GENERATED + "x")]), part(load(x), index))
            case ast.Subscript(value=ast.Name(id="dimension"), slice=ast.Name(id=word)):
                return load(dimensions[word])
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Name(id=word)) if name not in own:
                return _at_type(name, word, variables | {"Int": INT}, context)
            case ast.IfExp() if isinstance(test := resolved(node.test), ast.Constant):
                return resolved(node.body if test.value else node.orelse)
        return context.idioms.plain(mapped(node, resolved))

    return Meaning([*map(own.__getitem__, arguments), *dimensions.values()], [*map(resolved, entry)])


def literal_date(function: Function, operands: list[ast.expr]) -> ast.expr | None:
    """Works out `(date "2024-01-31")`, which would otherwise bring in all the reading of dates."""
    match function, operands:
        case Function(name="date", in_library=True), [ast.Constant(value=str(text))] if _ISO.fullmatch(text):
            with suppress(ValueError):
                return parsed(
                    repr(datetime.fromisoformat(text)).removeprefix("datetime.").replace(", 0, 0)", ")")
                )
    return None


def script_in(function: Function, operands: list[ast.expr]) -> str | None:
    r"""Finds a class such as `\p{Greek}` in a literal pattern. Python knows no character's script."""
    match operands:
        case [ast.Constant(value=str(pattern)), *_] if mentions(function, "regex"):
            return found[0] if (found := _SCRIPT.search(pattern)) else None
    return None


def _at_type(name: str, word: str, variables: Mapping[str, Type], context: Context) -> ast.expr:
    if name == "catches":
        return ast.Constant(word.replace("_", "-") in context.idioms.facts.caught)
    type_ = variables[word]
    if name in TESTS:
        return ast.Constant(TESTS[name](type_))
    if name in ("shown", "shown_list"):
        return context.shower(type_ if name == "shown" else LIST(type_))
    is_checked = type_ == INT and OVERFLOW in context.idioms.facts.caught
    if name == "is_checked":
        return ast.Constant(is_checked)
    if name == "bounded":
        return helper("checked") if is_checked else operation("some", INT)
    return operation(name, type_)
