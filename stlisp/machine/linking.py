"""Links the large parts of primitives on first use, so that a program waits only for those that it calls.

A `linked` kernel is compiled by itself, and called through a pointer. While that is null, a call leaves the
loop with a request; Python loads the kernel, and the instruction starts again. An instruction therefore calls
one before it charges or allocates anything, or its first run would cost more than the others.

A `handed_over` function is Python. A call leaves the loop likewise, and gives the instruction its result.
"""

import ctypes
import inspect
import zlib
from collections.abc import Callable
from typing import Any, cast

import llvmlite.binding
from llvmlite import ir
from numba.core import cgutils, types

from stlisp.machine.jit import F, entry, inline, intrinsic
from stlisp.machine.operations import numba_type
from stlisp.machine.state import HOST_CALL, Machine, fail
from stlisp.machine.storage import Storage
from stlisp.machine.words import Word

_WORD = ir.IntType(64)

# What Python does for each request: it gives the instruction's result, or None to run that again.
REQUESTS: dict[int, Callable[[Storage], Word | None]] = {}


def _register(function: Callable[..., Any], serve: Callable[[Storage], Word | None]) -> int:
    """Registers a request under a number that is the same in every process, since cached code holds it."""
    request = zlib.crc32(f"{function.__module__}.{function.__qualname__}".encode())
    if request in REQUESTS:
        raise ValueError(f"{function.__qualname__} has the same number as another request")
    REQUESTS[request] = serve
    return request


@inline
def _ask(m: Machine, request: int) -> None:
    m.state.result = request
    fail(HOST_CALL)


def _spread(call: Callable[[Any], Any], arity: int) -> Any:
    """Makes a kernel of that many parameters, which passes them to `call` as one tuple."""
    by_arity = {
        2: lambda m, a: call((m, a)),
        3: lambda m, a, b: call((m, a, b)),
        4: lambda m, a, b, c: call((m, a, b, c)),
        5: lambda m, a, b, c, d: call((m, a, b, c, d)),
        6: lambda m, a, b, c, d, e: call((m, a, b, c, d, e)),
    }
    return inline(cast(Callable[..., Any], by_arity[arity]))


def _signature(function: Callable[..., Any]) -> Any:
    *taken, result = map(numba_type, function.__annotations__.values())
    return result(*taken)


def _caller(symbol: str, request: int, signature: Any) -> Callable[[Any], Any]:
    """Calls the function whose address is at `symbol`. What it fails with passes up, as from any kernel."""

    @intrinsic(types.int64(types.none))
    def address(context: Any, builder: Any, _: Any) -> Any:
        cell = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, _WORD, symbol)
        return builder.load_atomic(cell, "acquire", ctypes.sizeof(ctypes.c_int64))

    @intrinsic(signature.return_type(types.int64, types.Tuple(signature.args)))
    def call_at(context: Any, builder: Any, pointer: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        callee = builder.inttoptr(pointer, convention.get_function_type(*kinds).as_pointer())
        status, result = convention.call_function(
            builder, callee, *kinds, cgutils.unpack_tuple(builder, arguments)
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    @inline
    def call(arguments: Any) -> Any:
        pointer = address(None)
        if pointer == 0:
            _ask(arguments[0], request)
        return call_at(pointer, arguments)

    return call


def linked(purpose: str) -> Callable[[F], F]:
    """Declares a kernel that takes the machine first and gives a value. `purpose` is as for an `entry`."""

    def decorate(function: F) -> F:
        signature, cell = _signature(function), ctypes.c_int64()

        def load(_: Storage) -> None:
            if not cell.value:
                compiled.compile(signature)
                result = compiled.overloads[signature.args]
                cell.value = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

        compiled: Any = entry(purpose, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
        request = _register(function, load)
        symbol = f"stlisp_link_{request}"
        llvmlite.binding.add_symbol(symbol, ctypes.addressof(cell))
        return cast(F, _spread(_caller(symbol, request, signature), len(signature.args)))

    return decorate


def handed_over(function: Callable[..., Word]) -> Callable[..., None]:
    """Has Python run `function(storage, *words)` where a kernel calls it with the machine and the words."""
    count = len(inspect.signature(function).parameters) - 1

    def serve(storage: Storage) -> Word:
        first = storage.state.scratch
        return function(storage, *storage.heap_words[first : first + count])

    request = _register(function, serve)

    @inline
    def call(arguments: Any) -> None:
        m, words = arguments[0], arguments[1:]
        for index in range(count):
            m.heap[m.state.scratch + index] = words[index]
        _ask(m, request)

    return cast(Callable[..., None], _spread(call, 1 + count))
