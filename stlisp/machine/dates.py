"""Converts between the library's `Date` and Python's `datetime`. `stdlib/dates.stl` has the layout."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

_MIDNIGHT = time()


def as_moment(value: date) -> datetime:
    """Makes a plain `datetime`, in UTC if it had a zone. That may raise `OverflowError`."""
    if not isinstance(value, datetime):
        return datetime.combine(value, _MIDNIGHT)
    if value.utcoffset() is not None:
        value = value.astimezone(UTC)
    return datetime.combine(value.date(), value.time())


def iso_text(moment: datetime) -> str:
    """Writes a date as `print` does, which leaves out the time at midnight."""
    return (moment.date() if moment.time() == _MIDNIGHT else moment).isoformat()


def date_fields(moment: datetime) -> list[int]:
    seconds = (moment.hour * 60 + moment.minute) * 60 + moment.second
    return [moment.year, moment.month, moment.day, seconds * 1_000_000 + moment.microsecond]


def moment_of(fields: Sequence[int]) -> datetime:
    year, month, day, microseconds = fields
    return datetime(year, month, day) + timedelta(microseconds=microseconds)
