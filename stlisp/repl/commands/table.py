"""Holds the table of commands. Each is declared on its handler, whose docstring is its help."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

from stlisp.diagnostics import Error, Stage
from stlisp.docstrings import help_text
from stlisp.repl.cursor import is_unfinished
from stlisp.repl.entries import is_command
from stlisp.repl.state import Repl
from stlisp.types.hints import suggest

Handler: TypeAlias = Callable[[Repl, str], None]


class ArgumentKind(Enum):
    """Says what follows a command, which decides how it is completed and whether it may go on over lines."""

    CODE = auto()
    NAME = auto()
    PATH = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Command:
    name: str
    argument: str  # as help shows it: in brackets if it is optional, empty if there is none
    kind: ArgumentKind
    handler: Handler

    @property
    def usage(self) -> str:
        return f"{self.name} {self.argument}".rstrip()

    @property
    def doc(self) -> str:
        return help_text(self.handler)

    def run(self, repl: Repl, argument: str) -> None:
        is_optional = self.argument.startswith("[")
        if not is_optional and bool(argument) != bool(self.argument):
            raise self.misused()
        self.handler(repl, argument)

    def misused(self) -> Error:
        return Error.at(Stage.USAGE, f"{self.name} is written {self.usage}")


COMMANDS: dict[str, Command] = {}
_INITIALS = {":f": ":find", ":s": ":source", ":t": ":type"}


def command(
    name: str, argument: str = "", kind: ArgumentKind = ArgumentKind.TEXT
) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, argument, kind, handler)
        return handler

    return declare


def find_command(word: str) -> Command | None:
    """Finds a command by its name, or by a start that no other has."""
    word = _INITIALS.get(word, word)
    starting = [found for name, found in COMMANDS.items() if name.startswith(word)]
    return starting[0] if len(starting) == 1 else COMMANDS.get(word)


def split_command(entry: str) -> tuple[str, str]:
    """Splits an entry into its first word and the rest."""
    word, *rest = entry.split(maxsplit=1)
    return word, "".join(rest)


def run_command(repl: Repl, entry: str) -> None:
    word, argument = split_command(entry)
    found = find_command(word)
    if found is None:
        hint = suggest(word, COMMANDS) or ":help lists the commands"
        raise Error.at(Stage.USAGE, f"there is no command {word}", hint=hint)
    found.run(repl, argument.strip())


def is_unfinished_entry(entry: str) -> bool:
    if not is_command(entry):
        return is_unfinished(entry)
    word, argument = split_command(entry)
    found = find_command(word)
    return found is not None and found.kind is ArgumentKind.CODE and is_unfinished(argument)
