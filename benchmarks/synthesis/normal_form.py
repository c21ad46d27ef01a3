"""Rewrites a checked function as the top-down search would derive it, so that its model can be fitted.

Ways of writing one thing become one: patterns are compiled to single tests, `>` and `<=` give way to `<`, and
the operands of a commutative function are put in order.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.prior.derivation import applied, is_truth, token_for
from stlisp.search.topdown import rules
from stlisp.search.topdown.layout import NONE
from stlisp.search.topdown.rules import Node, Operand
from stlisp.types import tree
from stlisp.types.show import function_parts
from stlisp.types.terms import BOOL, INT, Type, is_function, substitute
from stlisp.types.tree import Expression, Function, Local

COMMUTATIVE = "+", "*", "=", "!=", "min", "max", "gcd", "lcm"
OPPOSITES = {"!=": "=", "odd?": "even?"}
WITH_LITERAL = {("+", "1"): "inc", ("-", "1"): "dec", ("=", "0"): "zero?", ("<", "0"): "negative?"}


class UnsupportedError(Exception):
    """The search could not derive this program."""


class Variable(NamedTuple):
    level: int
    type: Type


Pattern = tree.Pattern


@dataclass(frozen=True)
class Scope:
    size: int = 0
    names: dict = field(default_factory=dict)  # a variable, or an expression to write in its place
    shapes: dict = field(default_factory=dict)  # the tag and the fields of each variable that is taken apart

    def inside(self, operand: Operand) -> tuple["Scope", list[Variable]]:
        new = [Variable(level, each.type) for level, each in enumerate(operand.binds, self.size)]
        shapes, wholes = dict(self.shapes), []
        for variable, bind in zip(new, operand.binds, strict=True):
            if bind.whole == NONE:
                wholes.append(variable)
            else:
                shapes[new[bind.whole]] = 0, [*shapes.get(new[bind.whole], (0, []))[1], variable]
        return Scope(self.size + len(new), self.names, shapes), wholes

    def naming(self, names) -> "Scope":
        return replace(self, names=self.names | dict(names))


def _type(node: Expression | Local) -> Type:
    return substitute(node.type, {})


def _call(symbol: str, result: Type, *operands: tuple[Type, Node]) -> Node:
    types, nodes = [each for each, _ in operands], [each for _, each in operands]
    return Node(rules.call(symbol, result, types), [nodes[index] for index in rules.operand_order(types)])


def _literal(value: object, type_: Type) -> Node:
    return Node(rules.call(rules.symbol_of_literal(value), type_, []))


def _read(variable: Variable) -> Node:
    return Node(rules.VARIABLE, level=variable.level)


def _operands(node: Node) -> list[tuple[Type, Node]]:
    return [(operand.type, child) for operand, child in zip(node.rule.operands, node.children, strict=True)]


def _rank(node: Node) -> tuple:
    """Orders a commutative function's operands: variables, other calls, recursive ones, and literals."""
    if node.rule == rules.VARIABLE:
        return 0, node.level
    return (1 + any(each.symbol == "recursion" for each in node.walk()), 0) if node.children else (3, 0)


def _simplest(symbol: str, result: Type, operands: list[tuple[Type, Node]]) -> Node:
    if symbol in (">", ">="):
        symbol, operands = symbol.replace(">", "<"), operands[::-1]
    if symbol in COMMUTATIVE:
        operands = sorted(operands, key=lambda each: _rank(each[1]))
    if len(operands) == 2:
        (type_, first), (_, second) = operands
        if type_ == INT and (short := WITH_LITERAL.get((symbol, second.symbol))):
            return _call(short, result, operands[0])
        if type_ == INT and (symbol, first.symbol) == ("<", "0"):
            return _call("positive?", result, operands[1])
        if symbol == "*" and first == second:
            return _call("square", result, operands[0])
        if symbol == "*" and not second.children and second.rule != rules.VARIABLE:
            return _call(symbol, result, *operands[::-1])
        if symbol == "concat":
            return _joined(result, first, second)
    return _call(symbol, result, *operands)


def _joined(type_: Type, first: Node, second: Node) -> Node:
    if first.symbol == "concat":
        return _joined(type_, first.children[0], _joined(type_, first.children[1], second))
    if first.symbol == "append":
        rest = _call("cons", type_, _operands(first)[1], (type_, second))
        return _joined(type_, first.children[0], rest)
    if first.symbol == rules.SINGLETON:
        return _call("cons", type_, *_operands(first), (type_, second))
    if second.symbol == rules.SINGLETON:
        return _call("append", type_, (type_, first), *_operands(second))
    return _call("concat", type_, (type_, first), (type_, second))


def _name(node: Expression) -> str | None:
    """Gives the library's function that a node calls."""
    match node:
        case tree.Call(function=tree.FunctionReference(function=Function(name, in_library=True))):
            return token_for(name)
    return None


