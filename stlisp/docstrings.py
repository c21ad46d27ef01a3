"""The docstrings that users read as help."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable
from functools import cache
from typing import Any


def help_text(function: Callable[..., Any]) -> str:
    """`python -OO` strips docstrings, so under it they are read from the source."""
    if sys.flags.optimize < 2:
        return inspect.cleandoc(function.__doc__ or "")
    return _docstrings_by_line(function.__code__.co_filename).get(function.__code__.co_firstlineno, "")


@cache
def _docstrings_by_line(path: str) -> dict[int, str]:
    """A function starts at its first decorator."""
    nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    return {
        (node.decorator_list[0] if node.decorator_list else node).lineno: ast.get_docstring(node) or ""
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }
