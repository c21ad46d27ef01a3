import itertools

import numpy as np
import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.search.gp.nsga import ranking

# Schaffer's problem: the front is every f(1) from 0 to 6.
SCHAFFER = "(evolve (f (x Int)) -> Int :using (+ - *) :population 40 :initial-depth 3 {})"
BOTH = "(tuple (square (f 1)) (square (- (f 1) 6)))"


def points(lab):
    return [each.objectives for each in lab.session.last_search.front()]


def test_the_ranking_puts_no_tree_before_one_that_dominates_it():
    chance = np.random.default_rng(0)
    standings, sizes = chance.integers(0, (2, 6, 6, 6), (80, 4)).astype(float), chance.integers(1, 9, 80)
    standings[0, 2] = np.inf
    order, front = ranking(standings, sizes)
    distinct = len(np.unique(standings, axis=0)) - 1
    assert sorted(order) == list(range(80)) and 0 in order[distinct:]

    def dominates(a, b):
        return a[0] < b[0] or (a[0] == b[0] and all(a <= b) and any(a < b))

    ranked = standings[order[:distinct]]
    assert not any(dominates(later, earlier) for earlier, later in itertools.combinations(ranked, 2))
    assert front == sum(not any(dominates(other, each) for other in ranked) for each in ranked)


def test_the_whole_front_is_found_and_its_knee_is_bound(lab):
    lab(SCHAFFER.format(f":minimize {BOTH} :evaluations 1000"))
    assert points(lab) == [(y * y, (y - 6) ** 2) for y in range(7)]
    assert (lab("(f 1)"), lab("(.size (report f))"), lab("(.evaluations (report f))")) == (3, 5, 1000)


def test_examples_hold_for_all_of_the_front(lab):
    lab(SCHAFFER.format(f":minimize {BOTH} :examples [(2 => 4)] :evaluations 2000"))
    front = lab.session.last_search.front()
    assert len(front) > 1 and not any(each.wrong for each in front) and lab("(f 2)") == 4


def test_a_checkpoint_goes_on_as_if_the_search_had_not_stopped(lab, tmp_path):
    score = ":minimize (tuple (abs (- (f 3) 1000)) (abs (f 2)))"
    lab(SCHAFFER.format(f"{score} :evaluations 400"))
    whole = points(lab)
    for evaluations in 100, 400, 400:
        lab(SCHAFFER.format(f'{score} :evaluations {evaluations} :checkpoint "{tmp_path}/run"'))
    assert points(lab) == whole and "had finished" in lab.notes[-1]


def test_a_noisy_front_is_reported_at_its_means(lab):
    score = "(let ((y (int->float (f 1)))) (tuple (square (+ y (random-normal))) (square (- y 3))))"
    lab(SCHAFFER.format(f":minimize {score} :evaluations 8000"))
    assert np.allclose(points(lab), [(y * y + 1, (y - 3) ** 2) for y in range(4)], rtol=0.2, atol=0.3)
    assert "on 80 fresh draws" in lab.notes[-1]


def test_python_gets_the_front_as_functions():
    def gains(candidate) -> tuple[float, float]:
        return -(candidate(1) ** 2), -((candidate(1) - 2) ** 2)

    @stlisp.evolve(maximize=gains, using="+ -", population=30, evaluations=200)
    def f(x: int) -> int: ...

    assert [(each(1), each.report.objectives) for each in f.front] == [
        (0, (0, -4)),
        (1, (-1, -1)),
        (2, (-4, 0)),
    ]
    assert f(1) == 1 and f.front[0].front == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f":minimize {BOTH} :goal 0", ":goal cannot go with a score that is a tuple"),
        (f":minimize {BOTH} :strategy montana", ":strategy cannot go with"),
        (":minimize (tuple (f 1) true)", r"a tuple of numbers, but this is \(Tuple Int Bool\)"),
        (":minimize (tuple (div 1 (* 0 (f 1))) 1) :evaluations 100", "no program for f with a finite score"),
    ],
)
def test_what_cannot_be_searched_is_an_error(lab, options, message):
    with pytest.raises(Error, match=message):
        lab(SCHAFFER.format(options))


def test_a_population_too_large_to_sort_into_fronts_is_an_error(lab):
    with pytest.raises(Error, match=":population can be at most 5,000"):
        lab(f"(evolve (f (x Int)) -> Int :using (+ -) :minimize {BOTH} :population 5001)")
