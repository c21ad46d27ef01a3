"""Colours for code, and the mark on the bracket that matches the one at the cursor."""

from collections.abc import Callable
from functools import lru_cache

from prompt_toolkit.application import get_app
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.utils import explode_text_fragments
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from stlisp.repl.cursor import partners, tokens_of

# The terminal's own sixteen colours suit a light background as well as a dark one.
STYLE = Style.from_dict(
    {
        "prompt": "bold ansiblue",
        "form": "bold ansimagenta",
        "option": "ansiblue",
        "capital": "ansiyellow",
        "number": "ansicyan",
        "text": "ansigreen",
        "comment": "italic ansibrightblack",
        "mistake": "underline ansired",
        "partner": "bold reverse",
        "hole": "bold ansired",
        "bottom-toolbar": "noreverse",
        "argument": "bold underline",
        "aside": "ansibrightblack",
    }
)
_CLASS_OF_TERMINAL = {
    **dict.fromkeys(("INT", "FLOAT", "BOOL"), "class:number"),
    **dict.fromkeys(("CHAR", "STRING", "UNCLOSED_STRING"), "class:text"),
    "COMMENT": "class:comment",
    "MISTAKE": "class:mistake",
}


def coloured(text: str, is_form: Callable[[str], bool]) -> StyleAndTextTuples:
    fragments: StyleAndTextTuples = []
    position = 0
    for kind, start, end in tokens_of(text):
        word = text[start:end]
        style = _class_of_name(word, is_form) if kind == "SYMBOL" else _CLASS_OF_TERMINAL.get(kind, "")
        fragments += [("", text[position:start]), (style, word)]
        position = end
    return [*fragments, ("", text[position:])]


def _class_of_name(name: str, is_form: Callable[[str], bool]) -> str:
    if name.startswith(":") or name in ("->", "=>"):
        return "class:option"
    if name == "?":
        return "class:hole"
    if name[0].isupper():
        return "class:capital"
    return "class:form" if is_form(name) else ""


class CodeLexer(Lexer):
    def __init__(self, is_form: Callable[[str], bool]) -> None:
        self._is_form = is_form

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return list(split_lines(coloured(document.text, self._is_form))).__getitem__


class BracketMarks(Processor):
    """Marks the pair of brackets at the cursor, and every closer that has no partner."""

    def apply_transformation(self, transformation_input: TransformationInput) -> Transformation:
        _, document, row, to_display, fragments, _, _ = transformation_input.unpack()
        fragments = explode_text_fragments(fragments)
        is_done = get_app().is_done
        for position, style in _marks(document.text, None if is_done else document.cursor_position).items():
            marked_row, column = document.translate_index_to_position(position)
            if marked_row == row:
                fragments[to_display(column)] = (style, document.text[position])
        return Transformation(fragments)


@lru_cache(maxsize=1)  # it is asked once for each line
def _marks(text: str, cursor: int | None) -> dict[int, str]:
    pairs = partners(text)
    marks = {position: "class:mistake" for position, partner in pairs.items() if partner is None}
    for position in () if cursor is None else (cursor - 1, cursor):
        partner = pairs.get(position)
        if partner is not None:
            return marks | {position: "class:partner", partner: "class:partner"}
    return marks
