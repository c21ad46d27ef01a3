"""Keeps compiled entry points on disk, found by what they were compiled from.

Numba's own cache looks only at the file that holds an entry point, so it misses an edit to a helper or a
constant. This one keys each result by all the code and constants that the entry point reaches. An upgrade
therefore never meets a stale result, and a damaged one fails its checksum and is compiled again.
"""

import contextlib
import dataclasses
import hashlib
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any, ClassVar

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from stlisp import notices
from stlisp.files import cache_folder
from stlisp.machine import compilers

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PLAIN = int, float, str, NoneType, Enum
_announced: set[str] = set()

# Numba's settings that change the code, besides the choice of processor. `OPT` does so although `jit`
# overrides it, since Numba has by then chosen its code generator.
_CODE_SETTINGS = (
    "OPT",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "DISABLE_INTEL_SVML",
    "LLVM_REFPRUNE_PASS",
    "LLVM_REFPRUNE_FLAGS",
)


class ContentCache:
    """Has the part of Numba's cache interface that a dispatcher uses."""

    declared: ClassVar[dict[object, "ContentCache"]] = {}  # for each entry of this package

    def __init__(self, function: Callable[..., object], purpose: str, recipe: Any) -> None:
        self.function = function
        self.recipe = recipe  # how it is compiled
        self.purpose = purpose
        self._names: dict[Any, str] = {}
        if function.__module__.startswith("stlisp."):
            self.declared.setdefault(function, self)

    @property
    def cache_path(self) -> Path:
        return cache_folder()

    @contextlib.contextmanager
    def turn(self, signature: Any, context: Any) -> Iterator[None]:
        """Holds a lock, so that of several first runs one compiles and the others wait for its result."""
        path = self._path(signature, context)
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):
                if not path.exists():
                    from filelock import FileLock

                    self._announce()
                    # Where files cannot be locked, each run compiles for itself.
                    held.enter_context(FileLock(path.with_suffix(".lock"), fallback_to_soft=False))
                    if self.function in self.declared and not path.exists():
                        compilers.enlist(self.purpose)
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError, AttributeError, ImportError):  # if a class that it names has moved
            if payload := read_intact(self._path(signature, context)):
                rtsys.initialize(context)  # all that loading needs; a full refresh would import SciPy
                return _rebuilt(context, *pickle.loads(payload))
        self._announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self.function.__name__} holds an address that is this process's alone")
        try:
            write_with_checksum(
                self._path(signature, result.target_context), serialize.dumps(result._reduce())
            )
        except OSError as error:
            self._explain(error)

    def _announce(self) -> None:
        try:
            _drafts(self.cache_path).cleanup()
        except OSError as error:
            self._explain(error)
            _announce_once(self.purpose, f"stlisp: compiling {self.purpose}")
        else:
            _announce_once(self.purpose, f"stlisp: compiling {self.purpose}; this happens only once")

    def _explain(self, error: OSError) -> None:
        _announce_once(
            str(self.cache_path),
            f"stlisp: cannot write to {self.cache_path} ({error.strerror}), so every run has to compile; "
            "set STLISP_CACHE to a folder that can be written",
        )

    def _path(self, signature: Any, context: Any) -> Path:
        if signature not in self._names:
            key = digest((self.function, signature, self.recipe), context)
            self._names[signature] = f"{self.function.__name__}-{key}.kernel"
        return self.cache_path / self._names[signature]


def _rebuilt(context: Any, library: Any, function: Any, *rest: Any) -> Any:
    """Loads a stored result. Its bitcode, which would take most of the time, is read only if it is linked.

    Numba reads that to learn which symbols there are, so it is given a module that merely lists them.
    """
    name, kind, (code, bitcode) = library
    symbols = function.llvm_func_name, function.llvm_cpython_wrapper_name, function.llvm_cfunc_wrapper_name
    listing = "".join(f'@"{each}" = global i8 0\n' for each in symbols if each.encode() in code)
    library = name, kind, (code, llvm.parse_assembly(listing).as_bitcode())
    result = CompileResult._rebuild(context, library, function, *rest)
    result.library._get_module_for_linking = lambda: llvm.parse_bitcode(bitcode)
    return result


def digest(source: object, context: Any) -> str:
    """Returns a hash of all the code and constants that `source` reaches, and of what compiles them."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = [getattr(config, name) for name in _CODE_SETTINGS]
    toolchain = versions, settings, context.codegen().magic_tuple()
    description = [repr(toolchain)]
    _describe(source, description, set())
    return hashlib.sha256("\n".join(description).encode()).hexdigest()[:32]


def read_intact(path: Path) -> memoryview | None:
    """Returns what `write_with_checksum` wrote, or None if that is missing or damaged."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        payload = memoryview(stored)[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() == stored[:_CHECKSUM_BYTES]:
            return payload
    return None


def write_with_checksum(path: Path, payload: bytes) -> None:
    with _drafts(path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        draft.replace(path)


def _drafts(folder: Path) -> "tempfile.TemporaryDirectory[str]":
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=folder)


def _announce_once(subject: str, notice: str) -> None:
    if subject not in _announced:
        _announced.add(subject)
        notices.announce(notice)


def _describe(thing: Any, lines: list[str], seen: set[int]) -> None:
    """Adds lines that change whenever compiling against `thing` could give other code."""
    if isinstance(thing, _PLAIN):  # most things are
        lines.append(repr(thing))
        return
    inner = getattr(thing, "py_func", None) or getattr(thing, "_defn", None)
    if isinstance(inner, FunctionType):
        lines.append(repr(getattr(thing, "targetoptions", "")))
        thing = inner
    if isinstance(thing, FunctionType):
        lines.append(thing.__qualname__)
        if id(thing) not in seen and not thing.__module__.startswith(("numba.", "numpy.", "llvmlite.")):
            seen.add(id(thing))
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            _describe((cells, thing.__defaults__), lines, seen)
            _describe_code(thing.__code__, thing, lines, seen)
    elif isinstance(thing, numba.types.BaseTuple):
        _describe((getattr(thing, "fields", ()), thing.types), lines, seen)
    elif isinstance(thing, tuple | list):
        lines.append(str(len(thing)))
        for item in thing:
            _describe(item, lines, seen)
    elif isinstance(thing, dict):
        _describe(list(thing.items()), lines, seen)
    elif isinstance(thing, type):
        lines.append(f"{thing.__name__} {getattr(thing, '_fields', '')} {getattr(thing, '__members__', '')}")
        if getattr(thing, "emits_code", False):
            owners = [each for each in thing.__mro__ if getattr(each, "emits_code", False)]
            _describe(
                [item for each in owners for item in vars(each).values() if callable(item)], lines, seen
            )
    elif dataclasses.is_dataclass(thing):
        _describe([getattr(thing, part.name) for part in dataclasses.fields(thing)], lines, seen)
    elif isinstance(thing, np.ndarray):
        lines.append(f"{thing.dtype} {thing.shape} {thing.tobytes().hex()}")
    else:
        lines.append(getattr(thing, "__name__", None) or repr(thing))


def _describe_code(code: CodeType, function: FunctionType, lines: list[str], seen: set[int]) -> None:
    lines.append(f"{code.co_code.hex()} {code.co_names}")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _describe_code(constant, function, lines, seen)
        elif constant != function.__doc__:
            lines.append(repr(constant))
    reached = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
    for module in [item for item in reached if isinstance(item, ModuleType)]:
        if module.__name__.startswith("stlisp"):
            reached += [getattr(module, name) for name in code.co_names if hasattr(module, name)]
    _describe(reached, lines, seen)
