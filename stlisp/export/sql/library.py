"""Holds the library as the `.stl` files here restate it for SQL, without loops.

`NAME/Kind` restates a function whose first type variable is of that kind, and `NAME/any` restates it for the
rest. Within a restatement, `NAME` is the library's own definition. A function that has none is translated
from that definition, if it can be.

A definition here that has a docstring becomes a helper in the database, and any other is written in place.
A helper is made for each of its types, and for each value of the arguments that `STATIC` names.
"""

from functools import cache
from importlib.resources import files

from stlisp.diagnostics import Source
from stlisp.syntax.reader import read
from stlisp.types.environment import Environment, Snapshot
from stlisp.types.library import Library, Standard
from stlisp.types.namespace import Namespace
from stlisp.types.tree import Function

STATIC = {"pattern", "decimal-mark", "type-name", "constructors"}


@cache
def restatements(standard: Standard) -> dict[str, Function]:
    library = Library(standard, ())
    environment = Environment(library)
    environment.restore(Snapshot(Namespace(library, in_library=True)))
    paths = sorted((path for path in files(__package__).iterdir() if path.name.endswith(".stl")), key=str)
    sources = [Source(f"export/sql/{path.name}", path.read_text(encoding="utf-8")) for path in paths]
    environment.check_data([datum for source in sources for datum in read(source)])
    return {each.name: each for each in environment.defined if isinstance(each, Function)}
