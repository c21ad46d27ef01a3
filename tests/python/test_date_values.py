"""Dates cross to and from Python, are saved, and give way to a program's own names."""

import pickle
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stlisp import Error, Session

NOON = datetime(2024, 2, 29, 12)
OWN_NAMES = """
(define-record Date (year Int) (month Int))
(define-type Rounding Upward Downward)
(define-type Span (Days Int) Years)
(define (date year) (Date year 1))
(define (turned way) (match way (Upward Downward) (Downward Upward)))
(define (format-date d) (show d))
"""


@pytest.fixture(scope="module")
def session():
    made = Session()
    made.eval("(define (tomorrow (d Date)) -> Date (date-add 1 Days d))")
    return made


def test_every_kind_of_date_goes_in(session):
    zoned = datetime(2024, 2, 29, 14, tzinfo=timezone(timedelta(hours=2)))
    for value in NOON, zoned, pd.Timestamp(NOON), pd.Timestamp(zoned), np.datetime64(NOON, "ns"):
        assert session["tomorrow"](value) == datetime(2024, 3, 1, 12)
        assert session["identity"](value) == NOON
    assert session["sort"]([NOON, date(2024, 1, 1)]) == [datetime(2024, 1, 1), NOON]
    assert session["tomorrow"].map(np.array([NOON], "datetime64[ns]")) == [datetime(2024, 3, 1, 12)]


@pytest.mark.parametrize(
    "value", ["2024-02-29", 5, pd.NaT, np.datetime64("NaT", "s"), np.datetime64("12000")]
)
def test_what_is_no_date_is_refused(session, value):
    with pytest.raises(Error, match="Date"):
        session["tomorrow"](value)


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_of_dates(session, library):
    session["table"] = library.DataFrame({"day": [NOON] * 70, "due": [None] + [NOON] * 69})
    assert session.eval("(show (take 1 table))") == '[(Table-Row (date "2024-02-29T12:00:00") None)]'
    assert list(session["tomorrow"].map(session["table"]["day"])) == [datetime(2024, 3, 1, 12)] * 70


def test_a_saved_or_pickled_date_is_written_as_a_call(session):
    session.eval('(define latest (date "2000-01-01")) (set! latest (tomorrow latest))')
    session.eval("(define (age (d Date)) -> Int (date-difference Days latest d))")
    assert pickle.loads(pickle.dumps(session["age"]))(date(2000, 1, 12)) == 10


def test_a_program_may_take_the_new_names():
    session = Session()
    session.eval(OWN_NAMES)
    shown = session.eval("(tuple (format-date (date 2024)) (show (tuple (turned Upward) [(Days 3) Years])))")
    assert shown == ("(Date 2024 1)", "(tuple Downward [(Days 3) Years])")
    assert session["date"](2024).year == 2024

    def year_of(d: datetime) -> int:
        return d.year

    session["year-of"] = year_of
    session["table"] = pd.DataFrame({"day": [NOON]})
    assert session.eval("(year-of (date-add 1 Years (.day (car table))))") == 2025
