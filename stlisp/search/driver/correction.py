"""Adds rows to a search's examples, and tells what that changed in the function's results."""

from collections.abc import Sequence
from dataclasses import replace
from operator import ne

from stlisp.diagnostics import Span
from stlisp.search.checkpoints.identity import value_text
from stlisp.search.confidence.reading import Failed, key_of
from stlisp.search.driver.doubt import arguments_text, result_text
from stlisp.search.evaluate.harness import VALUE_WIDTH
from stlisp.search.problem import Problem, Row
from stlisp.search.problem.from_form import step_limit_for
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.types.open_types import holds_function

CHANGES_SHOWN = 3


def corrected(
    problem: Problem, rows: Sequence[Row], previous: Datum | None, places: Sequence[Span | None] = ()
) -> Problem:
    """A row takes the place of any example that has its arguments, so that a slip can be mended."""
    is_comparable = not any(holds_function(each.type) for each in problem.form.arguments)
    replaced = {value_text(row.arguments) for row in rows if is_comparable}
    placed = zip(problem.examples, problem.places, strict=True)
    kept = [(row, place) for row, place in placed if value_text(row.arguments) not in replaced]
    return replace(
        problem,
        settings=replace(problem.settings, checkpoint=None),  # which is that of the old rows
        examples=[*(row for row, _ in kept), *rows],
        places=[*(place for _, place in kept), *(places or [None] * len(rows))],
        step_limit=problem.settings.step_limit or max(problem.step_limit, step_limit_for(problem.form, rows)),
        previous=previous,
        is_corrected=True,
    )


def changes(run: Run, previous: Datum, body: Datum) -> str | None:
    """Words how many of the inputs' results differ, with a few. Without inputs, it compares on probes."""
    reader, name = run.judge.reader, run.problem.form.function.name
    inputs, noun = (list(run.problem.inputs), "input") if reader.inputs else (reader.probes, "made-up input")
    if not inputs:
        return None
    before, after = reader.results(previous, inputs), reader.results(body, inputs)
    keys = ([each if each is Failed else key_of(each) for each in results] for results in (before, after))
    changed = [index for index, differs in enumerate(map(ne, *keys)) if differs]
    lines = [
        f"that changed the result for {len(changed):,} of {len(inputs):,} {noun}{'s' * (len(inputs) > 1)}"
    ]
    shown: dict[object, int] = {}
    for index in changed:
        shown.setdefault(key_of(inputs[index]), index)
        if len(shown) == CHANGES_SHOWN:
            break
    for index in shown.values():
        call = " ".join([name, *arguments_text(run, inputs[index], VALUE_WIDTH)])
        old = "failed" if before[index] is Failed else f"gave {result_text(run, before[index])}"
        new = "fails" if after[index] is Failed else f"gives {result_text(run, after[index])}"
        lines.append(f"  ({call}) {old}, and now {new}")
    return "\n".join(lines)
