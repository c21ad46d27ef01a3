"""Finds the dates in the arguments: texts that patterns read, counts from an epoch, and fields."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import combinations, islice, permutations, product

from stlisp.search.transform.date_patterns import is_plain, readings
from stlisp.search.transform.operations import Column, Name
from stlisp.search.transform.pool import Node, Pool, cheapest
from stlisp.types.terms import INT, STRING

TEXTS_READ, TEXTS_PARSED, DATES_KEPT, DATES_COMPARED = 150, 5, 8, 3
PATTERNS_TRIED, MOST_FORMS, MOST_COVERS = 15, 5, 4
DEFAULT_DAY = date(2000, 1, 1)  # which `parse-date` gives to a time

# Programs count from these days, in these units, when the count is within these bounds.
_EPOCHS = (
    ("1970-01-01", Name("Seconds"), 1e8, 1e10),
    ("1970-01-01", Name("Milliseconds"), 1e11, 1e13),
    ("1899-12-30", Name("Days"), 1e4, 1e5),
)
_FIELDS = "year", "quarter", "month", "day", "weekday", "week", "day-of-year"


def has_time(dates: Column) -> bool:
    return any(each and each.time() != time() for each in dates)


def has_day(dates: Column) -> bool:
    return any(each and each.date() != DEFAULT_DAY for each in dates)


def _within(number: Node, least: float, below: float) -> bool:
    return all(least <= value < below for value in number.values if value is not None)


def _repeats(text: Node, other: Node) -> bool:
    """Says whether a text has no date but a part of one that the other plainly is."""
    for own, whole in zip(text.values, other.values, strict=True):
        parts = [set(each.fields.values()) for each in readings(own or "")]
        wholes = [
            set(each.fields.values())
            for each in readings(whole or "")
            if each.is_plain and not each.other_words
        ]
        if parts and not any(part <= each for part, each in product(parts, wholes)):
            return False
    return True


def _parsing(patterns: int) -> str:
    """Writes the template that tries so many patterns."""
    template = "(parse-date $ ?)"
    for _ in range(1, patterns):
        template = f"(or-else (parse-date $ ?) {template})"
    return f"(unwrap {template})"


def _skeleton(pattern: str) -> str:
    return re.sub("%[dmy]", "%", pattern)


def _covers(read: dict[str, set[int]], rows: set[int], chosen: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Gives sets of patterns that read the rows between them, greedily.

    No two of a set differ only in the order of their fields, for one of those would then be a guess.
    """
    taken = set(map(_skeleton, chosen))
    gains = {each: read[each] & rows for each in read if read[each] & rows and _skeleton(each) not in taken}
    if not gains or len(chosen) == MOST_FORMS:
        yield from [chosen] if chosen else []
        return
    widest, rivals = max(gains.values(), key=len), dict[str, str]()
    for pattern in (each for each in gains if gains[each] == widest):
        rivals.setdefault(pattern.replace("%B", "%b"), pattern)  # since either reads both
    for pattern in rivals.values():
        yield from _covers(read, rows - widest, (*chosen, pattern))


class Dates:
    """`read` has the nodes. Without `is_eager`, an argument or a result must look like a date at sight."""

    def __init__(self, pool: Pool, is_eager: bool) -> None:
        self._pool, self._type = pool, pool.operation.date_type
        self.are_plain = any(any(map(is_plain, text.values)) for text in pool.arguments_of(STRING))
        if is_eager or any(isinstance(each, datetime) or is_plain(each) for each in pool.results):
            self._from_numbers()
        for text in self._texts(is_eager):
            self._parse(text)
        self.read = pool.of(self._type)[:DATES_KEPT]

    def numbers(self, units: list[Name]) -> Iterator[Node]:
        """Makes the fields of the dates, and the differences between them."""
        make, by_source = self._pool.make, dict[object, Node]()
        for node in self.read:
            by_source.setdefault(node.best.operands[:1] or node, node)
        for node in self.read[:2]:
            for field in (*_FIELDS * has_day(node.values), *("hour", "minute") * has_time(node.values)):
                yield make(f"(date-{field} ?)", INT, node)
        for (start, end), unit in product(permutations(islice(by_source.values(), DATES_COMPARED), 2), units):
            yield make("(date-difference $ ? ?)", INT, unit, start, end)

    def _parts(self) -> Iterator[Node]:
        """Gives the texts that stand as they are in the arguments, and a day joined to a time."""
        pool, texts = self._pool, self._pool.arguments_of(STRING)
        cells = ["\n".join(each.values[row] for each in texts) for row in pool.rows]
        for node in cheapest(pool.of(STRING), TEXTS_READ):
            if all(text in cell for text, cell in zip(node.values, cells, strict=True) if text):
                yield node
        dated = [each for each in texts if readings(each.values[0])]
        for first, second in combinations(dated[:DATES_COMPARED], 2):
            yield pool.make("(concat ? $ ?)", STRING, " ", first, second)

    def _texts(self, is_eager: bool) -> list[Node]:
        """Chooses the texts that are dates on most rows, with most fields."""
        ranks: dict[Node, tuple[int, int]] = {}
        for node in self._parts():
            found = list(filter(None, map(readings, filter(None, node.values))))
            if any(each.is_plain or is_eager for row in found for each in row):
                fields = sum(max(len(each.fields) - 2 * each.other_words for each in row) for row in found)
                ranks[node] = -len(found), -fields
        chosen = [each for each in self._pool.arguments if each in ranks][:TEXTS_PARSED]
        for node in sorted(ranks, key=ranks.__getitem__):
            if len(chosen) < TEXTS_PARSED and not any(
                node is each or _repeats(node, each) for each in chosen
            ):
                chosen.append(node)
        return chosen

    def _parse(self, text: Node) -> None:
        pool, suggested = self._pool, [each for value in text.values for each in readings(value or "")]
        counts, read = Counter(each.pattern for each in suggested), {}
        wordy = {each.pattern for each in suggested if each.other_words}
        for pattern, times in counts.most_common(PATTERNS_TRIED):
            if pattern not in wordy or times >= min(2, len(pool.rows)):
                dates = pool.operation(_parsing(1), self._type, pattern).apply(text.values)
                read[pattern] = {row for row in pool.rows if dates[row]}
        for cover in islice(_covers(read, set(pool.rows), ()), MOST_COVERS):
            pool.make(_parsing(len(cover)), self._type, *cover, *[text] * len(cover))
        if {pattern[:8] for pattern in counts if "%Y" in pattern} == {"%Y-%m-%d"}:
            pool.make("(date ?)", self._type, text)
        pool.spend(len(read))

    def _from_numbers(self) -> None:
        pool, numbers = self._pool, self._pool.arguments_of(INT)
        for text in pool.arguments_of(STRING):
            if any(value.strip().isdecimal() for value in text.values):
                numbers.append(pool.make("(unwrap (parse-int ?))", INT, text))
        for number, (epoch, unit, least, below) in product(numbers, _EPOCHS):
            if _within(number, least, below):
                pool.make("(date-add ? $ (date $))", self._type, unit, epoch, number)
        years, months, days = (
            [each for each in numbers if _within(each, *bounds)][:DATES_COMPARED]
            for bounds in ((1000, 3000), (1, 13), (1, 32))
        )
        for year, month, day in product(years, months, days):
            if day is not month:
                pool.make("(make-date ? ? ?)", self._type, year, month, day)
        for year, month in product(years, months):
            pool.make("(make-date ? ? $)", self._type, 1, year, month)
        for month in () if years else months:
            pool.make("(make-date $ ? $)", self._type, DEFAULT_DAY.year, 1, month)
