"""Rewrites a translated function's statements as a Python programmer would write them."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from stlisp.export.python.annotating import is_evident
from stlisp.export.python.appending import with_appends
from stlisp.export.python.effects import Facts, clash
from stlisp.export.python.idioms import GENERATED, Idioms
from stlisp.export.python.logic import choice, condition
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    STORE,
    Block,
    assignment,
    changed,
    fresh,
    function_name,
    is_alike,
    is_same,
    load,
    mapped,
    name_in,
    names_bound,
    names_in,
    names_read,
    renamed,
    stem_of,
    store,
    within,
)

_LONGEST_CHOICE = 60  # characters of a conditional expression that stands for an `if`
_IMMUTABLE = ("int", "float", "str")


def as_expression(block: Block, idioms: Idioms, target: str | None = None) -> ast.expr | None:
    """Gives the value that statements assign to the target, or else return, if they do nothing more."""
    match block:
        case [ast.Return(value=value)] if target is None:
            return value or NONE
        case [ast.Expr(value=value), ast.Return(value=None)] if function_name(value) != "__setitem__":
            return value
        case [ast.Assign(targets=[ast.Name(id=name)], value=value)] if name == target:
            return value
        case [ast.If(test=test, body=body, orelse=orelse)] if then := as_expression(body, idioms, target):
            otherwise = as_expression(orelse, idioms, target)
            if otherwise and (idioms.facts.is_idle(test) or not is_alike(then, otherwise)):
                return choice(ast.IfExp(test, then, otherwise), idioms.facts)
    return None


def ends(block: Block) -> bool:
    """Tells whether control never runs off the end of the block."""
    match block[-1] if block else None:
        case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
            return True
        case ast.While(test=ast.Constant(value=True), body=body):
            return not any(_breaks(body))
        case ast.If() | ast.Match() | ast.Try() | ast.With() as last:
            return all(map(ends, _branches(last)))
    return False


def _branches(statement: ast.stmt) -> list[Block]:
    """Gives the blocks of which one runs last. Every `match` here covers every value."""
    match statement:
        case ast.If():
            return [statement.body, statement.orelse]
        case ast.Match():
            return [case.body for case in statement.cases]
        case ast.Try():
            return [statement.body, *(handler.body for handler in statement.handlers)]
    return [statement.body] if isinstance(statement, ast.With) else []


def _breaks(block: Block) -> Iterator[ast.stmt]:
    for statement in block:
        yield from [statement] if isinstance(statement, ast.Break) else ()
        for branch in _branches(statement):
            yield from _breaks(branch)


def _with_blocks(node: Any, change: Any) -> Any:
    """Gives a statement with each block directly inside it changed."""
    if isinstance(node, ast.Match):
        return changed(node, cases=[_with_blocks(case, change) for case in node.cases])
    if isinstance(node, ast.Try):
        node = changed(node, handlers=[_with_blocks(handler, change) for handler in node.handlers])
    blocks = {name: change(getattr(node, name)) for name in ("body", "orelse") if name in node._fields}
    return changed(node, **blocks) if blocks else node


def _without_last(block: Block, kind: type[ast.stmt]) -> Block:
    """Drops the `continue` or the bare `return` with which a loop or a function would end anyway."""
    if block and isinstance(block[-1], kind) and not getattr(block[-1], "value", None):
        return _without_last(block[:-1], kind)
    if block and _branches(block[-1]):
        return [*block[:-1], _with_blocks(block[-1], lambda inner: _without_last(inner, kind))]
    return block


class Tidier:
    """Tidies one top-level function. `shared` holds the module's variables, which others may read."""

    def __init__(self, facts: Facts, idioms: Idioms, shared: set[str]) -> None:
        self._facts, self._idioms, self._shared = facts, idioms, shared
        self._reads, self._stores = Counter[str](), Counter[str]()

    def function(self, function: ast.FunctionDef) -> ast.FunctionDef:
        size = 0
        while size != (size := len(within(function))):
            self._reads, self._stores = Counter(names_read(function)), _assignments(function)
            function = changed(function, body=self._block(_without_last(function.body, ast.Return)))
        result: ast.FunctionDef = self._finished(with_appends(function, self._shared))
        return result

    def _block(self, block: Block) -> Block:
        tidied: Block = []
        for statement in block:
            for each in self._statement(statement):
                while tidied and (merged := self._merged(tidied[-1], each)) is not None:
                    tidied.pop()
                    each = merged
                tidied.append(each)
                if ends(tidied):
                    return tidied
        return tidied

    def _statement(self, node: ast.stmt) -> Block:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                is_idle = self._is_unread(name) or name_in(value) == name
                return self._statement(ast.Expr(value)) if is_idle else [node]
            case ast.AnnAssign(target=ast.Name(id=name), value=value) if self._is_unread(name):
                return self._statement(ast.Expr(value)) if value else []
            case ast.FunctionDef(name=name) if self._is_unread(name):
                return []
            case ast.Expr(value=value):
                return [] if self._facts.is_idle(value) else [node]
            case ast.FunctionDef():
                return [changed(node, body=self._block(_without_last(node.body, ast.Return)))]
            case ast.While(body=body):
                return self._while(changed(node, body=self._block(_without_last(body, ast.Continue))))
        node = _with_blocks(node, self._block)
        return self._if(node) if isinstance(node, ast.If) else [node]

    def _is_unread(self, name: str) -> bool:
        return not self._reads[name] and name not in self._shared

    def _merged(self, first: ast.stmt, second: ast.stmt) -> ast.stmt | None:
        """Merges a variable's only assignment with the one statement that passes its value on."""
        match first, second:
            case ast.AnnAssign(value=None), ast.Assign() if is_same(first.target, second.targets[0]):
                return changed(first, value=second.value)
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value),
                ast.Assign(value=ast.Name(id=other)) | ast.Return(value=ast.Name(id=other)),
            ) if name == other and self._reads[name] == self._stores[name] == 1 and name not in self._shared:
                return changed(second, value=value)
        return None

    def _if(self, node: ast.If) -> Block:
        test, body, orelse = condition(node.test), node.body, node.orelse
        if isinstance(test, ast.Constant):
            return body if test.value else orelse
        if len(body) == len(orelse) and all(map(_is_same_step, body, orelse)):
            return [*self._statement(ast.Expr(test)), *body]
        if len(body) == len(orelse) == 1 and (merged := self._as_one(node)):
            return [merged]
        if not body or (ends(orelse) and not ends(body)):
            test, body, orelse = condition(self._idioms.negated(test)), orelse, body
        match body, orelse:
            case _, [ast.If() as other] if len(body) == len(other.body) and all(
                map(is_same, body, other.body)
            ):
                either = self._idioms.plain(
                    ast.BoolOp(ast.Or(), [node.test if body is node.body else test, other.test])
                )
                return self._if(changed(other, test=either))
            case [ast.If(test=inner, body=then, orelse=[])], []:
                return [ast.If(self._idioms.plain(ast.BoolOp(ast.And(), [test, inner])), then, [])]
        if ends(body) and not isinstance(body[-1], ast.Continue):
            return [ast.If(test, body, []), *orelse]
        return [ast.If(node.test if body is node.body else test, body, orelse)]  # it may yet become a value

    def _as_one(self, node: ast.If) -> ast.stmt | None:
        """Makes an `if` that only chooses a value into one statement, unless that would be long."""
        first = node.body[0]
        target = name_in(first.targets[0]) if isinstance(first, ast.Assign) else None
        if not getattr(first, "value", None) or not (value := as_expression([node], self._idioms, target)):
            return None
        choices = sum(isinstance(each, ast.IfExp) for each in within(value))
        width = len(ast.unparse(renamed(value, stem_of)))
        is_choice = isinstance(value, ast.IfExp)
        return None if is_choice and (choices > 1 or width > _LONGEST_CHOICE) else changed(first, value=value)

    def _while(self, node: ast.While) -> Block:
        """Moves a loop's first test into its head, if no `break` further down would then land in its exit."""
        match node.test, node.body:
            case ast.Constant(value=True), [ast.If(test, leaving, orelse=[]), *rest] if ends(leaving):
                exits = leaving[:-1] if isinstance(leaving[-1], ast.Break) else leaving
                jumps = any(isinstance(each, ast.Break | ast.Continue) for each in within(*exits))
                if not jumps and (not exits or not any(_breaks(rest))):
                    return [ast.While(condition(self._idioms.negated(test)), rest, []), *exits]
        return [node]

    def _finished(self, node: Any) -> Any:
        """Makes the last changes, which the rules above could not see through."""
        if isinstance(node, ast.expr | ast.pattern | ast.arguments):
            return node
        node = mapped(node, self._finished)
        if isinstance(getattr(node, "body", None), list) and not node.body:
            node = changed(node, body=[ast.Pass()])
        match node:
            case ast.If(test=test):
                return changed(node, test=condition(test))
            case ast.With(items=outer, body=[ast.With() as inner]):
                return changed(inner, items=[*outer, *inner.items])
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                if is_evident(node.annotation, value, is_reassigned=self._stores[name] > 1):
                    return assignment(node.target, value)
            case ast.Assign(targets=[ast.Name(id=name) as target], value=ast.BinOp(left, sign, right)):
                if name_in(left) == name and self._facts.type_name(target) in _IMMUTABLE:
                    return ast.AugAssign(target, sign, right)
            case ast.Expr(ast.Call(ast.Attribute(array, "__setitem__"), [index, item])):
                return self._store(array, index, item)
            case ast.Expr(value=value) if not isinstance(value, ast.Call):
                return assignment(store(fresh(GENERATED)), value)
            case ast.ExceptHandler(name=name) if name and not self._reads[name]:
                return changed(node, name=None)
        return node

    def _store(self, array: ast.expr, index: ast.expr, item: ast.expr) -> Block:
        """Python computes an item before its place, so a place that has effects is computed apart."""
        held: Block = []
        place = [each for each in (array, index) if not self._facts.is_stable(each)]
        if clash(self._facts.effect(*place), self._facts.effect(item)):
            names = [fresh(GENERATED + "array"), fresh(GENERATED + "i")]
            held = [assignment(ast.Tuple([*map(store, names)], STORE), ast.Tuple([array, index], LOAD))]
            array, index = map(load, names)
        return [*held, assignment(ast.Subscript(array, index, STORE), item)]


def _is_same_step(a: ast.stmt, b: ast.stmt) -> bool:
    """Tells whether two simple statements do the same."""
    targets = (ast.Tuple(getattr(each, "targets", []), LOAD) for each in (a, b))
    return (
        isinstance(a, ast.Return | ast.Assign | ast.Expr | ast.Raise) and is_alike(a, b) and is_same(*targets)
    )


def _assignments(function: ast.FunctionDef) -> Counter[str]:
    declarations = [
        each.target for each in within(function) if isinstance(each, ast.AnnAssign) and not each.value
    ]
    return Counter(names_bound(function)) - Counter(names_in(*declarations))
