"""Lets a kernel tell LLVM about its branches and loops. No hint changes a result."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from stlisp.machine.jit import intrinsic


def emit_barrier(builder: Any) -> None:
    """Emits an instruction that does nothing, and that LLVM will not move, merge or copy into a vector."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@intrinsic(types.boolean(types.boolean))
def _rarely(context: Any, builder: Any, condition: Any) -> Any:
    bit = condition.type
    expect = builder.module.declare_intrinsic("llvm.expect", [bit], ir.FunctionType(bit, [bit, bit]))
    return builder.call(expect, [condition, bit(0)])


@intrinsic(types.int64(types.boolean, types.int64, types.int64))
def _choose(context: Any, builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    chosen = builder.select(condition, yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@intrinsic(types.none())
def _keep_scalar(context: Any, builder: Any) -> Any:
    emit_barrier(builder)
    return context.get_dummy_value()


@intrinsic(types.none())
def _keep_apart(context: Any, builder: Any) -> Any:
    builder.function.attributes.add("noinline")
    return context.get_dummy_value()


rarely: Callable[[bool], bool] = _rarely  # keeps a branch off the hot path
choose: Callable[[bool, int, int], int] = _choose  # `yes if condition else no`, without a branch
keep_scalar: Callable[[], None] = _keep_scalar  # in a loop of a few passes, which vectors would only slow
keep_apart: Callable[[], None] = _keep_apart  # in a `kernel` whose code would crowd its callers' hot paths
