"""Matches the text in a file with the names in a program.

Both sides are reduced to a key, in which case does not count, and `-` stands for spaces, `_` and whatever a
name cannot hold. Every name made here is one symbol, so a file's text can never become code.
"""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

_GAP = re.compile(r"[\s_.()\[\]\"';,`{}\\\u2018\u2019\u201c\u201d]")
_SPACED_DASH = re.compile(r" +- +")
_LETTERS = re.compile(r"[^\W\d_]+")
_SHORTEST_WORD = 3
_SHORT_WORDS = {"no", "ok", "on", "up"}


def _folded(text: str, keeps_case: bool) -> str:
    normal = unicodedata.normalize("NFKC", text)
    return normal if keeps_case else unicodedata.normalize("NFKC", normal.casefold())


def spelling(text: str, keeps_case: bool = False) -> str:
    """Takes out the differences that people do not mean: `New_York.` becomes `new-york`."""
    return "-".join(_folded(text, keeps_case).replace("_", " ").strip().removesuffix(".").split())


def key(text: str, keeps_case: bool = False) -> str:
    visible = "".join(char if char.isprintable() else " " for char in _folded(text, keeps_case))
    return "-".join(_SPACED_DASH.sub(" ", _GAP.sub(" ", visible)).split())


def field_name(text: str) -> str:
    """Returns a column's name, which is also the key of a field or an argument."""
    return _as_field(key(text))


def exact_field_name(text: str) -> str:
    """Returns the name of a column that differs from another only in case."""
    return _as_field(key(text, keeps_case=True))


def _as_field(name: str) -> str:
    return name if name[:1].isalpha() and name not in ("true", "false") else f"column-{name}"


def capitalised(name: str) -> str:
    return "-".join(part[:1].upper() + part[1:] for part in name.split("-"))


def constructor_keys(text: str, type_name: str, keeps_case: bool = False) -> Iterator[str]:
    """Gives the keys of a text's constructor: its own, and then one after the type's name, as `age-18-25`."""
    yield key(text, keeps_case)
    yield f"{key(type_name, keeps_case)}-{key(text, keeps_case)}"


def constructor_name(text: str, type_name: str, keeps_case: bool = False) -> str | None:
    """Returns a constructor that the text matches, if one can be written."""
    for wanted in constructor_keys(text, type_name, keeps_case):
        name = wanted if keeps_case else capitalised(wanted)
        if name[:1].isupper() and key(name, keeps_case) == wanted:
            return name
    return None


def is_one_word(texts: Collection[str]) -> bool:
    """Says whether texts that have one key are surely one word, as `Paris` and `PARIS` are.

    Case carries meaning in short symbols, such as `mW` and `MW`, and in odd patterns, such as `AaBb`.
    """
    cased = {"".join(filter(str.isalpha, key(text, keeps_case=True))) for text in texts}
    if len(cased) == 1:
        return True
    word = min(cased).casefold()
    parts = (part for text in texts for part in _LETTERS.findall(unicodedata.normalize("NFKC", text)))
    is_plain = all(part.isupper() or part[1:] == part[1:].lower() for part in parts)
    return word in _SHORT_WORDS or (is_plain and len(word) >= _SHORTEST_WORD and len(set(word)) > 1)


def python_names(names: Iterable[str]) -> list[str]:
    """Turns names into distinct Python identifiers, in the same order."""
    made: dict[str, None] = {}
    for name in names:
        identifier = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name)).strip("_")  # as Python does
        identifier = identifier if identifier.isidentifier() else f"x{len(made)}"
        while identifier in made or keyword.iskeyword(identifier):
            identifier += "_"
        made[identifier] = None
    return list(made)
