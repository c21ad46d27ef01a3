"""Reads the helpers of `runtime`, so that a module can take copies of those that it needs."""

import ast
from functools import cache
from importlib.resources import files

from stlisp.export.python import runtime
from stlisp.export.python.effects import ANYTHING, BAD_INDEX, FAILS, PURE
from stlisp.export.python.syntax import MARK, load, names_bound, names_in, renamed, within

_OF_THE_WORLD = {"Path", "open", "os", "print"}


def helper(name: str) -> ast.Name:
    """Names a helper. Its name has the mark of one that may be changed, but no serial number."""
    return load(name + MARK)


@cache
def helpers() -> dict[str, ast.stmt]:
    """Gives each helper's definition by its name, in the order of the files."""
    text = "".join(files(runtime).joinpath(f"{part}.py").read_text("utf-8") for part in runtime.PARTS)
    statements = [
        each for each in ast.parse(text).body if not isinstance(each, ast.Expr | ast.Import | ast.ImportFrom)
    ]
    own = {names_bound(each)[0]: each for each in statements}
    return {
        name + MARK: renamed(each, lambda name: name + MARK * (name in own)) for name, each in own.items()
    }


@cache
def helper_names(name: str) -> list[str]:
    """Lists the helpers that one names, itself included."""
    return [each for each in dict.fromkeys(names_in(helpers()[name])) if MARK in each]


@cache
def helper_effects() -> dict[str, int]:
    """Gives the effect of calling each helper, which may only call those above it."""
    effects: dict[str, int] = {}
    for name, statement in helpers().items():
        kinds, used = {type(node) for node in within(statement)}, names_in(statement)
        effect = ANYTHING if ast.Global in kinds or _OF_THE_WORLD.intersection(used) else PURE
        for other in used:
            effect |= effects.get(other, PURE)
        effects[name] = effect | FAILS * (ast.Raise in kinds)
    return effects | dict.fromkeys(
        [helper(name).id for name in ("nonnegative", "nonempty", "first", "last")], BAD_INDEX
    )
