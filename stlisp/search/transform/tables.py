"""Looks results up by a part of the arguments that takes only a few values. Any other is an error."""

import re
from collections.abc import Iterator, Sequence

from stlisp.search.predicates.scales import TOKEN
from stlisp.search.problem import Problem
from stlisp.search.transform.operations import Column
from stlisp.search.transform.pool import Node, Pool, cheapest
from stlisp.search.transform.ranking import Ranker, Term
from stlisp.types.terms import INT, STRING

MOST_KEYS, LONGEST_KEY, KEYS_TRIED, ROWS_READ = 64, 32, 40, 2000
ROWS_RANKED = 200  # these choose among the programs for a key, and only the chosen one runs on the rest
FEWEST_NAMES = 4
RECURRENCE = 2  # the mean number of rows for a key, from which the keys count as a closed set

_NAME = re.compile(r"[^\W\d]+( [^\W\d]+)?")

Table = dict[object, object]


def _table(keys: Column, results: Sequence[object]) -> Table | None:
    table = dict(zip(keys, results, strict=True))
    is_function = all(table[key] == result for key, result in zip(keys, results, strict=True))
    is_small = len(table) <= MOST_KEYS and all(
        key is not None and len(str(key)) <= LONGEST_KEY for key in table
    )
    return table if is_function and is_small and len(set(results)) > 1 else None


def _keys(pool: Pool) -> Iterator[Node]:
    yield from pool.arguments_of(INT)
    for text in pool.arguments_of(STRING):
        yield from (text, pool.make("(string-downcase ?)", STRING, pool.make("(trim ?)", STRING, text)))
    yield from cheapest(pool.of(STRING), KEYS_TRIED)


def look_up(pool: Pool, problem: Problem, needs_closure: bool) -> tuple[Term, Table] | None:
    """Returns the key that needs the fewest entries, and its table. Of those, it prefers one of whole words.

    Without `needs_closure`, an argument that is a word or two serves as a key although it never recurs.
    """
    examples = problem.examples[:ROWS_READ]
    rows = [*(row.arguments for row in examples), *problem.inputs[:: 1 + len(problem.inputs) // ROWS_READ]]
    ranker, every, found = Ranker(rows[:: 1 + len(rows) // ROWS_RANKED]), Ranker(rows), []
    for node in dict.fromkeys(_keys(pool)):
        for key in map(every.rerun, ranker.best(node, 1)) if _table(node.values, pool.results) else ():
            table = _table(key.behaviour[: len(examples)], [row.result for row in examples])
            is_closed = len(set(key.behaviour)) <= min(MOST_KEYS, len(rows) / RECURRENCE)
            is_named = pool.arguments == [node] and all(_NAME.fullmatch(str(each)) for each in node.values)
            if table and (is_closed or (is_named and not needs_closure and len(table) >= FEWEST_NAMES)):
                found.append((key, table))
    return min(found, key=lambda pair: (len(pair[1]), _cuts_words(pair[0], rows), pair[0].cost), default=None)


def _cuts_words(key: Term, rows: Sequence[Sequence[object]]) -> bool:
    """Such a key would answer for a new word that merely starts or ends like a known one."""
    return any(
        not {*TOKEN.findall(value.lower())} <= {*TOKEN.findall(" ".join(map(str, row)).lower())}
        for value, row in zip(key.behaviour[:KEYS_TRIED], rows, strict=False)
        if isinstance(value, str)
    )
