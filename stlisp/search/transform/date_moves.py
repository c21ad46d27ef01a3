"""Inverts the roundings and shifts that turn the dates of the arguments into those that the results show."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import NamedTuple

from stlisp.search.transform.date_patterns import Fields, sightings
from stlisp.search.transform.dates import has_day, has_time
from stlisp.search.transform.operations import Name
from stlisp.search.transform.pool import Node, Pool, Rows, cheapest

DATES_MOVED, MOVES_KEPT, MOVES_ALIKE = 3, 10, 2
LARGEST_SHIFT = 1000  # in its own unit
DAY, SHORTEST_MONTH = 86_400, 28


class Shift(NamedTuple):
    months: int = 0
    seconds: int = 0


UNITS = {
    Name("Years"): Shift(months=12),
    Name("Months"): Shift(months=1),
    Name("Days"): Shift(seconds=DAY),
    Name("Weeks"): Shift(seconds=7 * DAY),
    Name("Hours"): Shift(seconds=3600),
    Name("Minutes"): Shift(seconds=60),
    Name("Seconds"): Shift(seconds=1),
}
_MODES = Name("Downward"), Name("Half-Up"), Name("Upward")
Steps = dict[str, tuple[int, ...]]
_SECONDS: Steps = {"Seconds": (1, 5, 10, 15, 30)}
_TIMES: Steps = {"Minutes": (1, 5, 10, 15, 20, 30), "Hours": (1, 2, 3, 4, 6), "Days": (1,)}
_PERIODS: Steps = {"Weeks": (1,), "Months": (1,), "Quarters": (1,), "Years": (1, 10)}
_ADD = "(date-add $ $ ?)"

Shifts = dict[Shift, int]  # for each, the number of the sighting that it leads to


def _nearest(number: int, period: int) -> int:
    return (number + period // 2) % period - period // 2


def _shifts(start: datetime, fields: Fields) -> Iterator[Shift]:
    """Gives the shifts that take a date to one with these fields. Larger fields that it lacks wrap around."""
    year = start.year + _nearest(fields["y"] - start.year, 100) if "y" in fields else fields.get("Y")
    hours, minutes = fields.get("H", start.hour) - start.hour, fields.get("M", start.minute) - start.minute
    seconds = (hours * 60 + minutes) * 60 + fields.get("S", start.second) - start.second
    if "m" in fields:
        months = 12 * ((year or start.year) - start.year) + fields["m"] - start.month
        if not seconds and fields.get("d", start.day) in (start.day, *range(SHORTEST_MONTH, start.day)):
            yield Shift(months=months if year else _nearest(months, 12))
        for each in [year] if year else range(start.year - 1, start.year + 2):
            with suppress(ValueError, KeyError):
                yield Shift(
                    seconds=(start.replace(each, fields["m"], fields["d"]) - start).days * DAY + seconds
                )
    elif year:
        yield Shift(months=12 * (year - start.year))
    elif "H" in fields:
        for period in (DAY,) if "p" in fields else (DAY, DAY // 2):
            yield from (Shift(seconds=seconds % period), Shift(seconds=seconds % period - period))


def _shifts_to(start: datetime | None, seen: Sequence[Fields]) -> Shifts:
    return {shift: at for at, fields in enumerate(seen) for shift in _shifts(start, fields)} if start else {}


def _seen_in(result: object) -> list[Fields]:
    if isinstance(result, datetime):
        return [dict(zip("YmdHMS", result.timetuple(), strict=False))]
    return list(sightings(result)) if isinstance(result, str) else []


def _rounded(pool: Pool, date: Node, rows: Rows) -> Iterator[Node]:
    """Gives the roundings that could change a date, and the start of its next month, quarter and year."""
    values = date.on(rows)
    wanted = any(each.second for each in values), has_time(values), has_day(values)
    for steps in (
        steps for steps, is_wanted in zip((_SECONDS, _TIMES, _PERIODS), wanted, strict=True) if is_wanted
    ):
        for unit, sizes in steps.items():
            for size, mode in product(sizes, _MODES):
                yield (rounded := pool.make("(round-date $ $ $ ?)", date.type, mode, size, Name(unit), date))
                if steps is _PERIODS and (size, mode) == (1, _MODES[0]) and unit != "Weeks":
                    yield pool.make(_ADD, date.type, 1, Name(unit), rounded)


def _shifted(pool: Pool, date: Node, shift: Shift) -> Iterator[Node]:
    """Writes a shift in the first unit that divides it."""
    if not any(shift):
        yield date
        return
    for unit, size in UNITS.items():
        if bool(size.months) == bool(shift.months) and not sum(shift) % sum(size):
            if abs(count := sum(shift) // sum(size)) < LARGEST_SHIFT:
                yield pool.make(_ADD, date.type, count, unit, date)
            return


def _shifted_by(pool: Pool, date: Node, count: Node, rows: Rows, shifts: Sequence[Shifts]) -> Iterator[Node]:
    pairs = list(zip(count.on(rows), shifts, strict=True))
    for (unit, size), sign in product(UNITS.items(), (1, -1)):
        if all(
            n is not None and (sign * n * size.months, sign * n * size.seconds) in row for n, row in pairs
        ):
            yield pool.make(
                "(date-add ? $ ?)" if sign > 0 else "(date-add (- ?) $ ?)", date.type, unit, count, date
            )


def moved(pool: Pool, dates: Sequence[Node], counts: Sequence[Node], rows: Rows) -> list[Node]:
    """Returns new dates that these rows' results show. A shift is a constant, or one of the `counts`."""
    seen = [_seen_in(pool.results[row]) for row in rows]
    sound = [date for date in dates if None not in date.on(rows)]
    found: dict[object, list[Node]] = {}  # by the sightings that they explain
    for date in sound[:DATES_MOVED] if all(seen) else ():
        for start in dict.fromkeys((date, *_rounded(pool, date, rows))):
            shifts = list(map(_shifts_to, start.on(rows), seen))
            for shift in (each for each in shifts[0] if all(each in row for row in shifts)):
                found.setdefault(tuple([row[shift] for row in shifts]), []).extend(
                    _shifted(pool, start, shift)
                )
            if start is date:
                found[date] = [
                    each for count in counts for each in _shifted_by(pool, date, count, rows, shifts)
                ]
            pool.spend(1)
    moves = [each for nodes in found.values() for each in cheapest(nodes, MOVES_ALIKE)]
    return cheapest([each for each in moves if each not in dates], MOVES_KEPT)
