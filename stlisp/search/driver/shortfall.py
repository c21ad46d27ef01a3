"""Words the errors of an `evolve` that cannot be met, or was not."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from textwrap import indent

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Span, Stage
from stlisp.search.archive import is_sound
from stlisp.search.evaluate.blame import failure_in_score
from stlisp.search.evaluate.harness import VALUE_WIDTH, Harness, call_text
from stlisp.search.evaluate.verifier import Outcome, Verifier
from stlisp.search.grammar.expressions import expressions, head, items, replaced
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum, form
from stlisp.syntax.printer import literal_text, pretty
from stlisp.types.hints import counted
from stlisp.types.terms import ERROR

FAILURES_SHOWN = 5
CONTEXT_WIDTH = 20  # of the text that is shown on each side of a difference, at least
LONGEST_COMPARED = 1_000_000
PROGRAM_WIDTH = 85

_TOKEN = re.compile(r"(?P<float>-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+))|.")


def _result_text(harness: Harness, outcome: Outcome) -> str:
    if outcome.raised:
        return f"(raise {harness.compiler.show(ERROR, outcome.word, LONGEST_COMPARED)})"
    type_ = harness.problem.types_of(harness.rows[outcome.row])[-1]
    return harness.compiler.show(type_, outcome.word, LONGEST_COMPARED)


def _wanted_text(harness: Harness, row: int) -> str:
    wanted = harness.scoring.rows[row]
    return _result_text(harness, Outcome(row, bool(wanted["raises"]), int(wanted["result"])))


def contrasted(first: str, second: str, tolerance: float) -> tuple[str, str, str]:
    """Cuts two texts to a window on their first difference, and gives words that say where that is."""
    pairs = zip(_TOKEN.finditer(first), _TOKEN.finditer(second), strict=False)
    differing = (pair for pair in pairs if not _is_alike(*pair, tolerance))
    places = [token.start() for token in next(differing, ())] or [min(len(first), len(second))] * 2
    if max(len(first), len(second)) <= VALUE_WIDTH or max(places) <= VALUE_WIDTH - CONTEXT_WIDTH:
        return _window(first, 0), _window(second, 0), ""
    where = f"; they first differ at character {places[1] + 1:,}"
    return _window(first, places[0] - CONTEXT_WIDTH), _window(second, places[1] - CONTEXT_WIDTH), where


def _is_alike(first: re.Match[str], second: re.Match[str], tolerance: float) -> bool:
    if first["float"] and second["float"]:
        return math.isclose(float(first[0]), float(second[0]), rel_tol=tolerance)
    return first[0] == second[0]


def _window(text: str, start: int) -> str:
    """Cuts a text to a window, from a whole word if one starts before the place that it is to show."""
    if start > 0:
        start = text.find(" ", start, start + CONTEXT_WIDTH) + 1 or start
    start = max(start, 0)
    shown = text[start : start + VALUE_WIDTH]
    return "... " * (start > 0) + (f"{shown.rstrip()} ..." if start + VALUE_WIDTH < len(text) else shown)


def refuse_contradictions(verifier: Verifier) -> None:
    harness, problem = verifier.harness, verifier.problem
    if not (problem.examples and (rows := verifier.contradiction())):
        return
    first, second = rows
    one, other, where = contrasted(
        _wanted_text(harness, first), _wanted_text(harness, second), harness.scoring.tolerance
    )
    message = (
        f"examples {first + 1} and {second + 1} contradict each other: {call_text(harness, first)} "
        f"cannot be both {one} and {other}{where}"
    )
    hint = "mend one of them, or use :data for rows that may be noisy"
    earlier, later = problem.places[first], problem.places[second]
    if isinstance(earlier, Span) and isinstance(later, Span):
        raise Error(Diagnostic(Stage.RUN, message, later, related=((earlier, "the other one"),), hint=hint))
    hint = f"they are {earlier} and {later}; {hint}" if isinstance(later, str) else hint
    raise Error.at(Stage.RUN, message, problem.form.place(":examples"), hint)


def program_text(run: Run, body: Datum) -> str:
    return indent(pretty(run.problem.form.scope.to_public(body), PROGRAM_WIDTH), "  ")


def near_fit(run: Run) -> Candidate | None:
    archive = run.archive
    fit = archive.best if archive.has_acceptable_best else None
    if not (run.problem.is_judged and run.problem.rests_on_examples):
        return None
    simpler = [run.verifier.score(body, fit.stage) for body in _without_a_case(fit.body)] if fit else []
    return run.judge.slip([*archive.candidates, *run.near_fits, *simpler], fit)


def _without_a_case(body: Datum) -> Iterator[Datum]:
    """Drops each case in turn, since a fit may have one only to explain a slip."""
    for path, part in expressions(body):
        inside = items(part)
        if head(part) == "if":
            yield from (replaced(body, path, branch) for branch in inside[2:])
        elif head(part) == "cond":
            for at in range(1, len(inside) - 1):
                yield replaced(body, path, form(*inside[:at], *inside[at + 1 :]))


def slip(run: Run) -> str | None:
    """Names the example that is probably mistyped, if there is one."""
    if not (near := near_fit(run)):
        return None
    problem, outcome = run.problem, next(run.verifier.failures(near))
    place = problem.places[outcome.row]
    where = f" ({place.place if isinstance(place, Span) else place})" if place else ""
    return (
        f"example {outcome.row + 1}{where} may be mistyped: the other {len(problem.examples) - 1:,} fit\n"
        f"{program_text(run, near.body)}\nby which {_failure(run.harness, outcome)}"
    )


def shortfall(run: Run, ending: str) -> Error:
    """Makes the error of a search that fell short. `ending` says when it ended, as in "in 30 s"."""
    evolve, best = run.problem.form, run.archive.best
    name, span = evolve.function.name, evolve.function.span
    if best is None:
        return Error.at(
            Stage.RUN, f"no program for {name} was scored {ending}", span, "give it a larger budget"
        )
    wanted, reached = standing(run, best)
    lines = [
        f"the best one {reached}; to go on from it, add",
        _start_option(evolve.scope.to_public(best.body)),
        *faults(run, best),
    ]
    hint = slip(run) or "\n".join(lines)
    return Error.at(Stage.RUN, f"no program for {name} {wanted} was found {ending}", span, hint)


def faults(run: Run, best: Candidate) -> list[str]:
    """Words the rows or the input on which a program fails, or the place where its score does."""
    lines: list[str] = []
    if best.is_refuted and run.problem.oracle:
        lines += filter(None, [run.problem.oracle.complaint(best.body)])
    elif best.wrong or (run.problem.data and not is_sound(best)):
        lines += _failures(run.verifier, best)
    if not is_sound(best) and (failure := failure_in_score(run.verifier, best.body)):
        where = "" if failure.span == NOWHERE else f" at {failure.span.place}"
        lines.append(f"its score ends{where} with {failure.message}")
    return lines


def _start_option(body: Datum) -> str:
    name = ":start "
    return name + indent(pretty(form(body), PROGRAM_WIDTH), " " * len(name)).lstrip()


def standing(run: Run, best: Candidate) -> tuple[str, str]:
    """Returns what was wanted, and how the best program stands."""
    if best.is_refuted:
        wanted = "that agrees with the reference" if run.problem.form.like else "that has the property"
        return wanted, "has a counterexample"
    if best.wrong:
        total = len(run.problem.examples)
        return "that fits the examples", f"fails {best.wrong:,} of {counted(total, 'example')}"
    if not is_sound(best):
        return (
            "with a finite score",
            "raises an error, runs out of steps or gives a number that is not finite",
        )
    drawn = f" on {best.draws:,} fresh draws" if best.draws else ""
    goal = str(run.problem.settings.goal).removesuffix(".0")
    return f"that reaches the goal {goal}", f"scores {literal_text(best.score)}{drawn}"


def _failure(harness: Harness, outcome: Outcome) -> str:
    given = _result_text(harness, outcome)  # first, since showing the rest could move it
    given, wanted, where = contrasted(given, _wanted_text(harness, outcome.row), harness.scoring.tolerance)
    return f"{call_text(harness, outcome.row)} gives {given}, not {wanted}{where}"


def _failures(verifier: Verifier, best: Candidate) -> list[str]:
    harness = verifier.harness
    failing = verifier.failures(best)
    if not best.wrong:
        failing = (outcome for outcome in failing if math.isinf(verifier.errors[outcome.row]))
    lines = [_failure(harness, each) for each in islice(failing, min(FAILURES_SHOWN, best.wrong or 1))]
    return lines + [f"and {best.wrong - len(lines):,} more"] * (best.wrong > len(lines))
