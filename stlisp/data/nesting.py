"""Measures how deeply JSON is nested. That must come before parsing, which recurs on the C stack."""

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import NESTING

_MARKS = b'[{]}"\n'
_OTHER_BYTES = bytes(set(range(256)) - set(_MARKS))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def _marks_and_depths(text: str) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Returns the brackets and line ends outside strings, and the depth after each."""
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    is_quote = marks == ord('"')
    marks = marks[~(is_quote | np.logical_xor.accumulate(is_quote)) | (marks == ord("\n"))]
    return marks, np.cumsum(_STEPS[marks], dtype=np.int32)


def first_line_too_deep(text: str) -> int | None:
    if text.count("[") + text.count("{") <= NESTING:
        return None
    marks, depths = _marks_and_depths(text)
    too_deep = depths > NESTING
    return 1 + int(np.count_nonzero(marks[: too_deep.argmax()] == ord("\n"))) if too_deep.any() else None


def lines_of_objects(text: str, depth: int) -> list[int]:
    """Returns the line on which each object at this depth starts."""
    marks, depths = _marks_and_depths(text)
    lines: list[int] = (1 + np.cumsum(marks == ord("\n"))[(marks == ord("{")) & (depths == depth)]).tolist()
    return lines
