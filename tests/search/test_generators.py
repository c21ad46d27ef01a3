"""Values made from types, and their shrinking, without any search."""

from itertools import islice, pairwise
from random import Random

import pytest

from stlisp.machine.values import hashable
from stlisp.search.generate.generator import Generator
from stlisp.search.generate.shapes import obstacle, parts_in
from stlisp.search.generate.shrinking import shrunk, simpler
from stlisp.search.generate.simplest import simplest
from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.terms import BOOL, INT, LIST, STRING, TUPLE

DECLARED = """
(define-type Tree Leaf (Node Tree Int Tree))
(define-type Rose (Rose Char (List Rose)))
(define-type Term (Sum Term Factor) (Sole Factor))
(define-type Factor (Group Term) (Name String))
(define-record Order (day Date) (stock (Map (List Int) (Option Float))) (tags (Set String)))
(define-type Stream (More Int Stream))
(define-record Handler (run (-> Int Int)))
"""


@pytest.fixture(scope="module")
def session():
    session = Session()
    session.execute(as_source(DECLARED, "types.stl"))
    return session


def type_of(session, text):
    return session.execute(as_source(f"(the (List {text}) [])", "type.stl")).type.arguments[0]


def drawn(type_, count, literals=(), seed=0):
    return [value for (value,) in islice(Generator(Random(seed), literals).rows([type_]), count)]


@pytest.mark.parametrize("text", ["Tree", "Rose", "Term", "Order", "(Tuple (Matrix 2 3) (Array Bool))"])
def test_generated_and_simpler_values_are_values_of_the_type(session, text):
    type_, runtime = type_of(session, text), session.compiler.runtime
    values = drawn(type_, 60)
    assert len(set(map(hashable, values))) > 25
    for value in [*values, *islice(simpler(type_, values[-1]), 20)]:
        assert hashable(runtime.decode(type_, runtime.encode(type_, value))) == hashable(value)


def test_edge_cases_come_first_and_the_seed_decides_the_rest():
    assert drawn(LIST(INT), 3) == [[], [0], [0, 0]]
    assert drawn(INT, 3) == [0, 1, -1]
    assert drawn(STRING, 40) == drawn(STRING, 40) != drawn(STRING, 40, seed=1)


def test_literals_and_sorted_lists_are_likely():
    assert {7919, 7920, 2 * 7919} <= set(drawn(INT, 600, [7919]))
    assert any("needle" in text != "needle" for text in drawn(STRING, 100, ["needle"]))
    assert any(len(xs) > 7 and all(a < b for a, b in pairwise(xs)) for xs in drawn(LIST(INT), 400))


def test_a_full_row_has_the_size_that_was_asked_for(session):
    tree = type_of(session, "Tree")
    xs, made = Generator(Random(0)).row([LIST(INT), tree], 50, is_full=True)
    assert (len(xs), sum(kind == INT for kind, _ in parts_in(tree, made))) == (50, 50)


def test_the_simplest_values_end_with_a_finite_type_and_start_with_favoured_ones():
    assert len(list(simplest(TUPLE(BOOL, BOOL), 100))) == 4
    assert list(simplest(LIST(INT), 5, [(INT, 70), (INT, 80)])) == [[], [70], [80], [70, 70], [70, 80]]


def test_shrinking_reaches_a_least_counterexample(session):
    assert shrunk(LIST(INT), [3, 90, -4, 17, 55], lambda tries: [max([0, *xs]) > 41 for xs in tries]) == [42]
    assert shrunk(STRING, "Hi (you)", lambda tries: ["(" in s[1:] for s in tries]) == "a("
    tree = type_of(session, "Tree")
    [large] = Generator(Random(0)).row([tree], 20, is_full=True)
    least = shrunk(tree, large, lambda tries: [bool(each.fields) for each in tries])
    assert [value for kind, value in parts_in(tree, least) if kind == INT] == [0]


def test_types_without_values_say_why(session):
    assert obstacle(type_of(session, "(Option Stream)")) == "Stream has no finite value"
    assert obstacle(type_of(session, "(List Handler)")) == "(List Handler) is or holds a function"
    assert obstacle(type_of(session, "Term")) is None
