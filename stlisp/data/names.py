"""How the text in a file meets the names in a program.

Both sides are reduced to a key, in which case does not count, and `-` stands for spaces, `_` and whatever a
name cannot hold. Every name made here is one symbol, so a file's text can never become code.
"""

import re
import unicodedata
from collections.abc import Iterator

_GAP = re.compile(r"[\s_.()\[\]\"';,`{}\\\u2018\u2019\u201c\u201d]")
_SPACED_DASH = re.compile(r" +- +")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def spelling(text: str) -> str:
    """What is left when the differences that people do not mean are taken out."""
    return "-".join(_folded(text).replace("_", " ").strip().removesuffix(".").split())


def key(text: str) -> str:
    visible = "".join(char if char.isprintable() else " " for char in _folded(text))
    return "-".join(_SPACED_DASH.sub(" ", _GAP.sub(" ", visible)).split())


def field_name(text: str) -> str:
    """The name of a column, which is also the key of a field or an argument."""
    name = key(text)
    return name if name[:1].isalpha() and name not in ("true", "false") else f"column-{name}"


def capitalised(name: str) -> str:
    return "-".join(part[:1].upper() + part[1:] for part in name.split("-"))


def constructor_keys(text: str, type_name: str) -> Iterator[str]:
    """A text that cannot start a constructor, such as `18-25`, goes after the type's name: `Age-18-25`."""
    yield key(text)
    yield f"{key(type_name)}-{key(text)}"


def constructor_name(text: str, type_name: str) -> str | None:
    """A constructor that the text matches, if one can be written."""
    for wanted in constructor_keys(text, type_name):
        name = capitalised(wanted)
        if name[:1].isupper() and key(name) == wanted:
            return name
    return None
