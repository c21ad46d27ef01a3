"""Words what the user is told of a fit that is not sure: the example to add, and how the fits answer it."""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Stage
from stlisp.machine.bulk import encode_all
from stlisp.machine.values import Value
from stlisp.search.confidence.questions import question
from stlisp.search.confidence.reading import FAILED, Inputs
from stlisp.search.driver.shortfall import program_text, slip
from stlisp.search.evaluate.harness import VALUE_WIDTH, call_text
from stlisp.search.progress import Candidate, confidence_text
from stlisp.search.run import Run
from stlisp.types.hints import counted
from stlisp.types.terms import Type

PROGRAMS_SHOWN, ROWS_SHOWN = 3, 8
LONGEST_INPUT = 1_000


def _shown(run: Run, type_: Type, value: Value, width: int) -> str:
    [word] = encode_all(run.harness.runtime.codecs, type_, [value])
    return run.harness.compiler.show(type_, int(word), width)


def arguments_text(run: Run, inputs: Inputs, width: int = LONGEST_INPUT) -> list[str]:
    return [_shown(run, *pair, width) for pair in zip(run.judge.reader.types, inputs, strict=True)]


def result_text(run: Run, result: Value) -> str:
    return _shown(run, run.judge.reader.result, result, VALUE_WIDTH)


def inputs_to_ask(run: Run, best: Candidate) -> list[str] | None:
    """Gives the source of each argument of the example that would settle most."""
    asked = question(run.judge, best, run.archive.fits)
    return asked and arguments_text(run, asked.inputs)


def request(run: Run, best: Candidate, noun: str = "one") -> str:
    """Asks for the example that would settle most, and tells what the likeliest fits give for it."""
    if not (asked := question(run.judge, best, run.archive.fits)):
        return f"add more examples; the likeliest fit is\n{program_text(run, best.body)}"
    lines = [f"add {noun} for ({' '.join(arguments_text(run, asked.inputs))} => ...), where"]
    for rank, (body, answer) in enumerate(asked.answers[:PROGRAMS_SHOWN]):
        gives = "fails" if answer is FAILED else f"gives {result_text(run, answer.value)}"
        has_next = rank == 0 and len(asked.answers) > 1
        lines.append(
            f"{program_text(run, body)} {'fits them too and ' * bool(rank)}{gives}{', but' * has_next}"
        )
    return "\n".join(lines)


def _unsettled(run: Run) -> str:
    return f"the examples do not settle {run.problem.form.function.name}"


def note(run: Run, best: Candidate) -> str:
    """Words the note on a function that is bound."""
    return f"{_unsettled(run)}: {request(run, best)}"


def outliers_note(run: Run, rows: Sequence[int]) -> str:
    """Names the rows of data that a formula was fitted without."""
    shown = [
        f"\n  {call_text(run.harness, row)} => {run.harness.rows[row].result}" for row in rows[:ROWS_SHOWN]
    ]
    more = f"\n  and {len(rows) - ROWS_SHOWN:,} more" * (len(rows) > ROWS_SHOWN)
    return f"the fit leaves out {counted(len(rows), 'outlier')}:{''.join(shown)}{more}"


def refusal(run: Run, best: Candidate, confidence: float) -> Error:
    """Makes the error of a search whose best fit is too likely to be a coincidence."""
    form, standing = (
        run.problem.form,
        f"{confidence_text(confidence)}, under {run.problem.settings.confidence:g}",
    )
    option = "confidence=0" if form.is_from_python else ":confidence 0"
    message = f"{_unsettled(run)}: the likeliest fit has confidence {standing}"
    hint = f"{slip(run) or request(run, best)}\n{option} binds the likeliest anyway"
    return Error.at(Stage.RUN, message, form.function.span, hint)
