"""Gives the same words, or the same instruction, another type. Neither adds to the loop."""

from dataclasses import replace

from stlisp.machine.declaration import Primitive, primitive, register
from stlisp.machine.operations import Size
from stlisp.machine.ropes import flat
from stlisp.machine.state import Machine
from stlisp.machine.words import Word


def retype(original: Primitive, name: str, header: str, doc: str = "", effect: bool = False) -> Primitive:
    """Declares a primitive that runs the instructions of `original`."""
    return register(replace(original, name=name, header=header, doc=doc, effect=effect, variadic=False))


@primitive("%same-word", "(x a) -> b", hot=True)
def same_word(x: Word) -> Word:
    """`%cast`, for a value that is no list."""
    return x


@primitive("%cast", "(x a) -> b", hot=True)
def cast(m: Machine, x: Word) -> Word:
    """Only a list may be a rope."""
    return flat(m, x)


@primitive("%size", "-> (Vector n)", hot=True)
def size(n: Size) -> Word:
    """Not a vector, but the number `n`, to be cast to an `Int`."""
    return n
