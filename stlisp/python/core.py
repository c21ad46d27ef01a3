"""Extends a session of the language with what Python needs: a lock, classes and foreign functions."""

import hashlib
import inspect
import itertools
import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from typing import TYPE_CHECKING, Any, TextIO

from stlisp import session
from stlisp.compiler.tracing import explain_with_input
from stlisp.diagnostics import NOWHERE, Source, Span
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Pinned, Value
from stlisp.python.calling import Marshaller
from stlisp.python.classes import Classes, Layout
from stlisp.python.errors import Failure, Shortfall
from stlisp.python.foreign import ForeignFunction, ForeignValue, primitive
from stlisp.python.from_python import FromPython
from stlisp.python.to_python import ToPython
from stlisp.search.progress import Observer, Silent
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.printer import pretty
from stlisp.types.environment import Step
from stlisp.types.evolve import Evolve
from stlisp.types.needs import PYTHON_PREFIX
from stlisp.types.show import type_datum
from stlisp.types.terms import Applied, Type, TypeConstructor, substitute
from stlisp.types.tree import Function, Variable

if TYPE_CHECKING:
    from stlisp.search.driver.logbook import Callback
    from stlisp.search.driver.search import Conclusion, Learned, Search
    from stlisp.search.problem import Problem

_TAG_LENGTH = 6


def tagged(name: str, text: str) -> str:
    """Names a foreign function by a digest. Checkpoints hold such names, so they must stay as they are."""
    return f"{PYTHON_PREFIX}{name}-{hashlib.sha256(text.encode()).hexdigest()[:_TAG_LENGTH]}"


class Logging(Silent):
    """Notes are logged as warnings, since Python shows nothing less unless it is asked to."""

    def note(self, text: str) -> None:
        logging.getLogger("stlisp").warning(text)


