"""Inputs that have tripped up other Lisps and other tools for genetic programming."""

import pytest

from stlisp.diagnostics import Error, Stage
from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.options import STRATEGIES


def value(text, session=None):
    result = (session or Session()).execute(as_source(text, "f.stl"))
    return result and result.value()


def refusal(text, session=None):
    """The error that stops a text before any of it runs."""
    with pytest.raises(Error) as caught:
        (session or Session()).check(as_source(text, "f.stl"))
    return caught.value


def test_numbers_and_names_are_told_apart():
    assert value(r'(define nan 5) (tuple 2e6 1e+22 nan (length "\\n"))') == (2e6, 1e22, 5, 2)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("(lambda ((a)) 1)", "(lambda ("), ("(let (x) 1)", "(let ("), ("(if 1 2)", "(if test")],
)
def test_a_malformed_form_is_shown_its_shape(text, shape):
    error = refusal(text)
    [diagnostic] = error.diagnostics
    assert str(error).startswith("f.stl:1:")
    assert shape in diagnostic.message + diagnostic.hint


def test_old_values_are_not_of_a_redefined_type():
    session = Session()
    value("(define-type T (A Int)) (define old (A 1))", session)
    value("(define-type T (A String)) (define (f (t T)) 0)", session)
    assert refusal("(f old)", session).diagnostics[0].stage is Stage.TYPE


def test_one_empty_list_has_one_type():
    session = Session()
    value("(define xs [])", session)
    value("(set! xs (cons 1 xs))", session)
    assert refusal('(set! xs (cons "a" xs))', session).diagnostics[0].stage is Stage.TYPE


def test_a_score_of_the_wrong_type_is_refused_before_the_search():
    assert refusal('(evolve (f (x Int)) -> Int :minimize "low")').diagnostics[0].stage is Stage.TYPE


def test_blocks_that_cannot_make_the_result_are_refused_before_the_search():
    error = refusal("(evolve (f (x Int)) -> Bool :examples [(1 => true)] :using (+ not))")
    assert error.diagnostics[0].stage is Stage.TYPE
    assert "Bool" in error.diagnostics[0].message


@pytest.fixture(params=STRATEGIES)
def search(request):
    return f":strategy {request.param} :evaluations 20000"


def test_a_type_with_no_terminal_or_no_function_can_still_be_built(search):
    rows = "[(1 2 => true) (2 1 => false) (3 3 => false)]"
    assert value(f"(evolve (f (a Int) (b Int)) -> Bool :examples {rows} :using (<) {search}) (f 4 9)")


def test_candidates_that_fail_only_score_badly(search):
    text = f"""
    (define (spin (x Float)) -> Float (spin x))
    (evolve (f (x Float)) -> Float
      :minimize (abs (- (f 3.0) 9.0)) :goal 0 :using (* / spin 0.0 +nan.0) {search})
    (f 3.0)"""
    assert value(text) == 9.0


def test_the_same_evolve_gives_the_same_result_again_and_with_more_workers(search):
    session = Session()
    form = f"(evolve (f (x Int)) -> Int :minimize (abs (- (f 3) 12345)) :using (+ * 1) {search}"
    sources = [value(f"{form} :workers {workers}) (source f)", session) for workers in (1, 1, 2)]
    assert len(set(sources)) == 1
