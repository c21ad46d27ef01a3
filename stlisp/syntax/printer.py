"""Prints datums as text that reads back equal."""

from stlisp.syntax.atoms import literal_text
from stlisp.syntax.datum import Datum, Form, Literal, Symbol
from stlisp.syntax.layout import HEADER_LENGTH, WIDTH, Headers, Node, lay_out

__all__ = ["flat", "literal_text", "pretty"]


def pretty(datum: Datum, width: int = WIDTH, headers: Headers = HEADER_LENGTH) -> str:
    """Prints a datum on one line if it fits in `width`, and otherwise broken and indented."""
    return lay_out(_node(datum), width, headers)


def flat(datum: Datum) -> str:
    """Prints a datum on one line, however long."""
    if isinstance(datum, Symbol):
        return datum.name
    if isinstance(datum, Literal):
        return literal_text(datum.value)
    inside = " ".join([flat(item) for item in datum.items])
    return f"({inside})" if isinstance(datum, Form) else f"[{inside}]"


def _node(datum: Datum) -> Node:
    if isinstance(datum, Symbol | Literal):
        return Node(flat(datum))
    return Node("()" if isinstance(datum, Form) else "[]", [_node(item) for item in datum.items])
