"""Reads unfinished text for the editor: the forms that are open, the indentation, and the brackets.

All of it comes from the reader's own tokens, so a bracket in a string or a comment never counts.
"""

from dataclasses import dataclass, field
from functools import lru_cache

from stlisp.diagnostics import Error, UnfinishedError
from stlisp.syntax.layout import indentation
from stlisp.syntax.reader import CLOSER_OF, CLOSERS, read_text, tokens


@dataclass
class OpenForm:
    start: int
    head: str | None = None
    items: list[tuple[int, int]] = field(default_factory=list)  # the start and end of each

    def argument_at(self, position: int) -> int:
        """Tells which argument is being typed at a position after the last item, counting from 0."""
        touches = bool(self.items) and self.items[-1][1] == position
        return len(self.items) - 1 - touches


@lru_cache(maxsize=4)
def tokens_of(text: str) -> list[tuple[str, int, int]]:
    return list(tokens(text)) if text else []


def open_forms(text: str) -> list[OpenForm]:
    """Gives the forms and lists that are still open at the end of a text, outermost first."""
    stack = [OpenForm(-1)]
    for kind, start, end in tokens_of(text):
        word = text[start:end]
        if word in CLOSER_OF:
            stack.append(OpenForm(start))
        elif word in CLOSERS:
            if len(stack) > 1:
                opener = stack.pop().start
                stack[-1].items.append((opener, end))
        elif kind != "COMMENT":
            if not stack[-1].items and text[stack[-1].start] == "(":
                stack[-1].head = word
            stack[-1].items.append((start, end))
    return stack[1:]


def end_of_whole_lines(text: str) -> int:
    """Gives the offset at which the first line that leaves nothing open ends."""
    depth = position = 0
    for _, start, end in tokens_of(text):
        if depth <= 0 and "\n" in text[position:start]:
            return text.index("\n", position)
        depth += (text[start:end] in CLOSER_OF) - (text[start:end] in CLOSERS)
        position = end
    return len(text)


def last_token(text: str) -> tuple[str, str]:
    """Gives the terminal and text of the token that touches the end of a text, or two empty strings."""
    for kind, start, end in tokens_of(text)[-1:]:
        if end == len(text):
            return kind, text[start:end]
    return "", ""


def indentation_after(text: str) -> int:
    """Gives the column at which the line after a text should start."""
    forms = open_forms(text)
    if not forms or last_token(text)[0] == "UNCLOSED_STRING":
        return 0
    form = forms[-1]
    line_start = text.rfind("\n", 0, form.start) + 1
    on_first_line = len(form.items) > 1 and "\n" not in text[form.start : form.items[1][0]]
    argument = form.items[1][0] - line_start if on_first_line else None
    return indentation(form.start - line_start, form.head, argument)


@lru_cache(maxsize=1)
def partners(text: str) -> dict[int, int | None]:
    """Maps the position of each bracket to that of its partner. A closer that is wrong has None."""
    found: dict[int, int | None] = {}
    openers: list[int] = []
    for _, start, end in tokens_of(text):
        word = text[start:end]
        if word in CLOSER_OF:
            openers.append(start)
        elif word in CLOSERS and openers and CLOSER_OF[text[openers[-1]]] == word:
            opener = openers.pop()
            found[opener], found[start] = start, opener
        elif word in CLOSERS:
            found[start] = None
    return found


def is_unfinished(text: str) -> bool:
    try:
        read_text(text)
    except Error as error:
        return isinstance(error, UnfinishedError)
    return False
