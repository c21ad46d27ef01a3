"""Values to text, and text to values and words."""

import math
import re
from typing import TYPE_CHECKING

from stlisp.limits import LARGEST_INT, LONGEST_LIST, SMALLEST_INT
from stlisp.machine.declaration import host_primitive, primitive
from stlisp.machine.host import Site
from stlisp.machine.jit import inline
from stlisp.machine.memory import allocate, charge, concatenate, fill, item, trim
from stlisp.machine.primitives.characters import NONE, ZERO, digit_value, is_blank
from stlisp.machine.primitives.retyping import cast
from stlisp.machine.state import OUTPUT_SLOT, Machine
from stlisp.machine.storage import RaisedError
from stlisp.machine.words import EMPTY, Word, length, part
from stlisp.syntax.printer import literal_text

if TYPE_CHECKING:
    from stlisp.machine.runtime import Runtime

PLUS, MINUS = map(ord, "+-")
_TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"true", b"false"))
_FLOAT = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan|(?:inf|nan)\.0)", re.I)


@host_primitive("show", "(x t) -> String :where ((Ord t))", raw=True)
def show(runtime: "Runtime", site: Site, x: Word) -> str:
    """The text that reads back as `x`.

    (show [1.5 2]) => "[1.5 2.0]"
    """
    return runtime.show(site.argument_types[0], x, LONGEST_LIST)


@show.at("Int")
def show_int(m: Machine, n: int) -> Word:
    count, rest = 1 + int(n < 0), abs(n)
    while rest >= 10:
        count, rest = count + 1, rest // 10
    shown, rest = allocate(m, count), abs(n)
    for index in range(count):
        fill(m, shown, count - 1 - index, ZERO + rest % 10)
        rest //= 10
    if n < 0:
        fill(m, shown, 0, MINUS)
    return shown


@show.at("Bool")
def show_bool(m: Machine, truth: bool) -> Word:
    letters, shown = _TRUE if truth else _FALSE, allocate(m, 4 if truth else 5)
    for index in range(length(shown)):
        fill(m, shown, index, letters >> 8 * index & 0xFF)
    return shown


@host_primitive("%text", "(x t) -> String :where ((Ord t))", raw=True)
def text(runtime: "Runtime", site: Site, x: Word) -> str:
    """What `print` writes."""
    return runtime.show(site.argument_types[0], x, LONGEST_LIST)


text.versions = show.versions | {"String": cast.versions[""]}


@primitive("%write", "(s String) -> Void", effect=True)
def write(m: Machine, s: Word) -> None:
    """Python writes the text when the loop next comes back to it."""
    if not m.state.muted:
        m.heap[OUTPUT_SLOT] = concatenate(m, m.heap[OUTPUT_SLOT], s)


@primitive("words", "(s String) -> (List String)")
def words(m: Machine, s: Word) -> Word:
    """The parts that whitespace separates.

    (words " to  be ") => ["to" "be"]
    """
    charge(m, length(s))
    found, count, first = allocate(m, (length(s) + 1) // 2), 0, 0
    for index in range(length(s) + 1):
        if index == length(s) or is_blank(item(m, s, index)):
            if index > first:
                fill(m, found, count, part(s, first, index - first))
                count += 1
            first = index + 1
    return trim(m, found, count)


@inline
def _trimmed(m: Machine, s: Word) -> Word:
    first, end = 0, length(s)
    while first < end and is_blank(item(m, s, first)):
        first += 1
    while first < end and is_blank(item(m, s, end - 1)):
        end -= 1
    charge(m, length(s) - (end - first))
    return part(s, first, end - first)


@primitive("trim", "(s String) -> String")
def trim_(m: Machine, s: Word) -> Word:
    """Without whitespace at either end.

    (trim "  a b ") => "a b"
    """
    return _trimmed(m, s)


@primitive("parse-int", "(s String) -> (Option Int)")
def parse_int(m: Machine, s: Word) -> Word:
    """The whole number that the text spells, with any sign and whitespace; `None` if it is not an `Int`.

    (parse-int " -42") => (Some -42)
    """
    charge(m, length(s))
    s = _trimmed(m, s)
    sign = item(m, s, 0) if length(s) > 1 else ZERO
    number = 0
    for index in range(int((sign == PLUS) | (sign == MINUS)), length(s)):
        digit = digit_value(item(m, s, index))
        if digit == NONE or number > LARGEST_INT // 10:
            return EMPTY
        number = 10 * number + digit
    number = -number if sign == MINUS else number
    return some(m, number) if length(s) > 0 and SMALLEST_INT <= number <= LARGEST_INT else EMPTY


@inline
def some(m: Machine, value: Word) -> Word:
    option = allocate(m, 2)
    fill(m, option, 0, 1)
    fill(m, option, 1, value)
    return option


@host_primitive("%parse-float", "(s String) -> (List Float)")
def parse_float(runtime: "Runtime", site: Site, s: str) -> list[float]:
    """The number, or nothing."""
    spelling = s.strip()
    return [float(re.sub(r"(?i)(?<=[fn])\.0", "", spelling))] if _FLOAT.fullmatch(spelling) else []


@host_primitive("format-float", "(decimals Int) (x Float) -> String")
def format_float(runtime: "Runtime", site: Site, decimals: int, x: float) -> str:
    """With that many digits after the point.

    (format-float 2 pi) => "3.14"
    """
    if decimals > LONGEST_LIST:
        raise RaisedError("Too-Much-Memory")
    return f"{x:.{max(decimals, 0)}f}" if math.isfinite(x) else literal_text(x)


@host_primitive("%recase-fully", "(s String) (upper Bool) -> String")
def recase_fully(runtime: "Runtime", site: Site, s: str, upper: bool) -> str:
    return s.upper() if upper else s.lower()
