"""Recognises a candidate that computes the same function as an earlier one, by semantic hashing.

The score is run once with a stand-in for the candidate, which notes the arguments that it is called with. A
few of those, evenly spread, are the probes. A candidate whose results on them agree to nine digits with those
of one that is no larger is a repeat, and can be passed over for a dozen calls in place of thousands.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Error
from stlisp.machine.calls import call, roll_back, set_argument
from stlisp.machine.jit import kernel
from stlisp.machine.memory import item
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.state import RETURNED, Machine
from stlisp.machine.values import Value
from stlisp.machine.words import NAN, is_slice, length, mix
from stlisp.search.evaluate.distance import roughly
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.grammar.naming import unused
from stlisp.syntax.datum import Brackets, Datum, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names
from stlisp.types.evolve import Evolve
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.terms import FLOAT, VECTOR, is_a, is_tensor, substitute

PROBES = 12
FEWEST_CALLS = 8 * PROBES  # a score that makes fewer is cheap enough to run
MOST_NOTED = 20_000
SIZE_BITS = 10


class Probes(NamedTuple):
    arguments: NDArray[np.int64]  # a row of words for each probe; none if probing does not apply


def probes_for(harness: Harness) -> Probes:
    """Chooses the probes. They lie on the harness's heap, so ask for them before taking its image."""
    evolve, runtime = harness.problem.form, harness.runtime
    is_numeric = evolve.result == FLOAT or is_tensor(evolve.result)
    is_alone = evolve.fitness is not None and not harness.rows and len(harness.instances) == 1
    calls = (
        _noted_calls(harness) if is_numeric and is_alone and evolve.arguments and not evolve.locals else []
    )
    if len(calls) < FEWEST_CALLS:
        return Probes(np.zeros((0, len(evolve.arguments)), np.int64))
    types = [substitute(argument.type, harness.instances[0]) for argument in evolve.arguments]
    chosen = (calls[(2 * index + 1) * len(calls) // (2 * PROBES)] for index in range(PROBES))
    words = [
        [runtime.encode(*pair) for pair in zip(types, arguments[:-1], strict=True)] for arguments in chosen
    ]
    runtime.state.mark = runtime.state.top
    return Probes(np.array(words, np.int64))


def _noted_calls(harness: Harness) -> list[Value]:
    evolve = harness.problem.form
    if not all(each.type == FLOAT or is_tensor(each.type) for each in evolve.arguments):
        return []
    try:
        expression = evolve.scope.option(_noting(evolve, harness.scoring.fitness.step_limit))
        sandbox = harness.compiler.fork()
        return list(
            sandbox.runtime.decode(expression.type, sandbox.runtime.call(sandbox.expression(expression)))
        )
    except (Error, UncaughtError):  # the score needs a generic function, or the notes do not fit in memory
        return []


def _noting(evolve: Evolve, step_limit: int) -> Datum:
    """Makes an expression that runs the score on a function that gives noise, and returns its arguments."""

    def library(name: str, *operands: Datum | str) -> Datum:
        return form(LIBRARY_PREFIX + name, *operands)

    score = evolve.options[":maximize" if evolve.maximize else ":minimize"]
    calls = unused(("calls",), symbol_names(score) | {evolve.function.name})
    names = [f"{calls}-{index}" for index in range(len(evolve.arguments))]
    is_vector = is_a(evolve.result, VECTOR)
    noise: Datum = library("random-normal")  # with zeros, a state that starts at 0 might never move
    if evolve.result != FLOAT:
        place = form("_") if is_vector else form("_", "_")
        noise = library("build-vector" if is_vector else "build-matrix", library("lambda", place, noise))
    padded = library("tuple", *names, Literal(0))  # a tuple has two parts or more
    note = library("set!", calls, library("append", calls, padded))
    has_room = library("<", library("length", calls), Literal(MOST_NOTED))
    stand_in = library("lambda", form(*names), library("when", has_room, note), noise)
    run = library("with-steps", Literal(step_limit), library("let", form(form("_", score)), library("do")))
    bindings = form(form(calls, Brackets(())), form(evolve.function.name, stand_in))
    return library("let", bindings, library("try", run, form("_", library("do"))), Symbol(calls))


@kernel
def probe(m: Machine, scoring: Scoring, probes: Probes) -> int:
    """Returns a digest of what the installed candidate gives."""
    digest = 1
    for arguments in probes.arguments:
        for index in range(len(arguments)):
            set_argument(m, index, arguments[index])
        returned = call(m, scoring.functions[0], len(arguments), scoring.step_limit) == RETURNED
        result = m.state.result if returned else NAN
        for index in range(length(result) if is_slice(result) else 1):
            digest = mix(digest, roughly(item(m, result, index) if is_slice(result) else result))
        roll_back(m)
    return digest


@kernel
def is_repeat(m: Machine, scoring: Scoring, probes: Probes, memory: NDArray[np.int64], size: int) -> bool:
    """Says whether the installed candidate is a repeat.

    `memory`, whose length is a power of 2, keeps digests and least sizes.
    """
    digest = probe(m, scoring, probes)
    slot, stamp = digest & (len(memory) - 1), digest >> SIZE_BITS << SIZE_BITS
    if not len(probes.arguments) or m.state.stop:
        return False
    if stamp <= memory[slot] <= stamp + size:
        return True
    memory[slot] = stamp + min(size, (1 << SIZE_BITS) - 1)
    return False
