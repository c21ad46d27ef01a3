"""Chooses the numbers that a person would write, where the rows leave a choice.

`roundest` serves where the choice is a known interval, and `shortest` where only a trial can tell.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from stlisp.search.kernels.arrays import Floats

MOST_DIGITS = 17
FINEST = 1e-7  # the share of a fitted value that is never worth writing
LARGEST = 1e308  # stands for an open end


def rounded(value: float, digits: int) -> float:
    """Keeps so many significant digits: `rounded(1234.5, 2)` is 1200.0."""
    return float(f"{value:.{digits}g}")


def roundest(low: float, high: float, is_whole: bool = False) -> float:
    """Returns the roundest number from `low` to `high`: `roundest(2.1, 2.8)` is 2.5.

    That is a multiple of the largest step that has one there, among ..., 10, 5, 1, 0.5, 0.1 and so on.
    Of two, one above `low` is preferred, and then the one nearer the middle.
    """
    low, high = (min(max(each, -LARGEST), LARGEST) for each in (low, high))
    if low <= 0 <= high:
        return 0 if is_whole else 0.0
    top, middle = math.ceil(math.log10(max(abs(low), abs(high)))), low / 2 + high / 2
    for exponent in range(min(top, 308), max(top - MOST_DIGITS, -1 if is_whole else -308), -1):
        for step in (
            (10**exponent, 10**exponent // 2 or 1) if is_whole else (10.0**exponent, 10.0**exponent / 2)
        ):
            near = (count * step for count in (math.floor(middle / step), math.ceil(middle / step)))
            written = near if is_whole else (rounded(each, MOST_DIGITS - 2) for each in near)
            if fitting := [each for each in written if low <= each <= high]:
                return min(fitting, key=lambda each: (each <= low, abs(each - middle)))
    return int(high) if is_whole else float(high)


def rounded_together(values: Floats, covariance: Floats, errors: float, share: float = 1.0) -> list[float]:
    """Rounds fitted values from last to first, and those that are left make up for each change.

    A value moves by at most so many standard errors, and by at most this share of itself.
    """
    written = []
    while len(values):
        variance = max(covariance[-1, -1], 0.0)
        slack = float(np.clip(errors * math.sqrt(variance), *np.abs(values[-1] * np.array([FINEST, share]))))
        written.append(roundest(values[-1] - slack, values[-1] + slack))
        slopes = covariance[-1, :-1] / (variance or 1.0)
        values = values[:-1] + slopes * (written[-1] - values[-1])
        covariance = covariance[:-1, :-1] - np.outer(slopes, covariance[-1, :-1])
    return written[::-1]


def shortest(
    values: Sequence[float],
    is_good: Callable[[list[float]], bool],
    digits: range = range(2, MOST_DIGITS),
    is_aligned: bool = False,
) -> list[float]:
    """Rounds all the values to the fewest digits that `is_good` accepts, or leaves them as they are.

    Aligned values end at the same decimal place as the largest, so a negligible one becomes 0.
    """
    for count in digits if values else ():
        if is_aligned:
            decimals = count - math.ceil(math.log10(max(map(abs, values)) or 1.0))
            short = [round(each, decimals) for each in values]
        else:
            short = [rounded(each, count) for each in values]
        if is_good(short):
            return short
    return list(values)
