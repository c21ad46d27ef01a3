"""Compiles functions on demand, once for each set of types that changes their code, and links them.

This is partial monomorphisation: only `Num`, `Ord` and dimension variables change code, so `map` is compiled
once and `sum` twice.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from stlisp.compiler import control, data, deriving, functions
from stlisp.compiler.assembly import FunctionOrigin, Label, Routine
from stlisp.compiler.emitter import Emitter, EmitterContext, Links
from stlisp.compiler.extraction import Extract, function_values
from stlisp.compiler.symbol_table import Instance, SymbolTable
from stlisp.limits import LONGEST_LIST
from stlisp.machine import instructions as op
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.runtime import Runtime
from stlisp.machine.values import Pinned
from stlisp.machine.words import EMPTY, Word
from stlisp.types import tree
from stlisp.types.namespace import Namespace
from stlisp.types.open_types import holds_function
from stlisp.types.terms import (
    INT,
    STRING,
    Applied,
    Kind,
    Parameter,
    Type,
    Variant,
    substitute,
)
from stlisp.types.tree import Expression, Function, Local, Variable

__all__ = ["Compiler", "control"]  # importing `control` registers its handlers


class Compiler(SymbolTable):
    """Compiles for one machine. Constants go on the heap, so compile before a search sets its mark."""

    def __init__(
        self, runtime: Runtime, library: deriving.Lookup, namespace: Callable[[], Namespace]
    ) -> None:
        super().__init__(runtime)
        self.library = library
        self._namespace, self._spelled_in = namespace, namespace()
        self._spellings: dict[Variant, Variable] = {}
        self._function_values: set[int] = set()  # the addresses that a value may hold
        self._awaited: dict[Instance, Label] = {}  # stand-ins for functions whose `evolve` has yet to run

    def fork(self) -> "Compiler":
        """Makes a compiler for a sandbox that starts as a copy of this machine."""
        namespace = self._spelled_in
        fork = Compiler(Runtime.from_image(self.runtime.image()), self.library, lambda: namespace)
        fork._spellings = self._spellings.copy()
        fork.routines, fork.summaries = self.routines.copy(), self.summaries.copy()
        fork._entries, fork._awaited = self._entries.copy(), self._awaited.copy()
        fork._slots, fork._shapes = self._slots.copy(), self._shapes.copy()
        fork.assigned, fork._function_values = self.assigned.copy(), self._function_values.copy()
        return fork

    def extract(self, variables: Iterable[Variable], values: Iterable[Pinned]) -> "Compiler":
        """Makes a compiler for a sandbox that holds only these variables and values, and what they reach."""
        self._forward_arrivals()
        own = {slot: each for each, slot in self._slots.items() if isinstance(each, Variable)}
        pinned = {value.slot for value in values}
        wanted = [*pinned, *(self._slots[each] for each in variables if each in self._slots)]
        with_functions = pinned | {slot for slot, variable in own.items() if holds_function(variable.type)}
        extract = Extract(self.runtime, self.routines, wanted, with_functions, self._function_values)
        namespace = self._namespace()
        sandbox = Compiler(
            Runtime.from_image(extract.image(self.shape_ranges())), self.library, lambda: namespace
        )
        sandbox.routines, sandbox.summaries = extract.routines, self.summaries.copy()
        sandbox._slots = {each: slot for each, slot in self._slots.items() if slot in extract.slots}
        sandbox.assigned, sandbox._function_values = self.assigned.copy(), self._function_values.copy()
        return sandbox

    def function(self, function: Function, instance: Sequence[Type] = ()) -> Word:
        """Gives the function's address. `instance` has a type for each parameter of its scheme."""
        pairs = zip(function.scheme.parameters, instance, strict=True)
        with self.linking():
            types = [
                self.settled(substitute(type_, {})) for each, type_ in pairs if each.kind is not Kind.ANY
            ]
            entry = self.entry(function, tuple(types), ())
        self._function_values.add(entry.address)
        return entry.address

    def expression(
        self,
        expression: Expression,
        parameters: Sequence[Local] = (),
        bindings: Mapping[Parameter, Type] | None = None,
        links: Links | None = None,
    ) -> Word:
        """Compiles a function of `parameters` that gives the expression's value."""
        with self.linking():
            e = Emitter(self, self.new_routine(""), expression, EmitterContext(bindings or {}, links or {}))
            _compile_outermost(e, parameters)
        return e.routine.entry.address

    def evaluate(self, expression: Expression) -> Word:
        """Runs the expression, and then lets go of its code and constants, unless a trace needs them."""
        runtime = self.runtime
        with self.linking():
            e = Emitter(self, self.new_routine(""), expression, EmitterContext())
            e.own_slots, position, first_site = [], len(self.routines), len(runtime.sites)
            _compile_outermost(e, ())
        code_end = runtime.code_used
        word = runtime.call(e.routine.entry.address)
        for slot in e.own_slots:
            runtime.unpin(slot)
        del self.routines[position]
        if len(self.routines) == position and runtime.code_used == code_end:  # nothing was compiled after it
            runtime.drop_last_routine()
            del runtime.sites[first_site:]
        return word

    def show(self, type_: Type, word: Word, limit: int = LONGEST_LIST) -> str:
        """Gives the text that reads back as the value; past `limit` characters, it ends in an ellipsis.

        This runs code, and so may move what the caller holds.
        """
        shown = self.function(deriving.standard(self.library, deriving.SHOWN), [type_])
        state = self.runtime.state
        if state.protected:  # in a search, only the mark keeps the constants that were just compiled
            state.mark = state.protected = state.top
        text: str = self.runtime.decode(STRING, self.runtime.call(shown, [word, limit, EMPTY]))
        return text if len(text) <= limit else f"{text[:limit].rstrip()} ..."

    def _spelling(self, variant: Variant) -> Variable:
        if variant not in self._spellings:
            self._spellings[variant] = Variable(variant.name, STRING)
            self._spell(variant)
        return self._spellings[variant]

    def _spell(self, variant: Variant) -> None:
        text = self.runtime.encode(STRING, deriving.spelling(variant, self._spelled_in))
        self.runtime.heap_words[self.slot(self._spellings[variant])] = text

    def _respell(self) -> None:
        """Renews the constructors' names that `show` writes, since a new type may have come to share one."""
        before, self._spelled_in = self._spelled_in, self._namespace()
        if before is not self._spelled_in and before.types != self._spelled_in.types:
            for variant in self._spellings:
                self._spell(variant)

    @contextmanager
    def linking(self) -> Iterator[None]:
        """Afterwards, every label that was handed out has its address. A failure leaves no trace."""
        self._respell()
        self._forward_arrivals()
        with self._transaction():
            yield

    def _forward_arrivals(self) -> None:
        for instance in [each for each in self._awaited if each.function.body is not None]:
            self._entries.pop(instance, None)
            with self._transaction():
                entry = self.entry(*instance)
            self._forward(self._awaited.pop(instance), entry)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        known, shapes_known, keep = len(self._entries), len(self._shapes), False
        try:
            yield
            self._link()
            keep = not self._guessed  # a later form may settle the type differently
        except BaseException:
            self.summaries.clear()  # some may be half worked out
            while len(self._shapes) > shapes_known:
                self._shapes.popitem()
            raise
        finally:
            while not keep and len(self._entries) > known:
                self._entries.popitem()
            self._queue, self._unlinked, self._guessed = [], [], False
            self._instances.clear()

    def _link(self) -> None:
        awaited: dict[Instance, Label] = {}
        while self._queue:
            instance, routine = self._queue.pop()
            if not self._define(instance, routine):
                awaited[instance] = routine.entry
        if self._unlinked:
            self._write(self._unlinked)
        for instance, entry in awaited.items():
            if self._awaited.setdefault(instance, entry) is not entry:
                self._forward(entry, self._awaited[instance])

    def _forward(self, stand_in: Label, entry: Label) -> None:
        self.runtime.rewrite_code(stand_in.address, [OPCODES[op.jump], entry.address])

    def _define(self, instance: Instance, routine: Routine) -> bool:
        """Compiles the instance into the routine. Gives False if the function has no body yet."""
        function, types = instance.function, instance.types
        if deriving.is_by_type(function):
            function, types = deriving.choose(self.library, self._spelling, function, *types)
        specialised = [each for each in function.scheme.parameters if each.kind is not Kind.ANY]
        bindings = dict(zip(specialised, types, strict=True))
        routine.origin = FunctionOrigin(function, bindings)
        code = _calling(function) if function.builtin else function.code()
        context = EmitterContext(bindings, function.links, function.variable_links, function)
        e = Emitter(self, routine, code.body if code else tree.Do(INT, function.span, []), context)
        if code is None:
            routine.in_library = True  # the fault lies with the caller
            data.fail(e, f"`{function.name}` is used before its `evolve` has run")
        else:
            functions.define(e, code, instance.dimensions)
        return code is not None

    def _write(self, routines: list[Routine]) -> None:
        address = self.runtime.code_used
        for routine in routines:
            address = routine.place(address)
        self.runtime.add_code(*(routine.units() for routine in routines))
        self.routines += routines
        self._function_values.update(function_values(routines))
        state = self.runtime.state
        state.largest_frame = max([state.largest_frame, *(routine.registers for routine in routines)])


def _compile_outermost(e: Emitter, parameters: Sequence[Local]) -> None:
    for register, local in enumerate(parameters, e.fresh(len(parameters))):
        e.bind(local, register)
    e.emit(op.return_, e.copy(e.body))  # not a tail call, so a trace always starts here


def _calling(primitive: Function) -> tree.Lambda:
    """Makes a body for a primitive that is used as a value."""
    type_, span = primitive.scheme.type, primitive.span
    assert isinstance(type_, Applied)
    *taken, result = type_.arguments
    parameters = [Local(name, part) for name, part in zip(primitive.argument_names, taken, strict=True)]
    callee = tree.FunctionReference(type_, span, primitive, primitive.scheme.parameters)
    call = tree.Call(
        result, span, callee, [tree.LocalReference(each.type, span, each) for each in parameters]
    )
    return tree.Lambda(type_, span, parameters, call)
