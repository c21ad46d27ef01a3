"""Compiles functions on demand, once for each set of types that changes their code, and links them.

Only `Num`, `Ord` and dimension variables change code, so `map` is compiled once and `sum` twice.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from stlisp.compiler import control, data, functions, showing
from stlisp.compiler.assembly import Label, Routine
from stlisp.compiler.emitter import Emitter, Links, Name, Setting
from stlisp.compiler.extraction import Extract, function_values
from stlisp.compiler.inlining import Traits
from stlisp.diagnostics import Error, Span, Stage
from stlisp.limits import INSTANCES, LONGEST_LIST
from stlisp.machine import instructions as op
from stlisp.machine import shapes
from stlisp.machine.dispatch import OPCODES
from stlisp.machine.runtime import Runtime
from stlisp.machine.tables import entry_type, is_map, is_set
from stlisp.machine.values import Pinned, has_tag, is_word
from stlisp.machine.words import EMPTY, NAN, UNSET, Word
from stlisp.types import tree
from stlisp.types.definitions import Function, Variable
from stlisp.types.namespace import Namespace
from stlisp.types.open_types import holds_function
from stlisp.types.terms import (
    ARRAY,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    Applied,
    Kind,
    Parameter,
    Type,
    TypeConstructor,
    Unknown,
    Variant,
    substitute,
)
from stlisp.types.tree import Expression, Local
from stlisp.types.unify import bounded_parts, unknowns_in

__all__ = ["Compiler", "control"]  # importing `control` registers its handlers


class Instance(NamedTuple):
    function: Function
    types: tuple[Type, ...]
    dimensions: tuple[Name, ...]


class Compiler:
    """Constants go on the heap, so compile before a search sets its mark."""

    def __init__(self, runtime: Runtime, library: showing.Lookup, namespace: Callable[[], Namespace]) -> None:
        self.runtime = runtime
        self.library = library
        self._namespace, self._spelled_in = namespace, namespace()
        self._spellings: dict[Variant, Variable] = {}
        self.routines: list[Routine] = []  # in the order of their addresses
        self.assigned: set[Variable] = set()  # those that some compiled code may set
        self.traits: dict[Function, Traits] = {}
        self._entries: dict[Instance, Label] = {}
        self._slots: dict[Variable | str, int] = {}
        self._shapes: dict[Type, int] = {}
        self._function_values: set[int] = set()  # the addresses that a value may hold
        self._awaited: dict[Instance, Label] = {}  # stand-ins for functions whose `evolve` has yet to run
        self._queue: list[tuple[Instance, Routine]] = []
        self._unlinked: list[Routine] = []
        self._guessed = False
        self._instances: Counter[tree.Lambda | TypeConstructor] = Counter()

    def fork(self) -> "Compiler":
        """A compiler for a sandbox that starts as a copy of this machine."""
        namespace = self._spelled_in
        fork = Compiler(Runtime.from_image(self.runtime.image()), self.library, lambda: namespace)
        fork._spellings = self._spellings.copy()
        fork.routines, fork.traits = self.routines.copy(), self.traits.copy()
        fork._entries, fork._awaited = self._entries.copy(), self._awaited.copy()
        fork._slots, fork._shapes = self._slots.copy(), self._shapes.copy()
        return fork

    def extract(self, variables: Iterable[Variable], values: Iterable[Pinned]) -> "Compiler":
        """A compiler for a sandbox that holds only these, and what they reach."""
        self._forward_arrivals()
        own = {slot: each for each, slot in self._slots.items() if isinstance(each, Variable)}
        pinned = {value.slot for value in values}
        wanted = [*pinned, *(self._slots[each] for each in variables if each in self._slots)]
        with_functions = pinned | {slot for slot, variable in own.items() if holds_function(variable.type)}
        extract = Extract(self.runtime, self.routines, wanted, with_functions, self._function_values)
        shapes = (range(start, start + 1 + len(_shape_of(term)[1])) for term, start in self._shapes.items())
        namespace = self._namespace()
        sandbox = Compiler(Runtime.from_image(extract.image(shapes)), self.library, lambda: namespace)
        sandbox.routines, sandbox.traits = extract.routines, self.traits.copy()
        sandbox._slots = {each: slot for each, slot in self._slots.items() if slot in extract.slots}
        sandbox.assigned = self.assigned.copy()
        return sandbox

    def function(self, function: Function, instance: Sequence[Type] = ()) -> Word:
        """`instance` has a type for each parameter of the function's scheme."""
        pairs = zip(function.scheme.parameters, instance, strict=True)
        with self.linking():
            types = [self.settled(substitute(term, {})) for each, term in pairs if each.kind is not Kind.ANY]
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
        """A function of `parameters` that gives the expression's value."""
        with self.linking():
            e = Emitter(self, self.new_routine(""), expression, Setting(bindings or {}, links or {}))
            _compile_outermost(e, parameters)
        return e.routine.entry.address

    def evaluate(self, expression: Expression) -> Word:
        """Runs the expression, and then lets go of its code and constants, unless a trace needs them."""
        runtime = self.runtime
        with self.linking():
            e = Emitter(self, self.new_routine(""), expression, Setting())
            e.own_slots, position, first_site = [], len(self.routines), len(runtime.sites)
            _compile_outermost(e, ())
        code_end = runtime.code_used
        word = runtime.call(e.routine.entry.address)
        for slot in e.own_slots:
            runtime.unpin(slot)
        del self.routines[position]
        if len(self.routines) == position and runtime.code_used == code_end:  # nothing was compiled after it
            runtime.code_used = e.routine.entry.address
            del runtime.sites[first_site:]
        return word

    def show(self, term: Type, word: Word, limit: int = LONGEST_LIST) -> str:
        """The text that reads back as the value; past `limit` characters, it ends in an ellipsis.

        This runs code, and so may move what the caller holds.
        """
        shown = self.function(showing.standard(self.library, showing.SHOWN), [term])
        state = self.runtime.state
        if state.protected:  # in a search, only the mark keeps the constants that were just compiled
            state.mark = state.protected = state.top
        text: str = self.runtime.decode(STRING, self.runtime.call(shown, [word, limit, EMPTY]))
        return text if len(text) <= limit else f"{text[:limit].rstrip()} ..."

    def slot(self, variable: Variable) -> int:
        if variable not in self._slots:
            self._slots[variable] = self.runtime.pin(UNSET)
        return self._slots[variable]

    def variables_with_data(self) -> list[Variable]:
        """Lists the defined variables whose values take room on the heap."""
        words = self.runtime.heap_words
        large = [each for each, slot in self._slots.items() if words[slot] > UNSET and words[slot] != NAN]
        return [each for each in large if isinstance(each, Variable) and each.initial is not None]

    def text_slot(self, text: str) -> int:
        if text not in self._slots:
            self._slots[text] = self.runtime.pin(self.runtime.encode(STRING, text))
        return self._slots[text]

    def _spelling(self, variant: Variant) -> Variable:
        if variant not in self._spellings:
            self._spellings[variant] = Variable(variant.name, STRING)
            self._spell(variant)
        return self._spellings[variant]

    def _spell(self, variant: Variant) -> None:
        text = self.runtime.encode(STRING, showing.spelling(variant, self._spelled_in))
        self.runtime.heap_words[self.slot(self._spellings[variant])] = text

    def _respell(self) -> None:
        """A new type may share the name of a constructor for which there is code to show it already."""
        before, self._spelled_in = self._spelled_in, self._namespace()
        if before is not self._spelled_in and before.types != self._spelled_in.types:
            for variant in self._spellings:
                self._spell(variant)

    def settled(self, term: Type) -> Type:
        """The substituted type, with `Int` for what is still unknown."""
        if not unknowns_in(term):
            return term
        self._guessed = True
        return _guess(term)

    def count_instance(self, generic: tree.Lambda | TypeConstructor, span: Span) -> None:
        """Each layer of generic code can double the instances of the one below, which no type shows."""
        self._instances[generic] += 1
        if self._instances[generic] > INSTANCES:
            raise Error.at(Stage.TYPE, f"this is needed at more than {INSTANCES:,} different types", span)

    def shape(self, term: Type) -> int:
        """The address of the type's description; see `machine.shapes`."""
        if term not in self._shapes:
            if isinstance(term, Applied) and term.constructor.source:
                bounded_parts(term)
                self.count_instance(term.constructor, term.constructor.source.span)
            kind, parts = _shape_of(term)
            # The address comes first, because a recursive type is among its own parts.
            self._shapes[term] = address = self.runtime.reserve_code(1 + len(parts))
            self.runtime.code[address : address + 1 + len(parts)] = [kind, *map(self.shape, parts)]
        return self._shapes[term]

    def new_routine(self, name: str, in_library: bool = False) -> Routine:
        self._unlinked.append(Routine(name, in_library))
        return self._unlinked[-1]

    def entry(self, function: Function, types: tuple[Type, ...], dimensions: tuple[Name, ...]) -> Label:
        instance = Instance(function, types, dimensions)
        if instance not in self._entries:
            routine = self.new_routine(function.name, function.in_library or function.builtin is not None)
            self._entries[instance], routine.origin = routine.entry, function
            self._queue.append((instance, routine))
        return self._entries[instance]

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
            self.traits.clear()  # some may be half worked out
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
        self.runtime.code[stand_in.address : stand_in.address + op.jump.width] = (
            OPCODES[op.jump],
            entry.address,
        )

    def _define(self, instance: Instance, routine: Routine) -> bool:
        """False if the function has no body yet."""
        function, types = instance.function, instance.types
        if showing.is_by_type(function):
            function, types = showing.choose(self.library, self._spelling, function, *types)
        specialised = [each for each in function.scheme.parameters if each.kind is not Kind.ANY]
        bindings = dict(zip(specialised, types, strict=True))
        code = _calling(function) if function.builtin else function.code()
        setting = Setting(bindings, function.links, function.variable_links, function)
        e = Emitter(self, routine, code.body if code else tree.Do(INT, function.span, []), setting)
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
        self.runtime.add_code([unit for routine in routines for unit in routine.units()])
        self.routines += routines
        self._function_values.update(function_values(routines))
        state = self.runtime.state
        state.largest_frame = max([state.largest_frame, *(routine.registers for routine in routines)])


