"""Lists the Pareto front of error against size, for a search that has ended."""

from typing import TYPE_CHECKING

from stlisp.progress.notation import formula_or_source
from stlisp.progress.wording import quantity
from stlisp.search.evaluate.harness import is_fitted_by_squares
from stlisp.search.progress import Candidate
from stlisp.syntax.printer import flat

if TYPE_CHECKING:
    from stlisp.search.driver.search import Search

WIDTH = 110


def choices(search: "Search") -> list[Candidate]:
    """Gives the front's program of each size, with the one that is bound among them."""
    by_size = {each.size: each for each in (*search.front(), *filter(None, [search.kept]))}
    return [by_size[size] for size in sorted(by_size)]


def front_table(search: "Search", width: int = WIDTH) -> str:
    """Writes the front as a table, in which a star marks the program that is bound."""
    problem, evolve = search.problem, search.problem.form
    is_formula = is_fitted_by_squares(evolve.result)
    score = "score" if evolve.fitness else "error" if problem.data else "wrong"
    lines = [
        f"  size {score:>10} {'  held out ' * bool(problem.holdout)} {'formula' if is_formula else 'program'}"
    ]
    for each in choices(search):
        held = "" if each.holdout_score is None else f"{quantity(each.holdout_score):>10} "
        text = formula_or_source(evolve, each.body) if is_formula else flat(evolve.scope.to_public(each.body))
        line = f"{'*' if each is search.kept else ' '}{each.size:>5} {quantity(each.score):>10} {held} {text}"
        lines.append(line if len(line) <= width else line[: width - 3] + "...")
    return "\n".join(lines)
