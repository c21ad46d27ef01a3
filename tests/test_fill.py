"""`stlisp fill`."""

import io
from pathlib import Path

import pytest

from stlisp import cli
from stlisp.fill.filling import strange_formulas
from stlisp.search.driver.search import Search
from stlisp.syntax.reader import read_text

CODES = "id,code,out\n1,AB-123,123\n2,XYZ-045,045\n3,KL-908,908\n4,MNO-771,771\n5,PQ-310,310\n"


@pytest.fixture
def fill(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(table, *arguments, status=0, answers=""):
        Path("t.csv").write_text(table, encoding="utf-8")
        monkeypatch.setattr("sys.stdin", io.StringIO(answers))
        given = cli.run(["fill", "t.csv", "--target", "out", "--evaluations", "20000", *arguments])
        output, errors = capsys.readouterr()
        assert given == status, errors
        return output, errors

    return run


def test_it_fills_what_it_trusts_and_accounts_for_the_rest(fill, capsys):
    output, errors = fill(CODES + "6,RS-007,\n7,,\n8,see note 4,\n", "--program", "f.stl")
    assert output == CODES + "6,RS-007,007\n7,,\n8,see note 4,\n"
    assert "filled 1 cell of out from code by\n  (" in errors
    assert "\nleft 2 empty: 1 " in errors
    assert (
        '1 with nothing to fill from\nto settle most, fill in this row:\n  row 9: code "see note 4"' in errors
    )
    assert cli.run(["-e", '(import "f.stl") (print (fill-out "TU-050"))']) == 0
    assert capsys.readouterr().out == "050\n"


def test_stray_rows_in_a_short_file_cast_no_doubt_on_the_others(fill):
    typed = "day,out\n14/03/2021,2021-03-14\n02/11/2019,2019-11-02\n23/07/2020,2020-07-23\n"
    table = typed + "09/01/2022,{}\nn/a,\n30/12/2018,{}\n31/02/2020,\n"
    assert fill(table.format("", ""))[0] == table.format("2022-01-09", "2018-12-30")


def test_the_output_may_be_the_input(fill):
    assert fill(CODES + "6,RS-007,\n", "--from", "Code", "--output", "t.csv")[0] == ""
    assert Path("t.csv").read_text() == CODES + "6,RS-007,007\n"


def test_of_many_examples_the_search_gets_those_that_matter(fill):
    rows = [f"{number},{number % 89},{number}" for number in range(100, 400)]
    rows[200] = "300,33,33"
    table = "\n".join(["a,b,out", *(f"{row}" for row in rows), "500,55,\n"])
    output, errors = fill(table, status=1)
    assert not output
    assert (
        't.csv, row 202, column out: "33" may be a slip, since the other 299 examples imply "300"' in errors
    )


def test_a_fit_that_has_a_case_for_a_slip_does_not_spread_it(fill, monkeypatch):
    [body] = read_text('(if (starts-with? "QQ" code) "554" (last (digit-runs code)))')
    monkeypatch.setattr(Search, "learn", lambda self, _: self.set_up().propose(body, "test"))
    table = CODES + "6,QQ-555,554\n7,EF-246,246\n8,QQ-777,\n"
    output, errors = fill(table, "--from", "code")
    assert 'warning: t.csv, row 7, column out: "554" may be a slip' in errors
    assert output == table


def test_a_column_that_is_yet_to_be_filled_is_no_source(fill):
    table = "code,twin,out\nAB-123,123,123\nXYZ-045,045,045\nKL-908,908,908\nMNO-771,771,771\nRS-007,,\n"
    assert "of out from code by" in fill(table)[1]


def test_a_row_with_the_inputs_of_an_example_gets_its_cell(fill):
    table = "a,b,out\nred,x,R\nred,y,R\nred,x,{}\nblue,x,\n"
    assert fill(table.format(""))[0] == table.format("R")


def test_a_formula_is_written_only_if_an_example_is_like_it():
    results = ["+44 20", "+SUM(1)", "=1 (2)", "-1.5", "@x", " =A1", "a=1"]
    assert strange_formulas(results, ["+1 (555) 0143"]) == {"+SUM(1)", "=1 (2)", "@x", " =A1"}


def test_answers_are_examples_and_are_written(fill):
    output, errors = fill("code,out\nAB-123,\nXYZ-045,\nKL-908,\n", "--ask", answers="?\n045\n")
    assert output.startswith("code,out\nAB-123,\nXYZ-045,045\n")
    assert 'row 2: code "AB-123"\nout: ?\nrow 3: code "XYZ-045"\nout: 045\n' in errors


def test_answers_are_kept_if_the_next_round_fails(fill, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("stlisp.fill.command.learn", interrupted)
    assert fill("code,out\na,\nb,\n", "--ask", answers="A\n", status=130)[0] == "code,out\na,A\nb,\n"


@pytest.mark.parametrize(
    ("table", "arguments", "status", "message"),
    [
        ("in,out\na,\n", [], 1, "column out of t.csv is empty"),
        ("in,out\n,A\n,\n", [], 1, "nothing to fill out from"),
        ("in,outs\na,A\n", [], 1, "did you mean outs?"),
        ("in,out\na,A\nb,B\na,C\n", [], 1, 'row 4, column out: it is "C", but row 2 has "A" for the same in'),
        (CODES, ["--from", "cod"], 1, "did you mean code?"),
        (CODES, ["--from", "out"], 2, "cannot be filled from itself"),
        (CODES, ["--program", "./t.csv"], 2, "would replace the table"),
        (CODES, ["--seconds", "-1"], 2, "--seconds"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(fill, table, arguments, status, message):
    assert message in fill(table, "--output", "t.csv", *arguments, status=status)[1]
    assert Path("t.csv").read_text() == table


def test_a_column_that_nobody_chose_need_not_be_used(fill):
    names = "Ada Lovelace", "Alan Turing", "Grace Hopper", "Tony Hoare"
    cells = '"Lovelace, A."', '"Turing, A."', '"Hopper, G."', ""
    rows = (f"{name},{name.lower()[:2]}@x.org,{cell}\n" for name, cell in zip(names, cells, strict=True))
    output, errors = fill("name,email,out\n" + "".join(rows))
    assert "of out from name by" in errors
    assert output.endswith('"Hoare, T."\n')
