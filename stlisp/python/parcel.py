"""A function and all that it needs, in a form that another session can take in. It is what gets pickled.

The definitions go as source, which later releases read too. Beside them go the present values of the
variables that they use, and by reference the Python functions and classes.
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
from stlisp.search.checkpoints.identity import value_text
from stlisp.search.progress import Report
from stlisp.syntax.datum import Datum, Form, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.definitions import Function, Variable
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.needs import type_of, types_in
from stlisp.types.open_types import holds_function
from stlisp.types.program_text import text_of
from stlisp.types.references import needed_by
from stlisp.types.show import type_datum
from stlisp.types.special import items_of
from stlisp.types.tree import Constant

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
    needs, forms = needed_by([function]), core.environment.program_forms([function])
    guests: Guests = {}
    for variable in needs:
        if isinstance(variable, Variable) and variable in forms and _needs_its_value(core, variable):
            forms[variable] = _with_its_value(core, variable, forms[variable], guests)
    named = {each.name for datum in forms.values() for each in symbols(datum)}
    guests |= _guests([each for each in needs if each.name in named])
    classes = core.classes.only(types_in(map(type_of, needs)))
    return Parcel(function.name, text_of(forms.values()), core.reports.get(function), guests, classes)


def _needs_its_value(core: Core, variable: Variable) -> bool:
    """Its source might read a file, draw a number or be out of date. But only source can make a function."""
    if isinstance(variable.initial, Constant):
        return bool(variable.initial.value != core.value_of(variable))
    return not holds_function(variable.type)


def _with_its_value(core: Core, variable: Variable, definition: Datum, guests: Guests) -> Form:
    """The guest is named for the value, so two such definitions are the same only if their values are."""
    name, value = items_of(definition)[1], core.decoded(variable)
    guest = tagged(flat(name), value_text(value))
    guests[guest] = partial(_same, core.value_of(variable)), 0
    return form("define", name, form("library.the", type_datum(variable.type), form(guest)))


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
