"""Decides where a type must be written, because mypy would find none or too narrow a one.

From `[]` it finds no type, and from `[Circle()]` that of one constructor, unless the place says more.
"""

import ast
from collections.abc import Callable, Container
from typing import Any

from stlisp.export.python.syntax import (
    MARK,
    NONE,
    call,
    changed,
    children,
    function_name,
    mapped,
    names_in,
    within,
)


def with_type(collection: ast.expr, annotation: ast.expr) -> ast.expr:
    """Notes the type of a list, set or dictionary on its node, for `typed`."""
    is_literal = (
        isinstance(collection, ast.List | ast.Dict | ast.BinOp) or function_name(collection) == "frozenset"
    )
    return (
        changed(collection, collection_type=annotation)
        if is_literal and isinstance(annotation, ast.Subscript)
        else collection
    )


def is_evident(annotation: ast.expr, value: ast.expr, is_reassigned: bool) -> bool:
    """Tells whether a variable's type would be found from its first value."""
    words = names_in(annotation)
    if "Callable" in words or _is_vague(value):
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
    if annotation and (_is_vague(node) or "Callable" in names_in(annotation)):
        inside = typed(node.args[0] if isinstance(node, ast.Call) and node.args else node, generic)
        is_empty = len(within(inside)) == 1 + isinstance(inside, ast.Call)
        return call(annotation, *[] if is_empty else [inside])
    match node:
        case ast.For(iter=items) | ast.comprehension(iter=items) | ast.Match(subject=items):
            return with_children(lambda child: child is not items)
        case ast.Call(func=function):
            name = function_name(node)
            is_stated = (MARK in name and name not in generic) or name in ("get", "append", "frozenset")
            return with_children(lambda child: is_stated and child is not function)
        case ast.BinOp(op=ast.BitOr()):
            return with_children(lambda _: False)
        case ast.Subscript() | ast.Attribute() | ast.Starred() | ast.UnaryOp() | ast.BoolOp() | ast.Expr():
            return with_children(lambda _: False)
        case ast.expr() if not isinstance(node, ast.Compare):
            return with_children(lambda _: is_expected)
    return with_children(lambda _: True)


def _is_vague(value: ast.expr) -> bool:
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
