"""Data files, through `read-data` and the rows of an `evolve`."""

import gc
import json
import weakref

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.printer import literal_text
from stlisp.syntax.reader import as_source

TYPES = """
(define-type City Paris New-York Besançon)
(define-type Shape Circle (Polygon Int) (Box Float Float))
(define-type Tree Leaf (Node Tree Tree))
(define-type Age Age-<18 Age-18-25 Na)
(define-record Point (x Int) (y (Option Int)))
"""
LOAN = "(home-city City) (income Int) (balance Float) (owner Bool)"
CLEAN = """\
home_city,income,balance,owner
paris,1200,-12.5,true
new york,34000,1250.75,false
besançon,7,0.5,true
"""
LOANS = "[(Row Paris 1200 -12.5 true) (Row New-York 34000 1250.75 false) (Row Besançon 7 0.5 true)]"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def run(text):
    return Session().execute(as_source(TYPES + text, "test.stl")).show()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return literal_text(str(tmp_path / name))

    return save


def read(fields, path):
    return run(f"(define-record Row {fields}) (the (List Row) (read-data {path}))")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        CLEAN.upper(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n") + ",,,,\n",
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("paris", '"paris\0"').replace("true", "Yes").replace("false", "0"),
        CLEAN.replace("ç", "c\u0327").replace("1200", "\uff11200.0").replace("-12.5", "\u22121.25e1"),
        CLEAN.replace("1250.75", '"1,250.75"').replace("-12.5", "(12.5)"),
        CLEAN + "Total,35207,1238.75,\n",
        "Loans, 2024\n\n" + CLEAN,
        "Loans,,,\nWho,,Money,\n" + CLEAN,
        CLEAN.replace("besan", CLEAN.partition("\n")[0] + "\nbesan"),
        "\ufeff" + CLEAN.replace("besan", "\ufeff" + CLEAN.partition("\n")[0] + "\nbesan"),
        *(CLEAN.replace(",", padded) for padded in (",\t", "\t,", "\t,\t", "\t;")),
        CLEAN.replace("\n", "\t\n"),
        "\t" + CLEAN.replace("\n", "\n\t"),
        CLEAN.replace("1200", "$1200").replace("-12.5", "($12.50)").replace("1250.75", '"$ 1,250.75"'),
        CLEAN.replace("-12.5", "-1250%").replace("1250.75", "125075 %").replace("0.5", "50%"),
        EUROPEAN.replace("-12,5", "-12,5\u00a0€").replace("1250,75", "1.250,75€"),
        "sep=;\n" + EUROPEAN,
        EUROPEAN,
        EUROPEAN.replace("1250", "1.250"),
        "# Loans\n" + CLEAN.replace("new", "# one, two, three, four\n#\nnew") + "\nSource: the bank\n",
        "# " + CLEAN,
        "Author,Ada,Day,Monday\n\n" + CLEAN,
        CLEAN.replace("paris", ",EUR,EUR,\nparis"),
        CLEAN.replace("new york", '"new york"').replace(",", "   "),
        CLEAN.replace("paris", '"paris" '),
        EUROPEAN.replace("34000", "34\u00a0000"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, content):
    assert read(LOAN, saved(content)) == LOANS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1200", "many"), 'row 2, column income: "many" is not a whole number'),
        (CLEAN.replace("1200", "1.5"), 'row 2, column income: "1.5" is not a whole number'),
        (CLEAN.replace("1200", "9" * 19), "is not within the range of an Int"),
        (CLEAN.replace("1200", "1_200"), '"1_200" is not a whole number'),
        (CLEAN.replace("0.5", "1e999"), "row 4, column balance: .* range of a Float"),
        (CLEAN.replace("0.5", "inf"), 'row 4, column balance: "inf" is not a number'),
        (CLEAN.replace("0.5", ""), "row 4, column balance: the value is missing.*Option"),
        (CLEAN.replace("0.5", '"0,5"'), "row 4, column balance: .*decimal point"),
        (CLEAN.replace("34000", '"34,000"'), "row 3, column income: .*decimals or thousands"),
        (CLEAN.replace("1200", "10³"), '"10³" is not a whole number'),
        (CLEAN.replace("1200", "12$00"), '"12.00" is not a whole number'),
        (CLEAN.replace("1200", "$ -"), "row 2, column income: .*zero or no value"),
        (CLEAN.replace("1200", "$1").replace("34000", "€2"), "row 3, column income: .*same unit"),
        (CLEAN.replace("0.5", "5%"), "row 4, column balance: .*same unit"),
        (CLEAN.replace("false", "maybe"), 'row 3, column owner: "maybe" is not true or false'),
        ("\n\n" + CLEAN.replace("paris", "rome"), "row 4, column home-city: .*add Rome to the type City"),
        (CLEAN.replace("paris", "pariss"), "did you mean Paris"),
        (CLEAN.replace("34000", "34,000"), "row 3: it has 5 cells, but the header has 4"),
        (CLEAN.replace(",false", ""), "row 3: it has 3 cells, but the header has 4"),
        (CLEAN.replace("new", '"new'), "row 3: a quotation mark opens a cell and is never closed"),
        (CLEAN.replace("income", "incme"), "has no column income; did you mean incme"),
        (CLEAN.replace("balance", "income"), "has no column income.*income-[12]"),
        (" \n", "is empty"),
        (b"PK\x03\x04" + bytes(range(256)), "as an Excel workbook"),
    ],
)
def test_a_broken_file_is_refused_with_the_place_and_the_cause(saved, content, message):
    with pytest.raises(Error, match=message):
        read(LOAN, saved(content))


