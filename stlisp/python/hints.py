"""Translates type hints to stlisp types, with a definition for each class that they name."""

import inspect
import types
import typing
from collections import abc
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date
from enum import Enum
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

import numpy as np

from stlisp.python.classes import attributes, generated_layout
from stlisp.python.errors import wrong_value
from stlisp.python.names import constructor_name, lisp_name, symbol, title_of
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.reader import read_text
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.terms import Kind

DATE = "Date"

_PLAIN: list[tuple[Any, str]] = [
    (bool | np.bool_, "Bool"),
    (int | np.integer, "Int"),
    (float | np.floating, "Float"),
    (str, "String"),
    (type(None), "Void"),
]
_CONTAINERS: dict[Any, str] = {
    **dict.fromkeys((list, abc.Sequence, abc.Iterable), "List"),
    **dict.fromkeys((set, frozenset, abc.Set), "Set"),
    **dict.fromkeys((dict, abc.Mapping), "Map"),
    tuple: "Tuple",
}
_SPELT_OUT = ("(Vector ", "(Matrix ", "(Array ", "Char")  # what a text in `Annotated` may start with
_ARRAY_HINT = 'give its shape, as in Annotated[np.ndarray, "(Vector n)"] or "(Matrix m 3)"'
_GENERAL_HINT = (
    "use int, float, bool, str, datetime, list[...], tuple[...], set[...], dict[...], a dataclass or an Enum"
)


def date_symbol(own_types: Collection[str]) -> Symbol:
    """Names the library's `Date`, which a type of the session's own may hide."""
    return Symbol(LIBRARY_PREFIX + DATE if DATE in own_types else DATE)


class Declaration(NamedTuple):
    """It pairs a `define-type` or `define-record` with what stands for each constructor in Python."""

    definition: Form
    members: tuple[Any, ...]


