"""Rewrites expressions as a Python programmer would write them.

It is a peephole optimiser: it folds constants, reduces lambdas, and fuses comprehensions (deforestation).
Each rule looks at a node whose parts have been rewritten already.
"""

import ast
from collections.abc import Mapping
from typing import Any

from stlisp.export.python.awkward import is_awkward, is_reversal
from stlisp.export.python.effects import Facts, clash
from stlisp.export.python.helpers import helper
from stlisp.export.python.logic import choice, comparison, condition, connective, negation
from stlisp.export.python.syntax import (
    LOAD,
    MARK,
    OF_CHARS,
    Comprehension,
    call,
    changed,
    fresh,
    function_name,
    is_alike,
    is_same,
    literal,
    load,
    mapped,
    name_in,
    names_in,
    names_read,
    number_in,
    parameters,
    parsed,
    quote,
    stem_of,
    store,
)

GENERATED = "_"  # starts the stem of a lambda's parameter that the user did not name

_ITERATORS = {
    "range",
    "zip",
    "enumerate",
    "sorted",
    "product",
    "pairwise",
}  # they run nothing of the user's later
_CONSUMERS = {"sum", "sorted", "min", "max", "list", "frozenset", "dict", "join", "Counter", "prod", "add_up"}
_STEPS = {"a + b": [], "a * b": ["operator.mul"], "min(a, b)": ["min"], "max(a, b)": ["max"]}
_SEARCHERS = {"any", "all", "next"}  # they may stop early


def chars(items: ast.expr) -> ast.expr:
    return call(ast.Attribute(ast.Constant(""), "join", OF_CHARS), items)


