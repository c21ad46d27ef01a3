"""Splits what was typed or pasted into the entries that are answered one by one."""

import re
from collections.abc import Callable

from stlisp.repl.cursor import end_of_whole_lines
from stlisp.types.options import OPTIONS

PROMPT = "stlisp> "
_PROMPT_AT_LINE_START = re.compile(rf"(?:\A\s*|\n[ \t]*){PROMPT}")

Unfinished = Callable[[str], bool]


def is_command(text: str) -> bool:
    return text.lstrip().startswith(":")


def _may_be_command(line: str) -> bool:
    """Passes over the options of `evolve`, since finding out would read all the lines above again."""
    return is_command(line) and line.split()[0] not in OPTIONS


def split_entries(text: str, is_unfinished: Unfinished) -> list[str]:
    """Splits a text so that each command is an entry, and so is each stretch of code between commands."""
    entries: list[list[str]] = []
    for line in text.split("\n"):
        may_start = not entries or _may_be_command(line) or is_command(entries[-1][0])
        if may_start and not (entries and is_unfinished("\n".join(entries[-1]))):
            entries.append([line])
        else:
            entries[-1].append(line)
    return ["\n".join(lines) for lines in entries if any(map(str.strip, lines))]


def without_prompts(text: str, is_unfinished: Unfinished) -> str:
    """Takes the prompts and the answers out of a transcript. Other text is left alone."""
    if not text.lstrip().startswith(PROMPT):
        return text
    exchanges = _PROMPT_AT_LINE_START.split(text)[1:]
    return "\n".join(_typed(exchange, is_unfinished) for exchange in exchanges)


def _typed(exchange: str, is_unfinished: Unfinished) -> str:
    """Gives what follows a prompt, up to the answer."""
    first_line = exchange.partition("\n")[0]
    typed = exchange[: end_of_whole_lines(exchange)] if is_unfinished(first_line) else first_line
    return typed.replace("\n" + " " * len(PROMPT), "\n")
