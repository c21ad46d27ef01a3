"""Makes a session's types agree with Python's classes.

A class whose type is already defined just as it would be is only bound to it, so that running a notebook's
cell again, or mirroring a record that was written in stlisp, does not make a second type.
"""

from collections.abc import Hashable, Mapping
from typing import Any

from stlisp.data.names import field_name
from stlisp.machine.tables import is_date
from stlisp.python.classes import Layout, generated_layout
from stlisp.python.core import Core
from stlisp.python.hints import DATE, Declaration, Hints, date_symbol
from stlisp.python.names import symbol
from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.macros import symbol_names, with_symbols
from stlisp.syntax.printer import flat
from stlisp.types.needs import types_in
from stlisp.types.show import type_datum
from stlisp.types.terms import Type, TypeConstructor, Variant, parts


def declare(core: Core, declarations: Mapping[str, Declaration]) -> None:
    definitions = {name: declaration.definition for name, declaration in declarations.items()}
    core.perform("<classes>", *unknown_types(core, definitions))
    for name, declaration in declarations.items():
        core.bind_classes(_defined(core, name), declaration.members)


def unknown_types(core: Core, definitions: Mapping[str, Form]) -> list[Form]:
    """Picks the definitions that the session does not have yet, and those that name them."""
    new = {name for name, definition in definitions.items() if not _is_current(core, name, definition)}
    named = {name: symbol_names(definition) for name, definition in definitions.items()}
    while users := {name for name in definitions.keys() - new if named[name] & new}:
        new |= users
    return [definition for name, definition in definitions.items() if name in new]


def type_of_class(core: Core, cls: type) -> TypeConstructor | None:
    """Finds the type that has the class's instances as values, and defines it if need be."""
    if layout := generated_layout(cls):
        return core.type_named(layout.name)
    owner = core.owners.get(cls)
    if owner is None or core.type_named(owner.name) is not owner:
        hints = Hints(core.own_types)
        hints.datum(cls, "a value")
        declare(core, hints.declarations)
    return core.owners[cls]


def record_of_frame(core: Core, name: str, columns: Mapping[Hashable, Type], library: str) -> TypeConstructor:
    """Defines the record of a frame's rows. A list of them goes back as a frame of the same library."""
    fields = [
        form(symbol(field_name(str(label))), _column_datum(core, term)) for label, term in columns.items()
    ]
    core.perform("<data frame>", *unknown_types(core, {name: form("define-record", symbol(name), *fields)}))
    owner = _defined(core, name)
    core.classes.columns[Layout.of(owner)] = tuple(columns)
    core.classes.libraries[Layout.of(owner)] = library
    core.reset_marshaller()
    return owner


def _column_datum(core: Core, term: Type) -> Datum:
    written, date = type_datum(term), date_symbol(core.own_types)
    if not any(map(is_date, parts(term))):
        return written
    return with_symbols(written, lambda each: date if each.name == DATE else each)


def _defined(core: Core, name: str) -> TypeConstructor:
    return core.environment.namespace.types[name]


def _is_current(core: Core, name: str, definition: Form) -> bool:
    owner = core.environment.namespace.types.get(name)
    if owner is None or flat(definition) not in (
        flat(_description(owner)),
        owner.source and flat(owner.source),
    ):
        return False
    return all(core.type_named(part.name) is part for part in types_in([owner()]))


def _description(owner: TypeConstructor) -> Form:
    """Writes a type's definition, without its docstring."""
    head: Any = (
        form(owner.name, *[each.name for each in owner.parameters]) if owner.parameters else owner.name
    )
    names = owner.variants[0].field_names if owner.variants else None
    if names is None:
        return form("define-type", head, *map(_case, owner.variants))
    fields = zip(names, owner.variants[0].fields, strict=True)
    return form("define-record", head, *[form(name, type_datum(term)) for name, term in fields])


def _case(variant: Variant) -> Datum:
    return form(variant.name, *map(type_datum, variant.fields)) if variant.fields else Symbol(variant.name)
