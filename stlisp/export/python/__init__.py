"""Writes definitions as a typed Python module that needs only the standard library, and NumPy for matrices.

    module        each definition, and each copy of a generic one, when it is first named
      statements  a typed tree to Python's, with `expressions`, `patterns`, `classes` and the `library`
      idioms      expressions as a person would write them, wherever `effects` allows
      tidying     the same for statements; then `appending`, `polishing` and `closures`
    layout        what is reached, in order, with `naming` and the `helpers` of `runtime`

Code is built as syntax trees, so no name or text of the user's can become code. Ruff lays out the lines.
"""

import subprocess

from ruff import find_ruff_bin

from stlisp.diagnostics import Error, Stage
from stlisp.export.python.layout import source_of
from stlisp.export.selection import Selection

# These change only how the code is written: the order of imports, and `a < b and b < c` to `a < b < c`.
RUFF_PASSES = (
    (
        "check",
        "--isolated",
        "--no-cache",
        "--quiet",
        "--fix-only",
        "--target-version=py311",
        "--select=I001,PLR1716",
    ),
    ("format", "--isolated", "--no-cache", "--quiet", "--target-version=py311"),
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
    for arguments in RUFF_PASSES:
        command = [find_ruff_bin(), *arguments, "-"]
        text = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode()
    return text
