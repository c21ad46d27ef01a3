"""Gives closures the variables that stlisp's would have.

Python needs `nonlocal` or `global` to assign an outer variable. It also has one variable for all the passes
of a loop, so a closure that is made in one takes the present values along, as arguments. One that is
meant to see later values asks a function outside the loop, since linters take a direct read for that mistake.
"""

import ast
from collections.abc import Container, Mapping
from typing import Any

from stlisp.export.python.effects import Facts
from stlisp.export.python.syntax import (
    Block,
    Comprehension,
    assignment,
    call,
    changed,
    children,
    definition,
    fresh,
    function_name,
    is_read,
    load,
    mapped,
    name_in,
    names_bound,
    names_read,
    parameters,
    stem_of,
    store,
    within,
)

Scope = ast.FunctionDef | ast.Lambda | Comprehension

_CALL_AT_ONCE = {"sorted", "min", "max", "groupby"}


def own_names(*nodes: ast.AST) -> list[str]:
    """Lists the names that these nodes bind in the scope in which they stand."""
    found = []
    for node in nodes:
        if (name := name_in(node)) and not is_read(node):
            found.append(name)
        if not isinstance(node, Scope | ast.ClassDef):
            found += own_names(*children(node))
    return found


def closed(function: ast.FunctionDef, facts: Facts, shared: set[str]) -> ast.FunctionDef:
    """`shared` holds the module's variables."""

    def visit(node: Any, outer: set[str], rebound: set[str]) -> Any:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            own = own_names(*children(node))
            taken = [name for name in dict.fromkeys(names_read(node)) if name in rebound and name not in own]
            node = mapped(node, lambda child: visit(child, outer | set(own), set()))
            return _with_values(_declaring(node, own, outer, shared), taken, facts)
        if isinstance(node, ast.For | ast.While) and (live := _read_later(node, facts)):
            getters = {name: fresh(f"current_{stem_of(name)}") for name in live}
            made = [_getter(name, getter, facts) for name, getter in getters.items()]
            return [*made, *visit(_with_getters(node, getters), outer, rebound)]
        if isinstance(node, ast.For | ast.While | Comprehension):
            rebound = rebound | set(own_names(*children(node))) - facts.assigned
        if isinstance(node, ast.For | ast.While):
            return _makers_first(mapped(node, lambda child: visit(child, outer, rebound)))
        is_prompt = function_name(node) in _CALL_AT_ONCE
        return mapped(
            node,
            lambda child: visit(
                child, outer, set() if is_prompt and _is_lambda(child) and _is_flat(child) else rebound
            ),
        )

    result: ast.FunctionDef = visit(function, set(), set())
    return result


def _read_later(loop: ast.For | ast.While, facts: Facts) -> list[str]:
    """Lists the variables that a loop assigns, and that a closure made in it reads as they are by then."""
    assigned = facts.assigned.intersection(own_names(loop)) - _caught_in(loop)
    closures = [each for each in within(loop) if isinstance(each, ast.FunctionDef | ast.Lambda) and assigned]
    read = [name for each in closures for name in names_read(each) if name not in names_bound(each)]
    return [name for name in dict.fromkeys(read) if name in assigned]


def _makers_first(loop: ast.stmt) -> Block:
    """Moves the functions that make closures out of a loop. They take all that it binds as arguments."""
    makers: Block = []

    def without_makers(node: Any) -> Any:
        if hasattr(node, "is_maker"):
            makers.append(node)
            return []
        return node if isinstance(node, ast.expr | ast.FunctionDef) else mapped(node, without_makers)

    rest = without_makers(loop)
    return [*makers, rest]


def _caught_in(loop: ast.AST) -> set[str | None]:
    return {each.name for each in within(loop) if isinstance(each, ast.ExceptHandler)}


def _getter(name: str, getter: str, facts: Facts) -> ast.FunctionDef:
    return definition(getter, parameters([]), [ast.Return(load(name))], facts.annotations[name])


def _with_getters(node: Any, getters: Mapping[str, str], read: Container[str] = ()) -> Any:
    if is_read(node) and node.id in read:
        return call(load(getters[node.id]))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        read = getters.keys() - names_bound(node)
    return mapped(node, lambda child: _with_getters(child, getters, read))


def _is_lambda(node: ast.AST) -> bool:
    return isinstance(node.value if isinstance(node, ast.keyword) else node, ast.Lambda)


def _is_flat(node: ast.AST) -> bool:
    """Tells whether a lambda makes no closure that could outlive it."""
    return sum(isinstance(each, ast.Lambda) for each in ast.walk(node)) == 1


def _declaring(node: ast.FunctionDef | ast.Lambda, own: list[str], outer: set[str], shared: set[str]) -> Any:
    if isinstance(node, ast.Lambda):
        return node
    is_global, is_outer = (
        [name for name in dict.fromkeys(own) if name in names] for names in (shared, outer - shared)
    )
    declarations = [*[ast.Global(is_global)] * bool(is_global), *[ast.Nonlocal(is_outer)] * bool(is_outer)]
    return changed(node, body=[*declarations, *node.body])


def _with_values(node: ast.FunctionDef | ast.Lambda, names: list[str], facts: Facts) -> Any:
    own = [each.arg for each in node.args.args]
    if names in ([], [name_in(node)]):
        return node
    if isinstance(node, ast.Lambda):
        bound = call(
            "functools.partial", ast.Lambda(parameters([*names, *own]), node.body), *map(load, names)
        )
        # mypy knows no types of the arguments there, and would take `m.get(key, x)` to give None too.
        is_misread = hasattr(node, "function_type") and "get" in map(function_name, within(node))
        return call("cast", vars(node)["function_type"], bound) if is_misread else bound
    if node.name not in names:
        arguments = changed(parameters([*own, *names], facts.annotations), defaults=[*map(load, names)])
        return changed(node, args=arguments)
    # A function that calls itself needs a scope of its own for its name too.
    maker, names = fresh(f"make_{stem_of(node.name)}"), [name for name in names if name != node.name]
    body = [node, ast.Return(load(node.name))]
    made = definition(maker, parameters(names, facts.annotations), body, facts.annotations[node.name])
    return [changed(made, is_maker=True), assignment(store(node.name), call(maker, *map(load, names)))]
