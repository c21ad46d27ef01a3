"""Values cross between Python and stlisp, checked against their types."""

import io
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Generic, NamedTuple, Optional, TypeVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stlisp

T = TypeVar("T")


class Colour(Enum):
    RED = 1
    DARK_BLUE = 2


@dataclass(frozen=True)
class Car:
    colour: Colour
    wheel_count: int
    load: float | None = None


class Point(NamedTuple):
    x: float
    y: float


@dataclass
class Chain(Generic[T]):
    item: T
    rest: Optional["Chain[T]"] = None


@dataclass
class Number:
    value: int


@dataclass
class Sum:
    left: "Number | Sum"
    right: "Number | Sum"


@pytest.fixture
def session():
    session = stlisp.Session()
    session.eval("(define (same x) x) (define (twice xs) (concat xs xs)) (define (squared x) (* x x))")
    return session


def test_importing_the_package_imports_nothing_else():
    code = "import sys, stlisp; print([m for m in sys.modules if m.startswith(('stlisp.', 'numpy', 'lark'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(+ 1 2)", 3),
        ("(/ 1 4)", 0.25),
        ('(tuple #\\a "bc" true [])', ("a", "bc", True, [])),
        ("[(Some 1) None]", [1, None]),
        ("(list->set [[1] [2 3]])", {(1,), (2, 3)}),
        ('(frequencies "aab")', {"a": 2, "b": 1}),
        ("(make-array 2 0)", [0, 0]),
        ("(define x 1)", None),
        ("(do)", None),
        ("", None),
    ],
)
def test_eval_gives_python_values(session, text, value):
    assert repr(session.eval(text)) == repr(value)


def test_an_option_of_an_option_loses_nothing(session):
    nested = session.eval("[None (Some None) (Some (Some 1))]")
    assert nested == [session["None"](), session["Some"](None), session["Some"](1)]


def test_load_and_output(tmp_path):
    (tmp_path / "a.stl").write_text('(import "b.stl") (print "got" b) (+ b 1)')
    (tmp_path / "b.stl").write_text("(define b 2)")
    session = stlisp.Session(output=(output := io.StringIO()))
    assert (session.load(tmp_path / "a.stl"), output.getvalue(), session["b"]) == (3, "got 2\n", 2)
    with pytest.raises(stlisp.Error, match="cannot read"):
        session.load(tmp_path / "c.stl")


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("twice", ([1, 2],), [1, 2, 1, 2]),
        ("twice", ("ab",), "abab"),
        ("twice", ([1, 2.5],), [1.0, 2.5, 1.0, 2.5]),
        ("twice", (["a", "bc", None],), ["a", "bc", None] * 2),
        ("twice", ([[], [1]],), [[], [1], [], [1]]),
        ("twice", ((1, 2),), [1, 2, 1, 2]),
        ("twice", (range(2),), [0, 1, 0, 1]),
        ("twice", (np.arange(2),), [0, 1, 0, 1]),
        ("twice", (pd.Series([0.5]),), [0.5, 0.5]),
        ("squared", (np.float32(1.5),), 2.25),
        ("+", (1, 0.5), 1.5),
        ("index-of", ("b", "abc"), 1),
        ("index_of", ("b", ["a", "b"]), 1),
        ("sort", ([(2, "a"), (1.5, "b")],), [(1.5, "b"), (2.0, "a")]),
        ("sort", ([Colour.DARK_BLUE, Colour.RED],), [Colour.RED, Colour.DARK_BLUE]),
        ("get", ("k", {"k": [1], "other": []}), [1]),
        ("set-size", ({(1, 2), (3, 4)},), 2),
    ],
)
def test_generic_functions_take_their_types_from_the_values(session, name, arguments, result):
    assert repr(session[name](*arguments)) == repr(result)


def test_one_function_is_called_at_several_types(session):
    assert [repr(session["squared"](x)) for x in (3, 3.0, 3)] == ["9", "9.0", "9"]


