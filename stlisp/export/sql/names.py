"""Gives SQL names to the user's functions and arguments."""

import json
import re
import zlib
from collections.abc import Collection
from functools import cache
from importlib.resources import files

from sqlglot import exp

HELPER_PREFIX = "stl_"
_LONGEST_STEM = 56  # bytes: PostgreSQL cuts a name at 63, and a number may follow


@cache
def reserved(target: str, sort: str) -> frozenset[str]:
    """Gives a database's `keywords` or `functions`, as `benchmarks/sql_export --names` lists them."""
    listed = json.loads(files(__package__).joinpath("reserved.json").read_text(encoding="utf-8"))
    return frozenset(listed[target][sort].split())


def snake_case(name: str) -> str:
    """Makes a plain name, which never starts with `_`, since our own variables do."""
    if name.endswith("?") and not re.match(r"(is|has)-", name):
        name = f"is-{name}"
    words = re.findall(r"[^\W_]+", name.lower().replace("->", "-to-"))
    return "_".join(words).encode()[:_LONGEST_STEM].decode(errors="ignore") or "unnamed"


def distinct(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in numbered if each not in taken) if name in taken else name


def function_name(name: str, target: str) -> str:
    """A function must neither hide one of the database's or of our helpers, nor be hidden by it."""
    plain = snake_case(name)
    is_taken = plain in reserved(target, "functions") | reserved(target, "keywords")
    return f"my_{plain}" if is_taken or plain.startswith(HELPER_PREFIX) else plain


def identifier(name: str, target: str) -> exp.Identifier:
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in reserved(target, "keywords")
    return exp.Identifier(this=name, quoted=not is_plain)


def checksum(constants: object) -> str:
    """Tells apart the helpers of two exports, which may meet in one database."""
    return f"{zlib.crc32(ascii(constants).encode()):08x}"
