"""Draws a node's likeliest programs, each of which behaves in its own way on some other inputs."""

from collections.abc import Iterator, Sequence
from itertools import compress
from math import sqrt
from typing import NamedTuple

from stlisp.machine.values import Value
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.operations import BLANK, IF, Column, Operation
from stlisp.search.transform.pool import SLACK, Derivation, Node

TERMS_KEPT, DERIVATIONS_TRIED = 5, 8
# For failing on every input, if those are made up and if they are given.
FAILURE, SURE_FAILURE = 8 * BIT, 24 * BIT


class Term(NamedTuple):
    cost: int
    operation: Operation
    operands: tuple["Term", ...]
    behaviour: Column


Reach = tuple[bool, ...]  # which inputs come to a node, past the tests above it


def _untidiness(value: Value) -> int:
    if isinstance(value, str):
        return 1 if not value else 2 * (value != value.strip())
    return 3 * (value is None)


class Ranker:
    def __init__(self, inputs: Sequence[Sequence[Value]], are_given: bool = False) -> None:
        self._inputs, self._count = list(zip(*inputs, strict=True)), len(inputs)
        self._failure = SURE_FAILURE if are_given else FAILURE
        self._terms: dict[tuple[Node, Reach], list[Term]] = {}

    def best(self, node: Node, most: int) -> list[Term]:
        return self._ranked(node, (True,) * self._count, most)

    def rerun(self, term: Term) -> Term:
        """Gives another ranker's term with its behaviour on this one's inputs."""
        return self._term(term.cost, term.operation, [*map(self.rerun, term.operands)])

    def _term(self, cost: int, operation: Operation, operands: Sequence[Term]) -> Term:
        if operands:
            behaviour = operation.apply(*[each.behaviour for each in operands])
        else:
            [value] = operation.literals
            behaviour = (value,) * self._count if operation.template == BLANK else self._inputs[value]
        return Term(cost, operation, tuple(operands), behaviour)

    def _ranked(self, node: Node, reach: Reach, most: int = TERMS_KEPT) -> list[Term]:
        if (node, reach) not in self._terms:
            found = self._terms[node, reach] = list[Term]()  # which a derivation that has a cycle will see
            derivations = sorted(node.derivations, key=lambda each: each.cost)[:DERIVATIONS_TRIED]
            for derivation in (each for each in derivations if each.cost <= node.cost + SLACK):
                distinct: dict[Column, Term] = {}
                terms = [*found, *self._of(derivation, reach)]
                for term in sorted(terms, key=lambda each: self._penalised(each, node, reach)):
                    distinct.setdefault(tuple(compress(term.behaviour, reach)), term)
                found[:] = list(distinct.values())[:most]
        return self._terms[node, reach]

    def _penalised(self, term: Term, node: Node, reach: Reach) -> float:
        """Counts as a failure a text that is empty or has outer spaces, if that of no example is so."""
        usual = {_untidiness(each) for each in node.values if each is not None} | {0}
        failures = sum(_untidiness(each) not in usual for each in compress(term.behaviour, reach))
        return term.cost + self._failure * sqrt(failures / (sum(reach) or 1))

    def _of(self, derivation: Derivation, reach: Reach) -> Iterator[Term]:
        """Gives the term with the best operands, and those that differ from it in one."""
        operation, nodes = derivation.operation, derivation.operands
        if not nodes:
            yield self._term(derivation.cost, operation, ())
            return
        reaches = [reach] * len(nodes)
        if operation.template == IF and (tests := self._ranked(nodes[0], reach)):
            pairs = list(zip(reach, tests[0].behaviour, strict=True))
            reaches[1:] = (tuple(comes and truth is side for comes, truth in pairs) for side in (True, False))
        choices = [list(self._ranked(node, each)) for node, each in zip(nodes, reaches, strict=True)]
        if not all(choices):
            return
        own, firsts = derivation.cost - sum(each.cost for each in nodes), [each[0] for each in choices]
        variants = [firsts]
        for node, (_, *others) in dict(zip(nodes, choices, strict=True)).items():
            variants += (
                [other if each is node else first for each, first in zip(nodes, firsts, strict=True)]
                for other in others
            )
        for operands in variants:
            cost = max(own, operation.cost) + sum(each.cost for each in operands)
            yield self._term(cost, operation, operands)
