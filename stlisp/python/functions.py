"""stlisp's functions as Python callables, and Python's callables as function values."""

import inspect
import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stlisp.diagnostics import Error, Stage
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.storage import RaisedError
from stlisp.machine.values import Pinned
from stlisp.machine.words import Word
from stlisp.python import bulk
from stlisp.python.calling import Caller, Code, Header, checked
from stlisp.python.converters import deep_values
from stlisp.python.core import Core
from stlisp.python.declaring import declare
from stlisp.python.errors import MisfitError, WrongValueError, refusal
from stlisp.python.guests import primitive
from stlisp.python.hints import Hints
from stlisp.python.inference import Inference, IntricateError, closed, is_open, outline
from stlisp.python.names import python_names, title_of
from stlisp.python.parcel import pack
from stlisp.recursion import deep_recursion
from stlisp.search.progress import Report
from stlisp.syntax.datum import Symbol, form
from stlisp.syntax.printer import pretty
from stlisp.types import definitions
from stlisp.types.show import function_parts, show_scheme, show_type
from stlisp.types.special import items_of
from stlisp.types.terms import (
    FUNCTION,
    LIST,
    Applied,
    Kind,
    Parameter,
    Scheme,
    Type,
    Unknown,
    parts,
    substitute,
)
from stlisp.types.unify import can_unify, instantiate, unify

_OUTLINES_KEPT = 1024
_NO_DEFAULT: Any = object()


class _Address(NamedTuple):
    word: Word


class _Instance(NamedTuple):
    """A function at one of its types."""

    type: Applied
    code: Code
    caller: Caller


