"""Turns the addresses at which a program failed into places in its source, and shows the input."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from stlisp.compiler.assembly import Inputs, Instruction, Routine
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Span, Stage
from stlisp.machine import instructions as op
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Pinned
from stlisp.types.terms import Parameter, Type, parts

LONGEST_ARGUMENT = 200
_CAUSES = {
    "Bad-List-Element": "there is no such item",
    "Too-Much-Time": "the step limit was reached",
    "Division-By-Zero": "the divisor is zero",
    "Inversion-Of-Singular-Matrix": "the matrix has no inverse",
    "Integer-Overflow": "the result does not fit in an Int",
    "Too-Much-Memory": "the data or the recursion outgrew the memory",
}


class _Place(NamedTuple):
    routine: Routine
    line: int
    span: Span


def explain(routines: Sequence[Routine], uncaught: UncaughtError) -> Error:
    """Makes the error at the innermost place in the user's own code, with the calls that led there."""
    calls: list[tuple[Span, str]] = []
    inside = ""
    for routine, _, span in filter(None, _places(routines, uncaught)):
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


def explain_with_input(compiler: Compiler, uncaught: UncaughtError) -> Error:
    """Explains an error, with the call that failed. That is read off the stack, so nothing may have run."""
    (diagnostic,) = explain(compiler.routines, uncaught).diagnostics
    with suppress(UncaughtError, Error):  # there may be no memory left to show it in
        diagnostic = replace(diagnostic, call=_failed_call(compiler, uncaught))
    return Error(diagnostic)


def _failed_call(compiler: Compiler, uncaught: UncaughtError) -> str:
    """Writes the outermost call of a learned function, or else the innermost of any of the user's."""
    places = _places(compiler.routines, uncaught)
    calls = [
        (depth, place.routine, inputs)
        for depth, place in enumerate(places)
        if place and (inputs := place.routine.inputs) and inputs.types
    ]
    if not calls:
        return ""
    depth, routine, inputs = next((call for call in reversed(calls) if call[-1].is_learned), calls[0])
    runtime, first = compiler.runtime, uncaught.frames[depth] + inputs.first
    types = _types_given(routine, inputs, places[depth + 1 :])
    values = [Pinned(runtime, runtime.stack_words[first + index]) for index in range(len(types))]
    shown = [
        "?" if _is_generic(type_) else compiler.show(type_, value.word, LONGEST_ARGUMENT)
        for type_, value in zip(types, values, strict=True)
    ]
    return f"({routine.name} {' '.join(shown)})" if set(shown) != {"?"} else ""


def _types_given(routine: Routine, inputs: Inputs, callers: Sequence[_Place | None]) -> tuple[Type, ...]:
    """Finds the types of a generic function's arguments, which only the call that made its frame tells."""
    for caller in [] if _may_hand_over_frame(routine) else callers:
        callee, types = caller.routine.generic_calls.get(caller.line, (None, ())) if caller else (None, ())
        if caller is None or callee is not routine.entry:
            break
        if caller.routine is not routine:  # a recursive call keeps its types
            return types
    return inputs.types


def _may_hand_over_frame(routine: Routine) -> bool:
    """Tells whether it makes a tail call to another function, which could call it back at other types."""
    return any(
        line.operation in (op.tail_call, op.tail_call_value) and line.operands[0] is not routine.entry
        for line in routine.lines
        if isinstance(line, Instruction)
    )


def _is_generic(type_: Type) -> bool:
    return any(isinstance(part, Parameter) for part in parts(type_))


def _places(routines: Sequence[Routine], uncaught: UncaughtError) -> list[_Place | None]:
    places = {address: _locate(routines, address) for address in set(uncaught.addresses)}
    return [places[address] for address in uncaught.addresses]


def routine_at(routines: Sequence[Routine], address: int) -> Routine | None:
    """Finds the last routine that starts at or before the address."""
    index = bisect_right(routines, address, key=lambda routine: routine.entry.address)
    return routines[index - 1] if index else None


def _locate(routines: Sequence[Routine], address: int) -> _Place | None:
    routine = routine_at(routines, address)
    line = routine.line_at(address) if routine else None
    return _Place(routine, *line) if routine and line else None
