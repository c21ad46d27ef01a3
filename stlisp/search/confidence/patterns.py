"""Groups many values by their patterns, so that what is asked of a value is asked once for each group.

The pattern of "Ann O'Neil, 07/12" is "Aa A'Aa, 09/99". It keeps signs and spaces, the case of each word, the
number of digits and any leading zero. Its shape, "Aa A'Aa, 9/9", drops the last two.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence, Sized
from itertools import count
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.values import Data, Value
from stlisp.types.terms import STRING, Type

Indexes: TypeAlias = NDArray[np.intp]
K = TypeVar("K", bound=Hashable)

TEXTS_AT_ONCE = 1 << 14
_END, _SMALL, _CAPITAL, _DIGIT, _ZERO = map(ord, "\0aA90")
_DIGITS = re.compile("[09]+")


class Groups(NamedTuple, Generic[K]):
    keys: list[K]  # in the order of their first members
    of: Indexes  # each member's group


def grouped(keys: Iterable[K]) -> Groups[K]:
    firsts: dict[K, int] = {}
    first = np.fromiter(map(firsts.setdefault, keys, count()), np.intp)
    return Groups(list(firsts), np.cumsum(first == np.arange(len(first)))[first] - 1)


def combined(groupings: Sequence[Indexes]) -> Indexes:
    """Numbers the groups of the members that are together in every one of these groupings."""
    found = np.zeros_like(groupings[0])
    for each in groupings:
        found = np.unique(found * (each.max() + 1) + each, return_inverse=True)[1]
    return found


def _kind(point: int) -> int:
    if unicodedata.category(character := chr(point))[0] in "LM":  # a letter, or an accent on one
        return _CAPITAL if character.isupper() else _SMALL
    return _DIGIT if "0" <= character <= "9" else max(point, _END + 1)


_ASCII_KINDS = np.array([*map(_kind, range(128))], np.uint32)


def _before(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.concatenate([[False], flags[:-1]])


def _of_texts(texts: Sequence[str]) -> list[str]:
    points = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
    kinds, is_rare = _ASCII_KINDS.take(points, mode="clip"), points >= len(_ASCII_KINDS)
    rare, places = np.unique(points[is_rare], return_inverse=True)
    kinds[is_rare] = np.array([*map(_kind, rare.tolist())], np.uint32)[places]
    kinds[np.cumsum(np.fromiter(map(len, texts), np.intp) + 1) - 1] = _END
    kinds[(points == _ZERO) & ~_before(kinds == _DIGIT)] = _ZERO
    small, capital = kinds == _SMALL, kinds == _CAPITAL
    is_repeat = small & _before(small) | capital & _before(capital & _before(capital))
    return str(kinds[~is_repeat].tobytes(), "utf-32-le", "surrogatepass").split(chr(_END))[:-1]


def _of_value(value: Value) -> str:
    """Keeps only what a function is apt to treat as a case of its own."""
    if isinstance(value, Data):
        return value.variant.name
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float):
        return "-9" if value < 0 else "9"
    return "" if isinstance(value, Sized) and not len(value) else "a"


def patterns(type_: Type, values: Sequence[Value]) -> Groups[str]:
    if type_ != STRING:
        return grouped(map(_of_value, values))
    found: list[str] = []
    for start in range(0, len(values), TEXTS_AT_ONCE):
        some = grouped(_of_texts(values[start : start + TEXTS_AT_ONCE]))
        found += map(some.keys.__getitem__, some.of.tolist())
    return grouped(found)


def shape_of(pattern: str) -> str:
    return _DIGITS.sub("9", pattern)
