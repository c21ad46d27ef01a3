"""Breaks and indents lines, in the one style of `source`, `fmt` and the REPL.

A group that fits stays on its line. One that does not is broken by the style of its head. One that its author
has already broken keeps those breaks. Indentation follows from the breaks alone, so laying out a result
again changes nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from stlisp.syntax.datum import Datum, Form, Symbol

WIDTH = 100

# The forms that have a body, and how many items come between the head and the body.
Headers: TypeAlias = Mapping[str, int]
_TESTING_FORMS = ("test", "for-all")
HEADER_LENGTH = {
    **dict.fromkeys(("do", "cond"), 0),
    **dict.fromkeys(("define", "define-macro", "define-record", "define-type", "evolve", "lambda"), 1),
    **dict.fromkeys(("dotimes", "for", "let", "locals", "match", "try", "when", "while"), 1),
    **dict.fromkeys(("with-dim", "with-steps", *_TESTING_FORMS), 1),
}
_STAYS_ON_THE_LINE = ("->", "=>", ":where", "...")
_WORTH_A_LINE = 12  # the columns that moving a group to the next line must gain


@dataclass(slots=True)
class Node:
    """A node is an atom, a comment, or a group whose `text` is its two brackets."""

    text: str
    items: list["Node"] | None = None
    newlines: int = 0  # how many the author put before it
    is_comment: bool = False
    width: int | None = field(init=False)  # on one line, if it may stand on one

    def __post_init__(self) -> None:
        if self.items is None:
            self.width = None if self.is_comment or "\n" in self.text else len(self.text)
        elif any(item.width is None or item.newlines for item in self.items):
            self.width = None
        else:
            self.width = sum(item.width or 0 for item in self.items) + max(len(self.items) + 1, 2)

    @property
    def head(self) -> str | None:
        """Gives the atom that a form starts with."""
        first = self.items[0] if self.items and self.text == "()" else None
        return first.text if first and first.items is None and not first.is_comment else None


def one_line(node: Node) -> str:
    if node.items is None:
        return node.text
    return node.text[0] + " ".join([one_line(item) for item in node.items]) + node.text[1]


def headers_with(data: Iterable[Datum]) -> Headers:
    """Gives the header lengths of the standard forms, and of these forms' macros that end in a body."""
    headers = dict(HEADER_LENGTH)
    for datum in data:
        match datum:
            case Form([Symbol("define-macro"), Form([Symbol(name), *header, Symbol(), Symbol("...")]), *_]):
                headers[name] = len(header)
            case Form(
                [Symbol("define" | "define-macro" | "evolve"), Form([Symbol(name), *_]) | Symbol(name), *_]
            ):
                if name in _TESTING_FORMS:  # plain words, which a program may well take for its own
                    headers.pop(name, None)
    return headers


def indentation(opener: int, head: str | None, argument: int | None, headers: Headers = HEADER_LENGTH) -> int:
    """Gives a new line's column, from those of the opener and of a first argument on the head's line."""
    if head is None:
        return opener + 1
    if argument is None or headers.get(head, 0) > 0:
        return opener + 2
    return argument


def lay_out(node: Node, width: int, headers: Headers) -> str:
    page = _Page(width, headers)
    page.write(node, 0)
    return "".join(page.parts)


class _Page:
    def __init__(self, width: int, headers: Headers) -> None:
        self.width, self.headers = width, headers
        self.parts: list[str] = []
        self.column = 0

    def write(self, node: Node, closers: int) -> None:
        """Lays out a node. `closers` is the number of brackets that will follow on its last line."""
        if not node.items or self._fits(node, self.column, closers):
            self._emit(one_line(node))
            return
        opener, argument = self.column, None
        breaks = [item.newlines for item in node.items] if node.width is None else self._style(node)
        self._emit(node.text[0])
        for index, item in enumerate(node.items):
            after = closers + 1 if index == len(node.items) - 1 else 0
            indent = indentation(opener, node.head, argument, self.headers)
            if index > 0:
                newlines = breaks[index] or int(self._wraps(node.items[index - 1], item, indent, after))
                self._separate(newlines, indent)
                if index == 1 and not newlines and not item.is_comment:
                    argument = self.column
            self.write(item, after)
        if node.items[-1].is_comment:
            self._separate(1, indentation(opener, node.head, argument, self.headers))
        self._emit(node.text[1])

    def _fits(self, node: Node, column: int, closers: int) -> bool:
        return node.width is not None and column + node.width + closers <= self.width

    def _wraps(self, previous: Node, item: Node, indent: int, closers: int) -> bool:
        """Tells whether an item that is too long for this line would fit on the next."""
        if item.items and (_is_option(previous) or self.column - indent < _WORTH_A_LINE):
            return False
        return not self._fits(item, self.column + 1, closers) and self._fits(item, indent, closers)

    def _style(self, node: Node) -> list[int]:
        """Counts the newlines before each item of a group that is too long for one line."""
        items = node.items or []
        if node.head not in self.headers and all(item.items is None for item in items):
            return [0] * len(items)
        kept = 0
        if node.head is not None:
            room_to_align = self.column + len(node.head) < self.width // 2
            kept = self.headers.get(node.head, int(room_to_align))
        return [int(index > kept and not _joins(items[index - 1], item)) for index, item in enumerate(items)]

    def _separate(self, newlines: int, indent: int) -> None:
        self._emit("\n" * newlines + " " * indent if newlines else " ")

    def _emit(self, text: str) -> None:
        self.parts.append(text)
        last_line = text.rfind("\n")
        self.column = self.column + len(text) if last_line < 0 else len(text) - last_line - 1


def _is_option(node: Node) -> bool:
    return node.text.startswith(":")


def _joins(previous: Node, item: Node) -> bool:
    return item.text in _STAYS_ON_THE_LINE or previous.text in ("->", "=>") or _is_option(previous)
