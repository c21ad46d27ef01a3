"""Refines a learned function with more examples, and lists the inputs that it doubts."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stlisp.python import bulk, frames
from stlisp.python.calling import Header
from stlisp.python.core import Core
from stlisp.python.errors import wrong_value
from stlisp.search.problem import Problem, Row
from stlisp.types import tree
from stlisp.types.open_types import holds_function
from stlisp.types.rows import input_type
from stlisp.types.terms import FUNCTION, Type

if TYPE_CHECKING:
    from stlisp.search.driver.search import Conclusion


def _types(problem: Problem) -> Sequence[Type]:
    return problem.types_of(Row((), None, problem.main_instance))


def refine(core: Core, header: Header, conclusion: "Conclusion", examples: Iterable[Any]) -> tree.Function:
    from stlisp.search.driver.correction import corrected

    problem, types = conclusion.problem, _types(conclusion.problem)
    if frames.is_frame(examples):
        columns = bulk.example_columns(examples, header, types, problem.settings.target)
    else:
        columns = bulk.split(examples, header, (*header.argument_names, "result"))
    cells = zip(*bulk.converted_columns(core, header, types, columns), strict=True)
    rows = [Row(each[:-1], each[-1], problem.main_instance) for each in cells]
    return core.relearn(corrected(problem, rows, conclusion.kept.body if conclusion.kept else None))


def doubts(core: Core, header: Header, conclusion: "Conclusion", rows: Iterable[Any] | None) -> list[Any]:
    from stlisp.search.confidence.reading import key_of
    from stlisp.search.driver.search import Search

    inputs, types = conclusion.problem.inputs, _types(conclusion.problem)
    if any(map(holds_function, types)):
        raise wrong_value(f"{header.name} takes or gives a function, so its results cannot be compared")
    if rows is not None:
        columns = bulk.columns_of(rows, header, FUNCTION(*types))
        inputs = list(zip(*bulk.converted_columns(core, header, types, columns), strict=True))
    elif not inputs:
        raise wrong_value(f"{header.name} was learned without inputs", "give the rows: doubts(rows)")
    review = Search.recalled(conclusion, core.compiler).review(inputs)
    doubted = (inputs[index] for index in (*review.questions, *np.flatnonzero(review.doubtful).tolist()))
    distinct, exported = (
        {key_of(each): each for each in doubted},
        core.marshaller.to_python[input_type(types[:-1])],
    )
    return [exported(each if len(each) > 1 else each[0]) for each in distinct.values()]
