"""Generic blocks instantiated at the types in play (Montana 1994, section 2.2).

Each way to give a block's parameters types, such that its result and its holes all have types in play, is
a production. The variables of the signature are not a block's parameters, so they match only themselves.
A hole of function type may have any function type whose arguments and result are in play. Lambdas and the
names of functions fill it, and the variables that blocks bind are productions too.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple, TypeAlias

from stlisp.diagnostics import Error, Stage
from stlisp.limits import BLOCK_INSTANCES
from stlisp.syntax.datum import Datum, form
from stlisp.types.blocks import Block
from stlisp.types.show import function_parts
from stlisp.types.terms import (
    FUNCTION,
    INT,
    MATRIX,
    VECTOR,
    VOID,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Type,
    TypeConstructor,
    parts,
    substitute,
)
from stlisp.types.tree import Hole, Local
from stlisp.types.unify import satisfies

Bindings: TypeAlias = Mapping[Parameter, Type]

DERIVED_TYPES = 24  # how many types that blocks only make may join those that they name
OUTER_VARIABLES = 2  # how many variables of one type stay in reach beyond those of the nearest binder
SKETCH = TypeConstructor("Sketch")()  # only the sketch makes it, so every tree starts with the sketch


class Operand(NamedTuple):
    """A hole's type and those of the variables that its block binds there, as numbers."""

    type: int
    binds: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Production:
    """A block at one instance or, without a block, the `variable`-th innermost variable of its type."""

    block: Block | None
    bindings: Bindings
    result: int
    operands: tuple[Operand, ...] = ()
    variable: int = -1


class _TooGenericError(Error):
    @classmethod
    def of(cls, block: Block) -> Error:
        message = f"the block {block.text} can be used at more than {BLOCK_INSTANCES:,} combinations of types"
        return cls.at(
            Stage.TYPE, message, block.datum.span, "state the types of its holes, as in (the Int ?)"
        )


def is_function(term: Type) -> bool:
    return isinstance(term, Applied) and term.constructor is FUNCTION


def _is_array_of_floats(term: Type) -> bool:
    return isinstance(term, Applied) and term.constructor in (VECTOR, MATRIX)


def is_dimension(term: Type) -> bool:
    return isinstance(term, Dimension) or (isinstance(term, Parameter) and term.kind is Kind.DIMENSION)


def _size(term: Type) -> int:
    return sum(1 for _ in parts(term))


def _opened(terms: Iterable[Type]) -> list[Type]:
    """The terms, with each function type giving way to its arguments and result."""
    return [
        part
        for term in terms
        for part in (term.arguments if isinstance(term, Applied) and is_function(term) else (term,))
    ]


def match(pattern: Type, term: Type, free: Sequence[Parameter], bindings: dict[Parameter, Type]) -> bool:
    """Whether some types for the `free` parameters make `pattern` into `term`. Adds them to `bindings`."""
    if isinstance(pattern, Parameter) and pattern in free:
        if pattern in bindings:
            return bindings[pattern] == term
        bindings[pattern] = term
        return not is_function(term) and (pattern.kind is Kind.ANY or satisfies(term, pattern.kind))
    if isinstance(pattern, Applied) and isinstance(term, Applied) and pattern.constructor is term.constructor:
        if len(pattern.arguments) != len(term.arguments):
            return False
        return all(map(match, pattern.arguments, term.arguments, repeat(free), repeat(bindings)))
    return pattern == term


def _solve(block: Block, patterns: Iterable[Type], types: Sequence[Type], known: Bindings) -> list[Bindings]:
    """The ways to extend `known` so that each pattern with a new parameter in it is one of `types`."""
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
    return [new for term, new in zip(types, trials, strict=True) if match(pattern, term, free, new)]


def _joined(
    block: Block, olds: list[Bindings], news: list[Bindings], shared: Sequence[Parameter]
) -> list[Bindings]:
    """Each pair that agrees on the `shared` parameters, as one."""
    agreeing = defaultdict(list)
    for new in news:
        agreeing[tuple(map(new.get, shared))].append(new)
    partners = [agreeing[tuple(map(old.get, shared))] for old in olds]
    if sum(map(len, partners)) > BLOCK_INSTANCES:
        raise _TooGenericError.of(block)
    return [{**old, **new} for old, fitting in zip(olds, partners, strict=True) for new in fitting]


