"""Line charts in text, drawn with Braille characters, each of which holds two by four dots."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from stlisp.progress.wording import quantity

Series = Sequence[tuple[float, float]]

_BLANK = 0x2800
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # by row, then column
_DOTS_DOWN, _DOTS_ACROSS = len(_DOT_BITS), len(_DOT_BITS[0])
_LOGARITHMIC_RATIO = 1000
LABEL_WIDTH = 10


def is_logarithmic(values: Sequence[float]) -> bool:
    """Whether values are spread so widely that a linear scale would hide all but the largest."""
    return bool(values) and min(values) > 0 and max(values) / min(values) > _LOGARITHMIC_RATIO


def finite(series: Series) -> Series:
    return [(x, y) for x, y in series if math.isfinite(y)]


def line_chart(series: Series, width: int, rows: int) -> list[str]:
    """A value that holds from each x, in rising order, to the next, beside a labelled axis."""
    series = finite(series)
    if not series:
        return []
    columns = max(1, width - LABEL_WIDTH - 2)
    values = _resample(series, columns * _DOTS_ACROSS)
    low, high = min(values), max(values)
    labels = [""] * rows
    labels[0], labels[-1] = quantity(high) if high > low else "", quantity(low)
    lines = _draw(_heights(values, rows * _DOTS_DOWN), rows, columns)
    return [
        f"{label:>{LABEL_WIDTH}} {'┤' if label else '│'}{line}"
        for label, line in zip(labels, lines, strict=True)
    ]


def _resample(series: Series, count: int) -> list[float]:
    xs = [x for x, _ in series]
    step = (xs[-1] - xs[0]) / (count - 1)
    inner = [series[bisect_right(xs, xs[0] + step * index) - 1][1] for index in range(1, count - 1)]
    return [series[0][1], *inner, series[-1][1]]


def _heights(values: list[float], dots: int) -> list[int]:
    # Halving keeps the span of the largest floats finite.
    scaled = [math.log(value) for value in values] if is_logarithmic(values) else [v / 2 for v in values]
    low, span = min(scaled), max(scaled) - min(scaled)
    return [round((value - low) / span * (dots - 1)) if span else 0 for value in scaled]


def _draw(heights: list[int], rows: int, columns: int) -> list[str]:
    cells = [[0] * columns for _ in range(rows)]
    for x, (before, height) in enumerate(zip([heights[0], *heights], heights, strict=False)):
        for y in range(min(before, height), max(before, height) + 1):
            row, dot_row = divmod(rows * _DOTS_DOWN - 1 - y, _DOTS_DOWN)
            column, dot_column = divmod(x, _DOTS_ACROSS)
            cells[row][column] |= _DOT_BITS[dot_row][dot_column]
    return ["".join(chr(_BLANK + bits) if bits else " " for bits in row).rstrip() for row in cells]
