"""Computes on the machine whatever needs no argument, such as the pieces of a pattern."""

from collections.abc import Sequence

from stlisp.compiler.compiler import Compiler
from stlisp.export.selection import Selection
from stlisp.export.sql.values import Bindings, Closure, Known, RefusedError, Value, grounded
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.values import Pinned
from stlisp.machine.words import Word
from stlisp.saving.repeatability import is_pure
from stlisp.types.terms import Type
from stlisp.types.tree import Assign, Expression, Function, FunctionReference, Variable, walk

_MOST_STEPS = 100_000_000
_UNTYPED = {"%size", "%cast"}  # what they give need not be a value of their result's type


class Constants:
    def __init__(self, selection: Selection) -> None:
        namespace = selection.namespace
        self._compiler = Compiler(Runtime(), namespace.library.lookup, lambda: namespace)
        self._unset = [each for each in selection.definitions if isinstance(each, Variable)]
        bodies = [each.body for each in selection.definitions if isinstance(each, Function) and each.body]
        targets = [node.target for body in bodies for node in walk(body) if isinstance(node, Assign)]
        self._assigned = {each for each in targets if isinstance(each, Variable)}
        self._is_pure: dict[Function, bool] = {}

    def can_compute(self, function: Function, arguments: Sequence[Value]) -> bool:
        is_typed = function.name not in _UNTYPED
        return is_typed and all(map(self._is_constant, arguments)) and self._has_no_effect(function)

    def call(self, function: Function, bindings: Bindings, arguments: Sequence[Value], result: Type) -> Known:
        instance = [grounded(each, bindings) for each in function.scheme.parameters]
        return self._decoded(result, self._run(self._compiler.function(function, instance), arguments))

    def value(self, node: Expression, type_: Type) -> Known:
        """Computes an expression that names no local."""
        return self._decoded(type_, self._run(self._compiler.expression(node), ()))

    def _is_constant(self, value: Value) -> bool:
        if not isinstance(value, Closure):
            return isinstance(value, Known)
        is_fixed = all(
            self._is_constant(each) and not local.assigned for local, each in value.captured.items()
        )
        return is_fixed and is_pure(value.code, self._assigned, trusts_variables=True)

    def _has_no_effect(self, function: Function) -> bool:
        if function not in self._is_pure:
            reference = FunctionReference(function.scheme.type, function.span, function, ())
            self._is_pure[function] = is_pure(reference, (), trusts_variables=True)
        return self._is_pure[function]

    def _decoded(self, type_: Type, word: Word) -> Known:
        return Known(type_, self._compiler.runtime.decode(type_, word))

    def _word(self, value: Value) -> Word:
        if isinstance(value, Known):
            return self._compiler.runtime.encode(value.type, value.value)
        assert isinstance(value, Closure)
        maker = self._compiler.expression(value.code, list(value.captured), value.bindings)
        return self._run(maker, list(value.captured.values()))

    def _run(self, address: Word, arguments: Sequence[Value]) -> Word:
        compiler, runtime = self._compiler, self._compiler.runtime
        while self._unset:
            variable = self._unset.pop(0)
            assert variable.initial is not None
            word = compiler.evaluate(variable.initial)
            runtime.heap_words[compiler.slot(variable)] = word
        pinned = [Pinned(runtime, self._word(each)) for each in arguments]
        try:
            return runtime.call(address, [each.word for each in pinned], _MOST_STEPS)
        except UncaughtError as uncaught:
            [reason] = uncaught.error.fields or [f"this always raises {uncaught.error.variant.name}"]
            raise RefusedError(reason) from None
