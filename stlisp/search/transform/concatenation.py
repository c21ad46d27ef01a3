"""Covers the results of some rows with pieces and constants, by a search for the shortest paths.

A state has an offset in each row's result, so this intersects the rows' graphs of Flash Fill lazily. It also
has the date or number that was last written, since a piece that shares work with that one costs less.
"""

import heapq
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import count, groupby, takewhile
from operator import eq, getitem
from typing import NamedTuple

from stlisp.search.grammar.prior.derivation import BITS_PER_DIGIT, BITS_PER_LETTER, spelling
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform import date_writing
from stlisp.search.transform.operations import Column, Operation
from stlisp.search.transform.pool import SLACK, Derivation, Node, Pool, Rows, derived, node_of
from stlisp.types.terms import STRING

PATHS, PATHS_OF_A_CASE, MOST_STATES, PIECES_TRIED, ALTERNATIVES = 4, 2, 600, 24, 4
SPLIT_TOKEN, SPLIT_NUMBER = 5 * BIT, 8 * BIT  # for a piece that ends inside a word or a number of the result
EMPTY_PIECE, KNOWN_PIECE = 4 * BIT, 3 * BIT
LONGEST_CUT = 40  # of a constant that is only a part of what the rows share
PER_FIELD = BITS_PER_DIGIT * BIT
PLACE = "concat 0"


class Piece(NamedTuple):
    """A text for each row. It is a node's, or else it is a directive's for the `source`, which is a date."""

    values: Column
    cost: int
    node: Node | None = None
    source: Node | None = None  # the date or number that it writes, or the list that it is from
    directive: str = ""


Edge = str | list[Piece]  # a constant, or the pieces that give the same texts from the same source
Offsets = tuple[int, ...]


