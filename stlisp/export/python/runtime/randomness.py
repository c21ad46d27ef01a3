"""Holds the machine's generator of random numbers."""

from collections.abc import Sequence

from stlisp.export.python.runtime.types import T

random_counter = 0
RANDOM_STRIDE = 0x278DDE6E5FD29F05


def scramble(n: int) -> int:
    word = (RANDOM_STRIDE ^ n) % 2**64
    for _ in range(3):
        word = word * 0x2545F4914F6CDD1D % 2**64
        word ^= word >> 29
    return word >> 2


def set_random_seed(seed: int) -> None:
    global random_counter
    random_counter = scramble(seed) ^ scramble(0)


def random_bits() -> int:
    """Draws 62 bits: the same ones that stlisp does."""
    global random_counter
    random_counter = (random_counter + RANDOM_STRIDE) % 2**62
    return scramble(0 if random_counter == RANDOM_STRIDE else random_counter)


def random() -> float:
    return (random_bits() >> 9) / 2**53


def random_between(low: int, below: int) -> int:
    count = below - low
    while True:
        drawn, bound = random_bits(), 2**62
        if count >= bound:
            drawn, bound = drawn << 1 | random_bits() & 1, 2**63
        if drawn - drawn % count <= bound - count:
            return low + drawn % count


def sample(n: int, items: Sequence[T]) -> list[T]:
    pool = list(items)
    for i in range(min(n, len(pool))):
        j = random_between(i, len(pool))
        pool[i], pool[j] = pool[j], pool[i]
    return pool[: max(n, 0)]
