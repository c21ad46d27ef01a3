"""Holds the writing of dates, and their arithmetic."""

import calendar
import re
from datetime import datetime, timedelta

from stlisp.export.python.runtime.errors import (
    Failure,
)
from stlisp.export.python.runtime.text import (
    excerpt,
)

MICROSECOND = timedelta(microseconds=1)
MONTHS_IN = {"Years": 12, "Quarters": 3, "Months": 1}


def show_date(d: datetime) -> str:
    return d.isoformat().removesuffix("T00:00:00")


def format_date(pattern: str, d: datetime) -> str:
    """Writes a date as `strftime` does, but in English and alike on every system."""
    months = ["January", "February", "March", "April", "May", "June", "July", "August", "September"]
    month = [*months, "October", "November", "December"][d.month - 1]
    day = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"][d.weekday()]
    ending = "th" if d.day // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(d.day % 10, "th")
    words = {"B": month, "b": month[:3], "A": day, "a": day[:3], "o": f"{d.day}{ending}"}
    year, week, weekday = d.isocalendar()
    numbers = {"Y": f"{d.year:04}", "G": f"{year:04}", "V": f"{week:02}", "q": str((d.month + 2) // 3)}
    numbers |= {"u": str(weekday)} | {letter: d.strftime(f"%{letter}") for letter in "dmyHMSIjw"}
    fields = words | numbers | {f"^{letter}": word.upper() for letter, word in words.items()}
    for letter, digits in numbers.items():
        fields |= {f"-{letter}": str(int(digits)), f"_{letter}": str(int(digits)).rjust(len(digits))}
    fields |= {f"{size}f": f"{d.microsecond:06}"[:size] for size in range(1, 7)}
    half = "AM" if d.hour < 12 else "PM"
    fields |= {"f": fields["6f"], "e": fields["_d"], "p": half, "P": half.lower(), "z": "+0000", "%": "%"}
    whole = {"F": "{Y}-{m}-{d}", "D": "{m}/{d}/{y}", "T": "{H}:{M}:{S}", "R": "{H}:{M}"}
    fields |= {letter: template.format_map(numbers) for letter, template in whole.items()}

    def field(directive: re.Match[str]) -> str:
        if directive[1] in fields:
            return fields[directive[1]]
        fault = f"has {directive[0]}, which is no directive for a date"
        fault = fault if directive[1] else "ends in %; write %% for the sign itself"
        raise Failure(f"the pattern {excerpt(pattern)} {fault}")

    return re.sub(r"%([-_^1-6].|.?)", field, pattern, flags=re.DOTALL)


def make_date(year: int, month: int, day: int) -> datetime:
    try:
        return datetime(year, month, day)
    except (OverflowError, ValueError):
        raise Failure(f"there is no date {year:02}-{month:02}-{day:02}") from None


def at_time(hour: int, minute: int, second: int, d: datetime) -> datetime:
    try:
        return datetime(d.year, d.month, d.day, hour, minute, second)
    except (OverflowError, ValueError):
        raise Failure(f"there is no time {hour:02}:{minute:02}:{second:02}") from None


def add_months(n: int, d: datetime) -> datetime:
    """Stops at the end of a month that is too short."""
    year, month = divmod(12 * d.year + d.month - 1 + n, 12)
    return d.replace(year, month + 1, min(d.day, calendar.monthrange(year, month + 1)[1]))


def date_add(n: int, unit: str, d: datetime) -> datetime:
    try:
        return add_months(n * MONTHS_IN[unit], d) if unit in MONTHS_IN else d + timedelta(**{unit.lower(): n})
    except (OverflowError, ValueError):
        raise Failure("the date would not be in the years 1 to 9999") from None


def date_difference(unit: str, start: datetime, end: datetime) -> int:
    """Counts the whole units between two dates."""
    sign = 1 if start <= end else -1
    if unit not in MONTHS_IN:
        return sign * (abs(end - start) // timedelta(**{unit.lower(): 1}))
    months = 12 * (end.year - start.year) + end.month - start.month
    is_short = sign * (add_months(months, start) - end) > timedelta()
    return sign * ((abs(months) - is_short) // MONTHS_IN[unit])
