"""The commands that look at what the last `evolve` fitted: the other sizes, the formula and its residuals."""

from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage
from stlisp.repl.commands import path_in
from stlisp.repl.searching import bind, last_search
from stlisp.repl.table import COMMANDS, Takes, command

if TYPE_CHECKING:
    from stlisp.repl.shell import Shell


@command(":front", "[SIZE]")
def _front(shell: "Shell", argument: str) -> None:
    """Lists the last search's best program of each size, or binds one of them"""
    from stlisp.progress.front import choices, front_table

    search = last_search(shell)
    by_size = {str(candidate.size): candidate for candidate in choices(search)}
    if not by_size:
        raise Error.at(Stage.USAGE, "the last search found no program")
    if not argument:
        shell.screen.say(front_table(search, shell.screen.width - 1))
    elif argument in by_size:
        bind(shell, search.keep(by_size[argument]))
    else:
        hint = f"the sizes are {', '.join(by_size)}"
        raise Error.at(Stage.USAGE, f"the front has no program of size {argument}", hint=hint)


@command(":formula", "[latex | sympy]")
def _formula(shell: "Shell", argument: str) -> None:
    """Writes the last learned function as mathematics"""
    from stlisp.progress.notation import NOTATIONS, formula_text

    search = last_search(shell)
    if argument and argument not in NOTATIONS:
        raise COMMANDS[":formula"].misused()
    if search.kept is None:
        raise Error.at(Stage.USAGE, "the last search bound nothing", hint=":keep binds its best program")
    shell.screen.say(formula_text(search.problem.form, search.kept.body, argument or None))


@command(":residuals", "[IMAGE]", Takes.PATH)
def _residuals(shell: "Shell", argument: str) -> None:
    """Charts how the last learned formula fits its rows, here or in a file"""
    from stlisp.progress.fit import fit_text, save_fit

    search = last_search(shell)
    if argument:
        save_fit(search, path_in(argument))
        shell.screen.remark(f"saved {path_in(argument)}")
    else:
        shell.screen.say(fit_text(search, shell.screen.width - 1))