class Idioms:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def rewritten(self, node: Any, values: Mapping[str, ast.expr] | None = None) -> Any:
        """Rewrites a whole tree, with the values in place of the names."""
        if isinstance(node, ast.Name):
            return values.get(node.id, node) if values else node
        return self.plain(mapped(node, lambda child: self.rewritten(child, values)))

    def substituted(self, body: ast.expr, operands: Mapping[str, ast.expr]) -> ast.expr | None:
        """Puts the operands into the body, or gives None if they would not then run or read as in a call."""
        used = names_read(body)
        free = {
            name: operand
            for name, operand in operands.items()
            if self.facts.is_stable(operand) or (isinstance(operand, ast.Lambda) and used.count(name) < 2)
        }
        result: ast.expr = self.rewritten(body, free) if free else body
        others = {name: operand for name, operand in operands.items() if name not in free}
        if others and not self.facts.keeps_order(result, others):
            return None
        result = self.rewritten(result, others) if others else result
        return None if is_awkward(result, operands.values()) else result

    def closure(self, names: list[str], body: ast.expr) -> ast.expr:
        return self._lambda(ast.Lambda(parameters(names), body))

    def negated(self, test: ast.expr) -> ast.expr:
        return negation(test, self.facts)

    def plain(self, node: Any) -> Any:
        match node:
            case ast.Call():
                return self._call(node)
            case ast.IfExp():
                return choice(node, self.facts)
            case ast.UnaryOp(op=ast.Not()):
                return negation(node.operand, self.facts)
            case ast.UnaryOp(op=ast.USub(), operand=ast.UnaryOp(op=ast.USub(), operand=number)):
                return number
            case ast.BoolOp():
                return connective(node.op, node.values, self.facts)
            case ast.Compare():
                return comparison(node, self.facts)
            case ast.BinOp():
                return _arithmetic(node)
            case ast.List(elts=items):
                return changed(node, elts=[each for item in items for each in _spliced(item)])
            case ast.Lambda():
                return self._lambda(node)
            case ast.ListComp() | ast.DictComp():
                return _copying(self._fused(node))
            case ast.comprehension():
                return changed(node, iter=iterated(node.iter), ifs=[*map(condition, node.ifs)])
            case ast.Subscript(value=items) if _is_new_list(items):
                return self._of_new_list(node)
            case ast.Subscript(ast.Tuple(elts=parts), ast.Constant(value=int(at))):
                return parts[at] if self.facts.is_idle(*parts[:at], *parts[at + 1 :]) else node
            case ast.Dict():
                return self._without_repeats(node)
            case ast.Slice(lower=lower) if number_in(lower) == 0:
                return changed(node, lower=None)
            case ast.Attribute(value=member, attr="value") if label := self.facts.label(member):
                return ast.Constant(label)
        return node

    def _of_new_list(self, node: ast.Subscript) -> ast.expr:
        items, index = node.value, number_in(node.slice)
        if isinstance(items, ast.Call) and function_name(items) == "sorted":
            may_tie = bool(items.keywords)
            is_descending = any(each.arg == "reverse" for each in items.keywords)
            if is_descending and index in (0, -1):
                return self._of_new_list(
                    changed(node, value=changed(items, keywords=[]), slice=literal(-1 - index))
                )
            if index == 0 or (index == -1 and not may_tie):
                is_caught = "Bad-List-Element" in self.facts.caught
                source = call(helper("nonempty"), *items.args) if is_caught else items.args[0]
                return self._call(changed(items, func=load("max" if index else "min"), args=[source]))
            if index == -1:
                return call(helper("last"), items)  # `max` would give the first of a tie
            if is_reversal(node) and not may_tie:
                return changed(items, keywords=[ast.keyword("reverse", ast.Constant(True))])
        return call(helper("first"), items) if index == 0 else node  # `next` would not raise the same errors

    def _without_repeats(self, node: ast.Dict) -> ast.expr:
        """Drops an entry that a later one replaces. If it has an effect, the later ones go apart."""
        places: dict[str, int] = {}
        entries: dict[int, tuple[ast.expr, ast.expr]] = {}
        for place, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
            assert key is not None
            if (earlier := places.get(written := ast.dump(key))) is not None and self.facts.is_idle(key):
                if not self.facts.is_idle(node if self.facts.effect(key) else entries[earlier][1]):
                    first = changed(node, keys=node.keys[:place], values=node.values[:place])
                    others = changed(node, keys=node.keys[place:], values=node.values[place:])
                    return ast.BinOp(self.plain(first), ast.BitOr(), self.plain(others))
                del entries[earlier]
            places[written], entries[place] = place, (key, value)
        return changed(
            node, keys=[key for key, _ in entries.values()], values=[each for _, each in entries.values()]
        )

    def _call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Lambda):
            return self._reduced(node.func, node.args) or node
        name, arguments = function_name(node), node.args
        node = changed(node, keywords=[each for each in node.keywords if not _is_identity(each.value)])
        if (len(arguments) == 1 and name in _CONSUMERS) or name in _SEARCHERS:
            return self._consuming(node, name)
        match name, arguments:
            case "zip", [items, later] if is_same(
                later, quote("items[1:]", items=items)
            ) and self.facts.is_stable(items):
                return call("itertools.pairwise", items)
            case "zip" | "enumerate", _:
                return changed(node, args=[*map(iterated, arguments)])
            case "accumulate", [items, ast.Lambda() as step] if (named := _named_step(step)) is not None:
                return changed(node, args=[iterated(items), *named])
            case "range", [first, end] if number_in(first) == 0:
                return changed(node, args=[end])
            case "min" | "max", [a, b] if (x := number_in(a)) is not None and (y := number_in(b)) is not None:
                return literal(min(x, y) if name == "min" else max(x, y))
            case "smaller" | "larger", [_, bound] if number_in(bound) is not None:
                return call("min" if name == "smaller" else "max", *arguments)
            case "smaller" | "larger", [bound, x] if number_in(bound):
                return call("min" if name == "smaller" else "max", x, bound)
            case "nonnegative", [index] if (value := number_in(index)) is not None and value >= 0:
                return index
            case "valid_step", [size] if (number_in(size) or 0) > 0:
                return size
            case "float", [whole] if (value := number_in(whole)) is not None:
                return literal(float(value))
            case "shift_left", [n, places] if (number_in(places) or 0) > 0:
                return ast.BinOp(n, ast.LShift(), places)
            case "split", _ if isinstance(text := getattr(node.func, "value", None), ast.Constant):
                if all(isinstance(each, ast.Constant) and each.value for each in arguments):
                    return ast.List(
                        [*map(literal, str(text.value).split(*map(ast.literal_eval, arguments)))], LOAD
                    )
        return node

    def _reduced(self, function: ast.Lambda, arguments: list[ast.expr]) -> ast.expr | None:
        operands = dict(zip([each.arg for each in function.args.args], arguments, strict=True))
        for name, argument in operands.items():
            if isinstance(argument, ast.Name) and argument.id.startswith(GENERATED):
                self._hint(argument.id, name)
        return self.substituted(function.body, operands)

    def _hint(self, variable: str, model: str) -> None:
        if not model.startswith(GENERATED) or model in self.facts.hints:
            self.facts.hints[variable] = self.facts.hints.get(model, stem_of(model))

    def _lambda(self, node: ast.Lambda) -> ast.expr:
        """Makes `lambda x: f(x)` into `f`."""
        names = [each.arg for each in node.args.args]
        match node.body:
            case ast.Call(func=ast.Name() as function, args=arguments, keywords=[]):
                is_passed_on = [getattr(each, "id", None) for each in arguments] == names
                is_typed = MARK in function.id or function.id == "len"  # mypy stumbles on overloaded ones
                if is_passed_on and is_typed and function.id not in names and self.facts.is_stable(function):
                    return function
        return node

    def _consuming(self, node: ast.Call, name: str) -> ast.expr:
        """Rewrites a call whose first argument is only gone through."""
        items = node.args[0] if name == "next" else iterated(node.args[0])
        if isinstance(items, ast.ListComp) and name in _SEARCHERS and not self.facts.is_idle(items):
            x = fresh(GENERATED + "x")  # every item must be computed, but Ruff faults `any([...])`
            return changed(
                node, args=[ast.GeneratorExp(load(x), [ast.comprehension(store(x), items, [], 0)])]
            )
        if isinstance(items, ast.ListComp) and not node.keywords:
            items = ast.GeneratorExp(items.elt, items.generators)
        if isinstance(items, ast.GeneratorExp):
            items = self._fused(items, may_stop=name in _SEARCHERS)
            if name == "list":
                return _copying(ast.ListComp(items.elt, items.generators))
            if name != "next" and (source := _copied(items)):
                return self._consuming(changed(node, args=[source]), name)
        match name, items:
            case "list", _ if isinstance(items, ast.List) or function_name(items) == "sorted":
                return items
            case "list" | "sorted", ast.Call(func=ast.Name(id="list"), args=[source]):
                items = source
            case "sorted", ast.Call(func=ast.Name(id="sorted"), args=[source]) if self._sorts_alike(
                node, items
            ):
                items = source
            case "join", ast.List(elts=texts) if isinstance(
                separator := getattr(node.func, "value", None), ast.Constant
            ):
                if getattr(node.func, "ctx", None) is OF_CHARS or not any(
                    isinstance(each, ast.Starred) for each in texts
                ):
                    return _concatenation(separator, texts)
            case "dict", ast.GeneratorExp(elt=ast.Tuple(elts=[key, value])):
                return ast.DictComp(key, value, items.generators)
            case "dict", ast.List(elts=pairs) if all(isinstance(each, ast.Tuple) for each in pairs):
                entries = [each.elts for each in pairs if isinstance(each, ast.Tuple)]
                return self._without_repeats(
                    ast.Dict([key for key, _ in entries], [value for _, value in entries])
                )
        return changed(node, args=[items, *node.args[1:]])

    def _sorts_alike(self, outer: ast.Call, inner: ast.Call) -> bool:
        a, b = (changed(each, args=[]) for each in (outer, inner))
        return is_alike(a, b) and self.facts.is_idle(a)

    def _fused(self, outer: Any, may_stop: bool = False) -> Any:
        """Merges a comprehension with the one that it goes through."""
        first, *others = outer.generators
        inner = first.iter
        if not isinstance(inner, ast.ListComp | ast.GeneratorExp) or not isinstance(first.target, ast.Name):
            return outer
        later = changed(outer, generators=[changed(first, iter=literal(0)), *others])
        earlier = inner.elt, *inner.generators[0].ifs, *inner.generators[1:]
        if clash(self.facts.effect(*earlier), self.facts.effect(later)) or (
            may_stop and not self.facts.is_idle(*earlier)
        ):
            return outer
        variable, last = first.target.id, inner.generators[-1]
        uses = names_read(later).count(variable)
        is_bare = not first.ifs and not others and isinstance(outer, ast.GeneratorExp | ast.ListComp)
        if isinstance(inner.elt, ast.Name) and is_same(changed(inner.elt, ctx=ast.Store()), last.target):
            if inner.elt.id.startswith(GENERATED) and inner.elt.id not in self.facts.hints:
                self._hint(inner.elt.id, variable)
            merged = self.rewritten(later, {variable: inner.elt})
        elif uses == 1 and is_bare and (item := self.substituted(outer.elt, {variable: inner.elt})):
            merged = changed(later, elt=item)
        else:
            return outer
        tests = [*last.ifs, *merged.generators[0].ifs]
        tests = [connective(ast.And(), tests, self.facts)] if tests else []
        return changed(
            merged, generators=[*inner.generators[:-1], changed(last, ifs=tests), *merged.generators[1:]]
        )


