"""Implements lists, which are slices that share their items."""

from stlisp.machine.declaration import primitive
from stlisp.machine.lanes import spill
from stlisp.machine.memory import charge, fill, item, new_list, refill
from stlisp.machine.operations import AnyList
from stlisp.machine.primitives.numbers import in_range
from stlisp.machine.ropes import (
    appended,
    concatenated,
    flatten_items,
    item_at,
    prefix,
    prepended,
    size,
    suffix,
)
from stlisp.machine.state import Machine
from stlisp.machine.words import EMPTY, Word, as_float, length


@primitive("car", "(xs (List t)) -> t", hot=True, ropes=True)
def car(m: Machine, xs: AnyList) -> Word:
    """The first item. Raises `Bad-List-Element` on `[]`.

    (car [1 2 3]) => 1
    """
    return item_at(m, xs, 0)


@primitive("cdr", "(xs (List t)) -> (List t)", hot=True, ropes=True)
def cdr(m: Machine, xs: AnyList) -> Word:
    """All but the first item; `[]` of `[]`.

    (cdr [1 2 3]) => [2 3]
    """
    return suffix(m, xs, 1)


@primitive("length", "(xs (List t)) -> Int", hot=True, ropes=True)
def length_(m: Machine, xs: Word) -> int:
    """The number of items.

    (length "four") => 4
    """
    return size(m, xs)


@primitive("cons", "(x t) (xs (List t)) -> (List t)", hot=True, ropes=True)
def cons(m: Machine, x: Word, xs: Word) -> Word:
    """`xs` with `x` at the front.

    (cons 1 [2 3]) => [1 2 3]
    """
    return prepended(m, x, xs)


@primitive("append", "(xs (List t)) (x t) -> (List t)", hot=True, ropes=True)
def append(m: Machine, xs: Word, x: Word) -> Word:
    """`xs` with `x` at the end.

    (append [1 2] 3) => [1 2 3]
    """
    return appended(m, xs, x)


@primitive("concat", "(xs (List t)) (ys (List t)) -> (List t)", variadic=True, ropes=True)
def concat(m: Machine, xs: Word, ys: Word) -> Word:
    """The lists, joined.

    (concat [1] [2 3] [4]) => [1 2 3 4]
    """
    return concatenated(m, xs, ys)


@primitive("range", "(from Int) (below Int) -> (List Int)")
def range_(m: Machine, first: int, below: int) -> Word:
    """The whole numbers from `from` up to, but without, `below`.

    (range 2 5) => [2 3 4]
    """
    count = max(below - first, 0)
    numbers = new_list(m, count)
    for index in range(count):
        fill(m, numbers, index, first + index)
    return numbers


@primitive("empty?", "(xs (List t)) -> Bool", hot=True, ropes=True)
def is_empty(xs: Word) -> bool:
    """Whether there are no items.

    (empty? "") => true
    """
    return xs == EMPTY


@primitive("nth", "(i Int) (xs (List t)) -> t", hot=True, ropes=True)
def nth(m: Machine, i: int, xs: AnyList) -> Word:
    """Item `i`, counting from 0. Raises `Bad-List-Element` if there is none.

    (nth 1 [7 8 9]) => 8
    """
    return item_at(m, xs, i)


@primitive("take", "(n Int) (xs (List t)) -> (List t)", hot=True, ropes=True)
def take(m: Machine, n: int, xs: AnyList) -> Word:
    """The first `n` items, or as many as there are.

    (take 2 [7 8 9]) => [7 8]
    """
    return prefix(m, xs, n)


@primitive("drop", "(n Int) (xs (List t)) -> (List t)", hot=True, ropes=True)
def drop(m: Machine, n: int, xs: AnyList) -> Word:
    """All that `take` leaves.

    (drop 2 [7 8 9]) => [9]
    """
    return suffix(m, xs, max(n, 0))


@primitive("repeat", "(n Int) (x t) -> (List t)")
def repeat(m: Machine, n: int, x: Word) -> Word:
    """`n` copies of `x`.

    (repeat 3 0) => [0 0 0]
    """
    copies = new_list(m, max(n, 0))
    for index in range(n):
        fill(m, copies, index, x)
    return copies


@primitive("reverse", "(xs (List t)) -> (List t)")
def reverse(m: Machine, xs: Word) -> Word:
    """The items, last first.

    (reverse "stressed") => "desserts"
    """
    backwards = new_list(m, length(xs))
    for index in range(length(xs)):
        fill(m, backwards, index, item(m, xs, length(xs) - 1 - index))
    return backwards


@primitive("sum", "(xs (List t)) -> t :where ((Num t))")
def sum_(m: Machine, xs: Word) -> int:
    """The items, added from the left.

    (sum [1 2 3]) => 6
    """
    charge(m, length(xs))
    total = 0
    for index in range(length(xs)):
        total = in_range(total + item(m, xs, index))
    return total


@sum_.at("Float")
def sum_floats(m: Machine, xs: Word) -> float:
    charge(m, length(xs))
    total = 0.0
    for index in range(length(xs)):
        total += as_float(item(m, xs, index))
    return total


@primitive("join", "(separator (List t)) (parts (List (List t))) -> (List t)")
def join(m: Machine, separator: Word, parts: Word) -> Word:
    """The parts, with `separator` between each and the next.

    (join ", " ["a" "b"]) => "a, b"
    """
    flatten_items(m, parts)
    count = length(separator) * max(length(parts) - 1, 0)
    for index in range(length(parts)):
        count += length(item(m, parts, index))
    charge(m, length(parts))
    joined = new_list(m, count)
    address = m.state.top - count
    for index in range(length(parts)):
        address = spill(m, item(m, parts, index), spill(m, separator, address) if index else address)
    return joined


@primitive("take-nth", "(n Int) (xs (List t)) -> (List t)")
def take_nth(m: Machine, n: int, xs: Word) -> Word:
    """The first item and every `n`th after it; none unless `n` is positive.

    (take-nth 2 [5 6 7 8 9]) => [5 7 9]
    """
    picked = new_list(m, (length(xs) + n - 1) // n if n > 0 else 0)
    for index in range(length(picked)):
        fill(m, picked, index, item(m, xs, index * n))
    return picked


@primitive("%put-every!", "(n Int) (xs (List t)) (target (List t)) -> Void")
def put_every(m: Machine, n: int, xs: Word, target: Word) -> None:
    """`%put!` for each item, at every `n`th place of a list that has room."""
    charge(m, length(xs))
    for index in range(length(xs)):
        refill(m, target, index * n, item(m, xs, index))
