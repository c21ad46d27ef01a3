"""The rule for data files: nothing is dropped, merged or rescaled on a doubt, and an option settles each."""

import csv
import datetime
import io
import json
import re
import shlex
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stlisp
from stlisp import cli
from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(content, name="data"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def run(text):
    return Session().execute(as_source(text, "test.stl")).show()


def read(content, fields, options=""):
    """The fields of each row, with a bar between rows."""
    types = f"(define-type Unit Mw Kw) (define-type Gene BB Bb Gene-bb) (define-record Row {fields})"
    rows = run(f'{types} (the (List Row) (read-data "{save(content)}" {options}))')
    return rows.removeprefix("[(Row ").removesuffix(")]").replace(") (Row ", " | ")


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


X, TEXT, GAPS = "(x Float)", "(s String)", "(x (Option Int))"
SUBTOTALS = "k,x\na,1\na,2\na Total,3\nb,4\nb Total,4\nGrand Total,7\n"

ONE_READING = {
    "quoted gaps": ('x\n90\n""\n10\n""\n', GAPS, "(Some 90) | None | (Some 10) | None", ""),
    "blank lines in one column": ("x\n1\n\n2\n\n", GAPS, "(Some 1) | None | (Some 2)", ""),
    "a row of gaps": ("x,y\n1,2\n,\n\n3,4\n", GAPS, "(Some 1) | None | (Some 3)", ""),
    "a spacer": ("x,y\n1,2\n,\n3,4\n", X, "1.0 | 3.0", "row 3 of data: every cell is empty"),
    "dots": ("x,y\n.,1\n..,1\n3,1\n", GAPS, "None | None | (Some 3)", ""),
    "quotes in a text": ('s\tn\n"Odd" Job\t1\n5" nail\t2\n', TEXT, r'"\"Odd\" Job" | "5\" nail"', ""),
    "lines in a cell": ('n,s,e\n1,"a\n""b""",\n', TEXT, r'"a\n\"b\""', ""),
    "subtotals": (SUBTOTALS, X, "1.0 | 2.0 | 4.0", "rows 4, 6, 7 of data: totals"),
    "a name like a total": ("k,x\na,1\nTotal,5\nb,2\nsum,9\n", X, "1.0 | 5.0 | 2.0 | 9.0", "no sum: row 3"),
    "a source": ("k,x,y\na,1,2\n,,\nFrom the bank,,\n", X, "1.0", "row 4 of data: notes below"),
    "a phrase in a row": ("s,x,y\na,1,2\n\nb c,,\nd,3,4\n", TEXT, '"a" | "b c" | "d"', ""),
    "a title": ("Trial 7\n\nx,y\n1,2\n", X, "1.0", "row 1 of data: above the table"),
    "no header": ("1.5,2\n3,4\n", "(column-1 Float)", "1.5 | 3.0", "has no header"),
    "no header, a gap": ("1,,\n3,4,5\n6,7,8\n", "(column-1 Int)", "1 | 3 | 6", "has no header"),
    "years for names": ("k,2023\na,1\nb,2\n", "(column-2023 Int)", "1 | 2", ""),
    "units": ("x,y\nm,m s-1\n1,2\n", X, "1.0", "row 2 of data: the columns' units"),
    "spaces": ("# a run\n#  x  y\n  1.5 \t2\n# paused\n 3.5  4\n", X, "1.5 | 3.5", "row 4 of data: comments"),
    "words in one column": ("s\nAda Ito\nBo Li\n", TEXT, '"Ada Ito" | "Bo Li"', ""),
    "values with a hash": ("s,x\n#f00,1\n# 2,2\n", TEXT, '"#f00" | "# 2"', ""),
    "columns M and m": ("m,M\n1,2\n", "(M Int) (m Int) ", "2 1", ""),
    "their numbered names": ("m,M\n1,2\n", "(m-1 Int) (m-2 Int)", "1 2", ""),
    "JSON in a cell": ("v;y\n[1.801];0,5\n", "(v (List Float))", "[1.801]", ""),
    "JSON beside commas": ('{"x": 1.801}\n{"x": "3,4"}', X, "1.801 | 3.4", ""),
    "an envelope": ('{"n": 1, "r": {"a": [{"z": 1}], "b": [{"x": 2}]}}', X, "2.0", "under its key r.b"),
    "one nested row": (
        '{"x": 1, "r": [{"x": 2}]}',
        "(x Int) (r (List (Map String Int)))",
        '1 [(list->map [(tuple "x" 2)])]',
        "",
    ),
    "a workbook": (
        workbook(
            notes=[["Read me"]],
            rows=[["Trial"], [], ["x", "s"], [1.801, 7], ["3,4", datetime.date(2024, 1, 2)]],
        ),
        f"{X} {TEXT}",
        '1.801 "7" | 3.4 "2024-01-02"',
        "read the sheet rows",
    ),
    "Parquet": (
        parquet(x=pa.array([0.1, float("nan")], pa.float32()), s=[" 01", "NA"], v=[[{"a": 1}], []]),
        "(x (Option Float)) (s String) (v (List (Map String Int)))",
        '(Some 0.1) " 01" [(list->map [(tuple "a" 1)])] | None "NA" []',
        "",
    ),
}


@pytest.mark.parametrize("case", ONE_READING)
def test_what_has_one_reading_is_read_with_a_note_of_what_was_skipped(case, capsys):
    content, fields, rows, note = ONE_READING[case]
    assert read(content, fields) == rows
    notes = capsys.readouterr().err
    assert note in notes if note else "note:" not in notes


DOUBTS = {
    "Windows-1252": (
        "s\n£5\n".encode("cp1252"),
        TEXT,
        "line 2: the byte 0xA3",
        {':encoding "cp1252"': '"£5"'},
    ),
    "UTF-16 with no mark": ("x\n1\n".encode("utf-16-le"), X, "zero byte", {':encoding "utf-16-le"': "1.0"}),
    "an open quote": (
        's,n\n"Heroes,1\nplain,2\n"Low",4\n',
        TEXT,
        "row 2: a quotation mark",
        {':quote ""': r'"\"Heroes" | "plain" | "\"Low\""'},
    ),
    "quotes around rows": (
        's\tn\n"a\t1\nb"\t2\n',
        TEXT,
        "row 2: quotation marks",
        {':quote ""': r'"\"a" | "b\""', r':quote "\""': r'"a\t1\nb"'},
    ),
    "a sum": (
        "k,x\nneg,1\nabs,1\nsum,2\n",
        X,
        "row 4: this may be a total",
        {":totals keep": "1.0 | 1.0 | 2.0", ":totals skip": "1.0 | 1.0"},
    ),
    "a total that is off": ("k,x\na,1\nb,2\nTotal,4\n", X, "row 4", {":totals skip": "1.0 | 2.0"}),
    "a total with no label": ("k,x\na,1\nb,2\n,3\n", X, "row 4", {":totals skip": "1.0 | 2.0"}),
    "a total at the top": ("k,x\nTotal,3\na,1\nb,2\n", X, "row 2", {":totals skip": "1.0 | 2.0"}),
    "words for numbers": ("x,y\nnone,none\n1,2\n", GAPS, "row 2", {':missing "none"': "None | (Some 1)"}),
    "an average": ("k,x\na,1\nb,5\nAverage,3\n", X, "row 4", {":totals skip": "1.0 | 5.0"}),
    "a point": ("x;y\n1.250;0,5\n", X, "row 2, column x", {':decimal "."': "1.25", ':decimal ","': "1250.0"}),
    "a point beside 750": ("x\ty\n1.250\t1\n750\t1\n", X, "row 2", {':decimal ","': "1250.0 | 750.0"}),
    "a point in a sheet's text": (
        workbook(a=[["x"], ["1.250"], [1.125]]),
        X,
        "row 2",
        {':decimal ","': "1250.0 | 1.125"},
    ),
    "two marks": ('y,x\n0.5,"1,250"\n', f"(y Float) {X}", "row 2, column x", {':decimal "x=,"': "0.5 1.25"}),
    "a dash": ("x,y\n-,1\nNA,1\n", GAPS, "row 2", {':missing "-"': "None | None"}),
    "a word": ("k,x\na,ill\nb,2\n", X, "row 2, column x", {":skip 2": "2.0"}),
    "case": ("u\nmW\nMW\n", "(u Unit)", "row 3, column u: .* letter case", {":case ignore": "Mw | Mw"}),
    "a counting header": ("0,1\n5,6\n", "(column-1 Int)", "row 1", {":header 1": "6", ":header 0": "0 | 5"}),
    "words and no header": ("a,b\nc,d\n", "(column-2 Char)", "no column", {":header 0": r"#\b | #\d"}),
    "two keys": ('{"a": [{"x": 1}], "b": [{"x": 2}]}', X, "more than one place", {':key "b"': "2.0"}),
    "a key or none": ('{"x": 1, "b": [{"x": 2}]}', X, "more than one place", {':key ""': "1.0"}),
    "two sheets": (workbook(a=[["x"], [1]], b=[["x"], [2]]), X, "more than one sheet", {':sheet "a"': "1.0"}),
    "an error in a sheet": (workbook(a=[["x"], ["#DIV/0!"]]), GAPS, "row 2", {':missing "#DIV/0!"': "None"}),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_a_doubt_is_an_error_that_names_the_options_that_settle_it(case):
    content, fields, cause, readings = DOUBTS[case]
    with pytest.raises(Error, match=cause) as stop:
        read(content, fields)
    for option, rows in readings.items():
        assert option in stop.value.diagnostics[0].message
        assert read(content, fields, option) == rows


@pytest.mark.parametrize(
    ("content", "fields", "options", "rows"),
    [
        ("x,y\n-999,1\n-999.0,1\n4,1\n", GAPS, ':missing "-999"', "None | None | (Some 4)"),
        ("g\nbb\nBb\nBB\n", "(g Gene)", ":case exact", "Gene-bb | Bb | BB"),
        ("s:x\n'a:b':1\n", TEXT, """:separator ":" :quote "'" """, '"a:b"'),
        ("x,y\nx,z\n1,2\n3,4\n", "(z Int)", ":header (+ 1 1) :skip [4]", "2"),
        ('{"r": [{"x": 1}]}\n{"r": [{"x": 2}]}', X, ':key "r"', "1.0 | 2.0"),
        (
            ("s\n" + "a\n" * 20_000 + "日本\n").encode("cp932"),
            TEXT,
            ':encoding "cp932"',
            '"a" | ' * 20_000 + '"日本"',
        ),
    ],
    ids=range(6),
)
def test_options_say_what_a_file_cannot(content, fields, options, rows):
    assert read(content, fields, options) == rows


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x\né\n".encode() + b"\xff\n", "", "line 3: the byte 0xFF is not UTF-8"),
        ("x\n-999\n", ':missing "-999"', "row 2, column x: the value is missing"),
        ("x\n1.5\n", ':decimal ","', "is not a number with a decimal comma"),
        ("x\n1\n", ':decimal "comma"', "names no decimal mark"),
        ("x\n1\n", ':encoding "rot13"', "names no encoding"),
        ("x\n1\n", ':separator "ab"', "names no separator"),
        ("x\n1\n", ':quote "ab"', "names no quotation mark"),
        ("x\n1\n", ":header 9", "has nothing in row 9"),
        ("x\n1\n", ":heder 1", "read-data has no option :heder(.|\n)*did you mean :header"),
        ("x\n1\n", ':header "1"', "the value of :header"),
        ('{"r": [{"x": 1}]}', ':key "s"', "no array of objects under the key s; there is one under r"),
        (workbook(a=[["x"]]), ':sheet "b"', "has no sheet b; its sheets are a"),
        ('{"x": 1}', ":skip 1", "is for CSV files and sheets"),
        (b"PAR1 cut short PAR1", "", "as Parquet"),
    ],
    ids=range(14),
)
def test_a_wrong_option_or_byte_is_explained(content, options, message):
    with pytest.raises(Error, match=message):
        read(content, X, options)