class Function:
    """A function of a session, which checks its arguments. A generic one takes its types from them.

    It stays the function that it was when it was looked up, whatever is later given its name.
    """

    def __init__(self, core: Core, origin: definitions.Function | tuple[Applied, Pinned]) -> None:
        self._core, self._closure = core, None
        self._definition: definitions.Function | None = None
        if isinstance(origin, tuple):
            term, self._closure = origin
            self._scheme, self._header = Scheme((), term), Header.anonymous("lambda", term)
            self.__doc__ = None
        else:
            self._definition, self._scheme = origin, origin.scheme
            self._header = Header(origin.name, origin.argument_names)
            core.liveness.hold(self, origin)
            self.__doc__ = origin.doc or None
        self.__name__ = python_names([self._header.name])[0]
        self._arity = len(self._header.argument_names)
        kinds = [parameter.kind for parameter in self._scheme.parameters]
        self._sizings = [Kind.DIMENSION in kinds] * (self._arity if kinds else 0)  # none if it has one type
        self._by_type: dict[Type, _Instance] = {}
        self._by_outline: dict[object, _Instance] = {}

    @property
    def type(self) -> str:
        return show_scheme(self._scheme)

    @property
    def source(self) -> str:
        with self._core.lock, deep_recursion():
            return pretty(self._core.environment.source_of(self._defined("has no source")))

    @property
    def report(self) -> Report | None:
        """Of the search that learned it."""
        return self._core.reports.get(self._definition) if self._definition else None

    @property
    def __signature__(self) -> inspect.Signature:
        return self._header.signature

    def __repr__(self) -> str:
        has_source = self._definition is not None and self._definition.source is not None
        return self.source if has_source else f"<stlisp function {self._header.name} : {self.type}>"

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        if named or len(arguments) != self._arity:
            arguments = self._header.bind(arguments, named)
        with self._core.lock:
            instance = self._instance_for(arguments)
            try:
                return instance.caller.call(instance.code, arguments)
            except (UncaughtError, RaisedError):
                with self._core.reporting():
                    raise

    def map(self, rows: Iterable[Any], *, default: object = _NO_DEFAULT) -> Any:
        """The result for each row, in one run of the machine. With `default`, a row that fails gives that.

        A row is the argument if there is one, and otherwise a tuple of them. A data frame's columns are found
        by name. The results are a list, or for an array an array, or else a series or a frame.
        """
        with self._core.lock, self._core.reporting(), deep_values():
            columns = bulk.columns_of(rows, self._header, substitute(self._scheme.type, {}))
            instance = self._at(self._inferred(columns, listed=True))
            defaults = [] if default is _NO_DEFAULT else [default]
            return bulk.map_columns(
                self._core, self._header, instance.type, instance.code, columns, defaults, rows
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it, with the definitions that it needs, as a program for `Session.load` or `import`."""
        with self._core.lock, deep_recursion():
            if backup := self._core.save(Path(path), [self._defined("cannot be saved")]):
                self._core.observer.warn(f"what {path} held is in {backup}")

    def __reduce__(self) -> tuple[object, ...]:
        from stlisp.python.session import unpickle

        with self._core.lock, deep_recursion():
            return unpickle, (pack(self._core, self._defined("cannot be pickled")),)

    def _defined(self, otherwise: str) -> definitions.Function:
        if self._definition is None:
            raise Error.at(Stage.USAGE, f"a lambda {otherwise}", hint="give it a name with define")
        return self._definition

    def _instance_for(self, arguments: Sequence[object]) -> _Instance:
        try:
            key = tuple(map(outline, arguments, self._sizings))
        except IntricateError:
            return self._at(self._inferred(arguments))
        if key not in self._by_outline:
            if len(self._by_outline) >= _OUTLINES_KEPT:
                self._by_outline.clear()
            self._by_outline[key] = self._at(self._inferred(arguments))
        return self._by_outline[key]

    def _general_type(self) -> Type:
        """Only checked code may decide a variable's type. What a lambda left open was compiled as `Int`."""
        term, undecided = self._scheme.type, dict(self._core.environment.snapshot().open_types)
        if any(part in undecided for part in parts(term) if isinstance(part, Unknown)):
            message = (
                f"the type of {self._header.name} depends on a variable's, which nothing has decided yet"
            )
            raise refusal(message, "state it, as in (define xs (the (List Int) []))")
        return instantiate(Scheme(self._scheme.parameters, closed(term)))[0]

    def _inferred(self, values: Sequence[object], listed: bool = False) -> Applied:
        """The function's type for these arguments, or for these columns of them."""
        *taken, result = function_parts(self._general_type())
        given = [LIST(part) if listed else part for part in taken]
        Inference(self._core, type_of_function).solve(given, values)
        for index, (part, value) in enumerate(zip(given, values, strict=True)):
            if is_open(part):  # a value that is wrong is blamed now, while the type that it lacks is general
                names = self._header.role(index), self._header.argument_names[index]
                checked(self._core.border.inward[closed(part)], value, *names, taken[index])
        term = FUNCTION(*map(closed, (*taken, result)))
        if is_open(term):
            message = f"the arguments of {self._header.name} do not tell all the sizes in {show_type(term)}"
            raise refusal(message, "call it from stlisp, inside (the TYPE ...)")
        return term

    def _at(self, term: Applied) -> _Instance:
        if term not in self._by_type:
            core = self._core
            with core.reporting(), deep_recursion():
                code = self._closure or _Address(self._compile(term))
                caller = Caller(core.compiler.runtime, core.border, self._header, term)
            self._by_type[term] = _Instance(term, code, caller)
            if core.environment.snapshot().open_types:
                core.provisional += self._by_type, self._by_outline
        return self._by_type[term]

    def _compile(self, term: Applied) -> Word:
        assert self._definition is not None
        general, unknowns = instantiate(self._scheme)
        unify(general, term)
        return self._core.compiler.function(self._definition, unknowns)


def definition_in(core: Core, function: Function) -> definitions.Function | None:
    """None for a lambda, and for another session's function."""
    return function._definition if function._core is core else None


def type_of_function(core: Core, function: object) -> Type | None:
    """With a new unknown for each of its variables."""
    if isinstance(function, Function):
        return function._general_type() if function._core is core else None
    if not callable(function):
        return None
    hints = Hints()
    try:
        call, _, result, *_ = hints.header(Symbol("lambda"), function)
    except WrongValueError:
        return None
    declare(core, hints.declarations)
    term = core.environment.parse_type(
        form("->", *[items_of(pair)[1] for pair in items_of(call)[1:]], result)
    )
    return instantiate(Scheme(tuple({part for part in parts(term) if isinstance(part, Parameter)}), term))[0]


def wrap(core: Core, term: Applied, pinned: Pinned) -> Function:
    return Function(core, (term, pinned))


def unwrap(core: Core, term: Applied, function: Any) -> Pinned:
    """A function of the same session stays in the machine, and any other callable becomes a guest."""
    runtime = core.compiler.runtime
    if isinstance(function, Function) and function._core is core:
        if not can_unify(function._general_type(), term):
            raise MisfitError(term, function, f"its type is {function.type}")
        return Pinned(runtime, function._at(term).code.word)
    if not callable(function):
        raise MisfitError(term, function)
    key = function if isinstance(function, Hashable) else id(function), term
    if key not in core.callbacks:
        guest = core.guest(title_of(function), function)
        guest.advice = "if nothing else decides the type of this result, give the function a type hint for it"
        core.callbacks[key] = core.compiler.function(primitive(guest.name, guest, term))
    return Pinned(runtime, core.callbacks[key])
