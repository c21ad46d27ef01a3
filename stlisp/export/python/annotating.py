"""Decides where a type must be written, because mypy would find none or too narrow a one.

From `[]` it finds no type, and from `[Circle()]` that of one constructor, unless the place says more.
"""

import ast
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


def typed(node: Any, is_expected: bool = True) -> Any:
    """Writes `list[int]()` for `[]`, and the like, where the place does not say what type is expected."""
    annotation = None if is_expected else vars(node).get("collection_type")
    if annotation and (_is_vague(node) or "Callable" in names_in(annotation)):
        inside = typed(node.args[0] if isinstance(node, ast.Call) and node.args else node)
        is_empty = len(within(inside)) == 1 + isinstance(inside, ast.Call)
        return call(annotation, *[] if is_empty else [inside])
    match node:
        case ast.For(iter=items) | ast.comprehension(iter=items) | ast.Match(subject=items):
            return mapped(node, lambda child: typed(child, child is not items))
        case ast.Call(func=function):
            is_stated = MARK in function_name(node) or function_name(node) in ("get", "append", "frozenset")
            return mapped(node, lambda child: typed(child, is_stated and child is not function))
        case ast.Subscript() | ast.Attribute() | ast.Starred() | ast.UnaryOp() | ast.BoolOp() | ast.Expr():
            return mapped(node, lambda child: typed(child, False))
        case ast.expr() if not isinstance(node, ast.Compare):
            return mapped(node, lambda child: typed(child, is_expected))
    return mapped(node, typed)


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
