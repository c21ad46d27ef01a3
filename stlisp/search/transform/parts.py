"""Enumerates parts of the arguments by delimiter and by class of character, cheapest first."""

import heapq
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product, takewhile

from stlisp.search.grammar.anatomy import item_type
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.predicates.scales import TOKEN
from stlisp.search.transform.delimiters import delimiters, separators
from stlisp.search.transform.meanings import CLASSES
from stlisp.search.transform.operations import STRINGS, Operation
from stlisp.search.transform.pool import Node, Pool
from stlisp.search.transform.witnesses import BY_COUNT, Witnesses
from stlisp.syntax.datum import Char
from stlisp.types.terms import INT, STRING

MOST_ITEMS, MOST_OCCURRENCES, MOST_CHANGES = 12, 4, 2
BARREN = 8 * BIT  # by which a text waits if it has no word of the results
LISTS_FIRST = 6 * BIT  # by which a list goes early, since it has few operations

_AFTER, _NOT_BLANK = "(text-after $ ?)", "(remove blank? ?)"
_BY_CLASS = "remove", "take-while", "drop-while", "take-last-while", "drop-last-while"
_REARRANGING = "rest", "butlast", "reverse", "sort", "distinct", "remove blank?", "map trim", "map capitalize"
_NAMED_ITEMS = {0: "(first ?)", 1: "(second ?)", -1: "(last ?)"}


def items_of(pool: Pool, items: Node, most: int = MOST_ITEMS) -> list[Node]:
    """Makes the first few items of a list, and the last few."""

    def item(index: int) -> Node:
        if index in _NAMED_ITEMS:
            return pool.make(_NAMED_ITEMS[index], type_, items)
        return pool.make("(nth $ ?)" if index > 0 else "(nth-wrapped $ ?)", type_, index, items)

    type_, count = item_type(items.type), min(items.longest, most)
    return list(map(item, (*range(count), *range(-1, -1 - count, -1))))


