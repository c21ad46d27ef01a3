"""Functions of Python's C interface that primitives call, so that they agree with Python digit for digit.

Those for Unicode lie behind the `Py_UNICODE_...` macros, and only read tables. The others need the GIL.
"""

from collections.abc import Callable
from typing import Any, cast

from numba.core import types

from stlisp.machine.jit import intrinsic, kernel
from stlisp.machine.state import MACHINE_TYPE, PAUSED, Machine, Pointer, fail

ADD_DOT_ZERO = 2  # Py_DTSF_ADD_DOT_0

_BYTES, _INT, _NULL = types.CPointer(types.uint8), types.intc, types.intp


def _declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return cast(Callable[..., Any], types.ExternalFunction(name, result(*arguments)))


def _unicode(name: str) -> Callable[[int], int]:
    return _declare(f"_PyUnicode_{name}", _INT, _INT)


is_alpha = _unicode("IsAlpha")
is_space = _unicode("IsWhitespace")
is_upper = _unicode("IsUppercase")
is_lower = _unicode("IsLowercase")
is_printable = _unicode("IsPrintable")
to_digit = _unicode("ToDecimalDigit")
to_upper = _unicode("ToUppercase")
to_lower = _unicode("ToLowercase")

take_gil = _declare("PyGILState_Ensure", _INT)
release_gil = _declare("PyGILState_Release", types.void, _INT)
error_occurred = _declare("PyErr_Occurred", types.intp)
clear_error = _declare("PyErr_Clear", types.void)
interrupt_occurred = _declare("PyOS_InterruptOccurred", _INT)  # and forgets it
set_interrupt = _declare("PyErr_SetInterrupt", types.void)
free = _declare("PyMem_Free", types.void, _BYTES)
double_to_string = _declare("PyOS_double_to_string", _BYTES, types.float64, _INT, _INT, _INT, _NULL)
string_to_double = _declare("PyOS_string_to_double", types.float64, _BYTES, _NULL, _NULL)


@intrinsic(_BYTES(MACHINE_TYPE, types.int64))
def _bytes_at(context: Any, builder: Any, machine: Any, address: Any) -> Any:
    heap = builder.extract_value(machine, Machine._fields.index("heap"))
    return builder.bitcast(builder.gep(heap, [address]), context.get_value_type(_BYTES))


bytes_at: Callable[[Machine, int], Pointer] = _bytes_at  # the heap from that word on, as C's `char *`


@kernel
def heed_interrupts(m: Machine) -> None:
    """Abandons a long instruction if Ctrl-C or a stop has come. Should the program go on, it starts again."""
    interrupted = False
    if not m.state.muted:  # a search's kernel would not return to Python to take the signal
        gil = take_gil()
        interrupted = interrupt_occurred() != 0
        if interrupted:
            set_interrupt()
        release_gil(gil)
    if interrupted or m.state.stop:
        fail(PAUSED)
