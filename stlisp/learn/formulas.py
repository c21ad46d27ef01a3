"""What `learn` adds when the target is a number."""

from collections.abc import Iterator

from stlisp.extras import require
from stlisp.learn.options import Options
from stlisp.search.driver import Search
from stlisp.syntax.datum import Datum


def check_extras(options: Options) -> None:
    """Before the search, so that a missing package does not waste it."""
    if options.notation:
        require("sympy", "sympy", "--notation")
    if options.plot:
        require("matplotlib", "matplotlib", "--plot")


def described(search: Search, target: str, body: Datum, notation: str | None) -> Iterator[str]:
    from stlisp.search.numeric.report import formula_text, front_table

    yield from (f"{target} = {formula_text(body, each)}" for each in dict.fromkeys((None, notation)))
    yield from ("", "the best formula of each size, by mean squared error; --size N takes another")
    yield from front_table(search).splitlines()
