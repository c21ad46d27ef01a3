"""Spells names as each language does: `sum_of_odds` and `sum-of-odds`, `DARK_RED` and `Dark-Red`."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from stlisp.data.names import capitalised
from stlisp.diagnostics import Error
from stlisp.python.errors import wrong_value
from stlisp.syntax.datum import Symbol
from stlisp.syntax.reader import read_text


def symbol(name: str) -> Symbol:
    """Refuses a text that would not read back as this one name."""
    try:
        data = read_text(name, "<name>") if isinstance(name, str) else []
    except Error:
        data = []
    if len(data) != 1 or not isinstance(data[0], Symbol) or data[0].name != name:
        raise wrong_value(f"{name!r} cannot be a name in stlisp")
    return Symbol(name)


def lisp_name(name: str) -> str:
    return name.strip("_").replace("_", "-") or name


def constructor_name(name: str) -> str:
    """Spells a class, or a member of an enumeration, as a constructor: `DARK_RED` gives `Dark-Red`."""
    return capitalised(lisp_name(name.lower() if name.isupper() else name))


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Makes stlisp names distinct. A name that is taken, or comes again, gets a number."""
    used, counts, made = set(taken), Counter[str](), []
    for name in names:
        free = name
        while free in used:
            counts[name] += 1
            free = f"{name}-{counts[name] + 1}"
        used.add(free)
        made.append(free)
    return made


def title_of(function: object) -> str:
    """Gives the name by which Python knows any callable."""
    function = function.func if isinstance(function, partial) else function
    return getattr(function, "__name__", type(function).__name__)
