"""Finds what a search can reach of the session that starts it. Its private machine holds nothing else."""

from collections.abc import Iterator
from itertools import chain

from stlisp.machine.values import Data, Pinned, Value
from stlisp.search.problem import Problem
from stlisp.types.evolve import Evolve
from stlisp.types.needs import searched_with
from stlisp.types.open_types import holds_function
from stlisp.types.references import linked, named_in
from stlisp.types.tree import Function, Variable


def definitions_reached(form: Evolve) -> list[Function | Variable]:
    """Returns the user's definitions that a search reaches.

    A variable has its value already, so what its definition names is not among them.
    """
    found = dict.fromkeys(named_in(searched_with(form)))
    pending = list(found)
    while pending:
        user = pending.pop()
        if isinstance(user, Function) and not user.in_library and (code := user.code()):
            new = {linked(user, target): None for target in named_in([code])}
            pending += [each for each in new if each not in found]
            found |= new
    return [each for each in found if not each.in_library]


def functions_in_rows(problem: Problem) -> Iterator[Pinned]:
    signature = [*(argument.type for argument in problem.form.arguments), problem.form.result]
    types = [*signature, *(type_ for instance in problem.instances for type_ in instance.values())]
    rows = chain(problem.examples, problem.data, problem.holdout, problem.inputs)
    pending: list[Value] = list(rows) if any(map(holds_function, types)) else []
    while pending:
        value = pending.pop()
        if isinstance(value, Pinned):
            yield value
        elif isinstance(value, Data):
            pending += value.fields
        elif isinstance(value, list | tuple | dict):
            pending += value.values() if isinstance(value, dict) else value
