"""A function and all that it needs, in a form that another session can take in. It is what gets pickled.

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
from stlisp.python.guests import Supply, guest_of
from stlisp.saving.program import present_program
from stlisp.search.checkpoints.identity import value_text
from stlisp.search.progress import Report
from stlisp.syntax.datum import Datum, Form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.definitions import Function, Variable
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.needs import type_of, types_in

Guests: TypeAlias = dict[str, tuple[Callable[..., Any], int]]  # by name, each with its number of arguments


@dataclass(frozen=True)
class Parcel:
    name: str
    text: str
    report: Report | None
    guests: Guests
    classes: Classes


def pack(core: Core, function: Function) -> Parcel:
    if function.in_library:
        return Parcel(LIBRARY_PREFIX + function.name, "", None, {}, Classes())
    carried: Guests = {}
    program = present_program(core.environment, core.compiler, [function], partial(_carry, core, carried))
    needs = program.values()
    classes = core.classes.only(types_in(map(type_of, needs)))
    return Parcel(
        function.name, program.text(), core.reports.get(function), carried | _guests(needs), classes
    )


def _carry(core: Core, guests: Guests, variable: Variable) -> str:
    """The guest is named for the value, so two such definitions are the same only if their values are."""
    name = tagged(variable.name, value_text(core.decoded(variable)))
    guests[name] = partial(_same, core.value_of(variable)), 0
    return name


def _same(value: object) -> object:
    return value


def _guests(needs: list[Function | Variable]) -> Guests:
    guests: Guests = {}
    for definition in needs:
        guest = guest_of(definition)
        if isinstance(guest, Supply):
            raise Error.at(Stage.USAGE, f"{definition.name} holds functions, so it cannot be pickled")
        if guest and isinstance(definition, Function):
            entry = guest.function, len(definition.argument_names)
            if guests.setdefault(definition.name, entry) != entry:
                message = f"this needs two Python functions named {guest.name}, so it cannot be pickled"
                raise Error.at(Stage.USAGE, message, hint="give each a name of its own")
    return guests


def unpack(core: Core, parcel: Parcel) -> Function:
    """Definitions that the session already has are shared, and one that it has otherwise is an error."""
    for name, (guest, arity) in parcel.guests.items():
        core.admit(name, core.guest(name, guest), arity)
    core.classes.update(parcel.classes)
    core.renew_border()
    core.perform(f"<{parcel.name}>", *_new_forms(core, parcel))
    function = core.environment.function(parcel.name)
    if parcel.report is not None:
        function.learned, core.reports[function] = True, parcel.report
    return function


def _new_forms(core: Core, parcel: Parcel) -> list[Datum]:
    types: dict[str, Form] = {}
    others: list[Datum] = []
    for definition in read(Source(f"<{parcel.name}>", parcel.text)):
        assert isinstance(definition, Form)
        keyword, name = (symbol.name for symbol in symbols(definition)[:2])
        present = core.environment.namespace.entries.get(name)
        if keyword in ("define-type", "define-record"):
            types[name] = definition
        elif present is None:
            others.append(definition)
        elif flat(core.environment.source_of(name)) != flat(definition):
            message = f"{parcel.name} comes from another session, where {name} means something else"
            raise Error.at(Stage.USAGE, message, hint=f"rename one {name}")
    return [*unknown_types(core, types), *others]
