"""Learns classes, by default, as a decision list or a score of points over `search.predicates`.

`search` improves one list by taking clauses out and growing new ones, and scores it by description length:
the bits for the list and the bits for its mistakes. `stepwise` builds a score from `terms`, with weights from
`logistic`. `strategy` has the machine run the best of both, and chooses. `chances` turns the result into
probabilities.
"""

from typing import TYPE_CHECKING

from stlisp.search.predicates.classes import has_classes
from stlisp.search.problem import Problem
from stlisp.syntax.printer import flat
from stlisp.types.terms import Applied, Type, parts

if TYPE_CHECKING:
    from stlisp.search.run import Run
    from stlisp.search.strategy import Strategy


_FORMS, _FUNCTIONS = "if cond match lambda and or", "not any? all? count contains? identity = != < <= > >="
_NEEDED = {*_FORMS.split(), *_FUNCTIONS.split()}


def _is_users(type_: Type) -> bool:
    return (
        isinstance(type_, Applied) and bool(type_.constructor.variants) and not type_.constructor.in_library
    )


def suits(problem: Problem) -> bool:
    """Says whether the problem classifies a table's rows or the user's own types, with the default blocks."""
    evolve = problem.form
    if evolve.using is not None or evolve.sketch or not _NEEDED.isdisjoint(map(flat, evolve.without)):
        return False
    is_table = evolve.data is not None or (evolve.examples is not None and evolve.examples.path is not None)
    is_structured = any(_is_users(part) for argument in evolve.arguments for part in parts(argument.type))
    return bool(evolve.arguments) and (is_table or is_structured) and has_classes(problem)


def start(run: "Run") -> "Strategy":
    from stlisp.search.classify.strategy import ClassLearner

    return ClassLearner(run)
