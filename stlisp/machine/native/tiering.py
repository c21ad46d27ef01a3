"""Finds the hot routines from the loop's samples, has them compiled, and patches a machine to use the result.

A routine is compiled once the loop has spent on it about what compiling would cost, so a short program starts
nothing. Heat and units belong to the process, and are found by a routine's address and instructions. The
machines of a search's threads therefore share them, and no machine can get code that is not its own.

To patch an instruction is to give it a new opcode, which leads to native code in this machine's table of
cases. The loop therefore pays nothing to find out whether there is any.
"""

import contextlib
import functools
import os
import sys
import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stlisp import notices
from stlisp.background import in_background
from stlisp.diagnostics import Error, Stage
from stlisp.machine import instructions as op
from stlisp.machine.calls import STEPS_BETWEEN_PAUSES
from stlisp.machine.native import snippets
from stlisp.machine.native.copying import WORKSPACE_SLOT, Workspace
from stlisp.machine.native.flow import LARGEST_INLINED, Bytecode, Flow, is_native
from stlisp.machine.native.units import Runner, Unit, apart, compile_unit, here
from stlisp.machine.operations import Style
from stlisp.machine.state import SAMPLES_KEPT
from stlisp.machine.storage import Storage

# The tests' mode is "always": each routine is compiled before it runs. A frozen application has no Python to
# start, so its mode is "never".
MODE = "never" if getattr(sys, "frozen", False) else os.environ.get("STLISP_NATIVE", "")

# Heat and costs are counted in instructions run by the loop, which take under a nanosecond each.
COST_OF_A_UNIT = 150_000_000
COST_OF_AN_INSTRUCTION = 1_000_000
EVOLUTION_FORESIGHT = 4  # heat counts so many times where a population evolves, since that seldom ends soon
LARGEST_UNIT = 3_000  # instructions
SAMPLES_AT_ONCE = 16
PROFILES_KEPT = 4096
UNITS_KEPT = 4  # for each routine

SLOW_CANDIDATE = 15e-6  # the seconds to score one, above which copying its code pays
SECONDS_BEFORE_COPYING = 0.1  # spent on such candidates
COPIES_SHARE = 32  # of the table of cases
FIRST_PATCH = WORKSPACE_SLOT + 1  # as an opcode

_STEPLESS = {op.jump, op.return_, op.build, op.next_rope_item}


@dataclass(eq=False)
class _Profile:
    flow: Flow
    heat: int = 0  # since it was last compiled
    units: list[Unit] = field(default_factory=list)

    @functools.cached_property
    def heat_of_a_sample(self) -> int:
        """Estimates the instructions that native code would have run since the sample before."""
        operations = [each.operation for each in self.flow]
        steps = sum(each.style is Style.CONTROL and each not in _STEPLESS for each in operations)
        return STEPS_BETWEEN_PAUSES * sum(map(is_native, operations)) // max(steps, 1)

    @property
    def profit(self) -> int:
        return self.heat - COST_OF_AN_INSTRUCTION * len(self.flow)


@functools.lru_cache(PROFILES_KEPT)
def _profile_of(bytecode: Bytecode) -> _Profile:
    return _Profile(Flow(bytecode))


def _compile(profiles: list[_Profile], run: Runner) -> Unit:
    unit = compile_unit([each.flow for each in profiles], run)
    for profile in profiles:
        profile.units, profile.heat = [unit, *profile.units][:UNITS_KEPT], 0
    return unit