@pytest.mark.parametrize(
    "value",
    [
        Car(Colour.RED, 4),
        [Car(Colour.DARK_BLUE, 2, 0.5)],
        Point(1.0, 2.0),
        Chain("ab", Chain("c")),
        Sum(Number(1), Sum(Number(2), Number(3))),
        {Car(Colour.RED, 4): [1]},
        list(range(5000)),
        '\0\ud800\U0001f600" (print 1)',
        (-0.0, float("inf"), 2**62 - 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_as_they_went(session, value):
    session["value"] = value
    assert session["value"] == value == session["same"](value)


def lists_of(item):
    return st.lists(item, max_size=3)


LEAVES = st.sampled_from(
    [st.integers(-(2**62), 2**62 - 1), st.floats(allow_nan=False), st.booleans(), st.text()]
)
STRATEGIES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(lists_of),
        inner.map(lambda item: lists_of(st.none() | item)),
        inner.map(lambda item: st.dictionaries(st.text(max_size=2), item, max_size=3)),
        st.tuples(inner, inner).map(lambda pair: st.tuples(*pair)),
    ),
    max_leaves=4,
)
SAME = stlisp.Session()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(STRATEGIES.flatmap(lambda strategy: strategy))
def test_any_well_typed_value_comes_back(value):
    assert SAME["car"]([value]) == value


def test_arrays_are_vectors_and_matrices(session):
    matrix = np.arange(6).reshape(2, 3)
    assert session["mat-vec-mult"](matrix, [1, 0, 1]).tolist() == [2.0, 8.0]
    assert session["matrix-transpose"](matrix.T).tolist() == matrix.tolist()
    session["m"] = matrix
    assert session.eval("(the (Matrix 2 2) (mat-mat-mult m (matrix-transpose m)))").tolist() == [
        [5, 14],
        [14, 50],
    ]
    assert [session["dot-product"](v, v) for v in ([1, 2], [1, 2, 3])] == [5.0, 14.0]


def test_types_that_are_written_in_stlisp_have_classes(session):
    session.eval("""(define-type Shape Circle Square) (define-record Wagon (shape Shape) (wheel-count Int))
                    (define-type (Tree t) Leaf (Node (Tree t) t (Tree t)))
                    (define (grown (w Wagon)) (Wagon (.shape w) (+ 1 (.wheel-count w))))""")
    wagon, shape, leaf, node = (session[name] for name in ("Wagon", "Shape", "Leaf", "Node"))
    grown = wagon(shape.Circle, wheel_count=3)
    assert session["grown"](wagon(session["Circle"], 2)) == grown == pickle.loads(pickle.dumps(grown))
    assert session["grown"]({"Wheel Count": 2, "shape": "circle"}) == grown
    tree = node(leaf(), 1.5, leaf())
    assert session["same"](tree) == tree == session.eval("(Node Leaf 1.5 Leaf)")


def test_a_class_is_tied_to_the_type_that_mirrors_it(session):
    session.eval('(define-record Point "In the plane." (x Float) (y Float)) (define origin (Point 0 0))')
    session["Point"] = Point
    assert type(session["origin"]) is Point and session.eval("(= origin (Point 0 0))")


def test_a_redefined_class_is_another_type(session):
    session["Car"] = Car
    session.eval("(define (wheels (c Car)) (.wheel-count c))")
    session["Colour"] = Enum("Colour", "GREEN")
    session["car-2"] = Car(Colour.DARK_BLUE, 3)
    assert session["car-2"] == Car(Colour.DARK_BLUE, 3) and session["wheels"](Car(Colour.RED, 5)) == 5


def test_data_frames(session):
    people = pd.DataFrame({"Full name": ["Ann", None], "age": [31, 7], "height (m)": [1.7, np.nan]})
    session["people"] = people
    pd.testing.assert_frame_equal(session["people"], people)
    assert session.eval("(map .full-name people)") == ["Ann", None]
    pd.testing.assert_frame_equal(session.eval("(filter (lambda (p) (> (.age p) 18)) people)"), people[:1])
    session.eval("(define-record Aged (age (Option Int))) (define (ages (xs (List Aged))) (map .age xs))")
    assert session["ages"](pd.DataFrame({"AGE": [3, None], "other": ["a", "b"]})) == [3, None]


def test_deep_values(session, monkeypatch):
    monkeypatch.setattr("stlisp.recursion.EXTRA_FRAMES", 50_000)
    chain = None
    for number in range(3000):
        chain = Chain(number, chain)
    assert session["same"](chain).rest.item == 2998
    chain.rest = chain
    with pytest.raises(stlisp.Error, match="holds itself"):
        session["same"](chain)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(list->set [(zipmap [1] [[2]])])", {((1, (2,)),)}),
        ("(list->set [(Some (list->set [1]))])", {frozenset([1])}),
        ("(zipmap [(zipmap [1] [2])] [(zipmap [3] [4])])", {((1, 2),): {3: 4}}),
        ("(list->set [(matrix [1 2])])", {((1.0, 2.0),)}),
    ],
)
def test_members_and_keys_are_hashable_and_go_back(session, text, value):
    session.eval(f"(define (same? x) (= x {text}))")
    assert session.eval(text) == value and session["same?"](value)


