"""Defines the machine as kernels see it, and the statuses by which they leave it.

One block of memory holds the state, the samples, the heap, the code and the stack. The heap begins with the
global slots, and is followed by the collector's and the undo log's tables.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

import numba
import numpy as np
from llvmlite import ir
from numba.core import types

from stlisp.limits import GLOBAL_SLOTS
from stlisp.machine.jit import inline, intrinsic
from stlisp.types.terms import ERROR


class State(ctypes.Structure):
    code: int  # addresses
    stack: int
    last_frame: int  # the last at which one may start

    pc: int
    frame: int
    result: int  # the value returned, or the `Error` raised
    raising: int  # Python sets this to raise `result` at `pc`
    handler: int  # where on the stack the innermost `try` keeps its record, or 0
    held: int  # words at the bottom of the stack that belong to the caller, and survive collections
    largest_frame: int

    steps: int
    deadline: int  # `steps` may not pass this
    horizon: int  # at this many steps the loop pauses, to collect or to let Ctrl-C in
    muted: int  # nothing is printed
    stop: int  # another thread sets this to end a search

    top: int  # the first unused heap word
    mark: int  # the collector leaves what is below alone
    protected: int  # writes below this are logged: `mark` in a search, otherwise 0
    threshold: int  # past this, collect at the next pause
    ceiling: int  # past this, allocation fails
    old: int  # the next collection takes the words below this to be live; 0 makes it a full one
    survivors: int  # those below this have survived one, and are old after the next
    old_limit: int  # with more old words than this, it looks at them all again
    heap_end: int
    globals_used: int
    logged: int  # words in the undo log
    changes: int  # `top + changes` rises whenever anything outside the stack changes

    has_ropes: int
    flattened: int  # the end of the last slice that a rope was flattened to since a collection
    credit_used: int  # `steps` less this may be spent on copying long lists

    scratch: int  # where in `heap` each table starts
    live_bits: int
    block_table: int
    logged_bits: int
    undo_log: int
    cards: int

    loop: int  # C function pointers
    host: int

    cases: int  # where in `heap` the table starts that has a function for each opcode
    callee: int  # the address of the function that the loop paused before calling, or 0
    next_sample: int  # at this many steps the loop notes where it is
    samples: int  # how many it has taken since Python last looked


State._fields_ = [(name, ctypes.c_int64) for name in State.__annotations__]


class Pointer(Protocol):
    def __getitem__(self, index: int) -> int: ...

    def __setitem__(self, index: int, value: int) -> None: ...


class Machine(NamedTuple):
    state: State
    code: Pointer
    stack: Pointer
    heap: Pointer


STATE_WORDS = 64
SAMPLES_KEPT = 128  # each is `pc` and `callee`
HEAP_OFFSET = STATE_WORDS + 2 * SAMPLES_KEPT  # in words, from the start of the block

RANDOM_SLOT = 0  # the state of `random`, kept in a global so that a search undoes it
OUTPUT_SLOT = 1  # text that Python has yet to write
FIRST_FREE_SLOT = 2
HEAP_START = GLOBAL_SLOTS
CARD_SHIFT = 9  # a card says that one of so many old words may refer to a newer one
FOREVER = 1 << 62
WORD_SHIFT = 3  # from words to bytes

BROKEN = 1  # Numba's status for an exception: a fault in stlisp itself
RETURNED = 2
RAISED = 3
PAUSED = 4
STOPPED = 5
HOST_CALL = 6
NEEDS_MEMORY = 7
FIRST_ERROR_STATUS = 8  # plus the tag of an `Error` without fields

_ERROR_STATUS = {variant.name: FIRST_ERROR_STATUS + variant.tag for variant in ERROR.constructor.variants}
BAD_LIST_ELEMENT = _ERROR_STATUS["Bad-List-Element"]
TOO_MUCH_TIME = _ERROR_STATUS["Too-Much-Time"]
DIVISION_BY_ZERO = _ERROR_STATUS["Division-By-Zero"]
SINGULAR_MATRIX = _ERROR_STATUS["Inversion-Of-Singular-Matrix"]
INTEGER_OVERFLOW = _ERROR_STATUS["Integer-Overflow"]
TOO_MUCH_MEMORY = _ERROR_STATUS["Too-Much-Memory"]

WORDS_TYPE = types.CPointer(types.int64)
_STATE = numba.from_dtype(np.dtype([(name, np.int64) for name in State.__annotations__], align=True))
MACHINE_TYPE = types.NamedTuple((_STATE, types.CPointer(types.int32), WORDS_TYPE, WORDS_TYPE), Machine)


class StrayFailureError(Exception):
    """Says that a kernel called `fail` outside the loop."""


def state_field(builder: Any, address: Any, name: str) -> Any:
    """Emits a pointer to a field of the state at this address."""
    block = builder.inttoptr(address, address.type.as_pointer())
    return builder.gep(block, [address.type(list(State.__annotations__).index(name))])


def emit_attach(context: Any, builder: Any, address: Any) -> Any:
    block = builder.inttoptr(address, address.type.as_pointer())
    code, stack = (
        builder.inttoptr(builder.load(state_field(builder, address, name)), block.type)
        for name in ("code", "stack")
    )
    heap = builder.gep(block, [address.type(HEAP_OFFSET)])
    pointers = zip((block, code, stack, heap), MACHINE_TYPE, strict=True)
    parts = [builder.bitcast(pointer, context.get_value_type(member)) for pointer, member in pointers]
    return context.make_tuple(builder, MACHINE_TYPE, parts)


@intrinsic(WORDS_TYPE(WORDS_TYPE, types.int64))
def _shifted(context: Any, builder: Any, pointer: Any, words: Any) -> Any:
    return builder.gep(pointer, [words])


@intrinsic(types.int64(WORDS_TYPE))
def _location(context: Any, builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, ir.IntType(64))


@intrinsic(types.none(types.int64))
def _fail(context: Any, builder: Any, status: Any) -> Any:
    # Numba's functions return a status, which callers pass up. After inlining, that costs nothing.
    with builder.if_then(ir.Constant(ir.IntType(1), 1)):
        context.call_conv.set_static_user_exc(builder, StrayFailureError)
        builder.ret(builder.trunc(status, ir.IntType(32)))
    return context.get_dummy_value()


@intrinsic(types.int64(types.int64, MACHINE_TYPE))
def _call_pointer(context: Any, builder: Any, pointer: Any, machine: Any) -> Any:
    function = builder.inttoptr(pointer, ir.FunctionType(pointer.type, [pointer.type]).as_pointer())
    return builder.call(function, [builder.ptrtoint(builder.extract_value(machine, 0), pointer.type)])


# The machine whose block starts at this address.
attach: Callable[[int], Machine] = intrinsic(MACHINE_TYPE(types.int64))(emit_attach)
shifted: Callable[[Pointer, int], Pointer] = _shifted  # by that many words
location: Callable[[Pointer], int] = _location  # the address, in bytes
fail: Callable[[int], NoReturn] = _fail  # abandons the instruction with a status
call_pointer: Callable[[int, Machine], int] = _call_pointer  # passes the machine's address to a C function


@inline
def stack_index(m: Machine, frame: Pointer) -> int:
    return location(frame) - location(m.stack) >> WORD_SHIFT
