"""Exports programs to Python, and runs them there."""

import io
import sys
import types
import warnings
from contextlib import redirect_stdout

from stlisp.export.python.layout import source_of
from stlisp.export.selection import Exportable, select
from stlisp.recursion import deep_recursion
from stlisp.syntax.reader import as_source

# A module that can catch these errors raises them exactly as the machine does.
EXACT = "(define (exact) (try 0 (Integer-Overflow 0) (Bad-List-Element 0)))"
ERRORS = {
    "IndexError": "Bad-List-Element",
    "TimeoutError": "Too-Much-Time",
    "ZeroDivisionError": "Division-By-Zero",
    "SingularMatrixError": "Inversion-Of-Singular-Matrix",
    "OverflowError": "Integer-Overflow",
    "Failure": "Failure",
}


def error_name(error):
    if isinstance(error, ValueError) and "empty" in str(error):  # from `min` or `max`
        return "Bad-List-Element"
    return ERRORS.get(type(error).__name__)


def exported(session, definitions):
    """Gives the module as it is before Ruff lays it out, which takes as long again."""
    with deep_recursion():
        return source_of(select(session.environment, session.compiler, definitions))


def module_text(session, text):
    """Exports what a text defines without running it, so that its variables are computed in Python."""
    session.check(as_source(text, "generated.stl"))
    return exported(session, [each for each in session.environment.defined if isinstance(each, Exportable)])


def loaded(text):
    sys.modules["exported_module"] = module = types.ModuleType("exported_module")  # dataclasses look for it
    exec(compile(text, "exported_module.py", "exec"), vars(module))
    return module


def outcome(function, *arguments):
    """Gives what a call prints, its result and its exception."""
    with redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(action="ignore"), deep_recursion():
        try:
            result, error = function(*arguments), None
        except Exception as raised:
            result, error = None, raised
    return output.getvalue(), result, error
