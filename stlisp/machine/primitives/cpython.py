"""Declares the functions of Python's C interface by which primitives agree with Python digit for digit.

Those for Unicode lie behind the `Py_UNICODE_...` macros, and only read tables. The others need the GIL.
"""

from collections.abc import Callable
from typing import Any

from numba.core import types

from stlisp.machine.jit import external, intrinsic
from stlisp.machine.state import MACHINE_TYPE, Machine, Pointer

ADD_DOT_ZERO = 2  # Py_DTSF_ADD_DOT_0

_BYTES, _INT, _NULL = types.CPointer(types.uint8), types.intc, types.intp


def _unicode(name: str) -> Callable[[int], int]:
    return external(f"_PyUnicode_{name}", _INT, _INT)


is_alpha = _unicode("IsAlpha")
is_space = _unicode("IsWhitespace")
is_upper = _unicode("IsUppercase")
is_lower = _unicode("IsLowercase")
is_printable = _unicode("IsPrintable")
to_digit = _unicode("ToDecimalDigit")
to_upper = _unicode("ToUppercase")
to_lower = _unicode("ToLowercase")

error_occurred = external("PyErr_Occurred", types.intp)
clear_error = external("PyErr_Clear", types.void)
free = external("PyMem_Free", types.void, _BYTES)
double_to_string = external("PyOS_double_to_string", _BYTES, types.float64, _INT, _INT, _INT, _NULL)
string_to_double = external("PyOS_string_to_double", types.float64, _BYTES, _NULL, _NULL)


@intrinsic(_BYTES(MACHINE_TYPE, types.int64))
def _bytes_at(context: Any, builder: Any, machine: Any, address: Any) -> Any:
    heap = builder.extract_value(machine, Machine._fields.index("heap"))
    return builder.bitcast(builder.gep(heap, [address]), context.get_value_type(_BYTES))


bytes_at: Callable[[Machine, int], Pointer] = _bytes_at  # the heap from that word on, as C's `char *`
