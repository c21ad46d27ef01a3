"""Functions as callables: learned from Python, mapped over rows, and pickled."""

import pickle
import threading
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, TypeVar

import numpy as np
import pandas as pd
import pytest

import stlisp

T = TypeVar("T")
SMALL = {"strategy": "montana", "population": 200, "evaluations": 20_000}


class Size(Enum):
    SMALL = 1
    LARGE = 2


@dataclass
class Box:
    width: int
    size: Size


def triple(x: int) -> int:
    return 3 * x


def grow(x: int) -> int:
    """Learned."""


@pytest.fixture
def session():
    session = stlisp.Session()
    session.eval("(define (ratio (a Int) (b Int)) (div a b)) (define (squared x) (* x x))")
    return session


def test_evolving_from_hints_and_examples():
    @stlisp.evolve(
        examples=[([1, 2, 3], 4), ([], 0), ([7, 8, 10], 7), ([5, 5, -3, 2], 7)],
        using="sum filter odd?",
        **SMALL,
    )
    def sum_of_odds(xs: list[int]) -> int: ...

    assert sum_of_odds([11, 12, 13]) == 24
    assert repr(sum_of_odds).startswith("(define (sum-of-odds (xs (List Int))) -> Int")
    assert sum_of_odds.report.score == 0 and sum_of_odds.type == "(-> (List Int) Int)"


def test_generic_rows_may_differ_in_type(session):
    def second(xs: list[T]) -> T: ...

    learned = session.evolve(second, examples=[([1, 2, 3], 2), (["a", "b"], "b")], using="car cdr", **SMALL)
    assert learned([0.5, 1.5]) == 1.5 and session.eval("(second [true false])") is False


def test_array_hints(session):
    vector = Annotated[np.ndarray, "(Vector n)"]

    def norm(v: vector) -> float: ...

    rows = [(np.array([3, 4]), 5.0), (np.array([1, 2, 2]), 3.0)]
    assert session.evolve(norm, examples=rows, using=["sqrt", "dot-product"], **SMALL)(np.ones(4)) == 2.0


def test_rows_from_a_data_frame_or_a_file(session, tmp_path):
    def cost(box: Box) -> int: ...

    frame = pd.DataFrame(
        {"Width": [1, 2, 5], "size": ["small", "large", "large"], "id": 0, "cost": [2, 4, 10]}
    )
    frame.to_csv(tmp_path / "boxes.csv", index=False)
    for rows in frame, tmp_path / "boxes.csv":
        learned = session.evolve(cost, examples=rows, target="cost", using=[".width", "+"], **SMALL)
        assert learned(Box(7, Size.SMALL)) == 14
    with pytest.raises(stlisp.Error, match="2 columns that could be the result"):
        session.evolve(cost, examples=frame)


def test_a_python_function_is_a_block(session):
    learned = session.evolve(grow, examples=[(1, 10), (2, 19)], using=[triple, "+", 1], **SMALL)
    assert learned(10) == 91 and learned.__doc__ == "Learned."
    assert pickle.loads(pickle.dumps(learned))(10) == 91
    with pytest.raises(stlisp.Error, match="which is in Python"):
        session.eval('(save "never.stl" grow)')


def test_another_sessions_function_is_a_block(session):
    learned = stlisp.evolve(grow, examples=[(2, 16), (3, 81)], using=[session["squared"]], **SMALL)
    assert learned.source.endswith("(squared (squared x)))")


def test_a_python_function_is_the_score(session):
    threads, kept = set(), []

    def error(candidate):
        threads.add(threading.current_thread().name)
        kept[:] = [candidate]
        return [abs(candidate(x) - session["squared"](x) - 1) for x in range(4)]  # some divide by zero

    learned = session.evolve(grow, minimize=error, goal=0, using="+ * div 1", **SMALL)
    assert learned(9) == 82 and not any(name.startswith("stlisp-") for name in threads)  # as pools are
    with pytest.raises(stlisp.Error, match="only until the function that was given it returns"):
        kept[0](1)