class Hints:
    """Translates hints that belong together.

    `own_types` names the session's own types, and `plain` is the class of a `TypeVar` with no constraints.
    """

    def __init__(self, own_types: Collection[str], plain: Kind = Kind.ANY) -> None:
        self._own_types = own_types
        self.declarations: dict[str, Declaration] = {}
        self._plain = plain
        self._named: dict[str, Any] = {}
        self._kinds: dict[str, Kind] = {}

    def header(self, name: Symbol, function: Callable[..., Any]) -> list[Datum]:
        """Writes `(NAME (ARGUMENT TYPE) ...) -> TYPE`, and any `:where`. Defaulted arguments need no hint."""
        hints, title = self._hints_of(function), title_of(function)
        arguments = [
            form(symbol(lisp_name(each)), self.datum(hints.get(each, ...), f"the argument {each} of {title}"))
            for each in _argument_names(function, title, hints)
        ]
        result = self.datum(hints.get("return", ...), f"the result of {title}")
        classes = tuple(form(kind.value, each) for each, kind in self._kinds.items() if kind is not Kind.ANY)
        where: list[Datum] = [Symbol(":where"), Form(classes)] if classes else []
        return [form(name, *arguments), Symbol("->"), result, *where]

    def tuple_returned_by(self, function: Callable[..., Any]) -> int:
        """Counts the parts of a result that is hinted as a tuple of two or more, and otherwise gives 0."""
        with suppress(Exception):  # a score needs no hints, and evaluating any may raise anything
            hint = self._hints_of(function).get("return")
            if get_origin(hint) is tuple and len(parts := get_args(hint)) > 1 and ... not in parts:
                return len(parts)
        return 0

    def datum(self, hint: Any, role: str) -> Datum:
        """Writes a hint as a type. The hint is `...` if there is none, and `role` names its owner."""
        if hint is ...:
            raise wrong_value(f"{role} has no type hint", _GENERAL_HINT)
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            spelt = [text for text in arguments[1:] if isinstance(text, str) and text.startswith(_SPELT_OUT)]
            return read_text(spelt[0], f"<{role}>")[0] if spelt else self.datum(arguments[0], role)
        if origin in (typing.Union, types.UnionType):
            return self._union(arguments, role)
        if origin is abc.Callable and arguments and arguments[0] is not ...:
            return self._applied("->", [*arguments[0], arguments[1]], role)
        if origin is tuple and arguments[-1:] == (...,):
            return self._applied("List", arguments[:1], role)
        if origin in _CONTAINERS and arguments:
            return self._applied(_CONTAINERS[origin], arguments, role)
        if isinstance(origin, type) and attributes(origin) is not None:
            return self._applied(self._class_name(origin, role), arguments, role)
        return self._simple(type(None) if hint is None else hint, role)

    def _simple(self, hint: Any, role: str) -> Datum:
        if isinstance(hint, TypeVar):
            return self._variable(hint)
        if isinstance(hint, typing.NewType):
            return self.datum(hint.__supertype__, role)
        if type(hint).__name__ == "TypeAliasType":
            return self.datum(hint.__value__, role)
        if isinstance(hint, type):
            if issubclass(hint, Enum) or attributes(hint) is not None:
                return Symbol(self._class_name(hint, role))
            if issubclass(hint, date):
                self._is_new(DATE, date)
                return date_symbol(self._own_types)
            for kinds, name in _PLAIN:
                if issubclass(hint, kinds):
                    return Symbol(name)
        advice = _ARRAY_HINT if np.ndarray in (hint, get_origin(hint)) else _GENERAL_HINT
        raise wrong_value(
            f"stlisp has no type for {inspect.formatannotation(hint)}, the hint of {role}", advice
        )

    def _applied(self, name: str, hints: Iterable[Any], role: str) -> Form:
        return form(name, *[self.datum(hint, role) for hint in hints])

    def _variable(self, variable: Any) -> Symbol:
        name = lisp_name(variable.__name__).lower()
        is_number = set(variable.__constraints__) == {int, float}
        self._kinds[name] = Kind.NUM if is_number else Kind.ORD if variable.__bound__ else self._plain
        return symbol(name)

    def _union(self, members: tuple[Any, ...], role: str) -> Datum:
        if type(None) in members:
            return form("Option", self._union(tuple(m for m in members if m is not type(None)), role))
        if len(members) == 1:
            return self.datum(members[0], role)
        if set(members) == {int, float}:
            return Symbol("Float")
        if not all(isinstance(member, type) and attributes(member) is not None for member in members):
            raise wrong_value(f"the hint of {role} is a union of something other than dataclasses and None")
        if len({generated_layout(member) for member in members}) == 1 and generated_layout(members[0]):
            return Symbol(self._class_name(members[0], role))
        members = tuple(sorted(members, key=lambda member: member.__name__))
        names = [constructor_name(member.__name__) for member in members]
        name = "-Or-".join(names)
        if self._is_new(name, members):
            cases = [_case(each, self._fields(member)) for each, member in zip(names, members, strict=True)]
            self.declarations[name] = Declaration(form("define-type", symbol(name), *cases), members)
        return Symbol(name)

    def _class_name(self, cls: Any, role: str) -> str:
        if layout := generated_layout(cls):
            return layout.name
        name = constructor_name(cls.__name__)
        if self._is_new(name, cls):
            self.declarations[name] = (
                self._enumeration(name, cls) if issubclass(cls, Enum) else self._record(name, cls)
            )
        return name

    def _is_new(self, name: str, meaning: object) -> bool:
        if name not in self._named:
            self._named[name] = meaning
            return True
        if self._named[name] != meaning:
            raise wrong_value(f"two different classes would both be the type {name}")
        return False

    def _enumeration(self, name: str, cls: type[Enum]) -> Declaration:
        cases = [symbol(constructor_name(member.name)) for member in cls]
        return Declaration(form("define-type", symbol(name), *cases), tuple(cls))

    def _record(self, name: str, cls: Any) -> Declaration:
        outer, self._kinds = self._kinds, {}
        variables = [self._variable(variable) for variable in getattr(cls, "__parameters__", ())]
        fields = [form(symbol(lisp_name(each)), term) for each, term in self._fields(cls).items()]
        self._kinds = outer
        head = form(symbol(name), *variables) if variables else symbol(name)
        return Declaration(form("define-record", head, *fields), (cls,))

    def _fields(self, cls: type) -> dict[str, Datum]:
        hints, names = self._hints_of(cls), attributes(cls) or ()
        return {
            name: self.datum(hints.get(name, ...), f"the field {name} of {cls.__name__}") for name in names
        }

    def _hints_of(self, thing: Any) -> dict[str, Any]:
        """Resolves type hints. A class that is defined inside a function can name only those met so far."""
        known = [
            cls for each in self._named.values() for cls in (each if isinstance(each, tuple) else [each])
        ]
        thing = thing.func if isinstance(thing, partial) else thing
        try:
            signed = thing if isinstance(thing, type) or inspect.isroutine(thing) else type(thing).__call__
            return typing.get_type_hints(
                signed, None, {cls.__name__: cls for cls in known}, include_extras=True
            )
        except NameError as error:
            raise wrong_value(f"the type hints of {title_of(thing)} cannot be read: {error}") from None


def _case(name: str, fields: dict[str, Datum]) -> Datum:
    return form(symbol(name), *fields.values()) if fields else symbol(name)


def _argument_names(function: Callable[..., Any], title: str, hints: dict[str, Any]) -> list[str]:
    """Lists the arguments that stlisp passes, which are those given by position."""
    if not hints:
        raise wrong_value(
            f"{title} has no type hints", "stlisp needs one for each argument and for the result"
        )
    names = []
    for name, parameter in inspect.signature(function).parameters.items():
        is_required = parameter.default is parameter.empty
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            if is_required and parameter.kind is not parameter.VAR_KEYWORD:
                raise wrong_value(
                    f"{title} cannot take {parameter}: stlisp gives a fixed number of arguments"
                )
        elif is_required or name in hints:
            names.append(name)
        else:
            break
    return names
