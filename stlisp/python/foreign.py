"""The foreign function interface makes Python's functions and values primitives of a machine.

A search calls a foreign function on private machines, on other threads and in other processes. There it has
no session, only the user's classes, and it may use a function value that it is given only until it returns.
"""

import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from stlisp.diagnostics import Error, Stage
from stlisp.machine.declaration import GENERAL, Hosted, Primitive
from stlisp.machine.host import Site
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.storage import RaisedError
from stlisp.machine.values import Pinned, Value
from stlisp.machine.words import Word
from stlisp.python.calling import Caller, Header, Marshaller, checked
from stlisp.python.classes import Classes
from stlisp.python.errors import ConversionError, Failure
from stlisp.python.from_python import FromPython
from stlisp.python.to_python import ToPython
from stlisp.recursion import call_within_limit
from stlisp.types.needs import types_in
from stlisp.types.terms import FUNCTION, Applied, Parameter, Scheme, Type
from stlisp.types.tree import Function


class ForeignCall:
    """This is a call of a foreign function by a search's machine, which waits while it is open."""

    def __init__(self, runtime: Runtime, marshaller: Marshaller) -> None:
        self.runtime, self.marshaller = runtime, marshaller
        self.step_limit = max(1, runtime.state.deadline - runtime.state.steps)
        self.lock = threading.RLock()  # the function may call back from threads of its own
        self.is_open = True


_current_call: ContextVar[ForeignCall] = ContextVar("current_call")


def steps_left() -> int:
    """Gives the steps that the search's call of the running foreign function has left."""
    return _current_call.get().step_limit


class BorrowedFunction:
    """This calls a search's function, such as the candidate, which it keeps on the stack as a root."""

    def __init__(self, term: Applied, pinned: Pinned) -> None:
        self._call = call = _current_call.get()
        self._header = Header.anonymous("the candidate", term)
        self._caller = Caller(call.runtime, call.marshaller, self._header, term)
        self._place = call.runtime.state.held
        call.runtime.stack_words[self._place] = pinned.word
        call.runtime.state.held += 1

    @property
    def word(self) -> Word:
        return self._call.runtime.stack_words[self._place]

    def __call__(self, *arguments: object) -> Any:
        call = self._call
        if len(arguments) != len(self._header.argument_names):
            self._header.bind(arguments, {})
        with call.lock:
            if not call.is_open:
                message = "a candidate can be called only until the function that was given it returns"
                raise Error.at(Stage.USAGE, message)
            try:
                return self._caller.call(self, arguments, call.step_limit)
            except UncaughtError as uncaught:
                raise Failure.of(uncaught.error) from None


def _refuse_function(term: Applied, function: object) -> Value:
    raise ConversionError(term, function, "during a search, functions go only from stlisp to Python")


class ForeignFunction:
    """The machine calls this to run a Python function. `home` gives the session's own marshaller."""

    def __init__(
        self, name: str, function: Callable[..., Any], classes: Classes, home: Callable[[], Marshaller] | None
    ) -> None:
        self.name, self.function, self._classes, self._home = name, function, classes, home
        self.advice = ""  # for a result of the wrong type
        self._marshallers = threading.local()

    def __call__(self, runtime: Runtime, site: Site, *values: Value) -> Value:
        try:
            if runtime.world is not None and self._home is not None:
                return self._serve(self._home(), site, values)
            return self._serve_search(runtime, site, values)
        except Failure as failure:
            raise RaisedError(failure.kind, *[failure.text] * (failure.kind == "Failure")) from None

    def _serve(self, marshaller: Marshaller, site: Site, values: Sequence[Value]) -> Value:
        arguments = [
            marshaller.to_python[t](value) for t, value in zip(site.argument_types, values, strict=True)
        ]
        result, term = call_within_limit(self.function, *arguments), site.result_type
        return checked(
            marshaller.from_python[term], result, f"the result of {self.name}", "result", term, self.advice
        )

    def _serve_search(self, runtime: Runtime, site: Site, values: Sequence[Value]) -> Value:
        if not hasattr(self._marshallers, "own"):
            self._marshallers.own = Marshaller(
                FromPython(_refuse_function), ToPython(BorrowedFunction, self._classes)
            )
        call = ForeignCall(runtime, self._marshallers.own)
        token = _current_call.set(call)
        try:
            return self._serve(call.marshaller, site, values)
        except KeyboardInterrupt:
            if not runtime.state.stop:
                raise
            raise RaisedError("Too-Much-Time") from None  # the search has stopped, and ignores this
        finally:
            _current_call.reset(token)
            with call.lock:
                call.is_open = False

    def narrowed(self, types: Sequence[Type]) -> "ForeignFunction":
        """Makes a copy for another process, without the session's other classes."""
        return ForeignFunction(self.name, self.function, self._classes.only(types_in(types)), None)

    def __reduce__(self) -> tuple[object, ...]:
        return ForeignFunction, (self.name, self.function, self._classes, None)


@dataclass
class ForeignValue:
    """The machine calls this to get a value that `from_python` has converted."""

    type: Type
    value: Value

    def __call__(self, _runtime: Runtime, site: Site) -> Value:
        if site.result_type != self.type:
            raise Error.at(Stage.TYPE, f"{site.name} has another type than this", site.span)
        return self.value


def primitive(name: str, foreign: ForeignFunction | ForeignValue, term: Applied | int) -> Function:
    """Declares a primitive of a function type, or a generic one of an arity. Calls check their types."""
    parameters: tuple[Parameter, ...] = ()
    if isinstance(term, int):
        parameters = tuple(Parameter(f"t{index}") for index in range(term + 1))
        term = FUNCTION(*parameters)
    declared = Primitive(
        name, "", "", effect=isinstance(foreign, ForeignValue), versions={GENERAL: Hosted(foreign)}
    )
    names = Header.anonymous(name, term).argument_names
    return Function(name, Scheme(parameters, term), names, builtin=declared, in_library=True)


def foreign_of(definition: object) -> ForeignFunction | ForeignValue | None:
    declared = definition.builtin if isinstance(definition, Function) else None
    version = declared.versions.get(GENERAL) if isinstance(declared, Primitive) else None
    function = version.function if isinstance(version, Hosted) else None
    return function if isinstance(function, ForeignFunction | ForeignValue) else None
