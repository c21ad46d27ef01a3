"""Lists the rules of one problem, and compiles them to templates on a machine of their own.

The calls are those of the default blocks that the model knows. Every template numbers all its variables
alike, so a variable is found by its depth in the scope.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import combinations_with_replacement, filterfalse

import numpy as np

from stlisp.compiler.templates import Templates
from stlisp.machine.tables import variants_of
from stlisp.search.enumerate.compiled_grammar import open_hole
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.templates import template_for
from stlisp.search.grammar.anatomy import is_list, is_tuple
from stlisp.search.grammar.defaults import given_types
from stlisp.search.grammar.expressions import head, items
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.topdown import layout, rules
from stlisp.search.topdown.alphabets import alphabet
from stlisp.search.topdown.layout import MOST_HOLES, MOST_IN_SCOPE, MOST_NODES, NONE
from stlisp.search.topdown.model import fitted
from stlisp.search.topdown.rules import Bind, Operand, Rule
from stlisp.search.topdown.tables import Numbering
from stlisp.search.topdown.trials import Code
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names
from stlisp.syntax.printer import flat
from stlisp.types import tree
from stlisp.types.blocks import Block, check_block
from stlisp.types.evolve import uses_of
from stlisp.types.namespace import LIBRARY_PREFIX, Member
from stlisp.types.productions import Production
from stlisp.types.show import type_datum
from stlisp.types.terms import BOOL, CHAR, INT, STRING, Type, is_function

MOST_KINDS = 8  # of the types that a loop's variables may have
QUADRATIC = 2


class Grammar:
    def __init__(self, harness: Harness, primitives: PrimitiveSet, instance: int) -> None:
        self.primitives, self.evolve = primitives, harness.problem.form
        self.arguments = [each for each in self.evolve.arguments if not is_function(each.type)]
        self._instance, self._symbols = harness.instances[instance], fitted().symbols
        listed = [each for each in self._rules() if each.symbol in self._symbols]
        if harness.problem.growth_limit <= QUADRATIC:
            listed = list(filterfalse(_walks_a_list, listed))
        numbering = Numbering(listed, self.evolve.result, self._symbols)
        self.rules, self.tables = numbering.rules, numbering.tables()
        compiler = harness.compiler.fork()
        self.runtime = compiler.runtime
        self._templates = Templates(compiler, self.evolve.arguments, [], False, harness.links)
        self.code = self._compile(harness.addresses[instance])

    def pattern(self, type_: Type, tag: int, fields: Sequence[Datum]) -> Datum:
        if is_list(type_):
            return form(self.primitives.name("cons"), *fields) if fields else Brackets(())
        name = "tuple" if is_tuple(type_) else self.evolve.scope.name_for(Member(variants_of(type_)[tag]))
        return form(name, *fields) if fields else Symbol(name)

    def _rules(self) -> Iterator[Rule]:
        primitives, result, given = self.primitives, self.evolve.result, given_types(self.primitives.problem)
        symbols = cache(self._symbol)
        for each in primitives.productions.items:
            if each.block and (symbol := symbols(each.block)) and not primitives.is_far_fetched(each):
                yield from self._calls(each, symbol)
        written = {flat(each.datum) for each in primitives.blocks}
        for index in range(len(self.evolve.arguments)):
            for literal in alphabet(primitives.problem, index):
                if flat(literal) not in written:
                    type_ = STRING if type(literal.value) is str else CHAR
                    production = Production(self.evolve.block(literal), {}, NONE)
                    yield rules.call(rules.LITERAL, type_, [])._replace(identity=production)
        if primitives.allows("match"):
            yield from (rule for type_ in given for rule in rules.matches(type_))
        values = list(dict.fromkeys([INT, *given]))
        if primitives.allows("let"):
            yield from map(rules.let, values)
        kinds = sorted(dict.fromkeys([*values, BOOL]), key=lambda each: rules.class_of_state(each, result))
        for count in range(1 + rules.MOST_STATES * primitives.allows("let")):
            for states in combinations_with_replacement(kinds[:MOST_KINDS], count):
                yield rules.frame([each.type for each in self.arguments], states, result)

    def _symbol(self, block: Block) -> str | None:
        """Gives nothing for a block that the other rules stand for."""
        node, datum = block.expression, block.datum
        reads_argument = any(each.name in symbol_names(datum) for each in self.arguments)
        if (
            any(block.bound)
            or reads_argument
            or uses_of(self.evolve.function, node)
            or is_function(block.result)
        ):
            return None
        if isinstance(datum, Literal):
            return None if datum.value == "" else rules.symbol_of_literal(datum.value)
        if isinstance(node, tree.Construct) and len(node.fields) == len(block.holes):
            return node.variant.name
        if isinstance(datum, Brackets) and len(datum.items) == len(block.holes) <= 1:
            return flat(datum)
        if block not in self.primitives.priced:
            return rules.GIVEN
        if isinstance(node, tree.Field) or not block.holes:
            return "field" if block.holes else flat(datum) if flat(datum) in self._symbols else rules.LITERAL
        names = [
            (head(each) or flat(each)).removeprefix(LIBRARY_PREFIX) for each in (datum, *items(datum)[1:])
        ]
        return " ".join(each for each in names if each != "?")

    def _calls(self, production: Production, symbol: str) -> Iterator[Rule]:
        assert production.block
        types, node = self.primitives.productions.types, production.block.expression
        result, operands = types[production.result], [types[each.type] for each in production.operands]
        if isinstance(node, tree.Construct) and symbol == node.variant.name:
            yield rules.construction(node.variant, result)._replace(identity=production)
        elif not is_function(result):
            yield rules.call(symbol, result, operands)._replace(identity=production)

    def _compile(self, address: int) -> Code:
        templates, made = self._templates, dict[Hashable, int]()
        wrapper, generic = cache(self._wrapper), cache(self._generic)
        for record, rule in zip(self.tables.productions[1:], self.rules[1:], strict=True):
            if isinstance(rule.identity, Production):
                record["template"] = self._call(rule.identity, made)
            else:
                record["template"] = generic(rule)
            for number, operand in enumerate(rule.operands, record["operands"]):
                if operand.edge == layout.LAMBDA:
                    self.tables.operands["wrapper"][number] = wrapper(operand.binds)
        hole = check_block(self.evolve.scope, Symbol("?"), ())
        frame = templates.add(hole.expression, hole.holes, {}, lambda _: 0, frame=True)
        variables = [templates.add_bound(0, depth) for depth in range(MOST_IN_SCOPE)]
        holes = [self._added(open_hole(self.evolve.scope, number)) for number in range(MOST_HOLES)]
        scratch = np.zeros(3 * MOST_NODES, np.int32), np.zeros(MOST_HOLES, np.int32)
        return Code(templates.table(), frame, variables[0], holes[0], address, *scratch)

    def _call(self, production: Production, made: dict[Hashable, int]) -> int:
        assert production.block
        order = rules.operand_order([each.type for each in production.block.holes])
        return template_for(self._templates, production, self._instance, made, order)

    def _added(self, datum: Datum) -> int:
        block = check_block(self.evolve.scope, datum, ())
        types = {**dict.fromkeys(block.parameters, INT), **self._instance}
        return self._templates.add(block.expression, block.holes, types, lambda _: 0)

    def _taken_apart(self, binds: Sequence[Bind], body: Datum) -> Datum:
        for whole in reversed(dict.fromkeys(each.whole for each in binds if each.whole != NONE)):
            parts = [_name(index) for index, each in enumerate(binds) if each.whole == whole]
            body = form("match", _name(whole), form(self.pattern(binds[whole].type, 0, parts), body))
        return body

    def _wrapper(self, binds: tuple[Bind, ...]) -> int:
        return self._added(form("lambda", form(*_wholes(binds)), self._taken_apart(binds, Symbol("?"))))

    def _arm(self, subject: Type, operand: Operand) -> Datum:
        pattern = (
            Symbol("_") if operand.tag == NONE else self.pattern(subject, operand.tag, _wholes(operand.binds))
        )
        return form(pattern, self._taken_apart(operand.binds, Symbol("?")))

    def _generic(self, rule: Rule) -> int:
        if rule.kind == layout.RECURSION:
            return self._added(form(*"?" * (1 + len(rule.operands))))
        if rule.subject:
            arms = (self._arm(rule.subject, each) for each in rule.operands)
            return self._added(form("match", _typed(rule.subject), *arms))
        *starts, last = rule.operands
        names, values = _wholes(last.binds), [_typed(each.type) for each in starts]
        if rule.kind != layout.FRAME:
            return self._added(
                form("let", form(form(*names, *values)), self._taken_apart(last.binds, Symbol("?")))
            )
        pairs = map(form, names[1:], [*(Symbol(each.name) for each in self.arguments), *values])
        return self._added(
            form("let", names[0], Form(tuple(pairs)), self._taken_apart(last.binds, _typed(last.type)))
        )


def _walks_a_list(rule: Rule) -> bool:
    """Within a recursion such a call takes quadratic time, and outside one it is for deduction to find."""
    types = filter(None, [rule.result, *(each.type for each in rule.operands)])
    is_step = rule.symbol in ("if", "let", "car", "cdr", "empty?", rules.SINGLETON) or not rule.operands
    return rule.kind == layout.CALL and not is_step and any(map(is_list, types))


def _name(index: int) -> Symbol:
    """The space keeps it apart from any name of the user's."""
    return Symbol(f"variable {index}")


def _wholes(binds: Sequence[Bind]) -> list[Symbol]:
    return [_name(index) for index, each in enumerate(binds) if each.whole == NONE]


def _typed(type_: Type | None) -> Datum:
    assert type_
    return form("the", type_datum(type_), "?")
