"""Exported SQL does in a real database what the machine does. STLISP_TEST_POSTGRES names a server."""

import os
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stlisp
from stlisp import cli
from stlisp.diagnostics import Error, Source
from stlisp.export.selection import named
from stlisp.session import Session
from stlisp.sklearn import Classifier
from stlisp.syntax.atoms import literal_text
from stlisp.types.terms import BOOL, FLOAT, STRING

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
sys.path += [str(BENCHMARKS / "sql_export"), str(BENCHMARKS / "synthesis")]

import agreement  # noqa: E402
import corpus  # noqa: E402
import library_rows  # noqa: E402
import tasks  # noqa: E402

RULE = """
(define-type Decision Grant Refuse)
(define-type Home Family Owns Rents-A-Flat Home-18)
(define-record Row (home Home) (income Int))
(define (predict-decision (row Row)) -> Decision
  (if (and (<= (.income row) 40000) (!= (.home row) Owns)) Refuse Grant))
"""


@pytest.fixture(params=["duckdb", "postgres"])
def database(request):
    address = os.environ.get("STLISP_TEST_POSTGRES")
    if request.param == "postgres" and not address:
        pytest.skip("STLISP_TEST_POSTGRES names no server")
    database = agreement.Database(request.param, address)
    yield database
    database.close()


def exported(program, target, *names):
    session = Session()
    session.execute(Source("program.stl", program))
    return session.export(target, [named(session.environment, name) for name in names])


def test_a_sample_of_the_library_agrees(database):
    session = library_rows.session_of_library()
    chosen = [each for each in library_rows.functions(session) if each.name.startswith("form-")]
    for function in chosen + library_rows.functions(session)[::24]:
        case = library_rows.case_of(session, function, 40)
        verdicts, faults = case.compare(database, session.export(database.target, [function]))
        assert verdicts["same value"] and not faults, function.name


def test_a_sample_of_the_corpus_agrees(database):
    path = corpus.FOLDER / "column-contacts.stl"
    session, seen = (
        corpus.session_of(path),
        [each for each in corpus.entries(path) if each.part == corpus.FITTING],
    )
    for entry in random.Random(0).sample(seen, 4):
        verdicts, faults = tasks.case_of(session, entry, 50).compare(
            database, tasks.exported(session, entry, database.target)
        )
        assert verdicts.total() == 50 and not faults, entry.name


def test_the_comparison_sees_a_wrong_function(database):
    session = Session()
    session.execute(Source("program.stl", "(define (share (n Int)) (div 7 n))"))
    case = agreement.Case(session, "share")
    for n in 0, 2, -2:
        case.add([n])
    wrong = exported("(define (share (n Int)) (if (= n 0) 0 (quotient 7 n)))", database.target)
    assert case.compare(database, wrong)[0] == {
        "same value": 1,
        "other value": 1,
        "only the machine raises": 1,
    }


def test_null_gives_null_though_another_argument_fails(database):
    database.run(exported("(define (initials (a String) (b String)) (cons (first a) b))", database.target))
    columns = database.load([STRING, STRING], [["", None], ["ab", "c"]])
    assert database.outcomes(f"initials({columns})", [0, 1]) == [None, "ac"]


@pytest.mark.parametrize("test", ["(> x (maximum xs))", "(< (if (> (maximum xs) 0) 1 2) 0)"])
def test_an_operand_fails_though_the_comparison_is_settled_without_it(database, test):
    session = Session()
    session.execute(Source("program.stl", f"(define (f (x Float) (xs (List Float))) {test})"))
    case = agreement.Case(session, "f")
    case.add([float("nan"), []])
    assert case.compare(database, session.export(database.target))[0] == {"both raise": 1}


def test_a_rule_takes_the_columns_of_its_table_as_they_are_spelled(database):
    database.run(exported(RULE, database.target))
    calls = ["'OWNS', 1", "' rents_a  flat.', 1", "'18', 1", "'family', 50000", "NULL, 1", "'owns', NULL"]
    [row] = database.run("SELECT " + ", ".join(f"predict_decision({each})" for each in calls))
    assert row == ("Grant", "Refuse", "Refuse", "Grant", None, None)
    with pytest.raises(agreement.ERRORS, match='"boat" is no Home'):
        database.run("SELECT predict_decision('boat', 1)")


def test_each_enumeration_is_compared_in_its_own_order(database):
    for name, constructors in ("up", "Low High"), ("down", "High Low"):
        program = f"(define-type Level {constructors}) (define ({name} (a Level) (b Level)) (compare a b))"
        database.run(exported(program, database.target))
    assert database.run("SELECT up('Low', 'High'), down('Low', 'High')") == [(-1, 1)]


@pytest.mark.parametrize("kind", ["score", "rule"])
def test_an_estimator_takes_and_gives_labels(database, kind):
    chance, size = np.random.default_rng(0), 600
    homes = chance.choice(["it's owned", "rents", "$$\\", None], size)
    frame = pd.DataFrame(
        {"Age": chance.uniform(20, 80, size), "from": homes, "smokes": chance.random(size) < 0.3}
    )
    points = np.c_[
        np.zeros(size), (frame["Age"] - 50) / 10 + 2 * frame["smokes"], 3.0 * (homes == "it's owned") - 1
    ]
    is_refused = (homes == "$$\\") | (pd.isna(homes) & frame["smokes"])
    labels = (
        (points + chance.gumbel(size=(size, 3))).argmax(1)
        if kind == "score"
        else np.where(is_refused, "n'o", "yes")
    )
    model = Classifier(evaluations=100).fit(frame, labels)
    assert ("max-by" in model.source_) == (kind == "score")
    frame.loc[:9, "from"] = "unseen"
    used = frame[frame.columns[[each.position for each in model._features]]]
    types = [{"f": FLOAT, "b": BOOL}.get(each.kind, STRING) for each in used.dtypes]
    columns = database.load(types, used.astype(object).where(used.notna(), None).values.tolist())
    database.run(model.export(database.target))
    assert database.outcomes(f"predict({columns})", range(size)) == model.predict(frame).tolist()