class _Background:
    """Compiles one unit at a time. After a failure it tries no more, and the loop runs everything."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self.latest: Future[None] | None = None

    def offer(self, profiles: list[_Profile]) -> None:
        self._start(lambda: _compile(profiles, apart))

    def _start(self, work: Callable[[], object]) -> None:
        if self._turn.acquire(blocking=False):
            with contextlib.suppress(RuntimeError):  # no thread can start while Python shuts down
                self.latest = in_background(lambda: self._work(work))

    def _work(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            notices.announce(f"stlisp: cannot make native code ({error}), so this will run more slowly")
        else:
            self._turn.release()


class _Snippets(_Background):
    """Loads the table of snippets on a turn of its own, so that it and a score never wait for each other."""

    table: NDArray[np.int64] | None = None

    def request(self) -> NDArray[np.int64] | None:
        if self.table is None:
            self._start(self._load)
        return self.table

    def _load(self) -> None:
        table = snippets.table(apart)
        Workspace(table, range(1))  # a system may forbid memory that can be both written and run
        self.table = table


BACKGROUND, SNIPPETS = _Background(), _Snippets()


class NativeCode:
    """Keeps one machine's patches."""

    def __init__(self, storage: Storage) -> None:
        if MODE not in ("", "never", "always"):
            raise Error.at(Stage.USAGE, f"STLISP_NATIVE must be never, always or unset, but it is {MODE}")
        self._storage = storage
        self.foresight = 1  # how many times over the work so far is expected to be done
        self._units: list[Unit] = []
        self._opcodes: dict[int, int] = {}  # that the patches replaced, by address
        self._profiles: dict[int, _Profile] = {}  # by the routine's address
        self._next_opcode = FIRST_PATCH
        self._reviewing = threading.Lock()
        self._workspace: Workspace | None = None
        self._seconds_on_candidates = 0.0

    def opcode_at(self, address: int) -> int:
        return self._opcodes.get(address, int(self._storage.code[address]))

    def bytecode(self, extent: range) -> NDArray[np.int32]:
        """Copies a stretch of the code, without the patches."""
        code = self._storage.code[extent.start : extent.stop].copy()
        for address, opcode in self._opcodes.copy().items():
            if address in extent:
                code[address - extent.start] = opcode
        return code

    def retract(self, start: int) -> None:
        """Stops using what was made from the routine at this address, which is about to change."""
        with self._reviewing:
            self._profiles.pop(start, None)
            if self._is_served(start):
                for address, opcode in self._opcodes.items():
                    self._storage.code[address] = opcode
                kept = [unit for unit in self._units if start not in unit.sources]
                self._opcodes, self._units, self._next_opcode = {}, [], FIRST_PATCH
                for unit in kept:
                    self._patch(unit)

    def review(self) -> None:
        """Reads the samples, takes up any unit that is ready for them, and asks for one if that would pay."""
        if MODE == "always":
            self.compile_all()
        elif self._storage.state.samples >= SAMPLES_AT_ONCE and MODE != "never":
            with self._reviewing:
                self._read_samples()
                if chosen := self._worth_compiling():
                    BACKGROUND.offer(chosen)

    def note_candidates(self, count: int, seconds: float) -> None:
        """Hears how long some candidates took. Once slow ones have had a while, later ones are native."""
        self._seconds_on_candidates += seconds * (seconds > count * SLOW_CANDIDATE)
        is_due = MODE == "always" or (MODE == "" and self._seconds_on_candidates > SECONDS_BEFORE_COPYING)
        if is_due and snippets.ARE_POSSIBLE and not self._workspace:
            table = snippets.table(here) if MODE == "always" else SNIPPETS.request()
            if table is not None:
                cases = self._cases
                self._workspace = Workspace(table, range(self._end_of_patches, len(cases)))
                cases[WORKSPACE_SLOT] = self._workspace.address

    def compile_all(self) -> None:
        """Compiles every routine that is not native yet, and waits for that."""
        with self._reviewing:
            if profiles := [self._profile(each) for each in self._storage.routines if not self._adopt(each)]:
                self._patch(_compile(profiles, here))

    def _read_samples(self) -> None:
        state = self._storage.state
        taken, state.samples = state.samples, 0
        kept = self._storage.samples.reshape(SAMPLES_KEPT, -1)[:taken]
        for routine, count in Counter(filter(None, map(self._routine_at, kept.ravel().tolist()))).items():
            if not self._adopt(routine):
                profile = self._profile(routine)
                profile.heat += self.foresight * profile.heat_of_a_sample * count * taken // len(kept)

    def _routine_at(self, address: int) -> range | None:
        routines = self._storage.routines
        index = bisect_right(routines, address, key=lambda each: each.start)
        return routines[index - 1] if index and address in routines[index - 1] else None

    def _profile(self, routine: range) -> _Profile:
        if routine.start not in self._profiles:
            self._profiles[routine.start] = _profile_of(Bytecode(routine, self.bytecode(routine).tobytes()))
        return self._profiles[routine.start]

    def _is_served(self, start: int) -> bool:
        return any(start in unit.sources for unit in self._units)

    def _holds(self, source: Bytecode) -> bool:
        extent = source.extent
        return self._routine_at(extent.start) == extent and self._profile(extent).flow.bytecode == source

    def _adopt(self, routine: range) -> bool:
        """Makes the routine native if there is a unit for it, and says whether it is native now."""
        if self._is_served(routine.start):
            return True
        for unit in self._profile(routine).units:
            if all(map(self._holds, unit.sources.values())):
                self._patch(unit)
                return True
        return False

    def _worth_compiling(self) -> list[_Profile]:
        waiting = (each for start, each in self._profiles.items() if not self._is_served(start))
        hot = [each for each in waiting if each.profit > 0 and len(each.flow) <= LARGEST_UNIT]
        if sum(each.profit for each in hot) < COST_OF_A_UNIT:
            return []
        wanted, chosen, room = sorted(hot, key=lambda each: -each.profit), [], LARGEST_UNIT
        for profile in wanted:  # which grows meanwhile, by the small routines that they call
            if profile not in chosen and len(profile.flow) <= room:
                chosen.append(profile)
                room -= len(profile.flow)
                callees = map(self._profile, filter(None, map(self._routine_at, profile.flow.callees)))
                wanted += [each for each in callees if len(each.flow) <= LARGEST_INLINED]
        return chosen

    @property
    def _cases(self) -> NDArray[np.int64]:
        return self._storage.heap[self._storage.state.cases :]

    @property
    def _end_of_patches(self) -> int:
        return len(self._cases) - len(self._cases) // COPIES_SHARE

    def _patch(self, unit: Unit) -> None:
        """Only adds to the table, and so is safe while the loop runs, and wherever Ctrl-C ends it."""
        code, cases = self._storage.code, self._cases
        self._units.append(unit)
        opcodes = range(self._next_opcode, self._end_of_patches)  # once they run out, the loop keeps the rest
        for opcode, (address, case) in zip(opcodes, unit.cases.items(), strict=False):
            cases[opcode], self._next_opcode = case, opcode + 1
            self._opcodes.setdefault(address, int(code[address]))
            code[address] = opcode
