"""A function and all that it needs, in a form that another session can take in. It is what gets pickled.

The definitions go as source, which later releases read too. Beside them go the present values of the
variables that they use, and by reference the Python functions and classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from stlisp.diagnostics import Error, Source, Stage
from stlisp.python.calling import checked
from stlisp.python.classes import Classes
from stlisp.python.core import Core
from stlisp.python.declaring import unknown_types
from stlisp.python.guests import Guest, Supply, guest_of
from stlisp.search.progress import Report
from stlisp.syntax.datum import Datum, Form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.definitions import Function, Variable
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.needs import needed_by, type_of, types_in
from stlisp.types.open_types import holds_function
from stlisp.types.terms import substitute


@dataclass(frozen=True)
class Parcel:
    name: str
    text: str
    report: Report | None
    guests: dict[str, tuple[Callable[..., Any], int]]  # each with its number of arguments
    values: dict[str, object]
    classes: Classes


def pack(core: Core, function: Function) -> Parcel:
    if function.in_library:
        return Parcel(LIBRARY_PREFIX + function.name, "", None, {}, {}, Classes())
    needs = needed_by([function])
    text, classes = (
        core.environment.program_text([function]),
        core.classes.only(types_in(map(type_of, needs))),
    )
    report = core.reports.get(function)
    return Parcel(function.name, text, report, _guests(core, needs), _values(core, needs), classes)


def _same(value: object) -> object:
    return value


def _guests(core: Core, needs: list[Function | Variable]) -> dict[str, tuple[Callable[..., Any], int]]:
    guests: dict[str, tuple[Callable[..., Any], int]] = {}
    for definition in needs:
        guest = guest_of(definition)
        if isinstance(guest, Supply):
            runtime = core.compiler.runtime
            value = core.exported(
                guest.type, runtime.decode(guest.type, runtime.encode(guest.type, guest.value))
            )
            guests[definition.name] = partial(_same, value), 0
        elif isinstance(guest, Guest) and isinstance(definition, Function):
            entry = guest.function, len(definition.argument_names)
            if guests.setdefault(definition.name, entry) != entry:
                message = f"this needs two Python functions named {guest.name}, so it cannot be pickled"
                raise Error.at(Stage.USAGE, message, hint="give each a name of its own")
    return guests


def _values(core: Core, needs: list[Function | Variable]) -> dict[str, object]:
    """A variable that holds a function, or has lost its name to another, starts again from its source."""
    names = core.environment.namespace.entries
    variables = [each for each in needs if isinstance(each, Variable) and names.get(each.name) is each]
    return {each.name: core.value_of(each) for each in variables if not holds_function(each.type)}


def unpack(core: Core, parcel: Parcel) -> Function:
    """Definitions that the session already has are shared, and one that it has otherwise is an error."""
    for name, (guest, arity) in parcel.guests.items():
        core.admit(name, core.guest(name, guest), arity)
    core.classes.update(parcel.classes)
    core.renew_border()
    core.perform(f"<{parcel.name}>", *_new_forms(core, parcel))
    for name, value in parcel.values.items():
        variable = core.environment.lookup(name)
        if variable in core.environment.defined and isinstance(variable, Variable):
            term, runtime = substitute(variable.type, {}), core.compiler.runtime
            word = runtime.encode(term, checked(core.border.inward[term], value, name, name, term))
            runtime.heap_words[core.compiler.slot(variable)] = word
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
