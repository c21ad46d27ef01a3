"""Runs whole terms on the verifier's machine, for the few questions that no bank can answer."""

import math

import numpy as np

from stlisp.machine.values import word_float
from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.context import Context
from stlisp.search.enumerate.queries import run_rows
from stlisp.search.enumerate.values import (
    Column,
    Frozen,
    all_parts,
    freeze,
    parts_of,
    size_of,
    thaw,
    variant_of,
)
from stlisp.search.evaluate.harness import Harness
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.printer import flat
from stlisp.types.terms import FLOAT, Type
from stlisp.types.tree import Local


def values_of(datum: Datum, context: Context, grammar: CompiledGrammar) -> Column:
    evolve = grammar.problem.form
    leaves = [leaf for leaf in context.leaves if isinstance(leaf.datum, Symbol)]
    inner = [Local(flat(leaf.datum), leaf.type) for leaf in leaves[len(evolve.arguments) :]]
    expression = evolve.scope.block(datum, None, inner).expression
    code = grammar.harness.compiler.expression(expression, [*evolve.arguments, *inner], grammar.instance)
    return results_of(code, Context(tuple(leaves)), grammar.harness)


def results_of(function: int, context: Context, harness: Harness) -> Column:
    """Calls a compiled function of the leaves on each row, and leaves the machine as it was."""
    runtime, base = harness.runtime, harness.runtime.state.top
    inputs = np.array([[thaw(runtime, value) for value in leaf.values] for leaf in context.leaves], np.int64)
    results = np.zeros(inputs.shape[1], np.int64)
    run_rows(runtime.address, function, inputs.T.copy(), harness.problem.step_limit, results)
    values = tuple([freeze(runtime, word) for word in results.tolist()])
    runtime.state.top = runtime.state.mark = runtime.state.protected = base
    return values


def is_same(type_: Type, a: Frozen, b: Frozen, tolerance: float) -> bool:
    """Compares two values, in which floats may differ within the tolerance."""
    first, second = all_parts(type_, a), all_parts(type_, b)
    return len(first) == len(second) and all(
        math.isclose(word_float(x), word_float(y), rel_tol=tolerance, abs_tol=tolerance)
        if kind == other == FLOAT
        else x == y
        or bool(
            parts_of(kind, x) and variant_of(kind, x) == variant_of(other, y) and size_of(x) == size_of(y)
        )
        for (kind, x), (other, y) in zip(first, second, strict=True)
    )
