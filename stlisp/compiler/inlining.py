"""Compiles a library function's body in place of its call.

A small function without loops always is, and costs no step. One that takes a function, such as `map`, is
when that argument is written at the call, and then so is the argument, where the body calls it. Those two
still cost their steps, so a step limit falls in the same place however a function is passed. Users' own
functions are never inlined, and so keep their place in traces.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from stlisp.compiler import analysis
from stlisp.compiler.analysis import InliningSummary
from stlisp.compiler.assembly import Label, Name, Register
from stlisp.compiler.deriving import is_by_type
from stlisp.compiler.emitter import Emitter, EmitterContext, Inlined
from stlisp.machine import instructions as op
from stlisp.types import tree
from stlisp.types.show import function_parts
from stlisp.types.terms import is_function, resolve
from stlisp.types.tree import Expression, Function, Local, walk

LARGEST_SMALL = 32  # nodes
LARGEST_INLINED = 96

_NEVER_INLINED = frozenset([tree.Lambda, tree.WithDimension])
_NEVER_SMALL = frozenset([tree.Assign, tree.Repeat, tree.For, tree.While])

Compile: TypeAlias = Callable[[Expression], None]


def _summary(e: Emitter, function: Function) -> InliningSummary:
    known = e.symbols.summaries
    if function not in known:
        code = function.code() if function.in_library and not is_by_type(function) else None
        known[function] = InliningSummary()  # which a recursive call finds
        if code is not None:
            known[function] = _examine(e, code)
    return known[function]


def _examine(e: Emitter, code: tree.Lambda) -> InliningSummary:
    nodes = list(walk(code.body))
    kinds = set(map(type, nodes))
    if len(nodes) > LARGEST_INLINED or kinds & _NEVER_INLINED:
        return InliningSummary()
    named = (node.function for node in nodes if isinstance(node, tree.FunctionReference))
    is_small = (
        len(nodes) <= LARGEST_SMALL
        and not kinds & _NEVER_SMALL
        and all(callee.builtin or is_by_type(callee) or _summary(e, callee).is_small for callee in named)
    )
    used = list(analysis.locals_among(nodes))
    called = _called(e, nodes) if any(map(_is_function, code.parameters)) else set()
    once = [at for at, local in enumerate(code.parameters) if local in called and used.count(local) == 1]
    return InliningSummary(is_small, frozenset(once), frozenset(used))


def _called(e: Emitter, nodes: Sequence[Expression]) -> set[Local]:
    """Finds the variables that are called, here or in a function that is given them and would be inlined."""
    called: list[Expression] = []
    for call in [node for node in nodes if isinstance(node, tree.Call)]:
        called.append(call.function)
        if isinstance(call.function, tree.FunctionReference) and any(map(_is_function, call.arguments)):
            called += [call.arguments[at] for at in _summary(e, call.function.function).called_once]
    return {node.local for node in called if isinstance(node, tree.LocalReference)}


def _is_function(node: Expression | Local) -> bool:
    return is_function(resolve(node.type))


def _passed(e: Emitter, node: Expression) -> Inlined | None:
    if isinstance(node, tree.FunctionReference) or (isinstance(node, tree.Lambda) and node.itself is None):
        return Inlined(node, e.context, e.inlined_at)
    return e.passed.get(node.local) if isinstance(node, tree.LocalReference) else None


def _count_call(e: Emitter) -> None:
    e.emit(op.loop, onward := Label())
    e.place(onward)


def _bind(e: Emitter, parameters: Sequence[Local], arguments: Sequence[Expression]) -> None:
    """Binds an inlined function's parameters. One that is never assigned shares its argument's register."""
    places = [
        e.copy(argument) if parameter.assigned else e.operand(argument, arguments, after)
        for after, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True), 1)
    ]
    for parameter, place in zip(parameters, places, strict=True):
        e.bind(parameter, place)


def _compile_within(e: Emitter, inlined: Inlined, compile_body: Compile) -> None:
    outer = e.context, e.inlined_at, e.parameters
    e.context, e.inlined_at, e.parameters = inlined.context, inlined.inlined_at, None
    compile_body(inlined.node)
    e.context, e.inlined_at, e.parameters = outer


def inline(e: Emitter, call: tree.Call, compile_body: Compile) -> bool:
    """Gives `compile_body` the expression that takes the call's place, if there is one."""
    callee = call.function
    if isinstance(callee, tree.LocalReference) and callee.local in e.passed:
        _compile_within(e, _enter_argument(e, call, e.passed[callee.local]), compile_body)
        return True
    if not isinstance(callee, tree.FunctionReference) or not callee.function.in_library:
        return False
    summary = _summary(e, callee.function)
    passed = {at: each for at in summary.called_once if (each := _passed(e, call.arguments[at]))}
    if passed or summary.is_small:
        _inline_library(e, call, callee, passed, compile_body)
    return bool(passed) or summary.is_small


def _enter_argument(e: Emitter, call: tree.Call, argument: Inlined) -> Inlined:
    """Starts a call of a function that was passed to an inlined one, and gives what that call does."""
    node = argument.node
    if isinstance(node, tree.Lambda):
        _bind(e, node.parameters, call.arguments)
        _count_call(e)
        return argument._replace(node=node.body)
    assert isinstance(node, tree.FunctionReference)
    *taken, result = function_parts(node.type)
    parameters = [Local("argument", type_) for type_ in taken]
    _bind(e, parameters, call.arguments)
    if node.function.builtin or _summary(e, node.function).is_small:
        _count_call(e)
    references: list[Expression] = [tree.LocalReference(each.type, node.span, each) for each in parameters]
    return argument._replace(node=tree.Call(result, node.span, node, references))


def _inline_library(
    e: Emitter,
    call: tree.Call,
    callee: tree.FunctionReference,
    passed: dict[int, Inlined],
    compile_body: Compile,
) -> None:
    code, summary = callee.function.code(), _summary(e, callee.function)
    assert code is not None
    # The call may lie inside another of the same function, whose variables are still in use.
    places: dict[Name, Register] = {
        local: e.places[local] for local in summary.variables if local in e.places
    }
    outer_passed = e.passed
    values = [index for index in range(len(call.arguments)) if index not in passed]
    _bind(e, [code.parameters[index] for index in values], [call.arguments[index] for index in values])
    e.passed = {code.parameters[index]: argument for index, argument in passed.items()}
    if not summary.is_small:
        _count_call(e)
    types = zip(callee.function.scheme.parameters, map(e.concrete, callee.instance), strict=True)
    _compile_within(
        e, Inlined(code.body, EmitterContext(dict(types)), e.inlined_at or call.span), compile_body
    )
    e.places.update(places)
    e.passed = outer_passed
