"""Makes the last changes to a function's expressions: it drops needless guards, and writes f-strings."""

import ast
from collections import Counter, defaultdict
from functools import reduce
from typing import Any

from stlisp.export.python.syntax import (
    Comprehension,
    changed,
    function_name,
    load,
    mapped,
    name_in,
    names_bound,
    parsed,
    within,
)

_TEXT_METHODS = {"isalpha", "isdecimal", "islower", "isspace", "isupper", "lower", "upper", "strip"}
_BULKY = ast.Lambda | Comprehension | ast.Dict | ast.Set | ast.IfExp | ast.JoinedStr


def polished(function: ast.FunctionDef, shared: set[str]) -> ast.FunctionDef:
    """`shared` holds the module's variables, which other functions may assign."""
    naturals = _naturals(function, shared)

    def polish(node: Any) -> Any:
        if isinstance(node, ast.JoinedStr):
            return node
        if len(pieces := _pieces(node)) > 1 and any(map(_is_text, pieces)):
            return _interpolated([*map(polish, pieces)])
        node = mapped(node, polish)
        if isinstance(node, ast.Lambda):
            return _by_name(node)
        match function_name(node), getattr(node, "args", None):
            case ("nonnegative", [n]) | ("max", [n, ast.Constant(value=0)]) if _is_natural(n, naturals):
                return n if len(node.args) == 1 or type(node.args[1].value) is int else node
            case "min" | "max" as name, [ast.Call(args=[_, _, *_]) as inner, last]:
                return changed(node, args=[*inner.args, last]) if function_name(inner) == name else node
            case "print", [text] if node.keywords:
                return _printed(node, text)
        return node

    result: ast.FunctionDef = polish(function)
    return result


def _by_name(function: ast.Lambda) -> ast.expr:
    """Writes `str.isalpha` for `lambda c: c.isalpha()`, and `list` for `lambda: []`."""
    match function.args.args, function.body:
        case [ast.arg(arg=name)], ast.Call(ast.Attribute(ast.Name(id=text)), []) as body if name == text:
            if function_name(body) in _TEXT_METHODS:
                return parsed(f"str.{function_name(body)}")
        case [], ast.List(elts=[]):
            return load("list")
        case [], ast.Dict(keys=[]):
            return load("dict")
    return function


def _naturals(function: ast.FunctionDef, shared: set[str]) -> set[str]:
    """Finds the variables that are never negative. Each counts as such until an assignment says not."""
    sources: defaultdict[str, list[ast.expr]] = defaultdict(list)
    for node in within(function):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                sources[name].append(value)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, value in zip(targets, values, strict=True):
                    sources[name_in(target) or ""].append(value)
            case ast.AugAssign(target=ast.Name(id=name), op=sign, value=value):
                sources[name].append(ast.BinOp(node.target, sign, value))
            case (
                ast.For(target=target, iter=ast.Call(args=arguments) as items)
                | ast.comprehension(target=target, iter=ast.Call(args=arguments) as items)
            ):
                if function_name(items) == "range" and len(arguments) < 3:
                    sources[name_in(target) or ""].append(arguments[0] if arguments[1:] else ast.Constant(0))
                elif function_name(items) == "enumerate" and isinstance(target, ast.Tuple):
                    sources[name_in(target.elts[0]) or ""].append(ast.Constant(0))
    bound = Counter(names_bound(function))
    naturals = {name for name, values in sources.items() if len(values) == bound[name]} - shared
    while wrong := {
        name for name in naturals if not all(_is_natural(each, naturals) for each in sources[name])
    }:
        naturals -= wrong
    return naturals


def _is_natural(node: ast.expr, naturals: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name in naturals
        case ast.BinOp(op=ast.Mod(), right=right):
            return _is_natural(right, naturals)
        case (
            ast.BinOp(left=a, op=ast.Add() | ast.Mult() | ast.FloorDiv(), right=b)
            | ast.IfExp(body=a, orelse=b)
        ):
            return _is_natural(a, naturals) and _is_natural(b, naturals)
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as arguments):
            return (all if name == "min" else any)(_is_natural(each, naturals) for each in arguments)
        case ast.Call(func=ast.Name(id="sum"), args=[ast.GeneratorExp(elt=item)]):
            return _is_natural(item, naturals)
        case ast.Constant(value=value):
            return type(value) is int  # a negative number has a sign before it
    return function_name(node) in ("len", "abs", "ord", "count")


def _pieces(node: ast.AST) -> list[Any]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [*_pieces(node.left), node.right]
    return [node]


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _interpolated(pieces: list[ast.expr]) -> ast.expr:
    """Joins texts with an f-string, if that is shorter and what goes in its braces is slight."""
    fields = [each for each in pieces if not _is_text(each)]
    is_slight = not any(_is_text(each) or isinstance(each, _BULKY) for each in within(*fields))
    if not is_slight or not fields or (len(pieces) == 2 and function_name(fields[0]) != "str"):
        return _sum(pieces)
    return ast.JoinedStr([each if _is_text(each) else _field(each) for each in pieces])


def _field(text: ast.expr) -> ast.expr:
    value = text.args[0] if isinstance(text, ast.Call) and function_name(text) == "str" else text
    return ast.FormattedValue(value, -1, None)


def _sum(pieces: list[ast.expr]) -> ast.expr:
    return reduce(lambda a, b: ast.BinOp(a, ast.Add(), b), pieces)


def _printed(node: ast.Call, text: ast.expr) -> ast.expr:
    """Leaves the last line break to `print`."""
    pieces = text.values if isinstance(text, ast.JoinedStr) else _pieces(text)
    match pieces:
        case [*others, ast.Constant(value=str(last))] if last.endswith("\n"):
            kept = [*others, *[ast.Constant(last[:-1])] * (last != "\n")]
            if isinstance(text, ast.JoinedStr):
                arguments = [kept[0].value if len(kept) == 1 else ast.JoinedStr(kept)]
            else:
                arguments = [_sum(kept)] if kept else []
            return changed(node, args=arguments, keywords=[])
    return node
