"""Rules for a text that is another one padded, cut at separators, or with some pieces replaced.

The widths, separators and pieces are read from the rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import TypeAlias

from stlisp.search.deduce.rules.lists import LONGEST_ALIGNED
from stlisp.search.deduce.rules.sequences import shared_start
from stlisp.search.deduce.rules.sources import sources
from stlisp.search.deduce.solver import Task
from stlisp.search.deduce.writer import LITERAL_COST
from stlisp.search.enumerate.context import Goal, Term
from stlisp.search.enumerate.values import TOKEN, Column, as_lists, from_text, text_of
from stlisp.types.terms import CHAR, INT, STRING

Texts: TypeAlias = Sequence[str]  # one for each row

# What an edit costs with its constants, which are less of a guess than those that enumeration tries.
PADDING_COST, CUT_COST = 6, 5
MOST_CUTS, MOST_REPLACEMENTS = 2, 4
DEAREST_ORIGINAL, ORIGINALS_TRIED = 4, 4
ROWS_ALIGNED = 12
LEAST_LIKENESS = 0.5
REPLACEMENTS_WEIGHED = 12

_PIECES = {"car": 0, "last": -1, "second": 1}


def _originals(task: Task) -> Iterator[tuple[Term, Texts]]:
    bank = task.bank
    for source in sources(
        task, bank.variable(bank.entries(STRING, 0, DEAREST_ORIGINAL + 1))[:ORIGINALS_TRIED]
    ):
        yield bank.term(source.entry), list(map(text_of, source.lists))


def _literal(task: Task, text: str) -> Term | None:
    return task.write.literal(STRING, from_text(text), len(task.goal.values))


def padded(task: Task) -> Iterator[Term]:
    """The texts have runs of one character at an end, of several lengths. The width is a goal too."""
    for name, step in ("pad-left", 1), ("pad-right", -1):
        turned = [text_of(value)[::step] for value in task.goal.values]
        fillers = Counter(text[0] for text in turned if len(text) > 1 and _may_fill(text, step))
        for filler, _ in fillers.most_common(task.write.has(name)):
            bare = [text.lstrip(filler) or text[: filler == "0"] for text in turned]
            if len({len(text) - len(rest) for text, rest in zip(turned, bare, strict=True)}) > 1:
                yield from _padding(task, name, filler, tuple([from_text(rest[::step]) for rest in bare]))


def _padding(task: Task, name: str, filler: str, bare: Column) -> Iterator[Term]:
    widths = Goal(INT, tuple(map(len, as_lists(task.goal.values))))
    rows = [row for row, rest in enumerate(as_lists(bare)) if len(rest) < widths.values[row]]
    is_fixed = set(widths.select(rows).values) == {min(widths.values)}
    letter = task.write.literal(CHAR, ord(filler), len(bare))
    width = task.write.number(min(widths.values)) if is_fixed else task.solve(*widths, 0, PADDING_COST)
    if width and letter:
        cost = PADDING_COST + (LITERAL_COST * (len(rows) == 1) if is_fixed else width.cost)
        if term := task.solve(STRING, bare, 1 if filler in "0 " else 1 / 2, cost):
            yield task.write.call(name, width, letter, term)._replace(cost=cost + term.cost)


def _may_fill(text: str, step: int) -> bool:
    """Whether its first character might. A zero pads one number from the left, and not a series of them."""
    return not text[0].isalnum() or (text[0] == "0" and step > 0 and text.replace(".", "", 1).isalnum())


def delimited(task: Task) -> Iterator[Term]:
    """A part of a text, between what stands before it and after it."""
    wanted = list(map(text_of, task.goal.values))
    for term, texts in _originals(task):
        if all(part in text for part, text in zip(wanted, texts, strict=True)):
            yield from _cuts(task, term, texts, _separators(texts, wanted), MOST_CUTS)


def _separators(texts: Texts, wanted: Texts) -> list[str]:
    """The last tokens before the part and the first after it, if they are next to it in most rows."""
    seen: Counter[str] = Counter()
    for text, part in filter(all, zip(texts, wanted, strict=True)):
        before, _, after = map(TOKEN.findall, text.partition(part))
        seen.update(
            list(
                dict.fromkeys("".join(run) for count in (1, 2, 3) for run in (before[-count:], after[:count]))
            )
        )
    return [each for each, count in seen.items() if each and count > 1 and 2 * count >= len(texts)]


def _cuts(task: Task, term: Term, texts: Texts, separators: Sequence[str], most: int) -> Iterator[Term]:
    wanted, write = list(map(text_of, task.goal.values)), task.write
    for separator, name in product(separators, filter(write.has, _PIECES)):
        rows, place = [text.split(separator) for text in texts], _PIECES[name]
        if all(len(row) > place and part in row[place] for part, row in zip(wanted, rows, strict=True)):
            pieces, literal = [row[place] for row in rows], _literal(task, separator)
            if literal and pieces != texts:
                cut = write.call(name, write.call("split", literal, term))._replace(
                    cost=term.cost + CUT_COST + (place > 0)
                )
                if pieces == wanted:
                    yield cut
                elif most > 1:
                    yield from _cuts(task, cut, pieces, separators, most - 1)


def replaced(task: Task) -> Iterator[Term]:
    """Each replacement is the one that brings the counts of the characters nearest to those wanted."""
    wanted = list(map(text_of, task.goal.values))
    for term, texts in _originals(task):
        pairs = _differences(texts, wanted)
        for _ in range(min(MOST_REPLACEMENTS, len(pairs))):
            trials = {pair: [text.replace(*pair) for text in texts] for pair in pairs}
            best = min(pairs, key=lambda pair: (_gap(trials[pair], wanted), trials[pair] != wanted))
            old, new = (_literal(task, each) for each in best)
            if not old or not new or _gap(trials[best], wanted) >= _gap(texts, wanted):
                break
            term, texts = task.write.call("replace", old, new, term), trials[best]
            if texts == wanted:
                yield term
                return


def _gap(texts: Texts, wanted: Texts) -> int:
    counts = ((Counter(a), Counter(b)) for a, b in zip(texts, wanted, strict=True) if a != b)
    return sum((a - b).total() + (b - a).total() for a, b in counts)


def _differences(texts: Texts, wanted: Texts) -> list[tuple[str, str]]:
    """Pieces that recur with the same piece in their place, if the texts are alike."""
    rows = [pair for pair in zip(texts, wanted, strict=True) if 0 < len(pair[0]) <= LONGEST_ALIGNED][
        :ROWS_ALIGNED
    ]
    if _gap([a for a, _ in rows], [b for _, b in rows]) > LEAST_LIKENESS * sum(
        len(a) + len(b) for a, b in rows
    ):
        return []
    found: Counter[tuple[str, str]] = Counter()
    for old, new in (map(TOKEN.findall, row) for row in rows):
        for kind, first, end, new_first, new_end in SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes():
            if kind != "equal":
                kept = "".join(old[first - 1 : first]) if kind == "insert" else ""
                found.update(
                    _narrowed(kept + "".join(old[first:end]), kept + "".join(new[new_first:new_end]))
                )
    return [pair for pair, count in found.most_common(REPLACEMENTS_WEIGHED) if pair[0] and count > 1]


def _narrowed(old: str, new: str) -> list[tuple[str, str]]:
    """The pair, and the same without what the two start and end with, or all but a character of that."""
    start = shared_start([old, new])
    end = shared_start([old[start:][::-1], new[start:][::-1]])
    margins = (0, 0), (start, end), (max(start - 1, 0), end), (start, max(end - 1, 0))
    return list(dict.fromkeys((old[a : len(old) - b], new[a : len(new) - b]) for a, b in margins))
