"""Says what the nodes of a program in normal form may be, for the search and for fitting its model alike.

The root is a frame: a loop over the arguments and up to three more variables. A `match` takes a variable
apart by one level, with an arm for each constructor or for just one. A lambda belongs to the call that it is
passed to. Wherever a tuple or a record is bound, so are its components.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stlisp.machine.tables import variants_of
from stlisp.search.grammar.anatomy import is_list, is_tuple, item_type
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.topdown import layout
from stlisp.search.topdown.layout import NONE
from stlisp.types.show import function_parts
from stlisp.types.terms import BOOL, FLOAT, INT, Applied, Type, Variant, is_function

GIVEN, LITERAL, EMPTY, SINGLETON = "given", "literal", "[]", "[?]"
MOST_COMPONENTS, MOST_STATES = 6, 3
NAMED_NUMBERS = -1, 0, 1, 2, 3, 10

_CLASSES: dict[Type, str] = {BOOL: "truth", INT: "integer", FLOAT: "float"}
_EDGES = {
    "if": (layout.TEST, layout.BRANCH, layout.BRANCH),
    "and": (layout.STRICT, layout.LAZY),
    "or": (layout.STRICT, layout.LAZY),
}


class Bind(NamedTuple):
    type: Type | None  # None for the loop itself
    role: int
    position: int
    whole: int = NONE  # the index of the variable that it is a component of


class Operand(NamedTuple):
    type: Type | None  # None for that of the parent
    edge: int = layout.STRICT
    binds: tuple[Bind, ...] = ()
    tag: int = NONE  # of an arm's constructor


class Rule(NamedTuple):
    kind: int
    symbol: str  # all that the model knows of it
    result: Type | None  # None if it suits any
    operands: tuple[Operand, ...] = ()
    subject: Type | None = None
    tag: int = NONE
    identity: object = None  # what tells it from other rules that are the same so far


class Node(NamedTuple):
    rule: Rule
    children: Sequence["Node"] = ()
    level: int = NONE

    @property
    def symbol(self) -> str:
        return self.rule.symbol

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def reads(self, level: int) -> bool:
        return self.rule.kind == layout.VARIABLE and self.level == level


VARIABLE = Rule(layout.VARIABLE, "variable", None)


def constructors(type_: Type) -> list[Sequence[Type]]:
    """Gives the fields of each constructor. A list has the empty one and then `cons`, and a tuple has one."""
    if not isinstance(type_, Applied):
        return []
    if is_list(type_):
        return [(), (item_type(type_), type_)]
    return [type_.arguments] if is_tuple(type_) else [each.fields_at(type_) for each in variants_of(type_)]


def components(type_: Type | None) -> Sequence[Type]:
    ways = constructors(type_) if type_ else []
    return ways[0] if len(ways) == 1 and len(ways[0]) <= MOST_COMPONENTS else ()


def _bound(*wholes: Bind) -> tuple[Bind, ...]:
    parts = (
        Bind(type_, whole.role, position, index)
        for index, whole in enumerate(wholes)
        for position, type_ in enumerate(components(whole.type))
    )
    return *wholes, *parts


def operand_order(types: Sequence[Type]) -> list[int]:
    """Puts a call's functions last, since what they are to do depends on the other operands."""
    return sorted(range(len(types)), key=lambda index: is_function(types[index]))


def _operand(type_: Type, edge: int) -> Operand:
    if not is_function(type_):
        return Operand(type_, edge)
    *parameters, result = function_parts(type_)
    binds = (
        Bind(each, layout.ACCUMULATOR if len(parameters) > 1 and each == result else layout.ITEM, position)
        for position, each in enumerate(parameters)
    )
    return Operand(result, layout.LAMBDA, _bound(*binds))


def call(symbol: str, result: Type, types: Sequence[Type]) -> Rule:
    edges = _EDGES.get(symbol, [layout.STRICT] * len(types))
    operands = tuple(_operand(types[index], edges[index]) for index in operand_order(types))
    return Rule(layout.CONSTRUCTION if symbol in ("cons", "tuple") else layout.CALL, symbol, result, operands)


def construction(variant: Variant, result: Type) -> Rule:
    fields = constructors(result)[variant.tag]
    if variant.owner.in_library:
        return call(variant.name, result, fields)
    symbol = "constructor" if fields else "bare constructor"
    return Rule(layout.CONSTRUCTION, symbol, result, tuple(map(Operand, fields)), tag=variant.tag)


def symbol_of_literal(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and value in NAMED_NUMBERS:
        return str(int(value))
    return EMPTY if value == "" else LITERAL


def _arm(subject: Type, tag: int) -> Operand:
    plain = layout.ITEM if is_list(subject) else layout.FIELD
    fields = enumerate(constructors(subject)[tag])
    binds = (Bind(each, layout.PART if each == subject else plain, position) for position, each in fields)
    return Operand(None, layout.ARM, _bound(*binds), tag)


def matches(subject: Type) -> list[Rule]:
    """Gives the `match` with every arm, and then for three or more constructors, one for each."""
    arms = tuple(_arm(subject, tag) for tag in range(len(constructors(subject))))
    if not 1 < len(arms) <= MOST_ARMS:
        return []
    cases = [(arm, Operand(None, layout.OTHERWISE)) for arm in arms if len(arms) > 2]
    whole = Rule(layout.MATCH, "match", None, arms, subject)
    return [whole, *(Rule(layout.MATCH, "case", None, each, subject) for each in cases)]


def let(type_: Type) -> Rule:
    body = Operand(None, layout.BODY, _bound(Bind(type_, layout.VALUE, 0)))
    return Rule(layout.CALL, "let", None, (Operand(type_), body))


def class_of_state(type_: Type, result: Type) -> str:
    return _CLASSES.get(type_, "result" if type_ == result else "other")


def frame(arguments: Sequence[Type], states: Sequence[Type], result: Type) -> Rule:
    """Its operands are the first value of each state, which sees the variables before it, and the body."""
    roles = [layout.ARGUMENT] * len(arguments) + [layout.STATE] * len(states)
    binds = [Bind(type_, roles[position], position) for position, type_ in enumerate([*arguments, *states])]
    starts = (Operand(each, binds=tuple(binds[:end])) for end, each in enumerate(states, len(arguments)))
    body = Operand(result, layout.BODY, _bound(Bind(None, layout.LOOP, NONE), *binds))
    symbol = " ".join(["loop", *(class_of_state(each, result) for each in states)])
    return Rule(layout.FRAME, symbol, None, (*starts, body))


def recursion(loop: Rule) -> Rule:
    result, _, binds, _ = loop.operands[-1]
    operands = tuple(Operand(each.type) for each in binds[1:] if each.whole == NONE)
    return Rule(layout.RECURSION, "recursion", result, operands)