def _uses(local: Local, *bodies: Expression) -> int:
    nodes = (node for body in bodies for node in tree.walk(body))
    return sum(isinstance(node, tree.LocalReference) and node.local is local for node in nodes)


def _constructor(pattern: Pattern) -> tuple[int, list[Pattern]] | None:
    match pattern:
        case tree.Destructure(variant, parts):
            return variant.tag if variant else 0, parts
        case tree.Items([], None) | tree.Equals(value=""):
            return 0, []
        case tree.Items([first, *others], rest):
            return 1, [first, rest if rest and not others else tree.Items(others, rest)]
    return None


def _is_value(pattern: Pattern) -> bool:
    """Says whether a pattern is a literal, or a constructor of literals."""
    if isinstance(pattern, tree.Destructure):
        return bool(pattern.variant and pattern.parts) and all(map(_is_value, pattern.parts))
    return isinstance(pattern, tree.Equals) and pattern.value != ""


def _value(pattern: Pattern, type_: Type) -> Node:
    if isinstance(pattern, tree.Equals):
        return _literal(pattern.value, type_)
    rule = rules.construction(pattern.variant, type_)
    return Node(
        rule, [_value(part, each.type) for part, each in zip(pattern.parts, rule.operands, strict=True)]
    )


class Normaliser:
    def __init__(self, function: Function) -> None:
        self._function, code = function, function.code()
        self.arguments, self.result = [_type(each) for each in code.parameters], _type(code.body)
        if function.scheme.parameters or any(map(is_function, self.arguments)):
            raise UnsupportedError
        self._loop: Local | None = None
        self._places: list[int] = []  # in the frame, of the loop's variables
        self._counts_down = any(_name(each) in ("dec", "-", "div") for each in tree.walk(code.body))
        self.root = self._frame(code.parameters, code.body)

    def _frame(self, arguments: list[Local], body: Expression) -> Node:
        starts, parameters, states = [], [], []
        match body:
            case tree.Let(body=tree.Call(function=tree.Lambda(itself=Local()) as loop)):
                starts, parameters, body, self._loop = body.bindings, loop.parameters, loop.body, loop.itself
        places = {}
        for index, (_, start) in enumerate(starts):
            local = start.local if isinstance(start, tree.LocalReference) else None
            if (
                local in arguments
                and not _uses(local, body)
                and arguments.index(local) not in places.values()
            ):
                places[index] = arguments.index(local)
            else:
                states.append(index)
        if len(states) > rules.MOST_STATES:
            raise UnsupportedError
        states.sort(key=lambda index: rules.class_of_state(_type(parameters[index]), self.result))
        places |= {index: place for place, index in enumerate(states, len(arguments))}
        self._places = [places[index] for index in range(len(starts))]
        self._rule = rules.frame(self.arguments, [_type(parameters[each]) for each in states], self.result)
        children = []
        for index, operand in zip(states, self._rule.operands, strict=False):
            scope, variables = Scope().inside(operand)
            scope = scope.naming(zip(arguments, variables, strict=False)).naming(starts[:index])
            children.append(self._node(starts[index][1], scope))
        scope, (_, *self._variables) = Scope().inside(self._rule.operands[-1])
        scope = scope.naming(zip(arguments, self._variables, strict=False))
        scope = scope.naming(zip(parameters, (self._variables[each] for each in self._places), strict=True))
        return Node(self._rule, [*children, self._node(body, scope)])

    def _variable(self, node: Expression, scope: Scope) -> Variable | None:
        """Gives the variable that holds the node's value, if one does."""
        if isinstance(node, tree.LocalReference):
            meaning = scope.names.get(node.local)
            return self._variable(meaning, scope) if isinstance(meaning, Expression) else meaning
        if isinstance(node, tree.Field):
            whole, index = node.record, node.index
        elif _name(node) in ("fst", "car", "snd", "cdr"):
            whole, index = node.arguments[0], _name(node) in ("snd", "cdr")
        else:
            return None
        _, fields = scope.shapes.get(self._variable(whole, scope), (0, []))
        return fields[index] if fields else None

    def _node(self, node: Expression, scope: Scope) -> Node:
        type_ = _type(node)
        if variable := self._variable(node, scope):
            return _read(variable)
        match node:
            case tree.LocalReference(local=local) if local in scope.names:
                return self._node(scope.names[local], scope)
            case tree.Constant(value=value):
                return _literal(value, type_)
            case tree.VariableReference():
                return _call(rules.LITERAL, type_)
            case tree.If():
                return self._if(node.test, node.then, node.otherwise, scope)
            case tree.Let(bindings=[]):
                return self._node(node.body, scope)
            case tree.Let(bindings=[(pattern, value), *others]):
                return self._let(pattern, value, replace(node, bindings=others), scope)
            case tree.Match(subject=subject, arms=arms):
                return self._match(subject, arms, scope)
            case tree.Call():
                return self._application(node, scope)
            case tree.Construct(variant=variant, fields=fields):
                return Node(rules.construction(variant, type_), [self._node(each, scope) for each in fields])
            case tree.Field(record=record):
                return _call("field", type_, (_type(record), self._node(record, scope)))
            case tree.Build(items=items) if not is_list(type_):
                return _call("tuple", type_, *((_type(each), self._node(each, scope)) for each in items))
            case tree.Build(items=[]):
                return _call(rules.EMPTY, type_)
            case tree.Build(items=items):
                lists = [
                    _call(rules.SINGLETON, type_, (item_type(type_), self._node(x, scope))) for x in items
                ]
                return reduce(lambda rest, first: _joined(type_, first, rest), reversed(lists))
            case tree.Raise():
                return _call("raise", type_)
        raise UnsupportedError

    def _application(self, node: tree.Call, scope: Scope) -> Node:
        callee, operands, type_ = node.function, node.arguments, _type(node)
        if isinstance(callee, tree.LocalReference) and isinstance(scope.names.get(callee.local), tree.Lambda):
            callee = scope.names[callee.local]
        if isinstance(callee, tree.Lambda) and not callee.itself:
            bindings = list(zip(callee.parameters, operands, strict=True))
            return self._node(tree.Let(node.type, node.span, bindings, callee.body), scope)
        if isinstance(callee, tree.LocalReference) and callee.local is self._loop:
            passed = dict(zip(self._places, (self._node(each, scope) for each in operands), strict=True))
            children = [passed.get(place) or _read(each) for place, each in enumerate(self._variables)]
            return Node(rules.recursion(self._rule), children, 0)
        if not isinstance(callee, tree.FunctionReference) or (
            callee.function is self._function and self._loop
        ):
            raise UnsupportedError
        if callee.function is self._function:
            return Node(rules.recursion(self._rule), [self._node(each, scope) for each in operands], 0)
        symbol = _name(node) or rules.GIVEN
        if symbol == "unwrap" and (inner := _name(operands[0])):
            symbol, operands = f"unwrap {inner}", operands[0].arguments
        return _simplest(symbol, type_, [(_type(each), self._operand(each, scope)) for each in operands])

    def _operand(self, node: Expression, scope: Scope) -> Node:
        if not is_function(type_ := _type(node)):
            return self._node(node, scope)
        scope, variables = scope.inside(rules.call("", BOOL, [type_]).operands[0])
        own = [Local("_", each) for each in function_parts(type_)[:-1]]
        references = [tree.LocalReference(each.type, node.span, each) for each in own]
        return self._node(applied(node, references), scope.naming(zip(own, variables, strict=True)))

    def _if(self, test: Expression, then: Expression, otherwise: Expression, scope: Scope) -> Node:
        type_ = _type(then)
        if _name(test) == "not":
            return self._if(test.arguments[0], otherwise, then, scope)
        if isinstance(test, tree.If) and is_truth(test.then, True) and self._emptied(test.test, scope):
            rest = tree.If(type_, test.span, test.otherwise, then, otherwise)
            return self._if(test.test, then, rest, scope)
        calls = (each for each in tree.walk(otherwise) if _name(each) in ("car", "cdr"))
        if (subject := self._emptied(test, scope)) and any(
            self._variable(each.arguments[0], scope) == subject for each in calls
        ):
            arms = [(tree.Items([], None), then), (tree.Wildcard(), otherwise)]
            return self._match(test.arguments[0], arms, scope)
        asked, yes, no = (self._node(each, scope) for each in (test, then, otherwise))
        if is_truth(otherwise, False) or is_truth(then, True):
            symbol, second = ("and", yes) if is_truth(otherwise, False) else ("or", no)
            return _call(symbol, BOOL, (BOOL, asked), (BOOL, second))
        return self._conditional(asked, yes, no, type_)

    def _emptied(self, test: Expression, scope: Scope) -> Variable | None:
        subject = self._variable(test.arguments[0], scope) if _name(test) == "empty?" else None
        return None if subject in scope.shapes else subject

    def _conditional(self, test: Node, yes: Node, no: Node, type_: Type) -> Node:
        operands = _operands(test)
        if test.symbol in OPPOSITES:
            return self._conditional(_simplest(OPPOSITES[test.symbol], BOOL, operands), no, yes, type_)
        if test.symbol == "<=":
            return self._conditional(_simplest("<", BOOL, operands[::-1]), no, yes, type_)
        is_count = test.symbol in ("zero?", "<") and test.children[0].rule == rules.VARIABLE
        is_end = test.symbol == "zero?" or (is_count and test.children[1].symbol == "1")
        if is_count and is_end and operands[0][0] == INT and self._counts_down:
            test, yes, no = _call("positive?", BOOL, operands[0]), no, yes
        return _call("if", type_, (BOOL, test), (type_, yes), (type_, no))

    def _let(self, pattern: Pattern, value: Expression, body: Expression, scope: Scope) -> Node:
        is_slight = isinstance(value, tree.Constant | tree.Lambda) or self._variable(value, scope)
        if isinstance(value, tree.Lambda) and value.itself and _uses(value.itself, value.body):
            raise UnsupportedError
        if isinstance(pattern, Local) and (is_slight or _uses(pattern, body) <= 1):
            return self._node(body, scope.naming({pattern: value}))
        return self._match(value, [(pattern, body)], scope)

    def _match(self, subject: Expression, arms: list[tuple[Pattern, Expression]], scope: Scope) -> Node:
        is_split = isinstance(subject, tree.Build) and not is_list(_type(subject))
        is_split &= all(isinstance(pattern, tree.Destructure | tree.Wildcard) for pattern, _ in arms)
        subjects = subject.items if is_split else [subject]

        def bound(done: list[Variable], scope: Scope) -> Node:
            if len(done) == len(subjects):
                rows = [(getattr(p, "parts", []) if is_split else [p], body) for p, body in arms]
                return self._arms(
                    [(list(zip(done, row, strict=False)), {}, body) for row, body in rows], scope
                )
            if variable := self._variable(value := subjects[len(done)], scope):
                return bound([*done, variable], scope)
            inner, [variable] = scope.inside((rule := rules.let(_type(value))).operands[1])
            return Node(rule, [self._node(value, scope), bound([*done, variable], inner)])

        return bound([], scope)

    def _arms(self, arms: list, scope: Scope, excluded: frozenset = frozenset()) -> Node:
        """Compiles a matrix of patterns, by the first test of its first row (Maranget 2008)."""
        arms = [each for arm in arms if (each := _settled(arm, scope, excluded))]
        if not arms:
            raise UnsupportedError
        tests, names, body = arms[0]
        if not tests:
            return self._node(body, scope.naming(names))
        variable, pattern = tests[0]
        if _is_value(pattern):
            return self._equality(arms, scope, excluded)
        others = (_constructor(other) for arm in arms for each, other in arm[0] if each == variable)
        tags = {tag for tag, _ in filter(None, others)}
        if not (ways := rules.matches(variable.type)):
            raise UnsupportedError
        tag, is_nested = (
            _constructor(pattern)[0],
            any(each != variable for arm in arms[1:] for each, _ in arm[0]),
        )
        is_case = len(ways) > 1 and (len(tags) == 1 or (is_nested and len(ways) - len(tags) > 2))
        rule, children = ways[1 + tag] if is_case else ways[0], []
        for operand in rule.operands:
            inner, fields = scope.inside(operand)
            if operand.tag == NONE:
                children.append(self._arms(arms, inner, excluded | {(variable, tag)}))
            else:
                inner = replace(inner, shapes=inner.shapes | {variable: (operand.tag, fields)})
                children.append(self._arms(arms, inner, excluded))
        return Node(rule, children, variable.level)

    def _equality(self, arms: list, scope: Scope, excluded: frozenset) -> Node:
        """Compiles a first test that is for one value."""
        ((variable, pattern), *tests), names, body = arms[0]
        if len(arms) == 1:
            return self._arms([(tests, names, body)], scope, excluded)
        others = [arm for arm in arms[1:-1] if not any(each == variable for each, _ in arm[0])]
        branches = (
            self._arms(each, scope, excluded)
            for each in ([(tests, names, body), *others, arms[-1]], arms[1:])
        )
        operands = [(variable.type, each) for each in (_read(variable), _value(pattern, variable.type))]
        return self._conditional(_simplest("=", BOOL, operands), *branches, _type(body))


def _settled(arm: tuple, scope: Scope, excluded: frozenset) -> tuple | None:
    """Takes out an arm's tests whose outcomes are known. Gives None if one fails."""
    pending, names, tests = list(arm[0]), dict(arm[1]), []
    while pending:
        variable, pattern = pending.pop(0)
        if isinstance(pattern, tree.Items) and not pattern.first and pattern.rest:
            pattern = pattern.rest
        if isinstance(pattern, Local):
            names[pattern] = variable
        elif (wanted := _constructor(pattern)) and (variable, wanted[0]) in excluded:
            return None
        elif wanted and variable in scope.shapes:
            tag, fields = scope.shapes[variable]
            if tag != wanted[0]:
                return None
            pending[:0] = zip(fields, wanted[1], strict=True)
        elif not isinstance(pattern, tree.Wildcard):
            tests.append((variable, pattern))
    return tests, names, arm[2]
