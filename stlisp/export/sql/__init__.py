"""Writes functions as DuckDB's macros or PostgreSQL's functions. See `docs/reference/export-sql.md`.

`routines.py` makes each function, by way of `translator.py`. The `.stl` files restate the library for SQL.
"""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Stage
from stlisp.export.selection import Selection
from stlisp.export.sql.dialects import DIALECTS, Routine
from stlisp.export.sql.nodes import ROUTINE
from stlisp.export.sql.routines import Module
from stlisp.export.sql.values import RefusedError
from stlisp.types.references import named_by_source
from stlisp.types.tree import Function


def write(selection: Selection, target: str) -> str:
    module = Module(selection, DIALECTS[target])
    exported: list[Routine] = []
    accepted: list[str] = []
    refused: list[tuple[Function, RefusedError]] = []
    for function in _functions(selection):
        try:
            exported += module.export(function)
            accepted.append(function.name)
        except RefusedError as refusal:
            if selection.is_named or refusal.span is not NOWHERE or not _is_called(function, selection):
                refused.append((function, refusal))
    if refused:
        hint = f"name those that can be exported: {' '.join(accepted)}" if accepted else ""
        raise Error(*_diagnostics(refused, module.dialect.title, hint))
    return "\n\n".join(_definitions(module, exported)) + "\n"


def _functions(selection: Selection) -> list[Function]:
    functions = [each for each in selection.wanted if isinstance(each, Function)]
    if selection.is_named and (others := [each for each in selection.wanted if each not in functions]):
        raise Error.at(Stage.USAGE, f"only functions are exported to SQL, and {others[0].name} is not one")
    if not functions:
        raise Error.at(Stage.USAGE, "no function has been defined, so there is nothing to export to SQL")
    return functions


def _is_called(function: Function, selection: Selection) -> bool:
    """A function whose types SQL lacks is written out inside its callers, so it is not missed."""
    callers = [each for each in selection.definitions if isinstance(each, Function) and each is not function]
    return any(function in named_by_source(each) for each in callers)


def _diagnostics(
    refused: Sequence[tuple[Function, RefusedError]], title: str, hint: str
) -> Iterator[Diagnostic]:
    for function, refusal in refused:
        message = f"{function.name} cannot be exported to {title}: {refusal.reason}"
        span = function.span if refusal.span is NOWHERE else refusal.span
        yield Diagnostic(Stage.USAGE, message, span, hint=hint if function is refused[-1][0] else "")


def _definitions(module: Module, exported: Sequence[Routine]) -> list[str]:
    """Gives the helpers that are called, and then the user's functions."""
    needed, dialect = {each.name for each in exported}, module.dialect
    for routine in reversed(module.routines.values()):
        if routine.name in needed:
            needed |= {call.meta.get(ROUTINE, call.name) for call in routine.body.find_all(exp.Anonymous)}
    routines = sorted(
        (each for each in module.routines.values() if each.name in needed),
        key=lambda each: not each.is_helper,
    )
    return [
        *(text for name, text in dialect.preamble.items() if name in needed),
        *map(dialect.definition, routines),
    ]
