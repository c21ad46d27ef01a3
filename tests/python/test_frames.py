"""The frames of every library are read by name, and results come back in the same library."""

import datetime

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stlisp

pytestmark = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.fixture
def session():
    session = stlisp.Session()
    session.eval("""(define-type Size Small Large) (define-record Box (width (Option Int)) (size Size))
                    (define (ratio (a Int) (b Int)) (div a b))
                    (define (enlarged (box Box)) (Box (.width box) Large))""")
    return session


def rows(frame):
    return nw.from_native(frame).rows()


def test_map_finds_columns_by_name(session, make):
    frame = make({"note": ["x", "y"], "B": [3, 2], "a": [6, 9]})
    ratios = session["ratio"].map(frame)
    assert type(ratios) is type(frame["a"])
    assert nw.from_native(session["inc"].map(ratios), series_only=True).to_list() == [3, 5]
    with pytest.raises(stlisp.Error, match="needs one column named b"):
        session["ratio"].map(make({"a": [1]}))
    with pytest.raises(stlisp.Error, match=r"b\[1\] is None"):
        session["ratio"].map(make({"a": [1, 2], "b": [1, None]}))


def test_records_go_there_and_back(session, make):
    frame = make({"size": ["small", "large"], "width": [2, None]})
    larger = session["enlarged"].map(session["enlarged"].map(frame))
    assert type(larger) is type(frame)

    session.eval("(define (shown (boxes (List Box))) (show boxes))")
    assert session["shown"](larger) == "[(Box (Some 2) Large) (Box None Large)]"


def test_a_variable_keeps_its_library(session, make):
    session["people"] = frame = make({"Name": ["Ann", None], "age": [31, 7], "pets": [["cat"], []]})
    assert session.eval("(map (lambda (row) (tuple (.name row) (.pets row))) people)") == [
        ("Ann", ["cat"]),
        (None, []),
    ]
    adults = session.eval("(filter (lambda (row) (> (.age row) 18)) people)")
    assert type(adults) is type(frame) and rows(adults) == [("Ann", 31, ["cat"])]
    with pytest.raises(stlisp.Error, match="no type for the column day"):
        session["days"] = make({"day": [datetime.timedelta(days=1)]})


@pytest.mark.parametrize("option", ["examples", "data"])
def test_rows_for_a_search(session, make, option):
    def gap(a: int, b: int) -> int: ...

    frame = make({"result": [4, -1, 0], "b": [1, 3, 7], "a": [5, 2, 7]})
    assert session.evolve(gap, **{option: frame}, using="-", evaluations=100)(10, 3) == 7
