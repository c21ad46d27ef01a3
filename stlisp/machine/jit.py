"""Turns Python into machine code, by the decorators that every kernel in stlisp uses.

A `kernel` or an `inline` is called only by compiled code. An `entry` is called by Python, releases the GIL,
and is cached on disk together with all that it calls. None counts references, so a kernel may use and slice
the arrays that it is given, but can make or return one only under `allocating`. Division follows NumPy and
never raises.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from llvmlite.binding import Linkage
from numba.core import config, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic as numba_intrinsic

from stlisp.machine.cache import ContentCache

# The tests' mode: indexes are checked, and the collector runs after every instruction that allocates.
CHECKED = os.environ.get("STLISP_CHECKED") == "1"

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, object] = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "boundscheck": CHECKED,
}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": False}

# A user changes these settings of Numba's to debug their own functions. Kernels cannot run uncompiled, the
# loop's calls carry no debugging information, and unoptimised code holds addresses that cannot be cached.
_SETTINGS = {
    "OPT": type(config.OPT)(3),
    "DISABLE_JIT": 0,
    "BOUNDSCHECK": None,
    "DEBUGINFO_DEFAULT": 0,
    "DEBUG_JIT": 0,
    "DEBUG_NRT": 0,
    "EXTEND_VARIABLE_LIFETIMES": 0,
}


@contextmanager
def own_settings() -> Iterator[None]:
    config.reload_config()  # or Numba would do it while compiling, if the environment has changed
    theirs = {name: getattr(config, name) for name in _SETTINGS}
    vars(config).update(_SETTINGS)
    try:
        yield
    finally:
        vars(config).update(theirs)


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Leaves a helper unoptimised and without machine code, since it runs only inside entries."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class WholeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Tells LLVM that nothing else calls an entry's helpers, so it drops the arguments that they ignore."""

    emits_code = True  # tells the cache that this shapes the result

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.private  # an internal one would be confused with its namesakes
        super()._optimize_final_module()


class _WholeCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = WholeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Helper(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], targetoptions: dict[str, object]) -> None:
        super().__init__(function, targetoptions=targetoptions, pipeline_class=_LinkOnlyCompiler)

    def add_overload(self, result: Any) -> None:
        key = object()  # in place of the Python wrapper, by which callers find the code
        self.overloads[tuple(result.signature.args)] = result._replace(entry_point=key)
        self.targetctx.insert_user_function(key, result.fndesc, [result.library])

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Numba would compile a copy for every literal that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} can be called only from compiled code")


class _Entry(CPUDispatcher):  # type: ignore[misc]
    clock: tuple[float, float | None] = (0.0, None)  # seconds so far, and when the present work began

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            spent, began = _Entry.clock[0], time.perf_counter()
            _Entry.clock = spent, began
            try:
                with self._cache.turn(signature, self.targetctx), own_settings():
                    return super().compile(signature)
            finally:
                _Entry.clock = spent + time.perf_counter() - began, None


def seconds_compiling() -> float:
    """Returns the time spent compiling and loading entries in this process, which no budget counts."""
    spent, began = _Entry.clock
    return spent if began is None else spent + time.perf_counter() - began


def kernel(function: F) -> F:
    return cast(F, _Helper(function, targetoptions=dict(_INTERNAL)))


def inline(function: F) -> F:
    return cast(F, _Helper(function, targetoptions=_INTERNAL | {"forceinline": True}))


def tuned(**options: object) -> Callable[[F], F]:
    """Declares a `kernel` with further Numba options, such as `fastmath`."""

    def decorate(function: F) -> F:
        return cast(F, _Helper(function, targetoptions=_INTERNAL | options))

    return decorate


def allocating(function: F) -> F:
    """Declares a `kernel` that makes NumPy arrays. They leak unless its callers are `allocating` too."""
    return tuned(_nrt=True)(function)


def entry(purpose: str, *, allocating: bool = False, **options: object) -> Callable[[F], F]:
    """Declares an entry. `purpose` completes the notice "compiling ...", shown once for all that share it."""

    def decorate(function: F) -> F:
        settings = _OPTIONS | {"nogil": True, "_nrt": allocating} | options
        dispatcher = _Entry(function, targetoptions=settings, pipeline_class=_WholeCompiler)
        dispatcher._cache = ContentCache(function, purpose, recipe=(settings, WholeLibrary))
        return cast(F, dispatcher)

    return decorate


def address_of(entry_point: Callable[[int], int]) -> int:
    """Returns an entry's C function pointer, by which other kernels call it without compiling it again."""
    dispatcher = cast(Any, entry_point)
    dispatcher.compile((types.int64,))
    result = dispatcher.overloads[types.int64,]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


def external(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Declares a C function of this process, for kernels to call."""
    return cast(Callable[..., Any], types.ExternalFunction(name, result(*arguments)))


def intrinsic(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turns `emit(context, builder, *llvm_values)` into a function of up to three arguments for kernels."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        typed = signature, lambda context, builder, _, values: emit(context, builder, *values)
        by_arity = (lambda _: typed, lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return cast(Callable[..., Any], numba_intrinsic(by_arity[len(signature.args)]))

    return decorate
