"""These are the kinds of `Error` that a Python caller can tell apart."""

import reprlib
from typing import Any

from stlisp.diagnostics import Diagnostic, Error, Stage
from stlisp.machine.values import Data
from stlisp.search.progress import Report
from stlisp.types.show import show_type
from stlisp.types.terms import Kind, Type, Unknown, resolve

_STEPS_SHOWN = 12
_CLASSES = {Kind.NUM: "Int or Float", Kind.ORD: "of a type that can be compared"}


class WrongValueError(Error, TypeError):
    """A Python value, or a type hint, does not fit."""


class UndefinedError(Error, KeyError):
    """A session has no such name."""


class Shortfall(Error):
    """A search did not meet its requirements. Both of these are None if it scored no program."""

    best: Any = None  # its best program, as a `Function` that no name is bound to
    report: Report | None = None


class Failure(Error):
    """This is a value of stlisp's `Error` type on its way through Python.

    `kind` is its constructor. When a Python function lets one out, stlisp code can catch it with `try`, and
    in a search it only makes the candidate fail.
    """

    row: int | None = None  # the position of the row on which `Function.map` failed

    def __init__(self, text: str = "", kind: str = "Failure", *diagnostics: Diagnostic) -> None:
        super().__init__(*(diagnostics or [Diagnostic(Stage.RUN, f"{kind}: {text}" if text else kind)]))
        self.args = (text, kind, *diagnostics)
        self.text, self.kind = text, kind

    @classmethod
    def of(cls, error: Data, *diagnostics: Diagnostic) -> "Failure":
        return cls("".join(error.fields), error.variant.name, *diagnostics)


def wrong_value(message: str, hint: str = "") -> Error:
    return WrongValueError.at(Stage.TYPE, message, hint=hint)


def described(value: object) -> str:
    """Writes a value with its Python type, as in `str '1.5'`."""
    kind = type(value).__name__
    if shape := getattr(value, "shape", None):
        return f"{kind} of shape {shape}" + (f" and dtype {value.dtype}" if hasattr(value, "dtype") else "")
    try:
        shown = reprlib.repr(value)
    except ValueError:  # an int with too many digits
        return kind
    return shown if value is None or shown.lstrip("<").startswith(kind) else f"{kind} {shown}"


class ConversionError(Exception):
    """A value is not of a type. On the way out, each container adds the step that led to the value."""

    def __init__(self, wanted: Type, value: object, why: str = "") -> None:
        super().__init__(why)
        self.wanted, self.value, self.why = wanted, value, why
        self.steps: list[str] = []

    def inside(self, step: str) -> "ConversionError":
        self.steps.append(step)
        return self

    def blame(self, role: str, name: str, whole: Type) -> Error:
        """Makes the user's error. `role` says what the value is for, and `name` starts the path into it."""
        found, whole = described(self.value), resolve(whole)
        if isinstance(whole, Unknown) and whole.kind is Kind.ANY:
            return wrong_value(f"stlisp has no type for {role}, which is {found}")
        if self.steps:
            path = "".join(reversed(self.steps[-_STEPS_SHOWN:])) + "..." * (len(self.steps) > _STEPS_SHOWN)
            found = f"{name}{path} is {found}, not {show_type(self.wanted)}"
        else:
            found = f"it is {found}"
        wanted = _CLASSES[whole.kind] if isinstance(whole, Unknown) else show_type(whole)
        return wrong_value(f"{role} must be {wanted}, but {found}", self.why)
