"""Compiles calls and function values, by lambda lifting (Johnsson, 1985).

A function that is known where it is used is called directly, with what it needs from its surroundings (a
local function's free variables, and dimensions known only at run time) as extra first arguments. A closure
is the same thing waiting for its other arguments.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stlisp.compiler import analysis, data
from stlisp.compiler.assembly import Inputs, Label, LambdaOrigin, Name
from stlisp.compiler.emitter import RETURN, Emitter, LocalFunction, Target, compiles
from stlisp.compiler.inlining import inline
from stlisp.compiler.primitive_calls import PrimitiveCall
from stlisp.machine import instructions as op
from stlisp.types import tree
from stlisp.types.terms import Kind, Parameter, Type
from stlisp.types.tree import Expression, Function, Local


class Known(NamedTuple):
    entry: Label
    extras: Sequence[Name]


def define(e: Emitter, code: tree.Lambda, extras: Sequence[Name]) -> None:
    """Compiles the whole of a routine."""
    e.symbols.count_instance(code, code.span)
    for name in extras:
        e.places[name] = e.fresh()
    first = e.fresh(len(code.parameters))
    for register, local in enumerate(code.parameters, first):
        e.bind(local, register)
    owner = e.context.owner
    is_users = owner is not None and code is owner.body and not owner.in_library
    if owner and is_users and not any(local.assigned for local in code.parameters):
        e.routine.inputs = Inputs(
            first, tuple(e.concrete(each.type) for each in code.parameters), owner.learned
        )
    e.parameters = None if _keeps_inputs(e) else code.parameters
    e.value(code.body, RETURN)


def _keeps_inputs(e: Emitter) -> bool:
    """A learned function gives up a little speed so that an error can always name its input."""
    return e.routine.inputs is not None and e.routine.inputs.is_learned


def _names_needed(e: Emitter, node: Expression) -> dict[Name, None]:
    needed: dict[Name, None] = {}
    for local in analysis.locals_used(node):
        if local in e.functions:
            needed.update(dict.fromkeys(e.functions[local].extras))
        elif local in e.places:
            needed[local] = None
    return needed


def local_function(e: Emitter, code: tree.Lambda, local: Local | None = None) -> LocalFunction:
    dimensions = [name for name in e.places if isinstance(name, Parameter)]
    extras = list(_names_needed(e, code) | dict.fromkeys(dimensions))
    if local is None:
        return LocalFunction(code, e.routine.name, (), e.context, extras)
    return LocalFunction(code, local.name, local.parameters, e.context, extras)


def _specialise(
    e: Emitter, parameters: Sequence[Parameter], instance: Sequence[Type]
) -> tuple[dict[Parameter, Type], list[Name]]:
    """Gives the types that affect a function's code, and those of them that are run-time dimensions."""
    bindings = {
        parameter: e.symbols.settled(e.concrete(type_))
        for parameter, type_ in zip(parameters, instance, strict=True)
        if parameter.kind is not Kind.ANY
    }
    named = [type_ for type_ in dict.fromkeys(bindings.values()) if isinstance(type_, Parameter)]
    return bindings, [type_ for type_ in named if type_ in e.places]


def _known_local(e: Emitter, function: LocalFunction, instance: Sequence[Type]) -> Known:
    bindings, dimensions = _specialise(e, function.parameters, instance or function.parameters)
    extras = list(dict.fromkeys([*function.extras, *dimensions]))
    key = tuple(bindings.values())
    if key not in function.entries:
        routine = e.symbols.new_routine(function.name, e.routine.in_library)
        function.entries[key] = routine.entry
        context = replace(function.context, bindings={**function.context.bindings, **bindings})
        links = dict([*context.links.items(), *context.variable_links.items()])
        routine.origin = LambdaOrigin(function.code, extras, context.bindings, links, context.owner)
        inner = Emitter(e.symbols, routine, function.code.body, context)
        inner.boxed = e.boxed.intersection(extras)
        inner.functions = dict(e.functions)
        if function.code.itself is not None:
            inner.functions[function.code.itself] = replace(function, extras=extras)
        define(inner, function.code, extras)
    return Known(function.entries[key], extras)


def _known(e: Emitter, node: Expression) -> Known | None:
    if isinstance(node, tree.LocalReference) and node.local in e.functions:
        return _known_local(e, e.functions[node.local], node.instance)
    if isinstance(node, tree.Lambda) and not e.has_hole(node):
        return _known_local(e, local_function(e, node), ())
    if not isinstance(node, tree.FunctionReference):
        return None
    function = e.context.links.get(node.function, node.function)
    if not isinstance(function, Function):
        return Known(Label(function(tuple(map(e.concrete, node.instance)))), ())
    bindings, dimensions = _specialise(e, node.function.scheme.parameters, node.instance)
    return Known(e.symbols.entry(function, tuple(bindings.values()), tuple(dimensions)), dimensions)


