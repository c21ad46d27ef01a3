"""Chooses the signs and words at which the arguments may be cut, and those that may join parts again."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product

from stlisp.search.predicates.scales import TOKEN

MOST_SIGNS, MOST_WORDS, MOST_SEPARATORS = 14, 12, 4
CONTEXT_TOKENS = 4

_SIGNS = re.compile(r"[\W_]+")


def _commonest(by_row: Iterable[Iterable[str]], least: int, most: int) -> list[str]:
    counts = Counter(each for row in by_row for each in dict.fromkeys(row))
    return [each for each, rows in counts.most_common(most) if rows >= least]


def _signs(texts: Sequence[str]) -> list[str]:
    """Lists signs and the runs of them: "a, b" has ",", " " and ", "."""
    runs = [run for text in texts for run in _SIGNS.findall(text)]
    return [*"".join(runs), *runs, *filter(None, map(str.strip, runs))]


def _contexts(texts: Sequence[str], result: str) -> Iterator[str]:
    """Gives the few tokens just before and after each word of the texts that the result has too."""
    wanted = set(TOKEN.findall(result.lower()))
    for tokens in map(TOKEN.findall, texts):
        shared = [place for place, token in enumerate(tokens) if token.isalnum() and token.lower() in wanted]
        for place, size in product(shared, range(1, CONTEXT_TOKENS + 1)):
            for context in (tokens[max(place - size, 0) : place], tokens[place + 1 : place + 1 + size]):
                words = [token.lower() for token in context if token.isalnum()]
                if words and wanted.isdisjoint(words):
                    yield "".join(context)


def _gaps(texts: Sequence[str], result: str) -> list[str]:
    """Lists the result's runs of signs, and whatever stands between the words that it has from the texts."""
    folded = " ".join(texts).lower()
    groups = groupby(TOKEN.findall(result), lambda token: token.isalnum() and token.lower() in folded)
    return [*_SIGNS.findall(result), *("".join(tokens) for is_copied, tokens in groups if not is_copied)]


def delimiters(rows: Sequence[Sequence[str]], results: Sequence[str]) -> list[str]:
    """Gives the commonest signs, then the contexts of what is copied, and then the words that recur."""
    contexts = [list(_contexts(texts, result)) for texts, result in zip(rows, results, strict=True)]
    least = max(min(2, len(rows)), sum(map(bool, contexts)) // 3)
    recurring = _commonest((TOKEN.findall(" ".join(texts)) for texts in rows), max(least, 2), MOST_SIGNS)
    signs = _commonest(map(_signs, rows), 1, MOST_SIGNS)
    return [*signs, *_commonest(contexts, least, MOST_WORDS), *filter(str.isalpha, recurring)]


def separators(rows: Sequence[Sequence[str]], results: Sequence[str]) -> list[str]:
    return _commonest(map(_gaps, rows, results), max(1, len(rows) // 4), MOST_SEPARATORS)
