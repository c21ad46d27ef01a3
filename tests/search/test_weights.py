"""The weights of rows, from each interface to the problem and the score."""

import pandas as pd
import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.syntax.reader import read_text

ROWS = "[(1 => 1.0) (2 => 5.0) (3 => 9.0)]"


def test_weights_scale_the_loss_and_a_zero_leaves_the_row_out(lab):
    run = lab.prepare(f"(evolve (f (x Int)) -> Float :data {ROWS} :weights [30 10 0])")
    assert run.problem.weights.tolist() == pytest.approx([1.5, 0.5])
    assert run.verifier.score(read_text("1.0")[0], "test").loss == pytest.approx(4.0)


def test_a_column_of_weights_is_not_taken_for_the_result(lab, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,w,y\n1,3,1.5\n2,1,2.5\n")
    evolve = f'(evolve (f (x Int)) -> Float :data "{path}" :weights "w")'
    problem = lab.prepare(evolve).problem
    assert [(row.result, row.weight) for row in problem.data] == [(1.5, 3.0), (2.5, 1.0)]
    for cell, cause in ("-1", '"-1" is not a weight'), ("", "the weight is missing"):
        path.write_text(f"x,w,y\n1,3,1.5\n2,{cell},2.5\n")
        with pytest.raises(Error, match=f"row 3.*{cause}"):
            lab.prepare(evolve)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("[1 -2 1]", "weight 2 is -2.0"),
        ("[1 1 +nan.0]", "weight 3 is nan"),
        ("[0 0 0]", "every weight is zero"),
        ("[1 1]", "each of the 3 rows, but there are 2"),
        ('"w"', ":data is not a file"),
    ],
)
def test_bad_weights_are_refused(lab, weights, message):
    with pytest.raises(Error, match=message):
        lab.prepare(f"(evolve (f (x Int)) -> Float :data {ROWS} :weights {weights})")


@pytest.mark.parametrize("weights", ["w", [1, 1, 9]])
def test_python_takes_a_column_or_numbers(weights):
    def f(x: int) -> int: ...

    frame = pd.DataFrame({"x": [1, 1, 1], "w": [1, 1, 9], "y": [0, 0, 1]})
    options = {"target": "y", "using": "0 1", "strategy": "random", "evaluations": 20}
    assert stlisp.Session().evolve(f, data=frame, weights=weights, **options)(1) == 1
