"""Holds the primitive set of the default strategy: its blocks and types, and what each block costs."""

from functools import cached_property

from stlisp.search.grammar.anatomy import is_list
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.costs import DEAREST_BLOCK, LEAF_COST, USUAL_COST, cost_of_length
from stlisp.search.grammar.defaults import default_blocks, default_types, given_types
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.grammar import adjusted
from stlisp.search.grammar.prior import Prior
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.grammar.prior.sorts import has_foreign
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Brackets
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.productions import Production, Productions
from stlisp.types.terms import BOOL, CHAR, INT, LIST, STRING, Type, parts


class PrimitiveSet:
    """Under `:using`, all blocks cost the same. So do those of `:also`, and the prior prices the others."""

    def __init__(self, problem: Problem, prior: Prior) -> None:
        self.problem, self._prior, form = problem, prior, problem.form
        self.blocks = list(adjusted(problem, default_blocks(problem)) if form.using is None else form.using)
        asked_for = {block.text for block in form.using or form.also}
        others = (
            block for block in self.blocks if block.text not in asked_for and not _lists_arguments(block)
        )
        self.priced = {block for block in others if not has_foreign([block.result, *block.inner_types])}
        given, arguments = given_types(problem), [argument.type for argument in form.arguments]
        types = default_types(problem) if form.using is None else []
        self.types = [type_ for type_ in types if _is_likely(type_, given, arguments)]
        self._production_costs: dict[Production, int] = {}

    @property
    def is_default(self) -> bool:
        """Says whether the blocks are the defaults, so that a program may have constants that none gives."""
        return self.problem.form.using is None

    @cached_property
    def productions(self) -> Productions:
        return self.problem.form.productions(self.blocks, self.types)

    @cached_property
    def costs(self) -> dict[Block, int]:
        """Gives each block's cost at the types at which it is cheapest."""
        least = dict.fromkeys((block.text for block in self.priced), DEAREST_BLOCK)
        for each in self.productions.items:
            if each.block and each.block in self.priced:
                least[each.block.text] = min(least[each.block.text], self.production_cost(each))
        return {block: least.get(block.text, USUAL_COST) for block in self.blocks}

    @cached_property
    def reserved(self) -> frozenset[str]:
        """Returns the names that a program's variables must not hide."""
        function = self.problem.form.function
        return frozenset({*self._names, function.name, *function.argument_names})

    @cached_property
    def _names(self) -> set[str]:
        return {symbol.name for block in self.blocks for symbol in symbols(block.datum)}

    @cached_property
    def _calls(self) -> dict[str | None, int]:
        """Returns the cost of each name that a block applies to holes alone."""
        calls = (
            block for block in self.costs if items(block.datum)[1:] == tuple(h.symbol for h in block.holes)
        )
        return {head(block.datum): self.costs[block] for block in calls}

    @cached_property
    def writer(self) -> CallWriter:
        return CallWriter(self.problem.form.scope)

    def name(self, standard: str) -> str:
        return self.writer.name(standard)

    def cost_of(self, standard: str) -> int | None:
        """Of the library's function or form of this name, if it is a block."""
        return self._calls.get(self.name(standard))

    def mentions(self, standard: str) -> bool:
        """Says whether some block calls the library's function of this name."""
        return self.name(standard) in self._names

    def allows(self, name: str) -> bool:
        """Says whether a form such as `match` or `let`, which need not be a block, may be used."""
        evolve = self.problem.form
        return self.is_default and name not in map(flat, evolve.without)

    def production_cost(self, production: Production) -> int:
        block = production.block
        if block is None or block not in self.priced:
            return USUAL_COST if block in self.costs else LEAF_COST
        if production not in self._production_costs:
            bits = self._prior.block_length(block, production.bindings) / BIT
            self._production_costs[production] = cost_of_length(bits)
        return self._production_costs[production]

    def is_far_fetched(self, production: Production) -> bool:
        """Says whether a production is as dear as can be, and only because of its types."""
        block = production.block
        return block in self.costs and self.costs[block] < self.production_cost(production) == DEAREST_BLOCK


def _lists_arguments(block: Block) -> bool:
    """Says whether a block is `[a b c]`, whose order is no choice, though the prior would charge for it."""
    return bool(items(block.datum)) and isinstance(block.datum, Brackets) and not block.holes


def _is_likely(type_: Type, given: list[Type], arguments: list[Type]) -> bool:
    """Says whether a type is worth having.

    Without text in the signature, only an argument's number is shown.
    """
    if type_ in given:
        return True
    if CHAR in parts(type_) and CHAR not in given:
        return type_ in (CHAR, STRING) and arguments == [INT]
    return type_ != LIST(BOOL) and _list_depth(type_) <= 2


def _list_depth(type_: Type) -> int:
    return sum(is_list(part) and part != STRING for part in parts(type_))
