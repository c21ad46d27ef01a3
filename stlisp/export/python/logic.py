"""Simplifies comparisons, connectives and conditional expressions, for `idioms`.

What cannot matter is left out, as long as it has no effect. Linters take it for a mistake.
"""

import ast
import operator
from typing import Any

from stlisp.export.python.effects import Facts
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    call,
    changed,
    function_name,
    is_alike,
    is_same,
    number_in,
    parsed,
    quote,
)

Display = ast.List | ast.Tuple | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.Lambda

_COMPARISONS: dict[type[ast.cmpop], Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Is: ast.IsNot}
_OPPOSITES |= {ast.Lt: ast.GtE, ast.Gt: ast.LtE}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def condition(test: ast.expr) -> ast.expr:
    """Rewrites an expression of which only the truth matters."""
    match test:
        case ast.Call(func=ast.Name(id="bool"), args=[value]):
            return value
        case ast.BoolOp(values=values):
            return changed(test, values=[*map(condition, values)])
    return test


def as_partial(comparison: ast.Compare, may_meet_nan: bool) -> ast.Compare:
    """Marks a comparison of sets or of floats, whose negation is not the opposite comparison."""
    return changed(comparison, is_partial=True, may_meet_nan=may_meet_nan)


def negation(test: ast.expr, facts: Facts) -> ast.expr:
    match operand := condition(test):
        case ast.Constant(value=value):
            return ast.Constant(not value)
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            is_truth = isinstance(inner, ast.Compare) or facts.type_name(inner) == "bool"
            return inner if is_truth or function_name(inner) == "isnan" else call("bool", inner)
        case ast.Compare(ops=[sign]) if not (isinstance(sign, _ORDERS) and hasattr(operand, "is_partial")):
            return changed(operand, ops=[_OPPOSITES[type(sign)]()])
    return ast.UnaryOp(ast.Not(), operand)


def choice(node: ast.IfExp, facts: Facts) -> ast.expr:
    test = condition(node.test)
    if isinstance(test, ast.Constant):
        return node.body if test.value else node.orelse
    if is_alike(node.body, node.orelse) and facts.is_idle(test):
        return node.body
    match node.body, node.orelse:
        case (ast.Constant(value=None), _) | (_, ast.Constant(value=None)):
            pass  # an option of a truth, in which `None` is not `False`
        case ast.Constant(value=True), otherwise:
            return connective(ast.Or(), [node.test, otherwise], facts)
        case then, ast.Constant(value=False):
            return connective(ast.And(), [node.test, then], facts)
        case ast.Constant(value=False), otherwise:
            return connective(ast.And(), [negation(test, facts), otherwise], facts)
        case then, ast.Constant(value=True):
            return connective(ast.Or(), [negation(test, facts), then], facts)
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=opposite):
            return ast.IfExp(opposite, node.orelse, node.body)
        case ast.Compare(left=a, ops=[ast.Lt() | ast.Gt() as sign], comparators=[b]):
            for first, second, is_larger in ((a, b, ast.Lt), (b, a, ast.Gt)):
                is_choice = is_same(node.orelse, first) and is_same(node.body, second)
                if is_choice and not facts.effect(a, b):  # these keep the first, unless it is beaten
                    return call("max" if isinstance(sign, is_larger) else "min", first, second)
    return changed(node, test=test)


def connective(sign: ast.boolop, operands: list[ast.expr], facts: Facts) -> ast.expr:
    is_or, values = isinstance(sign, ast.Or), list[ast.expr]()
    for operand in operands:
        is_nested = isinstance(operand, ast.BoolOp) and type(operand.op) is type(sign)
        for value in operand.values if is_nested and isinstance(operand, ast.BoolOp) else [operand]:
            if any(_are_opposite(each, value) for each in values) and facts.is_idle(*values, value):
                return ast.Constant(is_or)
            if not isinstance(value, ast.Constant) or value.value is None:
                joined = _joined(values[-1], value, is_or, facts) if values else None
                values[len(values) - bool(joined) :] = [joined or value]
            elif bool(value.value) is is_or:
                while values and facts.is_idle(values[-1]):
                    values.pop()
                return ast.BoolOp(sign, [*values, ast.Constant(is_or)]) if values else ast.Constant(is_or)
    return ast.BoolOp(sign, values) if values[1:] else values[0] if values else ast.Constant(not is_or)


