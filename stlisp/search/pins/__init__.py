"""Decides, without loading the search, whether an `evolve` may bind the body in its `:learned`.

Plain examples are simply run. Any other specification would take the search's own scoring or testing, so its
form holds the digest of what the body was last found good for, as a lock file does. Where neither vouches
for a body, `driver/pinned.py` decides.
"""

from dataclasses import dataclass

from stlisp.compiler.compiler import Compiler
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.values import Value
from stlisp.saving.repeatability import is_pure
from stlisp.search.checkpoints.identity import value_text
from stlisp.search.pins.digest import digest_of
from stlisp.search.problem import Problem, Raises, Row
from stlisp.types.evolve import Evolve
from stlisp.types.open_types import holds_function
from stlisp.types.options import CONSTRAINTS
from stlisp.types.tree import Function


@dataclass(frozen=True)
class Pin:
    """Holds what it takes, besides a learned function's body, to write its `evolve` as pinned."""

    form: Evolve
    digest: str | None  # None if running the examples is enough
    corrected: Problem | None = None  # if its examples are no longer those of the form
    falls_short: bool = False  # whether the function was kept although it does not meet the specification


def is_vouched_for(problem: Problem, function: Function, compiler: Compiler) -> bool:
    """Says whether the function is sure to meet the specification. False leaves that open."""
    checked = problem.form.checked
    is_unchanged = checked is not None and checked == digest_of(problem, function, compiler)
    return is_unchanged or _fits_exactly(problem, function, compiler)


def pin_of(problem: Problem, function: Function, compiler: Compiler) -> Pin:
    """Pins a function that has just been found to meet the specification."""
    is_plain = problem.form.checked is None and _fits_exactly(problem, function, compiler)
    digest = None if is_plain else digest_of(problem, function, compiler)
    return Pin(problem.form, digest, problem if problem.is_corrected else None)


def _fits_exactly(problem: Problem, function: Function, compiler: Compiler) -> bool:
    """Runs the examples if they are the whole specification, and if that can leave no trace."""
    form, code = problem.form, function.code()
    if code is None or not problem.has_only_examples or form.oracle or form.options.keys() & CONSTRAINTS:
        return False
    entries = [
        compiler.function(function, [instance[each] for each in form.scope.parameters])
        for instance in problem.instances
    ]
    has_functions = any(holds_function(each.type) for each in form.arguments)
    run = [code, *(each for rows in form.rows if has_functions for each in rows.expressions)]
    return all(is_pure(each, compiler.assigned, trusts_variables=not has_functions) for each in run) and all(
        value_text(_outcome(problem, entries[row.instance], row, compiler)) == value_text(row.result)
        for row in problem.examples
    )


def _outcome(problem: Problem, entry: int, row: Row, compiler: Compiler) -> Value:
    runtime, (*types, result) = compiler.runtime, problem.types_of(row)
    try:
        word = runtime.call(entry, list(map(runtime.encode, types, row.arguments)), problem.step_limit)
    except UncaughtError as uncaught:
        return Raises(uncaught.error)
    return runtime.decode(result, word)
