"""Classes and cases of characters.

ASCII is decided in place. The rest goes to the C functions behind Python's `Py_UNICODE_IS...` macros, which
only read tables and so need no GIL.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types

from stlisp.machine.declaration import primitive
from stlisp.machine.jit import inline, intrinsic
from stlisp.machine.memory import allocate, charge, fill, item
from stlisp.machine.primitives import retyping
from stlisp.machine.state import Machine
from stlisp.machine.words import EMPTY, Word, length

CLASS = "(c Char) -> Bool"
NONE = -1

ZERO, NINE, SPACE, TAB, RETURN, FILE_SEPARATOR = map(ord, "09 \t\r\x1c")
UPPER_A, UPPER_Z, LOWER_A, LOWER_Z, SIGMA = map(ord, "AZaz\N{GREEK CAPITAL LETTER SIGMA}")
CASE_BIT = LOWER_A - UPPER_A
ASCII = 128


def _unicode_table(name: str) -> Callable[[int], int]:
    def emit(context: Any, builder: Any, code: Any) -> Any:
        unit = ir.IntType(32)
        kind = ir.FunctionType(unit, [unit])
        function = cgutils.get_or_insert_function(builder.module, kind, f"_PyUnicode_{name}")
        return builder.sext(builder.call(function, [builder.trunc(code, unit)]), code.type)

    return cast(Callable[[int], int], intrinsic(types.int64(types.int64))(emit))


_is_alpha = _unicode_table("IsAlpha")
_is_space = _unicode_table("IsWhitespace")
_is_upper = _unicode_table("IsUppercase")
_is_lower = _unicode_table("IsLowercase")
_to_digit = _unicode_table("ToDecimalDigit")
_to_upper = _unicode_table("ToUppercase")
_to_lower = _unicode_table("ToLowercase")

retyping.retype(retyping.cast, "char->int", "(c Char) -> Int", "The code point.\n\n(char->int #\\A) => 65")


@primitive("char-alphabetic?", CLASS)
def is_alphabetic(c: int) -> bool:
    r"""Whether it is a letter, in any script.

    (char-alphabetic? #\é) => true
    """
    return LOWER_A <= c | CASE_BIT <= LOWER_Z if c < ASCII else _is_alpha(c) != 0


@primitive("char-upper-case?", CLASS)
def is_upper_case(c: int) -> bool:
    r"""Whether it is a capital letter.

    (char-upper-case? #\a) => false
    """
    return UPPER_A <= c <= UPPER_Z if c < ASCII else _is_upper(c) != 0


@primitive("char-lower-case?", CLASS)
def is_lower_case(c: int) -> bool:
    r"""Whether it is a small letter.

    (char-lower-case? #\a) => true
    """
    return LOWER_A <= c <= LOWER_Z if c < ASCII else _is_lower(c) != 0


@inline
def is_blank(c: int) -> bool:
    return (FILE_SEPARATOR <= c <= SPACE or TAB <= c <= RETURN) if c < ASCII else _is_space(c) != 0


@primitive("char-whitespace?", CLASS)
def is_whitespace(c: int) -> bool:
    r"""Whether it is a space, a tab, a line break or the like.

    (char-whitespace? #\newline) => true
    """
    return is_blank(c)


@inline
def digit_value(c: int) -> int:
    return c - ZERO if ZERO <= c <= NINE else NONE if c < ASCII else _to_digit(c)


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
def _recased(c: int, upper: bool) -> int:
    """NONE where the change cannot be undone, which takes in every letter that becomes several."""
    if c < ASCII:
        first = LOWER_A if upper else UPPER_A
        return c ^ CASE_BIT if first <= c <= first + UPPER_Z - UPPER_A else c
    changed = _to_upper(c) if upper else _to_lower(c)
    return changed if changed == c or c == (_to_lower(changed) if upper else _to_upper(changed)) else NONE


@primitive("%recase-char", "(c Char) (upper Bool) -> Int")
def recase_char(c: int, upper: bool) -> int:
    return _recased(c, upper)


@primitive("%recase", "(s String) (upper Bool) -> String")
def recase(m: Machine, s: Word, upper: bool) -> Word:
    """Empty if a letter needs more than a table: the small sigma, for one, depends on its place."""
    charge(m, length(s))
    changed = allocate(m, length(s))
    for index in range(length(s)):
        c = _recased(item(m, s, index), upper)
        fill(m, changed, index, c)
        if c == NONE or (item(m, s, index) == SIGMA and not upper):
            return EMPTY
    return changed
