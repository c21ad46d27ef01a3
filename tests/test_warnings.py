"""What is worth telling of a program that is allowed to run."""

import itertools
import random

import pytest

from stlisp.diagnostics import Error
from stlisp.search.progress import Silent
from stlisp.session import Session
from stlisp.syntax.reader import as_source, load


class Listener(Silent):
    def __init__(self):
        self.warnings = []

    def warn(self, text):
        self.warnings.append(text)


def warnings_of(text):
    listener = Listener()
    Session(observer=listener).execute(as_source(text, "test"))
    return listener.warnings


def places_warned_of(text):
    session = Session()
    session.check(as_source(text, "test"))
    return [warning.span.text for warning in session.environment.warnings]


def test_a_constructor_without_its_capital_is_pointed_out():
    assert warnings_of("(define-type Light Red Green)\n(match Green (red 1) (green 2))") == [
        "test:2:22: warning: this arm never runs, as those above it match all that it does\n"
        "   2 | (match Green (red 1) (green 2))\n"
        "     |                      ^^^^^^^^^\n"
        "  hint: red is in lower case, so it is a variable, and matches anything"
    ]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("(match 1 (0 1) (1 2) (0 3) (_ 4))", ["(0 3)"]),
        ('(match "a" ("a" 1) ("ab" 2) ([#\\a x y] 3) ("" 4) ([] 5) ("a" 6) (_ 7))', ["([] 5)", '("a" 6)']),
        ("(match None (None 1) ((Some _) 2) (_ 3))", ["(_ 3)"]),
        ("(try 1 (_ 2) (Too-Much-Time 3))", ["(Too-Much-Time 3)"]),
        ("(define-macro (case x arm ...) (match x arm ... (_ 0))) (case true (true 1) (false 2))", []),
        ("(define-type Item Dot) (define (f (xs (List item))) -> item (car xs))", []),
        ("(define-type Shape Dot) (evolve (f (s shape) (x item)) -> Int :minimize (f 1 1))", ["shape"]),
        ("(evolve (f (x real)) -> real :where ((Num real)) :minimize (f 1))", []),
        ("(evolve (f (n int)) -> Int :examples [(1 => 1)])", ["int"]),
        ("(define-type T A) (evolve (f (x t) (v (Vector float))) -> t :minimize (f 1 (vector 1)))", []),
    ],
)
def test_warnings_are_about_these_places(text, places):
    assert places_warned_of(text) == places


def test_an_arm_is_reported_exactly_when_no_value_reaches_it():
    chance, columns = random.Random(0), [("true", "false"), ("0", "1", "2"), ("true", "false")]
    for _ in range(60):
        arms = [[chance.choice([*column[:2], "_"]) for column in columns] for _ in range(5)] + [["_"] * 3]
        reached = {
            next(
                n for n, arm in enumerate(arms) if all(p in ("_", v) for p, v in zip(arm, value, strict=True))
            )
            for value in itertools.product(*columns)
        }
        texts = [f"((tuple {' '.join(arm)}) {n})" for n, arm in enumerate(arms)]
        warned = places_warned_of(f"(match (tuple true 0 true) {' '.join(texts)})")
        assert warned == [text for n, text in enumerate(texts) if n not in reached]


def test_a_program_cannot_save_over_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = '(define (f) 1) ; a remark\n(save "./me.stl" f)'
    (tmp_path / "me.stl").write_text(text)
    with pytest.raises(Error, match="is the program that is running"):
        Session().execute(load(tmp_path / "me.stl"))
    assert (tmp_path / "me.stl").read_text() == text
