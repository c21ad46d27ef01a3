"""Declares what the checks of calls, members and options need of the checker, which calls them in turn."""

from abc import ABC, abstractmethod

from stlisp.diagnostics import Span
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.annotations import TypeReader
from stlisp.types.inference import Inference
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import Namespace
from stlisp.types.tree import Expression, Function, FunctionReference, Local, Variable


class BaseChecker(Inference, ABC):
    namespace: Namespace
    types: TypeReader
    uses: dict[Symbol, object]
    recursive_uses: list[FunctionReference]

    def infer(self, datum: Datum) -> Expression:
        return self.check(datum, Expected(self.fresh()))

    @abstractmethod
    def check(self, datum: Datum, expected: Expected) -> Expression: ...

    @abstractmethod
    def reference(self, target: Local | Variable | Function, span: Span) -> Expression: ...

    @abstractmethod
    def as_function(self, symbol: Symbol, arity: int, expected: Expected) -> Expression: ...