@pytest.mark.parametrize(
    ("content", "fields", "rows"),
    [
        ("W, kg;H, cm\n70,5;180,2\n65,1;1,5\n", "(w-kg Float) (h-cm Float)", "70.5 180.2) (Row 65.1 1.5"),
        ("W, kg\tH, cm\n70,5\t180,2\n", "(w-kg Float) (h-cm Float)", "70.5 180.2"),
        ("n,tags\n1,a;b\n2,c;d\n", "(n Int) (tags String)", '1 "a;b") (Row 2 "c;d"'),
        (",x\n0,5\n1,6\n", "(x Int)", "5) (Row 6"),
        ("x,y,\n1,2,a\n3,4,b\n", "(x Int)", "1) (Row 3"),
        (",Sales,\nshop,2023,2024\na,1,2\n", "(column-2024 Int)", "2"),
        ("x;y\n1.250;0,5\n2.5;1\n", "(x Float)", "1.25) (Row 2.5"),
        ("x;y\n1.250;0.5\n2,5;1\n", "(x Float)", "1250.0) (Row 2.5"),
        ('x,y\n1.250,"0,5"\n', "(x Float) (y Float)", "1.25 0.5"),
        ("x,y\n1.250,1\n", "(x Float)", "1.25"),
        ('x,y\n"$52,000",(15%)\n', "(x Int) (y Float)", "52000 -0.15"),
        ("n,P(a|b),m\n1,x|y,2\n", "(n Int) (m Int)", "1 2"),
        ("a\tb\nx;\t1\nz;\t2\n", "(a String)", '"x;") (Row "z;"'),
        (",Dose,,Time,\nname,10,20,30,40\nx,1,2,3,4\n", "(column-20 Int)", "2"),
        ("0,1\n0,1\n1,0\n", "(column-0 Int)", "0) (Row 1"),
        ("a,b\na,b\nb,b\na,a\n", "(a Char)", "#\\a) (Row #\\b) (Row #\\a"),
        ("Weight, kg\n1,5\n2,25\n", "(weight-kg Float)", "1.5) (Row 2.25"),
        ("Weight\n1,5\n2\n", "(weight Float)", "1.5) (Row 2.0"),
        ("name\nDoe, J\nRoe, K\n", "(name String)", '"Doe, J") (Row "Roe, K"'),
        ("Sales\nshop,sales\na,1\n", "(sales Int)", "1"),
        ("x, y\n1,5\n", "(x Int) (y Int)", "1 5"),
    ],
)
def test_the_delimiter_the_header_and_the_decimal_mark_are_found(saved, content, fields, rows):
    assert read(fields, saved(content)) == f"[(Row {rows})]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1.250;1\n750;2\n", "row 2, column x: .*point may mark decimals or thousands"),
        ("x;version\n1,250;1.10\n", "row 2, column x: .*comma may mark decimals or thousands"),
        ("X, kg\n1,5\n2,25\n", "one column.* with decimal commas, or two; for one, call the field x-kg"),
    ],
)
def test_a_mark_with_two_readings_is_not_guessed(saved, content, message):
    with pytest.raises(Error, match=message):
        read("(x Float)", saved(content))


