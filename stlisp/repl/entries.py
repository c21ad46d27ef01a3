"""Splitting what was typed or pasted into the entries that are answered one by one."""

from collections.abc import Callable

PROMPT = "stlisp> "

Unfinished = Callable[[str], bool]


def is_command(text: str) -> bool:
    return text.lstrip().startswith(":")


def split_entries(text: str, is_unfinished: Unfinished) -> list[str]:
    """Each command is an entry, and so is each stretch of code between commands."""
    entries: list[list[str]] = []
    for line in text.split("\n"):
        may_start = not entries or is_command(line) or is_command(entries[-1][0])
        if may_start and not (entries and is_unfinished("\n".join(entries[-1]))):
            entries.append([line])
        else:
            entries[-1].append(line)
    return ["\n".join(lines) for lines in entries if any(map(str.strip, lines))]


def without_prompts(text: str, is_unfinished: Unfinished) -> str:
    """What was typed in a transcript, without the prompts and the answers. Other text is left alone."""
    if not text.lstrip().startswith(PROMPT):
        return text
    typed: list[str] = []
    for line in text.lstrip().split("\n"):
        if typed and is_unfinished(typed[-1]):
            typed[-1] += "\n" + line.removeprefix(" " * len(PROMPT))
        elif line.lstrip().startswith(PROMPT):
            typed.append(line.lstrip().removeprefix(PROMPT))
    return "\n".join(typed)
