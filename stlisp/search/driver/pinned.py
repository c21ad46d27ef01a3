"""Scores a pinned body as a search would score a candidate, and says why it may not be bound, if so."""

from dataclasses import replace

from stlisp.search.driver.shortfall import faults, standing
from stlisp.search.grammar.expressions import head, items
from stlisp.search.problem import Problem
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.options import CONSTRAINTS

STAGE = "pinned"


def candidate_body(form: Evolve) -> Datum:
    """Gives the pinned body without the `locals` form, which a search adds to every candidate."""
    body = form.learned
    assert body is not None
    return items(body)[-1] if items(body) and flat(form.with_locals(items(body)[-1])) == flat(body) else body


def _bare(form: Evolve) -> Datum:
    """Gives the candidate without the step limit that a search may have put around it."""
    body = candidate_body(form)
    is_limited = head(body) == "with-steps" and len(items(body)) == 3
    return (
        items(body)[-1]
        if is_limited and not (form.sketch and head(form.sketch.datum) == head(body))
        else body
    )


def starting_from_pin(problem: Problem) -> Problem:
    form, body = problem.form, _bare(problem.form)
    previous = body if problem.rests_on_examples else None
    return replace(problem, form=replace(form, start=(*form.start, body)), previous=previous)


def objection(run: Run, pinned: Candidate, problem: Problem) -> tuple[str, Problem] | None:
    """Words what is wrong with a body that `:checked` does not vouch for, and poses the search for another.

    A start need not keep to the blocks, and would win again, so a body that does not is no start.
    """
    form = problem.form
    subject = f"{form.place(':learned').place}: the pinned body of {form.function.name}"
    if not run.harness.admits(_bare(form)):
        broken = " and ".join(filter(CONSTRAINTS.__contains__, form.options))
        return f"{subject} does not keep to {broken}, so the search starts afresh", problem
    if not (found := _faults(run, pinned)):
        return None
    lines = f"{subject} {found[0]}, so the search starts from it", *found[1:]
    return "\n  ".join(lines), starting_from_pin(problem)


def _faults(run: Run, pinned: Candidate) -> list[str]:
    """Gives a phrase, and then any details."""
    form, problem = run.problem.form, run.problem
    if not run.archive.meets_requirements(pinned):
        return [standing(run, pinned)[1], *faults(run, pinned)]
    if problem.oracle and not pinned.passed:
        return ["could be tested on no input"]
    has_open_objective = (form.fitness or problem.data) and problem.settings.goal is None
    if has_open_objective and form.checked is not None and not _is_exact(run, pinned):
        return [
            f"was not pinned for this {'score' if form.fitness else 'data'}",
            "to keep the body all the same, delete :checked, or give a :goal that it reaches",
        ]
    return []


def _is_exact(run: Run, pinned: Candidate) -> bool:
    """Says whether every row of the data would hold as an example, so that no search could do better."""
    if not run.problem.data:
        return False
    scoring = run.harness.scoring
    rows = scoring.rows.copy()
    rows["floats"] = 0
    run.verifier.load(pinned.body)
    return not any(
        run.verifier.errors_on(scoring._replace(rows=rows, examples_end=len(rows), data_end=len(rows)))
    )
