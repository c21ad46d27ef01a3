"""Compiles the forms that choose, bind, repeat and catch."""

from collections.abc import Sequence
from itertools import dropwhile

from stlisp.compiler import analysis, data, functions
from stlisp.compiler.assembly import Label, Register
from stlisp.compiler.emitter import RETURN, Emitter, Target, compiles
from stlisp.compiler.inlining import inline
from stlisp.compiler.primitive_calls import version_for
from stlisp.limits import LONGEST_LIST
from stlisp.machine import idling
from stlisp.machine import instructions as op
from stlisp.machine.declaration import Compiled
from stlisp.machine.primitives import PRIMITIVES
from stlisp.machine.values import has_tag
from stlisp.types import tree
from stlisp.types.tree import Expression, Local, Pattern


def branch(e: Emitter, test: Expression, label: Label, sense: bool) -> None:
    """Jumps if the test gives `sense`, without making a value where that can be avoided."""
    free, span = e.free, e.span
    e.span = test.span
    if isinstance(test, tree.Constant):
        if test.value == sense:
            e.emit(op.jump, label)
    elif isinstance(test, tree.If):
        _branch_on_if(e, test, label, sense)
    elif not (isinstance(test, tree.Call) and _branch_on_call(e, test, label, sense)):
        e.emit(op.if_true, label, sense, e.operand(test))
    e.free, e.span = free, span


def _branch_on_if(e: Emitter, node: tree.If, label: Label, sense: bool) -> None:
    end = Label()
    for outcome, arm, other in (False, node.otherwise, node.then), (True, node.then, node.otherwise):
        if isinstance(arm, tree.Constant):  # `and` or `or`
            branch(e, node.test, label if arm.value == sense else end, outcome)
            branch(e, other, label, sense)
            break
    else:
        otherwise = Label()
        branch(e, node.test, otherwise, False)
        branch(e, node.then, label, sense)
        e.emit(op.jump, end)
        e.place(otherwise)
        branch(e, node.otherwise, label, sense)
    e.place(end)


def _branch_on_call(e: Emitter, node: tree.Call, label: Label, sense: bool) -> bool:
    if analysis.is_library(node, "not"):
        branch(e, node.arguments[0], label, not sense)
        return True
    if primitive := functions.primitive_call(e, node):
        return primitive.branch(label, sense)
    return inline(e, node, lambda body: branch(e, body, label, sense))


def _leave(e: Emitter, target: Target, end: Label) -> None:
    if target is not RETURN:
        e.emit(op.jump, end)


@compiles
def if_(e: Emitter, node: tree.If, target: Target) -> None:
    otherwise, end = Label(), Label()
    branch(e, node.test, otherwise, False)
    e.value(node.then, target)
    if target is not None or not isinstance(node.otherwise, tree.Do) or node.otherwise.steps:
        _leave(e, target, end)
    e.place(otherwise)
    e.value(node.otherwise, target)
    e.place(end)


@compiles
def do(e: Emitter, node: tree.Do, target: Target) -> None:
    for step in node.steps[:-1]:
        e.value(step, None)
    if node.steps:
        e.value(node.steps[-1], target)
    else:
        e.deliver_void(target)


def _take(e: Emitter, pattern: Pattern, register: int, otherwise: Label | None) -> None:
    """Matches a value whose register a variable may keep."""
    if isinstance(pattern, Local):
        e.bind(pattern, register)
    else:
        _match(e, pattern, register, otherwise)


def _match(e: Emitter, pattern: Pattern, value: Register, otherwise: Label | None) -> None:
    """Binds the pattern's variables. With no `otherwise`, the value is known to fit."""
    parts: Sequence[Pattern] = ()
    offset = 0
    match pattern:
        case Local():
            register = e.fresh()
            e.emit(op.move, register, value)
            e.bind(pattern, register)
        case tree.Equals() if otherwise:
            _unless_equal(e, pattern, value, otherwise)
        case tree.Destructure(variant=variant, parts=parts) if variant and has_tag(variant):
            offset = 1
            if otherwise:
                e.emit(op.if_tag, otherwise, False, value, variant.tag)
        case tree.Destructure(parts=parts):
            pass
        case tree.Items(first=parts, rest=rest):
            if otherwise:
                most = len(parts) if rest is None else LONGEST_LIST
                e.emit(op.if_length, otherwise, False, value, len(parts), most)
            if rest is not None and not isinstance(rest, tree.Wildcard):
                e.emit(op.skip, register := e.fresh(), value, len(parts))
                _take(e, rest, register, otherwise)
    read = op.list_item if isinstance(pattern, tree.Items) else op.field
    for index, part in enumerate(parts, offset):
        if not isinstance(part, tree.Wildcard):
            e.emit(read, register := e.fresh(), value, index)
            _take(e, part, register, otherwise)


def _unless_equal(e: Emitter, pattern: tree.Equals, value: Register, otherwise: Label) -> None:
    type_ = e.concrete(pattern.type)
    literal = tree.Constant(type_, e.span, pattern.value)
    equal = version_for(PRIMITIVES["="], e.symbols.settled(type_))
    assert isinstance(equal, Compiled)
    word = data.literal_word(e, literal)
    if word is not None and data.fits_operand(word) and (True, True) in equal.operations:
        e.emit(equal.operations[True, True], otherwise, False, value, word)
    else:
        register = e.copy(literal)
        e.emit(equal.plain, register, value, register)
        e.emit(op.if_true, otherwise, False, register)


