"""Checks patterns: their types, the variables that they bind, and whether they cover every value."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.types.annotations import distinct, name_in
from stlisp.types.coverage import missing_case, unreachable
from stlisp.types.hints import suggest
from stlisp.types.members import member_type, with_arity
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import LIBRARY_PREFIX, Members, is_capitalised
from stlisp.types.terms import LIST, TUPLE, Type
from stlisp.types.tree import Destructure, Equals, Items, Local, Pattern, Wildcard

if TYPE_CHECKING:
    from stlisp.types.checker import Checker

PATTERN_SHAPES = "a name, _, a literal, [a b], (cons x rest), (tuple a b) or a constructor"


def subject_of(type_: Type, span: Span) -> Expected:
    return Expected(
        type_, "this pattern", span, "to match this", "a pattern has the type of the value that it matches"
    )


def bind_pattern(checker: "Checker", datum: Datum, subject: Expected) -> Pattern:
    """Checks a pattern against the type of its subject, and brings its variables into scope."""
    reader = _PatternReader(checker, subject)
    pattern = reader.read(datum, subject.type)
    distinct([symbol for symbol, _ in reader.variables], "variables")
    for symbol, local in reader.variables:
        checker.bind(symbol, local)
    return pattern


def bind_certain(checker: "Checker", datum: Datum, subject: Type, span: Span) -> Pattern:
    """Binds an irrefutable pattern, as in `let` and `for`, where any bare name is a variable."""
    if isinstance(datum, Symbol) and datum.name != "_":
        return checker.bind(name_in(datum), Local(datum.name, subject))
    pattern = bind_pattern(checker, datum, subject_of(subject, span))

    def refuse_failure() -> None:
        if missing := missing_case([pattern], datum.span):
            cause = "" if missing == "_" else f": it misses {missing}"
            raise Error.at(Stage.TYPE, f"this pattern can fail{cause}", datum.span, "use match")

    checker.last_checks.append(refuse_failure)
    return pattern


def require_coverage(patterns: Sequence[Pattern], span: Span) -> None:
    if missing := missing_case(patterns, span):
        hint = (
            "add a last arm (_ ...) for all other values" if missing == "_" else f"add an arm ({missing} ...)"
        )
        raise Error.at(Stage.TYPE, f"this match misses the case {missing}", span, hint)


def unreachable_arms(patterns: Sequence[Pattern], written: Sequence[Datum]) -> Iterator[Diagnostic]:
    """Yields a warning for each arm that can never run."""
    variables = ((at, each.name) for at, each in enumerate(patterns) if isinstance(each, Local))
    place, name = next(variables, (len(patterns), ""))
    for index in unreachable(patterns):
        hint = f"{name} is in lower case, so it is a variable, and matches anything" if index > place else ""
        message = "this arm never runs, as those above it match all that it does"
        yield Diagnostic(Stage.WARNING, message, written[index].span, hint=hint)


class _PatternReader:
    def __init__(self, checker: "Checker", subject: Expected) -> None:
        self._checker, self._subject = checker, subject
        self.variables: list[tuple[Symbol, Local]] = []

    def read(self, datum: Datum, subject: Type) -> Pattern:
        expected = self._subject._replace(type=subject)
        match datum:
            case Symbol(name="_" | "else"):
                return Wildcard()
            case Symbol(name=name) if not is_capitalised(name):
                self.variables.append((name_in(datum), local := Local(name, subject)))
                return local
            case Symbol():
                return self._constructor(datum, (), datum.span, expected)
            case Literal(value=value):
                return Equals(value, self._checker.literal_type(datum, expected))
            case Brackets(items=items):
                return self._items(items, None, datum.span, expected)
            case Form(items=[Symbol() as head, *parts]):
                return self._compound(head, parts, datum.span, expected)
        raise _not_a_pattern(datum.span)

    def _compound(self, head: Symbol, parts: Sequence[Datum], span: Span, expected: Expected) -> Pattern:
        match head.name.removeprefix(LIBRARY_PREFIX), parts:
            case "cons", [first, rest]:
                return self._items([first], rest, span, expected)
            case "list", _:
                return self._items(parts, None, span, expected)
            case "tuple", [_, *_]:
                types = self._checker.parts_expected(TUPLE, len(parts), expected)
                self._checker.expect(TUPLE(*types), expected, span)
                return Destructure(None, self._parts(parts, types))
            case name, _ if is_capitalised(name):
                return self._constructor(head, parts, span, expected)
        raise _not_a_pattern(span)

    def _parts(self, parts: Sequence[Datum], types: Sequence[Type]) -> list[Pattern]:
        return [self.read(part, type_) for part, type_ in zip(parts, types, strict=True)]

    def _items(self, first: Sequence[Datum], rest: Datum | None, span: Span, expected: Expected) -> Pattern:
        (item,) = self._checker.parts_expected(LIST, 1, expected)
        self._checker.expect(LIST(item), expected, span)
        return Items(
            self._parts(first, [item] * len(first)), self.read(rest, expected.type) if rest else None
        )

    def _constructor(self, symbol: Symbol, parts: Sequence[Datum], span: Span, expected: Expected) -> Pattern:
        namespace = self._checker.namespace
        entry = namespace.lookup(symbol)
        if not isinstance(entry, Members) or entry.members[0].index is not None:
            hint = suggest(symbol.name, filter(is_capitalised, namespace.names()))
            hint = hint or "in a pattern, a capitalised name is a constructor"
            raise Error.at(Stage.TYPE, f"there is no constructor named {symbol.name}", symbol.span, hint)
        candidates, node = with_arity(symbol, entry, len(parts), span), Destructure(None, [])
        *fields, whole = member_type(self._checker, symbol, candidates, expected.type, node)
        self._checker.expect(whole, expected, span)
        node.parts = self._parts(parts, fields)
        return node


def _not_a_pattern(span: Span) -> Error:
    return Error.at(Stage.SYNTAX, "this is not a pattern", span, f"a pattern is {PATTERN_SHAPES}")
