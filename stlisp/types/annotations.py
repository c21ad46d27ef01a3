"""Reads written types and function headers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Span, Stage
from stlisp.limits import LONGEST_LIST
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import is_keyword, is_word, key_of
from stlisp.syntax.printer import flat
from stlisp.types.hints import FOREIGN_TYPES, counted, type_hint
from stlisp.types.namespace import Namespace, is_capitalised
from stlisp.types.special import items_of
from stlisp.types.terms import (
    FUNCTION,
    TUPLE,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Scheme,
    Type,
    TypeConstructor,
    Unknown,
    parameters_in,
    resolve,
)

CLASSES = {"Num": Kind.NUM, "Ord": Kind.ORD}


def name_in(datum: Datum) -> Symbol:
    """Gives the datum as a symbol, or raises if it is not a name that can be bound."""
    if not isinstance(datum, Symbol):
        raise Error.at(Stage.SYNTAX, "expected a name here", datum.span)
    if is_keyword(datum) or datum.name == "?" or datum.name.startswith("."):
        raise Error.at(Stage.SYNTAX, f"{datum.name} cannot be used as a name", datum.span)
    return datum


def distinct(names: Sequence[Symbol], what: str) -> None:
    seen: set[str] = set()
    for name in names:
        if key_of(name) in seen and name.name != "_":
            raise Error.at(Stage.SYNTAX, f"{name.name} appears twice among these {what}", name.span)
        seen.add(key_of(name))


def split_docstring(body: Sequence[Datum]) -> tuple[str, Sequence[Datum]]:
    """Splits off a body's docstring, which is a first string that something follows."""
    match body:
        case [Literal(value=str(text)), _, *_] if not isinstance(text, Char):
            return text, body[1:]
    return "", body


def new_parameter(symbol: Symbol, kind: Kind) -> Type:
    return Parameter(symbol.name, kind)


@dataclass
class Header:
    """A header is the start of a function. A type that is left out of it is None."""

    names: list[Symbol]
    types: list[Type | None]
    result: Type | None
    result_span: Span
    body: Sequence[Datum]

    def scheme(self, span: Span, what: str) -> Scheme:
        """Gives the type of a function whose header must be complete."""
        for name, type_ in zip(self.names, self.types, strict=True):
            if type_ is None:
                message = f"{what} needs the type of each argument"
                raise Error.at(Stage.SYNTAX, message, name.span, f"write ({name.name} TYPE)")
        if self.result is None:
            raise Error.at(
                Stage.SYNTAX, f"{what} needs a result type", span, "write -> TYPE after the arguments"
            )
        whole = FUNCTION(*filter(None, self.types), self.result)
        return Scheme(parameters_in(whole), whole)


