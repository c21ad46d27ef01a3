import random

import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.syntax.datum import Symbol

CURVE = """(define (miss f)
  (let ((x (random-uniform -2 2))) (abs (- (f x) (* x x) x (* 0.3 (random-normal))))))
(evolve (f (x Float)) -> Float :using (+ - *) :population 50 :minimize {})"""


@pytest.mark.parametrize("strategy", ["auto", "montana"])
def test_noise_is_not_memorised_and_a_seed_repeats_the_search(lab, strategy):
    text = CURVE.format(f"(miss f) :strategy {strategy} :initial-depth 3 :evaluations 6000")
    lab(text)
    first = lab.body("f"), lab("(.score (report f))"), lab("(.evaluations (report f))")
    assert lab("(map f [-7 0.5 9])") == [42, 0.75, 90] and "with-steps" not in first[0]
    assert first[1:] == (pytest.approx(0.3 * 0.798, abs=0.04), 6000)  # the mean size of a normal deviate
    assert "is its mean on 240 fresh draws" in lab.notes[-1]
    lab(text)
    assert (lab.body("f"), lab("(.score (report f))")) == first[:2]


@pytest.mark.parametrize("score", ["(do (set-random-seed! 1) (miss f))", "(abs (- (f drawn) 3))"])
def test_a_seeded_score_or_a_variable_that_was_drawn_is_not_noisy(lab, score):
    lab("(define drawn (random))" + CURVE.format(f"{score} :evaluations 300"))
    assert lab("(.score (report f))") == lab(score) and lab.notes == []


def test_noise_that_a_perfect_score_hides_is_known_from_the_code(lab):
    lab("(evolve (f (x Int)) -> Int :minimize (if (< (f (random-int 0 9999)) 0) 1 0) :goal 0 :using (+))")
    assert "on 500 fresh draws" in lab.notes[-1]


def test_constants_keep_only_the_digits_that_the_noise_supports(lab):
    lab("""(evolve (f (x Float)) -> Float :minimize (square (- (f 1) 2.5 (* 0.1 (random-normal))))
             :start ((* 2.50000123 x)) :strategy random :evaluations 1)""")
    assert lab.body("f") in ("(* 2.5 x)", "2.5")


def test_a_goal_that_only_luck_reaches_is_not_met(lab):
    with pytest.raises(Error, match=r"scores 0\.\d+ on 500 fresh draws"):
        lab(CURVE.format("(miss f) :goal 0.1 :evaluations 500"))


def test_a_goal_ends_the_search_once_it_is_met_on_fresh_draws(lab):
    lab(CURVE.format("(miss f) :goal 0.28 :initial-depth 3 :evaluations 1000000"))
    assert lab("(f 9)") == 90 and lab("(.evaluations (report f))") < 100_000


def test_writes_are_undone_between_the_draws_of_a_sample(lab):
    run = lab.prepare("""(define runs 0.0)
      (evolve (f (x Float)) -> Float :minimize (do (set! runs (+ runs 1)) (+ runs (f (random)))))""")
    losses = run.verifier.losses(Symbol("x"), 40, 6)
    assert len(set(losses)) == 6 and all(losses >= 1) and all(losses < 2)
    with run.harness.drawing(range(40, 46)):
        assert run.verifier.assess()[1] == pytest.approx(losses.mean())


def test_a_python_score_that_varies_is_reported_on_fresh_draws(tmp_path, caplog):
    chance = random.Random(0)

    def score(candidate):
        return abs(candidate(3) - 12) + chance.gauss(0, 1)

    def f(x: int) -> int: ...

    options = {"using": "+ *", "evaluations": 1500, "population": 30, "checkpoint": tmp_path / "run"}
    for _ in range(2):
        learned = stlisp.evolve(f, minimize=score, **options)
        assert (learned(3), learned.report.size) == (12, 5) and abs(learned.report.score) < 0.4
    assert "had finished" in caplog.text and "changed" not in caplog.text


def test_a_callback_ends_a_round_at_once():
    def f(x: float) -> float: ...

    def is_enough(line):
        return line.evaluations > 400

    options = {"using": "+ *", "strategy": "montana", "population": 20, "callback": is_enough}
    assert 400 < stlisp.evolve(f, minimize="(abs (- (f (random)) 0.5))", **options).report.evaluations < 500
