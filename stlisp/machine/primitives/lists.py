"""Lists, which are slices that share their items."""

from stlisp.machine.declaration import primitive
from stlisp.machine.memory import allocate, charge, concatenate, fill, grow_left, grow_right, item
from stlisp.machine.state import BAD_LIST_ELEMENT, Machine, fail, rarely
from stlisp.machine.words import Word, length, part


@primitive("car", "(xs (List t)) -> t", hot=True)
def car(m: Machine, xs: Word) -> Word:
    """The first item. Raises `Bad-List-Element` on `[]`."""
    if rarely(length(xs) == 0):
        fail(BAD_LIST_ELEMENT)
    return item(m, xs, 0)


@primitive("cdr", "(xs (List t)) -> (List t)", hot=True)
def cdr(xs: Word) -> Word:
    """All but the first item; `[]` of `[]`."""
    return part(xs, 1, length(xs) - 1)


@primitive("length", "(xs (List t)) -> Int", hot=True)
def length_(xs: Word) -> int:
    """The number of items."""
    return length(xs)


@primitive("cons", "(x t) (xs (List t)) -> (List t)", hot=True)
def cons(m: Machine, x: Word, xs: Word) -> Word:
    """`xs` with `x` at the front."""
    grown = grow_left(m, xs, 1)
    fill(m, grown, 0, x)
    return grown


@primitive("append", "(xs (List t)) (x t) -> (List t)", hot=True)
def append(m: Machine, xs: Word, x: Word) -> Word:
    """`xs` with `x` at the end."""
    grown = grow_right(m, xs, 1)
    fill(m, grown, length(xs), x)
    return grown


@primitive("concat", "(xs (List t)) (ys (List t)) -> (List t)", variadic=True)
def concat(m: Machine, xs: Word, ys: Word) -> Word:
    """The lists, joined."""
    return concatenate(m, xs, ys)


@primitive("range", "(from Int) (below Int) -> (List Int)")
def range_(m: Machine, first: int, below: int) -> Word:
    """The whole numbers from `from` up to, but without, `below`."""
    count = max(below - first, 0)
    charge(m, count)
    numbers = allocate(m, count)
    for index in range(count):
        fill(m, numbers, index, first + index)
    return numbers
