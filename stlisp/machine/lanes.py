"""Handles eight words at a time, in vector registers. A test gives a bit for each word, the first lowest.

A loop over a short string costs a mispredicted branch, which is more than all its work. These have no branch.
They read past the end of a slice, which is safe because tables follow the heap; `within` drops those bits.
"""

import random
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from stlisp.machine.jit import inline, intrinsic
from stlisp.machine.memory import address_in, allocate
from stlisp.machine.state import MACHINE_TYPE, Machine
from stlisp.machine.words import Word, after, length, part, start, trailing_zeros

LANES = 8

_WORD, _BITS = ir.IntType(64), ir.IntType(LANES)
_WORD_BYTES = 8
_VECTOR = ir.VectorType(_WORD, LANES)
_WEIGHTS = [random.Random(lane).getrandbits(63) | 1 for lane in range(LANES)]
_HALF = (1 << 32) - 1
_LARGE = (1 << 63) - 1 - _HALF
_ON_LANES = types.int64(MACHINE_TYPE, types.int64, types.int64)


def _pointer(builder: Any, machine: Any, address: Any) -> Any:
    first = builder.gep(builder.extract_value(machine, Machine._fields.index("heap")), [address])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(builder: Any, machine: Any, address: Any) -> Any:
    return builder.load(_pointer(builder, machine, address), align=_WORD_BYTES)


def _copies(builder: Any, word: Any) -> Any:
    lanes = builder.insert_element(_VECTOR(None), word, _WORD(0))
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), LANES)(None))


def _test(builder: Any, operator: str, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.icmp_signed(operator, a, b), _BITS), _WORD)


@intrinsic(_ON_LANES)
def _equal_to(context: Any, builder: Any, machine: Any, address: Any, word: Any) -> Any:
    return _test(builder, "==", _load(builder, machine, address), _copies(builder, word))


@intrinsic(_ON_LANES)
def _below(context: Any, builder: Any, machine: Any, address: Any, word: Any) -> Any:
    return _test(builder, "<", _load(builder, machine, address), _copies(builder, word))


@intrinsic(_ON_LANES)
def _differing(context: Any, builder: Any, machine: Any, address: Any, other: Any) -> Any:
    return _test(builder, "!=", _load(builder, machine, address), _load(builder, machine, other))


@intrinsic(types.int64(MACHINE_TYPE, types.int64))
def _large(context: Any, builder: Any, machine: Any, address: Any) -> Any:
    return _test(builder, "!=", builder.and_(_load(builder, machine, address), _VECTOR(_LARGE)), _VECTOR(0))


@intrinsic(_ON_LANES)
def _weighted_sum(context: Any, builder: Any, machine: Any, address: Any, count: Any) -> Any:
    wanted = builder.icmp_signed("<", _VECTOR([*range(LANES)]), _copies(builder, count))
    halves = builder.and_(_load(builder, machine, address), builder.sext(wanted, _VECTOR))
    products = builder.mul(builder.and_(halves, _VECTOR(_HALF)), _VECTOR(_WEIGHTS))
    name, kind = f"llvm.vector.reduce.add.v{LANES}i64", ir.FunctionType(_WORD, [_VECTOR])
    return builder.call(
        builder.module.globals.get(name) or ir.Function(builder.module, kind, name), [products]
    )


@intrinsic(types.none(MACHINE_TYPE, types.int64, types.int64))
def _copy(context: Any, builder: Any, machine: Any, source: Any, target: Any) -> Any:
    builder.store(_load(builder, machine, source), _pointer(builder, machine, target), align=_WORD_BYTES)
    return context.get_dummy_value()


equal_to: Callable[[Machine, int, Word], int] = _equal_to
below: Callable[[Machine, int, Word], int] = _below
differing: Callable[[Machine, int, int], int] = _differing  # from the words at another address
large: Callable[[Machine, int], int] = _large  # has more than its low half and its sign
weighted_sum: Callable[[Machine, int, int], int] = _weighted_sum  # of the low halves of so many words


@inline
def within(count: int) -> int:
    """Returns the bits of the first `count` words."""
    return (1 << min(count, LANES)) - 1


@inline
def common_prefix(m: Machine, a: Word, b: Word) -> int:
    """Counts the words at the start of two slices that are identical."""
    shared, index = min(length(a), length(b)), 0
    while index < shared:
        found = differing(m, address_in(m, a, index), address_in(m, b, index))
        if (found != 0) | (index + LANES >= shared):
            return min(index + trailing_zeros(found), shared)
        index += LANES
    return 0


@inline
def next_word(m: Machine, word: Word, items: Word) -> int:
    """Returns the index at which the word first comes, or the length of the slice."""
    for index in range(0, length(items), LANES):
        found = equal_to(m, address_in(m, items, index), word)
        if found:
            return min(index + trailing_zeros(found), length(items))
    return length(items)


@inline
def spill(m: Machine, items: Word, address: int) -> int:
    """Copies a slice to the address, and gives its end there. It spoils up to LANES words after that."""
    _copy(m, start(items), address)
    for index in range(LANES, length(items), LANES):
        _copy(m, start(items) + index, address + index)
    return address + length(items)


@inline
def spliced(m: Machine, items: Word, place: int, dropped: int, added: int) -> Word:
    """Copies a slice with `added` words, for the caller to fill, for the `dropped` ones at `place`."""
    copied = allocate(m, length(items) - dropped + added)
    address = spill(m, part(items, 0, place), m.state.top - length(copied))
    spill(m, after(items, place + dropped), address + added)
    return copied