def test_two_fields_never_share_a_column():
    with pytest.raises(Error, match="one column m for both M and m"):
        read("m\n1\n", "(M Int) (m Int)")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(Error, match=r"reading data needs python-calamine.*pip install"):
        read(workbook(a=[["x"]]), X)


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone():
    limit = csv.field_size_limit()
    assert read(f'x,s\n1,"{"a" * (limit + 1)}"\n', X) == "1.0"
    assert csv.field_size_limit() == limit


def test_evolve_takes_the_options_and_names_them_in_each_interface():
    def double(x: int) -> int: ...

    save("x;y\n1.000;2.000\n3;6\n")
    evolve = '(evolve (double (x Int)) -> Int :examples "data" :using (+) {}) (double 21)'
    with pytest.raises(Error, match=':decimal ","'):
        run(evolve.format(""))
    assert run(evolve.format(':decimal ","')) == "42"
    with pytest.raises(Error, match='decimal=","'):
        stlisp.evolve(examples="data", using="+")(double)
    assert stlisp.evolve(examples="data", using="+", decimal=",", skip=[9])(double)(21) == 42
    with pytest.raises(Error, match="the rows do not come from one"):
        run("(evolve (f (x Int)) -> Int :examples [(1 => 1)] :header 2)")


@pytest.fixture
def command(capsys):
    def run_command(line, status=0):
        arguments = shlex.split(line)
        is_learning = arguments[0] == "learn"
        assert cli.run(arguments + ["--evaluations", "60"] * is_learning) == status, capsys.readouterr().err
        output, errors = capsys.readouterr()
        if is_learning and not status:
            save(output, "rule.stl")
        return errors if status else output

    return run_command


