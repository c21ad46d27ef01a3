"""Fetches the docstrings that users read as help."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable
from functools import cache
from typing import Any


def help_text(function: Callable[..., Any]) -> str:
    """Returns a function's docstring. Under `python -OO`, which strips them, it reads the source."""
    if sys.flags.optimize < 2:
        return inspect.cleandoc(function.__doc__ or "")
    return _docstrings_by_line(function.__code__.co_filename).get(function.__code__.co_firstlineno, "")


@cache
def _docstrings_by_line(path: str) -> dict[int, str]:
    """Maps the first line of each function, which is that of its first decorator, to its docstring."""
    nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    return {
        (node.decorator_list[0] if node.decorator_list else node).lineno: ast.get_docstring(node) or ""
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }
