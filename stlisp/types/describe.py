"""Describes a name, for help and completion."""

from typing import NamedTuple

from stlisp.syntax.datum import Symbol, form
from stlisp.syntax.macros import Macro
from stlisp.syntax.printer import flat
from stlisp.types.fits import value_scheme, values_of
from stlisp.types.groups import UNCHECKED
from stlisp.types.namespace import Member, Namespace, TypeEntry
from stlisp.types.show import TypeNames, function_parts, header_data, show_scheme
from stlisp.types.special import SpecialForm, items_of
from stlisp.types.terms import FUNCTION, TUPLE, Applied, Variant
from stlisp.types.tree import Function, Variable

OPEN_ENDED_TYPES = {FUNCTION: "(-> argument ... result)", TUPLE: "(Tuple a b ...)"}


class Description(NamedTuple):
    name: str
    kind: str  # function, variable, constructor, field, form, macro or type
    signature: str  # how it is written, with its types
    type: str = ""
    doc: str = ""
    arguments: tuple[str, ...] = ()  # as they appear in the signature


def describe(name: str, namespace: Namespace) -> list[Description]:
    """Gives one description for each thing that the name can mean."""
    entry = namespace.lookup(Symbol(name))
    found = [describe_value(name, value) for value in values_of(entry)]
    if isinstance(entry, SpecialForm):
        found.append(Description(name, "form", "\n".join(entry.shapes), doc=entry.doc))
    elif isinstance(entry, Macro):
        found.append(Description(name, "macro", flat(entry.pattern), doc=entry.doc))
    if written := namespace.lookup_type(Symbol(name)):
        found.append(_type(name, written))
    return found


def describe_value(name: str, value: Function | Variable | Member) -> Description:
    if isinstance(value, Function) and value.scheme is UNCHECKED and value.source:  # an error hides its type
        return Description(name, "function", flat(items_of(value.source)[1]), doc=value.doc)
    shown = show_scheme(value_scheme(value))
    if isinstance(value, Variable):
        return Description(name, "variable", f"{name} : {shown}", shown, value.doc)
    if isinstance(value, Function):
        header = header_data(name, value.argument_names, value.scheme.type)
        arguments = tuple(map(flat, items_of(header[0])[1:]))
        return Description(name, "function", " ".join(map(flat, header)), shown, value.doc, arguments)
    names = TypeNames([value.scheme.type])
    *types, result = map(names.show, function_parts(value.scheme.type))
    if value.index is None and value.variant.field_names:
        types = [f"({field} {type_})" for field, type_ in zip(value.variant.field_names, types, strict=True)]
    signature = f"({name} {' '.join(types)}) -> {result}" if types else f"{name} : {result}"
    return Description(
        name, "constructor" if value.index is None else "field", signature, shown, "", tuple(types)
    )


def _type(name: str, entry: TypeEntry) -> Description:
    owner = entry.constructor if isinstance(entry, Applied) else entry
    whole = entry if isinstance(entry, Applied) else owner(*owner.parameters)
    names = TypeNames([whole])
    signature = OPEN_ENDED_TYPES.get(owner) or names.show(whole)
    if public := [variant for variant in owner.variants if not variant.name.startswith("%")]:
        keyword = "define-type" if public[0].field_names is None else "define-record"
        signature = f"({keyword} {signature} {' '.join(_variant(variant, names) for variant in public)})"
    return Description(name, "type", signature, doc=owner.doc)


def _variant(variant: Variant, names: TypeNames) -> str:
    fields = [names.datum(field) for field in variant.fields]
    if variant.field_names is not None:
        return " ".join(flat(form(*field)) for field in zip(variant.field_names, fields, strict=True))
    return flat(form(variant.name, *fields)) if fields else variant.name