def iterated(items: ast.expr) -> ast.expr:
    """Rewrites an expression whose items are gone through once, so that no list is made for that alone."""
    if isinstance(items, ast.GeneratorExp):
        return _copied(items) or items
    if not isinstance(items, ast.Call) or len(items.args) != 1:
        return items
    (source,) = items.args
    if function_name(items) == "list" or getattr(items.func, "ctx", None) is OF_CHARS:
        if isinstance(source, ast.GeneratorExp):
            return ast.ListComp(source.elt, source.generators)
        if function_name(source) in _ITERATORS:
            return source
    return items


def _copied(node: Any) -> ast.expr | None:
    """Gives what a comprehension goes through, if it changes nothing."""
    first, *others = node.generators
    item = ast.Tuple([node.key, node.value], LOAD) if isinstance(node, ast.DictComp) else node.elt
    is_copy = not others and not first.ifs and ast.unparse(item) == ast.unparse(first.target)
    return first.iter if is_copy else None


def _copying(node: Comprehension) -> ast.expr:
    if (source := _copied(node)) is None:
        return node
    if isinstance(node, ast.DictComp):
        return call("dict", source)
    return (
        source
        if isinstance(source, ast.ListComp) or function_name(source) == "sorted"
        else call("list", source)
    )


def _named_step(step: ast.Lambda) -> list[ast.expr] | None:
    """Gives the arguments by which `accumulate` would do as a lambda does, if that has a name."""
    a, b = (load(each.arg) for each in step.args.args)
    found = (named for body, named in _STEPS.items() if is_same(step.body, quote(body, a=a, b=b)))
    return next(([*map(parsed, named)] for named in found), None)


