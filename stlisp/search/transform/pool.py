"""Keeps terms by observational equivalence: those that agree on the rows are derivations of one node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from stlisp.machine.values import Value
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.operations import BLANK, Column, Operation, Operations
from stlisp.types.terms import Type

Rows: TypeAlias = tuple[int, ...]  # the numbers of some rows

SLACK = 12 * BIT  # by which a derivation that is kept may cost more than its node


class Derivation(NamedTuple):
    cost: int
    operation: Operation
    operands: tuple["Node", ...]


@dataclass(eq=False, slots=True)
class Node:
    type: Type
    values: Column
    best: Derivation
    derivations: list[Derivation]

    @property
    def cost(self) -> int:
        return self.best.cost

    @property
    def longest(self) -> int:
        return max([len(each or ()) for each in self.values])

    def on(self, rows: Rows) -> Column:
        return tuple([self.values[row] for row in rows])

    def lineage(self) -> Iterator["Node"]:
        """Gives the node, and those that its cheapest derivation works on."""
        yield self
        for operand in self.best.operands:
            yield from operand.lineage()


def node_of(derivations: Sequence[Derivation], values: Column = ()) -> Node:
    """Makes a node outside the pool. One that explains results needs no values."""
    best = min(derivations, key=lambda each: each.cost)
    return Node(best.operation.type, values, best, list(derivations))


def union(nodes: Sequence[Node]) -> Node:
    return node_of([each for node in nodes for each in node.derivations])


def derived(operation: Operation, *operands: Node) -> Derivation:
    return Derivation(operation.cost + sum([each.cost for each in operands]), operation, operands)


def cheapest(nodes: Sequence[Node], most: int | None = None) -> list[Node]:
    return sorted(dict.fromkeys(nodes), key=lambda each: each.cost)[:most]


class Pool:
    """`spend` is told of each piece of work, and may raise to end the search."""

    def __init__(
        self,
        operations: Operations,
        arguments: Sequence[tuple[Type, Column]],
        results: Column,
        spend: Callable[[int], None],
    ) -> None:
        self.operation, self.results, self._spend = operations, results, spend
        self.rows: Rows = tuple(range(len(results)))
        self.applications = self.work = 0
        self._nodes: dict[Type, dict[Column, Node]] = {}
        self._made: dict[tuple[Operation, tuple[Node, ...]], Node] = {}
        self.arguments = []
        for place, (type_, values) in enumerate(arguments):
            reading = Operation("", (place,), type_, operations.argument_cost(type_), tuple)
            self.arguments.append(self._add(values, derived(reading)))

    def spend(self, evaluations: int) -> None:
        self.work += evaluations
        self._spend(evaluations)

    def of(self, type_: Type) -> list[Node]:
        """Lists the nodes of a type, oldest first."""
        return list(self._nodes.get(type_, {}).values())

    def arguments_of(self, type_: Type) -> list[Node]:
        return list(dict.fromkeys(each for each in self.arguments if each.type == type_))

    def make(self, template: str, type_: Type, *parts: Value) -> Node:
        """Applies a template to its literals and then its operands."""
        count = template.count(BLANK)
        return self.apply(self.operation(template, type_, *parts[:count]), *parts[count:])

    def apply(self, operation: Operation, *operands: Node) -> Node:
        """Leaves a node out of the pool if it fails on every row."""
        if (key := (operation, operands)) not in self._made:
            self.applications += 1
            values, derivation = (
                operation.apply(*[each.values for each in operands]),
                derived(operation, *operands),
            )
            is_sound = values.count(None) < len(values)
            self._made[key] = self._add(values, derivation) if is_sound else node_of([derivation], values)
        return self._made[key]

    def constant(self, value: Value, place: str) -> Node:
        type_, cost = self.operation.type_of(value), self.operation.literal_cost(value, place)
        return node_of([derived(Operation(BLANK, (value,), type_, cost, tuple))], (value,) * len(self.rows))

    def _add(self, values: Column, derivation: Derivation) -> Node:
        type_ = derivation.operation.type
        nodes = self._nodes.setdefault(type_, {})
        if (node := nodes.get(values)) is None:
            node = nodes[values] = Node(type_, values, derivation, [derivation])
        elif derivation.cost <= node.best.cost + SLACK:
            node.derivations.append(derivation)
            if derivation.cost < node.best.cost:
                node.best = derivation
        return node
