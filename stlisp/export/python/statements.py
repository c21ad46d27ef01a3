"""Translates functions, and the nodes of a typed tree that need Python's statements.

A function's tail calls of itself become a loop, and so does a named `let`.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from stlisp.export.python.effects import PURE
from stlisp.export.python.expressions import Expressions, GenericLocal, Loop, Sink
from stlisp.export.python.helpers import helper
from stlisp.export.python.idioms import GENERATED, iterated
from stlisp.export.python.patterns import Arm, Deferred, Patterns, is_certain, parts_of, reachable
from stlisp.export.python.scope import as_target
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    STORE,
    Block,
    assignment,
    call,
    definition,
    identifier,
    is_same,
    literal,
    load,
    names_read,
    parameters,
    quote,
    store,
)
from stlisp.export.python.tail_calls import callee_of, is_loop, is_standard, tails, uses_of_itself
from stlisp.types import tree
from stlisp.types.show import function_parts
from stlisp.types.terms import ERROR, INT, VOID, Parameter, Type, arguments_of, is_function, is_tensor
from stlisp.types.tree import Expression, Function, Local


class Translator(Expressions):
    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self)

    def top_level(self, function: Function, code: tree.Lambda, name: str) -> ast.FunctionDef:
        passed = self._module.sizes_passed(function)
        sizes = [self.variable(identifier(size.name), INT) for size in passed]
        self._sizes |= zip(passed, map(load, sizes), strict=True)
        return self._function(code, name, function, sizes)

    def _function(
        self, code: tree.Lambda, name: str, itself: Local | Function | None, more: Sequence[str] = ()
    ) -> ast.FunctionDef:
        if isinstance(itself, Local):
            self.places[itself] = load(name)
        is_looping = itself is not None and any(callee_of(each) is itself for each in tails(code.body, 1))
        with self.nested(is_looping) as block:
            names = [*map(self.declare, code.parameters)]
            for local, each in zip(code.parameters, names, strict=True):
                self._measure(load(each), self.concrete(local.type), isinstance(itself, Function))
            sink = Sink(returns=True, loop=Loop(itself, names) if is_looping else None)
            self._run(code.body, sink, is_looping, is_counted=self._is_users)
        self.facts.calls[name] = PURE  # so that a call of itself adds nothing
        self.facts.calls[name] = self.facts.effect(*block)
        result = self.classes.annotation(arguments_of(self.concrete(code.type))[-1])
        return definition(name, parameters([*names, *more], self.facts.annotations), block, result)

    def _measure(self, tensor: ast.expr, type_: Type, is_outermost: bool) -> None:
        for axis, size in enumerate(arguments_of(type_) if is_outermost and is_tensor(type_) else ()):
            if isinstance(size, Parameter) and size not in self._sizes:
                length = quote("len(a.T)" if axis else "len(a)", a=tensor)
                self._sizes[size] = self.held(length, INT, identifier(size.name))

    def _run(self, body: Expression, sink: Sink, is_looping: bool, is_counted: bool = False) -> None:
        with self.nested(self.is_in_loop or is_looping) as block:
            self.open_cells()
            self._count_step(is_looping or is_counted)
            self.into(body, sink)
        self.emit(*([ast.While(literal(True), block, [])] if is_looping else block))

    def _count_step(self, is_counted: bool = True) -> None:
        if is_counted and self._module.counts_steps:
            self.emit(ast.Expr(call(helper("step"))))

    def into(self, node: Expression, sink: Sink) -> None:
        match node:
            case tree.Let() | tree.Do(steps=[_, *_]):
                self.into(self._opened(node), sink)
            case tree.If():
                self._if(node, sink)
            case tree.Match(subject=subject):
                type_ = self.concrete(subject.type)
                self._patterns.match(
                    self.value(subject), type_, node.arms, lambda body: self.into(body, sink)
                )
            case tree.Try():
                self._try(node, sink)
            case tree.Raise():
                self.emit(ast.Raise(self.value(node.error), None))
            case tree.WithSteps():
                limit = ast.withitem(call(helper("step_limit"), self.value(node.limit)), None)
                self.emit(ast.With([limit], self._branch(node.body, replace(sink, loop=None)), lineno=0))
            case tree.WithDimension():
                self._with_dimension(node, sink)
            case tree.Call():
                self._call_into(node, sink)
            case tree.Do() | tree.Assign() | tree.Repeat() | tree.For() | tree.While():
                self._perform(node)
                self._deliver(NONE, node, sink)
            case _:
                self._deliver(self.value(node), node, sink)

    def _deliver(self, value: ast.expr, node: Expression, sink: Sink) -> None:
        if self.concrete(node.type) == VOID or not (sink.returns or sink.target):
            self.emit(*[ast.Expr(value)] * (value is not NONE))
            if sink.returns or sink.target:
                self.emit(assignment(sink.target, NONE) if sink.target else ast.Return(None))
        else:
            self.emit(assignment(sink.target, value) if sink.target else ast.Return(value))
        self.emit(*[ast.Break()] * sink.breaks)

    def _branch(self, node: Expression, sink: Sink) -> Block:
        return self.apart(lambda: self.into(node, sink))[0]

    def _if(self, node: tree.If, sink: Sink) -> None:
        test = self.value(node.test)
        if isinstance(test, ast.Constant):
            self.into(node.then if test.value else node.otherwise, sink)
        else:
            self.emit(ast.If(test, self._branch(node.then, sink), self._branch(node.otherwise, sink)))

    def _opened(self, node: tree.Let | tree.Do) -> Expression:
        """Adds all of a body but its last expression, and gives that."""
        if isinstance(node, tree.Do):
            for step in node.steps[:-1]:
                self.into(step, Sink())
            return node.steps[-1]
        for pattern, value in node.bindings:
            self._bind(pattern, value)
        return node.body

    def _bind(self, pattern: tree.Pattern, value: Expression) -> None:
        if isinstance(pattern, tree.Wildcard):
            self.into(value, Sink())
        elif not isinstance(pattern, Local):
            self._patterns.bind(pattern, self.concrete(value.type), self.value(value))
        elif isinstance(value, tree.Lambda) and pattern.parameters:
            generic = self._generics[pattern] = GenericLocal(value, self.bindings)
            self.emit(ast.If(literal(True), generic.copies, []))
        elif isinstance(value, tree.Lambda) and not pattern.assigned:
            self.emit(self._function(value, self.declare(pattern), value.itself))
        else:
            self._initialise(pattern, value)

    def _initialise(self, local: Local, value: Expression) -> str:
        name = self.declare(local)
        cells, _ = self.apart(self.open_cells)
        self.announce(name, self.concrete(local.type))
        self.into(value, Sink(store(name)))
        self.emit(*cells)
        return name

    def _call_into(self, node: tree.Call, sink: Sink) -> None:
        callee, loop = callee_of(node), sink.loop
        match node:
            case _ if loop and callee and callee is loop.callee:
                self._jump(loop, node.arguments, ast.Continue())
            case _ if loop and loop.outer and callee and callee is loop.outer.callee:
                self._jump(loop.outer, node.arguments, ast.Break())
            case tree.Call(function=tree.Lambda() as code) if is_loop(code):
                self._named_let(code, node.arguments, sink)
            case _ if (
                is_standard(callee, "fold")
                and not self._is_anonymous
                and (step := _folding(node.arguments[0]))
            ):
                (total, item), (_, start, items) = step.parameters, node.arguments
                name = self._initialise(total, start)
                self._for(item, items, step.body, Sink(store(name)))
                self._deliver(load(name), node, sink)
            case _:
                self._deliver(self._call(node), node, sink)

    def _jump(self, loop: Loop, arguments: list[Expression], jump: ast.stmt) -> None:
        pairs = zip(loop.variables, self._operands(arguments), strict=True)
        changes = {name: value for name, value in pairs if not is_same(value, load(name))}
        names = [*changes]
        if any(set(names[:index]) & set(names_read(value)) for index, value in enumerate(changes.values())):
            self.emit(
                assignment(ast.Tuple([*map(store, names)], STORE), ast.Tuple([*changes.values()], LOAD))
            )
        else:
            self.emit(*(assignment(store(name), value) for name, value in changes.items()))
        self.emit(jump)

    def _named_let(self, code: tree.Lambda, arguments: list[Expression], sink: Sink) -> None:
        is_looping, values = uses_of_itself(code) > 0, self._operands(arguments)
        was_in_loop, self.is_in_loop = self.is_in_loop, self.is_in_loop or is_looping
        names = [
            self._start(*each, code.source is None and is_looping)
            for each in zip(code.parameters, arguments, values, strict=True)
        ]
        self.is_in_loop = was_in_loop
        if not is_looping:
            self._run(code.body, sink, False)
            return
        loop = Loop(code.itself, names, sink.loop if sink.returns else None)
        self._run(code.body, replace(sink, loop=loop, breaks=not sink.returns), True)
        self.emit(*[ast.Break()] * sink.breaks)

    def _start(self, local: Local, argument: Expression, value: ast.expr, is_named_let: bool) -> str:
        """Gives a loop's variable its first value. A named `let` has made a variable that may serve."""
        if is_named_let and isinstance(argument, tree.LocalReference) and isinstance(value, ast.Name):
            is_shared = argument.local.assigned or local.assigned or argument.local in self.captured
            if not is_shared and not is_function(self.concrete(local.type)):
                self.places[local] = value
                return value.id
        self.announce(name := self.declare(local), self.concrete(local.type))
        self.emit(assignment(store(name), value))
        return name

    def _perform(self, node: Expression) -> None:
        match node:
            case tree.Assign(target=target):
                place = self.places[target] if isinstance(target, Local) else self._module.variable(target)
                self.into(node.value, Sink(as_target(place)))
            case tree.For():
                self._for(node.pattern, node.items, node.body, Sink())
            case tree.Repeat():
                passes, counter = call("range", self.value(node.count)), self.variable(GENERATED + "i", INT)
                self.emit(ast.For(store(counter), passes, self._pass(node.body, Sink(), []), [], lineno=0))
            case tree.While():
                with self.nested(is_in_loop=True) as block:
                    self.emit(ast.If(self.idioms.negated(self.value(node.test)), [ast.Break()], []))
                self.emit(ast.While(literal(True), block + self._pass(node.body, Sink(), []), []))

    def _for(self, pattern: tree.Pattern, items: Expression, body: Expression, sink: Sink) -> None:
        source, deferred = iterated(self.value(items)), Deferred()
        with self.nested(is_in_loop=True):
            target = self._patterns.target(pattern, arguments_of(self.concrete(items.type))[0], deferred)
        self.emit(ast.For(target, source, self._pass(body, sink, deferred), [], lineno=0))

    def _pass(self, body: Expression, sink: Sink, deferred: Deferred) -> Block:
        with self.nested(is_in_loop=True) as block:
            self._patterns.finish(deferred)
            self._count_step()
            self.into(body, sink)
        return block

    def _with_dimension(self, node: tree.WithDimension, sink: Sink) -> None:
        name = identifier(node.dimension.name)
        size = self._sizes[node.dimension] = self.held(self.value(node.size), INT, name)
        if not is_standard(callee_of(node.size), "length"):
            why = literal(f"the dimension `{node.dimension.name}` cannot be negative")
            refusal = ast.Raise(call(helper("Failure"), why), None)
            self.emit(ast.If(self.idioms.rewritten(quote("size < 0", size=size)), [refusal], []))
        self.into(node.body, sink)

    def _try(self, node: tree.Try, sink: Sink) -> None:
        body, arms = self._branch(node.body, replace(sink, loop=None)), reachable(node.arms)
        errors = {pattern.variant if isinstance(pattern, tree.Destructure) else None for pattern, _ in arms}
        if len(errors) == len(arms) and all(is_certain(each) for arm in arms for each in parts_of(arm[0])):
            handlers = [self._handler(arm, sink) for arm in arms]
        else:
            error = self.variable(GENERATED + "error", ERROR)
            cases = self._patterns.cases(ERROR, arms, lambda arm: self.into(arm, sink), covers=False)
            handlers = [ast.ExceptHandler(helper("ERRORS"), error, [ast.Match(load(error), cases)])]
        self.emit(ast.Try(body, handlers, [], []))

    def _handler(self, arm: Arm, sink: Sink) -> ast.ExceptHandler:
        (pattern, body), error = arm, self.variable(GENERATED + "error", ERROR)
        self.facts.assigned.add(error)  # Python deletes it when the handler ends, so a closure needs a copy
        variant = pattern.variant if isinstance(pattern, tree.Destructure) else None
        with self.nested() as block:
            whole: Deferred = [(pattern, ERROR, load(error))]
            self._patterns.finish(self._patterns.components(*whole[0]) if variant else whole)
            self.into(body, sink)
        return ast.ExceptHandler(
            self.classes.constructor(variant) if variant else helper("ERRORS"), error, block
        )


def _folding(function: Expression) -> tree.Lambda | None:
    """Gives a fold's function as a lambda whose body can be that of a loop."""
    if isinstance(function, tree.FunctionReference):
        *taken, result = function_parts(function.type)
        names = [*map(Local, ("total", "x"), taken)]
        body = tree.Call(
            result,
            function.span,
            function,
            [tree.LocalReference(each.type, function.span, each) for each in names],
        )
        return tree.Lambda(function.type, function.span, names, body)
    is_plain = isinstance(function, tree.Lambda) and not any(each.assigned for each in function.parameters)
    return function if isinstance(function, tree.Lambda) and is_plain else None
