"""Functions that are given by a reference or by a property."""

import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.search.oracles import cases
from stlisp.syntax.reader import read_text

OF_INT, OF_LIST = "(evolve (f (n Int)) -> Int", "(evolve (f (xs (List Int))) ->"


@pytest.fixture(autouse=True)
def fewer_inputs(monkeypatch):
    """The manual's examples run with the full number."""
    monkeypatch.setattr(cases, "BATCHES", (32, 168))
    monkeypatch.setattr(cases, "SIMPLEST_ATOMS", 0)


def test_a_counterexample_is_shrunk_and_joins_the_rows(lab):
    reference = "(lambda (xs) (if (> (length xs) 9) 9 (length xs)))"
    lab(f"{OF_LIST} Int :like {reference} :using (length min 9))")
    assert lab.body("f") in ("(min 9 (length xs))", "(min (length xs) 9)")
    assert lab.session.last_search.problem.oracle.lessons[-1] == (([0] * 10,), [9])
    assert lab("(.passed (report f))") == 204


def test_errors_and_endless_loops_are_out_of_range(lab):
    lab('(define (twice n) (cond ((= n 7) (raise (Failure "no"))) ((= n 0) 0) (else (+ 2 (twice (dec n))))))')
    lab(f"{OF_INT} :like twice :using (+))")
    assert lab.body("f") == "(+ n n)"
    assert lab.session.last_search.problem.oracle.results([(3,), (7,), (-1,)]) == [6, None, None]


def test_a_program_whose_steps_grow_more_slowly_wins(lab):
    lab("(define (slow xs) (count (lambda (x) (= (length xs) (count (lambda (y) (= y y)) xs))) xs))")
    lab("(define (quick xs) (inc (length xs)))")
    lab(f"{OF_LIST} Int :like (lambda (xs) (length xs)) :using (slow quick dec) :start ((slow xs)))")
    assert lab.body("f") == "(dec (quick xs))"


def test_growth_is_that_of_the_worst_inputs(lab):
    lab(f"{OF_INT} :like (lambda (n) n) :using (inc))")
    verifier = lab.session.last_search.set_up().verifier
    passes = "(length (range 0 n))", "(length (flat-map (lambda (i) (range 0 n)) (range 0 n)))"
    bodies = (f"(if (and (odd? n) (< n 300) (< {each} 0)) 0 n)" for each in ("0", *passes))
    assert [verifier.score(*read_text(body), "").growth for body in bodies] == [0, 1, 2]


def test_a_reference_from_the_library_is_no_block(lab):
    lab(f"{OF_INT} :like square)")
    assert lab.body("f") == "(* n n)"


def test_given_inputs_may_hold_functions_and_are_the_only_ones_tried(lab):
    inputs = "[(inc 1) (square 3) ((lambda (x) (* k x)) 5)]"
    lab(
        "(define k 3) (define (twice g n) (g (g n)))"
        f"(evolve (f (g (-> Int Int)) (n Int)) -> Int :like twice :inputs {inputs})"
    )
    assert (lab.body("f"), lab("(.passed (report f))")) == ("(g (g n))", 3)


def test_a_property_gives_rows_and_may_have_a_precondition(lab):
    is_largest = "(or (empty? xs) (and (contains? r xs) (all? (lambda (x) (<= x r)) xs)))"
    lab(f"{OF_LIST} Int :ensures (lambda (xs r) {is_largest}) :using (sort car last))")
    assert lab.body("f") == "(last (sort xs))"
    assert lab.session.last_search.problem.oracle.results([([4, 9, 2],)]) == [9]


def test_a_decoder_is_tried_only_on_what_its_encoder_gives(lab):
    undoes = "(lambda (xs key r) (= xs (cons key (reverse r))))"
    lab(f"(evolve (f (xs (List Int)) (key Int)) -> (List Int) :ensures {undoes} :using (cdr reverse))")
    assert lab("(f [5 1 2 3] 5)") == [3, 2, 1]


def test_a_property_with_many_right_results_takes_any_program_that_has_it(lab):
    lab(f"(define (far n) (+ n 5000)) {OF_INT} :ensures (lambda (n r) (> r n)) :using (far))")
    assert lab.body("f") == "(far n)"


