"""Drives one machine from Python."""

import ctypes
import functools
import sys
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stlisp.machine import instructions, loop
from stlisp.machine.bulk import whole_codec
from stlisp.machine.calls import HALT_ADDRESS
from stlisp.machine.dispatch import OPCODES, OPERATIONS
from stlisp.machine.host import Site, World
from stlisp.machine.jit import address_of
from stlisp.machine.linking import REQUESTS
from stlisp.machine.native import tiering
from stlisp.machine.ropes import flatten_all
from stlisp.machine.state import BROKEN, FOREVER, HOST_CALL, OUTPUT_SLOT, RAISED, RETURNED
from stlisp.machine.storage import MemoryContents, RaisedError, Storage, failure
from stlisp.machine.values import Codecs, Data, Value
from stlisp.machine.words import EMPTY, Word
from stlisp.types.terms import ERROR, STRING, VOID, Type, substitute

CALLS_TRACED = 10_000

_ERRORS = {variant.name: variant for variant in ERROR.constructor.variants}
_HostCallback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class UncaughtError(Exception):
    """Carries an stlisp `Error` to Python, with the address and frame of each call, innermost first."""

    def __init__(self, error: Data, addresses: list[int], frames: list[int]) -> None:
        super().__init__(error, addresses, frames)
        self.error, self.addresses, self.frames = error, addresses, frames


@dataclass(frozen=True)
class Image:
    """Holds a machine's contents, which can be sent to another thread or process."""

    contents: MemoryContents
    sites: tuple[Site, ...]


@functools.cache
def load() -> int:
    """Loads the loop, compiling it if this is the first run, and gives its address."""
    return address_of(loop.run)


