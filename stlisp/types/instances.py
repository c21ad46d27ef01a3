"""Finds a search's types, and the ways to use a generic block at them (Montana 1994, section 2.2).

The variables of the signature are not a block's parameters, so they match only themselves.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import TypeAlias

from stlisp.diagnostics import Error, Stage
from stlisp.limits import BLOCK_INSTANCES
from stlisp.types.blocks import Block
from stlisp.types.terms import (
    INT,
    VOID,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Type,
    is_dimension,
    is_function,
    is_tensor,
    parts,
    substitute,
)
from stlisp.types.unify import satisfies

Bindings: TypeAlias = Mapping[Parameter, Type]

DERIVED_TYPES = 24  # how many types that blocks only make may join those that they name


class TooGenericError(Error):
    @classmethod
    def of(cls, block: Block) -> Error:
        message = f"the block {block.text} can be used at more than {BLOCK_INSTANCES:,} combinations of types"
        return cls.at(
            Stage.TYPE, message, block.datum.span, "state the types of its holes, as in (the Int ?)"
        )


def _size(type_: Type) -> int:
    return sum(1 for _ in parts(type_))


def opened(types: Iterable[Type]) -> list[Type]:
    """Gives the types, with each function type giving way to its arguments and result."""
    return [
        part
        for type_ in types
        for part in (type_.arguments if isinstance(type_, Applied) and is_function(type_) else (type_,))
    ]


def match(pattern: Type, type_: Type, free: Sequence[Parameter], bindings: dict[Parameter, Type]) -> bool:
    """Tells whether some types for the `free` parameters make `pattern` the type. Adds them to `bindings`."""
    if isinstance(pattern, Parameter) and pattern in free:
        if pattern in bindings:
            return bindings[pattern] == type_
        bindings[pattern] = type_
        return not is_function(type_) and (pattern.kind is Kind.ANY or satisfies(type_, pattern.kind))
    if (
        isinstance(pattern, Applied)
        and isinstance(type_, Applied)
        and pattern.constructor is type_.constructor
    ):
        if len(pattern.arguments) != len(type_.arguments):
            return False
        return all(map(match, pattern.arguments, type_.arguments, repeat(free), repeat(bindings)))
    return pattern == type_


def instances_of(
    block: Block, patterns: Iterable[Type], types: Sequence[Type], known: Bindings
) -> list[Bindings]:
    """Finds the ways to extend `known` so that each pattern with a new parameter in it is one of `types`."""
    found, unbound = [known], set(block.parameters).difference(known)
    inside = {pattern: list(parts(pattern)) for pattern in patterns if unbound}
    for pattern in sorted(inside, key=lambda pattern: -len(inside[pattern])):
        if not unbound.isdisjoint(inside[pattern]):
            shared = [part for part in block.parameters if part not in unbound and part in inside[pattern]]
            found = _joined(block, found, _matches(pattern, types, block.parameters), shared)
            unbound.difference_update(inside[pattern])
    unseen = {part: Dimension(1) if part.kind is Kind.DIMENSION else INT for part in unbound}
    return [{**bindings, **unseen} for bindings in found] if unseen else found


def _matches(pattern: Type, types: Sequence[Type], free: Sequence[Parameter]) -> list[Bindings]:
    trials: list[dict[Parameter, Type]] = [{} for _ in types]
    return [new for type_, new in zip(types, trials, strict=True) if match(pattern, type_, free, new)]


def _joined(
    block: Block, olds: list[Bindings], news: list[Bindings], shared: Sequence[Parameter]
) -> list[Bindings]:
    """Merges each pair of an old and a new instance that agree on the `shared` parameters."""
    agreeing = defaultdict(list)
    for new in news:
        agreeing[tuple(map(new.get, shared))].append(new)
    partners = [agreeing[tuple(map(old.get, shared))] for old in olds]
    if sum(map(len, partners)) > BLOCK_INSTANCES:
        raise TooGenericError.of(block)
    return [{**old, **new} for old, fitting in zip(olds, partners, strict=True) for new in fitting]


def _with_parts(types: Iterable[Type]) -> list[Type]:
    return list(dict.fromkeys(part for type_ in types for part in parts(type_) if not is_dimension(part)))


def _closed_parts(type_: Type, free: Sequence[Parameter]) -> list[Type]:
    """Gives the largest parts of the type that have none of the `free` parameters in them."""
    if not isinstance(type_, Applied) or not free:
        return [] if type_ in free else [type_]
    closed = [part for argument in type_.arguments for part in _closed_parts(argument, free)]
    return [type_] if closed == list(type_.arguments) else closed


def _made(blocks: Iterable[Block], types: Sequence[Type]) -> list[Type]:
    """Gives the new types that the blocks can make of `types`."""
    results = []
    for block in blocks:
        if isinstance(block.result, Applied) and not is_function(block.result):
            items = [part for part in block.parameters if part.kind is not Kind.DIMENSION]
            for bindings in instances_of(block, [*opened(block.inner_types), *items], types, {}):
                results.append(substitute(block.result, bindings))
    return [type_ for type_ in _with_parts(results) if type_ not in types and VOID not in parts(type_)]


def types_in_play(given: Iterable[Type], blocks: Sequence[Block], derive: bool) -> list[Type]:
    """Gathers the given types, those that the blocks name, their parts, and the shapes of matrix they make.

    With `derive`, also the smallest of the other types that one block makes of those, such as a zip's pairs.
    """
    named = [
        part
        for block in blocks
        for type_ in opened([block.result, *block.inner_types])
        for part in _closed_parts(type_, block.parameters)
    ]
    types = _with_parts(dict.fromkeys([*given, *named, INT]))
    shaping = [block for block in blocks if is_tensor(block.result)]
    while any(map(is_tensor, types)) and (shapes := _made(shaping, types)):
        types += shapes
    if derive:
        types += sorted(_made(blocks, types), key=_size)[:DERIVED_TYPES]
    return types
