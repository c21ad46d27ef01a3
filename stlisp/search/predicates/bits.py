"""Converts sets of rows among three forms: truth values for NumPy, an integer for Python, and words."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.jit import inline
from stlisp.machine.words import count_ones

Truths: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.uint64]

WORD_BITS = 64


def as_bits(truths: Truths) -> int:
    return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")


def as_truths(bits: int, count: int) -> Truths:
    return np.unpackbits(as_words([bits], count).view(np.uint8), count=count, bitorder="little").view(bool)


def words_for(count: int) -> int:
    return -(-count // WORD_BITS)


def as_words(sets: Sequence[int], count: int) -> Bits:
    """Returns a row of words, as kernels take them, for each set of up to `count` members."""
    size = words_for(count) * WORD_BITS // 8
    joined = bytearray().join([bits.to_bytes(size, "little") for bits in sets])
    return np.frombuffer(joined, np.uint64).reshape(len(sets), words_for(count))


@inline
def ones_in(word: np.uint64) -> int:
    return count_ones(int(np.int64(word)))


def packed(truths: Truths) -> Bits:
    """Packs the last axis into words, 64 truths to each."""
    padded = np.zeros((*truths.shape[:-1], words_for(truths.shape[-1]) * WORD_BITS), np.bool_)
    padded[..., : truths.shape[-1]] = truths
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)