class _Path(NamedTuple):
    estimate: int
    order: int
    cost: int
    offsets: Offsets
    source: Node | None
    edges: tuple[Edge, ...]


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Counts the items that two sequences share at the front."""
    return sum(takewhile(bool, map(eq, first, second)))


def _members(pieces: Sequence[Piece], members: int) -> Iterator[Piece]:
    while members:
        yield pieces[(members & -members).bit_length() - 1]
        members &= members - 1


def _splitting(text: str, end: int) -> int:
    """Returns what it costs for a piece to end here."""
    pair = text[max(end - 1, 0) : end + 1]
    return (len(pair) == 2) * (SPLIT_NUMBER * pair.isdecimal() + SPLIT_TOKEN * pair.isalpha())


def _joined(*columns: Column) -> Column:
    return tuple([None if None in row else "".join(row) for row in zip(*columns, strict=True)])


class Concatenator:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._results = pool, pool.results
        self._link = pool.operation.cost("(concat ? ?)", STRING)
        self._pieces: list[Piece] = []
        self._seen: set[object] = set()
        # For each row and offset, the set of the pieces that the result has there.
        self._starts = [[0] * (len(result) + 1) for result in pool.results]
        self._splittings = [
            [_splitting(result, end) for end in range(len(result) + 1)] for result in pool.results
        ]
        self._least: dict[int, list[int]] = {}
        self._constants: dict[str, Node] = {}

    def __len__(self) -> int:
        return len(self._pieces)

    def has_use_for(self, texts: Column) -> bool:
        """Refuses texts that are only signs, which may fit by chance wherever the rows differ in a sign."""
        is_there = any(text and text in result for text, result in zip(texts, self._results, strict=True))
        return is_there and any(map(str.isalnum, "".join(filter(None, texts))))

    def offer(self, piece: Piece) -> None:
        if (key := piece.node or (piece.source, piece.directive)) not in self._seen and self.has_use_for(
            piece.values
        ):
            self._seen.add(key)
            member = 1 << len(self._pieces)
            self._pieces.append(piece)
            self._least.clear()
            for text, result, starts in zip(piece.values, self._results, self._starts, strict=True):
                start = -1
                while text is not None and (start := result.find(text, start + 1)) >= 0:
                    starts[start] |= member

    def cover(self, rows: Rows, known: Container[Node] = ()) -> Node | None:
        """Returns a node with the best few covers. The `known` nodes, of another case, cost little."""
        ends, order = tuple(len(self._results[row]) for row in rows), count()
        if not any(ends):
            return self._constant("")
        queue, bounds = (
            [_Path(0, -1, 0, (0,) * len(rows), None, ())],
            [self._bounds(row, known) for row in rows],
        )
        visits, found = Counter[object](), list[Derivation]()
        edges: dict[tuple[Offsets, Node | None], list[tuple[int, Offsets, Edge]]] = {}
        paths = PATHS if rows == self._pool.rows else PATHS_OF_A_CASE
        while queue and len(found) < paths and len(edges) < MOST_STATES:
            estimate, _, cost, offsets, source, path = heapq.heappop(queue)
            follows_constant = bool(path) and isinstance(path[-1], str)
            visits[state := (offsets, source, follows_constant)] += 1
            if found and estimate > found[0].cost + SLACK:
                break
            if offsets == ends:
                found.append(self._assembled(path, cost))
            elif visits[state] <= paths:
                if (offsets, source) not in edges:
                    edges[offsets, source] = list(self._edges(rows, offsets, source, known))
                    self._pool.spend(len(edges[offsets, source]))
                for step, after, edge in edges[offsets, source]:
                    if not (follows_constant and isinstance(edge, str)):
                        total = cost + self._joining(path, edge, step)
                        last = source if isinstance(edge, str) else edge[0].source or source
                        rest = max(map(getitem, bounds, after))
                        heapq.heappush(
                            queue, _Path(total + rest, next(order), total, after, last, (*path, edge))
                        )
        return node_of(found) if found else None

    def _joining(self, path: Sequence[Edge], edge: Edge, cost: int) -> int:
        """Returns what an edge adds to a path. Within a date's pattern it needs no operand of its own."""
        if not _continues(path, edge):
            return cost + (self._link if len(path) == 1 else self._link // 2 * bool(path))
        return min(cost, BIT * spelling(f"%d{edge}")[1] - PER_FIELD) if isinstance(edge, str) else cost

    def _bounds(self, row: int, known: Container[Node]) -> list[int]:
        """Gives the heuristic of A*: about the least cost of covering one row from each offset."""
        if known or row not in self._least:
            result, pieces = self._results[row], self._pieces
            least = [0] * (len(result) + 1)
            for offset in reversed(range(len(result))):
                least[offset] = least[offset + 1] + BIT * (BITS_PER_LETTER if result[offset].isalnum() else 1)
                for piece in _members(pieces, self._starts[row][offset]):
                    cost = self._least_cost(piece, known)
                    least[offset] = min(least[offset], cost + least[offset + len(piece.values[row])])
            if known:
                return least
            self._least[row] = least
        return self._least[row]

    def _least_cost(self, piece: Piece, known: Container[Node]) -> int:
        if piece.node is None or piece.node in known:
            return KNOWN_PIECE
        return max(piece.cost - (piece.source.cost if piece.source else 0), 0) + self._link // 2

    def _edges(
        self, rows: Rows, offsets: Offsets, source: Node | None, known: Container[Node]
    ) -> Iterator[tuple[int, Offsets, Edge]]:
        results = [self._results[row] for row in rows]

        inside = [self._splittings[row] for row in rows]

        def splitting(after: Offsets) -> int:
            return sum(map(getitem, inside, after)) // len(rows)

        rests = [result[offset:] for result, offset in zip(results, offsets, strict=True)]
        shared = rests[0][: shared_length(min(rests), max(rests))]
        for size in range(1, len(shared) + 1):
            after = tuple([offset + size for offset in offsets])
            if size == len(shared) or (size < LONGEST_CUT and not _splitting(shared, size)) or size == 1:
                constant = self._constant(shared[:size])
                yield (
                    (KNOWN_PIECE if constant in known else constant.cost) + splitting(after),
                    after,
                    shared[:size],
                )
        members, groups = -1, dict[tuple[Offsets, Node | None, bool], list[tuple[int, Piece]]]()
        for row, offset in zip(rows, offsets, strict=True):
            members &= self._starts[row][offset]
        written = set(source.lineage()) if source else set()
        for piece in _members(self._pieces, members):
            sizes = [len(piece.values[row]) for row in rows]
            if any(sizes):
                cost = KNOWN_PIECE if piece.node in known else self._cost(piece, source, written)
                after = tuple(map(int.__add__, offsets, sizes))
                groups.setdefault((after, piece.source, not piece.node), []).append(
                    (cost + EMPTY_PIECE * sizes.count(0), piece)
                )
        ranked = [(sorted(group, key=lambda pair: pair[0]), after) for (after, *_), group in groups.items()]
        for group, after in sorted(ranked, key=lambda each: each[0][0][0])[:PIECES_TRIED]:
            least = group[0][0]
            yield (
                least + splitting(after),
                after,
                [piece for cost, piece in group[:ALTERNATIVES] if cost <= least + SLACK],
            )

    def _cost(self, piece: Piece, source: Node | None, written: set[Node]) -> int:
        if piece.source is None:
            return piece.cost
        if piece.node is None and piece.source is source:
            return piece.cost
        shared = max(
            (each.cost - KNOWN_PIECE for each in piece.source.lineage() if each in written), default=0
        )
        opening = (
            0 if piece.node else piece.source.cost + self._pool.operation.cost(date_writing.FORMAT, STRING)
        )
        return piece.cost + opening - max(shared, 0)

    def _constant(self, text: str) -> Node:
        if text not in self._constants:
            self._constants[text] = self._pool.constant(text, PLACE)
        return self._constants[text]

    def _assembled(self, path: Sequence[Edge], cost: int) -> Derivation:
        operands = []
        for date, group in groupby(enumerate(path), lambda pair: _date_at(path, pair[0])):
            places, edges = zip(*group, strict=True)
            if date:
                parts = [
                    edge if isinstance(edge, str) else [each.directive for each in edge] for edge in edges
                ]
                operands.append(date_writing.formatted(self._pool, date, parts))
                cost += date_writing.oddity(operands[-1])
            else:
                cost += SPLIT_TOKEN * sum(_parts_a_date(path, place) for place in places)
                operands += (
                    self._constant(edge) if isinstance(edge, str) else _either(edge) for edge in edges
                )
        template = f"(concat {' '.join('?' * len(operands))})" if len(operands) > 1 else "?"
        own = cost - sum(each.cost for each in operands)
        return derived(Operation(template, (), STRING, own, _joined), *operands)


def _either(pieces: list[Piece]) -> Node:
    nodes = [piece.node for piece in pieces if piece.node]
    if len(nodes) == 1:
        return nodes[0]
    handicaps = [max(nodes[0].cost - node.cost, 0) for node in nodes]
    pairs = zip(nodes, handicaps, strict=True)
    return node_of(
        [each._replace(cost=each.cost + more) for node, more in pairs for each in node.derivations]
    )


def _date_of(edge: Edge) -> Node | None:
    return None if isinstance(edge, str) or edge[0].node else edge[0].source


def _continues(path: Sequence[Edge], edge: Edge) -> bool:
    """Says whether the edge goes on with a date's pattern, and so needs no operand of its own."""
    last = next((_date_of(each) for each in path[:-3:-1] if not isinstance(each, str)), None)
    return last is not None and (isinstance(edge, str) or _date_of(edge) is last)


def _parts_a_date(path: Sequence[Edge], place: int) -> bool:
    """Says whether a lone space lies between the fields of two dates, which then read as one."""
    neighbours = [_date_of(each) for each in path[max(place - 1, 0) : place + 2 : 2]]
    return path[place] == " " and len(neighbours) == 2 and all(neighbours)


def _date_at(path: Sequence[Edge], place: int) -> Node | None:
    """Returns the date whose pattern has this edge. A constant is in one if it has no other neighbour."""
    if not isinstance(path[place], str):
        return _date_of(path[place])
    dates = {_date_of(path[near]) for near in (place - 1, place + 1) if 0 <= near < len(path)}
    return dates.pop() if len(dates) == 1 else None
