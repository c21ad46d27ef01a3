"""Writes types as users write them."""

from collections.abc import Iterable, Iterator
from itertools import count

from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.terms import (
    CHAR,
    LIST,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Scheme,
    Type,
    parameters_in,
    parts,
    resolve,
)
from stlisp.types.unify import Rigid

TYPE_LETTERS = "abcdefgh"
DIMENSION_LETTERS = "nmk"


def unused_names(kind: Kind, taken: set[str]) -> Iterator[str]:
    letters = DIMENSION_LETTERS if kind is Kind.DIMENSION else TYPE_LETTERS
    names = (f"{letter}{lap or ''}" for lap in count() for letter in letters)
    return (name for name in names if name not in taken)


def written_name(type_: Type) -> str | None:
    """Gives the name of a type variable that has one."""
    if isinstance(type_, Rigid):
        return type_.parameter.name
    return type_.name if isinstance(type_, Parameter) else None


class TypeNames:
    """Names the variables of some types that are shown together, so that no two share a name."""

    def __init__(self, types: Iterable[Type]) -> None:
        self._written = {name for type_ in types for part in parts(type_) if (name := written_name(part))}
        self._names: dict[Type, str] = {}
        self._given: set[str] = set()

    def datum(self, type_: Type) -> Datum:
        type_ = resolve(type_)
        if isinstance(type_, Dimension):
            return Literal(type_.size)
        if not isinstance(type_, Applied):
            name = written_name(type_)
            is_open_number = name is None and type_.kind is Kind.NUM
            return Symbol("Int" if is_open_number else self._variable(type_, name, type_.kind))
        if type_.constructor is LIST and resolve(type_.arguments[0]) == CHAR:
            return Symbol("String")
        if not type_.arguments and type_.constructor.name != "Tuple":
            return Symbol(type_.constructor.name)
        return form(type_.constructor.name, *[self.datum(argument) for argument in type_.arguments])

    def show(self, type_: Type) -> str:
        return flat(self.datum(type_))

    def _variable(self, type_: Type, name: str | None, kind: Kind) -> str:
        if type_ not in self._names:
            if name is None or name in self._given:
                name = next(unused_names(kind, self._written | self._given))
            self._names[type_] = name
            self._given.add(name)
        return self._names[type_]

    def where(self, type_: Type) -> list[Datum]:
        """Gives `:where` and the classes of the type's parameters, or nothing if none has a class."""
        classes = [
            form(p.kind.value, self.datum(p)) for p in parameters_in(type_) if p.kind in (Kind.NUM, Kind.ORD)
        ]
        return [Symbol(":where"), Form(tuple(classes))] if classes else []


def type_datum(type_: Type) -> Datum:
    return TypeNames([type_]).datum(type_)


def show_type(type_: Type) -> str:
    return flat(type_datum(type_))


def show_scheme(scheme: Scheme) -> str:
    """Writes a type with its classes: `(-> t t t) :where ((Num t))`."""
    names = TypeNames([scheme.type])
    return " ".join(flat(datum) for datum in (names.datum(scheme.type), *names.where(scheme.type)))


def header_data(name: str, argument_names: Iterable[str], type_: Type) -> list[Datum]:
    """Writes a function's header as `define` takes it: `(NAME (ARGUMENT TYPE) ...) -> TYPE :where ...`."""
    names = TypeNames([type_])
    *arguments, result = function_parts(type_)
    pairs = [
        form(argument, names.datum(part)) for argument, part in zip(argument_names, arguments, strict=True)
    ]
    return [form(name, *pairs), Symbol("->"), names.datum(result), *names.where(type_)]


def function_parts(type_: Type) -> tuple[Type, ...]:
    """Gives the argument types of a function type, and then its result."""
    type_ = resolve(type_)
    assert isinstance(type_, Applied)
    return type_.arguments
