"""Makes one call from Python into a machine."""

import inspect
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from stlisp.data.names import python_names
from stlisp.machine.runtime import Runtime
from stlisp.machine.state import FOREVER
from stlisp.machine.values import Value
from stlisp.machine.words import Word
from stlisp.python.converters import Convert, can_nest, deep_values
from stlisp.python.errors import ConversionError, wrong_value
from stlisp.python.from_python import FromPython
from stlisp.python.to_python import ToPython
from stlisp.types.terms import BOOL, FLOAT, INT, STRING, Applied, Type


class Marshaller(NamedTuple):
    from_python: FromPython
    to_python: ToPython


class Code(Protocol):
    """This is a function value. A closure moves in a collection, so its word is read at the last moment."""

    @property
    def word(self) -> Word: ...


class Header(NamedTuple):
    """It holds the names of a function and its arguments, for errors and keywords."""

    name: str
    argument_names: tuple[str, ...]

    @classmethod
    def anonymous(cls, name: str, term: Applied) -> "Header":
        return cls(name, tuple(f"x{number}" for number in range(1, len(term.arguments))))

    @property
    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature(
            [inspect.Parameter(name, kind) for name in python_names(self.argument_names)]
        )

    def bind(self, arguments: Sequence[object], named: dict[str, object]) -> tuple[Any, ...]:
        try:
            return self.signature.bind(*arguments, **named).args
        except TypeError as error:
            raise wrong_value(f"{self.name}{self.signature}: {error}") from None

    def role(self, index: int) -> str:
        return f"the argument {self.argument_names[index]} of {self.name}"


def checked(convert: Convert, value: object, role: str, name: str, term: Type, advice: str = "") -> Value:
    """Converts a value, or raises an error that names it by `role` and `name`, and wants `term`."""
    try:
        return convert(value)
    except ConversionError as mismatch:
        mismatch.why = mismatch.why or advice
        error = mismatch.blame(role, name, term)
    except RecursionError:
        error = wrong_value(f"{role} holds itself, or is nested too deeply")
    raise error from None  # out here, it does not keep all those frames alive


class Caller:
    """Calls the functions of one type on one machine. It lets the machine's own exceptions through."""

    def __init__(self, runtime: Runtime, marshaller: Marshaller, header: Header, term: Applied) -> None:
        *taken, result = term.arguments
        self._runtime, self._header, self._types = runtime, header, taken
        self._converters = [marshaller.from_python[part] for part in taken]
        self._encoders = [runtime.codecs[part].encode for part in taken]
        self._decode, self._convert = runtime.codecs[result].decode, marshaller.to_python[result]
        self.call = self._call_deeply if can_nest(term) else self._call

    def _call(self, code: Code, arguments: Sequence[object], step_limit: int = FOREVER) -> Any:
        """Converting may run the user's code, and so the machine: no word is made until that is over."""
        try:
            values = list(map(operator.call, self._converters, arguments))
        except (ConversionError, RecursionError):
            values = self._blaming(arguments)
        words = list(map(operator.call, self._encoders, values))
        return self._convert(self._decode(self._runtime.call(code.word, words, step_limit)))

    def _blaming(self, arguments: Sequence[object]) -> list[Value]:
        values = []
        for index, (argument, term) in enumerate(zip(arguments, self._types, strict=True)):
            names = self._header.role(index), self._header.argument_names[index]
            is_column = getattr(argument, "ndim", 0) > 0 and term in (INT, FLOAT, BOOL, STRING)
            advice = "the function's map method takes many rows at once" if is_column else ""
            values.append(checked(self._converters[index], argument, *names, term, advice))
        return values

    def _call_deeply(self, code: Code, arguments: Sequence[object], step_limit: int = FOREVER) -> Any:
        with deep_values():
            return self._call(code, arguments, step_limit)