def _pass_extras(e: Emitter, known: Known) -> None:
    for name in known.extras:
        e.emit(op.move, e.fresh(), e.places[name])


def _function_value(e: Emitter, known: Known | None, target: Target) -> None:
    assert known is not None
    if not known.extras:
        e.produce(target, op.small, known.entry)
        return
    first = e.fresh()
    e.emit(op.small, first, known.entry)
    _pass_extras(e, known)
    e.produce(target, op.build, first, 1 + len(known.extras))


@compiles
def function_reference(e: Emitter, node: tree.FunctionReference, target: Target) -> None:
    _function_value(e, _known(e, node), target)


@compiles
def local_reference(e: Emitter, node: tree.LocalReference, target: Target) -> None:
    if node.local in e.functions:
        _function_value(e, _known(e, node), target)
    else:
        data.read_local(e, node.local, target)


@compiles
def lambda_(e: Emitter, node: tree.Lambda, target: Target) -> None:
    known = _known(e, node)
    if known is not None:
        _function_value(e, known, target)
        return
    # A hole may use any variable, so the closure takes the whole frame, and the body stays in this routine.
    body, after, end = Label(), Label(), e.free
    e.emit(op.jump, after)
    e.place(body)
    for register, local in enumerate(node.parameters, e.fresh(len(node.parameters))):
        e.bind(local, register)
    if node.itself is not None:
        e.places[node.itself] = itself = e.fresh()
        e.emit(op.enclose, itself, body, end)
    e.value(node.body, RETURN)
    e.place(after)
    e.produce(target, op.enclose, body, end)


def primitive_call(e: Emitter, node: tree.Call) -> PrimitiveCall | None:
    if isinstance(node.function, tree.FunctionReference) and node.function.function.builtin is not None:
        return PrimitiveCall(e, node, node.function)
    return None


@compiles
def call(e: Emitter, node: tree.Call, target: Target) -> None:
    if primitive := primitive_call(e, node):
        primitive.value(target)
        return
    if inline(e, node, lambda body: e.value(body, target)):
        return
    known = _known(e, node.function)
    if known is None:
        _call_value(e, node, target)
    elif target is RETURN and known.entry is e.routine.entry and e.parameters is not None:
        _restart(e, e.parameters, len(known.extras), node.arguments)
    else:
        _call_known(e, node, known, target)


def _call_value(e: Emitter, node: tree.Call, target: Target) -> None:
    function = e.operand(node.function, node.arguments)
    scratch = e.fresh()  # for the return address, and then the result if nothing wants it
    base = e.copies(node.arguments)
    if target is RETURN:
        e.emit(op.tail_call_value, function, base, len(node.arguments))
    else:
        e.emit(op.call_value, function, len(node.arguments), base, scratch if target is None else target)


def _call_known(e: Emitter, node: tree.Call, known: Known, target: Target) -> None:
    base = e.fresh() + 1
    _pass_extras(e, known)
    e.copies(node.arguments)
    if target is RETURN and _must_reuse_frame(e, node.function):
        e.emit(op.tail_call, known.entry, base, e.free - base)
    else:
        e.free = base - 1
        if isinstance(node.function, tree.FunctionReference) and node.function.function.scheme.parameters:
            types = tuple(e.concrete(argument.type) for argument in node.arguments)
            e.routine.generic_calls[len(e.routine.lines)] = known.entry, types
        e.emit(op.call, known.entry, base, register := e.register_for(target))
        e.deliver(target, register)


def _must_reuse_frame(e: Emitter, callee: Expression) -> bool:
    if not isinstance(callee, tree.FunctionReference):
        return not _keeps_inputs(e)
    function = e.context.links.get(callee.function, callee.function)
    if _keeps_inputs(e):
        return function is e.context.owner
    return not isinstance(function, Function) or analysis.may_come_back(function, e.context.owner)


def _restart(e: Emitter, parameters: Sequence[Local], first: int, arguments: Sequence[Expression]) -> None:
    """Compiles a tail call of the routine itself as a jump.

    An argument goes straight to its place unless it must wait.
    """
    delayed, e.routine.inputs = [], None  # a failure may find some of them replaced
    last_use = {name: index for index, each in enumerate(arguments) for name in _names_needed(e, each)}
    for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if (
            isinstance(argument, tree.LocalReference)
            and argument.local is parameter
            and not parameter.assigned
        ):
            continue
        if last_use.get(parameter, index) > index:
            delayed.append((first + index, e.copy(argument)))
        else:
            e.value(argument, first + index)
    for register, value in delayed:
        e.emit(op.move, register, value)
    e.emit(op.loop, e.routine.entry)
