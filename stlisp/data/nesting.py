"""Measures how deeply JSON is nested. That must come before parsing, which recurs on the C stack."""

import numpy as np

from stlisp.limits import NESTING

_MARKS = b'[{]}"\n'
_OTHER_BYTES = bytes(set(range(256)) - set(_MARKS))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def first_line_too_deep(text: str) -> int | None:
    if text.count("[") + text.count("{") <= NESTING:
        return None
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _OTHER_BYTES), np.uint8)
    is_quoted = np.logical_xor.accumulate(marks == ord('"'))
    too_deep = np.cumsum(_STEPS[marks] * ~is_quoted, dtype=np.int32) > NESTING
    return 1 + int(np.count_nonzero(marks[: too_deep.argmax()] == ord("\n"))) if too_deep.any() else None
