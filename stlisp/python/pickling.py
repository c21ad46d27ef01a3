"""Packs a function with all that it needs, for a pickle or for another session.

The definitions go as the program that `save` would write, which later releases read too. Beside it go the
plain data that its variables hold, and by reference the Python functions and classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from stlisp.diagnostics import Error, Source, Stage
from stlisp.python.classes import Classes
from stlisp.python.core import Core, tagged
from stlisp.python.declaring import unknown_types
from stlisp.python.foreign import ForeignValue, foreign_of
from stlisp.saving.program import present_program
from stlisp.search.checkpoints.identity import value_text
from stlisp.search.progress import Report
from stlisp.syntax.datum import Datum, Form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.needs import type_of, types_in
from stlisp.types.tree import Function, Variable

ForeignFunctions: TypeAlias = dict[str, tuple[Callable[..., Any], int]]  # by name, each with its arity


@dataclass(frozen=True)
class PackedFunction:
    name: str
    text: str
    report: Report | None
    foreign_functions: ForeignFunctions
    classes: Classes


def pack(core: Core, function: Function) -> PackedFunction:
    if function.in_library:
        return PackedFunction(LIBRARY_PREFIX + function.name, "", None, {}, Classes())
    carried: ForeignFunctions = {}
    program = present_program(core.environment, core.compiler, [function], partial(_carry, core, carried))
    needs = program.values()
    classes = core.classes.only(types_in(map(type_of, needs)))
    return PackedFunction(
        function.name,
        program.text(),
        core.report_of(function),
        carried | _foreign_functions(needs),
        classes,
    )


def _carry(core: Core, foreign_functions: ForeignFunctions, variable: Variable) -> str:
    """Carries a value as a foreign function that is named for it, so equal definitions mean equal values."""
    name = tagged(variable.name, value_text(core.decoded(variable)))
    foreign_functions[name] = partial(constant, core.value_of(variable)), 0
    return name


def constant(value: object) -> object:
    """Stands behind each carried value. Pickles name this function."""
    return value


def _foreign_functions(needs: list[Function | Variable]) -> ForeignFunctions:
    foreign_functions: ForeignFunctions = {}
    for definition in needs:
        foreign = foreign_of(definition)
        if isinstance(foreign, ForeignValue):
            raise Error.at(Stage.USAGE, f"{definition.name} holds functions, so it cannot be pickled")
        if foreign and isinstance(definition, Function):
            entry = foreign.function, len(definition.argument_names)
            if foreign_functions.setdefault(definition.name, entry) != entry:
                message = f"this needs two Python functions named {foreign.name}, so it cannot be pickled"
                raise Error.at(Stage.USAGE, message, hint="give each a name of its own")
    return foreign_functions


def unpack(core: Core, packed: PackedFunction) -> Function:
    """Defines a packed function. It shares the session's definitions, and any that differ are errors."""
    for name, (foreign, arity) in packed.foreign_functions.items():
        core.register(name, core.foreign_function(name, foreign), arity)
    core.classes.update(packed.classes)
    core.reset_marshaller()
    core.perform(f"<{packed.name}>", *_new_forms(core, packed))
    function = core.environment.function(packed.name)
    if packed.report is not None:
        function.learned, core.reports[function] = True, packed.report
    return function


def _new_forms(core: Core, packed: PackedFunction) -> list[Datum]:
    types: dict[str, Form] = {}
    others: list[Datum] = []
    for definition in read(Source(f"<{packed.name}>", packed.text)):
        assert isinstance(definition, Form)
        keyword, name = (symbol.name for symbol in symbols(definition)[:2])
        present = core.environment.namespace.entries.get(name)
        if keyword in ("define-type", "define-record"):
            types[name] = definition
        elif present is None:
            others.append(definition)
        elif flat(core.environment.source_of(name)) != flat(definition):
            message = f"{packed.name} comes from another session, where {name} means something else"
            raise Error.at(Stage.USAGE, message, hint=f"rename one {name}")
    return [*unknown_types(core, types), *others]