def test_a_candidate_that_loops_fails_inside_a_python_score(session):
    session.eval("(define (stuck (x Int)) -> Int (stuck x))")
    kinds = set()

    def score(candidate):
        try:
            return abs(candidate(2) - 4)
        except stlisp.Failure as failure:
            kinds.add(failure.kind)
            raise

    session.evolve(grow, minimize=score, using="stuck +", **SMALL | {"evaluations": 50})
    assert kinds == {"Too-Much-Time"}


@pytest.mark.parametrize("option", ["minimize", "using"])
def test_an_exception_in_python_ends_the_search_with_its_traceback(session, option):
    def broken(x: int) -> int:
        return {}["missing"]

    options = (
        {"minimize": broken, "using": "+"}
        if option == "minimize"
        else {"using": [broken], "examples": [(1, 2)]}
    )
    with pytest.raises(KeyError, match="missing") as caught:
        session.evolve(grow, **options, **SMALL)
    assert caught.traceback[-1].name == "broken"
    assert "grow" not in session and session["squared"](3) == 9


def test_a_checkpoint_notices_when_a_python_score_changes(session, tmp_path, caplog):
    def distance(candidate):
        return abs(candidate(1) - wanted)

    options = {"using": "+", "checkpoint": tmp_path / "f", **SMALL, "evaluations": 100}
    for wanted in 2, 2, 5:
        assert session.evolve(grow, minimize=distance, **options)(1) == wanted
    assert [each for each in caplog.messages if "now scores" in each] == [
        f"the best program in {tmp_path / 'f'} scored 0 when it was saved, but now scores 3"
    ]
    with pytest.raises(stlisp.Error, match="differs in :minimize"):
        session.evolve(grow, minimize=lambda candidate: candidate(1), **options)


def no_hint(x) -> int: ...
def bare_list(xs: list) -> int: ...
def bare_array(xs: np.ndarray) -> int: ...


@pytest.mark.parametrize(
    ("stub", "options", "message"),
    [
        (no_hint, {}, "the argument x of no_hint has no type hint"),
        (bare_list, {}, "no type for list, the hint of the argument xs of bare_list"),
        (bare_array, {}, "(Vector n)"),
        (grow, {"example": []}, "did you mean examples"),
        (grow, {}, "does not say what to learn"),
        (grow, {"examples": []}, "has no rows"),
        (grow, {"examples": 5}, "must be a list, an array or a data frame, not int 5"),
        (grow, {"examples": [(1, 2), (3,)]}, "has 2 values, (x, result), but row 1 is tuple (3,)"),
        (grow, {"examples": [(1, 2), (2, "3")]}, "the result of grow must be Int, but result[1] is str '3'"),
        (grow, {"examples": [(1, 2), (1, 3)]}, "contradict"),
        (grow, {"examples": [(1, 2)], "seconds": "5"}, "seconds must be Float, but it is str '5'"),
        (grow, {"examples": [(1, 2)], "seconds": -1}, ":seconds must be more than 0"),
        (grow, {"examples": [(1, 2)], "strategy": "best"}, ":strategy is one of"),
        (grow, {"examples": [(1, 2)], "sketch": "? ?"}, "sketch must be one expression"),
        (grow, {"examples": [(1, 2)], "using": [lambda x: x]}, "<lambda> has no type hints"),
        (grow, {"minimize": lambda f: None, "using": "+", **SMALL}, "the result of score must be"),
    ],
)
def test_mistakes_in_an_evolve(session, stub, options, message):
    with pytest.raises(stlisp.Error) as caught:
        session.evolve(stub, **options)
    assert message in str(caught.value)


