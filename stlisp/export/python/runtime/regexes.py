"""Holds the translation of RE2's regular expressions for `re`."""

import re
import sys
import unicodedata
from functools import cache

from stlisp.export.python.runtime.errors import Failure
from stlisp.export.python.runtime.text import excerpt, show_text

CHARACTER_CLASSES = {
    "d": "[0-9]",
    "s": r"[\t\n\f\r ]",
    "w": "[0-9A-Za-z_]",
    "alnum": "[0-9A-Za-z]",
    "alpha": "[A-Za-z]",
    "ascii": r"[\0-\x7f]",
    "blank": r"[\t ]",
    "cntrl": r"[\0-\x1f\x7f]",
    "digit": "[0-9]",
    "graph": "[!-~]",
    "lower": "[a-z]",
    "print": "[ -~]",
    "punct": r"[!-/:-@\[-`{-~]",
    "space": r"[\t-\r ]",
    "upper": "[A-Z]",
    "word": "[0-9A-Za-z_]",
    "xdigit": "[0-9A-Fa-f]",
}


@cache
def class_ranges(name: str, is_negated: bool) -> str:
    """Writes a class of characters, or a Unicode category, for use in brackets."""
    if name in CHARACTER_CLASSES:
        members = [bool(re.match(CHARACTER_CLASSES[name], chr(code))) for code in range(128)]
    elif re.fullmatch("[CLMNPSZ][a-z]?", name):
        categories = (unicodedata.category(chr(code)) for code in range(sys.maxunicode))
        members = [category.startswith(name) and category != "Cn" for category in categories]
    else:
        raise re.error(f"Python has no class {name}")
    flags = bytes(is_member != is_negated for is_member in [*members, False])
    runs = (run.span() for run in re.finditer(b"\1+", flags))
    return "".join(
        f"\\U{low:08x}-\\U{sys.maxunicode if end == len(flags) else end - 1:08x}" for low, end in runs
    )


def regex_token(token: str, is_in_brackets: bool) -> str:
    if named := re.fullmatch(r"\\([dsw])|\\p\{?(\^?)(\w+)\}?|\[:(\^?)(\w+):\]", token, re.IGNORECASE):
        name = named[3] or named[5] or named[1].lower()
        ranges = class_ranges(name, token[1].isupper() != bool(named[2] or named[4]))
        return ranges if is_in_brackets else f"[{ranges}]"
    if token.startswith("\\x{"):
        return re.escape(chr(int(token[3:-1], 16)))
    if is_in_brackets:
        return re.escape(token) if token in "[&|~" else token
    if token.startswith("\\Q"):
        return re.escape(token[2:].removesuffix("\\E"))
    if re.fullmatch(r"\(\?<?[=!]|\\[1-9Z]", token):
        raise re.error(f"{token} is not supported")
    spellings = {"\\b": r"(?a:\b)", "\\B": r"(?a:(?!\b))", "\\z": r"\Z", "(?<": "(?P<", "{,": r"\{,"}
    return spellings.get(token, token)


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern that is written for RE2."""
    escape = r"\\[pPx]\{[^}]*\}|\\[pP].|\\."
    inner = re.compile(rf"\[:\^?\w+:\]|{escape}|.", re.DOTALL)
    outer = rf"(\[\^?)(\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*)\]|\\Q.*?(?:\\E|\Z)|{escape}|\(\?<?[=!]|\(\?<|\{{,|."
    is_multiline = re.search(r"\(\?[is]*m", pattern)

    def translated(match: re.Match[str]) -> str:
        if match[1]:
            return match[1] + inner.sub(lambda token: regex_token(token[0], True), match[2]) + "]"
        return r"\Z" if match[0] == "$" and not is_multiline else regex_token(match[0], False)

    try:
        return re.compile(re.sub(outer, translated, pattern, flags=re.DOTALL))
    except (re.error, ValueError, OverflowError) as error:
        raise Failure(f"{excerpt(pattern)} is not a regular expression: {error}") from None


def regex_matches(pattern: str, s: str) -> list[re.Match[str]]:
    """Finds the matches from the left. After an empty one, it moves on."""
    compiled, at = regex(pattern), 0
    found = []
    while at <= len(s) and (match := compiled.search(s, at)):
        found.append(match)
        at = match.end() if match[0] else match.end() + 1
    return found


def regex_split(pattern: str, s: str) -> list[str]:
    edges = [0, *(edge for match in regex_matches(pattern, s) for edge in match.span()), len(s)]
    return [s[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def regex_replace(pattern: str, replacement: str, s: str) -> str:
    compiled = regex(pattern)
    numbers = {str(number): number for number in range(compiled.groups + 1)}
    groups = {f"g<{name}>": number for name, number in {**numbers, **compiled.groupindex}.items()} | numbers
    pieces = re.split(r"\\(g<\w+>|.?)", replacement, flags=re.DOTALL)
    for reference in pieces[1::2]:
        if reference != "\\" and reference not in groups:
            written = show_text("\\" + reference)
            raise Failure(f"{written} in the replacement is no group of {show_text(pattern)}")
    text, end = [], 0
    for match in regex_matches(pattern, s):
        text.append(s[end : match.start()])
        text += [(match[groups[p]] or "") if i % 2 and p != "\\" else p for i, p in enumerate(pieces)]
        end = match.end()
    return "".join([*text, s[end:]])
