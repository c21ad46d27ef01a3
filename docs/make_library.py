"""python docs/make_library.py: writes docs/reference/library.md from the library's types and docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stlisp.session import Session
from stlisp.types.library import DEFINITION

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference" / "library.md"
DECLARATION = re.compile(r'(?:primitive|retype)\(\s*(?:[\w.]+,\s*)?"([^"]+)"')

INTRODUCTION = """# The library

These names are always there, and a program may shadow any of them. The collection comes last, so that calls
chain with `->>`. Positions count from 0. In the REPL, `:doc NAME` shows an entry, and `:find TYPE` searches
by type. [The language](language.md) has the forms, such as `print`, `and` and `vector`.

`python docs/make_library.py` writes this page, and a test runs every example on it.
"""


class Topic(NamedTuple):
    title: str
    modules: str  # of primitives, in stlisp/
    files: str  # in stdlib/
    note: str = ""


TOPICS = [
    Topic(
        "Comparing",
        "comparisons",
        "",
        "Lists, tuples and fields are ordered as in a dictionary, and constructors as they were declared. "
        "As a bare number, NaN fails `=`, `<` and the like. Inside a list or another value it equals itself "
        "and follows every other number, as it does for `compare`, `sort`, `sorted?`, `minimum`, `maximum` "
        "and `bisect`.",
    ),
    Topic(
        "Numbers",
        "numbers floats",
        "numbers",
        "`+ - * / min max`, `concat` and the `bit-and` family take two or more arguments. An `Int` that "
        "overflows raises `Integer-Overflow`. A `Float` function gives NaN or an infinity outside its "
        "domain.",
    ),
    Topic(
        "Lists",
        "lists",
        "lists",
        "`car`, `cdr`, `length`, `nth`, `take` and `drop` take constant time, since a list shares its items. "
        "So do `cons` and `append` on average, after a pop too, and when many lists grow from one. In a long "
        "list that was grown so, reaching an item far from the last one used takes logarithmic time.",
    ),
    Topic("Functions over lists", "", "sequences"),
    Topic("Sorting and searching", "", "ordering"),
    Topic(
        "Strings and characters",
        "text characters",
        "strings show",
        "A `String` is a `(List Char)`, so every list function works on it. Classes and cases follow "
        "Unicode.",
    ),
    Topic(
        "Parts of a text",
        "",
        "parts",
        "A negative position counts from the end. The `text-` functions raise `Failure` if the delimiter is "
        "missing or empty.",
    ),
    Topic(
        "Regular expressions",
        "regexes",
        "",
        "The syntax is [RE2's](text.md#regular-expressions), with each backslash doubled in a string. A bad "
        "pattern raises `Failure`.",
    ),
    Topic(
        "Rounding and formatting numbers",
        "",
        "rounding number-reading number-writing",
        "These are exact in decimal. A `Rounding` is `Half-Up`, `Half-Down`, `Half-Even`, `Downward`, "
        "`Upward`, `Toward-Zero` or `Away-From-Zero`. [The patterns](text.md#numbers) have a page of their "
        "own.",
    ),
    Topic(
        "Dates",
        "",
        "date-reading date-writing dates",
        "A `Date` is a day and a time, with no zone. A `Time-Unit` is `Years`, `Quarters`, `Months`, "
        "`Weeks`, `Days`, `Hours`, `Minutes`, `Seconds`, `Milliseconds` or `Microseconds`. A result outside "
        "the years 1 to 9999 raises `Failure`. [The patterns](text.md#dates) have a page of their own.",
    ),
    Topic("Options", "", "options"),
    Topic("Pairs and functions", "", "functions"),
    Topic(
        "Sets",
        "",
        "sets",
        "Sets and maps are immutable, and a change shares most of the old value. They are listed and "
        "shown in the order of their keys. `<` puts the smaller first, and orders those of one size as it "
        "does their sorted lists.",
    ),
    Topic(
        "Maps",
        "",
        "maps",
        "A function that is called on each entry meets them in an order that depends on the keys alone.",
    ),
    Topic("Arrays", "arrays", "arrays"),
    Topic(
        "Linear algebra",
        "matrices inverses",
        "matrices",
        "A function that makes a vector or a matrix from nothing takes its dimensions from the expected "
        "type. Large products, inverses and solutions are worked out by NumPy, and sums of 64 terms or more "
        "in the order that suits the processor, so their last digits may differ between computers.",
    ),
    Topic(
        "Random numbers",
        "chance",
        "chance",
        "They repeat from run to run. For new ones each time, start with `(set-random-seed! (round (* "
        "1000 (current-seconds))))`.",
    ),
    Topic(
        "Files and input",
        "world ../../data/primitive",
        "world",
        "Paths are relative to the working directory. During a search these do nothing, or raise "
        "`Failure` if they must give a value.",
    ),
]


class Entry(NamedTuple):
    name: str
    signature: str
    summary: str
    example: str
    result: str


def names_in(topic: Topic) -> Iterator[str]:
    for module in topic.modules.split():
        yield from DECLARATION.findall((ROOT / f"stlisp/machine/primitives/{module}.py").read_text("utf-8"))
    for file in topic.files.split():
        found = DEFINITION.findall((ROOT / f"stdlib/{file}.stl").read_text("utf-8"))
        yield from (name for keyword, name in found if keyword == "define")


def entries(session: Session, topic: Topic) -> Iterator[Entry]:
    for name in names_in(topic):
        if not name.startswith("%"):
            description = session.environment.describe(name)[0]
            summary, example = (
                " ".join(part.split("\n")) for part in inspect.cleandoc(description.doc).split("\n\n")
            )
            yield Entry(name, description.signature, summary, *example.split(" => "))


def page() -> str:
    session = Session()
    links = " · ".join(f"[{topic.title}](#{topic.title.lower().replace(' ', '-')})" for topic in TOPICS)
    parts = [INTRODUCTION, links + "\n"]
    for topic in TOPICS:
        rows = [
            f"| `{each.signature}` | {each.summary} | `{each.example}` gives `{each.result}` |\n"
            for each in entries(session, topic)
        ]
        note = f"{topic.note}\n\n" if topic.note else ""
        parts.append(
            f"## {topic.title}\n\n{note}| Name and type | Meaning | Example |\n|---|---|---|\n{''.join(rows)}"
        )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
