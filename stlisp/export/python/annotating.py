"""Decides where a type must be written, because mypy would find none or too narrow a one.

From `[]` it finds no type, and from `[Circle()]` that of one constructor, unless the place says more.
"""

import ast
from collections import Counter
from collections.abc import Callable, Container
from itertools import groupby
from typing import Any

from stlisp.export.python.effects import Facts
from stlisp.export.python.syntax import (
    MARK,
    NONE,
    call,
    changed,
    children,
    function_name,
    is_read,
    is_same,
    mapped,
    name_in,
    names_bound,
    names_in,
    parsed,
    stem_of,
    within,
)

_NARROWING = ast.Eq | ast.NotEq | ast.In | ast.NotIn
_MADE_HERE = ast.List | ast.Dict | ast.BinOp | ast.ListComp | ast.DictComp


def with_type(collection: ast.expr, annotation: ast.expr) -> ast.expr:
    """Notes the type of a list, a set, a dictionary or `None` on its node, for `typed`."""
    if collection is NONE:
        return changed(NONE, option_type=annotation)
    is_literal = isinstance(collection, _MADE_HERE) or function_name(collection) == "frozenset"
    return (
        changed(collection, collection_type=annotation)
        if is_literal and isinstance(annotation, ast.Subscript)
        else collection
    )


def is_evident(annotation: ast.expr, value: ast.expr, is_reassigned: bool) -> bool:
    """Tells whether a variable's type would be found from its first value."""
    words = names_in(annotation)
    if "Callable" in words or _is_vague(value) or _is_narrowed(value, annotation):
        return False
    may_narrow = any(MARK in word for word in words) or NONE in within(annotation)
    return not may_narrow or (
        not is_reassigned and isinstance(value, ast.Attribute | ast.Subscript | ast.Call | ast.ListComp)
    )


def typed(node: Any, generic: Container[str], is_expected: bool = True) -> Any:
    """Writes `list[int]()` for `[]`, and the like, where the place does not say what type is expected.

    An argument of a `generic` function is such a place.
    """

    def with_children(expects: Callable[[ast.AST], bool]) -> Any:
        return mapped(node, lambda child: typed(child, generic, expects(child)))

    annotation = None if is_expected else vars(node).get("collection_type")
    if annotation and _needs_type(node, annotation):
        inside = typed(node.args[0] if isinstance(node, ast.Call) and node.args else node, generic)
        is_empty = len(within(inside)) == 1 + isinstance(inside, ast.Call)
        return call(annotation, *[] if is_empty else [inside])
    match node:
        case ast.GeneratorExp(elt=item) | ast.ListComp(elt=item) if hasattr(item, "option_type"):
            return typed(changed(node, elt=_cast(item)), generic, is_expected)
        case ast.Call(args=arguments) if function_name(node) in generic and any(
            hasattr(each, "option_type") for each in arguments
        ):
            return typed(changed(node, args=[*map(_cast, arguments)]), generic, is_expected)
        case ast.For(iter=items) | ast.comprehension(iter=items) | ast.Match(subject=items):
            return with_children(lambda child: child is not items)
        case ast.Call(func=function):
            name = function_name(node)
            is_stated = (MARK in name and name not in generic) or name in ("append", "frozenset")
            is_stated |= name == "get" and not any(isinstance(each, ast.Lambda) for each in within(node))
            return with_children(lambda child: is_stated and child is not function)
        case ast.BinOp(op=ast.BitOr() | ast.BitAnd() | ast.Sub()):
            return with_children(lambda _: False)
        case ast.Subscript() | ast.Attribute() | ast.Starred() | ast.UnaryOp() | ast.BoolOp() | ast.Expr():
            return with_children(lambda _: False)
        case ast.expr() if not isinstance(node, ast.Compare):
            return with_children(lambda _: is_expected)
    return with_children(lambda _: True)


def _needs_type(collection: ast.expr, annotation: ast.expr) -> bool:
    if isinstance(collection, ast.ListComp | ast.DictComp):
        items = children(collection)[len(collection.generators) :]
        return any(map(_is_vague, items)) or _is_narrowed(collection, annotation)
    return _is_vague(collection) or "Callable" in names_in(annotation) or NONE in within(annotation)


