"""Rows without results: how they are given, and what the judge makes of them."""

import random

import pytest

from stlisp.diagnostics import Error
from stlisp.search.confidence import judge
from stlisp.search.confidence.sampling import sampled, shapes_of
from stlisp.search.driver.doubt import inputs_to_ask
from stlisp.search.problem.from_form import problem_from
from stlisp.syntax.reader import as_source, read_text
from stlisp.types.terms import STRING

ONE = '(evolve (f (s String)) -> Int :examples [("a" => 1)]'
TWO = '(evolve (f (s String) (n Int)) -> Int :examples [("a" 1 => 1)]'


@pytest.fixture
def posed(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def posed(text, **files):
        for name, content in files.items():
            (tmp_path / name.replace("_", ".")).write_text(content)
        [step] = lab.session.check(as_source(text, "test.stl"))
        return problem_from(step, lab.session.compiler)

    return posed


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        (f'{ONE} :inputs ["b" "c" "b"])', [("b",), ("c",), ("b",)]),
        (f'{ONE} :inputs [("b") (show 1) "d"])', [("b",), ("1",), ("d",)]),
        (f"{ONE} :inputs (map show [1 2]))", [("1",), ("2",)]),
        (f"{ONE} :inputs [])", []),
        (f'{TWO} :inputs [("b" 2) ((show 1) (+ 1 2))])', [("b", 2), ("1", 3)]),
        (f'{TWO} :inputs (zip ["b"] [2]))', [("b", 2)]),
        (f'{TWO} :inputs "in.csv" :separator ";")', [("b", 2), ("d", 4)]),
    ],
)
def test_inputs_are_written_computed_or_read(posed, text, inputs):
    assert posed(text, in_csv="n;other;s\n2;x;b\n;y;c\n4;;d\n").inputs == inputs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{ONE} :inputs [("b" => 1)])', "an input has no result"),
        (f'{ONE} :inputs ["b" 2])', "the argument s of f"),
        (f'{TWO} :inputs ["b"])', "takes 2 arguments, but this row has 1"),
        (f"{TWO} :inputs (range 0 3))", "the rows of :inputs"),
        (f'{ONE} :inputs [(show (f "b"))])', "has not been learned yet"),
        (f'{ONE} :inputs ["b"] :minimize (f "b"))', "cannot go with"),
        (f'{TWO} :inputs "in.csv")', "has no column n"),
        ('(evolve (f (s String)) -> Int :examples "in.csv")', "no rows with a result"),
        ('(evolve (f (s String)) -> Int :data "in.csv")', "the value is missing"),
    ],
)
def test_bad_inputs_are_refused(posed, text, message):
    with pytest.raises(Error, match=message):
        posed(text, in_csv="s,y\nb,\n")


def test_inputs_use_a_generic_signature_as_most_examples_do(posed):
    generic = '(evolve (f (xs (List t))) -> Int :examples [([] => 0) ("ab" => 2) ("c" => 1)] :inputs'
    problem = posed(f'{generic} ["xyz"])')
    assert (problem.inputs, [row.instance for row in problem.examples]) == ([("xyz",)], [1, 0, 0])
    with pytest.raises(Error, match="must be Char, but this is Int"):
        posed(f"{generic} [[1 2]])")


def test_rows_of_a_file_without_a_result_are_inputs_unless_the_gap_is_a_value(posed, capsys):
    rows = "s,y\na,1\nb,\nc,3\nd,NA\n,NA\n"
    problem = posed('(evolve (f (s String)) -> Int :examples "x.csv" :inputs ["z"])', x_csv=rows)
    assert [row[:2] for row in problem.examples] == [(("a",), 1), (("c",), 3)]
    assert (problem.inputs, problem.places) == ([("b",), ("d",), ("z",)], ["x.csv, row 2", "x.csv, row 4"])
    assert "skipped row 6 of x.csv: an argument is missing" in capsys.readouterr().err
    problem = posed('(evolve (f (s String)) -> (Option Int) :examples "x.csv" :skip [6])')
    assert (len(problem.examples), problem.inputs) == (4, [])
    rows = '[{"s": "a", "y": ""}, {"s": "b", "y": null}, {"s": "c"}]'
    assert posed('(evolve (f (s String)) -> String :examples "x.json")', x_json=rows).inputs == [
        ("b",),
        ("c",),
    ]


def judged(lab, examples, inputs, *bodies):
    """Gives the run, and the position of the body that it likes best."""
    run = lab.prepare(f"(evolve (f (s String)) -> String :examples [{examples}] :inputs [{inputs}])")
    fits = [run.propose(*read_text(body), "test") for body in bodies]
    assert not any(fit.wrong for fit in fits)
    return run, fits.index(run.archive.best)


def test_a_small_sample_has_the_rare_shapes_and_mostly_the_common_one():
    rare = [("n/a",), ("",), ("Lee, Al",)]
    inputs = [(f"Al {number}",) for number in range(1500)] + rare
    drawn = list(sampled([STRING], inputs, random.Random(0)))[:16]
    assert set(rare) <= set(drawn) and shapes_of([STRING], drawn).count("Aa 9") > 10


BY_DAY, BY_MONTH = (
    f'(format-date "%b %Y" (unwrap (parse-date "{pattern}" s)))' for pattern in ("%d/%m/%Y", "%m/%d/%Y")
)
DATES = '("03/03/2021" => "Mar 2021") ("11/11/1999" => "Nov 1999") ("05/05/2005" => "May 2005")'


@pytest.fixture
def credulous(monkeypatch):
    """Leaves only the rivals to lower a confidence."""
    monkeypatch.setitem(judge.fitted()["confidence"], "bias", 50)


@pytest.mark.parametrize(("deciding", "winner"), [("25/04/2021", 0), ("04/25/2021", 1)])
def test_another_row_decides_whether_the_day_or_the_month_is_first(lab, credulous, deciding, winner):
    run, best = judged(lab, DATES, f'"03/04/2021" "{deciding}" "01/02/2020"', BY_DAY, BY_MONTH)
    assert best == winner and run.may_bind


@pytest.mark.parametrize("examples", [DATES, '("03/03/2021" => "Mar 2021")'])
@pytest.mark.parametrize("inputs", ["", '"07/07/2020" "03/04/2021"'])
def test_a_toss_up_between_the_day_and_the_month_is_asked_and_not_bound(lab, credulous, examples, inputs):
    run, _ = judged(lab, examples, inputs, BY_DAY, BY_MONTH)
    [asked] = inputs_to_ask(run, run.archive.best)
    assert (
        not run.may_bind and asked in (inputs or asked) and len(set(map(int, asked[1:].split("/")[:2]))) == 2
    )


def test_a_fit_whose_results_are_unlike_the_examples_loses(lab):
    examples, bodies = (
        '("Ada Ito 31" => "Ito") ("Bo Li 7" => "Li")',
        ["(second (words s))", "(second (reverse (words s)))"],
    )
    assert judged(lab, examples, '"Dr. J. Kay 4" "Al 2. Lee 52"', *bodies)[1] == 1
    assert judged(lab, examples, '"Jo Kay 12 4" "Al Lee - 52"', *bodies)[1] == 0


def test_inputs_on_which_a_fit_fails_lower_its_confidence(lab):
    examples = '("Ada Ito" => "Ito") ("Bo Li" => "Li")'
    runs = [judged(lab, examples, each, "(second (words s))")[0] for each in ('"Jo Kay"', '"Jo Kay" "Cher"')]
    sound, failing = (run.confidence(run.archive.best) for run in runs)
    assert failing < sound and inputs_to_ask(runs[1], runs[1].archive.best) == ['"Cher"']
