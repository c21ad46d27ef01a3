"""Makes and takes apart Python's syntax trees, which are never changed in place.

Until `naming` runs, each variable and definition has a name that no other has, such as `x·12`. So no
substitution can capture one. Only Python's builtins and imports go by their own names.
"""

import ast
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from itertools import count
from typing import Any, TypeAlias, TypeVar

from stlisp.data.names import python_names

Node = TypeVar("Node", bound=ast.AST)
Block: TypeAlias = list[ast.stmt]
Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp

MARK = "\N{MIDDLE DOT}"
LOAD, STORE = ast.Load(), ast.Store()
SAFE = ast.Load()  # the context of a field, and of a subscript that cannot fail
OF_CHARS = ast.Load()  # the context of a `"".join` whose items are single characters
NONE = ast.Constant(None)

_PLAIN_FIELDS = {"ctx", "op", "ops", "attr", "arg", "name", "conversion", "is_async", "simple", "kw_defaults"}
_serial = count()


def identifier(name: str) -> str:
    """Spells a name in Python: `list->set` gives `list_to_set`."""
    return python_names([name.replace("->", "-to-")])[0]


def fresh(stem: str) -> str:
    return f"{stem}{MARK}{next(_serial)}"


def stem_of(name: str) -> str:
    return name.partition(MARK)[0]


def load(name: str) -> ast.Name:
    return ast.Name(name, LOAD)


def store(name: str) -> ast.Name:
    return ast.Name(name, STORE)


def call(function: str | ast.expr, *arguments: ast.expr) -> ast.Call:
    return ast.Call(parsed(function) if isinstance(function, str) else function, list(arguments), [])


def assignment(target: ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([target], value, lineno=0)


def part(whole: ast.expr, index: int) -> ast.expr:
    return ast.Subscript(whole, ast.Constant(index), SAFE)


def literal(value: bool | int | float | str) -> ast.expr:
    if isinstance(value, str):
        return ast.Constant(str(value))
    if math.isnan(value):
        return parsed("math.nan")
    if math.copysign(1, value) < 0:
        return ast.UnaryOp(ast.USub(), literal(-value))
    return parsed("math.inf") if math.isinf(value) else ast.Constant(value)


def number_in(node: ast.AST | None) -> int | float | None:
    """Gives the value of a literal number."""
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand) if (size := number_in(operand)) is not None:
            return -size
    return None


def parameters(names: Iterable[str], annotations: Mapping[str, ast.expr] | None = None) -> ast.arguments:
    listed = [ast.arg(name, annotations[name] if annotations else None) for name in names]
    return ast.arguments([], listed, None, [], [], None, [])


def definition(name: str, arguments: ast.arguments, body: Block, result: ast.expr) -> ast.FunctionDef:
    return ast.FunctionDef(name, arguments, body, [], result, lineno=0)


@cache
def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def quote(text: str, **parts: ast.expr) -> ast.expr:
    """Parses an expression, with these in place of the names."""
    result: ast.expr = replaced(parsed(text), parts)
    return result


def changed(node: Node, **fields: Any) -> Node:
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def _fields(kind: type[ast.AST]) -> tuple[str, ...]:
    """Names the fields that hold nodes, in the order in which Python runs them."""
    first = [name for name in ("generators", "iter", "value") if name in kind._fields]
    inner = (name for name in kind._fields if name not in _PLAIN_FIELDS)
    if kind in (ast.Name, ast.Constant, ast.MatchSingleton, ast.Global, ast.Nonlocal):
        return ()
    return ("generators", "key", "value") if kind is ast.DictComp else tuple(dict.fromkeys([*first, *inner]))


_FIELDS = {
    kind: _fields(kind) for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)
}


