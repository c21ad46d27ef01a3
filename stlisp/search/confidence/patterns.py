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
_FACTORS = np.random.default_rng(0).integers(2**64, size=64, dtype=np.uint64)  # of a word's hash
_DIGITS = re.compile("[09]+")


class Groups(NamedTuple, Generic[K]):
    keys: list[K]  # in the order of their first members
    of: Indexes  # each member's group


class Words(NamedTuple):
    hashes: NDArray[np.uint64]  # of the words of many texts, in order
    texts: Indexes  # each word's text
    counts: Indexes  # each text's number of words

    def lacking_in(self, other: "Words") -> NDArray[np.bool_]:
        """Says of each word whether the other text of the same number lacks it."""
        own, its = (each.hashes + each.texts.astype(np.uint64) for each in (self, other))
        its = np.sort(np.append(its, np.uint64(0)))
        lacks: NDArray[np.bool_] = its.take(np.searchsorted(its, own), mode="clip") != own
        return lacks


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


def _characters(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Gives the code points and the kinds of all the characters, with a mark after each text."""
    points = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
    kinds, is_rare = _ASCII_KINDS.take(points, mode="clip"), points >= len(_ASCII_KINDS)
    rare, places = np.unique(points[is_rare], return_inverse=True)
    kinds[is_rare] = np.array([*map(_kind, rare.tolist())], np.uint32)[places]
    kinds[np.cumsum(np.fromiter(map(len, texts), np.intp) + 1) - 1] = _END
    return points, kinds


def words(texts: Sequence[str]) -> Words:
    """Finds the runs of letters and the runs of digits, whatever their case."""
    points, kinds = _characters(list(map(str.lower, texts)))
    is_inside = (kinds == _SMALL) | (kinds == _DIGIT)
    is_first = is_inside & np.concatenate([[True], kinds[1:] != kinds[:-1]])
    inside, starts = points[is_inside], np.flatnonzero(is_first[is_inside])
    offsets = np.arange(len(inside)) - np.repeat(starts, np.diff(starts, append=len(inside)))
    hashes = np.add.reduceat(inside * _FACTORS[offsets % len(_FACTORS)], starts)
    counts = np.diff(np.searchsorted(np.flatnonzero(is_first), np.flatnonzero(kinds == _END)), prepend=0)
    return Words(hashes, np.repeat(np.arange(len(texts)), counts), counts)


def _of_texts(texts: Sequence[str]) -> list[str]:
    points, kinds = _characters(texts)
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
