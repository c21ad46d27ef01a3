"""Lets an instruction that may take long notice Ctrl-C, or a stop from another thread."""

from numba.core import types

from stlisp.machine.jit import external, inline, kernel
from stlisp.machine.state import PAUSED, Machine, fail

take_gil = external("PyGILState_Ensure", types.intc)
release_gil = external("PyGILState_Release", types.void, types.intc)
_interrupt_occurred = external("PyOS_InterruptOccurred", types.intc)  # and forgets it
_set_interrupt = external("PyErr_SetInterrupt", types.void)


@kernel
def is_interrupted(m: Machine) -> bool:
    signalled = False
    if not m.state.muted:  # a search's kernel would not return to Python to take the signal
        gil = take_gil()
        signalled = _interrupt_occurred() != 0
        if signalled:
            _set_interrupt()
        release_gil(gil)
    return signalled or m.state.stop != 0


@inline
def heed_interrupts(m: Machine) -> None:
    """Abandons the instruction if Ctrl-C or a stop has come. Should the program go on, it starts again."""
    if is_interrupted(m):
        fail(PAUSED)
