"""Holds a problem's blocks at the types in play: the language in which a search writes its trees."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from stlisp.diagnostics import Error
from stlisp.limits import PROGRAM_DEPTH, PROGRAM_SIZE
from stlisp.search.grammar.expressions import expressions, head, operands, replaced
from stlisp.search.grammar.tables import NODE, Tree, in_families, make_tables
from stlisp.search.grammar.unparse import Parser, Unparser
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.possibilities import possibilities, useful
from stlisp.types.terms import Type


class Grammar:
    """Holds the productions of `blocks`, the arguments, the `:locals` and the sketch, at the types in play.

    Productions that no tree could hold are left out. Raises a type error if that leaves no tree at all.
    """

    def __init__(self, problem: Problem, blocks: Iterable[Block], types: Iterable[Type] = ()) -> None:
        every = problem.form.productions(blocks, types)
        self.types = every.types
        self.root = every.root
        self.productions = in_families(useful(every.items, every.root))
        self.possibilities = possibilities(self.productions, len(self.types))
        least_depth = self.possibilities.least_depth(self.root)
        if least_depth is None:
            raise problem.form.unbuildable(every)
        self.least_depth = least_depth
        self.tables = make_tables(self.productions, self.possibilities, self.root)
        self._parser: Parser | None = None

    def datum(self, tree: Iterable[int]) -> Datum:
        return Unparser([self.productions[node] for node in tree], self.types).unparse()

    def parse(self, body: Datum) -> Tree | None:
        """Returns the tree of a well-typed body, or None if these blocks do not make it."""
        self._parser = self._parser or Parser(self.productions)
        nodes = self._parser.parse(body, self.root)
        return None if nodes is None else np.array(nodes, NODE)

    def parse_all(self, bodies: Iterable[Datum]) -> list[Tree]:
        """Returns the trees of those bodies that these blocks make, within the limits on size and depth."""
        return [tree for tree in map(self.parse, bodies) if tree is not None and self._is_within_limits(tree)]

    def _is_within_limits(self, tree: Tree) -> bool:
        depths = [1]  # of the open holes
        for arity in self.tables.nodes["arity"][tree].tolist():
            if (depth := depths.pop()) > PROGRAM_DEPTH:
                return False
            depths += [depth + 1] * arity
        return len(tree) <= PROGRAM_SIZE


def grammar_for(problem: Problem) -> Grammar:
    """Makes the grammar of `:using`, or else of the default blocks with `:also` and `:without`."""
    if problem.form.using is not None:
        return Grammar(problem, problem.form.using)
    from stlisp.search.grammar.defaults import default_blocks, default_types

    return Grammar(problem, adjusted(problem, default_blocks(problem)), default_types(problem))


def adjusted(problem: Problem, defaults: Iterable[Block]) -> list[Block]:
    """Adds `:also` and the parts of `:start` to the blocks, and drops any that names one in `:without`."""
    form = problem.form
    refused = set(map(flat, form.without))
    blocks = list(defaults)
    known = {block.text for block in blocks} if form.start else set()
    blocks += [block for text, block in _blocks_in(problem, form.start).items() if text not in known]
    if refused:
        blocks = [b for b in blocks if refused.isdisjoint(map(flat, (b.datum, *symbols(b.datum))))]
    return [*form.also, *blocks]


def _blocks_in(problem: Problem, bodies: Sequence[Datum]) -> dict[str, Block]:
    """Makes a block of each expression, with holes for its operands, unless it names a bound variable."""
    shells = {}
    for body in bodies:
        for _, part in expressions(body):
            for path, _ in operands(part):
                part = replaced(part, path, Symbol("?"))
            if head(part) not in ("lambda", "the"):
                shells[flat(part)] = part
    blocks = {}
    for text, datum in shells.items():
        with suppress(Error):
            blocks[text] = problem.form.block(datum)
    return blocks
