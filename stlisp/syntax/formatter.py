"""Formats source in the printer's layout, and keeps the author's comments, spellings and line breaks."""

from stlisp.diagnostics import Source
from stlisp.syntax.layout import WIDTH, Node, headers_with, lay_out
from stlisp.syntax.reader import CLOSER_OF, CLOSERS, read, tokens

_MOST_NEWLINES = 2


def format_source(source: Source, width: int = WIDTH) -> str:
    """Gives the formatted text, or raises a syntax error."""
    headers = headers_with(read(source))
    parts: list[str] = []
    for node in _nodes(source.text):
        if parts:
            parts.append("\n" * node.newlines or (" " if node.is_comment else "\n"))
        parts.append(lay_out(node, width, headers))
    return "".join(parts) + "\n" if parts else ""


def _nodes(text: str) -> list[Node]:
    items: list[Node] = []
    enclosing: list[tuple[list[Node], str, int]] = []
    previous_end = 0
    for kind, start, end in tokens(text):
        word, gap = text[start:end], text[previous_end:start]
        newlines = min(gap.count("\n"), _MOST_NEWLINES) if items else 0
        previous_end = end
        if word in CLOSER_OF:
            enclosing.append((items, word, newlines))
            items = []
        elif word in CLOSERS:
            outer, opener, newlines = enclosing.pop()
            outer.append(Node(opener + word, items, newlines))
            items = outer
        elif kind == "COMMENT":
            alignment = " " * (len(gap) - 1) if items and not newlines else ""
            items.append(Node(alignment + word.rstrip(), None, newlines, is_comment=True))
        else:
            items.append(Node(word, None, newlines))
    return items
