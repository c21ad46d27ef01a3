"""Constants are written with no more digits than they need."""

import math

import pytest

from stlisp.search.grammar.literals import roundest, shortest

VALUES = [1234.5678, 0.0012345]


@pytest.mark.parametrize(("is_aligned", "wanted"), [(False, [1235.0, 0.001234]), (True, [1235.0, 0.0])])
def test_the_fewest_digits_that_are_good_are_kept(is_aligned, wanted):
    assert shortest(VALUES, lambda short: abs(short[0] - VALUES[0]) < 1, is_aligned=is_aligned) == wanted


def test_values_stay_whole_if_no_rounding_is_good():
    assert shortest(VALUES, lambda short: False) == VALUES


@pytest.mark.parametrize(("low", "high"), [(3.5, math.inf), (-math.inf, -2.0), (math.inf, math.inf)])
def test_an_interval_with_an_open_end_has_a_finite_roundest_number(low, high):
    assert math.isfinite(found := roundest(low, high)) and min(low, 1e308) <= found <= high
