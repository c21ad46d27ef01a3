"""What `write-data` writes, `read-data` reads back, and no spreadsheet runs."""

import csv
import io
import random
from datetime import datetime
from pathlib import Path

import pytest

from stlisp import Error, Session

TYPES = """
(define-type Shape Dot (Circle Float) (Box Int Int))
(define-type Chain End (Link Chain))
(define-record Inner (x Int) (y (Option String)))
(define-record Row (n Int) (x Float) (ok? Bool) (c Char) (s String) (day Date) (due (Option Date))
  (shape Shape) (inner Inner) (pair (Tuple Int (List String))) (tags (Set (List Int)))
  (by-name (Map String Date)) (by-number (Map Int Bool)) (m (Matrix 1 2)))
(define-record Note (text (Option String)))
(define-record (Box-Of t) (item t))
(define rows
  [(Row -5 1e-7 true #\\= "a, \\"b\\"\\nc" (date "2024-02-29") None Dot (Inner 1 None) (tuple 1 [" =x" ""])
        (list->set [[2] [1 3]]) (zipmap ["A b"] [(date "0001-01-01T01:02:03.5")]) (empty-map) (matrix [1 2]))
   (Row 4611686018427387903 1.234 false #\\é "NA" (date "2024-03-01T12:00") (Some (date "9999-12-31"))
        (Box 1 2) (Inner 2 (Some "")) (tuple 2 []) (empty-set) (empty-map)
        (zipmap [1] [true]) (matrix [0.5 -1]))])
"""


@pytest.fixture(scope="module")
def session():
    made = Session()
    made.eval(TYPES)
    return made


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", ["a.csv", "a.TSV", "a.json", "a.jsonl", "a.txt"])
def test_every_type_reads_back(session, path):
    assert session.eval(f'(write-data "{path}" rows) (= rows (read-data "{path}"))')


@pytest.mark.parametrize(("path", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_texts_read_back_and_are_no_formulas(session, path, separator):
    chance = random.Random(0)
    texts = [
        "".join(chance.choices("=+-@' \"a1,;|", k=chance.randint(1, 6))).strip() or None for _ in range(2000)
    ]
    session["texts"] = [*texts, "=1+1", "' =1", "-5", "'+' key", None]
    assert session.eval(f'(write-data "{path}" (map Note texts)) (= (map Note texts) (read-data "{path}"))')
    cells = [cell for (cell,) in csv.reader(io.StringIO(Path(path).read_text()), delimiter=separator)]
    assert cells[-5:] == ["' =1+1", "' ' =1", "-5", "'+' key", ""]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@")) and cell[1:].strip("15,")]


@pytest.mark.parametrize("path", ["a.csv", "a.json"])
def test_no_rows_read_back(session, path):
    assert session.eval(f'(write-data "{path}" (take 0 rows)) (empty? (the (List Row) (read-data "{path}")))')


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('"a.csv" [1]', "Int is not one"),
        ('"a.xlsx" rows', "end its name in .csv"),
        ('"none/a.csv" rows', "cannot write none/a.csv"),
        ('"a.csv" [(Box-Of 1.0) (Box-Of +inf.0)]', r"field item of record 2 holds \+inf.0"),
        ('"a.csv" [(Box-Of (Some (the (Option Int) None)))]', "Some None"),
        ('"a.csv" [(Box-Of (last (iterate 999 Link End)))]', "nested more than 200 deep"),
    ],
)
def test_a_failure_leaves_the_old_file(session, call, message):
    Path("a.csv").write_text("old")
    with pytest.raises(Error, match=message):
        session.eval(f"(write-data {call})")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.csv", "old")]


def test_only_iso_cells_that_exist_are_dates(session):
    read = '(map .item (the (List (Box-Of (Option Date))) (read-data "a.csv")))'
    Path("a.csv").write_text("item\n2024-01-31\nNA\n2024-01-31 23:30-01:00\n")
    assert session.eval(read) == [datetime(2024, 1, 31), None, datetime(2024, 2, 1, 0, 30)]
    for cell, message in ("2023-02-29", "row 2.* not a date that exists"), ("03/04/2021", "use parse-date"):
        Path("a.csv").write_text(f"item\n{cell}\n")
        with pytest.raises(Error, match=message):
            session.eval(read)
