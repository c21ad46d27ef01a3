"""Montana's types-possibilities tables: which types a tree of each depth can have (1994, section 2.1).

An entry is a set of depths, as bits: bit d of a grow entry says that a tree of depth at most d exists, and
of a full entry, one with every leaf at depth d. A terminal has depth 1, and a block has one more than the
depths that all its holes share; the tables are the least solution of these equations.

A bound variable is a terminal only below its binder, so there is a table for each context: the set of types
that have a variable in scope. Only types with no other terminal change the tables, and of those the few
that are hardest to make otherwise are tracked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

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
        """Of a tree with no free variable."""
        depths = int(self.types[GROW, 0, type_number])
        return (depths & -depths).bit_length() - 1 if depths else None


def context_of(operand: Operand, bits: dict[int, int]) -> int:
    """What a hole adds to the context."""
    return sum({bits.get(number, 0) for number in operand.binds}) if operand.binds else 0


def useful(productions: Sequence[Production], root: int) -> list[Production]:
    """Without those that no tree of the root's type could hold, even if every variable were in scope."""
    needs = [{operand.type for operand in production.operands} for production in productions]
    made: set[int] = set()
    while more := {p.result for p, needed in zip(productions, needs, strict=True) if needed <= made} - made:
        made |= more
    complete = [p for p, needed in zip(productions, needs, strict=True) if needed <= made]
    wanted = _wanted(complete, root)
    return [production for production in complete if production.result in wanted]


def _wanted(productions: Sequence[Production], root: int, given: frozenset[int] = frozenset()) -> set[int]:
    """The root's type and those that making it may call for, except the `given` ones."""
    wanted = {root}
    while more := {o.type for p in productions if p.result in wanted for o in p.operands} - wanted - given:
        wanted |= more
    return wanted


def possibilities(productions: Sequence[Production], type_count: int) -> Possibilities:
    bound = {
        number for production in productions for operand in production.operands for number in operand.binds
    }
    bound -= {production.result for production in productions if production.block and not production.operands}
    bound &= {production.result for production in productions}
    ease = (
        _solve(productions, type_count, {}, GROW)[0][0]
        if len(bound) > TRACKED_TYPES
        else np.zeros(type_count)
    )
    tracked = sorted(bound, key=lambda number: (ease[number], number))[:TRACKED_TYPES]
    bits = {number: 1 << place for place, number in enumerate(tracked)}
    types, fits = zip(
        *(_solve(productions, type_count, bits, method) for method in (GROW, FULL)), strict=True
    )
    return Possibilities(bits, np.stack(types), np.stack(fits))


def _solve(
    productions: Sequence[Production], type_count: int, bits: dict[int, int], method: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The depths by context and type, and by context and production."""
    contexts = np.arange(1 << len(bits))[:, None]
    results = np.array([production.result for production in productions], np.intp)
    is_block = np.array([production.block is not None for production in productions], bool)
    arities = np.array([len(production.operands) for production in productions], np.intp)
    operands = [operand for production in productions for operand in production.operands]
    operand_types = np.array([operand.type for operand in operands], np.intp)
    operand_contexts = contexts | np.array([context_of(operand, bits) for operand in operands], np.intp)
    first_operands = (np.cumsum(arities) - arities)[arities > 0]

    in_scope = contexts & np.array([bits.get(number, 0) for number in range(type_count)], np.intp)
    types = np.where(in_scope, _TERMINAL[method], 0)
    fits = np.tile(np.where(arities, 0, _TERMINAL[method]), (len(contexts), 1))
    while True:
        before = types.copy()
        if operands:
            shared = np.bitwise_and.reduceat(types[operand_contexts, operand_types], first_operands, axis=1)
            fits[:, arities > 0] = (shared << 1) & _DEPTHS[method]
        np.bitwise_or.at(types, (contexts, results[is_block]), fits[:, is_block])
        if np.array_equal(types, before):
            return types, fits


def missing(productions: Sequence[Production], type_count: int, root: int) -> list[int]:
    """The types for want of which there is no tree of the root's type; none if there is one."""
    tables = possibilities(productions, type_count)
    made = frozenset(number for number in range(type_count) if tables.least_depth(number))
    if root in made:
        return []
    wanted = sorted(_wanted(productions, root, made))
    sources = {
        production.result
        for production in productions
        if production.block and all(operand.type != production.result for operand in production.operands)
    }
    return [number for number in wanted if number not in sources] or wanted
