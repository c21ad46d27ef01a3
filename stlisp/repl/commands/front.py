"""Declares the commands that show what the last `evolve` fitted: its front, formula and residuals."""

from stlisp.diagnostics import Error, Stage
from stlisp.repl.commands.general import path_in
from stlisp.repl.commands.searching import bind, last_search
from stlisp.repl.commands.table import COMMANDS, ArgumentKind, command
from stlisp.repl.state import Repl


@command(":front", "[SIZE]")
def _front(repl: Repl, argument: str) -> None:
    """Lists the last search's best program of each size, or binds one of them"""
    from stlisp.progress.front import appraisal_lines, choices, front_table

    search = last_search(repl)
    by_size = {str(key): candidate for key, candidate in choices(search).items()}
    if not by_size:
        raise Error.at(Stage.USAGE, "the last search found no program")
    if not argument:
        repl.screen.say("\n".join([front_table(search, repl.screen.width - 1), *appraisal_lines(search)]))
    elif argument in by_size:
        bind(repl, search.keep(by_size[argument]))
    else:
        key = "number" if search.problem.form.objectives else "size"
        hint = f"the {key}s are {', '.join(by_size)}"
        raise Error.at(Stage.USAGE, f"the front has no program of {key} {argument}", hint=hint)


@command(":formula", "[latex | sympy]")
def _formula(repl: Repl, argument: str) -> None:
    """Writes the last learned function as mathematics"""
    from stlisp.progress.notation import NOTATIONS, formula_text

    search = last_search(repl)
    if argument and argument not in NOTATIONS:
        raise COMMANDS[":formula"].misused()
    if search.kept is None:
        raise Error.at(Stage.USAGE, "the last search bound nothing", hint=":keep binds its best program")
    repl.screen.say(
        formula_text(search.problem.form, search.kept.body, argument or None, search.problem.units)
    )


@command(":residuals", "[IMAGE]", ArgumentKind.PATH)
def _residuals(repl: Repl, argument: str) -> None:
    """Charts how the last learned formula fits its rows, here or in a file"""
    from stlisp.progress.fit import fit_text, save_fit

    search = last_search(repl)
    if argument:
        save_fit(search, path_in(argument))
        repl.screen.remark(f"saved {path_in(argument)}")
    else:
        repl.screen.say(fit_text(search, repl.screen.width - 1))
