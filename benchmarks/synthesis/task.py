"""A programming-by-example task, and its text in stlisp."""

import random
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stlisp.syntax.printer import literal_text

Case = tuple[Sequence[Any], Any]  # the arguments and the result

_VOCABULARY = """a an the of to in is it on red blue green river stone paper window garden orange under quiet
north south lamp engine apple island echo umbrella seven glass mountain"""
WORDS = _VOCABULARY.split()


@dataclass(frozen=True)
class Task:
    name: str
    arguments: Sequence[str]  # their types
    result: str
    train: Sequence[Case]
    test: Sequence[Case]
    prelude: str = ""  # the definitions of its types
    constants: str = ""  # for `:also`
    tolerance: float = 1e-6

    @property
    def is_held_out(self) -> bool:
        """Half of the tasks are never looked at in tuning. Variants of one name fall in the same half."""
        family = re.sub(r"(-k\d+|-n\d+|[-_]?\d{1,2}|-long|-short|-small|-repeat)+$", "", self.name)
        return zlib.crc32(family.encode()) % 2 == 1


class Source(NamedTuple):
    """A value that is given as stlisp."""

    text: str


class Made(NamedTuple):
    """A constructor and its fields."""

    name: str
    fields: tuple[Any, ...]


def made(name: str, *fields: Any) -> Made:
    return Made(name, fields)


def text(value: Any) -> str:
    if isinstance(value, Source):
        return value.text
    if isinstance(value, Made):
        return f"({' '.join([value.name, *map(text, value.fields)])})" if value.fields else value.name
    if isinstance(value, tuple):
        return f"(tuple {' '.join(map(text, value))})"
    if isinstance(value, list):
        return f"[{' '.join(map(text, value))}]"
    return literal_text(value)


def rows_text(rows: Sequence[Case]) -> str:
    return (
        "[" + " ".join(f"({' '.join(map(text, inputs))} => {text(result)})" for inputs, result in rows) + "]"
    )


def inputs_text(rows: Sequence[Sequence[Any]]) -> str:
    values = (inputs[0] if len(inputs) == 1 else tuple(inputs) for inputs in rows)
    return f"[{' '.join(map(text, values))}]"


def generated(
    name: str,
    signature: Sequence[str],
    draw: Callable[[random.Random], Sequence[Any]],
    reference: Callable[..., Any],
    prelude: str = "",
    examples: int = 10,
) -> Task:
    """A task with random inputs. `signature` is the arguments' types and then the result's."""
    chance = random.Random(name)
    cases = [(inputs, reference(*inputs)) for inputs in (draw(chance) for _ in range(examples + 100))]
    return Task(name, signature[:-1], signature[-1], cases[:examples], cases[examples:], prelude)


def integers(chance: random.Random, shortest: int = 0, low: int = -20, high: int = 40) -> list[int]:
    return [chance.randint(low, high) for _ in range(chance.randint(shortest, 8))]


def sentence(chance: random.Random) -> str:
    return " ".join(chance.choices(WORDS, k=chance.randint(1, 5)))


TREE = "(define-type (Tree t) Leaf (Node (Tree t) t (Tree t)))"


def tree(chance: random.Random, depth: int = 4) -> Made:
    if depth == 0 or chance.random() < 0.7 - 0.15 * depth:
        return made("Leaf")
    return made("Node", tree(chance, depth - 1), chance.randint(0, 20), tree(chance, depth - 1))


def in_order(node: Made) -> list[int]:
    if not node.fields:
        return []
    left, value, right = node.fields
    return [*in_order(left), value, *in_order(right)]
