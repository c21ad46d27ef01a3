"""Reads the table, fills it in as many rounds as there are answers, and writes it."""

import sys
from contextlib import suppress
from dataclasses import replace
from itertools import compress, count

import numpy as np

from stlisp.data.csv_file import CsvFile
from stlisp.data.reading import Interface, Reading
from stlisp.data.rows import loading
from stlisp.data.table import SEPARATOR, Column, DataError, Packed
from stlisp.diagnostics import NOWHERE, Error, Stage
from stlisp.files import write_atomically
from stlisp.fill.dialogue import KEYS, Dialogue
from stlisp.fill.filling import Filling, fill, sources
from stlisp.fill.learning import Attempt, Task, learn
from stlisp.fill.options import Options
from stlisp.notices import remark
from stlisp.progress import display
from stlisp.saving.backups import write_program
from stlisp.search.confidence.columns import Columns
from stlisp.syntax.datum import Datum, form
from stlisp.syntax.printer import pretty


def fill_file(options: Options) -> None:
    try:
        with loading():
            # A row of totals is kept, since it has a cell to fill like any other.
            reading = Reading.of(Interface.COMMAND, options.reading | {":totals": "keep"})
            command = _Command(options, CsvFile(options.data, options.target, reading))
        command.run()
    except DataError as error:
        raise error.blaming() from None


def _trimmed(column: Column) -> Packed:
    return Packed(SEPARATOR.join(map(str.strip, column.cells)), len(column.cells))


def _serves(column: Column, examples: dict[int, str]) -> bool:
    """Says whether a column has a value in a row to fill. One that is yet to be filled itself has none."""
    is_full = len(examples) == len(column.cells)
    return any(is_full or row not in examples for row in compress(count(), map(str.strip, column.cells)))


def _task(options: Options, file: CsvFile) -> Task:
    table, target = file.table, file.target
    named = {column.name: column for column in map(table.column, options.sources)}
    if target.name in named:
        raise Error.at(Stage.USAGE, f"column {target.name} cannot be filled from itself")
    examples = {row: cell for row, cell in enumerate(map(str.strip, target.cells)) if cell}
    others = [each for each in table.columns.values() if each.name != target.name]
    if not (columns := list(named.values()) or [each for each in others if _serves(each, examples)]):
        raise DataError(f"{options.data} has nothing to fill {target.name} from")
    if not examples and not options.ask:
        cause = f"column {target.name} of {options.data} is empty, so there are no examples"
        raise DataError(cause, "fill in a few of its cells, or add --ask")
    cells = Columns(list(map(_trimmed, columns)), np.arange(len(table)))
    names = [each.name for each in columns]
    return Task(target.name, names, cells, examples, options.search, has_spare_columns=not named)


class _Command:
    def __init__(self, options: Options, file: CsvFile) -> None:
        self._options, self._file, self._task = options, file, _task(options, file)
        self._dialogue = Dialogue(self._task, file.target)
        self._answers: dict[int, str] = {}
        self._asked: set[int] = set()

    def run(self) -> None:
        for note in self._file.target.origin.notes:
            remark(f"note: {note}")
        try:
            found, filling = self._conversation() if self._options.ask else self._round()
        except (DataError, Error, KeyboardInterrupt):
            if self._answers:
                self._write({})
                remark("wrote the table with your answers, and nothing more")
            raise
        self._write(filling.cells)
        scope, places = found.search.problem.form.scope, sources(self._task, found)
        body = scope.to_public(found.search.keep().body)
        remark("\n".join(self._dialogue.report(filling, places, body)))
        if path := self._options.program:
            text = pretty(form("define", *self._task.header(places), body)) + "\n"
            if backup := write_program(path, text, [scope.function.name], NOWHERE):
                remark(f"what {path} held is in {backup}")

    def _round(self, previous: Datum | None = None) -> tuple[Attempt, Filling]:
        task = replace(self._task, examples={**self._task.examples, **self._answers}, previous=previous)
        if clash := task.contradiction():
            raise self._dialogue.contradiction(task, *clash)
        found = learn(task, display())
        slip = found.slip and self._dialogue.slip(task, found.slip)
        if found.misses:
            raise slip or self._dialogue.shortfall(task, found)
        if slip:
            remark(f"warning: {slip.with_hint}")
        with loading():
            return found, fill(task, found, self._file.can_hold)

    def _conversation(self) -> tuple[Attempt, Filling]:
        remark(KEYS)
        if not self._task.examples and not self._ask(dict.fromkeys(range(len(self._task.columns))), ()):
            raise DataError(f"no cell of {self._task.target} was given, so there are no examples")
        found, filling = self._round()
        while self._ask(filling.questions, sources(self._task, found)):
            found, filling = self._round(found.best.body)
        return found, filling

    def _ask(self, questions: dict[int, str | None], places: list[int] | tuple[()]) -> bool:
        """Puts the questions that are new until one is answered, and says whether one was."""
        with suppress(EOFError):
            for row, guess in questions.items():
                if row not in self._asked and (answer := self._answer(row, guess, places)) is not None:
                    self._answers[row] = answer
                    return True
        return False

    def _answer(self, row: int, guess: str | None, places: list[int] | tuple[()]) -> str | None:
        self._asked.add(row)
        while (answer := self._dialogue.answer(row, guess, places)) and not self._file.can_hold(answer):
            remark("the file's encoding or quoting has no way to write that")
        return answer

    def _write(self, cells: dict[int, str]) -> None:
        numbers, every = self._file.target.rows, cells | self._answers
        with loading():
            content = self._file.with_cells(
                dict(zip(map(numbers.__getitem__, every), every.values(), strict=True))
            )
        if self._options.output:
            write_atomically(self._options.output, content)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()
