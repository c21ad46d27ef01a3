"""Leaves out the rows of totals and subtotals that a spreadsheet puts among the data.

A row is suspect if its label says so and a number in it sums the rows above. It is skipped if that cannot be
chance. Otherwise the `:totals` option must say.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stlisp.data.numerals import floats, is_number
from stlisp.data.table import SEPARATOR, Column, DataError, Table, listed

_TOTALS = ("total", "totaal", "gesamt", "summe", "ergebnis", "итог", "合計", "合计")
_AVERAGES = ("average", "mean")
_WORDS = (*_TOTALS, *_AVERAGES, "sum")
_LABEL = re.compile(rf"(?:.*\W|sub|zwischen)?(?:{'|'.join(_WORDS)})(?:e?s?|ergebnis|о)(?:\W.*)?")  # noqa: RUF001
_STATED = re.compile(r"(?:.* |sub-?)?totals?:?")
_CELLS_TO_SAMPLE = 20
_ROUNDING = 1e-3
_FEWEST_BEYOND_CHANCE = 3  # different numbers that add up to the total
_MOST_GROUPS = 50  # that a subtotal of subtotals may cover


def without_totals(table: Table) -> Table:
    origin, count = table.whole.origin, len(table)
    if origin.reading.totals == "keep" or count < 3 or not (labels := _labels(table)):
        return table
    sums = next(filter(None, (_sums(amounts, labels) for amounts in _amounts(table, labels))), {})
    stated = {index for index, label in labels.items() if _STATED.fullmatch(label)}
    stands_out = len({labels[index] for index in stated}) == len(stated)
    suspects = sums.keys() | (stated if sums or (stands_out and stated & {0, count - 1}) else set())
    if stated and stands_out and not suspects:
        kept = listed(str(table.whole.rows[index]) for index in sorted(stated))
        origin.remarks.append(
            f"kept as data what is called a total in {origin.name} but is no sum: row {kept}"
        )
    if not suspects:
        return table
    rows = [table.whole.rows[index] for index in sorted(suspects)]
    is_sure = suspects == sums.keys() and _are_beyond_chance(table, sums, labels)
    if not is_sure and origin.reading.totals is None:
        skip, keep = (origin.reading.spelled("totals", choice) for choice in ("skip", "keep"))
        others = f", and so may {listed(map(str, rows[1:]))}" if rows[1:] else ""
        hint = f"add {skip} to leave such rows out, or {keep} if they are data"
        raise origin.error(rows[0], f"this may be a total of other rows{others}", hint)
    origin.skip(rows, "totals")
    return table.take([index for index in range(count) if index not in suspects])


def _labels(table: Table) -> dict[int, str]:
    """Finds the labels that suggest a total, by their rows' indexes. A last row may do so by having none."""
    labels: dict[int, str] = {}
    for column in table.columns.values():
        if _has_a_word(column.joined):
            texts = {text: text.strip().lower() for text in column.distinct}
            found = {text: label for text, label in texts.items() if _LABEL.fullmatch(label)}
            labels |= {index: found[text] for index, text in enumerate(column.texts) if text in found}
    for column in list(table.columns.values())[:1]:
        if column.joined.endswith(SEPARATOR) and SEPARATOR * 2 not in column.joined:
            labels.setdefault(len(table) - 1, "")
    return labels


def _has_a_word(text: str) -> bool:
    """Says whether a text has a word for a total. Seeking single letters first rules out numbers quickly."""
    lower = text.lower()
    return any(word[0] in lower and word[-1] in lower and word in lower for word in _WORDS)


def _amounts(table: Table, labels: dict[int, str]) -> Iterator[NDArray[np.float64]]:
    """Gives the numbers of each column that has them, with 0 for a gap."""
    for column in table.columns.values():
        if any(map(is_number, column.first(_CELLS_TO_SAMPLE))):
            with suppress(DataError):
                yield _numbers(column, labels)


def _numbers(column: Column, labels: dict[int, str]) -> NDArray[np.float64]:
    """Reads a column's numbers without settling its decimal mark, since a total is none of its values."""
    apart = replace(column, origin=replace(column.origin, decimal_marks={}))
    if apart.is_plain:
        return np.array(floats(apart))
    present = [index for index in apart.present() if index not in labels or is_number(apart.texts[index])]
    numbers = np.zeros(len(column.cells))
    numbers[present] = floats(apart.take(present)) if present else []
    return numbers


def _sums(amounts: NDArray[np.float64], labels: dict[int, str]) -> dict[int, NDArray[np.float64]]:
    """Finds the labelled rows whose amount sums or averages the rows above, each with those rows' amounts."""
    with np.errstate(all="ignore"):
        running = [0.0, *np.cumsum(amounts).tolist()]
    starts = [(0, 0.0, 0)]  # of groups: the index, and the sum and the count of the data before it
    found: dict[int, int] = {}
    totalled = 0.0
    for index, label in sorted(labels.items()):
        amount, total, count = float(amounts[index]), running[index] - totalled, index - len(found)
        is_average = label.endswith(_AVERAGES)
        for start, total_before, count_before in (*reversed(starts[-_MOST_GROUPS:]), starts[0]):
            size = count - count_before
            expected = (total - total_before) / (size if is_average and size else 1)
            if (
                amount
                and size >= (1 if _says_total(label) else 2)
                and math.isclose(expected, amount, rel_tol=_ROUNDING)
            ):
                found[index], totalled = start, totalled + amount
                starts.append((index + 1, total, count))
                break
    uses, fits = Counter(labels.values()), Counter(labels[index] for index in found)
    sums = {
        index: amounts[start:index]
        for index, start in found.items()
        if 2 * fits[labels[index]] > uses[labels[index]]
    }
    return sums if any(np.count_nonzero(parts) > 1 for parts in sums.values()) else {}


def _says_total(label: str) -> bool:
    return any(word in label for word in _TOTALS)


def _are_beyond_chance(table: Table, sums: dict[int, NDArray[np.float64]], labels: dict[int, str]) -> bool:
    """Says whether the sums are surely totals. `sum` is a common value, and 1 and 1 make 2 in any table."""
    if not all(_says_total(labels[index]) for index in sums):
        return False
    if any(len(np.unique(parts)) >= _FEWEST_BEYOND_CHANCE for parts in sums.values()):
        return True
    return any(not column.texts[max(sums)].strip() for column in table.columns.values())
