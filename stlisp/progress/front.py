"""Describes a search that has ended: its Pareto front of error against size, and how sure its formula is."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stlisp.data.table import listed, quoted
from stlisp.progress.notation import formula_or_source
from stlisp.progress.wording import quantity
from stlisp.search.evaluate.harness import is_fitted_by_squares
from stlisp.search.grammar.literals import rounded
from stlisp.search.grammar.numeric_inputs import float_count
from stlisp.search.progress import Appraisal, Candidate, Estimate, Units
from stlisp.syntax.printer import flat
from stlisp.types.hints import counted

if TYPE_CHECKING:
    from stlisp.search.driver.search import Search

WIDTH = 110
_NOISES = {
    "exact": "none",
    "rounding": "only the rounding of the last digit",
    "absolute": "about {:.2g}",
    "relative": "about {percent:.2g}% of the result",
}


def choices(search: "Search") -> dict[int, Candidate]:
    """Gives the front by size, with the program that is bound; or under several objectives, by number."""
    if search.problem.form.objectives:
        return dict(enumerate(search.front(), 1))
    by_size = {each.size: each for each in (*search.front(), *filter(None, [search.kept]))}
    return dict(sorted(by_size.items()))


def front_table(search: "Search", width: int = WIDTH) -> str:
    """Writes the front as a table, in which a star marks the program that is bound."""
    problem, evolve = search.problem, search.problem.form
    is_formula = is_fitted_by_squares(evolve.result) or float_count(evolve.result) > 0
    score = "score" if evolve.fitness else "error" if problem.data else "wrong"
    titles = [f"score {number + 1}" for number in range(evolve.objectives)] or [score]
    label, columns = "number" if evolve.objectives else "size", " ".join(f"{each:>10}" for each in titles)
    held = "  held out " * bool(problem.holdout)
    lines = [f"{label:>6} {columns} {held} {'formula' if is_formula else 'program'}"]
    for key, each in choices(search).items():
        scores = [0 - loss if evolve.maximize else loss for loss in each.objectives] or [each.score]
        columns = " ".join(f"{quantity(part):>10}" for part in scores)
        held = "" if each.holdout_score is None else f"{quantity(each.holdout_score):>10} "
        text = (
            formula_or_source(problem, each.body) if is_formula else flat(evolve.scope.to_public(each.body))
        )
        line = f"{'*' if each is search.kept else ' '}{key:>5} {columns} {held} {text}"
        lines.append(line if len(line) <= width else line[: width - 3] + "...")
    return "\n".join(lines)


def appraisal_lines(search: "Search") -> Iterator[str]:
    """Says what the noise is, how well the constants are known, and which formulas do about as well."""
    for number, appraisal in enumerate(search.appraisals, 1):
        is_one_of_several = len(search.appraisals) > 1
        yield from [f"result {number}"] * is_one_of_several
        yield from ("  " * is_one_of_several + line for line in _appraisal_lines(search, appraisal))


def _appraisal_lines(search: "Search", appraisal: Appraisal) -> Iterator[str]:
    size, outliers = appraisal.noise_size, len(appraisal.outliers)
    apart = f", apart from {counted(outliers, 'outlier')}" if outliers else ""
    yield f"noise: {_NOISES[appraisal.noise].format(size, percent=100 * size)}{apart}"
    if appraisal.estimates:
        yield f"constants: {', '.join(map(_estimate_text, appraisal.estimates))}"
    yield from unit_lines(appraisal.units)
    if appraisal.noise != "exact":
        rest = f", or {appraisal.error_without_outliers**0.5:.4g} without outliers" if outliers else ""
        yield f"cross-validated RMSE: {appraisal.error**0.5:.4g}{rest}"
    if appraisal.rivals:
        yield "the rows cannot tell it from:"
        yield from (f"  {formula_or_source(search.problem, each.body)}" for each in appraisal.rivals)


def unit_lines(units: Units) -> Iterator[str]:
    if units.read:
        yield f"units: {listed(f'{name} in {unit}' for name, unit in units.read)}"
    if units.unknown:
        unknown = (f"{quoted(text)} for {name}" for name, text in units.unknown)
        yield f"left without a unit, since Pint knows none such: {listed(unknown)}"
    if units.of_constants:
        yield "constants with units: " + ", ".join(f"{c:.6g} {unit}" for c, unit in units.of_constants)


def _estimate_text(estimate: Estimate) -> str:
    """Writes a constant down to the second digit of its error, after what the formula has if that is off."""
    written, value, error = estimate
    digits = max(1, 2 + math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)))
    text = f"{_number_text(value, digits)} +/- {_number_text(error, 2)}"
    return text if abs(written - value) < error / 4 else f"{text} (written {_number_text(written, digits)})"


def _number_text(value: float, digits: int) -> str:
    return repr(rounded(value, digits)).removesuffix(".0")
