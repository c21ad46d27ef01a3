"""Words what `fill` says of a table's rows, and asks for cells."""

import sys
from collections.abc import Iterator, Sequence
from textwrap import indent

import numpy as np

from stlisp.data.table import Column, DataError, listed, quoted
from stlisp.fill.filling import Filling
from stlisp.fill.learning import Attempt, Slip, Task
from stlisp.notices import remark
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import literal_text, pretty

SKIP, EMPTY = "?", '""'
KEYS = f"Type each cell. Enter takes the one in brackets, {SKIP} skips, {EMPTY} is empty, and Ctrl-D ends."
LONGEST_SHOWN, MISSES_SHOWN = 200, 3


def _shown(text: str) -> str:
    return literal_text(text[:LONGEST_SHOWN] + "..." * (len(text) > LONGEST_SHOWN))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Dialogue:
    def __init__(self, task: Task, target: Column) -> None:
        self._task, self._target = task, target

    def described(self, rows: Sequence[int], places: Sequence[int]) -> list[str]:
        """Gives each row's number, and its cells in these columns, or else in all."""
        taken, names = self._task.columns.take(np.array(rows, np.intp)), self._task.names
        columns = [
            [f"{names[at]} {_shown(cell)}" for cell in taken.column(at)] for at in places or range(len(names))
        ]
        return [
            f"row {self._target.rows[row]}: {listed(cells)}"
            for row, *cells in zip(rows, *columns, strict=True)
        ]

    def answer(self, row: int, guess: str | None, places: Sequence[int]) -> str | None:
        """Asks for a cell, and gives None if it is skipped. Raises `EOFError` at the end of the input."""
        remark(self.described([row], places)[0])
        print(
            f"{self._task.target}{f' [{_shown(guess)}]' if guess else ''}: ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        line = ""
        try:
            line = sys.stdin.readline() if sys.stdin else ""
        finally:
            if not line or not sys.stdin.isatty():  # then nothing has ended the prompt's line
                remark(line.strip())
        if not line:
            raise EOFError
        return {SKIP: None, EMPTY: "", "": guess or None}.get(line.strip(), line.strip())

    def report(self, filling: Filling, places: Sequence[int], body: Datum) -> Iterator[str]:
        filled, names = sum(map(bool, filling.cells.values())), listed(self._task.names[at] for at in places)
        causes = {
            "doubtful": len(filling.doubtful),
            "on which the function fails": len(filling.failing),
            "with nothing to fill from": len(filling.blank),
            "whose result is empty": len(filling.cells) - filled,
        }
        origin = f" from {names}" * bool(names)
        yield f"filled {_count(filled, 'cell')} of {self._task.target}{origin} by"
        yield indent(pretty(body), "  ")
        if left := [f"{count:,} {cause}" for cause, count in causes.items() if count]:
            yield f"left {sum(causes.values()):,} empty: {', '.join(left)}"
        if questions := filling.questions:
            yield f"to settle most, fill in {'these rows' if len(questions) > 1 else 'this row'}:"
            for line, guess in zip(self.described([*questions], places), questions.values(), strict=True):
                yield f"  {line}" + (f" (perhaps {_shown(guess)})" if guess else "")

    def slip(self, task: Task, slip: Slip) -> DataError:
        row, expected, _ = slip
        typed, others = _shown(task.examples[row]), len(task.examples) - 1
        cause = f"{typed} may be a slip, since the other {others:,} examples imply {_shown(expected)}"
        skipping = self._target.origin.skipping(self._target.rows[row])
        return self._target.error(row, cause, f"mend it, or if it is an exception, add {skipping}")

    def contradiction(self, task: Task, first: int, second: int) -> DataError:
        other = f"row {self._target.rows[first]} has {quoted(task.examples[first])}"
        cause = f"it is {quoted(task.examples[second])}, but {other} for the same {listed(task.names)}"
        return self._target.error(second, cause, "mend one of them")

    def shortfall(self, task: Task, found: Attempt) -> DataError:
        lines = [f"the nearest one misses {len(found.misses):,} of them"]
        for row, given in list(found.misses.items())[:MISSES_SHOWN]:
            gives = "fails" if given is None else f"gives {_shown(given)}"
            lines.append(f"in row {self._target.rows[row]} it {gives}, not {_shown(task.examples[row])}")
        lines.append("name the columns to use with --from, allow more --seconds, or fill a simpler one first")
        examples = f"{_count(len(task.examples), 'example')} of {task.target}"
        cause = f"no function of {listed(task.names)} was found that fits the {examples}"
        return DataError(cause, "\n".join(lines))
