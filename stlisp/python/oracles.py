"""Makes a Python function a `:like` reference or an `:ensures` property.

It is called on made-up inputs, so an exception only fails that call, and its instructions count as steps.
"""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

from stlisp.limits import LARGEST_INT
from stlisp.python.core import Core
from stlisp.python.errors import Failure
from stlisp.python.foreign import steps_left
from stlisp.search.grammar.prior.properties import atoms
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form

LONGEST_LITERAL, MOST_LITERALS, MOST_PARTS = 16, 32, 1_000


class _OutOfSteps(BaseException):
    """This is no `Exception`, so that the user's own handlers let it through."""


def oracle(core: Core, role: str, function: Callable[..., Any], arguments: Iterable[str]) -> Datum:
    """Writes a lambda that calls the function. It shows the function's literals, which guide the inputs."""
    limited = functools.partial(_limited, function)
    limited.__wrapped__ = function  # type: ignore[attr-defined]  # its text is the function's
    names = Form(tuple(map(Symbol, arguments)))
    call = form(core.register_function(role, limited, len(names.items)), *names.items)
    literals = list(dict.fromkeys(_literals(function)))[:MOST_LITERALS]
    shown = Form(tuple(form("_", Literal(each)) for each in literals))
    return form("lambda", names, form("let", shown, call) if literals else call)


def _limited(function: Callable[..., Any], *arguments: object) -> Any:
    left, outer = steps_left(), sys.gettrace()

    def trace(frame: FrameType, _event: str, _argument: object) -> Any:
        nonlocal left
        frame.f_trace_opcodes = True  # since `while True: pass` starts no new line
        if (left := left - 1) < 0:
            raise _OutOfSteps
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless a frame has asked beforehand
    sys.settrace(trace)
    try:
        try:
            result = function(*arguments)
        finally:
            sys.settrace(outer)
    except _OutOfSteps:
        raise Failure(kind="Too-Much-Time") from None
    except Failure:
        raise
    except Exception as error:
        raise Failure(f"{type(error).__name__}: {error}") from None
    if any(type(each) is int and abs(each) > LARGEST_INT for each in atoms(result, MOST_PARTS)):
        raise Failure(kind="Integer-Overflow")
    return result


def _literals(function: Callable[..., Any]) -> Iterator[Any]:
    """Yields the numbers and short texts in a function's code, and in what it names in its own module."""
    function = inspect.unwrap(function)
    home, pending = getattr(function, "__globals__", {}), [function]
    seen = set[int]()
    for part in pending:
        if id(part) in seen or len(seen) == MOST_PARTS:
            continue
        seen.add(id(part))
        if inspect.isfunction(part) and part.__globals__ is home:
            pending += [part.__code__, part.__defaults__, *inspect.getclosurevars(part).nonlocals.values()]
        elif isinstance(part, CodeType):
            pending += [*part.co_consts, *map(home.get, part.co_names)]
        elif isinstance(part, list | tuple | dict | set | frozenset) and len(part) <= MOST_LITERALS:
            pending += sorted(part, key=repr) if isinstance(part, set | frozenset) else part
            pending += part.values() if isinstance(part, dict) else ()
        elif _can_be_written(part):
            yield part


def _can_be_written(value: Any) -> bool:
    if type(value) is str:
        return len(value) <= LONGEST_LITERAL
    return (type(value) is int and abs(value) <= LARGEST_INT) or (
        type(value) is float and math.isfinite(value)
    )
