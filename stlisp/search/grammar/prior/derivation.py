"""Reads a checked expression as the choices that a grammar makes in deriving it, from the top down.

Ways of writing one thing are one derivation: `first` is `car`, `(> a b)` is `(< b a)`, a function's name is
the lambda that calls it, and a variable of `let` is its value where it is first used.
"""

import math
import re
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from stlisp.search.grammar.anatomy import is_list
from stlisp.search.grammar.prior.sorts import has_foreign
from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text
from stlisp.types import tree
from stlisp.types.show import function_parts
from stlisp.types.terms import Parameter, Type, is_function, parts, resolve, substitute
from stlisp.types.tree import Expression, Function, Local

ARGUMENT, VARIABLE, GIVEN, RECURSION = "argument", "variable", "given", "recursion"
FIELD, CONSTRUCTOR, NUMBER, SEPARATOR, TEXT = "field", "constructor", "number", "separator", "text"
ROOT, RAISE, PATTERN = "root", "raise", "pattern"

COMMON_NUMBERS = (-1, 0, 1, 2, 3, 4, 5, 7, 8, 10, 12, 16, 24, 60, 100, 1000)
BITS_PER_DIGIT, BITS_PER_LETTER, BITS_PER_SIGN = 3, 5, 2

_DIRECTIVE = re.compile(r"%[-_^\d]?[a-zA-Z]")
_NUMBER_PATTERN = re.compile(r"[^\w\s]{0,2}[#0][#0,.' ]*0?[%)]?(;.*)?")
_SYNONYMS = {"first": "car", "rest": "cdr"}
_MIRRORED = {">": "<", ">=": "<="}
_SYMMETRIC = ("+", "*", "=", "!=", "min", "max", "and", "or", "list", "tuple", CONSTRUCTOR, GIVEN, "arm")


class Step(NamedTuple):
    """One node: what stands at a place in its parent, where a value of this type is wanted."""

    token: str
    type: Type
    place: str  # such as "map 0"
    open_types: tuple[Type, ...] = ()  # of the operands whose types the node was free to choose
    spelling: int = 0  # the bits of a literal that its token leaves unsaid
    unused: tuple[Local, ...] = ()  # the arguments and variables in scope that nothing has read yet
    variables: tuple[Local, ...] = ()


def spelling(value: object) -> tuple[str, int]:
    """Returns a literal's token, and the bits that it takes to say which literal of that token it is."""
    if isinstance(value, bool) or value == "":
        return literal_text(value), 0
    if isinstance(value, str):
        rest, directives = _DIRECTIVE.subn("", value)
        if directives:
            return PATTERN, BITS_PER_DIGIT * directives + len(rest) + BITS_PER_LETTER * sum(
                map(str.isalnum, rest)
            )
        if not isinstance(value, Char) and "0" in value and _NUMBER_PATTERN.fullmatch(value):
            return PATTERN, BITS_PER_SIGN + len(value)
        letters = sum(map(str.isalnum, value))
        bits = BITS_PER_LETTER * letters + BITS_PER_SIGN * (len(value) - letters)
        return TEXT if letters else SEPARATOR, bits + (not isinstance(value, Char))
    assert isinstance(value, int | float)
    if value in COMMON_NUMBERS:
        return str(int(value)), 0
    digits = repr(value).partition("e")[0].replace(".", "").strip("-0")
    return NUMBER, BITS_PER_DIGIT * (len(digits) if math.isfinite(value) else 1) + (value < 0)


def token_for(name: str) -> str:
    """Returns the token of one of the library's functions."""
    return _SYNONYMS.get(name, name)


def place_in(token: str, index: int) -> str:
    return token if token in _SYMMETRIC else f"{token} {index}"


@lru_cache(maxsize=1024)
def _open_operands(type_: Type) -> list[int]:
    """Lists the operands that bring in a type variable, which neither the result nor a later one has."""
    *operands, result = function_parts(type_)
    known, found = set(parts(result)), []
    for place, operand in reversed(list(enumerate(operands))):
        if any(isinstance(part, Parameter) and part not in known for part in parts(operand)):
            found.append(place)
        known.update(parts(operand))
    return found


def _variables_of(pattern: tree.Pattern | None) -> list[Local]:
    match pattern:
        case Local():
            return [pattern]
        case tree.Destructure(_, inside):
            return [local for part in inside for local in _variables_of(part)]
        case tree.Items(first, rest):
            return [local for part in (*first, rest) for local in _variables_of(part)]
    return []


def applied(function: Expression, operands: Sequence[Expression]) -> Expression:
    """Writes a call, and does the work of `partial` and `identity` in it."""
    match function:
        case tree.Call(function=tree.FunctionReference(function=Function("partial", in_library=True))):
            return applied(function.arguments[0], [function.arguments[1], *operands])
        case tree.FunctionReference(function=Function("identity", in_library=True)):
            return operands[0]
    return tree.Call(
        function_parts(substitute(function.type, {}))[-1], function.span, function, list(operands)
    )