def test_mapping_over_rows(session):
    ratio, squared = session["ratio"], session["squared"]
    assert ratio.map([(6, 3), (9, 2)]) == [2, 4] and ratio.map([]) == []
    assert repr(squared.map(x for x in (2, 0.5))) == "[4.0, 0.25]"
    assert ratio.map(np.array([[6, 3], [9, 2]])).tolist() == [2, 4]
    assert session["length"].map(["ab", ""]) == [2, 0] and session["car"].map(["ab", "c"]) == ["a", "c"]
    assert session["vector-add"].map([([1, 2], [3, 4])])[0].tolist() == [4, 6]
    frame = pd.DataFrame({"B": [3, 2], "a": [6, 9]}, index=["x", "y"])
    pd.testing.assert_series_equal(ratio.map(frame), pd.Series([2, 4], ["x", "y"], name="ratio"))


def test_mapping_records_gives_a_frame(session):
    session["Box"] = Box
    session.eval("(define (wider (box Box)) (Box (+ 1 (.width box)) (.size box)))")
    frame = pd.DataFrame({"width": [1], "size": [Size.LARGE]}, index=[7])
    pd.testing.assert_frame_equal(session["wider"].map(frame), frame.assign(width=2))


def test_a_row_that_fails(session):
    rows = [(6, 3), (1, 0), (8, 2)]
    assert session["ratio"].map(rows, default=-1) == [2, -1, 4]
    with pytest.raises(stlisp.Failure, match=r"(?s)Division-By-Zero.*in row 1, where a = 1, b = 0;"):
        session["ratio"].map(rows)
    with pytest.raises(stlisp.Error, match=r"argument b of ratio must be Int, but b\[1\] is str"):
        session["ratio"].map([(1, 1), (1, "1")])


def test_a_python_exception_inside_map_names_its_row(session):
    def look_up(key: str) -> int:
        return {"a": 1}[key]

    session["look-up"] = look_up
    with pytest.raises(KeyError) as caught:
        session["look-up"].map(["a", "b"])
    assert caught.value.__notes__ == ['this is in row 1, where key = "b"']


def test_a_saved_function_loads_in_another_session(session, tmp_path):
    def offset(x: int) -> int:
        return x + 1

    session["offset"] = offset
    session.eval("(define k 3) (define (scale (x Int)) (* k x)) (define (shift x) (offset x))")
    session["scale"].save(tmp_path / "scale.stl")
    with pytest.raises(stlisp.Error, match="which is in Python"):
        session["shift"].save(tmp_path / "scale.stl")
    other = stlisp.Session()
    other.load(tmp_path / "scale.stl")
    assert other["scale"](2) == 6
    with pytest.raises(TypeError, match="map method"):
        other["scale"](np.arange(3))


def test_a_pickle_holds_all_that_a_function_needs(session):
    session["Box"], session["table"], session["small"] = Box, list(range(3000)), 2
    session.eval("""(define offset 0) (set! offset 100)
                    (define (f (box Box)) (Box (+ offset (nth (squared (.width box)) table) small) Small))""")
    pickled = pickle.dumps(session["f"])
    session.eval("(define (squared x) (+ x x))")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert copy(Box(3, Size.LARGE)) == Box(111, Size.SMALL) and b"(* x x)" in pickled
    assert pickle.loads(pickle.dumps(session["reverse"]))("ab") == "ba"
    with pytest.raises(stlisp.Error, match="a lambda cannot be pickled"):
        pickle.dumps(session.eval("(lambda (x) (+ x 1))"))


def test_a_pickle_holds_values_and_not_how_they_were_got(session, tmp_path):
    (path := tmp_path / "text").write_text("abc")
    session["path"] = str(path)
    session.eval("(define text (read-file path)) (define (f) text)")
    function = session["f"]
    session.eval("(define text 0)")
    pickled = pickle.dumps(function)
    path.unlink()
    assert pickle.loads(pickled)() == "abc"


def test_a_function_gets_another_name_or_session(session):
    other = stlisp.Session()
    other["square-it"] = session["squared"]
    assert other.eval("(square-it 1.5)") == 2.25
    other.eval("(define (ratio a b) (/ a b))")
    with pytest.raises(stlisp.Error, match="where ratio means something else"):
        other["ratio"] = session["ratio"]
