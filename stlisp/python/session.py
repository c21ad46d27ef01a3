"""`Session` and `evolve` are what users call."""

import operator
import os
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any, TextIO, overload

from stlisp.diagnostics import Source, Stage
from stlisp.machine.tables import variants_of
from stlisp.progress import display
from stlisp.python import evolving
from stlisp.python.converters import deep_values
from stlisp.python.core import Core, Logging
from stlisp.python.defining import define
from stlisp.python.errors import UndefinedError, described, wrong_value
from stlisp.python.functions import Function, unpickle, unwrap
from stlisp.python.names import lisp_name
from stlisp.recursion import deep_recursion
from stlisp.session import Result
from stlisp.syntax import reader
from stlisp.syntax.datum import Symbol
from stlisp.types import tree
from stlisp.types.hints import suggest
from stlisp.types.namespace import Members

__all__ = ["Session", "evolve", "unpickle"]  # the pickles of stlisp 0.2 look for `unpickle` here

Stub = Callable[..., Any]


class Session:
    """A session has definitions and a machine. Sessions share nothing, and threads take turns at one.

    `print` writes to `output`, by default standard output. `progress` shows searches on standard error.
    """

    def __init__(self, *, output: TextIO | None = None, progress: bool = False) -> None:
        self._core = Core(output, display() if progress else Logging(), unwrap, Function)
        self._functions: dict[str, tuple[tree.Function, Function]] = {}

    def eval(self, text: str) -> Any:
        """Checks a whole text and runs it. Gives the value of its last form, or None for a definition."""
        if not isinstance(text, str):
            raise wrong_value(f"eval takes source text, not {described(text)}", "load runs a file")
        return self._run(reader.as_source(text, "<eval>"))

    def load(self, path: str | os.PathLike[str]) -> Any:
        """Checks a whole file and runs it. Gives the value of its last form, or None for a definition."""
        return self._run(reader.load(Path(path)))

    def __getitem__(self, name: str) -> Any:
        """Gives a function, the value of a variable, or the class of a type or a constructor."""
        core = self._core
        with core.lock:
            match meaning := self._meaning(name):
                case tree.Function():
                    return self._function(meaning)
                case tree.Variable():
                    return self._value_of(meaning)
            return _class_of(core, name, meaning)

    def __setitem__(self, name: str, value: object) -> None:
        """Defines a variable, a function with type hints, or the type of a dataclass or an enumeration."""
        with self._core.lock, self._core.reporting(), deep_recursion():
            define(self._core, name, value)

    def __contains__(self, name: str) -> bool:
        return self._meaning(name) is not None or self._core.type_named(name) is not None

    __iter__ = None  # item access would otherwise make a session look like a sequence

    @overload
    def evolve(self, stub: Stub, /, **options: Any) -> Function: ...

    @overload
    def evolve(self, /, **options: Any) -> Callable[[Stub], Function]: ...

    def evolve(self, stub: Stub | None = None, /, **options: Any) -> Function | Callable[[Stub], Function]:
        """Learns and defines a function with the name and type hints of `stub`, whose body is never run.

        The options are those of the `evolve` form. Without `stub`, this is a decorator.
        """
        if stub is None:
            return partial(self.evolve, **options)
        with self._core.lock, deep_recursion():
            function = self._function(evolving.evolve(self._core, stub, options))
        function.__doc__ = stub.__doc__
        return function

    def _run(self, source: Source) -> Any:
        with self._core.lock:
            result = self._core.execute(source)
            return None if result is None else self._exported(result)

    def _exported(self, result: Result) -> Any:
        with deep_values():
            return self._core.exported(result.type, result.value())

    def _meaning(self, name: str) -> object:
        """Looks a name up. `sum_of_odds` finds `sum-of-odds`, unless it is defined itself."""
        if not isinstance(name, str):
            raise wrong_value(f"a session's items are names, not {described(name)}")
        return self._core.environment.lookup(name) or self._core.environment.lookup(lisp_name(name))

    def _function(self, definition: tree.Function) -> Function:
        """Only a name's latest function is remembered, since each keeps its variables' values."""
        known = self._functions.get(definition.name)
        if known is None or known[0] is not definition:
            known = self._functions[definition.name] = definition, Function(self._core, definition)
        return known[1]

    def _value_of(self, variable: tree.Variable) -> Any:
        if variable.in_library:
            return self.eval(self._core.environment.namespace.name_for(variable))
        with deep_values():
            return self._core.value_of(variable)


def _class_of(core: Core, name: str, meaning: object) -> Any:
    if isinstance(meaning, Members) and len(meaning.members) == 1 and meaning.members[0].index is None:
        variant = meaning.members[0].variant
        return core.classes.of(variant.owner)[variant.tag]
    owner = core.type_named(name)
    if owner and variants_of(owner()):
        members = core.classes.of(owner)
        return reduce(operator.or_, members) if isinstance(members[0], type) else type(members[0])
    if meaning or core.environment.namespace.lookup_type(Symbol(name)):
        raise UndefinedError.at(Stage.USAGE, f"{name} has no value of its own", hint="use it in eval")
    hint = suggest(name, core.environment.namespace.names())
    raise UndefinedError.at(Stage.USAGE, f"{name} is not defined", hint=hint)


@overload
def evolve(stub: Stub, /, *, progress: bool = False, **options: Any) -> Function: ...


@overload
def evolve(*, progress: bool = False, **options: Any) -> Callable[[Stub], Function]: ...


def evolve(
    stub: Stub | None = None, /, *, progress: bool = False, **options: Any
) -> Function | Callable[[Stub], Function]:
    """Learns a function as `Session.evolve` does, in a session of its own."""
    if stub is None:
        return partial(evolve, progress=progress, **options)
    return Session(progress=progress).evolve(stub, **options)
