"""Dates agree with Python's `datetime`, and an impossible one is never made."""

import calendar
import random
from datetime import datetime, timedelta

import pytest

LENGTHS = {
    "Weeks": timedelta(weeks=1),
    "Days": timedelta(days=1),
    "Hours": timedelta(hours=1),
    "Minutes": timedelta(minutes=1),
    "Seconds": timedelta(seconds=1),
    "Milliseconds": timedelta(milliseconds=1),
    "Microseconds": timedelta(microseconds=1),
}
MONTHS = {"Years": 12, "Quarters": 3, "Months": 1}


def moments(count=300, first=1001, last=9000):
    """Half lie near the turn of a year or the end of February, where calendars go wrong."""
    chance = random.Random(count)
    for _ in range(count):
        year = chance.choice([chance.randint(first, last), chance.choice([1900, 2000, 2020, 2024, 2100])])
        day = chance.choice([chance.randrange(365), chance.choice([*range(-4, 5), 30, 58, 59, 60])])
        time = chance.choice([0, chance.randrange(86400) * 10**6, chance.randrange(86400 * 10**6)])
        yield datetime(year, 1, 1) + timedelta(days=day, microseconds=time)


def months_on(d, months):
    year, month = divmod(d.year * 12 + d.month - 1 + months, 12)
    return d.replace(year, month + 1, min(d.day, calendar.monthrange(year, month + 1)[1]))


@pytest.fixture(scope="module")
def parse(bench):
    function = bench.function("(lambda (pattern s) (option->list (parse-date pattern s)))")
    return lambda pattern, s: next(iter(function(pattern, s)), None)


def test_parts(bench):
    names = "year month day hour minute second microsecond week-year week weekday day-of-year quarter"
    parts = bench.function(f"(lambda (d) [{' '.join(f'(date-{name} d)' for name in names.split())}])")
    for d in [datetime.min, datetime.max, *moments(first=2)]:
        time = d.timetuple()
        assert parts(d) == [*time[:6], d.microsecond, *d.isocalendar(), time.tm_yday, (d.month + 2) // 3]


def test_writing_agrees_with_strftime(bench):
    write = bench.function("(lambda (pattern d) (format-date pattern d))")
    pattern = "%Y %y %m %d %e %H %I %M %S %f %j %u %w %V %G %a %A %b %B %p %P %F %D %T %R %% é"
    pattern += " %-d %-m %-H %-I %-j %_m %^b %^A"
    for d in moments():
        assert write(pattern, d) == d.strftime(pattern)
    assert (
        write("%Y %-Y %3f Q%q %^o %z", datetime(33, 11, 12, 0, 0, 0, 987654)) == "0033 33 987 Q4 12TH +0000"
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "%FT%T.%f",
        "%A, %o %B %Y %-I:%M:%S.%f %p",
        "%Y%m%d%H%M%S%f",
        "%-m%d%Y %-H%M%S %f",
        "%G-W%V-%u %T %f",
        "%e %^b %Y, Q%q %T,%f",
        "%j/%Y %w %T.%f",
    ],
)
def test_what_is_written_reads_back(bench, parse, pattern):
    write = bench.function("(lambda (pattern d) (format-date pattern d))")
    for d in [datetime.min, datetime.max, *moments(100, first=2)]:
        assert parse(pattern, write(pattern, d)) == d