def _is_identity(node: ast.expr) -> bool:
    return isinstance(node, ast.Lambda) and names_in(node.args) == [name_in(node.body)]


def _spliced(item: ast.expr) -> list[ast.expr]:
    return item.value.elts if isinstance(item, ast.Starred) and isinstance(item.value, ast.List) else [item]


def _concatenation(separator: ast.expr, texts: list[ast.expr]) -> ast.expr:
    whole: ast.expr = ast.Constant("")
    for index, text in enumerate(texts):
        for piece in [separator] * bool(index) + [text.value if isinstance(text, ast.Starred) else text]:
            whole = _arithmetic(ast.BinOp(whole, ast.Add(), piece))
    return whole


def _is_new_list(items: ast.expr) -> bool:
    return isinstance(items, ast.ListComp) or function_name(items) in ("list", "sorted")


def _arithmetic(node: ast.BinOp) -> ast.expr:
    if not isinstance(node.op, ast.Add):
        return node
    match node.left, node.right:
        case ast.Constant(value=str(a)), ast.Constant(value=str(b)):
            return ast.Constant(a + b)
        case (ast.Constant(value=""), text) | (text, ast.Constant(value="")):
            return text
        case ast.BinOp(left=start, op=ast.Add(), right=ast.Constant(value=str(a))), ast.Constant(
            value=str(b)
        ):
            return ast.BinOp(start, ast.Add(), ast.Constant(a + b))
        case (ast.List(), _) | (_, ast.List()):
            sides = [ast.Starred(side, LOAD) for side in (node.left, node.right)]
            return ast.List([item for side in sides for item in _spliced(side)], LOAD)
        case left, right if size := _without_minus(right):
            return ast.BinOp(left, ast.Sub(), size)
    return node


def _without_minus(term: ast.expr) -> ast.expr | None:
    """Gives `2 * x / y` for `-2 * x / y`. Rounding is symmetric, so that is exactly its negation."""
    match term:
        case ast.UnaryOp(op=ast.USub(), operand=size) if number_in(size):
            return size
        case ast.BinOp(op=ast.Mult() | ast.Div()) if size_of_left := _without_minus(term.left):
            return changed(term, left=size_of_left)
    return None
