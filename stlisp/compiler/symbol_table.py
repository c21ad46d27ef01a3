"""Gives out the places that all of a machine's routines share: entries, global slots and types' shapes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from stlisp.compiler.analysis import InliningSummary
from stlisp.compiler.assembly import Label, Name, Routine
from stlisp.diagnostics import Error, Span, Stage
from stlisp.limits import INSTANCES
from stlisp.machine import shapes
from stlisp.machine.runtime import Runtime
from stlisp.machine.tables import entry_type, is_map, is_set
from stlisp.machine.values import has_tag, is_word
from stlisp.machine.words import NAN, UNSET
from stlisp.types import tree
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
    Type,
    TypeConstructor,
    Unknown,
)
from stlisp.types.tree import Function, Variable
from stlisp.types.unify import bounded_parts, unknowns_in


class Instance(NamedTuple):
    function: Function
    types: tuple[Type, ...]
    dimensions: tuple[Name, ...]


class SymbolTable:
    """A function that is given an entry is queued, for the `Compiler` to compile before it links."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.routines: list[Routine] = []  # in the order of their addresses
        self.assigned: set[Variable] = set()  # those that some compiled code may set
        self.summaries: dict[Function, InliningSummary] = {}
        self._entries: dict[Instance, Label] = {}
        self._slots: dict[Variable | str, int] = {}
        self._shapes: dict[Type, int] = {}
        self._queue: list[tuple[Instance, Routine]] = []
        self._unlinked: list[Routine] = []
        self._guessed = False
        self._instances: Counter[tree.Lambda | TypeConstructor] = Counter()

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

    def settled(self, type_: Type) -> Type:
        """Gives the substituted type, with `Int` in place of each unknown."""
        if not unknowns_in(type_):
            return type_
        self._guessed = True
        return _guess(type_)

    def count_instance(self, generic: tree.Lambda | TypeConstructor, span: Span) -> None:
        """Refuses too many instances. Each layer of generic code can double those of the one below."""
        self._instances[generic] += 1
        if self._instances[generic] > INSTANCES:
            raise Error.at(Stage.TYPE, f"this is needed at more than {INSTANCES:,} different types", span)

    def shape(self, type_: Type) -> int:
        """Gives the address of the type's description, which `machine.shapes` lays out."""
        if type_ not in self._shapes:
            if isinstance(type_, Applied) and type_.constructor.source:
                bounded_parts(type_)
                self.count_instance(type_.constructor, type_.constructor.source.span)
            kind, parts = _shape_of(type_)
            # The address comes first, because a recursive type is among its own parts.
            self._shapes[type_] = address = self.runtime.reserve_code(1 + len(parts))
            self.runtime.code[address : address + 1 + len(parts)] = [kind, *map(self.shape, parts)]
        return self._shapes[type_]

    def new_routine(self, name: str, in_library: bool = False) -> Routine:
        self._unlinked.append(Routine(name, in_library))
        return self._unlinked[-1]

    def entry(self, function: Function, types: tuple[Type, ...], dimensions: tuple[Name, ...]) -> Label:
        instance = Instance(function, types, dimensions)
        if instance not in self._entries:
            routine = self.new_routine(function.name, function.in_library or function.builtin is not None)
            self._entries[instance] = routine.entry
            self._queue.append((instance, routine))
        return self._entries[instance]

    def shape_ranges(self) -> list[range]:
        """Gives the stretches of code that describe types."""
        return [range(start, start + 1 + len(_shape_of(type_)[1])) for type_, start in self._shapes.items()]


def _guess(type_: Type) -> Type:
    if isinstance(type_, Applied):
        return Applied(type_.constructor, tuple([_guess(part) for part in type_.arguments]))
    return INT if isinstance(type_, Unknown) else type_


def _shape_of(type_: Type) -> tuple[int, Sequence[Type]]:
    if type_ == FLOAT:
        return shapes.FLOAT_SHAPE, ()
    if type_ == INT or not isinstance(type_, Applied):
        return shapes.INT_SHAPE, ()
    if type_.constructor in (LIST, ARRAY):
        return shapes.LIST_SHAPE, type_.arguments
    if type_.constructor in (VECTOR, MATRIX):
        return shapes.LIST_SHAPE, (FLOAT,)
    if type_.constructor is TUPLE:
        return shapes.PRODUCT_SHAPE, type_.arguments
    variants = type_.constructor.variants
    if is_set(type_) or is_map(type_):
        return shapes.TABLE_SHAPE, (*variants[0].fields_at(type_), entry_type(type_))
    if is_word(type_) or not variants:
        return shapes.ATOM_SHAPE, ()
    if has_tag(variants[0]):
        return shapes.SUM_SHAPE, [TUPLE(INT, *variant.fields_at(type_)) for variant in variants]
    return shapes.PRODUCT_SHAPE, variants[0].fields_at(type_)
