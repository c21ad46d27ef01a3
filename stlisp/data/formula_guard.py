"""Keeps a spreadsheet from running a CSV file's text as a formula, in a way that reading undoes.

The usual guard is an apostrophe. A space follows it here, so that it is not confused with a quotation such as
`'+' key` in another program's file. A text that already looks guarded is guarded again.
"""

import re

GUARD = "' "

_FORMULA = re.compile(rf"(?:{GUARD}\s*)*+[-=+@]")
_HARMLESS = re.compile(r"[-+]?[0-9.,]*")


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text.lstrip())) and not _HARMLESS.fullmatch(text)


def guarded(text: str) -> str:
    return GUARD + text if is_formula(text) else text


def unguarded(text: str) -> str:
    return text.removeprefix(GUARD).lstrip() if text.startswith(GUARD) and _FORMULA.match(text) else text
