"""Compiles constants, variables and the making of values."""

from stlisp.compiler.assembly import Label, Register, Renaming
from stlisp.compiler.emitter import Emitter, Target, compiles
from stlisp.machine import instructions as op
from stlisp.machine.values import float_word, has_tag
from stlisp.machine.words import EMPTY, UNSET, Word
from stlisp.syntax.datum import Char
from stlisp.types import tree
from stlisp.types.terms import FLOAT, MATRIX, STRING, VECTOR, VOID, Applied, Dimension, Parameter, Type
from stlisp.types.tree import Expression, Local, Variable

_CONSTANT_KINDS = frozenset([tree.Constant, tree.Build, tree.Construct])


def fits_operand(word: Word) -> bool:
    return -(2**31) <= word < 2**31


def literal_word(e: Emitter, node: Expression) -> Word | None:
    """Gives the word of a literal that needs no memory, and None for any other node."""
    if not isinstance(node, tree.Constant):
        return None
    if isinstance(node.value, str):
        return ord(node.value) if isinstance(node.value, Char) else None
    if isinstance(node.value, float) or e.symbols.settled(e.concrete(node.type)) == FLOAT:
        return float_word(node.value)
    return int(node.value)


def load(e: Emitter, target: Target, word: Word) -> None:
    if fits_operand(word):
        e.produce(target, op.small, word)
    else:
        e.produce(target, op.wide, word >> 32, (word + 2**31) % 2**32 - 2**31)


def dimension(e: Emitter, type_: Type) -> Register:
    """Gives a register that holds the dimension's size. A size that nothing in the program fixes is 0."""
    size = e.symbols.settled(e.concrete(type_))
    if isinstance(size, Parameter) and size in e.places:
        return e.places[size]
    if isinstance(size, Parameter):
        fail(e, "a candidate is not told a dimension that with-dim names")
    register = e.fresh()
    load(e, register, size.size if isinstance(size, Dimension) else 0)
    return register


def fail(e: Emitter, text: str) -> None:
    e.emit(op.raise_, e.copy(tree.failure(text, e.span)))


def _layout(e: Emitter, node: tree.Build | tree.Construct) -> tuple[list[int], list[Expression]]:
    """Gives the integers that start the node's slice, and the items that follow them."""
    if isinstance(node, tree.Construct):
        return [node.variant.tag] if has_tag(node.variant) else [], node.fields
    type_ = e.concrete(node.type)
    if isinstance(type_, Applied) and type_.constructor is MATRIX:
        return [size.size if isinstance(size, Dimension) else 0 for size in type_.arguments], node.items
    return [], node.items


def _constant_word(e: Emitter, node: Expression) -> Word:
    if isinstance(node, tree.Build | tree.Construct):
        if isinstance(node, tree.Construct) and not node.fields:
            return node.variant.tag
        header, items = _layout(e, node)
        return e.symbols.runtime.add_slice(header + [_constant_word(e, item) for item in items])
    assert isinstance(node, tree.Constant)
    word = literal_word(e, node)
    return e.symbols.runtime.encode(STRING, node.value) if word is None else word


@compiles
def constant(e: Emitter, node: tree.Constant, target: Target) -> None:
    word = literal_word(e, node)
    if word is not None:
        load(e, target, word)
    elif e.own_slots is None:
        e.produce(target, op.get_global, e.symbols.text_slot(str(node.value)))
    else:
        e.produce(target, op.get_global, e.pin(_constant_word(e, node)))


def _make(e: Emitter, node: tree.Build | tree.Construct, target: Target) -> None:
    if e.contents.of(node) <= _CONSTANT_KINDS:
        word = _constant_word(e, node)
        if fits_operand(word):
            load(e, target, word)
        else:
            e.produce(target, op.get_global, e.pin(word))
        return
    header, items = _layout(e, node)
    first = e.free
    for number in header:
        load(e, e.fresh(), number)
    e.copies(items)
    e.produce(target, op.build, first, len(header) + len(items))


@compiles
def build(e: Emitter, node: tree.Build, target: Target) -> None:
    _make(e, node, target)


@compiles
def construct(e: Emitter, node: tree.Construct, target: Target) -> None:
    _make(e, node, target)


@compiles
def zero(e: Emitter, node: tree.Zero, target: Target) -> None:
    type_ = e.concrete(node.type)
    if isinstance(type_, Applied) and type_.constructor in (VECTOR, MATRIX):
        operation = op.zero_vector if type_.constructor is VECTOR else op.zero_matrix
        e.produce(target, operation, *[dimension(e, size) for size in type_.arguments])
    else:
        load(e, target, EMPTY)


@compiles
def field(e: Emitter, node: tree.Field, target: Target) -> None:
    e.produce(target, op.field, e.operand(node.record), node.index)


def read_local(e: Emitter, local: Local, target: Target) -> None:
    if local in e.boxed:
        e.produce(target, op.field, e.places[local], 0)
    else:
        e.deliver(target, e.places[local])


def _defined_slot(e: Emitter, variable: Variable) -> int:
    """Gives the variable's slot, and emits a check that its definition has run unless that is known."""
    slot = e.symbols.slot(e.context.variable_links.get(variable, variable))
    if e.symbols.runtime.heap_words[slot] == UNSET:
        defined = Label()
        e.emit(op.if_set, defined, True, slot)
        fail(e, f"`{variable.name}` is used before its definition has run")
        e.place(defined)
    return slot


@compiles
def variable_reference(e: Emitter, node: tree.VariableReference, target: Target) -> None:
    if node.variable.in_library and node.variable.initial is not None:
        e.value(node.variable.initial, target)
    else:
        e.produce(target, op.get_global, _defined_slot(e, node.variable))


@compiles
def assign(e: Emitter, node: tree.Assign, target: Target) -> None:
    if isinstance(node.target, Variable):
        value = e.operand(node.value)
        e.symbols.assigned.add(e.context.variable_links.get(node.target, node.target))
        e.emit(op.set_global, _defined_slot(e, node.target), value)
    elif node.target in e.boxed:
        e.emit(op.set_box, e.places[node.target], e.operand(node.value))
    else:
        e.value(node.value, e.places[node.target])
    e.deliver_void(target)


@compiles
def hole(e: Emitter, node: tree.Hole, target: Target) -> None:
    if e.concrete(node.type) == VOID:
        e.splice(node, e.fresh(), Renaming.ALWAYS)
        e.deliver_void(target)
    else:
        e.splice(node, register := e.register_for(target), Renaming.NEVER)
        e.deliver(target, register)
