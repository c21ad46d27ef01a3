"""Holds the primitive set of the default strategy: its blocks and types, and what each block costs."""

from dataclasses import dataclass
from functools import cached_property

from stlisp.search.grammar.anatomy import is_list
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.defaults import default_costs, default_types, given_types
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.grammar import adjusted
from stlisp.search.problem import Problem
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.productions import Production, Productions
from stlisp.types.terms import BOOL, CHAR, INT, LIST, STRING, Applied, Type, parts

_ORDERS = ("<", "<=", ">", ">=")
_EXTREMES = ("minimum", "maximum")
_EQUALITIES = ("=", "!=")


@dataclass(frozen=True, eq=False)
class PrimitiveSet:
    problem: Problem
    costs: dict[Block, int]
    types: list[Type]

    @classmethod
    def of(cls, problem: Problem) -> "PrimitiveSet":
        using = problem.form.using
        if using is not None:
            return cls(problem, dict.fromkeys(using, USUAL_COST), [])
        defaults = default_costs(problem)
        usual = {flat(block.datum): cost for block, cost in defaults.items()}
        costs = {block: usual.get(flat(block.datum), USUAL_COST) for block in adjusted(problem, defaults)}
        asked = {flat(block.datum) for block in problem.form.also}
        costs.update({block: USUAL_COST for block in costs if flat(block.datum) in asked})
        given, arguments = given_types(problem), [argument.type for argument in problem.form.arguments]
        return cls(
            problem, costs, [type_ for type_ in default_types(problem) if _is_likely(type_, given, arguments)]
        )

    @property
    def is_default(self) -> bool:
        """Says whether the blocks are the defaults, so that a program may have constants that none gives."""
        return self.problem.form.using is None

    @cached_property
    def productions(self) -> Productions:
        return self.problem.form.productions(self.costs, self.types)

    @cached_property
    def reserved(self) -> frozenset[str]:
        """Returns the names that a program's variables must not hide."""
        function = self.problem.form.function
        return frozenset({*self._names, function.name, *function.argument_names})

    @cached_property
    def _names(self) -> set[str]:
        return {symbol.name for block in self.costs for symbol in symbols(block.datum)}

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
        """Returns a production's cost. A default block costs more at types at which people seldom use it."""
        block = production.block
        if block not in self.costs or block is None:
            return 1
        if not self.is_default:
            return self.costs[block]
        types = self.productions.types
        operands = [types[operand.type] for operand in production.operands]
        surcharge = max(
            self._rarity.get(number, 0)
            for number in (production.result, *(o.type for o in production.operands))
        )
        name = head(block.datum) if operands else None
        if name in _ORDERS and operands[0] not in self._numbers:
            surcharge += 3
        elif (name in _EXTREMES and types[production.result] in (CHAR, STRING)) or (
            name in _EQUALITIES and operands[0] == BOOL
        ):
            surcharge += 2
        return self.costs[block] + surcharge

    @cached_property
    def _numbers(self) -> set[Type]:
        types = self.productions.types
        return {
            types[each.result]
            for each in self.productions.items
            if each.block and head(each.block.datum) == "+"
        }

    @cached_property
    def _rarity(self) -> dict[int, int]:
        given = given_types(self.problem)
        return {number: _rarity(type_, given) for number, type_ in enumerate(self.productions.types)}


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


def _rarity(type_: Type, given: list[Type]) -> int:
    if type_ in given or not isinstance(type_, Applied) or not type_.arguments:
        return 0
    if type_.constructor is LIST:
        return 1 if type_ == STRING else _list_depth(type_) - 1
    *parameters, _ = type_.arguments
    mixed = len(set(parameters)) > 1 and parameters[0] != INT
    return 2 * mixed + 3 * (BOOL in parameters)
