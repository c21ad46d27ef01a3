"""Uses of constructors and fields, in expressions and in patterns."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.hints import counted
from stlisp.types.inference import Choice
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import Member, Members
from stlisp.types.show import function_parts
from stlisp.types.terms import FUNCTION, Applied, Type, resolve
from stlisp.types.tree import Construct, Expression, Field

if TYPE_CHECKING:
    from stlisp.types.checker import Checker


def with_arity(symbol: Symbol, entry: Members, count: int, span: Span) -> list[Member]:
    members = [member for member in entry.members if member.arity == count]
    if not members:
        wanted = counted(entry.members[-1].arity, "argument")
        raise Error.at(Stage.TYPE, f"{symbol.name} takes {wanted}, but here it has {count}", span)
    return members


def member_type(
    checker: "Checker", symbol: Symbol, members: list[Member], owner: Type, choose: Callable[[Member], None]
) -> Sequence[Type]:
    """The argument and result types of a member. `choose` is told which one it is, now or later."""

    def record(member: Member) -> None:
        checker.uses[symbol] = member
        choose(member)

    owner = resolve(owner)
    if isinstance(owner, Applied):
        members = [member for member in members if member.variant.owner is owner.constructor] or members
    if len(members) == 1:
        record(members[0])
        return function_parts(checker.instance_of(members[0].scheme)[0])
    unknowns = [checker.fresh() for _ in range(members[0].arity + 1)]
    checker.choices.append(Choice(symbol, members, FUNCTION(*unknowns), record))
    return unknowns


def apply_member(
    checker: "Checker",
    symbol: Symbol,
    entry: Members,
    arguments: Sequence[Datum],
    span: Span,
    expected: Expected,
) -> Expression:
    members = with_arity(symbol, entry, len(arguments), span)
    if members[0].index is not None:
        return _field(checker, symbol, members, checker.infer(arguments[0]), span, expected)
    node = Construct(expected.type, span, members[0].variant, [])
    *fields, result = member_type(
        checker, symbol, members, expected.type, lambda member: setattr(node, "variant", member.variant)
    )
    node.fields = checker.arguments(symbol.name, arguments, fields)
    checker.expect(result, expected, span)
    return node


def _field(
    checker: "Checker",
    symbol: Symbol,
    members: list[Member],
    record: Expression,
    span: Span,
    expected: Expected,
) -> Expression:
    node = Field(expected.type, span, record, 0)
    owner, result = member_type(
        checker, symbol, members, record.type, lambda member: setattr(node, "index", member.index)
    )
    checker.expect(record.type, Expected(owner, f"the argument of {symbol.name}"), record.span)
    checker.expect(result, expected, span)
    return node


def member_value(checker: "Checker", symbol: Symbol, entry: Members, expected: Expected) -> Expression:
    """A constructor or field that is named without being called."""
    arities = {member.arity for member in entry.members}
    wanted = arity_of(expected.type)
    arity = wanted if wanted in arities else min(arities)
    if arity:
        return checker.as_function(symbol, arity, expected)
    return apply_member(checker, symbol, entry, (), symbol.span, expected)


def arity_of(term: Type) -> int | None:
    """How many arguments `term` takes, if it is known to be a function."""
    term = resolve(term)
    return len(term.arguments) - 1 if isinstance(term, Applied) and term.constructor is FUNCTION else None
