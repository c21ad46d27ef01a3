"""Gives kernels their records, their copying and their hash tables, over NumPy arrays."""

from typing import Any, TypeAlias

import numpy as np
from numba.core import cgutils, types
from numpy.typing import NDArray

from stlisp.machine.jit import inline, intrinsic

Records: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]


def record(**fields: type | tuple[type, int]) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


@inline
def unsigned(index: int) -> np.uint64:
    """Makes an index unsigned, since Numba tests every signed one to count negative ones from the end."""
    return np.uint64(np.int64(index))


@intrinsic(types.none(types.intp, types.intp, types.intp))
def _move_bytes(context: Any, builder: Any, target: Any, source: Any, count: Any) -> Any:
    pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in (target, source)]
    cgutils.raw_memmove(builder, *pointers, count, 1)
    return context.get_dummy_value()


@inline
def copy_array(source: NDArray[Any], target: NDArray[Any]) -> int:
    """Copies to the start of `target`. The two are contiguous and of one type, and may overlap.

    The C library picks a method by the length in fewer unguessable branches than a vectorised loop does.
    """
    assert source.itemsize == target.itemsize and len(source) <= len(target)
    _move_bytes(target.ctypes.data, source.ctypes.data, len(source) * source.itemsize)
    return len(source)


@inline
def slot_of(digests: NDArray[np.int64], digest: int) -> int:
    """Returns the digest's slot in a table with linear probing, or the empty slot where it would go."""
    slot = digest & (len(digests) - 1)
    while digests[slot] != 0 and digests[slot] != digest:
        slot = (slot + 1) & (len(digests) - 1)
    return slot
