"""Finds where putting operands into a meaning gives code that Ruff or mypy would fault.

Such a call stays a call, so `(nth 7 [0])` becomes `nth(7, [0])`, and not `[0][7]`.
"""

import ast
from collections.abc import Iterable

from stlisp.export.python.logic import Display, is_nan
from stlisp.export.python.syntax import is_same, literal, number_in, within

_BACKWARDS = ast.Slice(None, None, literal(-1))


def is_awkward(code: ast.expr, operands: Iterable[ast.expr]) -> bool:
    return any(map(_is_suspect, operands)) and any(map(_is_faulted, within(code)))


def _is_suspect(operand: ast.expr) -> bool:
    """Tells whether an operand may make a meaning awkward, which takes longer to find out."""
    is_text = isinstance(operand, ast.Constant) and isinstance(operand.value, str)
    return is_text or isinstance(operand, Display) or is_nan(operand) or is_reversal(operand)


def _is_faulted(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Lambda()) | ast.Call(ast.Attribute(attr="accumulate"), [_, ast.Lambda()]):
            return True
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()]):
            return isinstance(left, Display)
        case ast.Compare(left=left, comparators=others):
            return any(map(is_nan, (left, *others)))
        case ast.Call(func=ast.Name(id="sorted" | "reversed"), args=[items]):
            return is_reversal(items)
        case ast.Subscript(ast.List(elts=listed) | ast.Constant(value=str(listed)), index):
            return (at := number_in(index)) is not None and not -len(listed) <= at < len(listed)
    return False


def is_reversal(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and is_same(node.slice, _BACKWARDS)
