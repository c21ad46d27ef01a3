"""Makes `xs = [*xs, x]` into `xs.append(x)`, so that a loop which builds a list takes linear time.

That is safe for a list which starts as a literal, and which nothing else can hold until its last item is in.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from stlisp.export.python.syntax import LOAD, Block, call, children, load, mapped, name_in, names_in, within


def with_appends(function: ast.FunctionDef, shared: set[str]) -> ast.FunctionDef:
    """`shared` holds the module's variables, which other functions may read at any time."""
    counts = _appends(function)
    blocks = [
        getattr(node, field, None) for node in within(function) for field in ("body", "orelse") if counts
    ]
    owned = {name for block in blocks if isinstance(block, list) for name in _owned(block, counts)} - shared

    def rewritten(node: Any) -> Any:
        if (found := _appended(node)) and found[0] in owned:
            return ast.Expr(call(ast.Attribute(load(found[0]), "append", LOAD), found[1]))
        return node if isinstance(node, ast.expr) else mapped(node, rewritten)

    return mapped(function, rewritten) if owned else function


def _appended(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.List(elts=[ast.Starred(value=old), item])):
            return (name, item) if name_in(old) == name and not isinstance(item, ast.Starred) else None
    return None


def _appends(node: ast.AST) -> Counter[str]:
    return Counter(found[0] for each in within(node) if (found := _appended(each)))


def _owned(block: Block, counts: Counter[str]) -> Iterator[str]:
    """Yields the lists that are declared in this block and get all their items before they may escape."""
    for index, statement in enumerate(block):
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.List()) if left := counts[name]:
                for later in block[index + 1 :]:
                    if not left or _may_escape(later, name):
                        break
                    left -= _appends(later)[name]
                if not left:
                    yield name


def _may_escape(node: ast.AST, name: str) -> bool:
    """Tells whether the node may keep the list, or give its variable another."""
    match node:
        case _ if (found := _appended(node)) and found[0] == name:
            return _may_escape(found[1], name)
        case ast.Lambda() | ast.FunctionDef():
            return name in names_in(node)
        case ast.Call(func=ast.Name(id="len")) | ast.UnaryOp() | ast.Compare() | ast.Subscript() | ast.If():
            return any(_may_escape(each, name) for each in children(node) if not isinstance(each, ast.Name))
    return name_in(node) == name or any(_may_escape(each, name) for each in children(node))
