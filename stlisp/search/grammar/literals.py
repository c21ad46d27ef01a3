"""The numbers that a person would write, where the rows leave a choice."""

import math

MOST_DIGITS = 17


def rounded(value: float, digits: int) -> float:
    """To so many significant digits."""
    return float(f"{value:.{digits}g}")


def roundest(low: float, high: float, is_whole: bool = False) -> float:
    """From `low` to `high`: a multiple of the largest step among 1, 0.5, 0.1, 0.05 and so on, at any scale.

    Of two, it is one above `low`, and then the one nearer the middle.
    """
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
