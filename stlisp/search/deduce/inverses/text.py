"""The inverses of joining, padding, splitting and replacing. Separators and pieces are read from the rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, product
from typing import TypeAlias

import numpy as np

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.inverses.concatenation import shared_start
from stlisp.search.deduce.inverses.higher_order import LONGEST_ALIGNED
from stlisp.search.deduce.rules import Attempts, Proposals, inverse, inverse_in_bank, tactic
from stlisp.search.deduce.specs import Exact, between
from stlisp.search.deduce.terms import Term
from stlisp.search.evaluate.values import from_lists, from_text, text_of
from stlisp.search.predicates.scales import TOKEN
from stlisp.syntax.datum import Char
from stlisp.types.terms import INT, LIST, STRING

Texts: TypeAlias = Sequence[str]  # one for each row

LEAST_SEPARATED = 0.3  # the share of the rows that must have a separator
MOST_CUTS, MOST_REPLACEMENTS = 2, 4
DEAREST_ORIGINAL, ORIGINALS_TRIED = 4, 4
ROWS_ALIGNED, REPLACEMENTS_WEIGHED = 12, 12

_SEPARATOR = re.compile(r"[\W_]+")
_PIECES = {"car": 0, "last": -1, "second": 1}


@inverse("join", STRING)
def joined(spec: Exact) -> Proposals:
    for separator in _separators(spec.texts):
        pieces = ([*map(from_text, text.split(separator))] if text else [] for text in spec.texts)
        yield separator, Exact(LIST(STRING), from_lists(pieces))


def _separators(texts: Texts) -> list[str]:
    """Gives the two commonest of those whose count varies, or else line ends, which part before any other."""
    rows: Counter[str] = Counter()
    for text in texts:
        runs = [run for run in _SEPARATOR.findall(text) if len(run) <= 3]
        rows.update(list(dict.fromkeys([*runs, *(each for each in "\n ," if each in text)])))
    varying = (each for each in rows if len({text.count(each) for text in texts}) > 1)
    common = [each for each in varying if rows[each] >= LEAST_SEPARATED * len(texts)]
    return ["\n"] if "\n" in common else sorted(common, key=lambda each: (-rows[each], -len(each)))[:2]


def _padded(spec: Exact, step: int) -> Proposals:
    """The texts have runs of one character at an end. One without any is at least as long as the width."""
    turned = [text[::step] for text in spec.texts]
    fillers = Counter(text[0] for text in turned if len(text) > 1 and _may_fill(text, step))
    for filler, _ in fillers.most_common(1):
        bare = [text.lstrip(filler) or text[: filler == "0"] for text in turned]
        widths, kept = (np.array(list(map(len, each)), np.float64) for each in (turned, bare))
        if np.ptp(widths - kept):
            width = between(INT, np.where(kept < widths, widths, 0), widths)
            yield width, Char(filler), Exact(STRING, tuple([from_text(text[::step]) for text in bare]))


def _may_fill(text: str, step: int) -> bool:
    """A sign may pad any text. A zero pads one number from the left, and not a series of them."""
    return not text[0].isalnum() or (text[0] == "0" and step > 0 and text.replace(".", "", 1).isalnum())


@inverse("pad-left", STRING)
def padded_left(spec: Exact) -> Proposals:
    return _padded(spec, 1)


@inverse("pad-right", STRING)
def padded_right(spec: Exact) -> Proposals:
    return _padded(spec, -1)


def _originals(goal: Goal[Exact]) -> Iterator[tuple[Term, Texts]]:
    for source in goal.sources(goal.cheapest(STRING, ORIGINALS_TRIED)):
        if source.cost <= DEAREST_ORIGINAL:
            yield source.term, list(map(text_of, source.lists))


@inverse_in_bank("split", STRING)
def delimited(goal: Goal[Exact]) -> Proposals:
    """The result is a part of a text, between what stands before it and after it."""
    wanted = goal.spec.texts
    for term, texts in _originals(goal):
        if all(part in text for part, text in zip(wanted, texts, strict=True)):
            yield from _cuts(goal, term, texts, _delimiters(texts, wanted), MOST_CUTS)


def _delimiters(texts: Texts, wanted: Texts) -> list[str]:
    """Gives the last tokens before the part and the first after it, if they are next to it in most rows."""
    seen: Counter[str] = Counter()
    for text, part in filter(all, zip(texts, wanted, strict=True)):
        before, _, after = map(TOKEN.findall, text.partition(part))
        runs = ("".join(run) for count in (1, 2, 3) for run in (before[-count:], after[:count]))
        seen.update(list(dict.fromkeys(runs)))
    return [each for each, count in seen.items() if each and count > 1 and 2 * count >= len(texts)]


def _cuts(
    goal: Goal[Exact], term: Term, texts: Texts, delimiters: Sequence[str], most: int
) -> Iterator[Term]:
    wanted, write = goal.spec.texts, goal.write
    for delimiter, (name, place) in product(delimiters, _PIECES.items()):
        rows = [text.split(delimiter) for text in texts]
        if all(len(row) > place and part in row[place] for part, row in zip(wanted, rows, strict=True)):
            pieces = [row[place] for row in rows]
            cut = write.call(name, write.call("split", write.copied(delimiter), term))
            if pieces == wanted:
                yield cut
            elif most > 1 and pieces != texts:
                yield from _cuts(goal, cut, pieces, delimiters, most - 1)


@tactic("replace", STRING)
def replaced(goal: Goal[Exact]) -> Attempts:
    """Each replacement is the one that brings the counts of the characters nearest to those wanted."""
    wanted = goal.spec.texts
    for term, texts in _originals(goal):
        pairs = _differences(texts, wanted)
        for _ in range(min(MOST_REPLACEMENTS, len(pairs))):
            trials = {pair: [text.replace(*pair) for text in texts] for pair in pairs}
            best = min(pairs, key=lambda pair: (_gap(trials[pair], wanted), trials[pair] != wanted))
            if _gap(trials[best], wanted) >= _gap(texts, wanted):
                break
            term, texts = goal.write.call("replace", *best, term), trials[best]
            if texts == wanted:
                yield term
                return


def _gap(texts: Texts, wanted: Texts) -> int:
    counts = ((Counter(a), Counter(b)) for a, b in zip(texts, wanted, strict=True) if a != b)
    return sum((a - b).total() + (b - a).total() for a, b in counts)


def _differences(texts: Texts, wanted: Texts) -> list[tuple[str, str]]:
    """Finds pieces that recur with the same piece in their place, if the texts are more alike than not."""
    short = (pair for pair in zip(texts, wanted, strict=True) if 0 < len(pair[0]) <= LONGEST_ALIGNED)
    rows = list(islice(short, ROWS_ALIGNED))
    if 2 * _gap([a for a, _ in rows], [b for _, b in rows]) > sum(len(a) + len(b) for a, b in rows):
        return []
    found: Counter[tuple[str, str]] = Counter()
    for old, new in (map(TOKEN.findall, row) for row in rows):
        edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        for kind, first, end, start, stop in edits:
            if kind != "equal":
                kept = "".join(old[first - 1 : first]) if kind == "insert" else ""
                found.update(_narrowed(kept + "".join(old[first:end]), kept + "".join(new[start:stop])))
    return [pair for pair, count in found.most_common(REPLACEMENTS_WEIGHED) if pair[0] and count > 1]


def _narrowed(old: str, new: str) -> list[tuple[str, str]]:
    """Gives the pair, and the same without its common start and end, or all but a character of them."""
    start = shared_start([old, new])
    end = shared_start([old[start:][::-1], new[start:][::-1]])
    margins = (0, 0), (start, end), (max(start - 1, 0), end), (start, max(end - 1, 0))
    return list(dict.fromkeys((old[a : len(old) - b], new[a : len(new) - b]) for a, b in margins))