def test_learn_keeps_apart_what_case_may_tell_apart(command):
    save("x,y\n" + "5,bb\n6,Bb\n7,BB\n" * 4)
    assert "--case exact" in command("learn data --target y", status=1)
    command("learn data --target y --case exact")
    assert command("rule.stl data").split() == ["bb", "Bb", "BB"] * 4


def test_learn_reads_stray_spellings_as_one_word_and_says_so(command):
    save("x,y\n" + "5,Yes\n5,Yes\n5,yes\n7,No\n7,No\n7,NO\n" * 2)
    assert 'read as one value in column y: "Yes" and "yes", "NO" and "No"' in command("learn data --target y")
    assert command("rule.stl data").split() == (["Yes"] * 3 + ["No"] * 3) * 2


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("a.csv", ("1", "01", "001")),
        ("a.csv", (str(10**20), str(10**20 + 1), "7")),
        ("a.csv", ("1.1", "1.10", "1.9")),
        ("a.jsonl", ("1", "1.0", "2")),
        ("a.jsonl", ("NA", "?", None)),
    ],
)
def test_learn_merges_no_codes(command, name, codes):
    rows = list(zip(codes, "pqr", strict=True)) * 4
    lines = (
        ["x,y", *map(",".join, rows)] if "csv" in name else [json.dumps({"x": x, "y": y}) for x, y in rows]
    )
    command(f"learn {save(chr(10).join(lines), name)} --target y")
    assert command(f"rule.stl {name}").split() == list("pqr") * 4


