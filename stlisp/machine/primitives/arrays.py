"""Implements arrays, which are slices that may be written to, and that no list shares."""

from stlisp.machine.declaration import primitive
from stlisp.machine.hints import rarely
from stlisp.machine.memory import address_in, charge, copy_items, fill, new_list, refill, store
from stlisp.machine.primitives.lists import length_, nth, repeat
from stlisp.machine.primitives.retyping import retype
from stlisp.machine.state import BAD_LIST_ELEMENT, Machine, fail
from stlisp.machine.words import Word, length

retype(
    repeat,
    "make-array",
    "(n Int) (x t) -> (Array t)",
    "A new array of `n` items, each of them `x`.\n\n(array->list (make-array 2 0.5)) => [0.5 0.5]",
    effect=True,
)
retype(
    nth,
    "array-ref",
    "(i Int) (a (Array t)) -> t",
    "Item `i`, from 0. Raises `Bad-List-Element` if there is none.\n\n(array-ref 1 (list->array [7 8])) => 8",
    effect=True,
)
retype(
    length_,
    "array-length",
    "(a (Array t)) -> Int",
    "The number of items.\n\n(array-length (make-array 3 true)) => 3",
)


@primitive("array-set!", "(i Int) (x t) (a (Array t)) -> Void", hot=True, effect=True)
def array_set(m: Machine, i: int, x: Word, a: Word) -> None:
    """Makes `x` item `i`. Raises `Bad-List-Element` if there is none.

    (let ((a (make-array 2 0))) (array-set! 1 5 a) (array->list a)) => [0 5]
    """
    if rarely((i < 0) | (i >= length(a))):
        fail(BAD_LIST_ELEMENT)
    store(m, address_in(m, a, i), x)


@primitive("array-fill!", "(x t) (a (Array t)) -> Void", effect=True)
def array_fill(m: Machine, x: Word, a: Word) -> None:
    """Makes every item `x`.

    (let ((a (make-array 2 0))) (array-fill! 7 a) (array->list a)) => [7 7]
    """
    charge(m, length(a))
    for index in range(length(a)):
        store(m, address_in(m, a, index), x)


@primitive("list->array", "(xs (List t)) -> (Array t)", effect=True)
def copy(m: Machine, xs: Word) -> Word:
    """A new array of the items.

    (array-length (list->array "abc")) => 3
    """
    copied = new_list(m, length(xs))
    copy_items(m, xs, copied, 0)
    return copied


retype(
    copy,
    "array->list",
    "(a (Array t)) -> (List t)",
    "The items as they are now.\n\n(array->list (list->array [1 2])) => [1 2]",
    effect=True,
)
retype(copy, "%copy", "(xs (List t)) -> (List t)")


@primitive("%blank", "(n Int) -> (List t)", hot=True)
def blank(m: Machine, n: int) -> Word:
    """A list for `%put!` to fill before anything else sees it. `n` is not negative."""
    items = new_list(m, n)
    for index in range(n):
        fill(m, items, index, 0)
    return items


@primitive("%put!", "(i Int) (x t) (xs (List t)) -> Void", hot=True, ropes=True)
def put(m: Machine, i: int, x: Word, xs: Word) -> None:
    """It has no effect that a program can see, since the calling function made the list, as a slice."""
    refill(m, xs, i, x)
