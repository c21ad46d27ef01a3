"""Rewrites a body as a person would write it. The verifier scores the result, so no rewrite is trusted."""

from collections import Counter
from collections.abc import Container
from contextlib import suppress

from stlisp.diagnostics import Error
from stlisp.machine.runtime import UncaughtError
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.expressions import expressions, head, items, measure, operands, rebuilt, replaced
from stlisp.search.grammar.naming import unused
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbol_names, symbols
from stlisp.syntax.printer import flat
from stlisp.types.namespace import is_capitalised
from stlisp.types.terms import CHAR, Type, substitute

_ASSOCIATIVE = ("concat", "and", "or", "+", "*", "min", "max")
_MIRRORS = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_MIRRORS |= {name: name for name in ("+", "min", "max")}
_OPPOSITES = {"<": ">=", "<=": ">", "=": "!=", "even?": "odd?", "some?": "none?"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
LET_NODES = 2  # what naming a part adds to a body's size, besides a node for each use


def folded(harness: Harness, datum: Datum, types: Container[Type]) -> Datum:
    """Puts a literal for each part of these types that the default blocks make from constants alone."""
    evolve = harness.problem.form
    constants = "[]", evolve.scope.library_name("pi")
    if evolve.without or evolve.start or not all(isinstance(block.datum, Literal) for block in evolve.also):
        return datum
    leaves = [part for _, part in expressions(datum) if not operands(part)]
    if head(datum) not in (None, evolve.scope.own_name) and all(
        isinstance(leaf, Literal) or flat(leaf) in constants for leaf in leaves
    ):
        with suppress(Error, UncaughtError):
            part = evolve.scope.expression(harness.limited(datum))
            if (type_ := substitute(part.type, {})) in types:
                sandbox = harness.compiler.fork()
                value = sandbox.runtime.decode(type_, sandbox.runtime.call(sandbox.expression(part)))
                return Literal(Char(value) if type_ == CHAR else value)
    for path, operand in operands(datum):
        datum = replaced(datum, path, folded(harness, operand, types))
    return datum


class Polisher:
    def __init__(self, primitives: PrimitiveSet) -> None:
        self._primitives = primitives
        self._arguments = {argument.name for argument in primitives.problem.form.arguments}

    def polish(self, datum: Datum) -> Datum:
        for path, operand in operands(datum):
            datum = replaced(datum, path, self.polish(operand))
        name, inside = head(datum), items(datum)
        if name == "match":
            return rebuilt(datum, (*inside[:2], *map(_with_wildcards, inside[2:])))
        if name is None or not self._is_standard(name):
            return datum
        if name == "not":
            return self._opposite(inside[1]) or datum
        if name == "join" and flat(inside[1]) == '" "' and self._is_standard("unwords"):
            return form("unwords", inside[2])
        if name == "cons" and isinstance(inside[2], Brackets):
            return Brackets((inside[1], *inside[2].items))
        if name == "append" and isinstance(inside[1], Brackets):
            return Brackets((*inside[1].items, inside[2]))
        if name == "concat" and (grown := self._with_one_more(*inside[1:])):
            return grown
        if name == "filter":
            return self._without_negation(*inside[1:]) or datum
        if name == "if":
            return self._conditional(*inside[1:])
        name, parts = self._in_order(name, inside[1:])
        if name in _ASSOCIATIVE:
            parts = tuple(
                each for part in parts for each in (items(part)[1:] if head(part) == name else [part])
            )
        return form(name, *parts)

    def with_shared_part(self, body: Datum) -> Datum:
        """Returns the body with a `let` for the repeated part of the arguments that saves most."""
        parts = [(path, part) for path, part in expressions(body) if items(part) and self._weight(part) == 1]
        counts = Counter(flat(part) for _, part in parts)
        sizes = {flat(part): measure(part).size for _, part in parts}
        saving = {text: (count - 1) * sizes[text] - count - LET_NODES for text, count in counts.items()}
        text = max(saving, key=saving.__getitem__, default="")
        if saving.get(text, 0) <= 0 or not self._primitives.allows("let"):
            return body
        taken = symbol_names(body) | self._primitives.reserved
        name = Symbol(unused(("part", "shared"), taken))
        places = [(path, part) for path, part in parts if flat(part) == text]
        for path, _ in places:
            body = replaced(body, path, name)
        return form("let", form(form(name, places[0][1])), body)

    def _is_standard(self, name: str) -> bool:
        return self._primitives.name(name) == name and self._primitives.cost_of(name) is not None

    def _weight(self, datum: Datum) -> int:
        """Returns 0 for a constant, 1 for what reads only arguments, 2 for what reads a bound variable."""
        names = symbol_names(datum)
        lambdas = [part for _, part in expressions(datum) if head(part) == "lambda"]
        own = {"lambda", *(symbol.name for part in lambdas for symbol in symbols(items(part)[1]))}
        return 2 if names - own - self._primitives.reserved else int(bool(names & self._arguments))

    def _in_order(self, name: str, parts: tuple[Datum, ...]) -> tuple[str, tuple[Datum, ...]]:
        """Puts the operand that varies most first, as in `(> x 0)`."""
        can_turn = name in _MIRRORS and len(parts) == 2 and self._is_standard(_MIRRORS[name])
        if can_turn and self._weight(parts[0]) < self._weight(parts[1]):
            return _MIRRORS[name], parts[::-1]
        return name, parts

    def _with_one_more(self, *lists: Datum) -> Datum | None:
        """Writes `cons` or `append` for a list that is joined to one of a single item."""
        first, last = (isinstance(each, Brackets) and len(each.items) == 1 for each in (lists[0], lists[-1]))
        if len(lists) != 2 or first == last or not all(map(self._is_standard, ("cons", "append"))):
            return None
        return (
            form("cons", *items(lists[0]), lists[1]) if first else form("append", lists[0], *items(lists[1]))
        )

    def _without_negation(self, test: Datum, source: Datum) -> Datum | None:
        """Writes a `filter` by a negated test as a `remove`."""
        if head(test) != "lambda" or head(items(test)[-1]) != "not" or not self._is_standard("remove"):
            return None
        *front, body = items(test)
        return form("remove", form(*front, items(body)[1]), source)

    def _opposite(self, test: Datum) -> Datum | None:
        name = head(test) or ""
        if name == "not" and self._is_standard(name):
            return items(test)[1]
        if name in _OPPOSITES and self._is_standard(name) and self._is_standard(_OPPOSITES[name]):
            return form(_OPPOSITES[name], *items(test)[1:])
        return None

    def _connective(self, test: Datum, then: Datum, otherwise: Datum) -> Datum | None:
        """Writes an `and` or an `or` for a choice of which one branch is a truth that is known."""
        if not all(map(self._is_standard, ("and", "or", "not"))):
            return None
        if flat(then) == "false":
            return form("and", form("not", test), otherwise)
        if flat(then) in ("true", flat(test)):
            return form("or", test, otherwise)
        if flat(otherwise) in ("false", flat(test)):
            return form("and", test, then)
        return form("or", form("not", test), then) if flat(otherwise) == "true" else None

    def _conditional(self, test: Datum, then: Datum, otherwise: Datum) -> Datum:
        """Writes an `if`, or a `cond` for a chain of choices."""
        chains = ("if", "cond")
        if isinstance(test, Literal):
            return then if test.value else otherwise
        if short := self._connective(test, then, otherwise):
            return self.polish(short)
        is_backwards = head(test) in ("not", "!=", "odd?") or head(then) in chains
        if is_backwards and head(otherwise) not in chains and (opposite := self._opposite(test)):
            test, then, otherwise = opposite, otherwise, then
        if head(otherwise) not in chains or not self._primitives.allows("cond"):
            return form("if", test, then, otherwise)
        _, *rest = items(otherwise)
        clauses = rest if head(otherwise) == "cond" else [form(rest[0], rest[1]), form("else", rest[2])]
        return form("cond", form(test, then), *clauses)


def _with_wildcards(arm: Datum) -> Datum:
    pattern, *body = items(arm)
    used = {symbol.name for part in body for symbol in symbols(part)}
    if not isinstance(pattern, Form):
        return arm
    name, *fields = pattern.items
    kept = (
        Symbol("_")
        if isinstance(each, Symbol) and each.name not in used and not is_capitalised(each.name)
        else each
        for each in fields
    )
    return form(form(name, *kept), *body)
