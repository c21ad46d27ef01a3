"""Wraps stlisp's functions as Python callables, and Python's callables as function values."""

import inspect
import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stlisp.data.names import python_names
from stlisp.diagnostics import Error, Stage
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.storage import RaisedError
from stlisp.machine.values import Pinned
from stlisp.machine.words import Word
from stlisp.python import bulk, correcting
from stlisp.python.calling import Caller, Code, Header, checked
from stlisp.python.converters import deep_values
from stlisp.python.core import Core, Logging
from stlisp.python.declaring import declare
from stlisp.python.errors import ConversionError, WrongValueError, wrong_value
from stlisp.python.foreign import primitive
from stlisp.python.hints import Hints
from stlisp.python.inference import Inference, NoTypeKeyError, closed, is_open, type_key
from stlisp.python.names import title_of
from stlisp.python.pickling import PackedFunction, pack, unpack
from stlisp.recursion import deep_recursion
from stlisp.search.progress import Report
from stlisp.syntax.datum import Symbol, form
from stlisp.syntax.printer import pretty
from stlisp.types import tree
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

if TYPE_CHECKING:
    from stlisp.search.driver.search import Conclusion

_TYPE_KEYS_KEPT = 1024
_NO_DEFAULT: Any = object()


class _Address(NamedTuple):
    word: Word


class _Instance(NamedTuple):
    """This is a function compiled at one of its types."""

    type: Applied
    code: Code
    caller: Caller


class Function:
    """This calls a function of a session and checks the arguments, which give a generic one its types.

    It stays the function that it was when it was looked up, whatever is later given its name.
    """

    def __init__(self, core: Core, origin: tree.Function | tuple[Applied, Pinned]) -> None:
        self._core, self._closure = core, None
        self._definition: tree.Function | None = None
        if isinstance(origin, tuple):
            term, self._closure = origin
            self._scheme, self._header = Scheme((), term), Header.anonymous("lambda", term)
            self.__doc__ = None
        else:
            self._definition, self._scheme = origin, origin.scheme
            self._header = Header(origin.name, origin.argument_names)
            core.liveness.hold(self, origin)
            self.__doc__ = origin.doc or None
        self._conclusion = core.conclusion_of(self._definition)
        learned, front = core.fronts.get(self._header.name, (None, []))
        self._front = front if learned is origin else []
        self.__name__ = python_names([self._header.name])[0]
        self._arity = len(self._header.argument_names)
        kinds = [parameter.kind for parameter in self._scheme.parameters]
        self._sizings = [Kind.DIMENSION in kinds] * (self._arity if kinds else 0)  # none if it has one type
        self._by_type: dict[Type, _Instance] = {}
        self._by_type_key: dict[object, _Instance] = {}

    @property
    def type(self) -> str:
        return show_scheme(self._scheme)

    @property
    def source(self) -> str:
        with self._core.lock, deep_recursion():
            return pretty(self._core.environment.source_of(self._defined("has no source")))

    @property
    def report(self) -> Report | None:
        """Gives the record of the search that learned the function, or None if it was written."""
        with self._core.lock, deep_recursion(), self._core.reporting():
            return self._core.report_of(self._definition) if self._definition else None

    @property
    def confidence(self) -> float | None:
        """Gives the chance that it is right on new inputs, if it was learned from examples alone."""
        return self.report.confidence if self.report else None

    @property
    def front(self) -> list["Function"]:
        """Gives the Pareto front of the search that learned it from several objectives, or else nothing."""
        return list(self._front)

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
        """Gives each row's result, in one run of the machine. With `default`, a row that fails gives that.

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

    def refine(self, examples: Iterable[Any]) -> "Function":
        """Learns the function again with these examples too. One replaces any that has the same arguments.

        The new function takes this one's name in the session, and keeps its results where it can.
        """
        core, conclusion = self._core, self._found("cannot be refined")
        with core.lock, core.reporting(), deep_recursion():
            refined = Function(core, correcting.refine(core, self._header, conclusion, examples))
        refined.__doc__ = self.__doc__
        return refined

    def doubts(self, rows: Iterable[Any] | None = None) -> list[Any]:
        """Lists the rows whose results it doubts, by default of its `inputs`. The best to answer lead.

        Rows are as `map` takes them.
        """
        conclusion = self._found("has no doubts to list")
        with self._core.lock, self._core.reporting(), deep_values():
            return correcting.doubts(self._core, self._header, conclusion, rows)

    def _found(self, otherwise: str) -> "Conclusion":
        if self._conclusion is None and self.report:  # which scores a pinned function
            self._conclusion = self._core.conclusion_of(self._definition)
        if self._conclusion is None:
            message = f"{self._header.name} was not learned here from examples alone, so it {otherwise}"
            raise Error.at(
                Stage.USAGE, message, hint="a saved or pickled function does not keep its examples"
            )
        return self._conclusion

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the function and all that it needs as a program, for `Session.load` or `import`."""
        with self._core.lock, deep_recursion():
            if backup := self._core.save(Path(path), [self._defined("cannot be saved")]):
                self._core.observer.warn(f"what {path} held is in {backup}")

    def export(self, to: str = "python") -> str:
        """Gives the function and all that it needs as source: `"python"`, `"duckdb"` or `"postgres"`."""
        with self._core.lock:
            return self._core.export(to, [self._defined("cannot be exported")])

    def __reduce__(self) -> tuple[object, ...]:
        with self._core.lock, deep_recursion():
            return unpickle, (pack(self._core, self._defined("cannot be pickled")),)

    def _defined(self, otherwise: str) -> tree.Function:
        if self._definition is None:
            raise Error.at(Stage.USAGE, f"a lambda {otherwise}", hint="give it a name with define")
        return self._definition

    def _instance_for(self, arguments: Sequence[object]) -> _Instance:
        try:
            key = tuple(map(type_key, arguments, self._sizings))
        except NoTypeKeyError:
            return self._at(self._inferred(arguments))
        if key not in self._by_type_key:
            if len(self._by_type_key) >= _TYPE_KEYS_KEPT:
                self._by_type_key.clear()
            self._by_type_key[key] = self._at(self._inferred(arguments))
        return self._by_type_key[key]

    def _general_type(self) -> Type:
        """Instantiates the type. Only checked code may decide a variable's, and a lambda's gaps are `Int`."""
        term, undecided = self._scheme.type, dict(self._core.environment.snapshot().open_types)
        if any(part in undecided for part in parts(term) if isinstance(part, Unknown)):
            message = (
                f"the type of {self._header.name} depends on a variable's, which nothing has decided yet"
            )
            raise wrong_value(message, "state it, as in (define xs (the (List Int) []))")
        return instantiate(Scheme(self._scheme.parameters, closed(term)))[0]

    def _inferred(self, values: Sequence[object], listed: bool = False) -> Applied:
        """Infers the function's type from these arguments, or with `listed` from these columns of them."""
        *taken, result = function_parts(self._general_type())
        given = [LIST(part) if listed else part for part in taken]
        Inference(self._core, type_of_function).solve(given, values)
        for index, (part, value) in enumerate(zip(given, values, strict=True)):
            if is_open(part):  # a value that is wrong is blamed now, while the type that it lacks is general
                names = self._header.role(index), self._header.argument_names[index]
                checked(self._core.marshaller.from_python[closed(part)], value, *names, taken[index])
        term = FUNCTION(*map(closed, (*taken, result)))
        if is_open(term):
            message = f"the arguments of {self._header.name} do not tell all the sizes in {show_type(term)}"
            raise wrong_value(message, "call it from stlisp, inside (the TYPE ...)")
        return term

    def _at(self, term: Applied) -> _Instance:
        if term not in self._by_type:
            core = self._core
            with core.reporting(), deep_recursion():
                code = self._closure or _Address(self._compile(term))
                caller = Caller(core.compiler.runtime, core.marshaller, self._header, term)
            self._by_type[term] = _Instance(term, code, caller)
            if core.environment.snapshot().open_types:
                core.provisional += self._by_type, self._by_type_key
        return self._by_type[term]

    def _compile(self, term: Applied) -> Word:
        assert self._definition is not None
        general, unknowns = instantiate(self._scheme)
        unify(general, term)
        return self._core.compiler.function(self._definition, unknowns)


