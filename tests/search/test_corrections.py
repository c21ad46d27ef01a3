"""Adding rows to a search that is over, and naming a row that is mistyped."""

import pickle
from dataclasses import replace

import pandas as pd
import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.repl.shell import Shell
from stlisp.search.evaluate.harness import Harness
from stlisp.search.run import Run
from stlisp.syntax.reader import read_text

NAMES = ["Jo van Dyke", "Al Li", "Mary Ann Lee", "Al Li", "Tom Hill"]


def surname(name: str) -> str: ...


@pytest.fixture
def answer(capsys):
    shell = Shell()

    def answer(text):
        shell.submit(text)
        return "".join(capsys.readouterr())

    return answer


def test_the_repl_asks_about_an_input_and_tells_what_the_answer_changed(answer):
    assert "nothing has been evolved" in answer(":ask")
    answer("""(evolve (f (xs (List Int))) -> Int :examples [([1 2 7] => 7) ([4 9] => 9)]
                :inputs [[2 5] [8 3] [6 1]] :using (last maximum) :confidence 0 :evaluations 2000)""")
    assert "add an example for ([8 3] => ...)" in answer(":ask")
    other = 3 if answer("(f [8 3])").startswith("8") else 8
    told = answer(f":example ([8 3] => {other})")
    assert "for 2 of 3 inputs" in told and f"(f [8 3]) gave {11 - other}, and now gives {other}" in told
    assert "for 0 of 3 inputs" in answer(":example ([0 4] => 4) ([5] => 5)")
    assert "must be Int" in answer(':example ([1] => "a")')
    assert "has not been learned" in answer(":example ([1] => (f [2]))")
    assert ":keep binds" in answer(":example ([1 2] => 50)")
    assert answer("(f [8 3])").startswith(str(other))
    assert "6 of 6 examples" in answer(":example ([1 2] => 2)")


def test_only_a_search_of_examples_can_be_corrected(answer):
    answer("(evolve (f (n Int)) -> Int :data [(1 => 2)] :using (+) :strategy random :evaluations 50)")
    assert "did not learn from :examples alone" in answer(":example (2 => 4)")


def test_python_lists_its_doubts_and_refines_a_function(caplog):
    session, rows = stlisp.Session(), [("Ada Ito", "Ito"), ("Sam Smith", "Smith")]
    first = session.evolve(surname, examples=rows, inputs=NAMES, evaluations=50_000, confidence=0)
    assert {"Jo van Dyke", "Mary Ann Lee"} <= set(first.doubts()) and first.doubts(["Cy de la Rue"])
    refined = first.refine(pd.DataFrame({"name": ["Jo van Dyke"], "y": ["van Dyke"]}))
    assert refined.map(NAMES) == ["van Dyke", "Li", "Ann Lee", "Li", "Hill"]
    assert "for 2 of 5 inputs" in caplog.text and "Jo van Dyke" not in refined.doubts()
    assert (first("Jo van Dyke"), session["surname"]("Jo van Dyke")) == ("Dyke", "van Dyke")
    assert session["surname"].refine([("Jo van Dyke", "Dyke")])("Mary Ann Lee") == "Lee"
    with pytest.raises(stlisp.Error, match="the result of surname"):
        first.refine([("Al", 3)])
    with pytest.raises(stlisp.Error, match="cannot be refined"):
        pickle.loads(pickle.dumps(first)).refine(rows)


@pytest.mark.parametrize("previous", ["(last xs)", "(maximum xs)"])
def test_a_row_that_the_old_function_gets_right_changes_nothing(lab, previous):
    problem = lab.prepare("(evolve (f (xs (List Int))) -> Int :examples [([1 7] => 7) ([4 9] => 9)])").problem
    run = Run(Harness(replace(problem, previous=read_text(previous)[0]), lab.session.compiler))
    fits = {body: run.propose(*read_text(body), "test") for body in ("(last xs)", "(maximum xs)")}
    assert run.archive.best is fits[previous] and not run.is_sure


def test_one_mistyped_row_of_a_file_is_named(lab, tmp_path):
    (tmp_path / "a.csv").write_text("n,y\n1,4\n2,7\n5,16\n9,28\n11,304\n20,61\n7,22\n30,91\n")
    with pytest.raises(Error, match=r"(?s)example 5 \(.*a.csv, row 6\) may be mistyped.* gives 34, not 304"):
        lab(f'(evolve (f (n Int)) -> Int :examples "{tmp_path / "a.csv"}" :evaluations 20000)')
