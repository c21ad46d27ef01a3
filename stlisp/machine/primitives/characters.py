"""Classifies characters and changes their case: ASCII in place, and the rest by Python's tables."""

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline
from stlisp.machine.memory import charge, fill, item, new_list
from stlisp.machine.primitives import cpython, retyping
from stlisp.machine.state import Machine
from stlisp.machine.words import EMPTY, Word, length

TEXT = "functions of text"
CLASS = "(c Char) -> Bool"
NONE = -1

ZERO, NINE, SPACE, TAB, RETURN, FILE_SEPARATOR = map(ord, "09 \t\r\x1c")
UPPER_A, UPPER_Z, LOWER_A, LOWER_Z, SIGMA = map(ord, "AZaz\N{GREEK CAPITAL LETTER SIGMA}")
QUOTE, BACKSLASH, DELETE = map(ord, '"\\\x7f')
CASE_BIT = LOWER_A - UPPER_A
ASCII = 128


retyping.retype(
    retyping.same_word, "char->int", "(c Char) -> Int", "The code point.\n\n(char->int #\\A) => 65"
)


@primitive("char-alphabetic?", CLASS)
def is_alphabetic(c: int) -> bool:
    r"""Whether it is a letter, in any script.

    (char-alphabetic? #\é) => true
    """
    return LOWER_A <= c | CASE_BIT <= LOWER_Z if c < ASCII else cpython.is_alpha(c) != 0


@primitive("char-upper-case?", CLASS)
def is_upper_case(c: int) -> bool:
    r"""Whether it is a capital letter.

    (char-upper-case? #\a) => false
    """
    return UPPER_A <= c <= UPPER_Z if c < ASCII else cpython.is_upper(c) != 0


@primitive("char-lower-case?", CLASS)
def is_lower_case(c: int) -> bool:
    r"""Whether it is a small letter.

    (char-lower-case? #\a) => true
    """
    return LOWER_A <= c <= LOWER_Z if c < ASCII else cpython.is_lower(c) != 0


@inline
def is_blank(c: int) -> bool:
    return (FILE_SEPARATOR <= c <= SPACE or TAB <= c <= RETURN) if c < ASCII else cpython.is_space(c) != 0


@primitive("char-whitespace?", CLASS)
def is_whitespace(c: int) -> bool:
    r"""Whether it is a space, a tab, a line break or the like.

    (char-whitespace? #\newline) => true
    """
    return is_blank(c)


@inline
def digit_value(c: int) -> int:
    return c - ZERO if ZERO <= c <= NINE else NONE if c < ASCII else cpython.to_digit(c)


@primitive("char-numeric?", CLASS)
def is_numeric(c: int) -> bool:
    r"""Whether it is a decimal digit, in any script.

    (char-numeric? #\7) => true
    """
    return digit_value(c) != NONE


@primitive("%digit", "(c Char) -> Int")
def digit(c: int) -> int:
    return digit_value(c)


@inline
def _recased_ascii(c: int, upper: bool) -> int:
    first = LOWER_A if upper else UPPER_A
    return c ^ CASE_BIT * ((first <= c) & (c <= first + UPPER_Z - UPPER_A))


@inline
def _recased(c: int, upper: bool) -> int:
    """Changes a letter's case, or gives NONE if that cannot be undone, as when it becomes several."""
    if c < ASCII:
        return _recased_ascii(c, upper)
    changed = cpython.to_upper(c) if upper else cpython.to_lower(c)
    return (
        changed
        if changed == c or c == (cpython.to_lower(changed) if upper else cpython.to_upper(changed))
        else NONE
    )


@primitive("%recase-char", "(c Char) (upper Bool) -> Int")
def recase_char(c: int, upper: bool) -> int:
    return _recased(c, upper)


@primitive("%recase", "(s String) (upper Bool) -> String", apart=TEXT)
def recase(m: Machine, s: Word, upper: bool) -> Word:
    """Empty if a letter needs more than a table: the small sigma, for one, depends on its place."""
    changed, seen = new_list(m, length(s)), 0
    for index in range(length(s)):  # this much is vectorised
        fill(m, changed, index, _recased_ascii(item(m, s, index), upper))
        seen |= item(m, s, index)
    for index in range(length(s) if seen >= ASCII else 0):
        c = _recased(item(m, s, index), upper)
        fill(m, changed, index, c)
        if c == NONE or (item(m, s, index) == SIGMA and not upper):
            return EMPTY
    return changed


@primitive("%plain?", "(s String) -> Bool", apart=TEXT)
def is_plain(m: Machine, s: Word) -> bool:
    """Whether a literal would spell every character as itself."""
    charge(m, length(s))
    for index in range(length(s)):
        c = item(m, s, index)
        if (c == QUOTE) | (c == BACKSLASH) or not (SPACE <= c < DELETE or cpython.is_printable(c) != 0):
            return False
    return True
