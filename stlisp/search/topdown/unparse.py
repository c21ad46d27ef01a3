"""Writes a program in normal form as a person would: with names, nested patterns, and no repeated call."""

from collections.abc import Iterator, Sequence

from stlisp.search.grammar.anatomy import is_list, is_tuple
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.naming import name_for, unused
from stlisp.search.grammar.unparse import Unparser, filled, substituted
from stlisp.search.kernels.arrays import Records
from stlisp.search.topdown import layout, rules
from stlisp.search.topdown.grammar import Grammar
from stlisp.search.topdown.layout import NONE
from stlisp.search.topdown.rules import Bind, Node, Operand
from stlisp.search.topdown.sharing import RESULT_NAMES, with_binding, with_calls_shared
from stlisp.search.topdown.termination import may_run_forever
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import flat
from stlisp.types.productions import Production
from stlisp.types.terms import BOOL, STRING, Type

MOST_STEPS = 100_000_000  # of a loop that is not shown to end

Names = tuple[str, ...]  # of the variables in scope


def body_of(grammar: Grammar, program: Records) -> Datum:
    def node(choices: Iterator[tuple[int, int]]) -> Node:
        production, level = next(choices)
        rule = grammar.rules[production]
        return Node(rule, [node(choices) for _ in rule.operands], level)

    return _Writer(grammar, node(iter(program[["production", "variable"]].tolist()))).body()


