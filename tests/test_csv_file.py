"""Writing cells into a CSV file changes nothing else in it."""

import random

import pytest

from stlisp.data.csv_file import CsvFile
from stlisp.data.reading import Interface, Reading
from stlisp.data.table import DataError


@pytest.fixture
def opened(tmp_path):
    def open_file(content, name="t.csv", **reading):
        (path := tmp_path / name).write_bytes(content)
        return CsvFile(path, "out", Reading(Interface.COMMAND, **reading))

    return open_file


@pytest.mark.parametrize(
    ("before", "cell", "after"),
    [
        ("in,out\na,A\nb,", "007", "in,out\na,A\nb,007"),
        ("in;out\r\na;A\r\nb;\r\n\r\n", "1,5", "in;out\r\na;A\r\nb;1,5\r\n\r\n"),
        ("out,in\rA,a\r,b\r", 'x, "y"', 'out,in\rA,a\r"x, ""y""",b\r'),
        ('in,out\r\r\n"a\r\r\nz",A\r\r\nb,\r\r\n', "B", 'in,out\r\r\n"a\r\r\nz",A\r\r\nb,B\r\r\n'),
        ('in,out\na,A\nb,""\n', "B", 'in,out\na,A\nb,"B"\n'),
        ('"in","out"\n"a","A"\n"b",\n', "B", '"in","out"\n"a","A"\n"b","B"\n'),
        ('in,out\na,"A, a"\nb,\n', "B", 'in,out\na,"A, a"\nb,B\n'),
        ("in, out, n\na, A, 1\nb, , 2\n", "B", "in, out, n\na, A, 1\nb, B, 2\n"),
        ("in,out\n3 Mar,A\n4 Mar\n5 Mar\n6 Mar\n", "B", "in,out\n3 Mar,A\n4 Mar,B\n5 Mar\n6 Mar\n"),
        (',in,out,\n,"Odd" a,A,\n,"Odd" b,,\n', "B", ',in,out,\n,"Odd" a,A,\n,"Odd" b,B,\n'),
        ("Title,\nin,out\na,A\nb,\nc,\nd,\n", "B", "Title,\nin,out\na,A\nb,B\nc,\nd,\n"),
        ("out\tin\nA\ta\n\ufeff\0\tb\n", "B", "out\tin\nA\ta\n\ufeff\0B\tb\n"),
    ],
)
def test_a_cell_is_written_in_the_style_of_its_file(opened, before, cell, after):
    file = opened(before.encode())
    assert file.with_cells({file.target.rows[1]: cell}) == after.encode()


@pytest.mark.parametrize(
    ("encoding", "mark", "named"),
    [
        ("utf-8", "\ufeff", None),
        ("utf-16-le", "\ufeff", None),
        ("utf-16-be", "\ufeff", None),
        ("cp1252", "", "cp1252"),
    ],
)
def test_the_encoding_and_its_mark_stay(opened, encoding, mark, named):
    file = opened(f'{mark}"out",in\nÉ,é\n,ü\n'.encode(encoding), encoding=named)
    assert file.with_cells({3: "Ü"}) == f'{mark}"out",in\nÉ,é\nÜ,ü\n'.encode(encoding)
    assert file.can_hold("Ω") == (named is None)


def test_without_quotes_no_cell_can_hold_the_separator(opened):
    file = opened(b'in,out\n"a,A\nb,\n', quote="")
    assert not file.can_hold("B,b")
    assert file.with_cells({3: 'B"'}) == b'in,out\n"a,A\nb,B"\n'


def test_written_cells_read_back_and_the_others_stay(opened):
    chance = random.Random(0)

    def text():
        return "x" + "".join(chance.choices(',;"\n a\t', k=chance.randrange(4))) + "y"

    for _ in range(100):
        separator, end, place = chance.choice(",;|"), chance.choice(["\n", "\r\n", "\r"]), chance.randrange(3)
        rows = [["a", "b"], *(['"' + text().replace('"', '""') + '"' for _ in "ab"] for _ in range(4))]
        lines = (separator.join([*row[:place], "out" * (row[0] == "a"), *row[place:]]) for row in rows)
        before, cells = opened(end.join(lines).encode()), {row: text() for row in range(2, 6)}
        after = opened(before.with_cells(cells), separator=separator)
        assert list(after.target.cells) == list(cells.values())
        assert all(after.table.column(name).joined == before.table.column(name).joined for name in "ab")


@pytest.mark.parametrize(
    ("content", "reading", "message"),
    [
        (b'{"in": "a", "out": ""}', {"name": "t.jsonl"}, "only those can be edited"),
        (b"PK\x03\x04", {}, "only those can be edited"),
        (b"in out\n1 2\n3 4\n", {}, "spaces between its cells"),
        (b"in,out\na,A\n", {"encoding": "utf-8-sig"}, "would change"),
        (b"out,in\nA,a\nb\n", {}, "row 3: it has 1 cell"),
    ],
)
def test_a_file_that_cannot_be_written_back_is_refused(opened, content, reading, message):
    with pytest.raises(DataError, match=message):
        opened(content, **reading)