def _with_parts(terms: Iterable[Type]) -> list[Type]:
    return list(dict.fromkeys(part for term in terms for part in parts(term) if not is_dimension(part)))


def _closed_parts(term: Type, free: Sequence[Parameter]) -> list[Type]:
    """The largest parts with none of these parameters in them."""
    if not isinstance(term, Applied) or not free:
        return [] if term in free else [term]
    closed = [part for argument in term.arguments for part in _closed_parts(argument, free)]
    return [term] if closed == list(term.arguments) else closed


def _made(blocks: Iterable[Block], types: Sequence[Type]) -> list[Type]:
    """The new types that the blocks make of these."""
    results = []
    for block in blocks:
        if isinstance(block.result, Applied) and not is_function(block.result):
            items = [part for part in block.parameters if part.kind is not Kind.DIMENSION]
            for bindings in _solve(block, [*_opened(block.inner_types), *items], types, {}):
                results.append(substitute(block.result, bindings))
    return [term for term in _with_parts(results) if term not in types and VOID not in parts(term)]


def types_in_play(given: Iterable[Type], blocks: Sequence[Block], derive: bool) -> list[Type]:
    """The given types, those that the blocks name, their parts, and every shape of matrix that they make.

    With `derive`, also the smallest of the other types that one block makes of those, such as a zip's pairs.
    """
    named = [
        part
        for block in blocks
        for term in _opened([block.result, *block.inner_types])
        for part in _closed_parts(term, block.parameters)
    ]
    types = _with_parts(dict.fromkeys([*given, *named, INT]))
    shaping = [block for block in blocks if _is_array_of_floats(block.result)]
    while any(map(_is_array_of_floats, types)) and (shapes := _made(shaping, types)):
        types += shapes
    if derive:
        types += sorted(_made(blocks, types), key=_size)[:DERIVED_TYPES]
    return types


class Productions:
    """Every production of some blocks. `types` is those in play, then the function types that holes need.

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
        self._numbers = {term: number for number, term in enumerate(types)}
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
        return root

    def _all_instances(self, block: Block) -> list[Production]:
        """Most of the library's functions have the type of some other."""
        key = block.parameters, block.result, *block.inner_types, *map(len, block.bound)
        if key not in self._by_type:
            try:
                self._by_type[key] = list(self._instances(block, {}))
            except _TooGenericError:
                if block in self._asked_for:
                    raise
                return []
        return [Production(block, each.bindings, each.result, each.operands) for each in self._by_type[key]]

    def _instances(self, block: Block, known: Bindings) -> Iterator[Production]:
        for bindings in _solve(block, _opened([block.result, *block.inner_types]), self._in_play, known):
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
        term = substitute(pattern, bindings)
        number = self._numbers.get(term)
        if number is None:
            if not is_function(term) or not all(part in self._numbers for part in _opened([term])):
                raise KeyError(term)
            number = self._numbers[term] = len(self.types)
            self.types.append(term)
        return number

    def _named_functions(self) -> list[Production]:
        """For each call whose own type some hole needs, its function as a value."""
        needed = {
            tuple(map(self._numbers.get, function_parts(term))): number
            for term, number in self._numbers.items()
            if is_function(term)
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
        for term in self.types:  # a filler's own holes may add to them
            if isinstance(term, Applied) and is_function(term):
                arity = len(term.arguments) - 1
                if arity not in lambdas:
                    lambdas[arity] = self._check(
                        form("lambda", form(*(f"_{i + 1}" for i in range(arity))), "?")
                    )
                self._add_lambda(lambdas[arity], term)
                for block in fillers:
                    known: dict[Parameter, Type] = {}
                    if match(block.result, term, block.parameters, known):
                        self.items += self._instances(block, known)

    def _add_lambda(self, block: Block, term: Applied) -> None:
        generic = [part for part in _opened([block.result]) if isinstance(part, Parameter)]
        *binds, body = (self._numbers[part] for part in term.arguments)
        bindings = dict(zip(generic, term.arguments, strict=True))
        self.items.append(Production(block, bindings, self._numbers[term], (Operand(body, tuple(binds)),)))

    def _variables(self) -> list[Production]:
        at_once: Counter[int] = Counter()
        for binds in {operand.binds for production in self.items for operand in production.operands}:
            at_once |= Counter(binds)
        return [
            Production(None, {}, number, variable=index)
            for number, count in sorted(at_once.items())
            for index in range(count + OUTER_VARIABLES)
        ]
