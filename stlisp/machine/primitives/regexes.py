"""Runs regular expressions with RE2, whose search takes linear time. It is imported on first use."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from stlisp.limits import LONGEST_LIST
from stlisp.machine.declaration import host_primitive
from stlisp.machine.host import Host, Site
from stlisp.machine.storage import RaisedError, failure
from stlisp.machine.values import Data
from stlisp.syntax.printer import literal_text
from stlisp.types.terms import OPTION

Match: TypeAlias = Any

_NONE, _SOME = OPTION.variants
_ARGUMENTS = "(pattern String) (s String)"
_REFERENCE = re.compile(r"\\(g<\w+>|.?)", re.DOTALL)
_LOOKS_AROUND_OR_BACK = re.compile(r": (?:\(\?<?[=!]|\\[1-9])")
_LONGEST_QUOTE = 60


def _quoted(text: str) -> str:
    return literal_text(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


@lru_cache(maxsize=32)  # each may grow to 8 MB
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[: 2 * _LONGEST_QUOTE]
        advice = "; RE2 has no lookaround or backreferences" if _LOOKS_AROUND_OR_BACK.search(cause) else ""
        raise failure(f"{_quoted(pattern)} is not a regular expression: {cause}{advice}") from None


def _matches(pattern: str, s: str) -> Iterator[Match]:
    previous = None
    try:
        for match in _compiled(pattern).finditer(s):
            if (
                match.span() != previous
            ):  # the library gives an empty match twice if it skipped text to find it
                yield match
            previous = match.span()
    except UnicodeEncodeError:
        raise failure("a regular expression cannot be used on text that is not valid Unicode") from None


def _groups(match: Match) -> list[str]:
    return list(match.groups(""))


@host_primitive("regex-match?", f"{_ARGUMENTS} -> Bool")
def has_match(runtime: Host, site: Site, pattern: str, s: str) -> bool:
    r"""Whether the pattern matches somewhere. To test the whole text, put it between `^` and `$`.

    (regex-match? "^[A-Z]\\d+$" "B52") => true
    """
    return next(_matches(pattern, s), None) is not None


@host_primitive("regex-find", f"{_ARGUMENTS} -> (Option String)")
def find(runtime: Host, site: Site, pattern: str, s: str) -> Data:
    r"""The first match.

    (regex-find "\\d+" "rooms 12 and 7") => (Some "12")
    """
    return next((Data(_SOME, (match.group(),)) for match in _matches(pattern, s)), Data(_NONE))


@host_primitive("regex-find-all", f"{_ARGUMENTS} -> (List String)")
def find_all(runtime: Host, site: Site, pattern: str, s: str) -> list[str]:
    r"""The matches that do not overlap, from the left.

    (regex-find-all "\\d+" "rooms 12 and 7") => ["12" "7"]
    """
    return [match.group() for match in _matches(pattern, s)]


@host_primitive("regex-groups", f"{_ARGUMENTS} -> (Option (List String))")
def groups(runtime: Host, site: Site, pattern: str, s: str) -> Data:
    r"""The groups of the first match. One that took no part is `""`.

    (regex-groups "(\\w+)@(\\w+)" "to ann@home") => (Some ["ann" "home"])
    """
    return next((Data(_SOME, (_groups(match),)) for match in _matches(pattern, s)), Data(_NONE))


@host_primitive("regex-groups-all", f"{_ARGUMENTS} -> (List (List String))")
def groups_all(runtime: Host, site: Site, pattern: str, s: str) -> list[list[str]]:
    r"""The groups of each match.

    (regex-groups-all "(\\w)=(\\d)" "a=1 b=2") => [["a" "1"] ["b" "2"]]
    """
    return list(map(_groups, _matches(pattern, s)))


@host_primitive("regex-split", f"{_ARGUMENTS} -> (List String)")
def split(runtime: Host, site: Site, pattern: str, s: str) -> list[str]:
    r"""The parts between matches, empty ones too.

    (regex-split "[,;] *" "a, b;c") => ["a" "b" "c"]
    """
    edges = [0, *(edge for match in _matches(pattern, s) for edge in match.span()), len(s)]
    return [s[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


@host_primitive("regex-replace", "(pattern String) (replacement String) (s String) -> String")
def replace(runtime: Host, site: Site, pattern: str, replacement: str, s: str) -> str:
    r"""With `replacement` for every match. In it, `\\1` or `\\g<name>` is a group, and `\\0` the match.

    (regex-replace "(\\w+), (\\w+)" "\\2 \\1" "Lee, Ann") => "Ann Lee"
    """
    pieces, size, end = [], 0, 0
    for match in _matches(pattern, s):
        parts = (
            match[part] or "" if isinstance(part, int) else part for part in _template(pattern, replacement)
        )
        for piece in s[end : match.start()], *parts:
            pieces.append(piece)
            size += len(piece)
        if size > LONGEST_LIST:
            raise RaisedError("Too-Much-Memory")
        end = match.end()
    _template(pattern, replacement)  # a bad one is an error even if nothing matched
    return "".join([*pieces, s[end:]])


@lru_cache
def _template(pattern: str, replacement: str) -> list[str | int]:
    """Splits a replacement into texts and groups' numbers. The library's own reading garbles accents."""
    pieces = _REFERENCE.split(replacement)
    return [
        _referred(pattern, piece) if index % 2 else piece
        for index, piece in enumerate(pieces)
        if index % 2 or piece
    ]


def _referred(pattern: str, reference: str) -> str | int:
    if reference == "\\":
        return reference
    regex = _compiled(pattern)
    numbers: dict[str, int] = {str(number): number for number in range(regex.groups + 1)} | regex.groupindex
    name = reference.removeprefix("g<").removesuffix(">")
    if name not in numbers or (name == reference and not name.isdigit()):
        written = _quoted("\\" + reference)
        raise failure(f"{written} in the replacement is no group of {_quoted(pattern)}")
    return numbers[name]


@host_primitive("regex-escape", "(s String) -> String")
def escape(runtime: Host, site: Site, s: str) -> str:
    r"""A pattern that matches just this text.

    (regex-escape "1.5+") => "1\\.5\\+"
    """
    return re.escape(s)
