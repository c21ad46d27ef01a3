"""Finds which top-level definitions an expression uses."""

from collections import defaultdict
from collections.abc import Iterable

from stlisp.types.tree import (
    Assign,
    Expression,
    Function,
    FunctionReference,
    Variable,
    VariableReference,
    walk,
)


def named_by(node: Expression) -> Function | Variable | None:
    if isinstance(node, FunctionReference):
        return node.function
    if isinstance(node, VariableReference):
        return node.variable
    return node.target if isinstance(node, Assign) and isinstance(node.target, Variable) else None


def linked(user: Function | Variable, target: Function | Variable) -> Function | Variable:
    """Gives what `user` means by a name that stood for `target` when it was checked."""
    if isinstance(user, Variable):
        return target
    return (
        user.links.get(target, target)
        if isinstance(target, Function)
        else user.variable_links.get(target, target)
    )


def _used_by(definition: Function | Variable) -> list[Function | Variable]:
    code = definition.code() if isinstance(definition, Function) else definition.initial
    return [linked(definition, target) for target in named_in([code])] if code else []


def named_by_source(definition: Function | Variable) -> list[Function | Variable]:
    """Gives what the names in a user's definition meant when it was checked."""
    return values_among(definition.uses.values())


def values_among(meanings: Iterable[object]) -> list[Function | Variable]:
    return [meaning for meaning in meanings if isinstance(meaning, Function | Variable)]


def dependants(
    targets: Iterable[Function | Variable], among: Iterable[Function | Variable]
) -> set[Function | Variable]:
    """Gives `targets`, and those of the user's definitions `among` that reach one."""
    users = defaultdict(list)
    for user in among:
        for used in named_by_source(user):
            users[linked(user, used)].append(user)
    pending = list(found := set(targets))
    while pending:
        pending += (new := set(users[pending.pop()]) - found)
        found |= new
    return found


def named_in(expressions: Iterable[Expression]) -> list[Function | Variable]:
    return [named for expression in expressions for node in walk(expression) if (named := named_by(node))]


def needed_by(roots: Iterable[object], into_library: bool = False) -> list[Function | Variable]:
    """Gives the functions and variables among `roots`, those that they name, and so on."""
    found = dict.fromkeys(values_among(roots))
    pending = list(found)
    while pending:
        definition = pending.pop()
        if into_library or not definition.in_library:
            new = [each for each in _used_by(definition) if each not in found]
            found |= dict.fromkeys(new)
            pending += new
    return list(found)


def reachable(expression: Expression, into_library: bool = True) -> list[Function | Variable]:
    return needed_by(named_in([expression]), into_library)
