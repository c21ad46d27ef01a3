"""Offers completions as one types, and the signature of the call at the cursor."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples

from stlisp.repl.commands.table import COMMANDS, ArgumentKind, Command, find_command, split_command
from stlisp.repl.cursor import last_token
from stlisp.repl.entries import is_command
from stlisp.repl.loader import Loader
from stlisp.repl.suggestions import Offer, offers, starting_with, usage_at

if TYPE_CHECKING:
    from stlisp.types.describe import Description


class Assistant(Completer):
    """Completes words.

    Until the session has loaded, it knows only the commands, the options and the words typed.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._namespace: object = None  # the one that the descriptions are of
        self._described: dict[str, list[Description]] = {}

    def is_form(self, name: str) -> bool:
        return any(description.kind in ("form", "macro") for description in self._describe(name))

    def _describe(self, name: str) -> list["Description"]:
        session = self._loader.session_if_ready()
        if session is None:
            return []
        if self._namespace is not session.environment.namespace:
            self._namespace, self._described = session.environment.namespace, {}
        if name not in self._described:
            self._described[name] = session.environment.describe(name)
        return self._described[name]

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor
        command = _command_in(text)
        if command and command.kind is ArgumentKind.PATH:
            path = Document(split_command(text)[1].lstrip("\"'"))
            yield from PathCompleter(expanduser=True).get_completions(path, complete_event)
            return
        kind, word = last_token(text)
        if kind in ("", "OPEN_PAREN", "OPEN_BRACKET") and complete_event.completion_requested:
            kind, word = "SYMBOL", ""
        if kind != "SYMBOL" or (command and command.kind is ArgumentKind.TEXT):
            return
        if complete_event.completion_requested:
            self._loader.session()
        found = self._offers(text, word)
        if complete_event.completion_requested or [name for name, _ in found] != [word]:
            yield from (Completion(name, -len(word), display_meta=meta) for name, meta in found)

    def _offers(self, text: str, word: str) -> list[Offer]:
        if word.startswith(":") and text.lstrip() == word:
            return starting_with(word, [(name, command.doc) for name, command in COMMANDS.items()])
        session = self._loader.session_if_ready()
        return offers(text, word, session.environment.namespace if session else None, self._describe)

    def guidance(self, text: str) -> StyleAndTextTuples:
        """Gives the usage of what is being typed at the end of a text, and the first line of its help."""
        if usage := usage_at(text, self._describe):
            return _guide(*usage)
        if command := _command_in(text):
            return _guide(command.usage, None, command.doc)
        return [("class:aside", self._loader.notice + "\n")]


def _command_in(text: str) -> Command | None:
    """Finds the command whose argument is being typed."""
    is_past_the_name = is_command(text) and text.lstrip() != split_command(text)[0]
    return find_command(split_command(text)[0]) if is_past_the_name else None


def _guide(usage: str, argument: tuple[int, int] | None, doc: str) -> StyleAndTextTuples:
    """Styles a usage, with the current argument marked."""
    aside = "class:aside", "\n" + doc.partition("\n")[0]
    if argument is None:
        return [("", usage), aside]
    start, end = argument
    return [("", usage[:start]), ("class:argument", usage[start:end]), ("", usage[end:]), aside]