class Runtime(Storage):
    """Runs code. Without a `world` it is a sandbox, in which nothing prints or touches a file."""

    def __init__(self, world: World | None = None, contents: MemoryContents | None = None) -> None:
        super().__init__(contents)
        self.world = world
        # A cycle would keep the block until Python's next collection.
        self.codecs = Codecs(weakref.proxy(self))
        self._whole_codecs = functools.cache(functools.partial(whole_codec, self.codecs))
        self.native = tiering.NativeCode(weakref.proxy(self))
        self.sites: list[Site] = []
        self.pending: BaseException | None = None  # from a hosted primitive that a kernel called
        self.state.muted = world is None
        if contents is None:
            halt = [1, 0, OPCODES[instructions.halt], 0]  # as if called from the frame just below
            self.code[self.reserve_code(len(halt)) : self.code_used] = halt

    @classmethod
    def from_image(cls, image: Image) -> "Runtime":
        """Makes a sandbox, ready for kernels. If one ends as STOPPED, call `raise_pending`."""
        runtime = cls(contents=image.contents)
        runtime.sites = list(image.sites)
        runtime._accept_calls_from_kernels()
        return runtime

    def warm_up(self) -> None:
        self.call(self.add_code([OPCODES[instructions.small], 0, 0, OPCODES[instructions.return_], 0]))

    def rewrite_code(self, address: int, units: Sequence[int]) -> None:
        """Replaces the first units of the routine at this address."""
        self.native.retract(address)
        self.code[address : address + len(units)] = units

    def drop_last_routine(self) -> None:
        """Gives back its room. Nothing may have been reserved since it was added."""
        self.native.retract(self.routines[-1].start)
        self.code_used = self.routines.pop().start

    def image(self) -> Image:
        """Makes an image for a sandbox, in which every list is a slice."""
        if self.state.has_ropes:
            loop.tidy(self.address)
            with self.unmetered():
                flatten_all(self.address)
        return self.snapshot()

    def snapshot(self) -> Image:
        """Makes an image that keeps any ropes. No search may run in it."""
        if not self.state.protected:  # in a search the globals are no roots, so newer constants would be lost
            loop.tidy(self.address)
        sites = [replace(site, function=None) if site.effect else site for site in self.sites]
        return Image(self._contents(self.native.bytecode(range(self.code_used))), tuple(sites))

    def encode(self, type_: Type, value: Value) -> Word:
        return self._whole_codecs(substitute(type_, {})).encode(value)

    def decode(self, type_: Type, word: Word) -> Value:
        return self._whole_codecs(substitute(type_, {})).decode(word)

    def interrupt(self) -> None:
        """Ends what is running here, as STOPPED or by `KeyboardInterrupt`. Any thread may call it.

        So does everything later, until `state.stop` is cleared.
        """
        self.state.stop = 1

    def raise_pending(self) -> None:
        """Follows each kernel that ran code here, and so is also when hot routines become native."""
        self.native.review()
        pending, self.pending = self.pending, None
        if pending is not None:
            raise pending

    def call(self, function: Word, arguments: Sequence[Word] = (), step_limit: int = FOREVER) -> Word:
        """Comes back to Python every so many steps, which is when Ctrl-C takes effect."""
        state, first = self.state, self.state.held + 1
        for index, word in enumerate(arguments, first):
            self.stack_words[index] = word
        if tiering.MODE == "always":
            self.native.compile_all()
        status = loop.start(self.address, load(), function, len(arguments), step_limit)
        while True:
            if self.heap_words[OUTPUT_SLOT]:
                self._write_output()
            if state.samples >= tiering.SAMPLES_AT_ONCE:
                self.native.review()
            if status == RETURNED:
                return state.result
            if status == HOST_CALL:
                self._serve()
            if status == RAISED:
                raise UncaughtError(self.decode(ERROR, state.result), *self._trace())
            if status == BROKEN:
                raise SystemError(f"the machine broke at address {state.pc}")
            if state.stop:
                raise KeyboardInterrupt
            status = loop.run(self.address)

    def _serve(self) -> None:
        """Does what the instruction at which the loop stopped needs of Python."""
        operation = OPERATIONS[self.native.opcode_at(self.state.pc)]
        try:
            if operation is instructions.host:
                self._host()
            elif (result := REQUESTS[self.state.result](self)) is not None:
                self.stack_words[self.state.frame + self.code[self.state.pc + 1]] = result
                self.state.pc += operation.width
        except RaisedError as raised:
            kind, *text = raised.args
            self.state.result, self.state.raising = self.encode(ERROR, Data(_ERRORS[kind], tuple(text))), True

    def _host(self) -> None:
        """Runs the hosted primitive at which the loop stopped. That may call the machine again."""
        state = self.state
        pc, frame, held = state.pc, state.frame, state.held
        running = state.handler, state.steps, state.deadline
        index, first, result = self.code[pc + 1 : pc + instructions.host.width].tolist()
        site = self.sites[index]
        words = self.stack_words[frame + first : frame + first + len(site.argument_types)].tolist()
        state.held = frame + state.largest_frame
        state.changes += 1
        try:
            self.stack_words[frame + result] = self._apply(site, words)
            pc += instructions.host.width
        finally:
            state.pc, state.frame, state.held = pc, frame, held
            state.handler, state.steps, state.deadline = running
            state.horizon = min(state.horizon, state.deadline)

    def _apply(self, site: Site, words: list[Word]) -> Word:
        if site.function is None or (site.effect and self.world is None):
            if site.result_type == VOID:
                return EMPTY
            raise failure(f"{site.name} cannot be used during a search")
        values = words if site.raw else map(self.decode, site.argument_types, words)
        return self.encode(site.result_type, site.function(self, site, *values))

    def _accept_calls_from_kernels(self) -> None:
        runtime = weakref.proxy(self)

        def serve(_address: int) -> int:
            try:
                runtime._serve()
            except BaseException as error:  # it cannot cross compiled frames
                runtime.pending = error
                runtime.interrupt()
            return 0

        self._callback = _HostCallback(serve)
        self.state.host = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.state.loop = load()

    def _write_output(self) -> None:
        assert self.world is not None
        text = self.decode(STRING, self.heap_words[OUTPUT_SLOT])
        self.heap_words[OUTPUT_SLOT] = EMPTY
        (self.world.output or sys.stdout).write(text)

    def _trace(self) -> tuple[list[int], list[int]]:
        addresses, frames = [self.state.pc], [self.state.frame]
        while len(addresses) < CALLS_TRACED:
            if (back := self.stack_words[frames[-1] + instructions.RETURN_ADDRESS]) == HALT_ADDRESS:
                break
            addresses.append(back - 1)
            frames.append(frames[-1] - int(self.code[back - instructions.BASE_BEFORE_RETURN]))
        return addresses, frames
