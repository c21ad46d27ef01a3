"""Handles what `learn` does only for classes: their weights, and the program that gives a class's chance."""

import math
from collections.abc import Collection, Iterator, Sequence

from stlisp.data.names import field_name
from stlisp.data.table import listed, quoted
from stlisp.diagnostics import Error, Stage
from stlisp.learn.options import Options
from stlisp.learn.scores import Outcomes
from stlisp.learn.task import Task
from stlisp.machine.values import Value
from stlisp.search.classify.chances import Chances
from stlisp.search.predicates.classes import has_classes
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import symbols

BALANCED = "balanced"


def check_chance(options: Options, task: Task, problem: Problem) -> None:
    """Checks `--chance` before the search, so that a slip does not waste it."""
    if options.chance is not None:
        if not has_classes(problem):
            raise _needs_classes("--chance", task)
        _check_class("--chance", options.chance, {task.spelled(row.result) for row in problem.data})


def weights(options: Options, task: Task, results: Sequence[Value]) -> Sequence[float] | None:
    """Returns each row's own weight times that of its class, or None if no option gives any."""
    own = task.weights(task.tables[0])
    if not options.class_weight:
        return None if options.weights is options.sigma is None else own
    classes = list(map(task.spelled, results))
    if task.is_formula or None in classes:
        raise _needs_classes("--class-weight", task)
    heaviest, totals = max(own), dict.fromkeys(classes, 0.0)
    shares = [weight / heaviest for weight in own]  # so that no sum or product overflows
    for label, share in zip(classes, shares, strict=True):
        totals[label] += share
    factors = {
        label: 1 / (total or 1) if BALANCED in options.class_weight else 1.0
        for label, total in totals.items()
    }
    for text in filter(BALANCED.__ne__, options.class_weight):
        label, factor = _parsed(text)
        _check_class("--class-weight", label, totals)
        factors[label] *= factor
    return [share * factors[label] for label, share in zip(classes, shares, strict=True)]


def _parsed(text: str) -> tuple[str, float]:
    label, equals, number = text.rpartition("=")
    try:
        factor = float(number)
    except ValueError:
        factor = math.nan
    if not (equals and 0 < factor < math.inf):
        message = (
            f"--class-weight takes {BALANCED}, or a class and a number above zero, but not {quoted(text)}"
        )
        raise Error.at(Stage.USAGE, message, hint="write it as in --class-weight yes=10")
    return label, factor


def _check_class(option: str, label: str, known: Collection[str | None]) -> None:
    if label not in known:
        hint = f"the classes are {listed(map(quoted, sorted(filter(None, known))))}"
        raise Error.at(
            Stage.USAGE, f"{option} names {quoted(label)}, which no row to learn from has", hint=hint
        )


def _needs_classes(option: str, task: Task) -> Error:
    message = f"{option} is for a target of a few classes, but {task.target} is not one"
    return Error.at(Stage.USAGE, message, hint="add --as class if it should be")


def chance_program(task: Task, rule: Datum, chances: Chances, label: str) -> Iterator[Datum]:
    """Writes the program of `--chance`. It has the rule itself only if that is recursive."""
    body = chances.of_each[list(map(task.spelled, chances.classes)).index(label)]
    name = field_name(f"chance of {label}")
    yield from task.types()
    if any(symbol.name == task.name for symbol in symbols(body)):
        yield rule
    yield task.definition(name, "Float", body)
    yield from task.application(name)


def advice(training: Outcomes) -> Iterator[str]:
    """Says what to do about the classes that the program ranks but never predicts."""
    ranked = {label for label, chances in training.chances.items() if chances.min() < chances.max()}
    if never := sorted(ranked.difference(training.got)):
        yield ""
        yield f"no training row is likeliest to be {listed(map(quoted, never))}"
        yield f"--chance CLASS ranks the rows, and --class-weight {BALANCED} makes each class count as much"
