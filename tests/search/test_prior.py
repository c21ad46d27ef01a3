"""The prior's arithmetic, and what it has learned."""

from importlib.resources import files

import numpy as np
import pytest

from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.prior.softmax import BIT, code_lengths
from stlisp.syntax.reader import read_text

LISTS = "(evolve (f (xs (List Int)) (n Int)) -> Int :examples [([3 1 2] 2 => 6)])"


def derived(run, body):
    code = run.verifier.load(*read_text(body))
    return run.harness.prior.derivation(code.body, code.parameters)


def length(run, body):
    return run.harness.prior.length(derived(run, body).steps)


def test_the_shipped_model_is_small():
    assert len(files("stlisp.search.grammar.prior").joinpath("prior.npz").read_bytes()) < 2_000_000


@pytest.mark.parametrize("spread", [1, 100, 5_000])
def test_code_lengths_in_integers_are_those_of_the_softmax(spread):
    logits = np.random.default_rng(spread).integers(-spread, spread, 200)
    exact = np.logaddexp2.reduce(logits / BIT) - logits / BIT
    assert np.abs(code_lengths(logits) / BIT - exact).max() <= 1.01 / BIT


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("(first (rest xs))", "(car (cdr xs))"),
        ("(if (> n 1) 0 n)", "(if (< 1 n) 0 n)"),
        ("(count odd? xs)", "(count (lambda (x) (odd? x)) xs)"),
        ("(sum (map (partial + n) xs))", "(sum (map (lambda (x) (+ n x)) xs))"),
        ("(let ((total (sum xs))) (* total n))", "(* (sum xs) n)"),
        ("(cond ((< n 0) 0) ((< n 9) 1) (else n))", "(if (< n 0) 0 (if (< n 9) 1 n))"),
    ],
)
def test_two_ways_to_write_one_thing_have_one_derivation(lab, one, other):
    run = lab.prepare(LISTS)
    first, second = ([(step.token, step.place) for step in derived(run, each).steps] for each in (one, other))
    assert first == second


def test_a_natural_program_is_shorter_than_nonsense_of_its_size(lab):
    run = lab.prepare(LISTS)
    natural, nonsense = length(run, "(sum (take n xs))"), length(run, "(factorial (bit-or n (length xs)))")
    assert natural.structure / natural.nodes < nonsense.structure / nonsense.nodes / 1.5


def costs(lab, rows):
    run = lab.prepare(f"(evolve (f (s String)) -> String :examples [{rows}])")
    return {block.text: cost for block, cost in PrimitiveSet(run.problem, run.harness.prior).costs.items()}


def test_the_examples_say_which_blocks_are_cheap(lab):
    shouting = costs(lab, '("ada" => "ADA") ("bo li" => "BO LI") ("cy" => "CY")')
    cutting = costs(lab, '("ab:12" => "12") ("c:345" => "345") ("def:6" => "6")')
    assert shouting["(string-upcase ?)"] < cutting["(string-upcase ?)"]
    assert cutting["(split ? ?)"] <= shouting["(split ? ?)"]
