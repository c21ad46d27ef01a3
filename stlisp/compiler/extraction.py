"""Extracts what some of a machine's globals reach, so that a search takes nothing else to its workers.

Data is followed by the collector. Code is needed only for function values, since all other code can be
compiled again. The machine does not know which of a closure's words are code addresses, so inside a value
whose type holds a function, any word that is the address of a function value counts as one.
"""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

import numpy as np

from stlisp.compiler.assembly import Instruction, Label, Routine
from stlisp.diagnostics import NOWHERE
from stlisp.machine import instructions as op
from stlisp.machine.calls import HALT_ADDRESS
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.host import Site
from stlisp.machine.runtime import Image, Runtime
from stlisp.machine.state import RANDOM_SLOT
from stlisp.machine.words import LEAST_REFERENCE, NAN, Word
from stlisp.types.terms import VOID

_NO_SITE = Site("", None, True, False, (), VOID, NOWHERE)


def _instructions(routine: Routine) -> Iterator[Instruction]:
    return (line for line in routine.lines if isinstance(line, Instruction))


def function_values(routines: Iterable[Routine]) -> Iterator[int]:
    """Gives the addresses of the functions that the routines load as values."""
    every = (each for routine in routines for each in _instructions(routine))
    loaded = (each.operands[-1] for each in every if each.operation is op.small)
    return (label.address for label in loaded if isinstance(label, Label))


class Extract:
    """Finds what the global `slots` reach.

    A slot in `with_functions` may hold any of the function `values`.
    """

    def __init__(
        self,
        runtime: Runtime,
        routines: Iterable[Routine],
        slots: Iterable[int],
        with_functions: Set[int],
        values: Iterable[int],
    ) -> None:
        self._runtime, self._with_functions = runtime, with_functions
        self._whole = runtime.snapshot()
        self._routines = {routine.entry.address: routine for routine in routines}
        self.slots, self._sites, self._seen = {RANDOM_SLOT}, set[int](), set[Word]()
        self._entries, self._pending = set[int](), list[int]()
        self._values = list(values)
        for slot in slots:
            self._keep_slot(slot)
        while self._pending:
            if (entry := self._pending.pop()) in self._routines and entry not in self._entries:
                self._keep_routine(entry)

    @property
    def routines(self) -> list[Routine]:
        return [routine for entry, routine in self._routines.items() if entry in self._entries]

    def image(self, shapes: Iterable[range]) -> Image:
        """Makes an image in which what is reached keeps its address and all else is blank.

        `shapes` are where types are described.
        """
        whole = self._whole
        routines = tuple(each for each in whole.contents.routines if each.start in self._entries)
        kept = [range(HALT_ADDRESS + op.halt.width), *(shapes if self._entries else ()), *routines]
        code = np.zeros(max(each.stop for each in kept), np.int32)
        for each in kept:
            code[each.start : each.stop] = whole.contents.code[each.start : each.stop]
        slots, words = list(self.slots), np.zeros_like(whole.contents.globals)
        words[slots] = whole.contents.globals[slots]
        sites = (site if index in self._sites else _NO_SITE for index, site in enumerate(whole.sites))
        blanked = Image(replace(whole.contents, code=code, routines=routines, globals=words), tuple(sites))
        # This collects what only the other globals held, and only then flattens ropes.
        return Runtime.from_image(blanked).image()

    def _keep_slot(self, slot: int) -> None:
        self.slots.add(slot)
        pending = [self._runtime.heap[slot : slot + 1]] if slot in self._with_functions else []
        while pending:
            words = pending.pop()
            self._pending += words[np.isin(words, self._values)].tolist()
            new = set(words[(words >= LEAST_REFERENCE) & (words != NAN)].tolist()) - self._seen
            self._seen |= new
            pending += map(self._runtime.referent, new)

    def _keep_routine(self, entry: int) -> None:
        self._entries.add(entry)
        opcode, target = self._whole.contents.code[entry : entry + op.jump.width].tolist()
        if (
            opcode == OPCODES[op.jump]
        ):  # a stand-in is overwritten with a jump to the function that it awaited
            self._pending.append(target)
        for operation, operands, _ in _instructions(self._routines[entry]):
            self._pending += [each.address for each in operands if isinstance(each, Label)]
            numbers = [each for each in operands if isinstance(each, int)]
            if operation is op.host:
                self._sites.add(numbers[0])
            elif operation is op.set_global:
                self._keep_slot(numbers[0])
            elif operation is op.get_global:
                self._keep_slot(numbers[-1])