class Parts:
    """`given` has the texts that the user handed to the search."""

    def __init__(self, pool: Pool, given: Sequence[str], quorum: int) -> None:
        self._pool, self._witnesses = pool, Witnesses(pool, quorum)
        self._results, texts = self._witnesses.results, pool.arguments_of(STRING)
        rows = [[each.values[row] for each in texts] for row in pool.rows]
        shown = [str(each).removesuffix(".0") for each in pool.results]
        self.delimiters = list(dict.fromkeys([*filter(None, given), *delimiters(rows, shown)]))
        self._separators = separators(rows, self._results)
        self._copied = [
            [
                token
                for token in TOKEN.findall(result.lower())
                if len(token) > 1 and token in " ".join(row).lower()
            ]
            for row, result in zip(rows, self._results, strict=True)
        ]
        self._agenda: list[tuple[int, int, Node]] = []
        self._seen, self._order = set[Node](), count()
        self._by_delimiter, self._for_any_text = cache(self._operations_by), list(self._operations())
        for node in (*texts, *(pool.make("(show ?)", STRING, each) for each in pool.arguments_of(INT))):
            self._push(node)
        if len(texts) > 1:
            self._push(pool.apply(pool.operation.listing(len(texts)), *texts))

    def grow(self, applications: int) -> None:
        """Expands the cheapest nodes for so many applications, and then adds what has witnesses."""
        pool = self._pool
        while self._agenda and pool.applications < applications:
            node, before = heapq.heappop(self._agenda)[-1], pool.applications
            for made in self._from_text(node) if node.type == STRING else self._from_list(node):
                self._push(made)
            pool.spend(pool.applications - before)
        self._witnesses.add_all(self._separators)

    def _push(self, node: Node) -> None:
        if node not in self._seen and any(node.values):
            self._seen.add(node)
            delay = BARREN * self._is_barren(node) if node.type == STRING else -LISTS_FIRST
            heapq.heappush(self._agenda, (node.cost + delay, next(self._order), node))

    def _is_barren(self, node: Node) -> bool:
        pairs = zip(node.values, self._copied, strict=True)
        return not any(word in text.lower() for text, words in pairs if text for word in words)

    def _operations(self) -> Iterator[Operation]:
        operation = self._pool.operation
        yield operation("(trim ?)", STRING)
        yield from (operation(f"({name} ?)", STRINGS) for name in ("words", "digit-runs", "letter-runs"))
        yield from (operation(f"(filter {test} ?)", STRING) for test in CLASSES)
        for name, test in product(_BY_CLASS, ("char-numeric?", "char-alphabetic?")):
            yield operation(f"({name} {test} ?)", STRING)

    def _operations_by(self, delimiter: str, occurrences: int) -> list[Operation]:
        operation, cuts = self._pool.operation, (_AFTER, "(text-after-last $ ?)", "(text-before-last $ ?)")
        found = [
            *(operation(cut, STRING, delimiter) for cut in cuts),
            operation("(split $ ?)", STRINGS, delimiter),
        ]
        for place, side in product(range(1, occurrences), ("before", "after")):
            found += (
                operation(f"(text-{side}-nth $ $ ?)", STRING, index, delimiter)
                for index in (place, -1 - place)
            )
        if delimiter == " " or not all(delimiter in result for result in self._results):
            others = (each for each in ("", *self._separators) if each != delimiter)
            found += (operation("(replace $ $ ?)", STRING, delimiter, other) for other in others)
        return found

    def _from_text(self, node: Node) -> Iterator[Node]:
        pool, texts, (_, last, operands) = self._pool, list(filter(None, node.values)), node.best
        yield from (pool.apply(operation, node) for operation in self._for_any_text)
        for delimiter in self.delimiters:
            if not (occurrences := max([text.count(delimiter) for text in texts])):
                continue
            for operation in self._by_delimiter(delimiter, min(occurrences, MOST_OCCURRENCES)):
                yield pool.apply(operation, node)
            if last.template == _AFTER:
                yield pool.make("(text-between $ $ ?)", STRING, *last.literals, delimiter, *operands)
            else:
                yield pool.make("(text-before $ ?)", STRING, delimiter, node)
            if any(text.startswith(delimiter) for text in texts):
                yield pool.make("(remove-prefix $ ?)", STRING, delimiter, node)
            if any(text.endswith(delimiter) for text in texts):
                yield pool.make("(remove-suffix $ ?)", STRING, delimiter, node)
        if any(text.startswith("0") for text in texts):
            yield pool.make("(drop-while (partial = $) ?)", STRING, Char("0"), node)

    def _from_list(self, node: Node) -> Iterator[Node]:
        """Takes items of a list as it was cut. One that is rearranged serves only to be joined."""
        pool = self._pool
        changes = len(list(takewhile(lambda each: each.type == STRINGS, node.lineage()))) - 1
        if not changes or node.best.operation.template == _NOT_BLANK:
            yield from items_of(pool, node)
        if node.longest < 2:
            return
        varies = len(set(map(len, filter(None, node.values)))) > 1  # or else its items can be named
        for separator in ("", *self._separators):
            if varies or node.longest > 2 or len(separator) < 2:
                self._witnesses.add("(join $ ?)", node, separator)
        if changes < (MOST_CHANGES if varies else 1):
            yield from (pool.make(f"({name} ?)", STRINGS, node) for name in _REARRANGING)
            yield pool.make("(map (partial take $) ?)", STRINGS, 1, node)
        if not changes:
            yield from self._chosen_from(node)

    def _chosen_from(self, node: Node) -> Iterator[Node]:
        make = self._pool.make
        for size, template in product(range(2, min(node.longest, MOST_OCCURRENCES + 1)), BY_COUNT):
            yield make(template, STRINGS, size, node)
        yield make("(max-by length ?)", STRING, node)
        for delimiter in self.delimiters:
            having = [sum(delimiter in part for part in parts) for parts in node.values if parts]
            if 1 in having:
                yield make("(unwrap (find (partial includes? $) ?))", STRING, delimiter, node)
            if min(having) > 1 and not any(delimiter in result for result in self._results):
                for side in ("before", "after"):
                    yield make(f"(map (partial text-{side} $) ?)", STRINGS, delimiter, node)
