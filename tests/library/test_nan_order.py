"""Whatever puts floats in order gives one answer, wherever a NaN stands among them."""

import itertools
import math


def test_the_place_of_a_nan_changes_no_answer(bench):
    answers = bench.function("""
      (lambda ((xs (List Float)))
        (show (tuple (sort xs) (sorted? (sort xs)) (minimum xs) (maximum xs)
                     (min-by identity xs) (max-by identity xs) (bisect +nan.0 (sort xs))
                     (reduce min xs) (reduce max xs) (set->list (list->set xs)))))""")
    assert set(map(answers, itertools.permutations([math.nan, 1.0, math.inf]))) == {
        "(tuple [1.0 +inf.0 +nan.0] true 1.0 +nan.0 1.0 +nan.0 2 +nan.0 +nan.0 [1.0 +inf.0 +nan.0])"
    }


def test_a_list_that_sorting_would_change_is_not_sorted(bench):
    assert bench.value("(map sorted? [[+nan.0 1] [2 +nan.0 1] [+nan.0 +nan.0]])") == [False, False, True]
