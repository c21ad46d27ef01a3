"""Offers completions as one types, and the signature of the call at the cursor."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples

from stlisp.repl.commands.inspecting import option_usage
from stlisp.repl.commands.table import COMMANDS, ArgumentKind, Command, find_command, split_command
from stlisp.repl.cursor import OpenForm, last_token, open_forms, tokens_of
from stlisp.repl.entries import is_command
from stlisp.repl.loader import Loader
from stlisp.types.options import OPTIONS, Option

if TYPE_CHECKING:
    from stlisp.types.describe import Description

Offer = tuple[str, str]  # a word, and what is said beside it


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
        offers = sorted(dict(self._offers(text, word)).items(), key=lambda offer: (len(offer[0]), offer[0]))
        if complete_event.completion_requested or [name for name, _ in offers] != [word]:
            yield from (Completion(name, -len(word), display_meta=meta) for name, meta in offers)

    def _offers(self, text: str, word: str) -> Iterable[Offer]:
        forms = open_forms(text)
        option = _option_at(text.removesuffix(word), forms)
        if option and option.choices:
            offers = [(choice, "") for choice in option.choices]
        elif not word.startswith(":"):
            return self._names(text, word, forms)
        elif text.lstrip() == word:
            offers = [(name, command.doc) for name, command in COMMANDS.items()]
        elif not forms or forms[-1].head == "evolve":
            offers = [(name, option.doc) for name, option in OPTIONS.items()]
        else:
            offers = [(":where", "The classes of the type variables")]
        return [offer for offer in offers if offer[0].startswith(word)]

    def _names(self, text: str, word: str, forms: list[OpenForm]) -> Iterator[Offer]:
        """Offers the top-level names, and the words of the form being typed, which include its variables."""
        typed = text[forms[0].start : len(text) - len(word)] if forms else ""
        names = [typed[start:end] for kind, start, end in tokens_of(typed) if kind == "SYMBOL"]
        if session := self._loader.session_if_ready():
            namespace = session.environment.namespace
            names += [*namespace.names(), *namespace.type_names()]
        for name in names:
            if name.startswith(word):
                yield name, " or ".join(each.type or each.kind for each in self._describe(name))

    def guidance(self, text: str) -> StyleAndTextTuples:
        """Gives the usage of what is being typed at the end of a text, and the first line of its help."""
        forms = open_forms(text)
        if option := _option_at(text, forms):
            return _guide([("", option_usage(option))], option.doc)
        for form in reversed(forms):
            for description in self._describe(form.head) if form.head else ():
                return _guide(_signature(description, form.argument_at(len(text))), description.doc)
        if command := _command_in(text):
            return _guide([("", command.usage)], command.doc)
        return [("class:aside", self._loader.notice + "\n")]


def _command_in(text: str) -> Command | None:
    """Finds the command whose argument is being typed."""
    is_past_the_name = is_command(text) and text.lstrip() != split_command(text)[0]
    return find_command(split_command(text)[0]) if is_past_the_name else None


def _option_at(text: str, forms: list[OpenForm]) -> Option | None:
    """Finds the option of an `evolve` whose value is next, or is being typed."""
    if not forms or forms[-1].head != "evolve":
        return None
    words = [text[start:end] for start, end in forms[-1].items if end < len(text)]
    return OPTIONS.get(words[-1]) if words else None


def _signature(description: "Description", argument: int) -> StyleAndTextTuples:
    """Styles a signature, with the current argument marked."""
    signature = description.signature.replace("\n", "  or  ")
    if not 0 <= argument < len(description.arguments):
        return [("", signature)]
    start = len(f"({description.name} ") + sum(len(each) + 1 for each in description.arguments[:argument])
    end = start + len(description.arguments[argument])
    return [("", signature[:start]), ("class:argument", signature[start:end]), ("", signature[end:])]


def _guide(usage: StyleAndTextTuples, doc: str) -> StyleAndTextTuples:
    return [*usage, ("class:aside", "\n" + doc.partition("\n")[0])]
