"""Defines what a 64-bit word means.

An `Int`, `Char`, `Bool` or constructor without fields is an integer of 63 bits, and a `Float` is its IEEE
bits. Every other value is a slice of the heap, packed into a NaN pattern that neither can have:

    0x7FF | start, 27 bits | length, 25 bits, never 0

The empty slice is the word 0, so each value has one spelling and a word says by itself whether it is a
reference. A tuple or record is a slice of its fields; any other constructor with fields has its tag first.
A matrix is its rows, its columns and then its items, row by row. A function is a code address, or a slice
of that and the function's first arguments.

A long list may also be a rope (see `machine.ropes`), whose word has the address of its node and no length.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import types

from stlisp.limits import GLOBAL_SLOTS, HEAP_WORDS, LONGEST_LIST
from stlisp.machine.hints import rarely
from stlisp.machine.jit import inline, intrinsic

Word: TypeAlias = int

LENGTH_BITS = LONGEST_LIST.bit_length()
START_MASK = HEAP_WORDS - 1
EXPONENT_SHIFT = 52
EXPONENT = 0x7FF
SLICE_TAG = EXPONENT << EXPONENT_SHIFT
EMPTY = 0
MATRIX_HEADER = 2

# Patterns with a slice's tag and no length are no slices. Those that start among the globals are no ropes.
FREE = SLICE_TAG | 1 << LENGTH_BITS  # slack that a neighbouring list may grow into
UNSET = SLICE_TAG | 2 << LENGTH_BITS  # a global whose definition has not run
FIRST_ERROR = 3

NAN = SLICE_TAG | 1 << 51
NEGATIVE_NAN = -1 << 51
NEGATIVE_ZERO = -1 << 63

NODE_WORDS = 3
NAN_START = NAN >> LENGTH_BITS & START_MASK  # ropes' words skip this start
LEAST_REFERENCE = SLICE_TAG | GLOBAL_SLOTS << LENGTH_BITS
_ALL_BUT_START = ~(START_MASK << LENGTH_BITS)


@inline
def is_slice(word: Word) -> bool:
    return (word >> EXPONENT_SHIFT == EXPONENT) & (word & LONGEST_LIST != 0)


@inline
def start(word: Word) -> int:
    return word >> LENGTH_BITS & START_MASK


@inline
def length(word: Word) -> int:
    return word & LONGEST_LIST


@inline
def make_slice(first: int, count: int) -> Word:
    return SLICE_TAG | first << LENGTH_BITS | count if count > 0 else EMPTY


@inline
def part(word: Word, skipped: int, count: int) -> Word:
    """Returns `count` items of a slice, after the first `skipped`."""
    return make_slice(start(word) + skipped, count)


@inline
def after(word: Word, skipped: int) -> Word:
    """Returns all but the first `skipped` items. It is one addition, since loops over lists wait on it."""
    return word + (skipped << LENGTH_BITS) - skipped if length(word) > skipped else EMPTY


@inline
def is_rope(word: Word) -> bool:
    if rarely(word & _ALL_BUT_START == SLICE_TAG):
        return (word >= LEAST_REFERENCE) & (word != NAN)
    return False


@inline
def rope_at(address: int) -> Word:
    return SLICE_TAG | address + (address >= NAN_START) << LENGTH_BITS


@inline
def node_of(rope: Word) -> Word:
    return make_slice(start(rope) - (start(rope) > NAN_START), NODE_WORDS)


@inline
def least_reference(address: int) -> Word:
    """Returns the least word that can refer to this address or to a later one."""
    return SLICE_TAG | address << LENGTH_BITS


@inline
def error_word(tag: int) -> Word:
    """Stands for an error where a row's value is kept. No program may be given one."""
    return SLICE_TAG | (FIRST_ERROR + tag) << LENGTH_BITS


@inline
def is_error_word(word: Word) -> bool:
    return (word >= error_word(0)) & (word < NAN) & (length(word) == 0)


@intrinsic(types.float64(types.int64))
def _as_float(context: Any, builder: Any, word: Any) -> Any:
    return builder.bitcast(word, ir.DoubleType())


@intrinsic(types.int64(types.float64))
def _as_word(context: Any, builder: Any, number: Any) -> Any:
    return builder.bitcast(number, ir.IntType(64))


@intrinsic(types.int64(types.int64))
def _count_ones(context: Any, builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@intrinsic(types.int64(types.int64))
def _trailing_zeros(context: Any, builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.Constant(ir.IntType(1), 0))


@intrinsic(types.int64(types.int64, types.int64))
def _shift_right(context: Any, builder: Any, bits: Any, distance: Any) -> Any:
    return builder.lshr(bits, distance)


@intrinsic(types.int64(types.int64, types.int64))
def _wrapping_product(context: Any, builder: Any, a: Any, b: Any) -> Any:
    return builder.mul(a, b)


@intrinsic(types.boolean(types.int64, types.int64))
def _product_overflows(context: Any, builder: Any, a: Any, b: Any) -> Any:
    return builder.extract_value(builder.smul_with_overflow(a, b), 1)


as_float: Callable[[Word], float] = _as_float
as_word: Callable[[float], Word] = _as_word
count_ones: Callable[[int], int] = _count_ones
trailing_zeros: Callable[[int], int] = _trailing_zeros
shift_right: Callable[[int, int], int] = _shift_right  # fills with zeros
wrapping_product: Callable[[int, int], int] = _wrapping_product  # Numba's `*` assumes that it cannot wrap
product_overflows: Callable[[int, int], bool] = _product_overflows

_ODD_MULTIPLIER = 0x2545F4914F6CDD1D


@inline
def mix(digest: int, word: Word) -> int:
    """Folds a word into a 64-bit hash."""
    digest = wrapping_product(digest ^ word, _ODD_MULTIPLIER)
    return digest ^ shift_right(digest, 29)