def test_reading_keeps_no_session_alive(saved):
    session, path = Session(), saved("k\na\n")
    types = "(define-macro (make name) (define-type name A)) (make K) (define-record Row (k K))"
    session.execute(as_source(f"{types} (the (List Row) (read-data {path}))", "test.stl"))
    watched = weakref.ref(session)
    del session
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("String", " a\r ", '" a\\r "'),
        ("(Option String)", "NA", '(Some "NA")'),
        ("(Option Float)", "NA", "None"),
        ("(Option Age)", "NA", "(Some Na)"),
        ("Char", "é", "#\\é"),
        ("(List Age)", ["<18", "18-25"], "[Age-<18 Age-18-25]"),
        ("(List (List Float))", [[1, 2.5], []], "[[1.0 2.5] []]"),
        ("(List Point)", [{"X": 1, "y": 2}, {"x": 3}], "[(Point 1 (Some 2)) (Point 3 None)]"),
        ("(List Shape)", ["circle", {"polygon": 4}, {"Box": [1, 2]}], "[Circle (Polygon 4) (Box 1.0 2.0)]"),
        ("Tree", {"node": ["leaf", {"node": ["leaf", "leaf"]}]}, "(Node Leaf (Node Leaf Leaf))"),
        ("(Tuple Int City)", [1, "paris"], "(tuple 1 Paris)"),
        ("(Matrix 1 2)", [[1, 2]], "(matrix [1.0 2.0])"),
        ("(Set Int)", [2, 1, 2], "(list->set [1 2])"),
        ("(Map City Int)", {"paris": 1}, "(list->map [(tuple Paris 1)])"),
    ],
)
def test_json_gives_every_kind_of_type(saved, kind, cell, value):
    assert read(f"(it {kind})", saved(json.dumps({"it": cell}), "data.jsonl")) == f"[(Row {value})]"


def test_json_may_be_one_array_and_a_csv_cell_may_be_json(saved):
    wanted = "[(Row [1 2]) (Row [])]"
    assert read("(xs (List Int))", saved('[{"xs": [1, 2]},\n {"xs": []}]', "data.json")) == wanted
    assert read("(xs (List Int))", saved('xs,n\n"[1, 2]",2\n[],0\n')) == wanted


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"ps": []}\n\n{"ps": [{"x": 1}, {"x": "a"}]}', 'row 3, column ps.x: "a" is not a whole number'),
        ('{"ps": []}\n{"ps": 3}', 'row 2, column ps: "3" is not an array'),
        ('{"ps": []}\n{"ps": [}', "row 2: this is not JSON"),
        ('{"ps": []}\n[1]', "row 2: an array is not an object"),
        ('{"ps": ' + "[" * 100_000, "row 1: this is nested more than 200 deep"),
    ],
)
def test_broken_json_is_refused_with_the_place(saved, content, message):
    with pytest.raises(Error, match=message):
        read("(ps (List Point))", saved(content, "data.jsonl"))


def test_json_may_nest_up_to_the_limit_and_brackets_in_text_do_not_count(saved):
    tree = '{"node": ["leaf", ' * 99 + '"leaf"' + "]}" * 99
    line = f'{{"note": {json.dumps(chr(34) + "[" * 300)}, "it": {tree}}}'
    assert read("(it Tree)", saved(line, "data.jsonl")).count("Node") == 99


def test_a_quoted_cell_may_hold_many_lines_and_separators(saved):
    note = "a; b | c,\n" * 70 + "end"
    assert read("(n Int)", saved(f'note,n\n"{note}",1\n"{note}",2\n')) == "[(Row 1) (Row 2)]"


def test_many_rows_read_as_each_does_alone(saved):
    fields = "(x Float) (city City) (points (List Point)) (name String)"
    rows = [
        {"x": -0.5, "city": "paris", "points": [{"x": -n, "y": n or None}] * n, "name": "é" * n}
        for n in range(3)
    ]
    lines = [json.dumps(row) + "\n" for row in rows]
    alone = [read(fields, saved(line, "data.jsonl"))[1:-1] for line in lines]
    assert read(fields, saved("".join(lines * 50), "data.jsonl")) == f"[{' '.join(alone * 50)}]"


def test_a_program_can_catch_a_bad_file():
    assert "cannot read" in run(
        '(try (show (the (List Point) (read-data "/no/such.csv"))) ((Failure why) why))'
    )


def learned(path, header, options=""):
    evolve = f"(evolve {header} :examples {path} :using (+) :strategy montana :population 20 {options})"
    return run(f"{evolve} (add 20 22)")


def test_columns_match_arguments_by_name_and_the_rest_is_the_result(saved):
    header = "(add (a-b Int) (c Int)) -> Int"
    assert learned(saved("Sum,C,A b\n3,1,2\n12,5,7\n"), header) == "42"
    path = saved("sum,c,a_b,note\n3,1,2,x\n12,5,7,y\n")
    assert learned(path, header, ':target "SUM"') == "42"
    with pytest.raises(Error, match=r"more than one column that could be the result: sum, note"):
        learned(path, header)
    with pytest.raises(Error, match="both an input and the result"):
        learned(path, header, ':target "c"')


PIECES = [*',;\t"\n\r{}[]:-. \0\ufeffé', "x", "y", '"x"', "1", "1e5", "null", "x,y\n", '{"x":', "\\"]


@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(content=st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_file_gives_rows_or_an_error_that_names_it(saved, content):
    try:
        assert read("(x (Option Float))", saved(content, "data")).startswith("[")
    except Error as error:
        assert "/data" in error.diagnostics[0].message
