"""Checks building blocks, the typed expressions with holes that a search puts together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from stlisp.diagnostics import Error, Stage
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import Macro
from stlisp.syntax.printer import flat
from stlisp.types.calls import arity_of
from stlisp.types.scope import Scope
from stlisp.types.show import function_parts
from stlisp.types.special import SpecialForm
from stlisp.types.terms import Parameter, Type, substitute
from stlisp.types.tree import Call, Expression, Function, FunctionReference, Hole, Local, walk


@dataclass(frozen=True, eq=False)
class Block:
    """A block is an expression with holes, checked once. It is generic in `parameters`."""

    datum: Datum
    expression: Expression
    parameters: tuple[Parameter, ...]
    result: Type
    holes: tuple[Hole, ...]
    bound: tuple[tuple[Local, ...], ...]  # for each hole, the variables that the block binds there
    ambient: tuple[Local, ...]  # the arguments and the `:locals`
    function: "Block | None" = None  # of a block that only calls a named function: that function, as a value
    is_function_name: bool = False

    @cached_property
    def text(self) -> str:
        return flat(self.datum)

    @cached_property
    def inner_types(self) -> list[Type]:
        """Gives the types of the block's holes and of the variables that they see."""
        inner: list[Hole | Local] = [*self.holes, *(local for bound in self.bound for local in bound)]
        return [substitute(part.type, {}) for part in inner]


def call_with_holes(name: Symbol, count: int) -> Form:
    return Form((name, *(Symbol("?", name.span) for _ in range(count))), name.span)


def check_block(
    scope: Scope, datum: Datum, variables: Sequence[Local], expected: Type | None = None
) -> Block:
    """Makes the block that is exactly this expression."""
    expression, parameters = scope.block(datum, expected, variables)
    ambient = (*scope.arguments, *variables)
    holes = tuple(node for node in walk(expression) if isinstance(node, Hole))
    if len({hole.symbol for hole in holes}) < len(holes):
        message = "a macro repeats a ? of this block"
        raise Error.at(Stage.TYPE, message, datum.span, "name the hole first, as in (let ((x ?)) ...)")
    outer = set(ambient) if holes else set()
    bound = tuple(
        tuple(local for local in hole.scope if local not in outer and not local.parameters) for hole in holes
    )
    return Block(datum, expression, tuple(parameters), substitute(expression.type, {}), holes, bound, ambient)


def named_block(scope: Scope, datum: Datum, variables: Sequence[Local]) -> Block:
    """Makes a block as `:using` does, where the name of a function or a form stands for a call with holes."""
    if not isinstance(datum, Symbol):
        return check_block(scope, datum, variables)
    ambient = (*scope.arguments, *variables)
    is_local = scope.is_argument(datum.name) or any(datum.name == local.name for local in variables)
    if datum.name.startswith("set-var-") and not is_local:
        return check_block(scope, call_with_holes(datum, 1), variables)
    meaning = None if is_local else scope.lookup_private(datum)
    if isinstance(meaning, SpecialForm | Macro):
        return check_block(scope, call_with_holes(datum, _usual_operands(datum, meaning)), variables)
    if isinstance(meaning, Function) and meaning.in_library:
        return _library_block(datum, meaning, ambient)
    value = check_block(scope, datum, variables)
    if (arity := arity_of(value.result)) is None:
        return value
    call = check_block(scope, call_with_holes(datum, arity), variables)
    return replace(call, function=replace(value, is_function_name=True))


def _usual_operands(name: Symbol, meaning: SpecialForm | Macro) -> int:
    if isinstance(meaning, Macro) or meaning.operands is None:
        message = f"{name.name} is not a function, so its name alone is not a block"
        hint = "write out a use of it, with ? for each part to learn, as in (let ((x ?)) ?)"
        raise Error.at(Stage.TYPE, message, name.span, hint)
    return meaning.operands


def _library_block(name: Symbol, function: Function, ambient: tuple[Local, ...]) -> Block:
    """Makes a library function's block from its header alone, since a search has hundreds to make."""
    type_, parameters, span = function.scheme.type, function.scheme.parameters, name.span
    *taken, result = function_parts(type_)
    reference = FunctionReference(type_, span, function, parameters)
    value = Block(name, reference, parameters, type_, (), (), ambient, is_function_name=True)
    holes = tuple(Hole(part, span, Symbol("?", span), list(ambient)) for part in taken)
    datum = Form((name, *(hole.symbol for hole in holes)), span)
    call = Call(result, span, reference, list(holes))
    return Block(datum, call, parameters, result, holes, ((),) * len(holes), ambient, value)