def _arm(e: Emitter, arm: tuple[Pattern, Expression], value: Register, target: Target, end: Label) -> None:
    free, otherwise = e.free, Label()
    _match(e, arm[0], value, otherwise)
    e.value(arm[1], target)
    _leave(e, target, end)
    e.place(otherwise)
    e.free = free


@compiles
def match_(e: Emitter, node: tree.Match, target: Target) -> None:
    subject, end = e.operand(node.subject), Label()
    *arms, (last_pattern, last_body) = node.arms
    for arm in arms:
        _arm(e, arm, subject, target, end)
    _match(e, last_pattern, subject, None)
    e.value(last_body, target)
    e.place(end)


@compiles
def let(e: Emitter, node: tree.Let, target: Target) -> None:
    for pattern, value in node.bindings:
        match pattern, value:
            case Local(assigned=False) as name, tree.Lambda() as code if not e.has_hole(code):
                e.functions[name] = functions.local_function(e, code, name)
            case _:
                _take(e, pattern, e.copy(value), None)
    e.value(node.body, target)


def _loop(e: Emitter, body: Expression, pattern: Pattern, item: int) -> Label:
    """Emits a loop up to its test, which comes last, and gives the label to which the test goes back."""
    top, test = Label(), Label()
    e.emit(op.jump, test)
    e.place(top)
    _take(e, pattern, item, None)
    e.value(body, None)
    e.place(test)
    return top


@compiles
def repeat(e: Emitter, node: tree.Repeat, target: Target) -> None:
    if e.has_hole(node.body) and analysis.assigned(node.body) <= set(e.ambient):
        _repeat_watched(e, node)
    else:
        counter = e.copy(node.count)
        e.emit(op.count_down, _loop(e, node.body, tree.Wildcard(), counter), counter)
    e.deliver_void(target)


def _repeat_watched(e: Emitter, node: tree.Repeat) -> None:
    """Compiles a loop that stops once a pass changes nothing.

    A hole can assign only a candidate's variables.
    """
    variables = list(dropwhile(lambda local: not local.assigned, e.ambient))
    passes, top, end = e.operand(node.count), Label(), Label()
    watch = e.fresh(idling.WATCH_REGISTERS + len(variables))
    watched = watch, e.places[variables[0]] if variables else watch, len(variables)
    e.emit(idling.enter_watched, end, passes, *watched)
    e.place(top)
    e.value(node.body, None)
    e.emit(idling.count_down_watched, top, *watched)
    e.place(end)


@compiles
def for_(e: Emitter, node: tree.For, target: Target) -> None:
    item = e.fresh()
    if isinstance(node.items, tree.Call) and analysis.is_library(node.items, "range"):
        first = e.copies(node.items.arguments)
        e.emit(op.count_up, _loop(e, node.body, node.pattern, item), item, first, first + 1)
    else:
        rest = e.copy(node.items)
        body = _loop(e, node.body, node.pattern, item)
        e.emit(op.next_item, body, item, rest)
        e.emit(op.next_rope_item, body, item, rest)
    e.deliver_void(target)


@compiles
def while_(e: Emitter, node: tree.While, target: Target) -> None:
    top, end = Label(), Label()
    e.place(top)
    branch(e, node.test, end, False)
    e.value(node.body, None)
    e.emit(op.loop, top)
    e.place(end)
    e.deliver_void(target)


@compiles
def raise_(e: Emitter, node: tree.Raise, target: Target) -> None:
    e.emit(op.raise_, e.operand(node.error))


@compiles
def try_(e: Emitter, node: tree.Try, target: Target) -> None:
    catch, end = Label(), Label()
    record = e.fresh(op.TRY_REGISTERS)
    e.emit(op.enter_try, catch, record)
    result = e.fresh() if target is RETURN else target
    e.value(node.body, result)
    e.emit(op.leave_try)
    if result is not None:
        e.deliver(target, result)
    _leave(e, target, end)
    e.place(catch)
    for arm in node.arms:
        _arm(e, arm, record, target, end)
    e.emit(op.raise_, record)
    e.place(end)


@compiles
def with_steps(e: Emitter, node: tree.WithSteps, target: Target) -> None:
    outer = e.fresh()
    e.emit(op.limit_steps, outer, e.operand(node.limit))
    result = e.fresh() if target is RETURN else target
    e.value(node.body, result)
    e.emit(op.restore_steps, outer)
    if result is not None:
        e.deliver(target, result)


@compiles
def with_dimension(e: Emitter, node: tree.WithDimension, target: Target) -> None:
    size, valid = e.copy(node.size), Label()
    e.emit(op.if_negative, valid, False, size)
    data.fail(e, f"the dimension `{node.dimension.name}` cannot be negative")
    e.place(valid)
    e.places[node.dimension] = size
    e.value(node.body, target)
    del e.places[node.dimension]
