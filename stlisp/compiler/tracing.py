"""Turns the addresses at which a program failed into places in its source."""

from bisect import bisect_right
from collections.abc import Sequence

from stlisp.compiler.assembly import Routine
from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Span, Stage
from stlisp.machine.runtime import UncaughtError

_CAUSES = {
    "Bad-List-Element": "there is no such item",
    "Too-Much-Time": "the step limit was reached",
    "Division-By-Zero": "the divisor is zero",
    "Inversion-Of-Singular-Matrix": "the matrix has no inverse",
    "Integer-Overflow": "the result does not fit in an Int",
    "Too-Much-Memory": "the data or the recursion outgrew the memory",
}


def explain(routines: Sequence[Routine], uncaught: UncaughtError) -> Error:
    """The error at the innermost place in the user's own code, with the calls that led there."""
    calls: list[tuple[Span, str]] = []
    inside = ""
    places = {address: _locate(routines, address) for address in set(uncaught.addresses)}
    for routine, span in filter(None, map(places.get, uncaught.addresses)):
        if not routine.in_library:
            calls.append((span, routine.name))
        elif not calls:
            inside = routine.name
    kind = uncaught.error.variant.name
    diagnostic = Diagnostic(
        Stage.RUN,
        f"{kind}: {_CAUSES.get(kind) or uncaught.error.fields[0]}",
        calls[0][0] if calls else NOWHERE,
        label=f"raised inside `{inside}`" if inside else "",
        calls=tuple(calls) if len(calls) > 1 else (),
    )
    return Error(diagnostic)


def routine_at(routines: Sequence[Routine], address: int) -> Routine | None:
    """Finds the last routine that starts at or before the address."""
    index = bisect_right(routines, address, key=lambda routine: routine.entry.address)
    return routines[index - 1] if index else None


def _locate(routines: Sequence[Routine], address: int) -> tuple[Routine, Span] | None:
    routine = routine_at(routines, address)
    span = routine.span_at(address) if routine else None
    return (routine, span) if routine and span else None
