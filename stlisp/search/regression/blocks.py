"""The blocks that a search for formulas may use, and their code on the verifier's machine."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Error, Stage
from stlisp.search.evaluate.harness import Harness, call_text
from stlisp.search.grammar.grammar import adjusted
from stlisp.search.grammar.naming import unused
from stlisp.search.grammar.numeric_inputs import is_numeric, readings
from stlisp.search.grammar.unparse import filled
from stlisp.search.kernels.arrays import Floats
from stlisp.search.problem import Problem
from stlisp.search.regression.columns import Calls, apply
from stlisp.search.regression.operators import FIRST_CALLED, Indexes
from stlisp.search.run import Run
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.hints import counted
from stlisp.types.terms import FLOAT, Type
from stlisp.types.tree import Hole, Local, LocalReference

LEAST_WEIGHT = 1e-100  # where the mean is 1; a lighter row could change no fit


def numeric_blocks(problem: Problem, names: Iterable[str], others: Iterable[Datum]) -> dict[Block, str]:
    """Returns the arguments, and `:using` or else these defaults as adjusted, with any fields applied.

    Each comes with its name if it is one of the library's `names`, and otherwise with the empty text.
    """
    form = problem.form
    written = {form.scope.library_name(name): name for name in names}
    arguments = {argument.name: form.block(Symbol(argument.name)) for argument in form.arguments}
    defaults = (arguments.get(flat(datum)) or form.block(datum) for datum in (*map(Symbol, written), *others))
    blocks = list(arguments.values())
    for block in adjusted(problem, defaults) if form.using is None else form.using:
        blocks += list(map(form.block, readings(block, form))) or [block]
    usable = (block for block in blocks if is_numeric(block, form) and not isinstance(block.expression, Hole))
    distinct = {flat(block.datum): block for block in usable if not _recurs(block, problem)}.values()
    is_named = {block: bool(block.function) or has_constants(problem) for block in distinct}
    return {b: written.get(flat((b.function or b).datum), "") if is_named[b] else "" for b in distinct}


def _recurs(block: Block, problem: Problem) -> bool:
    return any(symbol.name == problem.form.scope.own_name for symbol in symbols(block.datum))


def has_constants(problem: Problem) -> bool:
    """Says whether constants are fitted: by default, or if `:using` has `(the Float ?)`."""
    using = problem.form.using
    return using is None or any(isinstance(block.expression, Hole) for block in using)


def tolerance_of(problem: Problem) -> float | None:
    """Returns the share by which the results of examples may be missed, or None if there is data to fit."""
    return None if problem.data else problem.settings.tolerance


def refuse_gaps(harness: Harness, name: str, is_finite: NDArray[np.bool_]) -> None:
    """Raises an error if the number called `name` is not finite in some row of the data."""
    problem = harness.problem
    gaps = len(problem.examples) + np.flatnonzero(~is_finite[len(problem.examples) :])
    if len(gaps):
        message = f"{name} is NaN or infinite in {counted(len(gaps), 'row')}, which no formula can fit"
        hint = f"mend or remove such rows; one is for {call_text(harness, int(gaps[0]))}"
        raise Error.at(Stage.RUN, message, problem.form.place(":data"), hint)


def shuffled(run: Run, is_usable: NDArray[np.bool_]) -> Indexes:
    """Returns the usable rows that are not held out, in the order in which samples take them."""
    scoring = run.harness.scoring
    rows = np.flatnonzero((is_usable & (scoring.rows["weight"] > LEAST_WEIGHT))[: scoring.data_end])
    return np.random.default_rng(run.random_state(0)).permutation(rows)


class CompiledBlocks:
    """Compiles blocks, each as a function of the arguments and then its holes."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self._functions: list[list[int]] = []
        self._instances = harness.scoring.rows["instance"].astype(np.int64)

    def add(self, block: Block, hole_types: Sequence[Type], result: Type) -> int | None:
        """Compiles a block at these types, and returns its number, or None if it has no such type."""
        arguments = self.harness.problem.form.arguments
        taken = symbol_names(block.datum) | {each.name for each in arguments}
        holes = [Local(unused((f"hole-{i}",), taken), type_) for i, type_ in enumerate(hole_types)]
        if not (functions := self._compiled(block, arguments, holes, result)):
            return None
        self._functions.append(functions)
        return len(self._functions) - 1

    def _compiled(
        self, block: Block, arguments: Sequence[Local], holes: Sequence[Local], result: Type
    ) -> list[int]:
        """Returns the block's code for each instance of the signature, or none if it is ill typed."""
        harness = self.harness
        datum = filled(block, [Symbol(hole.name) for hole in holes])
        try:
            code = harness.problem.form.scope.block(datum, result, holes).expression
        except Error:
            return []
        return [harness.compiler.expression(code, [*arguments, *holes], each) for each in harness.instances]

    def calls(self, rows: Indexes) -> Calls:
        return self._calls(self._functions, self.harness.scoring.arguments, rows.copy())

    def _calls(self, functions: list[list[int]], arguments: Indexes, rows: Indexes) -> Calls:
        harness = self.harness
        table = np.array(functions, np.int64).reshape(-1, len(harness.instances))
        machine, step_limit = harness.runtime.address, harness.scoring.step_limit
        return Calls(machine, table, arguments, self._instances, rows, step_limit)

    def column(self, block: Block) -> Floats:
        """Returns a block's value in every row: NaN where it fails, or if it gives no float.

        It is passed only the arguments that it names, or a table would cost the square of its width.
        """
        harness, form = self.harness, self.harness.problem.form
        places, out = form.scope.places_seen_by(block.datum), np.full(len(self._instances), np.nan)
        words = np.ascontiguousarray(harness.scoring.arguments[:, places])
        if isinstance(block.expression, LocalReference) and block.result == FLOAT:
            out = words[:, 0].view(np.float64)
        elif functions := self._compiled(block, [form.arguments[place] for place in places], (), FLOAT):
            calls = self._calls([functions], words, np.arange(len(out)))
            apply(calls, FIRST_CALLED, np.empty((0, 0)), np.empty(0, np.int64), out)
        harness.refuse_if_stopped()
        return out
