"""Builds and tidies sqlglot's trees. Nothing here knows of stlisp's functions."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

# These are keys of a node's `meta`.
LET = "let"  # a lambda or a query that binds variables, and so runs exactly once
FLOAT_LITERAL = "float literal"  # its cast can go where another operand makes the type plain
ROUTINE = "routine"  # the name of the function of ours that it calls
TYPED_CALL = "typed call"  # its parameters have types, to which it casts the arguments
FAILURE = "failure"  # it gives no value, and so says nothing of the type
WHOLE = "whole"  # a sum, a difference or a product of integers
PARAMETER = "parameter"  # it has its declared type

_COMPARISONS = exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE
_ARITHMETIC = exp.Add, exp.Sub, exp.Mul, exp.Div
_LEVELS: Sequence[tuple[type[exp.Expr], ...]] = (
    (exp.Or,),
    (exp.And,),
    (exp.Not,),
    (*_COMPARISONS, exp.Is, exp.NullSafeEQ, exp.Between, exp.In, exp.RegexpLike),
    (exp.DPipe, exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor),
    (exp.Add, exp.Sub),
    (exp.Mul, exp.Div, exp.IntDiv, exp.Mod),
    (exp.Collate,),
    (exp.Neg,),
)
_PRECEDENCE: dict[type, int] = {kind: level for level, kinds in enumerate(_LEVELS) for kind in kinds}
_ASSOCIATIVE = exp.And, exp.Or, exp.DPipe
_ALIKE_OPERANDS = {"greatest", "least", "power", "atan2", "coalesce"}


def unshared(node: exp.Expr) -> exp.Expr:
    """A node has one parent, so any use after the first takes a copy."""
    return node if node.parent is None else node.copy()


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    """Calls the database's own function. sqlglot would rewrite one that it knew."""
    return exp.Anonymous(this=name, expressions=list(map(unshared, arguments)))


def variable(name: str) -> exp.Expr:
    return exp.Column(this=exp.Identifier(this=name))


def cast(node: exp.Expr, type_: exp.DataType) -> exp.Expr:
    return exp.Cast(this=unshared(node), to=type_)


def subscript(array: exp.Expr, index: exp.Expr) -> exp.Expr:
    """`offset` tells sqlglot that the index counts from 1 already."""
    return exp.Bracket(this=unshared(array), expressions=[index], offset=1)


def negated(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Not):
        return unshared(node.this)
    if isinstance(node, exp.Is):
        right = node.expression
        return exp.Is(this=unshared(node.this), expression=negated(right.copy()))
    if isinstance(node, exp.EQ) and node.expression.name != "any":
        return exp.NEQ(this=unshared(node.this), expression=unshared(node.expression))
    return exp.Not(this=unshared(node))


