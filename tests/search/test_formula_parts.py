"""The parts of the search for formulas that can be wrong while it still seems to work."""

import math

import numpy as np
import pytest

from stlisp.search.evaluate.fingerprints import PROBES, probes_for
from stlisp.search.regression.algebra import Algebra
from stlisp.search.regression.blocks import CompiledBlocks
from stlisp.search.regression.columns import apply
from stlisp.search.regression.formula import Formula, decode, encode, fitted, fixed, make, nodes, packed
from stlisp.search.regression.interpreter import new_tape, squared_errors
from stlisp.search.regression.operators import ABS, ADD, DIVIDE, INPUT, MULTIPLY, OPERATORS, POW, SIN
from stlisp.search.regression.sample import Sample
from stlisp.search.regression.simplification import folded
from stlisp.syntax.printer import literal_text

EDGES = [0.0, -0.0, 1.0, -2.5, 0.3, 1e-30, 1e30, 1e308, math.inf, math.nan]
X, Y = Formula(INPUT, number=0), Formula(INPUT, number=1)


@pytest.fixture
def calls(lab):
    run = lab.prepare("(evolve (f (x Float)) -> Float :examples [(1 => 1)])")
    return CompiledBlocks(run.harness).calls(np.zeros(16, np.int64))


def sample_of(inputs, target, calls):
    return Sample(inputs, target, np.ones(len(target)), calls)


def random_formula(random, depth):
    if depth == 0 or random.random() < 0.15:
        return [X, Y, X, Y, fixed(1.0), fixed(2.0), fitted(random.normal())][random.integers(7)]
    op = int(random.integers(DIVIDE + 1 if random.random() < 0.6 else ABS + 1))
    if op == POW:
        return make(POW, random_formula(random, depth - 1), fixed(random.choice([-2, -0.5, 1.5, 3])))
    return make(op, *(random_formula(random, depth - 1) for _ in range(OPERATORS[op].arity)))


@pytest.mark.parametrize("op", range(len(OPERATORS)), ids=[each.name for each in OPERATORS])
def test_a_column_is_its_primitive_row_by_row(lab, calls, op):
    name, arity, *_ = OPERATORS[op]
    cells = np.array([grid.ravel() for grid in np.meshgrid(*[EDGES] * arity)])
    out = np.empty(cells.shape[1])
    apply(calls, op, cells, np.arange(arity), out)
    texts = (" ".join(map(literal_text, row)) for row in cells.T.tolist())
    wanted = lab("[" + " ".join(f"(try ({name} {text}) (_ +nan.0))" for text in texts) + "]")
    np.testing.assert_array_equal(out, wanted)


def test_reused_subtrees_and_blocks_give_what_a_fresh_tape_gives(calls):
    random = np.random.default_rng(0)
    inputs, target = random.uniform(1, 3, (2, 75)), random.normal(size=75)
    formulas = [random_formula(random, 3) for _ in range(60)]
    formulas += [each for formula in formulas[:20] for each in (formula, *nodes(formula)[::-2], formula)]
    errors = np.full(len(formulas), np.inf)
    squared_errors(new_tape(inputs[:, :16], calls), packed(formulas), inputs, target, (3, 75), errors)
    for formula, error in zip(formulas, errors, strict=True):
        wanted = np.sum((sample_of(inputs, target, calls).values(formula) - target)[3:] ** 2)
        assert error == pytest.approx(wanted if np.isfinite(wanted) else np.inf)
        assert decode(encode(formula)) == formula


def test_a_tree_is_dropped_once_past_its_limit(calls):
    inputs, errors = np.ones((1, 64)), np.array([64.5, 63.5])
    squared_errors(new_tape(inputs[:, :16], calls), packed([X, X]), inputs, np.zeros(64), (0, 64), errors)
    assert errors.tolist() == [64, np.inf]


def test_calls_of_constants_are_worked_out(calls):
    formula = make(ADD, X, make(SIN, make(MULTIPLY, fitted(2.0), fitted(0.35))))
    merged = folded(formula, sample_of(np.ones((1, 4)), np.zeros(4), calls))
    assert merged.operands[0] == X and merged.operands[1].value == pytest.approx(math.sin(0.7))


@pytest.mark.parametrize("expands", [False, True])
def test_the_normal_form_keeps_the_values(calls, expands):
    random, compared = np.random.default_rng(1), 0
    inputs = np.array([random.uniform(0.5, 2, 12), random.uniform(-2, 2, 12)])
    sample, algebra = sample_of(inputs, np.zeros(12), calls), Algebra({0}, True, expands)
    for _ in range(500):
        formula = random_formula(random, 4)
        parts = np.array([sample.values(node) for node in nodes(formula)])
        if np.all((np.abs(parts) < 1e4) & (np.abs(parts) > 1e-4)) and all(np.ptp(parts[-1:], axis=1) > 1e-6):
            try:
                normal = algebra.normal(formula)
            except ArithmeticError:
                continue
            assert sample.values(normal) == pytest.approx(parts[-1], rel=1e-6, abs=1e-8), formula
            compared += 1
    assert compared > 100


def test_least_squares_reaches_the_constants(calls):
    def wave(size, rate, shift):
        return make(DIVIDE, make(MULTIPLY, size, make(SIN, make(MULTIPLY, rate, X))), make(ADD, X, shift))

    x = np.linspace(0, 3, 40)
    sample = sample_of(x[None], 4 * np.sin(2.2 * x) / (x + 0.7), calls)
    formula, loss = sample.fit(wave(fitted(1), fitted(2), fitted(1)))
    assert [node.value for node in nodes(formula) if node.is_constant] == pytest.approx([4, 2.2, 0.7])
    assert loss < 1e-22


SIMULATION = """(define (cost push steps)
  (let ((x 0.0) (total 0.0))
    (dotimes steps (set! total (+ total (square (push x)))) (set! x (+ x 1)))
    total))
(evolve (push (x Float)) -> Float :minimize (cost push {}))"""


def test_probes_are_arguments_from_all_through_a_long_simulation(lab):
    probes = probes_for(lab.prepare(SIMULATION.format(1200)).harness)
    assert probes.arguments.view(np.float64).ravel().tolist() == [50 + 100 * n for n in range(PROBES)]
    assert not len(probes_for(lab.prepare(SIMULATION.format(20)).harness).arguments)