class _Writer:
    def __init__(self, grammar: Grammar, root: Node) -> None:
        self._grammar, self._root, self._evolve = grammar, root, grammar.evolve
        self._reserved = {*grammar.primitives.reserved, "loop"}
        calls = [each for each in root.walk() if each.rule.kind == layout.RECURSION]
        self._is_guarded, count = may_run_forever(root), len(grammar.arguments)
        is_hidden = self._evolve.function.name in self._evolve.function.argument_names
        self._is_loop = len(root.children) > 1 or self._is_guarded or (is_hidden and bool(calls))
        self._callee = (
            unused(("loop",), grammar.primitives.reserved) if self._is_loop else self._evolve.scope.own_name
        )
        self._varying = [
            place
            for place in range(count + len(root.children) - 1)
            if place >= count or any(not each.children[place].reads(1 + place) for each in calls)
        ]

    def body(self) -> Datum:
        *starts, last = zip(self._root.rule.operands, self._root.children, strict=True)
        names = [each.name for each in self._grammar.arguments]
        values: list[Datum] = list(map(Symbol, names))
        for operand, start in starts:
            values.append(self._expression(start, tuple(names)))
            wishes = ("a", "b", "c") if len(starts) > 1 else ("flag",) if operand.type == BOOL else ("acc",)
            names.append(unused(wishes, {*self._reserved, *names}))
        body = self._bound(*last, (), [self._callee, *names], is_pattern=False)[1]
        if self._grammar.primitives.allows("let"):
            body = with_calls_shared(body, self._callee, {*self._reserved, *names})
        if not self._is_loop:
            return body
        loop = form(
            "let", self._callee, Form(tuple(form(names[at], values[at]) for at in self._varying)), body
        )
        return form("with-steps", Literal(MOST_STEPS), loop) if self._is_guarded else loop

    def _name(self, bind: Bind, binds: Sequence[Bind], taken: set[str]) -> str:
        assert bind.type
        if bind.whole == NONE and bind.role == layout.ACCUMULATOR and not bind.position:
            return unused(("acc",), taken)
        if bind.whole != NONE or bind.role != layout.PART:
            return name_for(bind.type, taken)
        parts = [each for each in binds if each.role == layout.PART and each.whole == NONE]
        if len(parts) == 2:
            return unused((("left", "right")[parts.index(bind)],), taken)
        return unused(("rest", "others") if is_list(bind.type) else ("inner",), taken)

    def _bound(
        self, operand: Operand, child: Node, outer: Names, given: Sequence[str] = (), is_pattern: bool = True
    ) -> tuple[list[Datum], Datum]:
        """Writes an operand, and a pattern for each variable that it binds and that is no component."""
        names, binds = list(given), operand.binds
        for bind in binds[len(given) :]:
            names.append(self._name(bind, binds, {*self._reserved, *outer, *names}))
        body = self._expression(child, (*outer, *names))
        used, wholes = symbol_names(body), [index for index, each in enumerate(binds) if each.whole == NONE]
        patterns: list[Datum] = [Symbol(each if each in used else "_") for each in names]
        for whole in wholes:
            parts = [index for index, each in enumerate(binds) if each.whole == whole]
            if (type_ := binds[whole].type) and any(names[index] in used for index in parts):
                fields = [patterns[index] for index in parts]
                if is_pattern and names[whole] not in used:
                    patterns[whole] = self._grammar.pattern(type_, 0, fields)
                else:
                    patterns[whole] = Symbol(names[whole])
                    body = self._with_components(type_, names[whole], fields, body)
        return [patterns[each] for each in wholes], body

    def _with_components(self, type_: Type, whole: str, fields: Sequence[Datum], body: Datum) -> Datum:
        """Takes a variable apart by a `let`, or a pair that is seldom read by `fst` and `snd`."""
        names = list(map(flat, fields))
        reads = [each for each in symbols(body) if each.name in names and each.name != "_"]
        if not is_tuple(type_) or len(fields) != 2 or len(reads) > 2:
            return with_binding(self._grammar.pattern(type_, 0, fields), Symbol(whole), body)
        halves = [form(self._grammar.primitives.name(each), whole) for each in ("fst", "snd")]
        return substituted(body, {each: halves[names.index(each.name)] for each in reads})

    def _expression(self, node: Node, names: Names) -> Datum:
        rule = node.rule
        if rule.kind == layout.VARIABLE:
            return Symbol(names[node.level])
        if rule.kind == layout.MATCH:
            return self._match(node, names)
        if rule.symbol == "let":
            return self._let(node, names)
        inside = [self._operand(*each, names) for each in zip(rule.operands, node.children, strict=True)]
        if rule.kind == layout.RECURSION:
            return self._recursion(inside)
        return self._conditional(*inside) if rule.symbol == "if" else self._call(node, inside)

    def _let(self, node: Node, names: Names) -> Datum:
        value = self._expression(node.children[0], names)
        is_call = node.children[0].rule.kind == layout.RECURSION
        given = [unused(RESULT_NAMES, {*self._reserved, *names})] * is_call
        [pattern], body = self._bound(node.rule.operands[1], node.children[1], names, given)
        return body if flat(pattern) == "_" else with_binding(pattern, value, body)

    def _operand(self, operand: Operand, child: Node, names: Names) -> Datum:
        if operand.edge != layout.LAMBDA:
            return self._expression(child, names)
        patterns, body = self._bound(operand, child, names, is_pattern=False)
        is_form = head(body) in (None, "and", "or", "if", "let") or child.rule.kind == layout.CONSTRUCTION
        is_named = not is_form and [*map(flat, items(body)[1:])] == [*map(flat, patterns)]
        return items(body)[0] if is_named else form("lambda", form(*patterns), body)

    def _recursion(self, passed: Sequence[Datum]) -> Datum:
        if self._is_loop:
            return form(self._callee, *(passed[place] for place in self._varying))
        changed = dict(zip(self._grammar.arguments, passed, strict=True))
        return form(self._callee, *(changed.get(each, each.name) for each in self._evolve.arguments))

    def _call(self, node: Node, inside: Sequence[Datum]) -> Datum:
        production = node.rule.identity
        assert isinstance(production, Production) and production.block
        if node.rule.symbol == rules.EMPTY:
            return Literal("") if node.rule.result == STRING else production.block.datum
        if not inside:
            return Unparser([production], self._grammar.primitives.productions.types).unparse()
        order = rules.operand_order([each.type for each in production.block.holes])
        return filled(production.block, [inside[order.index(place)] for place in range(len(order))])

    def _conditional(self, test: Datum, then: Datum, otherwise: Datum) -> Datum:
        """Puts the base case first."""
        name = self._grammar.primitives.name
        if self._callee in symbol_names(then) - symbol_names(otherwise):
            if head(test) == name("positive?"):
                return form("if", form(name("<="), items(test)[1], Literal(0)), otherwise, then)
            if head(test) == name("<"):
                return form("if", form(name(">="), *items(test)[1:]), otherwise, then)
        return form("if", test, then, otherwise)

    def _match(self, node: Node, names: Names) -> Datum:
        """Arms that read no field and do the same become one, for any other value."""
        assert node.rule.subject
        arms: list[tuple[Datum, Datum]] = []
        idle: dict[str, list[int]] = {}
        subject = names[node.level]
        for operand, child in zip(node.rule.operands, node.children, strict=True):
            fields, body = self._bound(operand, child, names)
            is_other = operand.tag == NONE
            pattern = (
                Symbol("_") if is_other else self._grammar.pattern(node.rule.subject, operand.tag, fields)
            )
            is_same = not fields and flat(pattern) == flat(items(body)[-1] if head(body) == "the" else body)
            if all(flat(each) == "_" for each in fields):
                idle.setdefault(subject if is_same else flat(body), []).append(len(arms))
            arms.append((pattern, pattern if is_same else body))
        text, alike = max(idle.items(), key=lambda each: len(each[1]), default=("", []))
        shared = Symbol(subject) if text == subject or not alike else arms[alike[0]][1]
        if len(alike) == len(arms):
            return shared
        if node.symbol == "match" and (
            len(alike) > 1 or (alike and len(arms) == 2 and items(arms[alike[0]][0]))
        ):
            arms = [*(arm for at, arm in enumerate(arms) if at not in alike), (Symbol("_"), shared)]
        return form("match", subject, *(form(*arm) for arm in arms))
