"""Holds `for-all` and the failure of its checks, and what reads a gap in a column."""

import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from stlisp.export.python.runtime.errors import ERRORS, Failure
from stlisp.export.python.runtime.types import T

for_alls_running = 0


def for_all(check: Callable[[T], None], rows: Sequence[T], fewer: int) -> bool:
    """Tells whether no row fails a check. Inside another, it tries only the first few."""
    global for_alls_running
    is_inner = for_alls_running > 0
    for_alls_running += 1
    try:
        for row in rows[:fewer] if is_inner else rows:
            check(row)
    except ERRORS as error:
        if not is_inner:
            print(f"{type(error).__name__} for {row!r}: {error}", file=sys.stderr)
        return False
    finally:
        for_alls_running -= 1
    return True


def demand(holds: bool, why: str) -> bool:
    if not holds:
        raise Failure(why)
    return holds


def refute(texts: Sequence[str], wanted: bool) -> NoReturn:
    """Fails with the function and the values of the call that decided a check."""
    call = f"({' '.join(texts)})"
    raise Failure("assertion failed" + f": {call if wanted else f'(not {call})'}" * bool(texts))


def without_gap(cell: T | None) -> T | None:
    """Gives None for NaN, and for the NA and NaT of pandas."""
    return None if not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT") else cell