def _are_opposite(a: ast.expr, b: ast.expr) -> bool:
    return any(isinstance(x, ast.UnaryOp) and is_same(x.operand, y) for x, y in ((a, b), (b, a)))


def _joined(first: ast.expr, second: ast.expr, is_or: bool, facts: Facts) -> ast.expr | None:
    """Makes two tests of one variable into `c in ("a", "b")`, or `1 <= n <= 9`."""
    match first, second:
        case ast.Compare(x, [sign], [a]), ast.Compare(y, [other], [b]) if is_same(x, y) and facts.is_stable(
            x
        ):
            equality, membership = (ast.Eq, ast.In) if is_or else (ast.NotEq, ast.NotIn)
            listed = a.elts if isinstance(sign, membership) and isinstance(a, ast.Tuple) else [a]
            is_listing = isinstance(other, equality) and (isinstance(sign, equality) or listed != [a])
            if is_listing and all(isinstance(_constant(each), str | int) for each in (*listed, b)):
                return ast.Compare(x, [membership()], [ast.Tuple([*listed, b], LOAD)])
            is_range = isinstance(sign, ast.Gt | ast.GtE) and isinstance(other, ast.Lt | ast.LtE)
            if is_range and not is_or and facts.is_stable(a) and not is_same(a, x):
                signs = [ast.Lt() if isinstance(sign, ast.Gt) else ast.LtE(), other]
                return changed(first, left=a, ops=signs, comparators=[x, b])
    return None


def _constant(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else number_in(node)


def is_nan(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and is_same(node, parsed("math.nan"))


def comparison(node: ast.Compare, facts: Facts) -> ast.expr:
    sign, sides = type(node.ops[0]), (node.left, node.comparators[0])
    may_meet_nan = vars(node).get("may_meet_nan", False)
    keyed = [
        side.args[0] for side in sides if isinstance(side, ast.Call) and function_name(side) == "sort_key"
    ]
    if sign in (ast.Eq, ast.NotEq) and len(keyed) == 2 and number_in(keyed[1]) is not None:
        return comparison(ast.Compare(keyed[0], node.ops, keyed[1:]), facts)  # only NaN needs a key
    if sign in (ast.Eq, ast.NotEq) and any(is_same(side, NONE) for side in sides):
        tested = sides[is_same(sides[0], NONE)]
        node = ast.Compare(tested, [ast.Is() if sign is ast.Eq else ast.IsNot()], [NONE])
        return comparison(node, facts)
    a, b = (facts.label(side) or _constant(side) for side in sides)
    is_literal = a is not None or (isinstance(node.left, ast.Constant | Display) and facts.is_idle(node.left))
    if sign in (ast.Is, ast.IsNot) and is_literal:
        return ast.Constant(is_same(node.left, NONE) == (sign is ast.Is))
    if sign not in _COMPARISONS:
        return node
    if any(map(is_nan, sides)) and not node.ops[1:] and facts.is_idle(node):
        holds = sign is ast.NotEq
    elif a is not None and b is not None:
        holds = _COMPARISONS[sign](a, b)
    elif is_same(*sides) and facts.is_idle(node.left) and not (node.ops[1:] and may_meet_nan):
        holds = _COMPARISONS[sign](0, 0)
        if may_meet_nan and sign not in (ast.Lt, ast.Gt):
            return quote("not math.isnan(x)" if holds else "math.isnan(x)", x=node.left)
    else:
        return node
    if holds and node.ops[1:]:
        return comparison(
            changed(node, left=sides[1], ops=node.ops[1:], comparators=node.comparators[1:]), facts
        )
    return ast.Constant(holds)
