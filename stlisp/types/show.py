"""Types as users write them."""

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


def written_name(term: Type) -> str | None:
    """The name of a variable that has one."""
    if isinstance(term, Rigid):
        return term.parameter.name
    return term.name if isinstance(term, Parameter) else None


class TypeNames:
    """Names the variables of some types that are shown together, so that no two share a name."""

    def __init__(self, terms: Iterable[Type]) -> None:
        self._written = {name for term in terms for part in parts(term) if (name := written_name(part))}
        self._names: dict[Type, str] = {}
        self._given: set[str] = set()

    def datum(self, term: Type) -> Datum:
        term = resolve(term)
        if isinstance(term, Dimension):
            return Literal(term.size)
        if not isinstance(term, Applied):
            name = written_name(term)
            is_open_number = name is None and term.kind is Kind.NUM
            return Symbol("Int" if is_open_number else self._variable(term, name, term.kind))
        if term.constructor is LIST and resolve(term.arguments[0]) == CHAR:
            return Symbol("String")
        if not term.arguments and term.constructor.name != "Tuple":
            return Symbol(term.constructor.name)
        return form(term.constructor.name, *[self.datum(argument) for argument in term.arguments])

    def show(self, term: Type) -> str:
        return flat(self.datum(term))

    def _variable(self, term: Type, name: str | None, kind: Kind) -> str:
        if term not in self._names:
            if name is None or name in self._given:
                name = next(unused_names(kind, self._written | self._given))
            self._names[term] = name
            self._given.add(name)
        return self._names[term]

    def where(self, term: Type) -> list[Datum]:
        """`:where` and the classes of the parameters in `term`, or nothing if none has a class."""
        classes = [
            form(p.kind.value, self.datum(p)) for p in parameters_in(term) if p.kind in (Kind.NUM, Kind.ORD)
        ]
        return [Symbol(":where"), Form(tuple(classes))] if classes else []


def type_datum(term: Type) -> Datum:
    return TypeNames([term]).datum(term)


def show_type(term: Type) -> str:
    return flat(type_datum(term))


def show_scheme(scheme: Scheme) -> str:
    """The type with its classes: `(-> t t t) :where ((Num t))`."""
    names = TypeNames([scheme.type])
    return " ".join(flat(datum) for datum in (names.datum(scheme.type), *names.where(scheme.type)))


def header_data(name: str, argument_names: Iterable[str], term: Type) -> list[Datum]:
    """A function's header as `define` takes it: `(NAME (ARGUMENT TYPE) ...) -> TYPE :where ...`."""
    names = TypeNames([term])
    *arguments, result = function_parts(term)
    pairs = [
        form(argument, names.datum(part)) for argument, part in zip(argument_names, arguments, strict=True)
    ]
    return [form(name, *pairs), Symbol("->"), names.datum(result), *names.where(term)]


def function_parts(term: Type) -> tuple[Type, ...]:
    """The argument types of a function type, and then its result."""
    term = resolve(term)
    assert isinstance(term, Applied)
    return term.arguments
