"""The end of a top-level form, when the questions that waited for it are answered."""

from stlisp.types.checker import Checker
from stlisp.types.fits import unfilled
from stlisp.types.terms import Type


def settle(checker: Checker) -> None:
    """What comes before generalisation."""
    checker.force_choices()
    for check in checker.last_checks:
        check()
    checker.name_dimensions()


def refuse_holes(checker: Checker) -> None:
    if checker.holes:
        raise unfilled(checker.holes, checker.namespace)


def close(checker: Checker, shown: Type | None = None) -> None:
    """What comes after generalisation."""
    checker.require_dimensions()
    checker.close(shown)
    checker.types.introduce = None  # which refers to the checker


def finish(checker: Checker, shown: Type | None = None) -> None:
    """Ends a form that is not generic."""
    settle(checker)
    refuse_holes(checker)
    close(checker, shown)
