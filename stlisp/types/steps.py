"""Defines what a checked text asks the session to do."""

from dataclasses import dataclass

from stlisp.diagnostics import Span
from stlisp.types.tree import Expression, Variable


@dataclass(frozen=True)
class Evaluate:
    """This step evaluates a top-level expression."""

    expression: Expression


@dataclass(frozen=True)
class Initialise:
    """This step gives a variable its value, for `(define name value)`."""

    variable: Variable


@dataclass(frozen=True)
class Test:
    """A test is no step of the text. Only `stlisp test` evaluates it, after them all."""

    title: str
    span: Span
    expression: Expression
