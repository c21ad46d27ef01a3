"""Giving the same words, or the same instruction, another type. Neither adds to the loop."""

from dataclasses import replace

from stlisp.machine.declaration import PRIMITIVES, Primitive, primitive
from stlisp.machine.operations import Size
from stlisp.machine.words import Word


def retype(original: Primitive, name: str, header: str, doc: str = "", effect: bool = False) -> Primitive:
    """Declares a primitive that runs the instructions of `original`."""
    assert name not in PRIMITIVES, f"{name} is declared twice"
    PRIMITIVES[name] = replace(original, name=name, header=header, doc=doc, effect=effect, variadic=False)
    return PRIMITIVES[name]


@primitive("%cast", "(x a) -> b", hot=True)
def cast(x: Word) -> Word:
    return x


@primitive("%size", "-> (Vector n)", hot=True)
def size(n: Size) -> Word:
    """Not a vector, but the number `n`, to be cast to an `Int`."""
    return n
