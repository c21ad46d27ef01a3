"""Tests programs against a `:like` reference or an `:ensures` property, and finds rows to learn from."""

from stlisp.compiler.compiler import Compiler
from stlisp.search.oracles.property import Property
from stlisp.search.oracles.reference import Reference
from stlisp.search.oracles.tester import Tester
from stlisp.search.problem import Problem


def tester_for(problem: Problem, compiler: Compiler) -> Tester | None:
    form = problem.form
    if form.like:
        return Reference(problem, compiler, form.like)
    return Property(problem, compiler, form.ensures) if form.ensures else None
