import csv
import pickle
import statistics

import pytest

import stlisp
from stlisp.diagnostics import Error

CUBE = """(evolve (f (x Int)) -> Int :using (+ * 1) :population 50
  :minimize (sum (map (lambda (x) (abs (- (f x) (* 97 x x x)))) (range 0 5))) {})"""
OPTIONS = {"using": "+ * 1", "strategy": "montana", "population": 30}


def f(x: int) -> int: ...


def lines(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("strategy", ["auto", "montana"])
def test_a_log_ends_with_the_result_and_does_not_change_it(lab, tmp_path, strategy):
    lab(CUBE.format(f":strategy {strategy} :evaluations 1000"))
    unwatched = lab.body("f")
    lab(CUBE.format(f':strategy {strategy} :evaluations 1000 :log "{tmp_path}/run.csv"'))
    *generations, last = lines(tmp_path / "run.csv")
    assert last["program"] == lab.body("f") == unwatched
    assert float(last["best_score"]) == lab("(.score (report f))")
    assert len(generations) > 1
    for each in generations:
        assert float(each["best_score"]) <= float(each["median_score"])
        assert 1 <= float(each["median_depth"]) <= float(each["median_size"])
        assert 0 < float(each["diversity"]) <= 1


def test_the_statistics_are_those_of_the_population():
    scores, seen = [], []

    def score(candidate):
        scores.append(candidate(3) % 1000)
        return scores[-1]

    learned = stlisp.evolve(
        f, maximize=score, parsimony=0.5, callback=lambda g: seen.append(g) or True, **OPTIONS
    )
    [first], population = seen, scores[:30]
    assert (first.generation, first.evaluations, learned.report.evaluations) == (0, 30, 30)
    assert first.best_score == max(population)
    assert first.median_score in (statistics.median_low(population), statistics.median_high(population))
    assert first.diversity == len(set(population)) / 30


def test_a_callback_hears_of_every_generation_and_its_exception_reaches_the_caller():
    seen = []

    def callback(generation):
        seen.append(generation.generation)
        return 1 / (generation.generation - 30) > 9

    with pytest.raises(ZeroDivisionError):
        stlisp.evolve(f, minimize="(abs (- (f 2) 99991))", callback=callback, **OPTIONS)
    assert seen == list(range(31))
    with pytest.raises(TypeError, match="callback takes a function, not int 3"):
        stlisp.evolve(f, minimize="(f 2)", callback=3)


def test_a_resumed_search_adds_to_its_log_and_a_new_one_replaces_it(lab, tmp_path):
    log = tmp_path / "run.csv"
    options = f':strategy montana :log "{log}" :checkpoint "{tmp_path}/run.checkpoint"'
    lab(CUBE.format(f"{options} :evaluations 100"))
    first = lines(log)
    lab(CUBE.format(f"{options} :evaluations 200"))
    assert lines(log)[: len(first)] == first and lines(log)[-1]["evaluations"] == "200"
    lab(CUBE.format(f':strategy montana :log "{log}" :evaluations 50'))
    assert [each["evaluations"] for each in lines(log)] == ["50", "50"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (':log "{0}/none/run.csv"', "cannot write .*no such file"),
        (':log "{0}"', "cannot write .*is a directory"),
        (':log "{0}/data.csv"', "is not the log of a search"),
        (':log "{0}/run" :checkpoint "{0}/run"', "name the same file"),
    ],
)
def test_a_log_that_cannot_be_written_is_an_error_before_the_search(lab, tmp_path, options, message):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    with pytest.raises(Error, match=message) as raised:
        lab(CUBE.format(options.format(tmp_path)))
    assert raised.value.diagnostics[0].span.text.startswith(f'"{tmp_path}')
    assert lab.session.last_search.progress().evaluations == 0
    assert (tmp_path / "data.csv").read_text() == "x,y\n1,2\n"


def test_a_shortfall_carries_the_best_program_and_binds_nothing():
    session = stlisp.Session()
    with pytest.raises(stlisp.Shortfall, match="no program for f") as raised:
        session.evolve(f, examples=[(0, 1), (2, 4), (3, 9)], evaluations=500, **OPTIONS | {"using": "+ *"})
    assert "f" not in session
    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert error.best(7) == 49 and error.best.source.endswith("(* x x))")
        assert error.report == error.best.report and error.report.score == 1 / 3
