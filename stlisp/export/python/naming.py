"""Gives each variable and definition the plainest name that hides nothing which is needed in its scope."""

import ast
import math
import re
from collections import ChainMap
from collections.abc import Container, Mapping, MutableMapping, Sequence
from itertools import count
from typing import Any

from stlisp.export.python.closures import Scope, own_names
from stlisp.export.python.effects import Facts
from stlisp.export.python.idioms import GENERATED
from stlisp.export.python.syntax import (
    MARK,
    Comprehension,
    changed,
    children,
    identifier,
    is_same,
    mapped,
    name_in,
    names_bound,
    names_in,
    names_read,
    renamed_here,
    stem_of,
)

Names = MutableMapping[str, str]

_PLURAL = re.compile(r"(\w{2,})ies|(\w*(?:ss|x|tch|sh))es|(\w*[^\Wsui_])s")


def free_name(stem: str, taken: Container[str]) -> str:
    return next(
        name for number in count(1) if (name := stem if number == 1 else f"{stem}_{number}") not in taken
    )


def named(node: Any, names: Names, facts: Facts, avoided: Sequence[str] = ()) -> Any:
    """Renames all that is inside a node. `names` has the names of the scopes around it.

    A loop's variables are `avoided` in its head, where Ruff would take a second use for a mistake.
    """
    inner = _chosen(node, names, facts, avoided) if isinstance(node, Scope) else names
    head, targets = (node.iter, names_in(node.target)) if isinstance(node, ast.For) else (None, [])
    node = mapped(node, lambda child: named(child, inner, facts, targets if child is head else avoided))
    if isinstance(node, ast.MatchAs | ast.MatchStar) and node.name and names.get(node.name) == "_":
        return changed(node, name=None)
    return renamed_here(node, lambda name: names.get(name, name))


def _chosen(scope: ast.AST, outer: Names, facts: Facts, avoided: Sequence[str]) -> Names:
    own = [name for name in dict.fromkeys(own_names(*children(scope))) if MARK in name and name not in outer]
    if not own:
        return outer
    inside, read = names_in(*children(scope)), set(names_read(scope))
    taken = {outer.get(name, name) for name in (*inside, *avoided)}
    arguments = (
        [each.arg for each in scope.args.args] if isinstance(scope, ast.FunctionDef | ast.Lambda) else []
    )
    lives = _lives(scope) if isinstance(scope, ast.FunctionDef) else {}
    chosen: dict[str, str] = {}
    holders: dict[str, str] = {}  # the last variable to have each name
    for name in own:
        stem = (
            facts.hints.get(name) or _item_name(name, scope, outer, facts) or stem_of(name).lstrip(GENERATED)
        )
        is_kept = name in arguments and (isinstance(scope, ast.FunctionDef) or len(arguments) > 1)
        is_unread = name not in read and not is_kept
        if is_unread or not stem:
            chosen[name] = "_" if is_unread else free_name("x", taken)
        elif name not in arguments and (last := holders.get(stem)) and _may_follow(name, last, lives, facts):
            chosen[name] = stem
        else:
            chosen[name] = free_name(stem, taken)
        taken.add(chosen[name])
        holders[chosen[name]] = name
    return ChainMap(chosen, outer)


def _item_name(name: str, scope: ast.AST, outer: Names, facts: Facts) -> str | None:
    """Names a comprehension's variable after what it goes through: `for port in ports`, `for c in text`."""
    loops = scope.generators if isinstance(scope, Comprehension) and stem_of(name) == GENERATED + "x" else []
    match [loop.iter for loop in loops if name_in(loop.target) == name]:
        case [ast.Name() as text] if facts.type_name(text) == "str":
            return "c"
        case [ast.Name(id=plural) | ast.Attribute(attr=plural)]:
            found = _PLURAL.fullmatch(outer.get(plural, stem_of(plural)).lower())
            return found and identifier(f"{found[1]}y" if found[1] else found[2] or found[3])
    return None


def _may_follow(name: str, last: str, lives: Mapping[str, tuple[float, float]], facts: Facts) -> bool:
    """Tells whether a variable can take the name of one of the same type that is no longer needed."""
    if not all(each in lives and each in facts.annotations for each in (name, last)):
        return False
    return lives[last][1] < lives[name][0] and is_same(facts.annotations[name], facts.annotations[last])


def _lives(function: ast.FunctionDef) -> dict[str, tuple[float, float]]:
    """Gives the first and last positions at which each variable may hold a value that is needed.

    It leaves out those that cannot share a name, because a closure binds them or a statement declares them.
    """
    lives: dict[str, tuple[float, float]] = {}
    clock, apart = count(), set[str]()

    def visit(node: ast.AST) -> None:
        start = next(clock)
        if name := name_in(node):
            first, last = lives.get(name, (start, start))
            lives[name] = first, max(last, start)
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            lives.update({name: (lives.get(name, (start,))[0], math.inf) for name in names_in(node)})
            apart.update(names_bound(node))
            return
        if isinstance(node, ast.AnnAssign | ast.ExceptHandler):
            apart.update(names_in(node.target) if isinstance(node, ast.AnnAssign) else [node.name or ""])
        for child in children(node):
            visit(child)
        if isinstance(node, ast.For | ast.While | Comprehension):
            end = next(clock)
            older = [name for name in names_in(node) if lives[name][0] < start]
            lives.update({name: (lives[name][0], max(lives[name][1], end)) for name in older})

    for child in children(function):
        visit(child)
    return {name: life for name, life in lives.items() if name not in apart}
