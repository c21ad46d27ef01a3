"""An `evolve` learns the same whatever its arguments, its function and the user's definitions are called."""

import re

import pytest

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.special import SPECIAL_FORMS

TYPES = "(define-type Shape Dot (Box Int)) (define-type Colour Red Blue Green)"
EVERY_FORM_HIDDEN = " ".join(
    f"(library.define ({name} x) x)" for name in (*SPECIAL_FORMS, "else") if not name.startswith("define")
)
CLASSES = """(F (A Bool) (c (Option Colour))) -> Colour
  :data [(true None => Red) (true (Option.Some Blue) => Red) (false None => Blue)
         (false (Option.Some Blue) => Green) (false (Option.Some Green) => Blue)]"""

# In each problem, F is the function and A an argument. A call follows, with its value.
PROBLEMS = {
    "lambda": (
        "(F (A Int) (xs (List Int))) -> (List Int) :examples [(2 [1 2] => [2 4]) (3 [4 0 7] => [12 0 21])]",
        "(F 4 [2])",
        "[8]",
    ),
    "tuple": (
        "(F (A Int) (y Int)) -> (Tuple Int Int) :examples [(1 2 => (library.tuple 2 1))] :strategy random",
        "(F 1 2)",
        "(tuple 2 1)",
    ),
    "match": (
        "(F (A Shape)) -> Int :examples [(Dot => 0) ((Box 3) => 3) ((Box 7) => 7)] :strategy montana",
        "(F (Box 7))",
        "7",
    ),
    "rules": (CLASSES, "(F false (Some Blue))", "Green"),
    "steps": (CLASSES + " :strategy steps :generations 20", "(F true None)", "Red"),
    "formula": (
        "(F (A Bool) (x Float)) -> Float :data [(true 1 => 5) (false 2 => 4) (true 3 => 9) (false 5 => 10)]",
        "(F true 3)",
        "9.0",
    ),
    "call": (
        "(F (A (-> Int Int)) (x Int)) -> Int :examples [(inc 1 => 3) (square 3 => 81) (negate 4 => 4)]",
        "(F dec 5)",
        "3",
    ),
    "sketch": (
        """(F (A Int) (p (Tuple Int Int))) -> Int :examples [(1 (library.tuple 2 3) => 4)] :confidence 0
           :sketch (library.let (((tuple x y) p)) (+ A ?)) :using (+)""",
        "(F 1 (library.tuple 2 3))",
        "4",
    ),
}


@pytest.mark.parametrize(
    ("problem", "argument", "function", "definitions"),
    [
        ("lambda", "lambda", "map", ""),
        ("tuple", "tuple", "let", ""),
        ("match", "match", "f", ""),
        ("match", "s", "match", ""),
        ("rules", "else", "cond", ""),
        ("rules", "Some", "if", ""),
        ("steps", "and", "if", ""),
        ("formula", "if", "f", ""),
        ("call", "let", "f", ""),
        ("sketch", "tuple", "let", ""),
        *((problem, "a", "f", EVERY_FORM_HIDDEN) for problem in ("lambda", "match", "rules", "formula")),
    ],
    ids=lambda value: value[:10],
)
def test_it_is_learned_and_its_source_reads_back(lab, problem, argument, function, definitions):
    names = {"A": argument, "F": function}
    evolve, call, value = (
        re.sub(r"\b[AF]\b", lambda found: names[found[0]], text) for text in PROBLEMS[problem]
    )
    lab(f"{TYPES} {definitions} (library.evolve {evolve} :evaluations 100000 :workers 1)")
    source = lab(f"(library.source {function})")
    assert source.startswith(f"(define ({function} ({argument} ")
    assert Session().execute(as_source(f"{TYPES} {definitions} {source} {call}", "again")).show() == value


def test_columns_checkpoints_and_hints_use_the_users_names(lab, tmp_path):
    (tmp_path / "d.csv").write_text("y,lambda\n2,1\n10,5\n")
    evolve = f"""(evolve (f (lambda Int)) -> Int :data "{tmp_path}/d.csv" :checkpoint "{tmp_path}/c"
                   :using (+) :strategy montana :evaluations 500)"""
    for _ in range(2):
        lab(evolve)
        assert lab.body("f") == "(+ lambda lambda)"
    with pytest.raises(Error, match=r":start \(lambda\)"):
        lab("(evolve (g (lambda Int)) -> Int :examples [(1 => 1) (2 => 5)] :using (abs) :evaluations 50)")


def test_a_macro_may_name_the_arguments(lab):
    lab("(define-macro (learn f) (evolve (f (x Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+)))")
    assert lab("(learn twice) (twice 4)") == 8