class Core(session.Session):
    """Whoever uses this session holds `lock`. `unwrap` and `wrap` convert functions from and to Python."""

    def __init__(
        self,
        output: TextIO | None,
        observer: Observer,
        unwrap: Callable[["Core", Applied, Any], Pinned],
        wrap: Callable[["Core", Function | tuple[Applied, Pinned]], Any],
    ) -> None:
        super().__init__(output=output, observer=observer)
        self.lock = threading.RLock()
        self.classes = Classes()
        self.owners: dict[type, TypeConstructor] = {}  # of the user's classes
        self.callbacks: dict[tuple[object, Applied], int] = {}  # the code of Python functions given as values
        self.loops: dict[int, int] = {}  # the code that maps a function of so many arguments over rows
        self.provisional: list[dict[Any, Any]] = []  # code for a guess at a type that a text may yet decide
        self.conclusions: dict[str, tuple[Function, Conclusion]] = {}  # of the latest function of each name
        self.fronts: dict[str, tuple[Function, list[Any]]] = {}  # likewise, under several objectives
        self.search_callback: Callback | None = None  # which the next search takes
        self.keeps_best_after_interrupt = True
        self.keeps_last_search = False  # which holds a copy of its rows
        self._unwrap, self._wrap = unwrap, wrap
        self._value_numbers = itertools.count(1)
        self.reset_marshaller()

    def reset_marshaller(self) -> None:
        """Makes new converters, since the old ones remember the classes that they were made for."""
        self.marshaller = Marshaller(
            FromPython(lambda term, function: self._unwrap(self, term, function)),
            ToPython(lambda term, pinned: self._wrap(self, (term, pinned)), self.classes),
        )

    def bind_classes(self, owner: TypeConstructor, members: tuple[Any, ...]) -> None:
        self.owners |= {type(member) if isinstance(member, Enum) else member: owner for member in members}
        self.classes.members[Layout.of(owner)] = members
        self.reset_marshaller()

    @property
    def own_types(self) -> Collection[str]:
        return self.environment.namespace.types

    def type_named(self, name: str) -> TypeConstructor | None:
        found = self.environment.namespace.lookup_type(Symbol(name))
        return found if isinstance(found, TypeConstructor) else None

    def perform(self, title: str, *forms: Datum) -> None:
        """Runs generated forms as a text, so that an error has a line to show."""
        if forms:
            self.execute(Source(title, "\n".join(map(pretty, forms))))

    def foreign_function(self, name: str, function: Callable[..., Any]) -> ForeignFunction:
        return ForeignFunction(name, function, self.classes, lambda: self.marshaller)

    def register(self, name: str, foreign: ForeignFunction | ForeignValue, arity: int) -> Symbol:
        self.environment.library.supply(primitive(name, foreign, arity))
        return Symbol(name)

    def register_function(self, name: str, function: Callable[..., Any], arity: int) -> Symbol:
        """Gives a name that calls the function. It changes with the source text, so checkpoints notice."""
        text = getattr(function, "__qualname__", type(function).__qualname__)
        with suppress(OSError, TypeError):
            text = inspect.getsource(function)
        return self.register(tagged(name, text), self.foreign_function(name, function), arity)

    def register_value(self, name: str, foreign: ForeignValue) -> Form:
        """Gives an expression that evaluates to the value."""
        source = self.register(f"{PYTHON_PREFIX}{name}-{next(self._value_numbers)}", foreign, 0)
        return form("the", type_datum(foreign.type), form(source))

    def exported(self, term: Type, value: Value) -> Any:
        return self.marshaller.to_python[term](value)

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

    def _search(self, task: "Evolve | Problem") -> "Problem":
        from stlisp.search.driver.search import Search

        callback, self.search_callback = self.search_callback, None
        search = Search(task, self.compiler, callback)
        function = search.problem.form.function
        self.reports[function] = self._unlocked(search, search.run).report
        self._remember(function, search)
        return search.problem

    def _reopen(self, function: Function, problem: "Problem") -> "Search":
        search = super()._reopen(function, problem)
        if problem.rests_on_examples and self.environment.lookup(function.name) is function:
            self.conclusions[function.name] = function, search.conclusion()
        return search

    def relearn(self, problem: "Problem") -> Function:
        """Searches again with corrected examples, and redefines the function."""
        from stlisp.search.driver.search import Search

        search = Search(problem, self.compiler)
        function = self.adopt(self._unlocked(search, search.learn))
        self._remember(function, search)
        return function

    def _remember(self, function: Function, search: "Search") -> None:
        if search.problem.rests_on_examples:
            self.conclusions[function.name] = function, search.conclusion()
        if search.problem.form.objectives:
            with self.released():
                front = search.learned_front()
            self.fronts[function.name] = function, list(map(self.unbound, front))

    def conclusion_of(self, function: Function | None) -> "Conclusion | None":
        learned, conclusion = self.conclusions.get(function.name if function else "", (None, None))
        return conclusion if learned is function else None

    def unbound(self, learned: "Learned") -> Any:
        """Gives a search's program to Python as a function, and binds no name."""
        function = learned.scope.again(learned.body).function
        self.reports[function] = learned.report
        return self._wrap(self, function)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Lets go of the lock, so that foreign functions may use this session meanwhile."""
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def _unlocked(self, search: "Search", work: Callable[[Observer], "Learned"]) -> "Learned":
        from stlisp.search.driver.search import ShortfallError

        search.set_up()
        self.last_search = search if self.keeps_last_search else None
        try:
            with self.released():
                learned = work(self.observer)
        except ShortfallError as error:
            shortfall = Shortfall(*error.diagnostics)
            if search.progress().best:
                with self.released():
                    best = search.keep()
                shortfall.best, shortfall.report = self.unbound(best), best.report
            raise shortfall from None
        finally:
            if search.was_interrupted and not self.keeps_best_after_interrupt:
                raise KeyboardInterrupt from None
        if search.was_interrupted:
            name = search.problem.form.function.name
            self.observer.warn(f"the search was interrupted, so {name} is the best so far")
        return learned
