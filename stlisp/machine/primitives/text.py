"""Converts values to text, and text to values and words."""

import numpy as np

from stlisp.limits import LARGEST_INT, SMALLEST_INT
from stlisp.machine.declaration import host_primitive, primitive
from stlisp.machine.host import Host, Site
from stlisp.machine.interrupts import release_gil, take_gil
from stlisp.machine.jit import inline
from stlisp.machine.memory import allocate, charge, fill, grow_right, item, new_list, pair, trim
from stlisp.machine.primitives import cpython
from stlisp.machine.primitives.characters import ASCII, NONE, TEXT, ZERO, digit_value, is_blank
from stlisp.machine.ropes import concatenated
from stlisp.machine.state import OUTPUT_SLOT, Machine
from stlisp.machine.words import EMPTY, Word, as_word, length, part
from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import CHAR, OPTION

TEN = np.uint64(10)
PLUS, MINUS = map(ord, "+-")
SHORTEST, FIXED, UNKNOWN = map(ord, "rf?")
LONGEST_WHOLE_PART = 311  # of a `Float` in decimal, with its sign and point
SOME = next(variant.tag for variant in OPTION.variants if variant.fields)


@primitive("%append-int", "(out String) (n Int) -> String")
def append_int(m: Machine, out: Word, n: int) -> Word:
    count, rest = 1 + int(n < 0), np.uint64(abs(n))  # unsigned division is quicker
    while rest >= TEN:
        count, rest = count + 1, rest // TEN
    grown, rest = grow_right(m, out, count), np.uint64(abs(n))
    for index in range(count):
        fill(m, grown, length(grown) - 1 - index, ZERO + int(np.int64(rest % TEN)))
        rest //= TEN
    if n < 0:
        fill(m, grown, length(out), MINUS)
    return grown


@primitive("%float-text", "(x Float) (decimals Int) -> String", apart=TEXT)
def float_text(m: Machine, x: float, decimals: int) -> Word:
    """With negative `decimals`, the fewest digits that read back as `x`."""
    style, flags = (SHORTEST, cpython.ADD_DOT_ZERO) if decimals < 0 else (FIXED, 0)
    shown, count = new_list(m, LONGEST_WHOLE_PART + decimals), 0
    gil = take_gil()
    letters = cpython.double_to_string(x, style, max(decimals, 0), flags, 0)
    while letters[count]:
        fill(m, shown, count, letters[count])
        count += 1
    cpython.free(letters)
    release_gil(gil)
    return trim(m, shown, count)


@host_primitive("%literal", "(x t) -> String :where ((Ord t))")
def literal(runtime: Host, site: Site, x: float | str) -> str:
    """For the floats, characters and strings that have a special spelling."""
    return literal_text(Char(x) if site.argument_types == (CHAR,) else x)


@primitive("%write", "(s String) -> Void", effect=True)
def write(m: Machine, s: Word) -> None:
    """Python writes the text when the loop next comes back to it."""
    if not m.state.muted:
        m.heap[OUTPUT_SLOT] = concatenated(m, m.heap[OUTPUT_SLOT], s)


@primitive("words", "(s String) -> (List String)", apart=TEXT)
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


@primitive("trim", "(s String) -> String", apart=TEXT)
def trim_(m: Machine, s: Word) -> Word:
    """Without whitespace at either end.

    (trim "  a b ") => "a b"
    """
    return _trimmed(m, s)


@primitive("parse-int", "(s String) -> (Option Int)", apart=TEXT)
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
    return pair(m, SOME, number) if length(s) > 0 and SMALLEST_INT <= number <= LARGEST_INT else EMPTY


@primitive("%parse-float", "(s String) -> (Option Float)", apart=TEXT)
def parse_float(m: Machine, s: Word) -> Word:
    charge(m, length(s))
    s, letters = _trimmed(m, s), cpython.bytes_at(m, m.state.scratch)
    for index in range(length(s)):
        c = item(m, s, index)
        letters[index] = c if 0 < c < ASCII else UNKNOWN if digit_value(c) == NONE else ZERO + digit_value(c)
    letters[length(s)] = 0
    gil = take_gil()
    number, failed = cpython.string_to_double(letters, 0, 0), cpython.error_occurred()
    cpython.clear_error()
    release_gil(gil)
    return EMPTY if failed else pair(m, SOME, as_word(number))


@host_primitive("%recase-fully", "(s String) (upper Bool) -> String")
def recase_fully(runtime: Host, site: Site, s: str, upper: bool) -> str:
    return s.upper() if upper else s.lower()
