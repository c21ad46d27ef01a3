"""Compiles a library function's body in place of its call.

A small function without loops always is, and costs no step. One that takes a function, such as `map`, is
when that argument is written at the call, and then so is the argument, where the body calls it. Those two
still cost their steps, so a step limit falls in the same place however a function is passed. Users' own
functions are never inlined, and so keep their place in traces.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar
from weakref import WeakKeyDictionary

from stlisp.compiler import analysis
from stlisp.compiler.assembly import Label, Register
from stlisp.compiler.emitter import Emitter, Name, Passed, Setting
from stlisp.compiler.showing import is_by_type
from stlisp.machine import instructions as op
from stlisp.types import tree
from stlisp.types.definitions import Function
from stlisp.types.show import function_parts
from stlisp.types.terms import FUNCTION, Applied, resolve
from stlisp.types.tree import Expression, Local, walk

LARGEST_SMALL = 32  # nodes
LARGEST_INLINED = 96

_LOOPS = tree.Repeat, tree.For, tree.While
Callers = tuple[Function, ...]
Answer = TypeVar("Answer")


def _remembered(question: Callable[[Function, Callers], Answer]) -> Callable[..., Answer]:
    """Keeps answers only while their functions live, since a function holds on to its whole session."""
    answers: WeakKeyDictionary[Function, Answer] = WeakKeyDictionary()

    def ask(function: Function, callers: Callers = ()) -> Answer:
        if callers:
            return question(function, callers)
        if function not in answers:
            answers[function] = question(function, callers)
        return answers[function]

    return ask


def _nodes(function: Function, callers: Callers, most: int) -> list[Expression]:
    """The body's nodes, or none if it cannot be inlined."""
    if not function.in_library or function in callers or is_by_type(function):
        return []
    code = function.code()
    if code is None:
        return []
    nodes = list(islice(walk(code.body), most + 1))
    if len(nodes) > most or any(isinstance(node, tree.Lambda | tree.WithDimension) for node in nodes):
        return []
    return nodes


@_remembered
def _is_small(function: Function, callers: Callers) -> bool:
    nodes = _nodes(function, callers, LARGEST_SMALL)
    if not nodes or any(isinstance(node, (tree.Assign, *_LOOPS)) for node in nodes):
        return False
    named = [node.function for node in nodes if isinstance(node, tree.FunctionReference)]
    return all(
        callee.builtin or is_by_type(callee) or _is_small(callee, (*callers, function)) for callee in named
    )


@_remembered
def _called_once(function: Function, callers: Callers) -> frozenset[int]:
    """The positions of the parameters whose one use is a call, here or in a function that is given them."""
    nodes = _nodes(function, callers, LARGEST_INLINED)
    if not nodes or function.body is None:
        return frozenset()
    called: list[Expression] = []
    for call in [node for node in nodes if isinstance(node, tree.Call)]:
        called.append(call.function)
        if isinstance(call.function, tree.FunctionReference) and any(map(_is_function, call.arguments)):
            called += [
                call.arguments[at] for at in _called_once(call.function.function, (*callers, function))
            ]
    used = list(analysis.locals_used(function.body.body))
    once = [
        node.local for node in called if isinstance(node, tree.LocalReference) and used.count(node.local) == 1
    ]
    return frozenset(index for index, local in enumerate(function.body.parameters) if local in once)


def _is_function(node: Expression) -> bool:
    term = resolve(node.type)
    return isinstance(term, Applied) and term.constructor is FUNCTION


def _passed(e: Emitter, node: Expression) -> Passed | None:
    if isinstance(node, tree.FunctionReference) or (isinstance(node, tree.Lambda) and node.itself is None):
        return Passed(node, e.setting, e.inlined_at)
    return e.passed.get(node.local) if isinstance(node, tree.LocalReference) else None


def _count_call(e: Emitter) -> None:
    e.emit(op.loop, onward := Label())
    e.place(onward)


def _bind(e: Emitter, parameters: Sequence[Local], arguments: Sequence[Expression]) -> None:
    """A parameter that is never assigned shares its argument's register."""
    places = [
        e.copy(argument) if parameter.assigned else e.operand(argument, arguments[index + 1 :])
        for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True))
    ]
    for parameter, place in zip(parameters, places, strict=True):
        e.bind(parameter, place)


@contextmanager
def _within(e: Emitter, context: Passed) -> Iterator[Expression]:
    outer = e.setting, e.inlined_at, e.parameters
    e.setting, e.inlined_at, e.parameters = context.setting, context.inlined_at, None
    yield context.node
    e.setting, e.inlined_at, e.parameters = outer


@contextmanager
def inlined(e: Emitter, call: tree.Call) -> Iterator[Expression | None]:
    """The expression to compile in place of the call, if there is one."""
    callee = call.function
    if isinstance(callee, tree.LocalReference) and callee.local in e.passed:
        with _within(e, _enter_argument(e, call, e.passed[callee.local])) as body:
            yield body
        return
    if not isinstance(callee, tree.FunctionReference) or not callee.function.in_library:
        yield None
        return
    written = {index: each for index, node in enumerate(call.arguments) if (each := _passed(e, node))}
    passed = {index: each for index, each in written.items() if index in _called_once(callee.function)}
    if not passed and not _is_small(callee.function):
        yield None
        return
    with _library_call(e, call, callee, passed) as body:
        yield body


def _enter_argument(e: Emitter, call: tree.Call, argument: Passed) -> Passed:
    """Starts a call of a function that was passed to an inlined one, and gives what that call does."""
    node = argument.node
    if isinstance(node, tree.Lambda):
        _bind(e, node.parameters, call.arguments)
        _count_call(e)
        return argument._replace(node=node.body)
    assert isinstance(node, tree.FunctionReference)
    *taken, result = function_parts(node.type)
    parameters = [Local("argument", term) for term in taken]
    _bind(e, parameters, call.arguments)
    if node.function.builtin or _is_small(node.function):
        _count_call(e)
    references: list[Expression] = [tree.LocalReference(each.type, node.span, each) for each in parameters]
    return argument._replace(node=tree.Call(result, node.span, node, references))


@contextmanager
def _library_call(
    e: Emitter, call: tree.Call, callee: tree.FunctionReference, passed: dict[int, Passed]
) -> Iterator[Expression]:
    code = callee.function.code()
    assert code is not None
    # The call may lie inside another of the same function, whose variables are still in use.
    places: dict[Name, Register] = {
        local: e.places[local] for local in analysis.locals_used(code.body) if local in e.places
    }
    outer_passed = e.passed
    values = [index for index in range(len(call.arguments)) if index not in passed]
    _bind(e, [code.parameters[index] for index in values], [call.arguments[index] for index in values])
    e.passed = {code.parameters[index]: argument for index, argument in passed.items()}
    if not _is_small(callee.function):
        _count_call(e)
    types = zip(callee.function.scheme.parameters, map(e.concrete, callee.instance), strict=True)
    with _within(e, Passed(code.body, Setting(dict(types)), e.inlined_at or call.span)) as body:
        yield body
    e.places.update(places)
    e.passed = outer_passed
