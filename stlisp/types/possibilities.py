"""Makes Montana's types-possibilities tables: which types a tree of each depth can have (1994, section 2.1).

An entry is a set of depths, as bits: bit d of a grow entry says that a tree of depth at most d exists, and
of a full entry, one with every leaf at depth d. A terminal has depth 1, and a block has one more than the
depths that all its holes share; the tables are the least solution of these equations.

A bound variable is a terminal only below its binder, so there is a table for each context: the set of types
that have a variable in scope. Only types with no other terminal change the tables, and of those the few
that are hardest to make otherwise are tracked.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp import limits
from stlisp.types.productions import Operand, Production

GROW, FULL = 0, 1
TRACKED_TYPES = 5
DEEPEST_FULL = 16  # deeper full trees, if they branch at all, are past the limit on size

_TERMINAL = {GROW: (2 << limits.PROGRAM_DEPTH) - 2, FULL: 1 << 1}
_DEPTHS = {GROW: _TERMINAL[GROW], FULL: (2 << DEEPEST_FULL) - 2}


@dataclass(frozen=True)
class Possibilities:
    """Depths by method, context, and type or production."""

    bits: dict[int, int]  # each tracked type's bit in a context
    types: NDArray[np.int64]
    productions: NDArray[np.int64]

    def least_depth(self, type_number: int) -> int | None:
        """Gives the least depth of a tree of this type that has no free variable."""
        depths = int(self.types[GROW, 0, type_number])
        return (depths & -depths).bit_length() - 1 if depths else None


def context_of(operand: Operand, bits: dict[int, int]) -> int:
    """Gives what a hole adds to the context."""
    return sum({bits.get(number, 0) for number in operand.binds}) if operand.binds else 0


def useful(productions: Sequence[Production], root: int) -> list[Production]:
    """Drops the productions that no tree of the root's type could hold, even with every variable in scope."""
    recipes = _recipes(productions)
    made: set[int] = set()
    while more := {result for result, needs in recipes.values() if needs <= made} - made:
        made |= more
    wanted = _wanted([recipe for recipe in recipes.values() if recipe.needs <= made], root)
    kept = {key for key, (result, needs) in recipes.items() if needs <= made and result in wanted}
    return [production for production in productions if (production.result, production.operands) in kept]


class _Recipe(NamedTuple):
    result: int
    needs: set[int]


def _recipes(productions: Sequence[Production]) -> dict[tuple[int, tuple[Operand, ...]], _Recipe]:
    """Groups productions by their result and operands, which many share."""
    keys = {(production.result, production.operands) for production in productions}
    return {(result, holes): _Recipe(result, {hole.type for hole in holes}) for result, holes in keys}


def _wanted(recipes: Collection[_Recipe], root: int, given: frozenset[int] = frozenset()) -> set[int]:
    """Gives the root's type and those that making it may call for, except the `given` ones."""
    wanted = {root}
    while more := {need for result, needs in recipes if result in wanted for need in needs} - wanted - given:
        wanted |= more
    return wanted


def possibilities(productions: Sequence[Production], type_count: int) -> Possibilities:
    equations = _Equations(productions, type_count)
    bound = {number for operand in equations.operands for number in operand.binds}
    bound -= {production.result for production in productions if production.block and not production.operands}
    bound &= {production.result for production in productions}
    ease = equations.solve({}, GROW)[0][0] if len(bound) > TRACKED_TYPES else np.zeros(type_count)
    tracked = sorted(bound, key=lambda number: (ease[number], number))[:TRACKED_TYPES]
    bits = {number: 1 << place for place, number in enumerate(tracked)}
    types, fits = zip(*(equations.solve(bits, method) for method in (GROW, FULL)), strict=True)
    return Possibilities(bits, np.stack(types), np.stack(fits))


class _Equations:
    """Holds an equation for each kind of production. Those with the same result and operands are alike."""

    def __init__(self, productions: Sequence[Production], type_count: int) -> None:
        keys = [(each.result, each.block is not None, each.operands) for each in productions]
        kinds = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.operands = [operand for _, _, operands in kinds for operand in operands]
        self._type_count = type_count
        self._kind_of = np.array([kinds[key] for key in keys], np.intp)
        self._results = np.array([result for result, _, _ in kinds], np.intp)
        self._is_block = np.array([is_block for _, is_block, _ in kinds], bool)
        self._arities = np.array([len(operands) for _, _, operands in kinds], np.intp)
        self._operand_types = np.array([operand.type for operand in self.operands], np.intp)

    def solve(self, bits: dict[int, int], method: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Gives the depths by context and type, and by context and production."""
        contexts, arities, is_block = np.arange(1 << len(bits))[:, None], self._arities, self._is_block
        inner_contexts = contexts | np.array([context_of(each, bits) for each in self.operands], np.intp)
        first_operands = (np.cumsum(arities) - arities)[arities > 0]
        in_scope = contexts & np.array([bits.get(number, 0) for number in range(self._type_count)], np.intp)
        types = np.where(in_scope, _TERMINAL[method], 0)
        fits = np.tile(np.where(arities, 0, _TERMINAL[method]), (len(contexts), 1))
        while True:
            before = types.copy()
            if self.operands:
                shared = np.bitwise_and.reduceat(
                    types[inner_contexts, self._operand_types], first_operands, 1
                )
                fits[:, arities > 0] = (shared << 1) & _DEPTHS[method]
            np.bitwise_or.at(types, (contexts, self._results[is_block]), fits[:, is_block])
            if np.array_equal(types, before):
                return types, fits[:, self._kind_of]


def missing(productions: Sequence[Production], type_count: int, root: int) -> list[int]:
    """Finds the types for want of which there is no tree of the root's type, if there is none."""
    tables = possibilities(productions, type_count)
    made = frozenset(number for number in range(type_count) if tables.least_depth(number))
    if root in made:
        return []
    wanted = sorted(_wanted(_recipes(productions).values(), root, made))
    sources = {
        production.result
        for production in productions
        if production.block and all(operand.type != production.result for operand in production.operands)
    }
    return [number for number in wanted if number not in sources] or wanted
