"""Sorts integers roughly, in linear time, by a counting sort on their leading bits, a few to a bucket."""

from stlisp.machine.jit import inline, kernel
from stlisp.machine.memory import allocate, fill, item, trim
from stlisp.machine.state import Machine
from stlisp.machine.words import Word, length

MOST_BUCKETS = 1 << 22


@inline
def _extremes(m: Machine, numbers: Word) -> tuple[int, int]:
    low = high = item(m, numbers, 0)
    for index in range(length(numbers)):
        low, high = min(low, item(m, numbers, index)), max(high, item(m, numbers, index))
    return low, high


@inline
def _counts_to_starts(m: Machine, counts: Word) -> int:
    """Gives the largest count."""
    total = largest = 0
    for bucket in range(length(counts)):
        count = item(m, counts, bucket)
        fill(m, counts, bucket, total)
        total, largest = total + count, max(largest, count)
    return largest


@kernel
def spread(m: Machine, numbers: Word) -> tuple[Word, int]:
    """Returns the numbers' positions, stably in rough order, and the most places that any may be out by."""
    (low, high), shift = _extremes(m, numbers), 0
    while (high - low) >> shift >= min(2 * length(numbers), MOST_BUCKETS):
        shift += 1
    positions = allocate(m, length(numbers))
    starts = allocate(m, ((high - low) >> shift) + 1)
    for bucket in range(length(starts)):
        fill(m, starts, bucket, 0)
    for index in range(length(numbers)):
        bucket = (item(m, numbers, index) - low) >> shift
        fill(m, starts, bucket, item(m, starts, bucket) + 1)
    crowd = _counts_to_starts(m, starts)
    for index in range(length(numbers)):
        bucket = (item(m, numbers, index) - low) >> shift
        place = item(m, starts, bucket)
        fill(m, positions, place, index)
        fill(m, starts, bucket, place + 1)
    trim(m, starts, 0)
    return positions, crowd - 1 if shift else 0
