"""Reads atoms from their tokens, and writes values back as text.

`literal_text(value)` always reads back as `value`.
"""

import math
import re

from stlisp.diagnostics import Error, Span, Stage, UnfinishedError
from stlisp.limits import LARGEST_INT, SMALLEST_INT
from stlisp.syntax.datum import Char, Literal, Symbol

_NAMED_CHARS = {"space": " ", "newline": "\n", "tab": "\t", "return": "\r", "nul": "\0"}
_CHAR_NAMES = {char: name for name, char in _NAMED_CHARS.items()}
_ESCAPES = {"\\": "\\", "n": "\n", "t": "\t", "r": "\r", "0": "\0", '"': '"'}  # the backslash must be first
_CODE_POINT = re.compile(r"u\{(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}")
_ESCAPE = re.compile(r"\\(u\{\w*\}|.)", re.DOTALL)

# What people type from habit in other languages: a pattern for the word, the cause, and the cure.
_MISTAKES = (
    (r".*,.*", "unexpected comma", "items are separated by spaces, as in [1 2 3]; a decimal is 1.5"),
    (r"[+-]?\.?[0-9].*", "bad number", "numbers look like 42, -1.5 or 2e6; a name starts otherwise"),
    (r"['`].*", "stlisp has no quoting", 'a list is [1 2 3], a string is "text", a character is #\\a'),
    (r".*[\u2018\u2019\u201c\u201d].*", "curly quotation mark", 'a string goes in plain quotes: "text"'),
    (r".*[{}].*", "unexpected brace", "forms go in ( ) and lists in [ ]"),
    (r"#\\", "a character is missing after #\\", "a space is written #\\space"),
    (r"#[tf]", "unknown syntax", "the truth values are true and false"),
    (r"#.*", "unknown syntax", "a comment starts with ; and a character with #\\"),
    (r".*\\.*", "unexpected backslash", "a character is written #\\a"),
    (r".*", "invisible character", "delete this word and type it again"),
)


def read_atom(kind: str, text: str, span: Span) -> Symbol | Literal:
    """Reads the datum for a token whose terminal in the grammar is `kind`."""
    match kind:
        case "SYMBOL":
            return Symbol(text, span)
        case "INT":
            return Literal(_read_int(span), span)
        case "FLOAT":
            return Literal(_read_float(span), span)
        case "BOOL":
            return Literal(text == "true", span)
        case "CHAR":
            return Literal(_read_char(span), span)
        case "STRING":
            return Literal(_read_string(span), span)
        case "UNCLOSED_STRING":
            raise UnfinishedError.at(Stage.SYNTAX, "this string is never closed", span.part(0, 1))
    raise _explain_mistake(span)


def _explain_mistake(span: Span) -> Error:
    message, hint = next(wording for pattern, *wording in _MISTAKES if re.fullmatch(pattern, span.text))
    return Error.at(Stage.SYNTAX, message, span, hint)


def _read_int(span: Span) -> int:
    digits = span.text.lstrip("+-0") or "0"
    if len(digits) <= len(str(LARGEST_INT)):
        value = -int(digits) if span.text.startswith("-") else int(digits)
        if SMALLEST_INT <= value <= LARGEST_INT:
            return value
    hint = f"an Int lies between {SMALLEST_INT} and {LARGEST_INT}; add .0 for a Float"
    raise Error.at(Stage.SYNTAX, "this number is too large for an Int", span, hint)


def _read_float(span: Span) -> float:
    if span.text.endswith(("inf.0", "nan.0")):
        return math.nan if "nan" in span.text else float(span.text.removesuffix(".0"))
    value = float(span.text)
    if math.isinf(value):
        raise Error.at(Stage.SYNTAX, "this number is too large for a Float", span, "infinity is +inf.0")
    return value


def _code_point(spelling: str) -> str | None:
    found = _CODE_POINT.fullmatch(spelling)
    return chr(int(found[1], 16)) if found else None


def _read_char(span: Span) -> Char:
    spelling = span.text.removeprefix("#\\")
    char = spelling if len(spelling) == 1 else _NAMED_CHARS.get(spelling) or _code_point(spelling)
    if char is None:
        names = ", ".join("#\\" + name for name in _NAMED_CHARS)
        hint = f"write one character, as in #\\a, a code point, as in #\\u{{e9}}, or one of {names}"
        raise Error.at(Stage.SYNTAX, "unknown character", span, hint)
    return Char(char)


def _read_string(span: Span) -> str:
    def unescape(escape: re.Match[str]) -> str:
        char = _ESCAPES.get(escape[1]) or _code_point(escape[1])
        if char is None:
            hint = 'the escapes are \\n \\t \\r \\0 \\" \\u{e9}, and \\\\ for a backslash'
            raise Error.at(Stage.SYNTAX, "unknown escape in a string", span.part(*escape.span()), hint)
        return char

    return _ESCAPE.sub(unescape, span.text)[1:-1]


def literal_text(value: bool | int | float | Char | str) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case Char():
            return "#\\" + (_CHAR_NAMES.get(value) or (value if value.isprintable() else _spell_out(value)))
        case str():
            return f'"{_escaped(value)}"'
        case float() if math.isnan(value):
            return "+nan.0"
        case float() if math.isinf(value):
            return f"{value:+}.0"
    return str(value)


def _spell_out(char: str) -> str:
    return f"u{{{ord(char):x}}}"


def _escaped(text: str) -> str:
    for letter, char in _ESCAPES.items():
        text = text.replace(char, "\\" + letter)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "\\" + _spell_out(char) for char in text)
