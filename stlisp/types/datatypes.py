"""Checks the algebraic data types of `define-type` and `define-record`.

The types of one text may refer to each other in any order, so all are named before any fields are read.
"""

from collections.abc import Callable, Sequence

from stlisp.diagnostics import Error, Stage
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import key_of, within
from stlisp.types.annotations import TypeReader, distinct, name_in, split_docstring
from stlisp.types.namespace import Namespace, is_capitalised
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import (
    Applied,
    Kind,
    Parameter,
    TypeConstructor,
    Variant,
    parameters_in,
    parts,
    types_within,
)


class DataType:
    """Holds a type's definition, between its naming and the reading of its fields."""

    def __init__(self, source: Form, is_record: bool, namespace: Namespace) -> None:
        self._namespace = namespace
        head = source.items[1]
        name, *variables = items_of(head) or [head]
        self.name = _capitalised(name, "a type")
        self._variables = [_lower_case(variable) for variable in variables]
        distinct(self._variables, "parameters")
        doc, body = split_docstring(source.items[2:])
        self.constructor = TypeConstructor(
            self.name.name, source=source, in_library=namespace.in_library, doc=doc
        )
        self.constructor.uses[self.name] = self.constructor
        self._written: list[Sequence[Datum]] = []
        if is_record:
            self._declare_record(body)
        else:
            self._declare_variants(body)

    def _declare_record(self, fields: Sequence[Datum]) -> None:
        for field in fields:
            if not isinstance(field, Form) or len(field.items) != 2:
                raise SPECIAL_FORMS["define-record"].malformed(field)
        names = [name_in(items_of(field)[0]) for field in fields]
        distinct([Symbol(name.name, name.span) for name in names], "fields")
        self._add(self.name, [items_of(field)[1] for field in fields], tuple(name.name for name in names))

    def _declare_variants(self, variants: Sequence[Datum]) -> None:
        names = []
        for variant in variants:
            name, *fields = variant.items if isinstance(variant, Form) and variant.items else [variant]
            names.append(Symbol(_capitalised(name, "a constructor").name, name.span))
            self._add(names[-1], fields, None)
        distinct(names, "constructors")

    def _add(self, name: Symbol, fields: Sequence[Datum], field_names: tuple[str, ...] | None) -> None:
        variants = self.constructor.variants
        variants.append(Variant(name.name, self.constructor, len(variants), field_names=field_names))
        self._written.append(fields)

    def find_dimensions(self) -> bool:
        """Makes a dimension of each parameter that a field uses as one, and says whether that is news."""
        written = [datum for fields in self._written for field in fields for datum in within(field)]
        dimensions = {key for datum in written if self._variables for key in self._dimensions_in(datum)}
        kinds = [
            Kind.DIMENSION if key_of(variable) in dimensions else Kind.ANY for variable in self._variables
        ]
        if kinds == [parameter.kind for parameter in self.constructor.parameters]:
            return False
        self.constructor.parameters = tuple(map(Parameter, [v.name for v in self._variables], kinds))
        return True

    def _dimensions_in(self, datum: Datum) -> list[str]:
        match datum:
            case Form(items=[Symbol() as head, *arguments]):
                used = self._namespace.lookup_type(head)
                pairs = zip(
                    used.parameters if isinstance(used, TypeConstructor) else (), arguments, strict=False
                )
                return [key_of(a) for p, a in pairs if p.kind is Kind.DIMENSION and isinstance(a, Symbol)]
        return []

    def read_fields(self) -> None:
        owner = self.constructor
        variables = dict(zip(map(key_of, self._variables), owner.parameters, strict=True))
        reader = TypeReader(self._namespace, dict(variables), introduce=None, uses=owner.uses)
        for variant, fields in zip(owner.variants, self._written, strict=True):
            variant.fields = tuple(reader.read(field) for field in fields)

    def refuse_growth(self) -> None:
        """Refuses a type that holds itself at a larger argument, since it has no end of instances."""
        for variant, written in zip(self.constructor.variants, self._written, strict=True):
            for field, datum in zip(variant.fields, written, strict=False):
                uses = [part for part in parts(field) if isinstance(part, Applied) and _wraps_parameter(part)]
                if any(self.constructor in types_within(use.constructor) for use in uses):
                    message = f"{self.name.name} holds itself at ever larger types"
                    hint = "where a type recurs, pass its parameters on unchanged"
                    raise Error.at(Stage.TYPE, message, datum.span, hint)


def _wraps_parameter(use: Applied) -> bool:
    compound = [argument for argument in use.arguments if isinstance(argument, Applied)]
    return any(map(parameters_in, compound))


def complete(types: Sequence[DataType], attempt: Callable[[Callable[[], None]], object]) -> None:
    """Reads the fields of types that have all been named. `attempt` runs a step that may fail."""
    while sum(datatype.find_dimensions() for datatype in types):
        pass
    for datatype in types:
        attempt(datatype.read_fields)
    for datatype in types:
        if datatype.constructor.parameters:
            attempt(datatype.refuse_growth)


def _capitalised(datum: Datum, what: str) -> Symbol:
    symbol = name_in(datum)
    if not is_capitalised(symbol.name) or "." in symbol.name:
        message = f"the name of {what} starts with a capital letter and has no dot"
        raise Error.at(Stage.SYNTAX, message, symbol.span)
    return symbol


def _lower_case(datum: Datum) -> Symbol:
    symbol = name_in(datum)
    if not symbol.name[0].islower():
        raise Error.at(Stage.SYNTAX, "the name of a type's parameter starts with a small letter", symbol.span)
    return symbol