def connected(kind: type[exp.And | exp.Or], left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return kind(this=unshared(left), expression=unshared(right))


def case(test: exp.Expr, then: exp.Expr, otherwise: exp.Expr) -> exp.Expr:
    arm, otherwise = exp.If(this=unshared(test), true=unshared(then)), unshared(otherwise)
    if not isinstance(otherwise, exp.Case):
        return exp.Case(ifs=[arm], default=otherwise)
    otherwise.set("ifs", [arm, *otherwise.args["ifs"]])
    return otherwise


def _steps_up(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    while node.parent is not None:
        yield node, node.parent
        node = node.parent


def _is_loop(child: exp.Expr, parent: exp.Expr) -> bool:
    return isinstance(parent, exp.Lambda | exp.Select) and not (
        parent.meta.get(LET) or child.arg_key == "from_"
    )


def _is_branch(child: exp.Expr, parent: exp.Expr) -> bool:
    if isinstance(parent, exp.Case) or (isinstance(parent, exp.Anonymous) and parent.name == "coalesce"):
        return child.index != 0
    if isinstance(parent, _COMPARISONS):  # DuckDB may skip an operand if the other is NULL
        other = parent.expression if child is parent.this else parent.this
        return isinstance(other, exp.Anonymous) and other.name == "nullif"
    return isinstance(parent, exp.And | exp.Or) or child.arg_key == "true"  # either operand may go first


def runs_at_most_once(node: exp.Expr) -> bool:
    return not any(_is_loop(*step) for step in _steps_up(node))


def runs_exactly_once(node: exp.Expr) -> bool:
    return not any(_is_loop(*step) or _is_branch(*step) for step in _steps_up(node))


def may_be_decided_early(place: exp.Expr, value: exp.Expr) -> bool:
    """Tells whether DuckDB could settle a comparison around a place by the results that a CASE may have."""
    is_listed = isinstance(value, exp.Case) and all(
        isinstance(each, exp.Literal | exp.Boolean) or _is_loose(each) for each in _alike_operands(value)
    )
    return is_listed and place.find_ancestor(*_COMPARISONS) is not None


def tidied(root: exp.Expr) -> exp.Expr:
    """Makes a finished tree fit to print."""
    holder = exp.Paren(this=root)
    for tidy in _move_signs, _simplify, _parenthesise:
        for node in reversed(list(holder.this.walk())):
            tidy(node)
    result: exp.Expr = holder.this.pop()
    return result


def _move_signs(node: exp.Expr) -> None:
    """Writes `a <> b` for `NOT a = b`, and `a - 2 * b` for `a + -2 * b`."""
    if isinstance(node, exp.Not) and isinstance(node.this, exp.Not | exp.Is | exp.EQ):
        node.replace(negated(node.this.pop()))
    elif isinstance(node, exp.Add):
        factor = node.expression
        while isinstance(factor, exp.Mul | exp.Div) or factor.meta.get(FLOAT_LITERAL):
            factor = factor.this
        if isinstance(factor, exp.Neg) and factor.is_number:
            factor.replace(factor.this)
            node.replace(exp.Sub(this=node.this, expression=node.expression))


def _simplify(node: exp.Expr) -> None:
    if isinstance(node, exp.If):
        _drop_is_true(node.this)
    elif isinstance(node, exp.Anonymous) and node.meta.get(TYPED_CALL):
        for argument in list(node.expressions):
            _drop_casts(argument)
    elif isinstance(node, exp.Cast) and node.this.is_int and node.to.is_type("INT"):
        node.replace(node.this)
    elif operands := _alike_operands(node):
        loose = [each for each in operands if _is_loose(each)]
        for each in loose[len(loose) == len(operands) :]:
            _drop_casts(each)


def _drop_is_true(condition: exp.Expr) -> None:
    """WHEN takes NULL as false."""
    if isinstance(condition, exp.And | exp.Or):
        _drop_is_true(condition.this)
        _drop_is_true(condition.expression)
    elif isinstance(condition, exp.Is) and condition.expression == exp.true():
        condition.replace(condition.this)


def _alike_operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Case):
        results = [*(arm.args["true"] for arm in node.args["ifs"]), node.args["default"]]
        return [each for each in results if not each.meta.get(FAILURE) and not isinstance(each, exp.Null)]
    if isinstance(node, exp.Array) or (isinstance(node, exp.Anonymous) and node.name in _ALIKE_OPERANDS):
        return [each for each in node.expressions if not each.meta.get(FAILURE)]
    return [node.this, node.expression] if isinstance(node, (*_COMPARISONS, *_ARITHMETIC)) else []


def _is_loose(node: exp.Expr) -> bool:
    """Tells whether a number would be a decimal or an integer but for the casts of its literals."""
    if isinstance(node, exp.Case):
        return all(map(_is_loose, _alike_operands(node)))
    return bool(node.meta.get(FLOAT_LITERAL)) or node.is_number


def _drop_casts(node: exp.Expr) -> None:
    if isinstance(node, exp.Case) and _is_loose(node):
        for result in _alike_operands(node):
            _drop_casts(result)
    elif node.meta.get(FLOAT_LITERAL):
        node.replace(node.this)


def _parenthesise(node: exp.Expr) -> None:
    """sqlglot prints a tree as it is, with no regard to precedence."""
    parent = node.parent
    level, outer = _PRECEDENCE.get(type(node)), _PRECEDENCE.get(type(parent))
    if isinstance(parent, exp.Bracket) and node.arg_key == "this":
        is_needed = level is not None or isinstance(node, exp.Case | exp.Cast)
    elif level is None or outer is None or (isinstance(parent, exp.Is) and node.arg_key == "expression"):
        is_needed = False
    elif level == outer:
        is_left_of_sum = node.arg_key == "this" and level in (_PRECEDENCE[exp.Add], _PRECEDENCE[exp.Mul])
        is_needed = not (is_left_of_sum or (type(node) is type(parent) and isinstance(node, _ASSOCIATIVE)))
    else:
        is_needed = level < outer or (isinstance(parent, exp.Or) and isinstance(node, exp.And))
    if is_needed:
        wrap(node)


def wrap(node: exp.Expr) -> None:
    """Puts the node in a call with no name. sqlglot's own parentheses would take three lines."""
    node.replace(parentheses := call(""))
    parentheses.set("expressions", [node])