def test_a_set_of_tables_is_no_set_of_frames(session):
    session["table"] = pd.DataFrame({"a": [1]})
    assert session.eval("(list->set [table])") == {(session["Table-Row"](1),)}


def test_any_name_of_a_field_has_one_in_python(session):
    record = session.eval("(define-record Odd (\ufb01t Int) (mro Int) (class Int) (x² Int)) (Odd 1 2 3 4)")
    assert vars(record) == {"fit": 1, "mro": 2, "class_": 3, "x2": 4}


def test_keys_that_python_would_merge_are_refused(session):
    left, right = NamedTuple("Left", [("n", int)]), NamedTuple("Right", [("n", int)])

    def declare(side: left | right) -> None: ...

    session["declare"] = declare
    with pytest.raises(stlisp.Error, match="takes two of its keys for one"):
        session.eval("(list->set [(Left 1) (Right 1)])")


@pytest.mark.parametrize(
    "text",
    [
        "(let ((a (list->array [End]))) (array-set! 0 (Cell a) a) a)",
        "(list->set [(fold (lambda (rest _) (Link rest)) End (range 0 2000))])",
    ],
)
def test_a_value_without_end_is_refused(session, text, monkeypatch):
    monkeypatch.setattr("stlisp.recursion.EXTRA_FRAMES", 20_000)
    with pytest.raises(stlisp.Error, match="holds itself, or is nested too deeply"):
        session.eval(f"(define-type Rest End (Link Rest) (Cell (Array Rest))) {text}")