def test_names_and_texts_stay_names_and_texts(database):
    text = "'); DROP TABLE given; --\\'\n$$ */ :x \u202e __SQLGLOT__LB__"
    program = f"""
      (define (reverse (select String) (a-b Int) (a_b Int) (größe Int)) -> String
        "Ends the comment\\r SELECT 1/0; \\u{{2028}}"
        (concat (library.reverse select) {literal_text(text)} (show (- a-b a_b größe))))
      (define (stl-fail (s String)) (format-date "'$$\\\\%Y\\"" (unwrap (parse-date "$$'\\\\d%Y" s))))
      (define ({"long-" * 20}a) 1) (define ({"long-" * 20}b) 2)"""
    database.run(exported(program, database.target))
    long = ("long_" * 20)[:56]
    [row] = database.run(
        f"SELECT my_reverse('ab', 5, 2, 1), reverse('ab'), my_stl_fail('$$''\\d2024'), {long}(), {long}_2()"
    )
    assert row == (f"ba{text}2", "ba", "'$$\\2024\"", 1, 2)


def test_values_that_are_used_twice_do_not_grow_the_query_exponentially(database):
    steps = " ".join(f"(x{n + 1} (- (* x{n} 2) x{n}))" for n in range(40))
    database.run(exported(f"(define (chain (x0 Int)) (let ({steps}) x40))", database.target))
    assert database.run("SELECT chain(7)") == [(7,)]


@pytest.mark.parametrize(
    ("body", "reason", "place"),
    [
        ("(if (< n 1) 0 (f (- n 1)))", "`f` calls itself", "(f (- n 1))"),
        ("(let next ((i n)) (if (< i 1) 0 (next (- i 1))))", "a local function that calls itself", "next"),
        ("(do (while (> n 0) (set! n (- n 1))) n)", "`while` has no faithful translation", "(while"),
        ("(let ((t 0)) (+ (count (lambda (x) (set! t x) true) [1 2]) t))", "`set!`", "(set!"),
        ("(do (print n) n)", "this has no faithful translation", "(print"),
        ("(try (div 1 n) (_ 0))", "`try` has no faithful translation", "(try"),
        ("(+ n (floor (random)))", "`random` has no faithful translation", "(random)"),
        ("(length (permutations (digits n)))", "`permutations` has no faithful translation", "(permutations"),
        ("(length (format-number (show n) 1))", "its pattern must be a constant", "(format-number"),
        ('(length (format-number "none" n))', "has no 0, # or ? to stand for a digit", "(format-number"),
        ('(if (some? (parse-date "%G-%V" (show n))) 1 0)', "it reads the year", "(parse-date"),
        ("(floor (norm (the (Vector 1) (list->vector [(int->float n)]))))", "`list->vector`", "(list->"),
        ("(+ n (car []))", "always raises Bad-List-Element", "(car"),
    ],
)
def test_what_has_no_faithful_translation_is_refused_by_name(body, reason, place):
    with pytest.raises(Error) as caught:
        exported(f"(define (f (n Int)) -> Int {body}) (define (g) 1)", "duckdb")
    [fault] = caught.value.diagnostics
    assert fault.message.startswith("f cannot be exported to DuckDB: ") and reason in fault.message
    assert fault.span.text.startswith(place) and fault.hint == "name those that can be exported: g"


@pytest.mark.parametrize(
    ("program", "names", "reason"),
    [
        ("(define (twice x) (* 2 x))", [], "it is generic"),
        ("(define (f (rows (List (List Int)))) 1)", [], r"SQL has no type for \(List \(List Int\)\)"),
        ("(define-type Tree Leaf (Node Tree Tree)) (define (f (t Tree)) 1)", [], "no type for Tree"),
        ('(define (f) "\\u{0}")', [], "cannot hold the character with the code 0"),
        (f"(define (f {' '.join(f'(x{n} Int)' for n in range(101))}) 1)", [], "at most 100 arguments"),
        ("(define limit 1)", [], "no function has been defined"),
        ("(define limit 1)", ["limit"], "only functions are exported to SQL"),
    ],
    ids=range(7),
)
def test_what_a_database_cannot_hold_is_refused(program, names, reason):
    with pytest.raises(Error, match=reason):
        exported(program, "postgres", *names)


def test_the_command_and_python_give_the_same_text(tmp_path, capsys):
    program = """(define rate 0.5) (set! rate 0.2)
                 (define (twice x) (* 2 x)) (define (tax (x Float)) (twice (* rate x)))"""
    (path := tmp_path / "tax.stl").write_text(program)
    assert cli.run(["export", str(path), "--to", "duckdb"]) == 0
    session = stlisp.Session()
    session.eval(program)
    text = "CREATE OR REPLACE MACRO tax(x DOUBLE) AS\n  2 * (0.2 * x);\n"
    assert capsys.readouterr().out == session["tax"].export("duckdb") == text