@dataclass
class TypeReader:
    """Reads types in a scope. `introduce` makes a variable that is not yet in `variables`."""

    namespace: Namespace
    variables: dict[str, Type] = field(default_factory=dict)
    introduce: Callable[[Symbol, Kind], Type] | None = new_parameter
    uses: dict[Symbol, object] = field(default_factory=dict)
    _introduced: list[Symbol] = field(default_factory=list)
    _classes: dict[str, Kind] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.namespace.record(self.uses.items())  # a checker shares its own `uses` with its reader

    def read(self, datum: Datum) -> Type:
        match datum:
            case Symbol(name=name) if name[0].islower() and not is_capitalised(name):
                return self._variable(datum, is_dimension=False)
            case Symbol():
                return self._applied(datum, (), datum)
            case Form(items=[Symbol() as head, *arguments]):
                return self._applied(head, arguments, datum)
            case Brackets(items=[item]):
                raise Error.at(Stage.TYPE, "this is not a type", datum.span, f"write (List {flat(item)})")
        raise Error.at(Stage.TYPE, "expected a type here, such as Int or (List t)", datum.span)

    def suspects(self) -> Iterator[Diagnostic]:
        """Warns of each variable read so far that looks like a type without its capital letter."""
        for symbol in self._introduced:
            name = symbol.name.title()
            meant = FOREIGN_TYPES.get(name.upper()) or (
                name if self.namespace.lookup_type(Symbol(name)) else ""
            )
            if len(meant) > 1:
                message = f"{symbol.name} is in lower case, so it stands for any type"
                yield Diagnostic(Stage.WARNING, message, symbol.span, hint=f"did you mean {meant}?")

    def _dimension(self, datum: Datum) -> Type:
        if isinstance(datum, Literal) and type(datum.value) is int and 0 <= datum.value <= LONGEST_LIST:
            return Dimension(datum.value)
        if isinstance(datum, Symbol) and datum.name[0].islower():
            return self._variable(datum, is_dimension=True)
        message = (
            f"expected a dimension here: a lower-case name, or a whole number from 0 to {LONGEST_LIST:,}"
        )
        raise Error.at(
            Stage.TYPE, message, datum.span, type_hint(flat(datum), ()) if "NUM" in flat(datum) else ""
        )

    def _variable(self, symbol: Symbol, is_dimension: bool) -> Type:
        key = key_of(symbol)
        if key not in self.variables:
            self.variables[key] = self._new_variable(symbol, is_dimension)
        variable = resolve(self.variables[key])
        if isinstance(variable, Unknown | Parameter) and (variable.kind is Kind.DIMENSION) != is_dimension:
            raise Error.at(
                Stage.TYPE, f"{symbol.name} is used both as a type and as a dimension", symbol.span
            )
        return variable

    def _new_variable(self, symbol: Symbol, is_dimension: bool) -> Type:
        if self.introduce is None:
            hint = type_hint(symbol.name, self.namespace.type_names()) or "a lower-case name is a variable"
            raise Error.at(
                Stage.TYPE, f"the type variable {symbol.name} is not declared here", symbol.span, hint
            )
        if not is_dimension and key_of(symbol) not in self._classes:  # one with a class is meant
            self._introduced.append(symbol)
        usual = Kind.DIMENSION if is_dimension else Kind.ANY
        return self.introduce(symbol, self._classes.pop(key_of(symbol), usual))

    def _applied(self, head: Symbol, arguments: Sequence[Datum], whole: Datum) -> Type:
        entry = self.namespace.lookup_type(head)
        if entry is None:
            hint = type_hint(head.name, self.namespace.type_names())
            raise Error.at(Stage.TYPE, f"there is no type named {head.name}", head.span, hint)
        self.uses[head] = entry
        if isinstance(entry, Applied):
            _count_arguments(head.name, (), arguments, whole)
            return entry
        if entry in (FUNCTION, TUPLE):
            return self._variadic(entry, arguments, whole)
        _count_arguments(head.name, entry.parameters, arguments, whole)
        readers = [self._dimension if p.kind is Kind.DIMENSION else self.read for p in entry.parameters]
        return entry(*[read(argument) for read, argument in zip(readers, arguments, strict=True)])

    def _variadic(self, constructor: TypeConstructor, arguments: Sequence[Datum], whole: Datum) -> Type:
        if not arguments:
            shape = "(-> ARGUMENT ... RESULT)" if constructor is FUNCTION else "(Tuple a b ...)"
            raise Error.at(Stage.TYPE, f"this type is written {shape}", whole.span)
        return constructor(*[self.read(argument) for argument in arguments])

    def header(self, arguments: Sequence[Datum], rest: Sequence[Datum]) -> Header:
        """Reads `ARGUMENT ...` and, from the start of `rest`, any `-> TYPE` and `:where (CLASS ...)`."""
        result, rest = _after("->", rest, "a type")
        where, rest = _after(":where", rest, "classes, as in :where ((Num t))")
        constrained = self._read_classes(where) if where else []
        pairs = [_argument(argument) for argument in arguments]
        distinct([name for name, _ in pairs], "arguments")
        types = [self.read(written) if written else None for _, written in pairs]
        result_type = self.read(result) if result else None
        for symbol in constrained:
            if key_of(symbol) in self._classes:
                message = f"{symbol.name} is not a type variable that this function introduces"
                raise Error.at(Stage.TYPE, message, symbol.span)
        return Header(
            [name for name, _ in pairs], types, result_type, result.span if result else NOWHERE, rest
        )

    def _read_classes(self, where: Datum) -> list[Symbol]:
        constrained = []
        for constraint in items_of(where) if isinstance(where, Form) else [where]:
            match constraint:
                case Form(items=[Symbol(name=name), Symbol() as variable]) if name in CLASSES:
                    if self._classes.get(key_of(variable)) is not Kind.NUM:
                        self._classes[key_of(variable)] = CLASSES[name]
                    constrained.append(variable)
                case _:
                    message = "the classes are Num and Ord, written as in :where ((Num t) (Ord k))"
                    raise Error.at(Stage.SYNTAX, message, constraint.span)
        return constrained


def _count_arguments(name: str, wanted: Sequence[Parameter], given: Sequence[Datum], whole: Datum) -> None:
    if len(wanted) != len(given):
        shape = f"({name} {' '.join(parameter.name for parameter in wanted)})" if wanted else name
        message = f"the type {name} takes {counted(len(wanted), 'argument')}, but here it has {len(given)}"
        raise Error.at(Stage.TYPE, message, whole.span, f"it is written {shape}")


def _after(word: str, items: Sequence[Datum], what: str) -> tuple[Datum | None, Sequence[Datum]]:
    if not items or not is_word(items[0], word):
        return None, items
    if len(items) == 1:
        raise Error.at(Stage.SYNTAX, f"{word} must be followed by {what}", items[0].span)
    return items[1], items[2:]


def _argument(datum: Datum) -> tuple[Symbol, Datum | None]:
    match datum:
        case Symbol():
            return name_in(datum), None
        case Form(items=[Symbol() as name, written]):
            return name_in(name), written
    hint = "as in (lambda (x (y Int)) body ...) or (define (f x (y Int)) body ...)"
    if items_of(datum) and is_word(items_of(datum)[0], "tuple"):
        hint = f"name the tuple, and take it apart with (let (({flat(datum)} name)) ...)"
    raise Error.at(Stage.SYNTAX, "an argument is written name or (name Type)", datum.span, hint)
