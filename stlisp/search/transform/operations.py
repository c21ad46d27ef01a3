"""Makes operations: calls of the library with their literals chosen, which apply to whole columns.

An operation is declared by a template such as `(text-before $ ?)`, in which `$` stands for a literal and `?`
for an operand. The prior gives its cost. It runs on the machine, unless it has a meaning in Python.
The verifier runs what is proposed, so no such meaning is trusted.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

from stlisp.machine.values import Data, Value
from stlisp.search.evaluate.running import results_on
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import items, rebuilt
from stlisp.search.grammar.prior.derivation import ARGUMENT, GIVEN, ROOT, TEXT, place_in, spelling, token_for
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.meanings import ERRORS, MEANINGS, Meaning
from stlisp.syntax.datum import Char, Datum, Literal, Symbol
from stlisp.syntax.printer import flat, literal_text
from stlisp.syntax.reader import read_text
from stlisp.types.show import function_parts
from stlisp.types.terms import CHAR, FLOAT, INT, LIST, STRING, Type, substitute
from stlisp.types.tree import Construct, Function, Local

Column: TypeAlias = tuple[Any, ...]  # a value for each row, or None where there is an error

HOLE, BLANK, IF = "?", "$", "(if ? ? ?)"
STRINGS = LIST(STRING)
CHOSEN_BITS = 6  # of a word that is looked for in the arguments, and so is one of the few that they have
_WRITING = ROOT, "concat 0", "join 0", "replace 1"  # the places of texts that are not looked for
_TYPES = {str: STRING, Char: CHAR, int: INT, float: FLOAT}


class Name(str):
    """A constructor that stands as a literal, such as `Days`."""

    __slots__ = ()


@dataclass(frozen=True, eq=False, slots=True)
class Operation:
    template: str
    literals: tuple[Value, ...]
    type: Type
    cost: int  # in sixteenths of a bit
    apply: Callable[..., Column]


@cache
def _parsed(template: str) -> Datum:
    return read_text(template, "<template>")[0]


def by_rows(meaning: Meaning, *columns: Column) -> Column:
    try:
        if len(columns) == 1:
            return tuple([None if value is None else meaning(value) for value in columns[0]])
        return tuple([None if None in row else meaning(*row) for row in zip(*columns, strict=True)])
    except ERRORS:
        if len(columns[0]) == 1:
            return (None,)
        return tuple([by_rows(meaning, *zip(row))[0] for row in zip(*columns, strict=True)])


class Operations:
    """Holds one problem's operations, and the code that has been compiled for them."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._form, self._prior = verifier, verifier.problem.form, verifier.harness.prior
        self._scope, self._writer = self._form.scope, CallWriter(self._form.scope)
        self._given = {flat(block.datum) for block in self._form.also}
        self._made: dict[tuple[str, Type, str], Operation] = {}
        self._prices: dict[tuple[str, Type], tuple[int, list[str]]] = {}
        self._code: dict[tuple[str, tuple[Type, ...]], int] = {}
        self._constructs: dict[Name, Construct] = {}

    def __call__(self, template: str, type_: Type, *literals: Value) -> Operation:
        if (key := (template, type_, repr(literals))) not in self._made:
            if meaning := MEANINGS.get(template):
                apply = partial(by_rows, partial(meaning, *literals) if literals else meaning)
            else:
                apply = partial(self._on_machine, template, type_, literals)
            self._made[key] = Operation(
                template, literals, type_, self.cost(template, type_, *literals), apply
            )
        return self._made[key]

    def listing(self, count: int) -> Operation:
        """Returns the operation that makes a list of so many texts."""
        cost = self._prior.choice_length("list", STRINGS)
        return Operation(f"[{' '.join(HOLE * count)}]", (), STRINGS, cost, partial(by_rows, lambda *row: row))

    @cached_property
    def date_type(self) -> Type:
        return self._result_of("date")

    def cost(self, template: str, type_: Type, *literals: Value) -> int:
        if (template, type_) not in self._prices:
            places: list[str] = []
            self._prices[template, type_] = sum(self._lengths(_parsed(template), type_, ROOT, places)), places
        structure, places = self._prices[template, type_]
        return structure + sum(map(self.literal_cost, literals, places))

    def literal_cost(self, value: Value, place: str) -> int:
        if isinstance(value, Name):
            return self._prior.choice_length(value, self.type_of(value), place)
        token, bits = spelling(value)
        if bits and self._given and literal_text(value) in self._given:
            token, bits = GIVEN, 0
        if token == TEXT and place not in _WRITING:
            bits = min(bits, CHOSEN_BITS + len(str(value)) // 4)
        return self._prior.choice_length(token, self.type_of(value), place) + BIT * bits

    def argument_cost(self, type_: Type) -> int:
        """Halves the cost of an argument at the root, since most places expect one more than that does."""
        return self._prior.choice_length(ARGUMENT, type_) // 2

    def type_of(self, value: Value) -> Type:
        if isinstance(value, Name):
            return substitute(self._construct(value).type, {})
        return _TYPES.get(type(value)) or self.date_type

    def _result_of(self, name: str) -> Type:
        """Returns the type that a function of the library gives. A generic list is taken for a text."""
        function = self._scope.lookup_private(Symbol(self._writer.name(name)))
        assert isinstance(function, Function)
        scheme = function.scheme
        return substitute(function_parts(scheme.type)[-1], dict.fromkeys(scheme.parameters, CHAR))

    def written(self, operation: Operation, operands: Sequence[Datum]) -> Datum:
        literals = (
            self._scope.constant(Symbol(each)) if isinstance(each, Name) else Literal(each)
            for each in operation.literals
        )
        return self._filled(operation.template, literals, iter(operands))

    def _filled(self, template: str, literals: Iterator[Datum], operands: Iterator[Datum]) -> Datum:
        def fill(datum: Datum) -> Datum:
            if not isinstance(datum, Symbol):
                return rebuilt(datum, tuple(map(fill, items(datum)))) if items(datum) else datum
            if datum.name in (HOLE, BLANK):
                return next(operands if datum.name == HOLE else literals)
            return Symbol(self._writer.name(datum.name))

        return fill(_parsed(template))

    def _lengths(self, datum: Datum, type_: Type | None, place: str, places: list[str]) -> Iterator[int]:
        """Gives the length of each function in a template, and notes the places of its literals."""
        name, *operands = items(datum) or [datum]
        if not isinstance(name, Symbol):
            return
        if name.name == BLANK:
            places.append(place)
        elif isinstance(self._scope.lookup(f"library.{name.name}"), Function) or name.name == "if":
            token = token_for(name.name)
            yield self._prior.choice_length(token, type_ or self._result_of(name.name), place)
            for index, operand in enumerate(operands):
                yield from self._lengths(operand, None, place_in(token, index), places)

    def _construct(self, name: Name) -> Construct:
        if name not in self._constructs:
            construct = self._scope.expression(self._scope.constant(Symbol(name)))
            assert isinstance(construct, Construct)
            self._constructs[name] = construct
        return self._constructs[name]

    def _on_machine(
        self, template: str, type_: Type, literals: tuple[Value, ...], *columns: Column
    ) -> Column:
        """Compiles a template once for all its literals, which it takes as arguments."""
        rows = list(zip(*columns, strict=True))
        sound = [row for row in dict.fromkeys(rows) if None not in row]
        if not sound:
            return (None,) * len(rows)
        types = tuple(map(self.type_of, (*literals, *sound[0])))
        if (template, types) not in self._code:
            parameters = [Local(f"operand-{place}", each) for place, each in enumerate(types)]
            names = iter([Symbol(each.name) for each in parameters])
            datum = self._filled(template, iter([next(names) for _ in literals]), names)
            checked = self._scope.expression(datum, parameters)
            self._code[template, types] = self._verifier.harness.compiler.expression(checked, parameters)
        given = [
            Data(self._construct(each).variant, ()) if isinstance(each, Name) else each for each in literals
        ]
        inputs = [(*given, *row) for row in sound]
        results = results_on(self._verifier, self._code[template, types], types, type_, inputs)
        hashable = (tuple(each) if isinstance(each, list) else each for each in results)
        return tuple(map(dict(zip(sound, hashable, strict=True)).get, rows))
