"""Checks the uses of constructors and fields, in expressions and in patterns."""

from collections.abc import Sequence

from stlisp.diagnostics import Span
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.base_checker import BaseChecker
from stlisp.types.calls import arity_of, check_arguments, wrong_count
from stlisp.types.hints import counted
from stlisp.types.inference import Candidates, Choice, owned_by
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import Member, Members
from stlisp.types.show import function_parts
from stlisp.types.terms import FUNCTION, Type
from stlisp.types.tree import Construct, Destructure, Expression, Field


def with_arity(symbol: Symbol, entry: Members, count: int, span: Span) -> Candidates:
    if count not in entry.by_arity:
        wanted = counted(entry.members[-1].arity, "argument")
        raise wrong_count(symbol.name, wanted, count, span)
    return entry.by_arity[count]


def member_type(
    checker: BaseChecker,
    symbol: Symbol,
    candidates: Candidates,
    owner: Type,
    node: Construct | Destructure | Field,
) -> Sequence[Type]:
    """Gives the argument and result types of a member. `node` is told which one it is, now or later."""

    def choose(member: Member) -> None:
        checker.uses[symbol] = member
        if isinstance(node, Field):
            node.index = member.index or 0
        else:
            node.variant = member.variant

    first = next(iter(candidates.values()))
    if member := first if len(candidates) == 1 else owned_by(owner, candidates):
        choose(member)
        return function_parts(checker.instance_of(member.scheme)[0])
    unknowns = [checker.fresh() for _ in range(first.arity + 1)]
    owner = unknowns[-1 if first.index is None else 0]
    checker.choices.append(Choice(symbol, candidates, FUNCTION(*unknowns), owner, choose))
    return unknowns


def apply_member(
    checker: BaseChecker,
    symbol: Symbol,
    entry: Members,
    arguments: Sequence[Datum],
    span: Span,
    expected: Expected,
) -> Expression:
    candidates = with_arity(symbol, entry, len(arguments), span)
    node: Construct | Field
    if entry.members[0].index is None:
        node = Construct(expected.type, span, entry.members[0].variant, [])
        *fields, result = member_type(checker, symbol, candidates, expected.type, node)
        node.fields = check_arguments(checker, symbol.name, arguments, fields)
    else:
        record = checker.infer(arguments[0])
        node = Field(expected.type, span, record, 0)
        owner, result = member_type(checker, symbol, candidates, record.type, node)
        checker.expect(record.type, Expected(owner, f"the argument of {symbol.name}"), record.span)
    checker.expect(result, expected, span)
    return node


def member_value(checker: BaseChecker, symbol: Symbol, entry: Members, expected: Expected) -> Expression:
    """Checks a constructor or field that is named without being called."""
    wanted = arity_of(expected.type)
    if arity := wanted if wanted in entry.by_arity else min(entry.by_arity):
        return checker.as_function(symbol, arity, expected)
    return apply_member(checker, symbol, entry, (), symbol.span, expected)
