"""Charts in text, drawn with Braille characters, each of which holds two by four dots."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from stlisp.progress.wording import quantity

Series = Sequence[tuple[float, float]]

_BLANK = 0x2800
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # by row, then column
_DOTS_DOWN, _DOTS_ACROSS = len(_DOT_BITS), len(_DOT_BITS[0])
_LOGARITHMIC_RATIO = 1000
LABEL_WIDTH = 10


def is_logarithmic(values: Sequence[float]) -> bool:
    """Tells whether values are spread so widely that a linear scale would hide all but the largest."""
    return bool(values) and min(values) > 0 and max(values) / min(values) > _LOGARITHMIC_RATIO


def finite(series: Series) -> Series:
    return [(x, y) for x, y in series if math.isfinite(y)]


def line_chart(series: Series, width: int, rows: int) -> list[str]:
    """Draws a value that holds from each x, in rising order, to the next, beside a labelled axis."""
    series = finite(series)
    if not series:
        return []
    columns = max(1, width - LABEL_WIDTH - 2)
    values = _resample(series, columns * _DOTS_ACROSS)
    heights = _heights(values, rows * _DOTS_DOWN, is_logarithmic(values))
    steps = enumerate(zip([heights[0], *heights], heights, strict=False))
    dots = [(x, y) for x, ends in steps for y in range(min(ends), max(ends) + 1)]
    return _labelled(_draw(dots, rows, columns), values)


def scatter_chart(series: Series, width: int, rows: int) -> list[str]:
    """Draws a dot for each point. There must be some points, and all must be finite."""
    columns, (xs, ys) = max(1, width - LABEL_WIDTH - 2), zip(*series, strict=True)
    across, down = _heights(xs, columns * _DOTS_ACROSS, False), _heights(ys, rows * _DOTS_DOWN, False)
    return _labelled(_draw(zip(across, down, strict=True), rows, columns), ys)


def axis_line(first: str, last: str, width: int) -> str:
    """Labels for the two ends of the horizontal axis."""
    margin = " " * (LABEL_WIDTH + 2) + first
    return margin + last.rjust(width - len(margin))


def _labelled(lines: list[str], values: Sequence[float]) -> list[str]:
    low, high = min(values), max(values)
    labels = [""] * len(lines)
    labels[0], labels[-1] = quantity(high) if high > low else "", quantity(low)
    return [
        f"{label:>{LABEL_WIDTH}} {'┤' if label else '│'}{line}"
        for label, line in zip(labels, lines, strict=True)
    ]


def _resample(series: Series, count: int) -> list[float]:
    xs = [x for x, _ in series]
    step = (xs[-1] - xs[0]) / (count - 1)
    inner = [series[bisect_right(xs, xs[0] + step * index) - 1][1] for index in range(1, count - 1)]
    return [series[0][1], *inner, series[-1][1]]


def _heights(values: Sequence[float], dots: int, by_ratio: bool) -> list[int]:
    # Halving keeps the span of the largest floats finite.
    scaled = [math.log(value) for value in values] if by_ratio else [v / 2 for v in values]
    low, span = min(scaled), max(scaled) - min(scaled)
    return [round((value - low) / span * (dots - 1)) if span else 0 for value in scaled]


def _draw(dots: Iterable[tuple[int, int]], rows: int, columns: int) -> list[str]:
    cells = [[0] * columns for _ in range(rows)]
    for x, y in dots:
        row, dot_row = divmod(rows * _DOTS_DOWN - 1 - y, _DOTS_DOWN)
        column, dot_column = divmod(x, _DOTS_ACROSS)
        cells[row][column] |= _DOT_BITS[dot_row][dot_column]
    return ["".join(chr(_BLANK + bits) if bits else " " for bits in row).rstrip() for row in cells]
