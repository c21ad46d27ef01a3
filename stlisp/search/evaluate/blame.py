"""Tells a fault in a score from a fault in a candidate.

An error is the score's own if it comes from a place that no candidate has a say in. Every candidate then
meets that error or an earlier one, so the search could never end well.
"""

import math
from dataclasses import replace

from stlisp.compiler.tracing import explain
from stlisp.diagnostics import NOWHERE, Diagnostic, Error
from stlisp.machine.runtime import UncaughtError
from stlisp.search.evaluate.reach import definitions_reached
from stlisp.search.evaluate.taint import clean_places
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.leaves import leaves
from stlisp.syntax.datum import Datum
from stlisp.types import tree
from stlisp.types.needs import calls_python, searched_with
from stlisp.types.tree import Function, Variable

_SHARED_LIMITS = ("Too-Much-Time", "Too-Much-Memory")  # the candidate uses them up too


def try_out_score(verifier: Verifier) -> None:
    """Runs the score on trivial candidates until one gets through it, and refuses a score that none can."""
    form = verifier.problem.form
    if form.fitness is None or calls_python(form):  # Python might raise for a body that no block makes
        return
    for body in leaves(form.arguments[:1], form.result):
        if math.isfinite(verifier.loss_of(body)):
            return
        refuse_faulty_score(verifier, body)


def failure_in_score(verifier: Verifier, body: Datum) -> Diagnostic | None:
    """Returns the error that ends the score of this body, if one does."""
    harness = verifier.harness
    if verifier.problem.form.fitness is None:
        return None
    verifier.loss_of(body)
    sandbox, fitness = harness.compiler.fork(), harness.scoring.fitness
    verifier.stop.guard(sandbox.runtime)
    try:
        sandbox.runtime.call(fitness.function, (), fitness.step_limit)
    except UncaughtError as uncaught:
        return explain(sandbox.routines, uncaught).diagnostics[0]
    return None


def refuse_faulty_score(verifier: Verifier, body: Datum) -> None:
    form, failure = verifier.problem.form, failure_in_score(verifier, body)
    if failure is None or form.fitness is None or failure.message.startswith(_SHARED_LIMITS):
        return
    is_clean = clean_places(form.fitness, form.function, _assigned(verifier))
    places = [failure.span, *(span for span, _ in failure.calls)]
    if is_clean.get(failure.span) and all(span in is_clean and span != NOWHERE for span in places):
        hint = f"the score fails here whatever {form.function.name} does, so no program could be found"
        raise Error(replace(failure, hint=hint))


def _assigned(verifier: Verifier) -> set[Variable]:
    """Returns the globals that the score or a candidate may set."""
    form, assigned = verifier.problem.form, set(verifier.harness.compiler.assigned)
    functions = [each for each in definitions_reached(form) if isinstance(each, Function) and each.body]
    for user, code in [*((form.function, e) for e in searched_with(form)), *((f, f.body) for f in functions)]:
        for node in tree.walk(code) if code else ():
            if isinstance(node, tree.Assign) and isinstance(node.target, Variable):
                assigned.add(user.variable_links.get(node.target, node.target))
    return assigned
