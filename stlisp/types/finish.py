"""Ends the checking of a top-level form, by answering the questions that waited for it."""

from stlisp.types.checker import Checker
from stlisp.types.fits import unfilled
from stlisp.types.terms import Type


def settle(checker: Checker) -> None:
    """Answers the questions that must be settled before generalisation."""
    checker.force_choices()
    for check in checker.last_checks:
        check()
    checker.name_dimensions()


def refuse_holes(checker: Checker) -> None:
    if checker.holes:
        raise unfilled(checker.holes, checker.namespace)


def close(checker: Checker, shown: Type | None = None) -> None:
    """Makes the checks that must wait until after generalisation."""
    checker.require_dimensions()
    checker.close(shown)
    checker.types.introduce = None  # which refers to the checker


def finish(checker: Checker, shown: Type | None = None) -> None:
    """Ends a form that is not generic."""
    settle(checker)
    refuse_holes(checker)
    close(checker, shown)
