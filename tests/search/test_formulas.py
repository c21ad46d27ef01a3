"""The search for formulas, through `evolve` with its default strategy."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import stlisp
from stlisp import cli
from stlisp.repl.shell import Shell
from stlisp.search.regression import start
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.poles import PoleDetector
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text

EXAMPLES = Path(__file__).parents[2] / "examples"
TOOLS = """(define (u) (+ 1.0 (* 4.0 (random))))
(define (rows count row) (map (lambda (_) (row)) (range 0 count)))
(define (any-vector) -> (Vector n) (build-vector (lambda (_) (random-normal))))
(define (any-matrix) -> (Matrix m n) (build-matrix (lambda (i j) (random-normal))))
(define (logistic x) (/ 1.0 (+ 1.0 (exp (- x)))))"""


def evolve_text(law, options="", count=200, evaluations=60_000, x="(u)", y="(u)"):
    rows = f"(rows {count} (lambda () (let ((x {x}) (y {y})) (tuple x y {law}))))"
    return (
        f"{TOOLS} (evolve (f (x Float) (y Float)) -> Float :data {rows} :evaluations {evaluations} {options})"
    )


def names_in(body):
    return set(re.findall(r"[^\s()]+", body))


@pytest.mark.parametrize(
    "law",
    [
        "(* x y)",
        "(/ x (* 4.0 pi (square y)))",
        "(+ (* 1.8 x) 32.0)",
        "(/ (* x y) (+ x y))",
        "(sqrt (+ (square x) (square y)))",
        "(* 2.37 x (exp (* -0.41 y)))",
        "(- (* x (sin (square y))) 1.0)",
        "(/ (pow x 1.5) 3.0)",
    ],
)
def test_an_exact_law_comes_back_as_it_is_written(lab, law):
    lab(evolve_text(law))
    assert lab.body("f") == law
    assert lab("(.evaluations (report f))") < 60_000


def test_breeding_finds_constants_inside_functions(lab):
    lab(evolve_text("(* x (exp (* -0.3 y)) (cos (* 2.5 y)))", evaluations=200_000))
    assert lab("(f 7 6.5)") == pytest.approx(7 * math.exp(-0.3 * 6.5) * math.cos(2.5 * 6.5), rel=1e-8)


def test_under_noise_the_knee_is_the_law_with_its_constants_snapped(lab):
    lab(evolve_text("(+ (* 2 pi (sqrt (/ x y))) (* 0.02 (random-normal)))", evaluations=15_000))
    assert lab.body("f") == "(* 2.0 pi (sqrt (/ x y)))"
    front = lab.session.last_search.front()
    assert len(front) > 2 and front[0].size == 1


def test_a_constant_near_a_notable_one_stays_if_the_rows_can_tell(lab):
    lab(evolve_text("(+ (* 3.15 x) (* 0.001 (random-normal)))", evaluations=5000))
    assert lab("(f 1 1)") == pytest.approx(3.15, abs=1e-3)


@pytest.mark.parametrize(
    ("examples", "body"),
    [
        ("(0 => 32) (100 => 212) (37 => 98.6)", "(+ (* 1.8 x) 32.0)"),
        ("(1 => 4.1887902) (2 => 33.510322) (3 => 113.09734)", "(* (/ (* 4.0 pi) 3.0) (pow x 3.0))"),
    ],
)
def test_constants_are_fitted_to_examples(lab, examples, body):
    lab(f"(evolve (f (x Float)) -> Float :examples [{examples}] :evaluations 2000000)")
    assert lab.body("f") == body


def test_examples_are_not_interpolated(lab):
    examples = "(1 => 0.731) (2 => -4.177) (3 => 9.413) (4 => 0.059) (5 => -7.771) (6 => 2.903)"
    run = lab.prepare(f"(evolve (f (x Float)) -> Float :examples [{examples}] :evaluations 20000)")
    search = start(run)
    while run.allowance and search.step():
        pass
    assert run.archive.best.wrong


def test_the_users_function_is_fitted_inside(lab):
    lab(evolve_text("(* y (logistic (- (* 1.7 x) 4.2)))", ":also (logistic) :without (exp tanh)"))
    assert "logistic" in names_in(lab.body("f")) and not names_in(lab.body("f")) & {"exp", "tanh"}
    assert lab("(f 9 2)") == pytest.approx(2 / (1 + math.exp(4.2 - 1.7 * 9)))


def test_using_allows_nothing_else_not_even_constants(lab):
    lab(evolve_text("(+ x x (* y y))", ":using (+ * sin)"))
    assert names_in(lab.body("f")) <= {"+", "*", "x", "y"}
    assert lab("(f 10 3)") == pytest.approx(29)


def test_using_can_ask_for_fitted_constants(lab):
    lab(evolve_text("(+ 3.3 (* y (sin (* 1.3 x))))", ":using (+ * sin (the Float ?))"))
    assert lab.body("f") == "(+ (* y (sin (* 1.3 x))) 3.3)"


def test_the_holes_of_a_sketch_are_fitted(lab):
    lab(evolve_text("(* 7.3 (exp (* -0.41 x)))", ":sketch (* ? (exp (* ? x)))"))
    assert lab.body("f") == "(* 7.3 (exp (* -0.41 x)))"


def test_the_constants_of_a_start_are_fitted(lab):
    law = "(/ (sin (* {} x)) (+ (cos (* {} y)) {}))"
    lab(evolve_text(law.format(2.31, 1.72, 3.3), f":start ({law.format(2.3, 1.7, 3)})", evaluations=1000))
    assert lab("(.score (report f))") < 1e-20


def test_a_record_gives_numbers_categories_and_missing_values(lab):
    lab(f"""{TOOLS} (define-type Kind A B C)
      (define-record Item (weight Float) (count Int) (kind Kind) (extra (Option Float)) (name String))
      (define (row n)
        (let ((weight (u)) (extra (u)) (kind (nth (mod n 3) [A B C])))
          (tuple (Item weight n kind (if (even? n) (Some extra) None) "item")
                 (+ (* weight (int->float n)) (if (= kind B) 50.0 0.0) (if (even? n) extra 7.0)))))
      (evolve (price (item Item)) -> Float :data (map row (range 0 200)) :evaluations 20000)""")
    assert lab('(price (Item 2 1000 B None ""))') == pytest.approx(2057)


def test_arguments_may_take_the_names_of_the_library(lab):
    lab(f"""{TOOLS} (evolve (f (pi Float) (sin Float)) -> Float :evaluations 9000
      :data (rows 60 (lambda () (let ((x (u)) (y (u))) (tuple x y (* pi x (sin y)))))))""")
    assert lab("(f 7 8)") == pytest.approx(math.pi * 7 * math.sin(8))


@pytest.mark.parametrize(
    ("x", "y", "law"),
    [
        ("(* 1e-30 (u))", "(* 1e30 (u))", "(/ (* 6.674e-11 x) (square y))"),
        ("(* 1e-30 (u))", "(* 1e30 (u))", "(* y (exp (* -7e+29 x)))"),
        ("(u)", "3.0", "(square x)"),
        ("(u)", "(u)", "4.5"),
        ("(u)", "(u)", "0.0"),
    ],
)
def test_extreme_and_constant_columns(lab, x, y, law):
    lab(evolve_text(law, x=x, y=y, evaluations=20_000))
    assert lab.body("f") == law


def test_one_row_gives_its_result(lab):
    lab("(evolve (f (x Float)) -> Float :data [(2 => 5.25)] :evaluations 5000)")
    assert lab.body("f") == "5.25"


@pytest.mark.parametrize(
    ("signature", "rows", "message"),
    [
        ("(x Float)) -> Float", "(2 => 5) (+nan.0 => 3)", "x is NaN or infinite in 1 row"),
        ("(x Float)) -> Float", "(2 => 5) (1 => +inf.0)", "the result is NaN or infinite in 1 row"),
        ("(v (Vector 1))) -> (Vector 1)", "((vector -inf.0) => (vector 1))", "v is NaN or infinite"),
    ],
)
def test_a_cell_that_is_not_finite_is_named(lab, signature, rows, message):
    with pytest.raises(stlisp.Error, match=message):
        lab(f"(evolve (f {signature} :data [{rows}] :evaluations 5000)")


@pytest.mark.parametrize("seed", range(4))
def test_a_formula_that_fails_on_one_row_is_never_bound(lab, seed):
    rows = "(cons (tuple 0.0 9.0) (rows 59 (lambda () (let ((x (u))) (tuple x (/ 7 x))))))"
    lab(f"{TOOLS} (evolve (f (x Float)) -> Float :data {rows} :holdout 0.5 :seed {seed} :evaluations 4000)")
    assert math.isfinite(lab("(f 0)"))


def test_a_float_of_vectors_and_matrices(lab):
    lab(f"""{TOOLS} (define (row)
        (let ((a (the (Matrix 3 3) (any-matrix))) (x (any-vector)) (b (any-vector)))
          (tuple a x b (- (* 0.5 (dot-product x (mat-vec-mult a x))) (dot-product b x)))))
      (evolve (f (a (Matrix n n)) (x (Vector n)) (b (Vector n))) -> Float
        :data (rows 20 row) :evaluations 9000)""")
    assert lab("(f (matrix [1 2] [3 4]) (vector 1 2) (vector 5 6))") == pytest.approx(27 / 2 - 17)


def test_a_vector_with_a_fitted_coefficient_under_noise(lab):
    lab(f"""{TOOLS} (define (row)
        (let ((k (u)) (x (the (Vector 3) (any-vector))) (v (any-vector)))
          (tuple k x v (vector-add (vector-subtract (scalar-vec-mult -0.37 v) (scalar-vec-mult k x))
                                   (scalar-vec-mult 0.01 (any-vector))))))
      (evolve (f (k Float) (x (Vector n)) (v (Vector n))) -> (Vector n)
        :data (rows 200 row) :evaluations 3000)""")
    assert lab("(f 2 (vector 1 0) (vector 0 1))") == pytest.approx([-2, -0.37], abs=0.003)


def test_the_pendulum_example(capsys):
    assert cli.run([str(EXAMPLES / "pendulum.stl")]) == 0
    assert "(* 2.0 pi (sqrt (/ arm gravity)))" in capsys.readouterr().out


@pytest.mark.slow
def test_the_whole_kalman_filter_holds_at_other_dimensions():
    session, random = stlisp.Session(), np.random.default_rng(0)
    session.load(EXAMPLES / "kalman-filter.stl")
    a, b, c, y, x = (random.normal(size=shape) for shape in ((5, 5), (5, 4), (3, 5), 3, 5))
    p, q, r = (root @ root.T for root in (random.normal(size=(n, 9)) for n in (5, 4, 3)))
    gain = p @ c.T @ np.linalg.inv(r)
    assert session["estimate-rate"](a, c, p, r, y, x) == pytest.approx(a @ x + gain @ (y - c @ x))
    wanted = a @ p + p @ a.T - gain @ c @ p + b @ q @ b.T
    assert session["covariance-rate"](a, b, c, p, q, r) == pytest.approx(wanted)


NOISY = evolve_text("(+ (sqrt x) (* 0.01 (random-normal)) (/ (sin (* x y)) 9))", count=300, evaluations=10**6)


def stepped(run, search, steps):
    for _ in range(steps):
        assert search.step()
    return flat(run.archive.best.body), run.archive.best.loss, run.evaluations


def test_a_saved_search_goes_on_as_it_would_have_and_a_forged_one_is_refused(lab):
    run, again = type(lab)().prepare(NOISY), type(lab)().prepare(NOISY)
    search, resumed = start(run), start(again)
    while not run.generations:
        assert search.step()
    state = {name: array.copy() for name, array in search.save().items()}
    again.count(run.evaluations)
    resumed.load(state)
    assert stepped(again, resumed, 3) == stepped(run, search, 3)
    assert all(np.array_equal(array, resumed.save()[name]) for name, array in search.save().items())
    for name in "front", "0-0.members":
        forged = state[name].copy()
        forged["number"] += 900
        with pytest.raises(ValueError, match="does not fit"):
            start(type(lab)().prepare(NOISY)).load(state | {name: forged})


def test_the_repl_shows_the_front_and_binds_another_size(capsys, tmp_path):
    shell = Shell()

    def answer(text):
        shell.submit(text)
        captured = capsys.readouterr()
        return captured.out + captured.err

    answer(evolve_text("(+ (* 2.5 x y) 10 (* 0.1 (random-normal)))", evaluations=5000))
    assert re.search(r"^\* +6 .* 2\.5\*x\*y \+ 10$", answer(":front"), re.MULTILINE)
    assert answer(":formula latex") == "2.5 x y + 10\n"
    assert "residual against predicted" in answer(":residuals")
    answer(f":residuals {tmp_path / 'fit.png'}")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert "the sizes are 1, " in answer(":front 999")
    answer(":front 1")
    assert "true" in answer("(= (f 1 1) (f 5 5))")


def test_a_formula_keeps_to_the_greatest_depth(lab):
    lab(evolve_text("(sqrt (+ 1.5 (* x y)))", ":max-depth 3", evaluations=4000))
    assert lab("(.depth (report f))") == 3


@pytest.mark.parametrize(
    ("formula", "has_pole"),
    [("(* x y)", False), ("(+ (* x y) (/ 0.5 (- x y)))", True), ("(/ 25.0 x)", False)],
)
def test_a_pole_between_the_rows_is_noticed(lab, formula, has_pole):
    dataset = Dataset(lab.prepare(evolve_text("(* x y)", count=60)))
    detector = PoleDetector(dataset.sample(60), np.random.default_rng(0))
    assert detector.divergence(dataset.grammar.parse(read_text(formula)[0])).has_pole == has_pole


def test_a_real_pole_is_kept_under_noise(lab):
    lab(evolve_text("(+ (/ 1.0 (- x 3.0)) (* 0.05 (random-normal)))", evaluations=20_000))
    assert lab("(f 3.1 2.0)") == pytest.approx(10, rel=0.05)


def data_text(inputs, results, evaluations):
    rows = " ".join(
        f"(tuple {x} {y} {z})" for (x, y), z in zip(inputs.tolist(), results.tolist(), strict=True)
    )
    return f"(evolve (f (x Float) (y Float)) -> Float :data [{rows}] :evaluations {evaluations})"


@pytest.mark.parametrize("count", [40, 200])
def test_the_rounding_of_results_is_not_imitated(lab, count):
    inputs = np.random.default_rng(0).uniform(1, 5, (count, 2)).round(3)
    sawtooth = f"(- (* 7.0 x) (/ (atan (tan (* {7 * np.pi} x))) {np.pi}))"
    lab(data_text(inputs, (7 * inputs[:, 0]).round(), f"5000 :start ({sawtooth})"))
    assert names_in(lab.body("f")).isdisjoint({"sin", "cos", "tan"})
    assert lab("(f 10 1)") == pytest.approx(70, rel=0.01)


def test_a_wave_that_is_larger_than_the_rounding_is_kept(lab):
    inputs = np.random.default_rng(0).uniform(1, 5, (40, 2)).round(3)
    lab(data_text(inputs, (10 * inputs[:, 1] + 3 * np.sin(inputs[:, 0])).round(), 5000))
    assert "(sin x)" in lab.body("f")


def test_a_few_noisy_rows_give_the_plain_law(lab):
    random = np.random.default_rng(3)
    inputs = random.uniform(1, 5, (10, 2)).round(2)
    lab(data_text(inputs, (inputs.prod(axis=1) + 2 + random.normal(0, 0.01, 10)).round(4), 30_000))
    assert lab.body("f") == "(+ (* x y) 2.0)"
