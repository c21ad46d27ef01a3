"""Twenty tasks that were written before the search, and are longer than the everyday ones."""

import itertools
import math
import random
from typing import Any

from task import TREE, WORDS, Made, Task, generated, in_order, integers, made, sentence, tree

INTS = "(List Int)"
EMPLOYEE = "(define-record Employee (name String) (age Int) (salary Int))"
DOC = "(define-type Doc (Text String) (Pair Doc Doc) (Bold Doc))"
MOVE = "(define-type Move (Up Int) (Down Int) Rest)"


def _staff(chance: random.Random) -> list[Made]:
    names = chance.sample(WORDS, chance.randint(1, 5))
    return [made("Employee", name, chance.randint(20, 65), chance.randint(30, 99) * 100) for name in names]


def _document(chance: random.Random, depth: int = 3) -> Made:
    kind = chance.choice(["Text", "Pair", "Pair", "Bold"]) if depth else "Text"
    if kind == "Text":
        return made(kind, chance.choice(WORDS))
    return made(kind, *(_document(chance, depth - 1) for _ in range(2 if kind == "Pair" else 1)))


def _plain(document: Made) -> str:
    return document.fields[0] if document.name == "Text" else "".join(map(_plain, document.fields))


def _moves(chance: random.Random) -> list[Made]:
    kinds = chance.choices(["Up", "Down", "Rest"], k=chance.randint(1, 6))
    return [made(kind) if kind == "Rest" else made(kind, chance.randint(1, 30)) for kind in kinds]


def _altitude(moves: list[Made]) -> int:
    return sum(move.fields[0] * (1 if move.name == "Up" else -1) for move in moves if move.fields)


def _two_words(chance: random.Random) -> list[str]:
    size = chance.randint(2, 9)
    return ["".join(chance.choices("acgt", k=size)) for _ in range(2)]


def _points(chance: random.Random) -> list[list[float]]:
    size = chance.randint(1, 5)
    return [[round(chance.uniform(-9, 9), 2) for _ in range(size)] for _ in range(2)]


def _snake_to_camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _postage(grams: int) -> str:
    return "letter" if grams < 100 else "packet" if grams < 500 else "parcel"


def _one(draw: Any, *settings: int) -> Any:
    return lambda chance: [draw(chance, *settings)]


def tasks() -> list[Task]:
    return [
        generated("spread", [INTS, "Int"], _one(integers, 1), lambda xs: max(xs) - min(xs)),
        generated(
            "largest-step",
            [INTS, "Int"],
            _one(integers, 2),
            lambda xs: max(abs(b - a) for a, b in itertools.pairwise(xs)),
        ),
        generated(
            "halve-evens", [INTS, INTS], _one(integers), lambda xs: [x if x % 2 else x // 2 for x in xs]
        ),
        generated(
            "above-average",
            [INTS, INTS],
            _one(integers, 1),
            lambda xs: [x for x in xs if x * len(xs) > sum(xs)],
        ),
        generated(
            "remove-at",
            ["(List t)", "Int", "(List t)"],
            lambda chance: [xs := integers(chance, 1), chance.randrange(len(xs))],
            lambda xs, i: xs[:i] + xs[i + 1 :],
        ),
        generated(
            "from-binary",
            [INTS, "Int"],
            _one(integers, 1, 0, 1),
            lambda bits: int("".join(map(str, bits)), 2),
        ),
        generated(
            "column-sums",
            ["(List (List Int))", INTS],
            lambda chance: [
                [
                    chance.choices(range(30), k=width)
                    for width in [chance.randint(1, 4)] * chance.randint(1, 4)
                ]
            ],
            lambda rows: [sum(column) for column in zip(*rows, strict=True)],
        ),
        generated(
            "surname-first",
            ["String", "String"],
            lambda chance: [" ".join(chance.sample(WORDS, 2)).title()],
            lambda name: f"{name.split()[1].upper()}, {name.split()[0]}",
        ),
        generated(
            "long-words",
            ["String", "Int", "String"],
            lambda chance: [sentence(chance), chance.randint(1, 5)],
            lambda s, n: " ".join(word for word in s.split() if len(word) > n),
        ),
        generated(
            "snake-to-camel",
            ["String", "String"],
            lambda chance: [sentence(chance).replace(" ", "_")],
            _snake_to_camel,
        ),
        generated(
            "hours-and-minutes",
            ["Int", "String"],
            lambda chance: [chance.randint(0, 1500)],
            lambda minutes: f"{minutes // 60}h {minutes % 60}m",
        ),
        generated(
            "hamming-distance",
            ["String", "String", "Int"],
            _two_words,
            lambda a, b: sum(x != y for x, y in zip(a, b, strict=True)),
        ),
        generated("euclidean-distance", ["(List Float)", "(List Float)", "Float"], _points, math.dist),
        generated(
            "count-divisors",
            ["Int", "Int"],
            lambda chance: [chance.randint(1, 120)],
            lambda n: sum(n % d == 0 for d in range(1, n + 1)),
        ),
        generated(
            "postage",
            ["Int", "String"],
            lambda chance: [chance.choice([chance.randint(1, 900), chance.choice([99, 100, 499, 500])])],
            _postage,
            examples=100,
        ),
        generated(
            "numbered-lines",
            ["(List String)", "String"],
            lambda chance: [sentence(chance).split()],
            lambda names: "\n".join(f"{number}. {name}" for number, name in enumerate(names, 1)),
        ),
        generated(
            "best-paid",
            ["(List Employee)", "String"],
            _one(_staff),
            lambda staff: max(staff, key=lambda each: each.fields[2]).fields[0],
            EMPLOYEE,
        ),
        generated("altitude", ["(List Move)", "Int"], _one(_moves), _altitude, MOVE),
        generated("plain-text", ["Doc", "String"], _one(_document), _plain, DOC),
        generated(
            "even-nodes",
            ["(Tree Int)", "Int"],
            _one(tree),
            lambda node: sum(value % 2 == 0 for value in in_order(node)),
            TREE,
        ),
    ]