def unpickle(packed: PackedFunction) -> Function:
    """Defines a packed function in a session of its own. Pickles name this function."""
    core = Core(None, Logging(), unwrap, Function)
    with core.lock, deep_recursion():
        return Function(core, unpack(core, packed))


def definition_in(core: Core, function: Function) -> tree.Function | None:
    """Finds the function's definition in this session. A lambda or another session's function has none."""
    return function._definition if function._core is core else None


def type_of_function(core: Core, function: object) -> Type | None:
    """Gives a callable's type, with a new unknown for each type variable, or None if it cannot be known."""
    if isinstance(function, Function):
        return function._general_type() if function._core is core else None
    if not callable(function):
        return None
    hints = Hints(core.own_types)
    try:
        call, _, result, *_ = hints.header(Symbol("lambda"), function)
    except WrongValueError:
        return None
    declare(core, hints.declarations)
    term = core.environment.parse_type(
        form("->", *[items_of(pair)[1] for pair in items_of(call)[1:]], result)
    )
    return instantiate(Scheme(tuple({part for part in parts(term) if isinstance(part, Parameter)}), term))[0]


def unwrap(core: Core, term: Applied, function: Any) -> Pinned:
    """Makes a function value. The session's own functions stay in the machine, and others are foreign."""
    runtime = core.compiler.runtime
    if isinstance(function, Function) and function._core is core:
        if not can_unify(function._general_type(), term):
            raise ConversionError(term, function, f"its type is {function.type}")
        return Pinned(runtime, function._at(term).code.word)
    if not callable(function):
        raise ConversionError(term, function)
    key = function if isinstance(function, Hashable) else id(function), term
    if key not in core.callbacks:
        foreign = core.foreign_function(title_of(function), function)
        foreign.advice = (
            "if nothing else decides the type of this result, give the function a type hint for it"
        )
        core.callbacks[key] = core.compiler.function(primitive(foreign.name, foreign, term))
    return Pinned(runtime, core.callbacks[key])
