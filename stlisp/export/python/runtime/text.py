"""Holds the showing, parsing and cutting of texts."""

import math
import re
from decimal import Decimal

from stlisp.export.python.runtime.errors import (
    Failure,
)


def show_float(x: float) -> str:
    return str(float(x)) if math.isfinite(x) else f"{x:+}.0"


def format_float(decimals: int, x: float) -> str:
    return f"{x:.{max(0, min(decimals, 1074))}f}" if math.isfinite(x) else f"{x:+}.0"


def spell_char(c: str) -> str:
    return c if c.isprintable() else f"u{{{ord(c):x}}}"


def show_char(c: str) -> str:
    names = {" ": "space", "\n": "newline", "\t": "tab", "\r": "return", "\0": "nul"}
    return "#\\" + names.get(c, spell_char(c))


def show_text(s: str) -> str:
    escapes = {"\\": "\\", "\n": "n", "\t": "t", "\r": "r", "\0": "0", '"': '"'}
    parts = (c if c.isprintable() and c not in escapes else "\\" + escapes.get(c, spell_char(c)) for c in s)
    return '"' + "".join(parts) + '"'


def show_any(value: object) -> str:
    """Shows a value whose type is known only when it arrives."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return show_float(value)
        case str():
            return show_text(value)
        case list():
            return "[" + " ".join(map(show_any, value)) + "]"
        case tuple():
            return "(tuple " + " ".join(map(show_any, value)) + ")"
    return str(value)


def upcase(c: str) -> str:
    """Keeps a letter whose capital is two letters."""
    return c.upper() if len(c.upper()) == 1 else c


def downcase(c: str) -> str:
    """Keeps a letter whose small form is two characters."""
    return c.lower() if len(c.lower()) == 1 else c


def parse_int(s: str) -> int | None:
    """Reads a whole number that fits in 63 bits."""
    if not re.fullmatch(r"[+-]?\d+", s.strip()):
        return None
    n = Decimal(s.strip())
    return int(n) if -(2**62) <= n < 2**62 else None


def parse_float(s: str) -> float | None:
    s = s.strip()
    try:
        return None if "_" in s else float(s[:4] if s in ("+inf.0", "-inf.0", "+nan.0") else s)
    except ValueError:
        return None


def excerpt(s: str) -> str:
    return f'"{s[:60]}..."' if len(s) > 60 else f'"{s}"'


def cut(s: str, delimiter: str, i: int) -> tuple[str, str]:
    """Gives the text before and after occurrence `i` of the delimiter."""
    if not delimiter:
        raise Failure("the delimiter is empty")
    parts = s.split(delimiter) if i >= 0 else s.rsplit(delimiter)
    at = i + 1 if i >= 0 else len(parts) + i
    if not 0 < at < len(parts):
        amount = "too few" if delimiter in s else "no"
        raise Failure(f"{excerpt(s)} has {amount} {excerpt(delimiter)}")
    return delimiter.join(parts[:at]), delimiter.join(parts[at:])


def split_lines(s: str) -> list[str]:
    """Splits only at line feeds, as `str.splitlines` does not."""
    return s.removesuffix("\n").split("\n") if s else []
