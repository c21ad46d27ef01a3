"""Data to text that reads back equal."""

from stlisp.syntax.atoms import literal_text
from stlisp.syntax.datum import Datum, Form, Literal, Symbol
from stlisp.syntax.layout import WIDTH, Node, lay_out, one_line

__all__ = ["flat", "literal_text", "pretty"]


def pretty(datum: Datum, width: int = WIDTH) -> str:
    """On one line if it fits in `width`, and otherwise broken and indented."""
    return lay_out(_node(datum), width)


def flat(datum: Datum) -> str:
    """On one line, however long."""
    return one_line(_node(datum))


def _node(datum: Datum) -> Node:
    match datum:
        case Symbol():
            return Node(datum.name)
        case Literal():
            return Node(literal_text(datum.value))
    return Node("()" if isinstance(datum, Form) else "[]", [_node(item) for item in datum.items])
