"""Saves a session with each learned function as a pinned `evolve`, so that its specification is not lost.

One that would search again on loading is written as a `define`, and its `evolve` goes into a comment.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from textwrap import indent

from stlisp.diagnostics import NOWHERE, Error, Source, Span
from stlisp.machine.values import Value
from stlisp.saving.backups import write_program
from stlisp.saving.repeatability import is_pure
from stlisp.search.pins import Pin
from stlisp.search.problem import Problem, Raises, Row
from stlisp.search.problem.from_form import beside
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import is_word
from stlisp.syntax.printer import pretty
from stlisp.syntax.reader import read, read_text
from stlisp.types.evolve import check_further_rows
from stlisp.types.options import PINNING, READING_OPTIONS
from stlisp.types.program_text import source_of
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import ERROR, Type
from stlisp.types.tree import Function

_MISPLACED = "would not check at its place in the file"


def save(session: Session, path: Path, remark: Callable[[str], None]) -> Path | None:
    """Gives any backup that it made."""
    program = session.program_for(path)
    pins = {each: pin for each, pin in (session.pins or {}).items() if each in program.meanings}
    writers = {function: _Writer(session, function, pin, path) for function, pin in pins.items()}
    obstacles = {function: each.obstacle for function, each in writers.items() if each.obstacle}
    pinned = {function: each.pinned for function, each in writers.items() if not each.obstacle}
    try:
        fuller = session.program_for(path, pinned=pinned)
        Session().check(Source(str(path), fuller.text()))
        program = fuller
    except Error:  # as when an earlier variable has come to hold a learned function
        obstacles |= dict.fromkeys(pinned, _MISPLACED)
    text = program.text()
    for function, obstacle in obstacles.items():
        comment = f"{function.name} came from this, which {obstacle}:\n{pretty(writers[function].unpinned)}"
        text += "\n" + indent(comment, "; ") + "\n"
        remark(f"the evolve of {function.name} {obstacle}, so it is saved as a comment, beside a define")
    return write_program(path, text, program.names(), NOWHERE)


class _Writer:
    """Writes a function's `evolve` with its present examples, for a file at `path`."""

    def __init__(self, session: Session, function: Function, pin: Pin, path: Path) -> None:
        self._session, self._function, self._pin, self._form = session, function, pin, pin.form
        self._options = {name: value for name, value in pin.form.options.items() if name not in PINNING}
        self._uses = dict(pin.form.uses)
        self.obstacle = "fell short" if pin.falls_short else ""
        rows = {":examples": pin.form.examples, ":data": pin.form.data, ":inputs": pin.form.inputs}
        if pin.corrected:
            del rows[":examples"]
            self._correct(pin.corrected, has_other_file=any(each and each.path for each in rows.values()))
        evaluated = [each for each in pin.form.values.values() if not isinstance(each, str)]
        evaluated += [batch.expression for each in rows.values() if each for batch in each.batches]
        if not all(is_pure(each, (), trusts_variables=True) for each in evaluated):
            self.obstacle = "may give other rows each time"
        for name in (name for name, each in rows.items() if each and each.path):
            self._move_path(name, path.parent)

    @property
    def unpinned(self) -> Form:
        header = items_of(source_of(self._function))[1:-1]
        return form("evolve", *header, *(part for option in self._options.items() for part in option))

    @property
    def pinned(self) -> Function:
        """Gives a copy of the function that has the pinned form as its source."""
        function, digest = self._function, self._pin.digest
        checked = (":checked", Literal(digest)) if digest else ()
        body, keyword = items_of(source_of(function))[-1], Symbol("evolve")
        source = form(keyword, *self.unpinned.items[1:], ":learned", body, *checked)
        uses = {name: function if used is self._form.function else used for name, used in self._uses.items()}
        return replace(
            function, source=source, uses=uses | function.uses | {keyword: SPECIAL_FORMS["evolve"]}
        )

    def _move_path(self, option: str, folder: Path) -> None:
        """A data file's path is relative to the program that names it."""
        match self._options[option]:
            case Literal(str(written), span) if written != "-":
                if not os.path.isabs(written):
                    ends = beside(span, written).parent, folder
                    way = os.path.relpath(*map(os.path.realpath, ends))
                    self._options[option] = Literal(Path(way, Path(written).name).as_posix())
            case _:
                self.obstacle = "has no fixed path for its rows"

    def _correct(self, problem: Problem, has_other_file: bool) -> None:
        outdated = (":checkpoint", ":target", *(() if has_other_file else READING_OPTIONS))
        self._options = {name: value for name, value in self._options.items() if name not in outdated}
        try:
            placed = zip(problem.examples, problem.places, strict=True)
            rows = Brackets(tuple(_written(place) or self._shown(problem, row) for row, place in placed))
            self._options[":examples"] = rows
            with self._form.scope.recording() as uses:
                check_further_rows(self._form, rows)
            self._uses |= uses
        except Error:
            self.obstacle = "has examples that cannot be written out"

    def _shown(self, problem: Problem, row: Row) -> Datum:
        *types, result = problem.types_of(row)
        arguments = map(self._value, types, row.arguments)
        if isinstance(row.result, Raises):
            return form(*arguments, "=>", form("raise", self._value(ERROR, row.result.error)))
        return form(*arguments, "=>", self._value(result, row.result))

    def _value(self, type_: Type, value: Value) -> Datum:
        compiler = self._session.compiler
        return read_text(compiler.show(type_, compiler.runtime.encode(type_, value)))[0]


def _written(place: Span | str | None) -> Datum | None:
    """Gives an example as it was typed, unless it came from a file, an expression or a macro."""
    row = read(place.source, place.start, place.end)[0] if isinstance(place, Span) else None
    return row if row and any(is_word(each, "=>") for each in items_of(row)[-2:-1]) else None