def _is_narrowed(value: ast.expr, annotation: ast.expr) -> bool:
    """Tells whether a comprehension tests its items themselves, as `[x for x in xs if x]` does."""
    if not isinstance(value, ast.ListComp | ast.DictComp):
        return False
    is_optional = NONE in within(annotation)
    tests = [each for loop in value.generators for test in loop.ifs for each in within(test)]
    tested = [test for loop in value.generators for test in loop.ifs] + [
        operand
        for test in tests
        if isinstance(test, ast.BoolOp | ast.UnaryOp)
        or (isinstance(test, ast.Compare) and (is_optional or not isinstance(test.ops[0], ast.IsNot)))
        for operand in children(test)
    ]
    items = names_in(*children(value)[len(value.generators) :])
    has_cases = is_optional or any(MARK in word or word == "bool" for word in names_in(annotation))
    return has_cases and any(isinstance(each, ast.Name) and each.id in items for each in tested)


def _cast(value: ast.expr) -> ast.expr:
    return call("cast", annotation, NONE) if (annotation := vars(value).get("option_type")) else value


def widened(function: ast.FunctionDef, facts: Facts, shared: Container[str]) -> ast.FunctionDef:
    """States a variable's type where mypy would narrow its first value, to a `Literal` or to nothing."""
    nodes, firsts = within(function), dict[str, ast.AST]()
    tests = [each.subject for each in nodes if isinstance(each, ast.Match)]
    tests += [each for each in nodes if isinstance(each, ast.Compare) and isinstance(each.ops[0], _NARROWING)]
    tested, stores = set(names_in(*tests)), Counter(names_bound(function))
    nones = names_in(
        *(each.targets[0] for each in nodes if isinstance(each, ast.Assign) and is_same(each.value, NONE))
    )
    for node in nodes:
        if (name := name_in(node)) and not is_read(node):
            firsts.setdefault(name, node)

    def stated(node: Any) -> Any:
        match node:
            case ast.Assign([ast.Name(id=name) as target], value) if firsts.pop(name, None) is target:
                kind = facts.type_name(target) if isinstance(value, ast.Name | ast.Attribute) else None
                may_narrow = kind == "bool" or (
                    kind in ("int", "str") and not tested.isdisjoint(names_in(value))
                )
                is_misread = (may_narrow and stores[name] > 1) or _unwraps_none(value, nones)
                if is_misread and name not in shared and name in facts.annotations:
                    return ast.AnnAssign(target, facts.annotations[name], value, 1)
        return node if isinstance(node, ast.expr) else mapped(node, stated)

    return mapped(function, stated)


def _unwraps_none(value: ast.expr, nones: Container[str | None]) -> bool:
    match value:
        case ast.Call(func=ast.Name(id=name), args=[option]) if stem_of(name) == "unwrap":
            return is_same(option, NONE) or name_in(option) in nones
    return False


def without_stars(node: Any) -> Any:
    """Chains the parts of `[*xs, x]`, which mypy misreads in a function that takes integers or floats."""
    node = mapped(node, without_stars)
    if not isinstance(node, ast.List) or not any(isinstance(each, ast.Starred) for each in node.elts):
        return node
    parts: list[ast.expr] = []
    for _, run in groupby(node.elts, lambda each: isinstance(each, ast.Starred)):
        items = list(run)
        parts += [each.value for each in items if isinstance(each, ast.Starred)] or [
            changed(node, elts=items)
        ]
    return call("list", call("itertools.chain", *parts))


def with_void_values(node: Any, facts: Facts, is_used: bool = False) -> Any:
    """Writes `operator.call(f, x)` where the `None` that `f(x)` gives is used, which mypy would forbid."""
    is_passed_on = isinstance(node, ast.Expr | ast.Return | ast.Lambda) or (
        isinstance(node, ast.IfExp) and not is_used
    )
    node = mapped(node, lambda child: with_void_values(child, facts, not is_passed_on))
    match node:
        case ast.Call(func=ast.Name(id=name), args=arguments) if is_used and _gives_none(name, facts):
            return changed(node, func=parsed("operator.call"), args=[node.func, *arguments])
    return node


def _gives_none(name: str, facts: Facts) -> bool:
    match facts.annotations.get(name):
        case ast.Subscript(ast.Name(id="Callable"), ast.Tuple(elts=[_, ast.Constant(value=None)])):
            return True
    return name == "print" or name in facts.void


def _is_vague(value: ast.AST) -> bool:
    """Tells whether a value holds something whose type depends on its place."""
    pending: list[ast.AST] = [value]
    while pending:
        node = pending.pop()
        pending += [] if MARK in function_name(node) or isinstance(node, ast.Compare) else children(node)
        match node:
            case ast.List(elts=[]) | ast.Dict(keys=[]) | ast.Lambda() | ast.Constant(value=None):
                return True
            case ast.Call(func=ast.Name(id=name), args=arguments) if name[0].isupper() or (
                name == "frozenset" and not arguments
            ):
                return True
    return False
