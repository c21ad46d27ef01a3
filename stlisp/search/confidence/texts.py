"""Makes a text like some others from their words, numbers and separators, so that a person can read it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from random import Random

from stlisp.machine.dates import DAYS, MONTHS

LONGEST_TEXT, SHORTEST_FREE_WORD = 120, 3
SPLICED, CHANGED = 0.35, 0.6  # the chance that two texts are joined, and that a token is replaced

_TOKEN = re.compile(r"[0-9]{1,15}|[^\W\d_]+|.", re.DOTALL)
_STUTTER = re.compile(r"\b(\w+) \1\b")
_WORDS = "go up cat sun tree moon apple level orange banana morning elephant".split()  # noqa: SIM905
_NAMES = "Jo Al Ann Max Anna Ivan Maria Oscar Thomas Jessica Alexander".split()  # noqa: SIM905
_CALENDAR = [[name[:length] for name in names] for names in (MONTHS, DAYS) for length in (3, None)]

Tokens = tuple[str, ...]


@lru_cache(maxsize=256)
def _tokens(text: str) -> Tokens:
    return tuple(_TOKEN.findall(text[:LONGEST_TEXT]))


def _kind(token: str) -> str:
    if token.isascii() and token.isdigit():
        return "0"
    if not token.isalpha():
        return token
    return "a" if token.islower() else "AA" if token.isupper() else "Aa"


@lru_cache(maxsize=256)
def shape(text: str) -> Tokens:
    """Gives the kinds of a text's tokens: `shape("Jo 12")` is `("Aa", " ", "0")`."""
    return tuple(map(_kind, _tokens(text)))


def text_like(seen: Sequence[str], chance: Random, boldness: float = 0) -> str:
    """Varies one text's tokens, and may splice it with another, keeping each sign that all have as often."""
    tokens, is_fixed = _varied(chance.choice(seen), seen, chance, boldness), len(set(map(shape, seen))) == 1
    if chance.random() < (1 / (len(seen) + 2) if is_fixed else SPLICED):
        signs = [each for each in tokens if not each.isalnum() and each != " "]
        steady = [each for each in signs if len({text.count(each) for text in seen}) == 1]
        splices = _splices(tokens, _varied(chance.choice(seen), seen, chance, boldness))
        sound = [new for new in splices if all(new.count(each) == tokens.count(each) for each in steady)]
        tokens = chance.choice([new for new in sound if not _STUTTER.search("".join(new))] or [tokens])
    return "".join(tokens)


def _splices(first: Tokens, second: Tokens) -> Iterator[Tokens]:
    """Joins the start of one text to the end of another, so that a field comes or goes."""
    ends, starts = (["", *map(_kind, each), ""] for each in (first, second))
    for end, start in product(range(1, len(first)), range(1, len(second))):
        is_separator = not second[start].isalnum()
        if (
            is_separator
            and end != start
            and ends[end] == starts[start]
            and ends[end + 1] == starts[start + 1]
        ):
            yield *first[:end], *second[start:]
    for start in range(1, len(second)):
        if second[start] == " " and starts[start] == starts[start + 2] == ends[-2]:
            yield *first, *second[start:]


def _varied(text: str, seen: Sequence[str], chance: Random, boldness: float) -> Tokens:
    """Replaces tokens by their peers: those at the same place in texts of this shape, or at a like place."""
    kinds, made = shape(text), list(_tokens(text))
    alike = [_tokens(each) for each in seen if shape(each) == kinds]
    is_prose = all(each.replace(" ", "").isalpha() for each in seen if each)
    for place, kind in enumerate(kinds):
        if kind in ("0", "a", "Aa", "AA") and chance.random() < (CHANGED if len(kinds) > 1 else 1):
            peers = [each[place] for each in alike] if len(alike) > 1 else _peers(text, place, seen)
            is_bold = chance.random() < boldness
            if kind == "0":
                made[place] = _number_like(peers, chance, is_bold)
            else:
                is_free = (is_prose and len(set(peers)) == len(peers) and chance.random() < 0.5) or is_bold
                made[place] = _word_like(peers, kind, chance, is_free)
    return tuple(made)


def _peers(text: str, place: int, seen: Sequence[str]) -> list[str]:
    """Finds the tokens that stand between the same kinds of token as this one does."""
    wanted = ("", *shape(text), "")[place : place + 3]
    return [
        token
        for each in seen
        for at, token in enumerate(_tokens(each))
        if ("", *shape(each), "")[at : at + 3] == wanted
    ]


def _number_like(peers: Sequence[str], chance: Random, is_bold: bool) -> str:
    """Stays below the largest of the peers, past which a month or a minute may make no sense."""
    numbers, widths = list(map(int, peers)), set(map(len, peers))
    has_zeros = any(each[0] == "0" != each for each in peers)
    if is_bold and max(widths) <= 3:
        return str(chance.randint(min(1, *numbers), max(*numbers, 9))).zfill(min(widths) * has_zeros)
    low, high = sorted([chance.choice(numbers), chance.choice((min(numbers), max(numbers)))])
    return str(chance.randint(low, high)).zfill(min(widths) * (has_zeros or len(widths) == 1))


def _word_like(peers: Sequence[str], kind: str, chance: Random, is_free: bool) -> str:
    """A month or a weekday gives way to another. Abbreviations and short words, which may be units, stay."""
    calendar = next((names for names in _CALENDAR if set(peers) <= set(names)), None)
    if calendar is None and (not is_free or kind == "AA" or max(map(len, peers)) < SHORTEST_FREE_WORD):
        return chance.choice(peers)
    return chance.choice(calendar or (_WORDS if kind == "a" else _NAMES))
