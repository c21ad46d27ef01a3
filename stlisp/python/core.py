"""A session of the language, with what Python adds to it: a lock, classes and guests."""

import hashlib
import inspect
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import Enum
from typing import Any, TextIO

from stlisp import session
from stlisp.compiler.tracing import explain_with_input
from stlisp.diagnostics import NOWHERE, Source, Span
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Pinned, Value
from stlisp.python.calling import Border
from stlisp.python.classes import Classes, Layout
from stlisp.python.errors import Failure
from stlisp.python.guests import Guest, Supply, primitive
from stlisp.python.inward import Inward
from stlisp.python.outward import Outward
from stlisp.search.progress import Observer
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.printer import pretty
from stlisp.types.definitions import Function, Variable
from stlisp.types.environment import Step
from stlisp.types.evolve import Evolve
from stlisp.types.needs import PYTHON_PREFIX, calls_python
from stlisp.types.show import type_datum
from stlisp.types.terms import INT, Applied, Type, TypeConstructor, substitute
from stlisp.types.tree import Constant

_TAG_LENGTH = 6


def tagged(name: str, text: str) -> str:
    """A name for a guest. Checkpoints hold such names, so they must stay as they are."""
    return f"{PYTHON_PREFIX}{name}-{hashlib.sha256(text.encode()).hexdigest()[:_TAG_LENGTH]}"


class Core(session.Session):
    """Whoever uses it holds `lock`. The two functions convert function values, inward and outward."""

    def __init__(
        self,
        output: TextIO | None,
        observer: Observer,
        unwrap: Callable[["Core", Applied, Any], Pinned],
        wrap: Callable[["Core", Applied, Pinned], Any],
    ) -> None:
        super().__init__(output=output, observer=observer)
        self.lock = threading.RLock()
        self.classes = Classes()
        self.owners: dict[type, TypeConstructor] = {}  # of the user's classes
        self.callbacks: dict[tuple[object, Applied], int] = {}  # the code of Python functions given as values
        self.loops: dict[int, int] = {}  # the code that maps a function of so many arguments over rows
        self.provisional: list[dict[Any, Any]] = []  # code for a guess at a type that a text may yet decide
        self.keeps_best_after_interrupt = True
        self._unwrap, self._wrap = unwrap, wrap
        self._supplies = itertools.count(1)
        self.renew_border()

    def renew_border(self) -> None:
        """Converters remember the classes that they were made for."""
        self.border = Border(
            Inward(lambda term, function: self._unwrap(self, term, function)),
            Outward(lambda term, pinned: self._wrap(self, term, pinned), self.classes),
        )

    def tie(self, owner: TypeConstructor, members: tuple[Any, ...]) -> None:
        self.owners |= {type(member) if isinstance(member, Enum) else member: owner for member in members}
        self.classes.members[Layout.of(owner)] = members
        self.renew_border()

    def type_named(self, name: str) -> TypeConstructor | None:
        found = self.environment.namespace.lookup_type(Symbol(name))
        return found if isinstance(found, TypeConstructor) else None

    def perform(self, title: str, *forms: Datum) -> None:
        """Runs generated forms as a text, so that an error has a line to show."""
        if forms:
            self.execute(Source(title, "\n".join(map(pretty, forms))))

    def guest(self, name: str, function: Callable[..., Any]) -> Guest:
        return Guest(name, function, self.classes, lambda: self.border)

    def admit(self, name: str, guest: Guest | Supply, arity: int) -> Symbol:
        self.environment.library.supply(primitive(name, guest, arity))
        return Symbol(name)

    def admit_function(self, name: str, function: Callable[..., Any], arity: int) -> Symbol:
        """A name that calls the function, and that changes with its text: a checkpoint notices that."""
        text = getattr(function, "__qualname__", type(function).__qualname__)
        with suppress(OSError, TypeError):
            text = inspect.getsource(function)
        return self.admit(tagged(name, text), self.guest(name, function), arity)

    def supply(self, name: str, supply: Supply) -> Form:
        """An expression for a value."""
        source = self.admit(f"{PYTHON_PREFIX}{name}-{next(self._supplies)}", supply, 0)
        return form("the", type_datum(supply.type), form(source))

    def exported(self, term: Type, value: Value) -> Any:
        return self.border.outward[term](value)

    def decoded(self, variable: Variable) -> Value:
        runtime = self.compiler.runtime
        return runtime.decode(variable.type, runtime.heap_words[self.compiler.slot(variable)])

    def value_of(self, variable: Variable) -> Any:
        return self.exported(substitute(variable.type, {}), self.decoded(variable))

    def check(self, source: Source) -> list[Step]:
        while self.provisional:
            self.provisional.pop().clear()
        steps = super().check(source)
        for note in self.environment.notes:
            self.observer.note(note)
        return steps

    @contextmanager
    def reporting(self, span: Span = NOWHERE) -> Iterator[None]:
        with super().reporting(span):
            try:
                yield
            except UncaughtError as uncaught:
                raise Failure.of(
                    uncaught.error, *explain_with_input(self.compiler, uncaught).diagnostics
                ) from None

    def _evolve(self, step: Evolve) -> Function:
        """The search has machines of its own, so meanwhile its guests may call this session's functions."""
        from stlisp.search.driver import Search

        if ":workers" not in step.values and calls_python(step):
            # Python's threads take turns, and nobody has said that the user's code is safe on several.
            step = replace(step, values={**step.values, ":workers": Constant(INT, step.span, 1)})
        search = Search(step, self.compiler)
        self.lock.release()
        try:
            self.reports[step.function] = search.run(self.observer).report
        finally:
            self.lock.acquire()
            if search.was_interrupted and not self.keeps_best_after_interrupt:
                raise KeyboardInterrupt from None
        if search.was_interrupted:
            self.observer.warn(f"the search was interrupted, so {step.function.name} is the best so far")
        return step.function