def _compile_outermost(e: Emitter, parameters: Sequence[Local]) -> None:
    for register, local in enumerate(parameters, e.fresh(len(parameters))):
        e.bind(local, register)
    e.emit(op.return_, e.copy(e.body))  # not a tail call, so a trace always starts here


def _guess(term: Type) -> Type:
    if isinstance(term, Applied):
        return Applied(term.constructor, tuple([_guess(part) for part in term.arguments]))
    return INT if isinstance(term, Unknown) else term


def _calling(primitive: Function) -> tree.Lambda:
    """A body for a primitive that is used as a value."""
    term, span = primitive.scheme.type, primitive.span
    assert isinstance(term, Applied)
    *taken, result = term.arguments
    parameters = [Local(name, part) for name, part in zip(primitive.argument_names, taken, strict=True)]
    callee = tree.FunctionReference(term, span, primitive, primitive.scheme.parameters)
    call = tree.Call(
        result, span, callee, [tree.LocalReference(each.type, span, each) for each in parameters]
    )
    return tree.Lambda(term, span, parameters, call)


def _shape_of(term: Type) -> tuple[int, Sequence[Type]]:
    if term == FLOAT:
        return shapes.FLOAT_SHAPE, ()
    if term == INT or not isinstance(term, Applied):
        return shapes.INT_SHAPE, ()
    if term.constructor in (LIST, ARRAY):
        return shapes.LIST_SHAPE, term.arguments
    if term.constructor in (VECTOR, MATRIX):
        return shapes.LIST_SHAPE, (FLOAT,)
    if term.constructor is TUPLE:
        return shapes.PRODUCT_SHAPE, term.arguments
    variants = term.constructor.variants
    if is_set(term) or is_map(term):
        return shapes.TABLE_SHAPE, (*variants[0].fields_at(term), entry_type(term))
    if is_word(term) or not variants:
        return shapes.ATOM_SHAPE, ()
    if has_tag(variants[0]):
        return shapes.SUM_SHAPE, [TUPLE(INT, *variant.fields_at(term)) for variant in variants]
    return shapes.PRODUCT_SHAPE, variants[0].fields_at(term)
