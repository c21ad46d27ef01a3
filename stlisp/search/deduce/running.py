"""Runs whole terms on the verifier's machine, for the few questions that no bank can answer."""

import numpy as np

from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.context import Context
from stlisp.search.evaluate.running import run_rows
from stlisp.search.evaluate.values import (
    Column,
    freeze,
    thaw,
)
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.printer import flat
from stlisp.types.tree import Local


def values_of(datum: Datum, context: Context, grammar: CompiledGrammar) -> Column:
    """Runs an expression of the leaves on each row, and leaves the machine as it was."""
    evolve = grammar.problem.form
    leaves = [leaf for leaf in context.leaves if isinstance(leaf.datum, Symbol)]
    inner = [Local(flat(leaf.datum), leaf.type) for leaf in leaves[len(evolve.arguments) :]]
    expression = evolve.scope.block(datum, None, inner).expression
    code = grammar.harness.compiler.expression(expression, [*evolve.arguments, *inner], grammar.instance)
    harness = grammar.harness
    runtime, base = harness.runtime, harness.runtime.state.top
    inputs = np.array([[thaw(runtime, value) for value in leaf.values] for leaf in leaves], np.int64)
    results = np.zeros(inputs.shape[1], np.int64)
    run_rows(runtime.address, code, inputs.T.copy(), harness.problem.step_limit, results)
    values = tuple([freeze(runtime, word) for word in results.tolist()])
    runtime.state.top = runtime.state.mark = runtime.state.protected = base
    return values