def mapped(node: Node, change: Callable[[Any], Any]) -> Node:
    """Gives the node with each child changed. A statement may become a list of them."""
    fields: dict[str, Any] = {}
    for field in _FIELDS[type(node)]:
        if type(old := getattr(node, field, None)) is list:
            new: Any = []
            for each in old:
                new += result if type(result := each and change(each)) is list else (result,)
        else:
            new = old and change(old)
        if new != old:
            fields[field] = new
    return changed(node, **fields) if fields else node


def replaced(node: Any, values: Mapping[str, ast.expr]) -> Any:
    if isinstance(node, ast.Name):
        return values.get(node.id, node)
    return mapped(node, lambda child: replaced(child, values))


_NAME_FIELDS: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.arg: "arg",
    **dict.fromkeys([ast.FunctionDef, ast.ClassDef, ast.MatchAs, ast.MatchStar, ast.ExceptHandler], "name"),
}


def name_in(node: ast.AST) -> str | None:
    """Gives the name that the node reads or binds."""
    return getattr(node, field) if (field := _NAME_FIELDS.get(type(node))) else None


def function_name(node: ast.AST) -> str:
    """Gives the last word of the function that a node calls, or "" if it is no call or calls the user's."""
    match node:
        case ast.Call(func=ast.Attribute(attr=name, ctx=context)) if context is not SAFE:
            return name
        case ast.Call(func=ast.Name(id=name)):
            return name.removesuffix(MARK)  # a helper has no serial number
    return ""


def is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)


def renamed(node: Node, rename: Callable[[str], str]) -> Node:
    return renamed_here(mapped(node, lambda child: renamed(child, rename)), rename)


def renamed_here(node: Node, rename: Callable[[str], str]) -> Node:
    if isinstance(node, ast.Global | ast.Nonlocal):
        return changed(node, names=[*map(rename, node.names)])
    if (name := name_in(node)) and (new := rename(name)) != name:
        return changed(node, **{_NAME_FIELDS[type(node)]: new})
    return node


def children(node: ast.AST) -> list[ast.AST]:
    """Lists the nodes directly inside one, in the order in which Python runs them."""
    if type(node) is ast.Dict:
        return [each for pair in zip(node.keys, node.values, strict=True) for each in pair if each]
    found: list[ast.AST] = []
    for field in _FIELDS[type(node)]:
        if inside := getattr(node, field, None):
            found += inside if type(inside) is list else (inside,)
    return found


def within(*nodes: ast.AST) -> list[ast.AST]:
    if len(nodes) == 1 and type(nodes[0]) is ast.FunctionDef:
        return _within_function(nodes[0])
    found, pending = [], list(nodes[::-1])
    while pending:
        found.append(node := pending.pop())
        if type(node) is not ast.Name:
            pending += children(node)[::-1]
    return found


@lru_cache(maxsize=4)  # each pass asks several things of one function
def _within_function(function: ast.FunctionDef) -> list[ast.AST]:
    return [function, *within(*children(function))]


def names_in(*nodes: ast.AST) -> list[str]:
    return [name for node in within(*nodes) if (name := name_in(node))]


def names_read(*nodes: ast.AST) -> list[str]:
    return [node.id for node in within(*nodes) if type(node) is ast.Name and type(node.ctx) is ast.Load]


def names_bound(*nodes: ast.AST) -> list[str]:
    return [name for node in within(*nodes) if (name := name_in(node)) and not is_read(node)]


def is_same(a: ast.AST, b: ast.AST) -> bool:
    return type(a) is type(b) and ast.dump(a) == ast.dump(b)


def is_alike(a: ast.AST, b: ast.AST) -> bool:
    """Tells whether two trees differ only in the names of the variables that they bind."""
    return type(a) is type(b) and (is_same(a, b) if type(a) is ast.Name else outline(a) == outline(b))


def outline(node: ast.AST) -> str:
    """Writes a tree with its own names numbered in order."""
    numbers = {name: f"_{index}" for index, name in enumerate(dict.fromkeys(names_bound(node)))}
    return ast.dump(renamed(node, lambda name: numbers.get(name, name)))
