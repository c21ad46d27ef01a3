"""One operator over many rows.

A primitive's column version is its scalar function inlined into a loop, which LLVM turns into vector
instructions. The user's blocks are called on the machine, row by row. Either gives NaN where it would raise.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import call, mark, roll_back, set_argument
from stlisp.machine.jit import entry, inline, intrinsic, kernel, tuned
from stlisp.machine.primitives import PRIMITIVES
from stlisp.machine.state import RETURNED, Machine, attach
from stlisp.machine.words import NAN, Word, as_float, as_word
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.operators import CHOOSE, FIRST_CALLED, OPERATORS, Indexes, primitive_of

PURPOSE = "the search for formulas"

# Sums may be reordered, so that they vectorise.
reducing = tuned(fastmath={"reassoc", "contract"}, forceinline=True)

_COLUMN = types.float64[::1]
_SCALAR_VERSIONS = [PRIMITIVES[primitive_of(operator)].compiled("Float") for operator in OPERATORS]


class Calls(NamedTuple):
    """Holds blocks, compiled as functions of the arguments and then their holes, and rows to call them on."""

    machine: int
    functions: Indexes  # by block and instance
    arguments: Indexes  # by row of the problem
    instances: Indexes  # by row of the problem
    rows: Indexes  # which of those a column holds
    step_limit: int


def _emit_loop(context: Any, builder: Any, function: Any, operands: list[Any], out: Any) -> None:
    signature = (types.float64,) * function.py_func.__code__.co_argcount
    function.compile(signature)
    compiled = function.overloads[signature]
    context.add_linking_libs([compiled.library])
    with cgutils.for_range(builder, out.nitems) as loop:
        values = [builder.load(builder.gep(each.data, [loop.index])) for each in operands[: len(signature)]]
        status, result = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, values
        )
        result = builder.select(status.is_error, ir.DoubleType()(math.nan), result)
        builder.store(result, builder.gep(out.data, [loop.index]))


@intrinsic(types.none(types.int64, types.UniTuple(_COLUMN, 2), _COLUMN))
def _switch(context: Any, builder: Any, op: Any, operands: Any, out: Any) -> Any:
    *columns, result = (
        context.make_array(_COLUMN)(context, builder, each)
        for each in (*cgutils.unpack_tuple(builder, operands), out)
    )
    end = builder.append_basic_block("end")
    switch = builder.switch(op, end)
    for number, function in enumerate(_SCALAR_VERSIONS):
        case = builder.append_basic_block()
        switch.add_case(number, case)
        builder.position_at_end(case)
        _emit_loop(context, builder, function, columns, result)
        builder.branch(end)
    builder.position_at_end(end)
    return context.get_dummy_value()


_run_switch: Callable[[int, tuple[Floats, Floats], Floats], None] = _switch


@kernel
def run_primitive(op: int, first: Floats, last: Floats, out: Floats) -> None:
    """Applies a primitive to whole columns. An operator of one operand is given it twice."""
    _run_switch(op, (first, last), out)


@inline
def float_word(number: float) -> Word:
    return as_word(number) if number == number else NAN


@inline
def call_block(m: Machine, calls: Calls, block: int, row: int, holes: int) -> bool:
    """Calls a block, and says whether it returned. The caller sets holes, reads the result and rolls back."""
    count = calls.arguments.shape[1]
    for index in range(count):
        set_argument(m, index, calls.arguments[row, index])
    function = calls.functions[block, calls.instances[row]]
    return not m.state.stop and call(m, function, count + holes, calls.step_limit) == RETURNED


@kernel
def _run_block(calls: Calls, block: int, cells: Floats, operands: Indexes, out: Floats) -> None:
    m = attach(calls.machine)
    mark(m, CANDIDATE_WORDS)
    for index in range(len(out)):
        for hole in range(len(operands)):
            set_argument(m, calls.arguments.shape[1] + hole, float_word(cells[operands[hole], index]))
        returned = call_block(m, calls, block, calls.rows[index % len(calls.rows)], len(operands))
        out[index] = as_float(m.state.result) if returned else math.nan
        roll_back(m)


@kernel
def _choose(cells: Floats, operands: Indexes, out: Floats) -> None:
    for row in range(len(out)):
        subject, threshold = cells[operands[0], row], cells[operands[1], row]
        out[row] = cells[operands[2 if subject > threshold else 3], row]


@inline
def compute(calls: Calls, op: int, cells: Floats, operands: Indexes, out: Floats) -> None:
    """Applies any operator to the rows of `cells` that `operands` numbers."""
    if op < CHOOSE:
        run_primitive(int(np.int64(op)), cells[operands[0]], cells[operands[len(operands) - 1]], out)
    elif op == CHOOSE:
        _choose(cells, operands, out)
    else:
        _run_block(calls, op - FIRST_CALLED, cells, operands, out)


@entry(PURPOSE)
def apply(calls: Calls, op: int, cells: Floats, operands: Indexes, out: Floats) -> None:
    """Lets Python call `compute`. A column may hold the rows many times over."""
    compute(calls, op, cells, operands, out)


@reducing
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@inline
def multiply(a: Floats, b: Floats, factor: float, out: Floats) -> None:
    for index in range(len(out)):
        out[index] = factor * a[index] * b[index]


@inline
def scale(a: Floats, factor: float, out: Floats) -> None:
    for index in range(len(out)):
        out[index] = factor * a[index]


@inline
def add_multiple(a: Floats, factor: float, out: Floats) -> None:
    for index in range(len(out)):
        out[index] += factor * a[index]