def test_the_simplifier_keeps_what_only_fresh_inputs_need(lab):
    options = ":using (min length 12) :evaluations 1 :start ((min 12 (min 12 (length xs))))"
    lab(f"{OF_LIST} Int :like (lambda (xs) (min 12 (length xs))) {options})")
    assert lab.body("f") == "(min 12 (length xs))"
    oracle = lab.session.last_search.problem.oracle
    assert oracle.complaint(read_text("(length xs)")[0]).endswith("gives 13, but the reference gives 12")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{OF_INT} :like (lambda (n) (div n 0)))", r"fails on every input tried: for \(f 0\) it raises Div"),
        (f"{OF_INT} :like (lambda (n) 4))", "gives 4 on every input"),
        (f"{OF_INT} :like inc :examples [(1 => 3)])", r"\(f 1\) => 3 is at odds with the reference"),
        (f"{OF_INT} :like length)", r"the reference must be \(-> Int Int\)"),
        (f"{OF_INT} :like (lambda (n) (f n)))", "has not been learned yet"),
        (f"{OF_INT} :like inc :inputs [])", ":inputs has no rows"),
        (f"{OF_INT} :like inc :minimize (f 1))", "cannot go with"),
        (f"{OF_INT} :like inc :using (+) :evaluations 50)", r"(?s)agrees with the ref.*gives 0, but the ref"),
        (f"{OF_INT} :ensures (lambda (n r) (>= r 7)))", "the constant 7 has the property"),
        (f"{OF_INT} :ensures (lambda (n r) (> r n)) :examples [(1 => 0)])", "at odds with the property"),
        (f"{OF_INT} :ensures (lambda (n r) (= r (div n 0))))", "rejects no result.*raises Division-By-Zero"),
        (
            f"{OF_INT} :ensures (lambda (n r) (> r (inc r))) :inputs [4] :using (+) :evaluations 50)",
            "no result that was tried has the property",
        ),
        (
            "(evolve (f (n Int)) -> Bool :ensures (lambda (n r) false))",
            r"no result has the property for \(f 0\)",
        ),
        (
            "(define-type S (More S)) (evolve (f (s S)) -> S :like (lambda (s) s))",
            "(?s)no finite value.*:inputs",
        ),
        ("(evolve (f (g (-> Int Int))) -> Int :like (lambda (g) (g 1)))", "(?s)holds a function.*:inputs"),
        ("(evolve (f) -> Int :like (lambda () 1))", "takes no arguments"),
    ],
)
def test_a_faulty_specification_is_reported(lab, text, message):
    with pytest.raises(Error, match=message):
        lab(text)


def python_stub(n: int) -> int: ...


def test_a_python_reference_may_raise_loop_and_overflow():
    def reference(n):
        while n == -1:
            pass
        return 2**70 if n == 1 else max(n, 7919) + 0 // n

    learned = stlisp.Session().evolve(python_stub, like=reference, using=["max", 7919])
    assert (learned(0), learned(8000), learned.report.passed) == (7919, 8000, 200)


def test_a_python_property_and_its_faults():
    session = stlisp.Session()
    assert session.evolve(python_stub, ensures=lambda n, r: r - n == n, using=["+"])(21) == 42
    with pytest.raises(stlisp.Error, match="AttributeError: 'int' object has no attribute 'size'"):
        session.evolve(python_stub, like=lambda n: n.size)
    with pytest.raises(TypeError, match="like takes a function"):
        session.evolve(python_stub, like=3)


def test_a_checkpoint_keeps_the_winner_and_knows_its_reference(lab, tmp_path):
    def evolve(reference):
        lab(f'{OF_INT} :like {reference} :using (+ *) :checkpoint "{(tmp_path / "f").as_posix()}")')

    evolve("square")
    evolve("square")
    assert "had finished" in lab.notes[-1]
    assert (lab.body("f"), lab("(.passed (report f))")) == ("(* n n)", 200)
    with pytest.raises(Error, match="differs in :like"):
        evolve("inc")
