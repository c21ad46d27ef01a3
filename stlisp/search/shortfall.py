"""The errors of an `evolve` that cannot be met, or was not."""

import math
from itertools import islice
from textwrap import indent

from stlisp.diagnostics import Diagnostic, Error, Stage
from stlisp.search.judge import Judge, Outcome
from stlisp.search.progress import Candidate
from stlisp.search.run import Run, is_sound
from stlisp.search.workshop import Workshop
from stlisp.syntax.datum import form
from stlisp.syntax.printer import literal_text, pretty
from stlisp.types.hints import counted
from stlisp.types.terms import ERROR

FAILURES_SHOWN = 5
VALUE_WIDTH = 60
PROGRAM_WIDTH = 85


def call_text(workshop: Workshop, row: int) -> str:
    *types, _ = workshop.problem.types_of(workshop.rows[row])
    words = workshop.scoring.arguments[row].tolist()
    arguments = [workshop.compiler.show(*pair, VALUE_WIDTH) for pair in zip(types, words, strict=True)]
    return f"({' '.join([workshop.problem.form.function.name, *arguments])})"


def _result_text(workshop: Workshop, outcome: Outcome) -> str:
    if outcome.raised:
        return f"(raise {workshop.compiler.show(ERROR, outcome.word, VALUE_WIDTH)})"
    term = workshop.problem.types_of(workshop.rows[outcome.row])[-1]
    return workshop.compiler.show(term, outcome.word, VALUE_WIDTH)


def _wanted_text(workshop: Workshop, row: int) -> str:
    wanted = workshop.scoring.rows[row]
    return _result_text(workshop, Outcome(row, bool(wanted["raises"]), int(wanted["result"])))


def refuse_contradictions(judge: Judge) -> None:
    workshop, evolve = judge.workshop, judge.problem.form
    rows = judge.contradiction() if evolve.examples else None
    if rows is None or evolve.examples is None:
        return
    first, second = rows
    message = (
        f"examples {first + 1} and {second + 1} contradict each other: {call_text(workshop, first)} "
        f"cannot be both {_wanted_text(workshop, first)} and {_wanted_text(workshop, second)}"
    )
    hint = "mend one of them, or use :data for rows that may be noisy"
    if places := evolve.examples.places:
        related = ((places[first], "the other one"),)
        raise Error(Diagnostic(Stage.RUN, message, places[second], related=related, hint=hint))
    raise Error.at(Stage.RUN, message, evolve.place(":examples"), hint)


def shortfall(run: Run, ending: str) -> Error:
    """`ending` says when the search ended, as in "in 30 s"."""
    evolve, best = run.problem.form, run.best
    name, span = evolve.function.name, evolve.function.span
    if best is None:
        return Error.at(
            Stage.RUN, f"no program for {name} was scored {ending}", span, "give it a larger budget"
        )
    wanted, standing = _standing(run, best)
    lines = [f"the best one {standing}; to go on from it, add", _start_option(best)]
    if best.wrong or (run.problem.data and not is_sound(best)):
        lines += _failures(run.judge, best)
    return Error.at(Stage.RUN, f"no program for {name} {wanted} was found {ending}", span, "\n".join(lines))


def _start_option(best: Candidate) -> str:
    name = ":start "
    return name + indent(pretty(form(best.body), PROGRAM_WIDTH), " " * len(name)).lstrip()


def _standing(run: Run, best: Candidate) -> tuple[str, str]:
    """What was wanted, and how the best program stands."""
    if best.wrong:
        total = len(run.problem.examples)
        return "that fits the examples", f"fails {best.wrong:,} of {counted(total, 'example')}"
    if not is_sound(best):
        return (
            "with a finite score",
            "raises an error, runs out of steps or gives a number that is not finite",
        )
    return f"that reaches the goal {run.problem.settings.goal:g}", f"scores {literal_text(best.score)}"


def _failures(judge: Judge, best: Candidate) -> list[str]:
    workshop = judge.workshop
    failing = judge.failures(best)
    if not best.wrong:
        failing = (outcome for outcome in failing if math.isinf(judge.errors[outcome.row]))
    lines = []
    for outcome in islice(failing, min(FAILURES_SHOWN, best.wrong or 1)):
        given = _result_text(workshop, outcome)  # first, since showing the rest could move it
        lines.append(
            f"{call_text(workshop, outcome.row)} gives {given}, not {_wanted_text(workshop, outcome.row)}"
        )
    return lines + [f"and {best.wrong - len(lines):,} more"] * (best.wrong > len(lines))
