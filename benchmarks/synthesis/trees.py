"""Four functions of a user's tree type."""

import random
from typing import Any

from task import TREE, Made, Task, generated, in_order, made, tree


def _height(node: Made) -> int:
    return 1 + max(map(_height, node.fields[::2])) if node.fields else 0


def _mirror(node: Made) -> Made:
    return (
        made("Node", _mirror(node.fields[2]), node.fields[1], _mirror(node.fields[0]))
        if node.fields
        else node
    )


def _tree_and_value(chance: random.Random) -> list[Any]:
    node = tree(chance)
    return [chance.choice([*in_order(node), *(chance.randint(0, 20) for _ in range(4))]), node]


def tasks() -> list[Task]:
    def one(chance: random.Random) -> list[Made]:
        return [tree(chance)]

    return [
        generated("tree-size", ["(Tree t)", "Int"], one, lambda node: len(in_order(node)), TREE),
        generated("tree-height", ["(Tree t)", "Int"], one, _height, TREE),
        generated("tree-mirror", ["(Tree t)", "(Tree t)"], one, _mirror, TREE),
        generated(
            "tree-member", ["Int", "(Tree Int)", "Bool"], _tree_and_value, lambda x, n: x in in_order(n), TREE
        ),
    ]
