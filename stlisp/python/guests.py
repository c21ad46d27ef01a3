"""Python's functions and values as primitives of a machine.

A search calls a guest on private machines, on other threads and in other processes. There it has no session,
only the user's classes, and a function value that it is given is on loan until it returns.
"""

import pickle
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from stlisp.diagnostics import Error, Stage
from stlisp.machine.declaration import GENERAL, Hosted, Primitive
from stlisp.machine.host import Site
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.storage import RaisedError
from stlisp.machine.values import Pinned, Value
from stlisp.machine.words import Word
from stlisp.python.calling import Border, Caller, Header, checked
from stlisp.python.classes import Classes
from stlisp.python.errors import Failure, MisfitError
from stlisp.python.inward import Inward
from stlisp.python.outward import Outward
from stlisp.recursion import call_within_limit
from stlisp.types.definitions import Function
from stlisp.types.needs import types_in
from stlisp.types.terms import FUNCTION, Applied, Parameter, Scheme, Type


class Loan:
    """The time for which a search's machine waits for a guest."""

    def __init__(self, runtime: Runtime, border: Border) -> None:
        self.runtime, self.border = runtime, border
        self.step_limit = max(1, runtime.state.deadline - runtime.state.steps)
        self.lock = threading.RLock()  # the guest may call back from threads of its own
        self.is_open = True


_loan: ContextVar[Loan] = ContextVar("loan")


class Borrowed:
    """A function of a search, such as the candidate. It is held on the stack, where the collector looks."""

    def __init__(self, term: Applied, pinned: Pinned) -> None:
        self._loan = loan = _loan.get()
        self._header = Header.anonymous("the candidate", term)
        self._caller = Caller(loan.runtime, loan.border, self._header, term)
        self._place = loan.runtime.state.held
        loan.runtime.stack_words[self._place] = pinned.word
        loan.runtime.state.held += 1

    @property
    def word(self) -> Word:
        return self._loan.runtime.stack_words[self._place]

    def __call__(self, *arguments: object) -> Any:
        loan = self._loan
        if len(arguments) != len(self._header.argument_names):
            self._header.bind(arguments, {})
        with loan.lock:
            if not loan.is_open:
                message = "a candidate can be called only until the function that was given it returns"
                raise Error.at(Stage.USAGE, message)
            try:
                return self._caller.call(self, arguments, loan.step_limit)
            except UncaughtError as uncaught:
                raise Failure.of(uncaught.error) from None


def _refuse_function(term: Applied, function: object) -> Value:
    raise MisfitError(term, function, "during a search, functions go only from stlisp to Python")


class Guest:
    """What the machine calls for a Python function. `home` gives the border of the session's own machine."""

    def __init__(
        self, name: str, function: Callable[..., Any], classes: Classes, home: Callable[[], Border] | None
    ) -> None:
        self.name, self.function, self._classes, self._home = name, function, classes, home
        self.advice = ""  # for a result of the wrong type
        self._borders = threading.local()

    def __call__(self, runtime: Runtime, site: Site, *values: Value) -> Value:
        try:
            if runtime.world is not None and self._home is not None:
                return self._serve(self._home(), site, values)
            return self._serve_search(runtime, site, values)
        except Failure as failure:
            raise RaisedError(failure.kind, *[failure.text] * (failure.kind == "Failure")) from None

    def _serve(self, border: Border, site: Site, values: Sequence[Value]) -> Value:
        arguments = [border.outward[t](value) for t, value in zip(site.argument_types, values, strict=True)]
        result, term = call_within_limit(self.function, *arguments), site.result_type
        return checked(border.inward[term], result, f"the result of {self.name}", "result", term, self.advice)

    def _serve_search(self, runtime: Runtime, site: Site, values: Sequence[Value]) -> Value:
        if not hasattr(self._borders, "own"):
            self._borders.own = Border(Inward(_refuse_function), Outward(Borrowed, self._classes))
        loan = Loan(runtime, self._borders.own)
        token = _loan.set(loan)
        try:
            return self._serve(loan.border, site, values)
        except KeyboardInterrupt:
            if not runtime.state.stop:
                raise
            raise RaisedError("Too-Much-Time") from None  # the search has stopped, and ignores this
        finally:
            _loan.reset(token)
            with loan.lock:
                loan.is_open = False

    def narrowed(self, types: Sequence[Type]) -> "Guest":
        """A copy for a cluster, without the session's other classes."""
        return Guest(self.name, self.function, self._classes.only(types_in(types)), None)

    def __reduce__(self) -> tuple[object, ...]:
        """One that cannot travel matters only if it is called."""
        try:
            return _Traveller, (self.name, import_module("cloudpickle").dumps((self.function, self._classes)))
        except Exception as error:
            return _Traveller, (self.name, b"", str(error))


@dataclass
class _Traveller:
    name: str
    pickled: bytes
    obstacle: str = ""

    @cached_property
    def _guest(self) -> Guest:
        if self.obstacle:
            raise Error.at(Stage.USAGE, f"{self.name} cannot be sent to the cluster: {self.obstacle}")
        function, classes = pickle.loads(self.pickled)
        return Guest(self.name, function, classes, None)

    def __call__(self, runtime: Runtime, site: Site, *values: Value) -> Value:
        return self._guest(runtime, site, *values)


@dataclass
class Supply:
    """What the machine calls for a value that `inward` has converted."""

    type: Type
    value: Value

    def __call__(self, _runtime: Runtime, site: Site) -> Value:
        if site.result_type != self.type:
            raise Error.at(Stage.TYPE, f"{site.name} has another type than this", site.span)
        return self.value


def primitive(name: str, guest: Guest | Supply, term: Applied | int) -> Function:
    """At a function type, or at any type with so many arguments: each call checks against its own types."""
    parameters: tuple[Parameter, ...] = ()
    if isinstance(term, int):
        parameters = tuple(Parameter(f"t{index}") for index in range(term + 1))
        term = FUNCTION(*parameters)
    declared = Primitive(name, "", "", effect=isinstance(guest, Supply), versions={GENERAL: Hosted(guest)})
    names = Header.anonymous(name, term).argument_names
    return Function(name, Scheme(parameters, term), names, builtin=declared, in_library=True)


def guest_of(definition: object) -> Guest | Supply | None:
    declared = definition.builtin if isinstance(definition, Function) else None
    version = declared.versions.get(GENERAL) if isinstance(declared, Primitive) else None
    function = version.function if isinstance(version, Hosted) else None
    return function if isinstance(function, Guest | Supply) else None
