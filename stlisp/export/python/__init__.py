"""Writes definitions as a typed Python module that needs only the standard library, and NumPy for matrices.

    module        each definition, and each copy of a generic one, when it is first named
      statements  a typed tree to Python's, with `expressions`, `patterns`, `classes` and the `library`
      idioms      expressions as a person would write them, wherever `effects` allows, with `logic`
      tidying     the same for statements; then `appending`, `polishing` and `closures`
      data_files  what `read-data` and `write-data` derive from types; `properties` does so for `for-all`
    layout        what is reached, in order, with `naming` and the `helpers` of `runtime`

Code is built as syntax trees, so no name or text of the user's can become code. Ruff lays out the lines.
"""

import subprocess

from stlisp.background import child_environment, python_running
from stlisp.diagnostics import Error, Stage
from stlisp.export.python.layout import source_of
from stlisp.export.selection import Selection

_RUFF = python_running("ruff")
_ALONE = ("--isolated", "--no-cache", "--quiet", "--target-version=py311")
# These change only how the code is written: imports in order, `a < b < c`, and no doubled brackets.
RUFF_PASSES = (
    (*_RUFF, "check", *_ALONE, "--fix-only", "--select=I001,PLR1716,UP034"),
    (*_RUFF, "format", *_ALONE),
)


def write(selection: Selection, target: str) -> str:
    text = source_of(selection)
    try:
        compile(text, "<exported>", "exec", dont_inherit=True)
    except (SyntaxError, MemoryError) as error:
        message = (
            f"this is nested more deeply than Python allows: {getattr(error, 'msg', 'its parser gives up')}"
        )
        raise Error.at(Stage.USAGE, message, hint="move inner parts into functions of their own") from None
    # The user's settings are for their own runs of Ruff. One of them names a file that it would overwrite.
    environment = {name: value for name, value in child_environment().items() if not name.startswith("RUFF_")}
    for command in RUFF_PASSES:
        text = subprocess.check_output([*command, "-"], input=text, encoding="utf-8", env=environment)
    return text
