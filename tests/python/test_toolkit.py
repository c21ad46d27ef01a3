import math
import pickle

import numpy as np
import pytest

import stlisp

ROWS = [(x, x * x) for x in range(-2, 3)]


def f(x: int) -> int: ...


@pytest.fixture(scope="module")
def space():
    return stlisp.Space(f, examples=ROWS, using="+ * div 1 (if ? ? ?) <", initial_depth=4, max_depth=5)


def test_bred_trees_are_well_typed_and_score_as_their_functions_do(space):
    trees = space.random(300)
    for _ in range(5):
        trees = space.cross(space.mutate(trees), trees[::-1])
    assert len(trees) == 300 and trees.depths.max() == 5
    errors, sources = space.errors(trees), [trees.source(index) for index in range(30)]
    assert len(set(sources)) > 15
    assert space.parse(sources).sizes.tolist() == trees.sizes[:30].tolist()
    for index in range(30):
        results = trees.function(index).map([x for x, _ in ROWS], default=-99_999)
        assert (errors[index] == 0).tolist() == [got == y for got, (_, y) in zip(results, ROWS, strict=True)]
        assert np.isinf(errors[index]).tolist() == [got == -99_999 for got in results]


def test_populations_are_indexed_and_joined_as_arrays_are(space):
    trees = space.parse(["x", "(+ x 1)", "(* x (+ x 1))"])
    chosen = trees[np.array([True, False, True])] + trees[[1, 1]] + trees[-1] + trees[:0]
    assert chosen.sizes.tolist() == [1, 5, 3, 3, 5] and chosen.depths.tolist() == [1, 3, 2, 2, 3]
    assert chosen.source(2) == "(+ x 1)" and space.errors(space.mutate(trees[:0])).shape == (0, 5)
    with pytest.raises(IndexError):
        trees[3]


def test_a_score_has_a_column_for_each_case_and_survives_its_exceptions():
    session = stlisp.Session()

    def score(candidate):
        return [candidate(x) for x in (1, 2, 3)] if candidate(9) != 18 else 1 / 0

    space = stlisp.Space(f, session=session, examples=[(2, 4)], maximize=score, using="+ - * div")
    with pytest.raises(ZeroDivisionError):
        space.errors(space.parse("(+ x x)"))
    errors = space.errors(space.parse("(div x (- x x)) (* x x)"))
    assert errors.tolist() == [[math.inf] * 4, [0, -1, -4, -9]] and "f" not in session


def test_noise_is_common_to_a_population_fresh_in_each_call_and_repeated_by_a_seed():
    def draws():
        space = stlisp.Space(f, minimize="(f (random-int 0 1000))", using="+", seed=3)
        return [space.errors(space.parse("x x"), draws=count)[:, 0].tolist() for count in (1, 1, 2000)]

    first, second, many = found = draws()
    assert first[0] == first[1] != second[0] and many[0] == pytest.approx(500, abs=25) and found == draws()


def test_trees_may_give_different_numbers_of_cases_over_several_draws():
    space = stlisp.Space(f, minimize="(range 0 (f 1))", using="+ -")
    errors = space.errors(space.parse("(+ x x) (- x x) (+ x (+ x x)) x"), draws=3)
    assert errors.tolist() == [[0, 1, math.inf], [math.inf] * 3, [0, 1, 2], [0, math.inf, math.inf]]


def test_a_space_keeps_the_definitions_that_it_was_made_with():
    session = stlisp.Session()
    session.eval("(define k [1 2]) (define (f (x Int)) -> Int 7) (define (g) (f 0))")
    space = stlisp.Space(f, session=session, minimize="(f 1)", using="k sum")
    session.eval("(define k [5])")
    trees = space.parse("(sum k)")
    assert (space.errors(trees)[0, 0], trees.function(0)(1), session["g"]()) == (3, 3, 7)


def test_bad_input_is_refused(space):
    ours, theirs = space.random(2), stlisp.Space(f, examples=ROWS, using="+").random(2)
    for misuse, message in [
        (lambda: space.mutate(theirs), "another space"),
        (lambda: space.cross(ours, theirs), "another space"),
        (lambda: space.errors(theirs), "another space"),
        (lambda: ours + theirs, "another space"),
        (lambda: space.errors(["x"]), "expected a Population"),
        (lambda: space.cross(ours, ours[0]), "each of 2 parents needs a donor"),
        (lambda: space.random(-1), "count must be a whole number"),
        (lambda: space.parse("(- x 1)"), "do not make this"),
        (lambda: space.parse("(+ " * 60 + "x" + " x)" * 60), "a depth of 60"),
        (lambda: space.parse("(+ x true)"), "type error"),
        (lambda: pickle.dumps(ours), "cannot be pickled"),
        (lambda: stlisp.Space(f, examples=ROWS, seconds=1), "has no option seconds"),
    ]:
        with pytest.raises(stlisp.Error, match=message):
            misuse()