def test_reading_agrees_with_strptime(parse):
    chance = random.Random(1)
    for _ in range(1500):
        pattern = chance.choice(["%d/%m/%Y", "%m-%d-%y %H:%M", "%Y.%m.%d %I:%M:%S %p"])
        text = pattern.replace("%Y", str(chance.choice([1900, 2000, 2023, 2024, 99, 12345])))
        text = text.replace("%y", f"{chance.randrange(100):02}").replace("%p", chance.choice(["am", "PM"]))
        for directive, most in ("%d", 32), ("%m", 13), ("%H", 24), ("%I", 13), ("%M", 60), ("%S", 59):
            text = text.replace(directive, f"{chance.randint(0, most):0{chance.randint(1, 2)}}")
        try:
            expected = datetime.strptime(text, pattern)
        except ValueError:
            expected = None
        assert parse(pattern, text) == expected, (pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("%b %d, %Y", "  SEPT  3,2021 ", "2021-09-03"),
        ("%d %b", "29 Feb", "2000-02-29"),
        ("%a %d %b", "Thu 29 Feb", "2024-02-29"),
        ("%a", "Tues", "2000-01-04"),
        ("%H%M", "930", "2000-01-01T09:30"),
        ("Q%q %Y", "q3 2021", "2021-07-01"),
        ("%T.%f", "1:2:3.123456789", "2000-01-01T01:02:03.123456"),
        ("%F %R%z", "2021-01-01 00:30+01:30", "2020-12-31T23:00"),
        ("%F %R %z", "2021-01-01 00:30 -0500", "2021-01-01T05:30"),
        ("%F %z", "0001-01-01 +01", None),
        ("%F %z", "2021-01-01 +01:3", None),
        ("%F %z", "2021-01-01", None),
        ("%a %F", "Mon 2024-02-29", None),
        ("%Y %j", "2023 366", None),
        ("%G %V", "2021 53", None),
        ("%o %B", "3th May", None),
        ("%H %p", "13 AM", None),
        ("%F", "2021-01-01x", None),
        ("%F", "0000-01-01", None),
        ("%B", "Ma", None),
        ("%F", "", None),
    ],
)
def test_reading_at_the_edges(parse, pattern, text, expected):
    assert parse(pattern, text) == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize("unit", [*LENGTHS, *MONTHS])
def test_shifts_differences_and_rounding(bench, unit):
    add = bench.function(f"(lambda (n d) (date-add n {unit} d))")
    difference = bench.function(f"(lambda (a b) (date-difference {unit} a b))")
    rounded = bench.function(
        f"(lambda (n d) (map (lambda (mode) (round-date mode n {unit} d)) [Downward Half-Up Upward]))"
    )

    def shifted(n, d):
        return months_on(d, n * MONTHS[unit]) if unit in MONTHS else d + n * LENGTHS[unit]

    chance, every = random.Random(unit), list(moments(100))
    for d, other in zip(every, reversed(every), strict=True):
        n, step, onward = chance.randint(-900, 900), chance.choice([1, 2, 15]), 1 if other >= d else -1
        assert add(n, d) == shifted(n, d)
        assert difference(d, shifted(n, d)) == n
        reached, beyond = (shifted(difference(d, other) + extra, d) for extra in (0, onward))
        assert reached <= other < beyond or beyond < other <= reached
        if unit in MONTHS:
            below = months_on(
                datetime(d.year, d.month, 1), -((d.year * 12 + d.month - 1) % (step * MONTHS[unit]))
            )
        else:
            below = d - (d - datetime.min) % (step * LENGTHS[unit])
        above = below if below == d else shifted(step, below)
        assert rounded(step, d) == [below, below if d - below < above - d else above, above]
    assert {add(n, every[0]) for n in (2**62 - 1, -(2**62))} == {"Failure"}
    assert rounded(2**62 - 1, every[0]) == "Failure"


def test_dates_are_ordered_and_shown_so_that_they_read_back(bench):
    every = [datetime.min, datetime.max, *moments(30)]
    shown = bench.function("(lambda ((ds (List Date))) (show (sort ds)))")(every)
    assert bench.value(shown) == sorted(every)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("(make-date 2023 2 29)", "there is no date 2023-02-29"),
        ("(make-date 2023 13 1)", "there is no date 2023-13-01"),
        ("(at-time 24 0 0 (make-date 1 1 1))", "there is no time 24:00:00"),
        ('(date "03/04/2021")', '"03/04/2021" is no date such as 2024-01-31'),
        ('(date-add 1 Days (date "9999-12-31"))', "not be in the years 1 to 9999"),
        ("(round-date Upward 0 Days (make-date 1 1 1))", "at least 1 unit"),
        ('(parse-date "x %Q" "")', 'the pattern "x %Q" has %Q, which is no directive'),
        ('(format-date "%-B" (make-date 1 1 1))', "has %-B"),
        ('(format-date "100%" (make-date 1 1 1))', "ends in %"),
    ],
)
def test_failures_say_why(bench, form, message):
    assert message in bench.failure(form)
