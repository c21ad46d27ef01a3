"""Compiles some routines together as a unit, and loads it into this process."""

import functools
import pickle
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

from stlisp.background import child_environment, python_running
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.native import backend, stencils
from stlisp.machine.native.emission import emit, entry_name
from stlisp.machine.native.flow import Bytecode, Flow, Regions
from stlisp.machine.native.stencils import Stencil
from stlisp.machine.operations import Operation

Runner = Callable[..., Any]  # `here` or `apart`

_stencils: dict[Operation, Stencil] = {}


def here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function by running its module. Neither Ctrl-C nor the end of this process concerns it."""
    done = subprocess.run(
        python_running(function.__module__),
        input=pickle.dumps(arguments),
        capture_output=True,
        env=child_environment(),
        start_new_session=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was ended")
    return pickle.loads(done.stdout)


@functools.cache
def _target_options() -> dict[str, Any]:
    options: dict[str, Any] = {"opt": 2}
    cpu_target.target_context.codegen()._customize_tm_options(options)
    return options


def _stencils_for(operations: Iterable[Operation], run: Runner) -> dict[str, Stencil]:
    found = {
        each: _stencils.get(each) or stencils.cached(each)
        for each in sorted(operations, key=OPCODES.__getitem__)
    }
    _stencils.update({each: stencil for each, stencil in found.items() if stencil})
    if missing := [each for each in found if each not in _stencils]:
        made = run(stencils.make, [OPCODES[each] for each in missing], stencils.edition())
        _stencils.update(zip(missing, map(Stencil._make, made), strict=True))
    return {stencils.name_of(each): _stencils[each] for each in found}


@dataclass(eq=False)
class Unit:
    """Serves any machine that has all of its `sources`. Its code lasts as long as it does."""

    sources: Mapping[int, Bytecode]
    entries: list[int]
    objects: list[bytes]
    _engines: list[Any] = field(default_factory=list)  # two threads may each load it

    @functools.cached_property
    def cases(self) -> dict[int, int]:
        """Loads the code, and gives the address of the function for each entry."""
        machine = backend.target_machine(_target_options())
        self._engines.append(engine := llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine))
        for each in self.objects:
            engine.add_object_file(llvm.ObjectFileRef.from_data(each))
        engine.finalize_object()
        return {entry: engine.get_function_address(entry_name(entry)) for entry in self.entries}


def object_files(text: str, operations: Iterable[Operation], run: Runner, **options: str) -> list[bytes]:
    """Compiles a module that calls these operations' stencils. Its file follows those of their helpers."""
    used = _stencils_for(operations, run)
    bitcode = {name: stencil.bitcode for name, stencil in used.items()}
    compiled = run(backend.compile_module, text, bitcode, _target_options() | options)
    return [*(stencil.helpers for stencil in used.values() if stencil.helpers), compiled]


def compile_unit(flows: Iterable[Flow], run: Runner) -> Unit:
    by_start = {flow.start: flow for flow in flows}
    regions = Regions(by_start)
    sources = {start: flow.bytecode for start, flow in by_start.items()}
    return Unit(sources, sorted(regions.entries), object_files(*emit(regions), run))
