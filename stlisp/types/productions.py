"""Makes the productions of a search's grammar: each block, at each of its instances.

Each way to give a block's parameters types, such that its result and its holes all have types in play, is
a production. A hole of function type may have any function type whose arguments and result are in play.
Lambdas and the names of functions fill it, and the variables that blocks bind are productions too.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.types.blocks import Block
from stlisp.types.instances import Bindings, TooGenericError, instances_of, match, opened
from stlisp.types.show import function_parts, show_type
from stlisp.types.terms import (
    Applied,
    Parameter,
    Type,
    TypeConstructor,
    is_function,
    parameters_in,
    substitute,
)
from stlisp.types.tree import Hole, Lambda, Local, walk

OUTER_VARIABLES = 2  # how many variables of one type stay in reach beyond those of the nearest binder
SKETCH = TypeConstructor("Sketch")()  # only the sketch makes it, so every tree starts with the sketch


class Operand(NamedTuple):
    """An operand holds a hole's type and those of the variables that its block binds there, as numbers."""

    type: int
    binds: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Production:
    """A production is a block at one instance.

    Without a block, it is the `variable`-th innermost variable of its type.
    """

    block: Block | None
    bindings: Bindings
    result: int
    operands: tuple[Operand, ...] = ()
    variable: int = -1


class Productions:
    """Lists every production of some blocks.

    `types` has those in play, then the function types that holes need.

    A block with too many instances is an error if the user has `asked_for` it, and otherwise is left out.
    """

    def __init__(
        self,
        blocks: Iterable[Block],
        types: Sequence[Type],
        result: Type,
        sketch: Block | None,
        check: Callable[[Datum], Block],
        asked_for: Container[Block],
    ) -> None:
        self.types = list(types)
        self.items: list[Production] = []
        self._in_play = tuple(types)
        self._numbers = {type_: number for number, type_ in enumerate(types)}
        self._by_type: dict[Hashable, list[Production]] = {}
        self._check, self._asked_for = check, asked_for
        self.root = self._numbers[result] if sketch is None else self._add_sketch(sketch)
        fillers = []
        for block in blocks:
            if is_function(block.result):
                fillers.append(block)
            else:
                self.items += self._all_instances(block)
        self.items += self._named_functions()
        self._fill_function_types(fillers)
        self.items += self._variables()

    def _add_sketch(self, sketch: Block) -> int:
        self.types.append(SKETCH)
        root = len(self.types) - 1
        for production in self._instances(sketch, {}):
            production.result = root
            self.items.append(production)
            self._add_calls(production, sketch)
        return root

    def _add_calls(self, production: Production, sketch: Block) -> None:
        """Gives each function that the sketch binds a type of its own, so that a call can name only that.

        A function's own body gets no such call, which might never end.
        """
        recursive = {node.itself for node in walk(sketch.expression) if isinstance(node, Lambda)}
        callees: dict[Local, int] = {}
        for local in dict.fromkeys(each for bound in sketch.bound for each in bound):
            if is_function(type_ := substitute(local.type, production.bindings)) and local not in recursive:
                callees[local] = self._add_callee(type_)
        production.operands = tuple(
            Operand(operand.type, tuple(map(callees.get, bound, operand.binds)))
            for operand, bound in zip(production.operands, sketch.bound, strict=True)
        )

    def _add_callee(self, type_: Type) -> int:
        *arguments, result = (self._numbers[part] for part in function_parts(type_))
        self.types.append(TypeConstructor(show_type(type_))())
        callee = Operand(len(self.types) - 1)
        call, value = self._check(form(*"?" * (1 + len(arguments)))), self._check(Symbol("?"))
        bindings = dict(zip(parameters_in(call.inner_types[0]), function_parts(type_), strict=True))
        self.items += (
            Production(call, bindings, result, (callee, *map(Operand, arguments))),
            Production(value, dict.fromkeys(value.parameters, type_), self._numbers[type_], (callee,)),
        )
        return callee.type

    def _all_instances(self, block: Block) -> list[Production]:
        """Finds a block's instances once for each type, since most library functions share theirs."""
        key = block.parameters, block.result, *block.inner_types, *map(len, block.bound)
        if key not in self._by_type:
            try:
                self._by_type[key] = list(self._instances(block, {}))
            except TooGenericError:
                if block in self._asked_for:
                    raise
                return []
        return [Production(block, each.bindings, each.result, each.operands) for each in self._by_type[key]]

    def _instances(self, block: Block, known: Bindings) -> Iterator[Production]:
        for bindings in instances_of(block, opened([block.result, *block.inner_types]), self._in_play, known):
            try:
                operands = tuple(map(self._operand, block.holes, block.bound, repeat(bindings)))
                yield Production(block, bindings, self._number(block.result, bindings), operands)
            except KeyError:
                continue

    def _operand(self, hole: Hole, bound: Sequence[Local], bindings: Bindings) -> Operand:
        number = self._number(hole.type, bindings)
        return Operand(number, tuple([self._number(each.type, bindings) for each in bound]) if bound else ())

    def _number(self, pattern: Type, bindings: Bindings) -> int:
        """Raises KeyError for a type that is not in play."""
        type_ = substitute(pattern, bindings)
        number = self._numbers.get(type_)
        if number is None:
            if not is_function(type_) or not all(part in self._numbers for part in opened([type_])):
                raise KeyError(type_)
            number = self._numbers[type_] = len(self.types)
            self.types.append(type_)
        return number

    def _named_functions(self) -> list[Production]:
        """Adds a function as a value for each call whose own type some hole needs."""
        needed = {
            tuple(map(self._numbers.get, function_parts(type_))): number
            for type_, number in self._numbers.items()
            if is_function(type_)
        }
        found = []
        for call in self.items:
            number = needed.get((*[operand.type for operand in call.operands], call.result))
            if number is not None and call.block is not None and (function := call.block.function):
                bindings: dict[Parameter, Type] = {}
                if match(function.result, self.types[number], function.parameters, bindings):
                    found.append(Production(function, bindings, number))
        return found

    def _fill_function_types(self, fillers: list[Block]) -> None:
        lambdas: dict[int, Block] = {}
        for type_ in self.types:  # a filler's own holes may add to them
            if isinstance(type_, Applied) and is_function(type_):
                arity = len(type_.arguments) - 1
                if arity not in lambdas:
                    lambdas[arity] = self._check(
                        form("lambda", form(*(f"_{i + 1}" for i in range(arity))), "?")
                    )
                self._add_lambda(lambdas[arity], type_)
                for block in fillers:
                    known: dict[Parameter, Type] = {}
                    if match(block.result, type_, block.parameters, known):
                        self.items += self._instances(block, known)

    def _add_lambda(self, block: Block, type_: Applied) -> None:
        generic = [part for part in opened([block.result]) if isinstance(part, Parameter)]
        *binds, body = (self._numbers[part] for part in type_.arguments)
        bindings = dict(zip(generic, type_.arguments, strict=True))
        self.items.append(Production(block, bindings, self._numbers[type_], (Operand(body, tuple(binds)),)))

    def _variables(self) -> list[Production]:
        at_once: Counter[int] = Counter()
        for binds in {operand.binds for production in self.items for operand in production.operands}:
            at_once |= Counter(binds)
        return [
            Production(None, {}, number, variable=index)
            for number, count in sorted(at_once.items())
            for index in range(count + OUTER_VARIABLES)
        ]