WRONG = """(define-type Colour Red Green) (define-record Car (colour Colour) (wheel-count Int))
(define (f (n Int) (xs (List Float))) n) (define (g (cars (List Car))) 0) (define (h (v (Vector 2))) 0)"""


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("f", ("1", []), "the argument n of f must be Int, but it is str '1'"),
        ("f", (1.0, []), "the argument n of f must be Int, but it is float 1.0"),
        ("f", (True, []), "must be Int, but it is bool True"),
        ("f", (2**62, []), "an Int lies between"),
        ("f", (10**5000, []), "an Int lies between"),
        ("f", (1, [2, None]), "xs of f must be (List Float), but xs[1] is None, not Float"),
        ("f", (1, "ab"), "must be (List Float), but it is str 'ab'"),
        ("f", (1,), "f(n, xs): missing a required argument: 'xs'"),
        ("g", ([Car(Colour.DARK_BLUE, 1)],), "cars[0].colour is <Colour.DARK_BLUE: 2>, not Colour"),
        ("g", ([{"colour": "red"}],), "it has no wheel-count"),
        ("g", (pd.DataFrame({"colour": ["red"], "wheel_count": [0.5]}),), "cars['wheel_count'][0] is float"),
        ("h", (np.zeros(3),), "must be (Vector 2), but it is ndarray of shape (3,) and dtype float64"),
        ("h", (["1", "2"],), "must be (Vector 2), but it is list"),
        ("h", (np.ma.array([1, 2], mask=[0, 1]),), "some of its items are masked"),
        ("same", (pd.DataFrame({"day": pd.to_timedelta([0])}),), "no type for the column day"),
        ("map", (str, [1]), "a type hint"),
        ("squared", ("a",), "the argument x of squared must be Int or Float, but it is str 'a'"),
        ("twice", (5,), "the argument xs of twice must be (List a), but it is int 5"),
        ("twice", (["ab", 1],), "xs[1] is int 1, not String"),
        ("same", (object(),), "stlisp has no type for the argument x of same, which is <object"),
        ("dot-product", ([1, 2], [1]), "must be (Vector 2), but it is list [1]"),
        ("dot-product", (1, 2), "must be (Vector n), but it is int 1"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_wrong_value_names_the_argument_and_both_types(session, name, arguments, message):
    session.eval(WRONG)
    with pytest.raises(stlisp.Error) as caught:
        session[name](*arguments)
    assert message in str(caught.value) and isinstance(caught.value, TypeError)


def test_names(session):
    assert "twice" in session and "thrice" not in session
    with pytest.raises(KeyError, match="did you mean twice"):
        session["twise"]
    with pytest.raises(stlisp.Error, match="cannot be a name"):
        session["x) (print 1"] = 1
    with pytest.raises(stlisp.Error, match="no type for x, which is bytes"):
        session["x"] = b"a"
    assert session["pi"] == np.pi


def test_python_cannot_decide_an_open_type(session):
    session.eval("(define xs []) (define (add x) (set! xs (cons x xs)))")
    with pytest.raises(stlisp.Error, match="nothing has decided"):
        session["add"]("text")


def test_code_follows_a_type_that_is_decided_later(session):
    session.eval("(define xs []) (define (shown) (show xs))")
    shown = session["shown"]
    assert shown() == "[]"
    session.eval('(set! xs ["a"])')
    assert shown() == '["a"]'


def test_what_a_lambda_leaves_open_is_int(session):
    with pytest.raises(stlisp.Error, match="must be Int"):
        session.eval("(lambda (a b) (< a b))")("b", "a")


def test_errors_at_run_time(session):
    session.eval("(define (head xs)\n  (car xs))")
    for call in lambda: session["head"]([]), lambda: session.eval("(head [])"):
        with pytest.raises(stlisp.Failure, match="<eval>:2:3: error: Bad-List-Element") as caught:
            call()
        assert pickle.loads(pickle.dumps(caught.value)).kind == "Bad-List-Element"
    assert session["head"](xs=[1]) == 1


def test_functions_are_values_in_both_directions(session):
    def shout(text: str) -> str:
        return text.upper()

    assert session["map"](shout, ["a", "b"]) == ["A", "B"]
    assert session["map"](session["squared"], [1.5]) == [2.25]
    assert session["filter"](lambda x: x > 1.0, [0.5, 2.0]) == [2.0]
    add_five = session.eval("(let ((xs (range 0 5))) (lambda (x) (+ x (length xs))))")
    session.eval("(length (map (lambda (n) (range 0 n)) (range 0 1000)))")  # the collector moves the closure
    assert (add_five(1), session["map"](add_five, [2])) == (6, [7])


def test_python_functions_get_names(session):
    def apply_twice(f: Callable[[T], T], x: T) -> T:
        return f(f(x))

    def positive(x: int) -> int:
        if x < 0:
            raise stlisp.Failure("negative")
        return 1 // x if x < 9 else "many"

    session["again"], session["positive"] = apply_twice, positive
    assert session.eval('(tuple (again squared 3) (again twice "a"))') == (81, "aaaa")
    assert session.eval("(try (show (positive -1)) ((Failure text) text))") == "negative"
    assert session.eval("(try (again (lambda (x) (div 1 x)) 0) (Division-By-Zero 7))") == 7
    with pytest.raises(ZeroDivisionError) as caught:
        session.eval("(try (positive 0) (_ 0))")
    assert caught.traceback[-1].name == "positive"
    with pytest.raises(stlisp.Error, match="the result of positive must be Int, but it is str 'many'"):
        session.eval("(positive 9)")
    with pytest.raises(stlisp.Error, match="<lambda> has no type hints"):
        session["f"] = lambda x: x


def test_calls_leave_no_garbage(session):
    items = list(range(10_000))
    for _ in range(200):
        session["length"](items)
    assert session._core.compiler.runtime.state.top - session._core.compiler.runtime.state.mark < 500_000


def test_sessions_on_threads(session):
    sessions, results = [session, session, stlisp.Session(), stlisp.Session()], {}

    def work(number):
        sessions[number][f"k{number}"] = number
        sessions[number].eval(f"(define (f{number} n) (sum (map (lambda (x) k{number}) (range 0 n))))")
        results[number] = {sessions[number][f"f{number}"](20_000) for _ in range(100)}

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: {20_000 * number} for number in range(4)}
    assert "k2" not in session