def is_truth(node: Expression, value: bool) -> bool:
    return isinstance(node, tree.Constant) and node.value is value


class Derivation:
    """`given` has the names and the literals that the user handed to the search. Holes take no step."""

    def __init__(
        self, body: Expression, arguments: Sequence[Local], itself: Function, given: Container[str] = ()
    ) -> None:
        self.steps: list[Step] = []
        self._arguments, self._itself, self._given = arguments, itself, given
        self._read: set[Local] = set()
        self._bound: set[Local] = set()
        self.inversions = 0  # the times that a variable is read before an earlier one of its type has been
        self._values: dict[Local, Expression] = {}  # of the variables of `let` that are not yet used
        self._derive(body, ROOT, ())

    @property
    def unused_arguments(self) -> int:
        return sum(each not in self._read for each in self._arguments)

    @property
    def unused_variables(self) -> int:
        return len(self._bound - self._read)

    def _derive(self, node: Expression, place: str, variables: tuple[Local, ...]) -> None:
        def step(token: str, *operands: Expression, chosen: Sequence[Type] = (), bits: int = 0) -> None:
            unused = tuple([each for each in (*self._arguments, *variables) if each not in self._read])
            self.steps.append(Step(token, node.type, place, tuple(chosen), bits, unused, variables))
            for index, operand in enumerate(operands):
                self._derive(operand, place_in(token, index), variables)

        self._bound.update(variables)
        match node:
            case tree.Hole():
                pass
            case tree.Constant(value=value):
                token, bits = spelling(value)
                step(GIVEN) if bits and literal_text(value) in self._given else step(token, bits=bits)
            case tree.LocalReference(local=local) if local in self._values:
                self._derive(self._values.pop(local), place, variables)
                self._read.add(local)
            case tree.LocalReference(local=local):
                step(ARGUMENT if local in self._arguments else VARIABLE)
                waiting = self.steps[-1].unused
                earlier = waiting[: waiting.index(local)] if local in waiting else ()
                self.inversions += any(
                    (each in variables, resolve(each.type)) == (local in variables, resolve(local.type))
                    for each in earlier
                )
                self._read.add(local)
            case tree.VariableReference(variable=variable):
                step(variable.name if variable.in_library and variable.name not in self._given else GIVEN)
            case tree.FunctionReference() | tree.Call() if is_function(type_ := resolve(node.type)):
                own = tuple(Local("_", each) for each in function_parts(substitute(type_, {}))[:-1])
                references = [tree.LocalReference(each.type, node.span, each) for each in own]
                self._derive(applied(node, references), place, (*variables, *own))
            case tree.Call(function=tree.FunctionReference(function=function), arguments=operands):
                token = self._token_of(function)
                is_generic = token not in (GIVEN, RECURSION)
                chosen = [operands[at].type for at in _open_operands(function.scheme.type) if is_generic]
                step(
                    _MIRRORED.get(token, token), *operands[:: -1 if token in _MIRRORED else 1], chosen=chosen
                )
            case tree.Call(function=tree.LocalReference(local=local), arguments=operands):
                step(GIVEN, *operands)
                self._read.add(local)
                if local in self._values:
                    self._derive(self._values.pop(local), GIVEN, variables)
            case tree.Call(function=callee, arguments=operands):
                step(GIVEN, *operands, *(callee.arguments if isinstance(callee, tree.Call) else [callee]))
            case tree.Lambda(parameters=parameters, body=body):
                self._derive(body, place, (*variables, *parameters))
            case tree.Let(bindings=bindings, body=body):
                for pattern, bound in bindings:
                    if isinstance(pattern, Local):
                        self._values[pattern] = bound
                    else:
                        self._derive(bound, "match 0", variables)
                    variables += tuple(_variables_of(pattern))
                self._derive(body, place, variables)
            case tree.If(test=test, then=then, otherwise=otherwise):
                if is_truth(otherwise, False) or is_truth(then, True):
                    step("and", test, then) if is_truth(otherwise, False) else step("or", test, otherwise)
                else:
                    step("if", test, then, otherwise)
            case tree.Match(subject=subject, arms=arms):
                step("match", subject, chosen=[subject.type])
                for pattern, arm in arms:
                    self._derive(arm, "arm", (*variables, *_variables_of(pattern)))
            case tree.Build(items=items):
                step("tuple" if not is_list(substitute(node.type, {})) else "list" if items else "[]", *items)
            case tree.Construct(variant=variant, fields=fields):
                step(variant.name if variant.owner.in_library else CONSTRUCTOR, *fields)
            case tree.Raise():
                step(GIVEN if RAISE in self._given else RAISE)
            case tree.Field(record=record):
                step(FIELD, record)
            case _:
                step(type(node).__name__.lower(), *tree.children(node))

    def _token_of(self, function: Function) -> str:
        if function is self._itself:
            return RECURSION
        is_standard = function.in_library and function.name not in self._given
        is_standard &= not has_foreign(function_parts(function.scheme.type))
        return token_for(function.name) if is_standard else GIVEN