def test_versions_are_classes_and_a_named_mark_makes_them_numbers(command):
    save("x,y\n" + "5,1.1\n6,1.10\n7,1.2\n" * 4)
    command("learn data --target y")
    assert command("rule.stl data").split() == ["1.1", "1.10", "1.2"] * 4
    assert "read column y as versions (--decimal y=. " in command("learn data --target x")
    assert "(y Float)" in command("learn data --target x --decimal y=.")


@pytest.mark.parametrize(
    ("content", "field", "cause"),
    [
        ('{"x": 1}\n{"x": 2, "x": 3}', "(x Int)", 'row 2: an object gives the key "x" two'),
        ('x\n"{""a"": 1, ""a"": 2}"', "(x (Map String Int))", 'row 2, column x: an object gives the key "a"'),
        ('{"x": {"1": 5, "01": 6}}', "(x (Map Int Int))", "row 1, column x: two entries have the same key"),
        ('{"x": [[1, 5], [1, 6]]}', "(x (Map Int Int))", "two entries have the same key"),
    ],
)
def test_no_value_of_a_repeated_key_is_lost(content, field, cause):
    with pytest.raises(Error, match=cause):
        read(content, field)
    assert read('{"x": 2, "x": 2}', "(x Int)") == "2"


def test_learn_takes_no_class_for_a_gap(command):
    save("x,y\n" + "5,EU\n6,NA\n7,APAC\n" * 4)
    assert "--missing '' if it is a class" in command("learn data --target y", status=1)
    assert "left out 4 rows" in command("learn data --target y --missing NA")
    command("learn data --target y --missing ''")
    assert command("rule.stl data").split() == ["EU", "NA", "APAC"] * 4


def test_learn_tells_the_column_M_from_m(command):
    save("m,M\n" + "5,a\n7,b\n" * 4)
    command("learn data --target M")
    assert command(f"rule.stl {save('m' + chr(10) + '7', 'new')}") == "b\n"


def test_a_rule_about_M_is_not_applied_to_m(command):
    save("m,M,y\n" + "4,5,a\n4,7,b\n" * 4)
    command("learn data --target y")
    save("m\n7\n", "new")
    assert "one column m for both" in command("rule.stl new", status=1)


def test_a_learned_program_reads_a_later_file_as_it_read_the_first(command):
    save("Größe;y\nmm;\n".encode("cp1252") + b"0,5;low\n-;none\n900,5;high\n" * 4 + b"7;typo\n")
    report = command("learn data --target y --encoding cp1252 --missing - --skip 15")
    assert "skipped row 2 of data: the columns' units" in report
    assert 'read "-" in column grösse as no value' in report
    save("Größe\n1.250\n-\n\n0,250\n".encode("cp1252") + b"0\n" * 11, "new")
    assert command("rule.stl new").split() == ["high", "none", "none", *["low"] * 12]
    save("Größe\n1.25\n".encode("cp1252"), "new")
    assert re.search("row 2, .* a decimal comma", command("rule.stl new", status=1))
