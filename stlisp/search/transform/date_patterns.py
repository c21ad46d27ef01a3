"""Finds the patterns by which a text may be a date or a time, as `%d/%m/%Y` and `%m/%d/%Y` for 03/04/2021."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stlisp.machine.dates import DAYS, MONTHS

MOST_TOKENS, MOST_OTHER_WORDS = 24, 2

_TOKEN = re.compile(
    r"(?:(?<=:\d\d)|(?<=\.\d{3})|(?<=\.\d{6}))\s?[+-]\d\d:?\d\d$|\d{1,2}(?:st|nd|rd|th)\b|[0-9]+|[^\W\d_]+|\s+|.",
    re.DOTALL | re.IGNORECASE,
)
_RANGE_MARK = re.compile(r" [-/] | to |\u2013|(?<=:\d\d)-|(?<=[ap]m)-", re.IGNORECASE)
_RANGES = {"d": (1, 31), "m": (1, 12), "y": (0, 99), "H": (0, 23), "M": (0, 59), "S": (0, 59)}
_RANGES |= {"Y": (1000, 2999), "j": (1, 366), "q": (1, 4), "V": (1, 53)}
_WIDTHS = {"Y": 4, "j": 3, "q": 1}
_AFTER_LETTER = {"q": ["q"], "w": ["V"]}
_JOINING = "t", "z", "q", "w", "h", "at", "of", "utc", "gmt"
_PACKED = "Ymd dmY mdY ymd dmy mdy Ym HM HMS YmdHM YmdHMS".split()  # noqa: SIM905
_DATE, _TIME = "(ymd|dmy|mdy|ym|my|md|dm|m|yq|qy|yj|yV|Vy)", "(HM(Sf?)?p?|Hp)z?"
_LAYOUT = re.compile(f"a?{_DATE}?a?({_TIME})?|{_TIME}a?{_DATE}|a?md{_TIME}y")
_PREFIXES = re.compile("a?(y(md?|q|j|V)?|d(my?)?|m(dy?|y)?|qy?|Vy?)?a?(H(M(Sf?)?)?p?z?)?a?[ymd]{0,3}")


Fields = dict[str, int]  # by the letters of directives, with the hour of 24


class Reading(NamedTuple):
    pattern: str
    fields: Fields
    is_plain: bool  # whether a person would take the text for a date at sight
    other_words: int  # that are no part of a date


class _Role(NamedTuple):
    directives: str
    fields: tuple[tuple[str, int], ...] = ()


def _width(letter: str) -> int:
    return _WIDTHS.get(letter, 2)


def _numbers(letters: str, digits: str) -> Iterator[_Role]:
    """Reads digits as these fields, of which a lone one, or an hour, may lack its leading zero."""
    width = sum(map(_width, letters))
    if len(digits) == width - 1 and (letters in ("d", "m") or letters[0] in "HV"):
        digits = f"0{digits}"
    if len(digits) == width:
        fields, rest = [], digits
        for letter in letters:
            fields.append((letter, int(rest[: _width(letter)])))
            rest = rest[_width(letter) :]
        if all(_RANGES[letter][0] <= number <= _RANGES[letter][1] for letter, number in fields):
            yield _Role("".join(f"%{letter}" for letter in letters), tuple(fields))


def _roles(token: str, before: str, after: str) -> Iterator[_Role]:
    """`before` and `after` are the neighbouring tokens."""
    word = token.lower()
    if token.isascii() and token.isdigit():
        free = [*("HMSY" if after == ":" else "dmyYjHMS"), *_PACKED]
        for letters in _AFTER_LETTER.get(before.lower(), free):
            yield from _numbers(letters, token)
        if before in (".", ","):
            yield _Role("%f", (("f", int(token[:6].ljust(6, "0"))),))
    elif token[0].isdigit() and token.isascii():
        yield _Role("%o", (("d", int(token[:-2])),))
    elif token[-1].isdigit():
        yield _Role(" %z" if token[0].isspace() else "%z", (("z", 0),))
    elif word in ("am", "pm"):
        yield _Role("%p", (("p", word == "pm"),))
    else:
        for names, letter, short, long in ((MONTHS, "m", "%b", "%B"), (DAYS, "a", "%a", "%A")):
            for number, name in enumerate(names, 1):
                if len(word) > 2 and name.lower().startswith(word):
                    yield _Role(long if len(word) > 4 else short, ((letter, number),))
                    return
        yield _Role(" " if token.isspace() else token.replace("%", "%%"))


def _assignments(roles: Sequence[list[_Role]], chosen: list[_Role], layout: str) -> Iterator[list[_Role]]:
    if len(chosen) == len(roles):
        yield from [chosen] if layout and _LAYOUT.fullmatch(layout) else []
        return
    for role in roles[len(chosen)]:
        longer = layout + "".join(letter.replace("Y", "y") for letter, _ in role.fields)
        if len(set(longer)) == len(longer) and _PREFIXES.fullmatch(longer):
            yield from _assignments(roles, [*chosen, role], longer)


def _reading(roles: list[_Role]) -> Reading | None:
    pattern = "".join(role.directives for role in roles)
    fields = {letter: number for role in roles for letter, number in role.fields}
    has_name = bool(re.search("%[aAbBp]", pattern))
    # A colon is next to a time, and only a colon or a point parts its fields.
    if re.search(r"%[dmyY]:%[dmyY]|%H(?![:.h]?%M| ?%p)|%M(?![:.]?%S)[^%]*%S|:%[dmy]", pattern):
        return None
    if fields.keys() & set("dmyY") == {"m"} and not re.search("%[bB]", pattern):
        return None
    day = fields.keys() & set("dmyY")
    if ("z" in fields and fields.keys().isdisjoint("dS")) or ("%H%M" in pattern and len(day) in (1, 2)):
        return None
    if "p" in fields:
        if not 1 <= fields["H"] <= 12:
            return None
        pattern, fields["H"] = pattern.replace("%H", "%I"), fields["H"] % 12 + 12 * fields["p"]
    others = sum(role.directives.isalpha() and role.directives.lower() not in _JOINING for role in roles)
    is_whole = fields.keys() >= {"d", "m"} and ("Y" in fields or bool(re.search(r"[/-]%y|%y[/-]", pattern)))
    return Reading(pattern, fields, has_name or is_whole or ":%M" in pattern, others)


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


@lru_cache(maxsize=4096)
def readings(text: str) -> list[Reading]:
    tokens = tokens_of(text.strip())
    if len(tokens) > MOST_TOKENS:
        return []
    neighbours = zip(tokens, ["", *tokens], [*tokens[1:], ""], strict=False)
    roles = [list(_roles(*each)) for each in neighbours]
    others = sum(token.isalpha() and not each[0].fields for token, each in zip(tokens, roles, strict=True))
    return (
        list(filter(None, map(_reading, _assignments(roles, [], "")))) if others <= MOST_OTHER_WORDS else []
    )


def is_plain(value: object) -> bool:
    return isinstance(value, str) and any(each.is_plain for each in readings(value))


def sightings(text: str) -> Iterator[Fields]:
    """Gives the fields of the longest stretches of a text that may be a date, a time or a year."""
    for side in _RANGE_MARK.split(text):
        yield from _sighted(tokens_of(side)[: 2 * MOST_TOKENS])


def _sighted(tokens: list[str]) -> Iterator[Fields]:
    ends = [place for place, token in enumerate(tokens) if token[-1].isalnum()]
    covered = -1
    for start in ends:
        if start > covered and tokens[start].isdecimal():
            yield from (dict(role.fields) for role in _numbers("Y", tokens[start]))
        for end in (end for end in reversed(ends) if max(start, covered + 1) <= end < start + MOST_TOKENS):
            found = [each for each in readings("".join(tokens[start : end + 1])) if not each.other_words]
            yield from (each.fields for each in found)
            if any(each.is_plain for each in found):
                covered = end
                break
