"""Translates the nodes of a typed tree that give a Python expression.

Translation is destination-driven (Dybvig, Hieb and Butler 1990). `value` gives an expression, after adding
any statements that must run first. `into`, which `statements` defines, sends a node's value to a `Sink`.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from stlisp.compiler.analysis import captured
from stlisp.export.python.annotating import with_type
from stlisp.export.python.classes import Classes, field_names
from stlisp.export.python.effects import Facts, clash
from stlisp.export.python.idioms import GENERATED, Idioms, iterated
from stlisp.export.python.library import OVERFLOW, operation
from stlisp.export.python.representation import is_enumeration
from stlisp.export.python.scope import Scope
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    SAFE,
    Block,
    call,
    changed,
    children,
    function_name,
    identifier,
    literal,
    load,
    names_in,
    number_in,
    parsed,
    store,
)
from stlisp.export.python.tail_calls import callee_of, is_standard, uses_of_itself
from stlisp.export.python.tidying import as_expression
from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.types import tree
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    OPTION,
    TUPLE,
    VECTOR,
    VOID,
    Dimension,
    Parameter,
    Type,
    arguments_of,
    is_a,
    is_tensor,
)
from stlisp.types.tree import Expression, Function, Local, Variable

# With a `Float` beside it, a whole number means the same to these without its `.0`.
_DEEPEST_SETS = 2  # in one expression, since each multiplies the time that mypy takes
_ARITHMETIC = {"+", "-", "*", "/"}
_MIXED = {*_ARITHMETIC, "float-mod", "=", "!=", "<", "<=", ">", ">="}


class Definitions(Protocol):
    """Supplies what a function needs of the whole module."""

    facts: Facts
    idioms: Idioms
    classes: Classes
    counts_steps: bool

    def variable(self, variable: Variable) -> ast.expr: ...
    def sizes_passed(self, function: Function) -> list[Parameter]: ...
    def applied(self, callee: tree.FunctionReference, operands: list[ast.expr]) -> ast.expr: ...


@dataclass(frozen=True)
class Loop:
    """Stands for a function whose tail calls assign its variables and go round again."""

    callee: Local | Function | None
    variables: list[str]
    outer: "Loop | None" = None


@dataclass(frozen=True)
class Sink:
    """Says where a value goes: to a target, out of the function, or nowhere."""

    target: ast.expr | None = None
    returns: bool = False
    loop: Loop | None = None
    breaks: bool = False  # the loop ends once the value has gone


@dataclass
class GenericLocal:
    """Holds a generic local function, of which each use at a new type adds a copy to `copies`."""

    code: tree.Lambda
    bindings: Mapping[Parameter, Type]
    copies: Block = field(default_factory=list)
    names: dict[tuple[Type, ...], str] = field(default_factory=dict)


class Expressions(Scope, ABC):
    def __init__(
        self, module: Definitions, root: Expression, bindings: Mapping[Parameter, Type], is_users: bool
    ) -> None:
        super().__init__(module.facts, module.idioms, module.classes, bindings, captured(root))
        self._module, self._is_users = module, is_users
        self._sizes: dict[Type, ast.expr] = {}
        self._generics: dict[Local, GenericLocal] = {}
        self._is_anonymous = False

    @abstractmethod
    def into(self, node: Expression, sink: Sink) -> None: ...

    @abstractmethod
    def _opened(self, node: tree.Let | tree.Do) -> Expression: ...

    @abstractmethod
    def _function(self, code: tree.Lambda, name: str, itself: Local | None) -> ast.FunctionDef: ...

    def value(self, node: Expression) -> ast.expr:
        type_ = self.concrete(node.type)
        match node:
            case tree.Constant(value=constant):
                return literal(float(constant) if type_ == FLOAT else constant)
            case tree.LocalReference(local=local):
                return self._copy(local, node.instance) if local in self._generics else self.places[local]
            case tree.VariableReference():
                return self._module.variable(node.variable)
            case tree.FunctionReference():
                pairs = zip(node.function.argument_names, arguments_of(type_), strict=False)
                names = [self.variable(GENERATED + identifier(name), each) for name, each in pairs]
                return self.idioms.closure(names, self._applied(node, [*map(load, names)]))
            case tree.Lambda():
                return self._lambda(node, type_)
            case _ if type_ == VOID:
                self.into(node, Sink())
                return NONE
        value = self._compound(node, type_)
        if is_set(type_) and _sets_within(value) > _DEEPEST_SETS:
            return self.held(value, type_)
        return (
            with_type(value, self.classes.annotation(type_))
            if is_a(type_, LIST, ARRAY) or is_set(type_) or is_map(type_)
            else value
        )

    def _compound(self, node: Expression, type_: Type) -> ast.expr:
        match node:
            case tree.Zero():
                return self._zero(type_)
            case tree.Build():
                return self._build(self._operands(node.items), type_)
            case tree.Construct():
                return self._construct(node, type_)
            case tree.Field(record=record):
                (variant,) = variants_of(self.concrete(record.type))
                return ast.Attribute(self.value(record), field_names(variant)[node.index], SAFE)
            case tree.Call(function=function) if not isinstance(function, tree.Lambda):
                return self._call(node)
            case tree.Let() | tree.Do():
                return self.value(self._opened(node))
        name = self.variable(GENERATED + "value", type_)
        block, _ = self.apart(lambda: self.into(node, Sink(store(name))))
        if (last := as_expression(block[-1:], self.idioms, name)) and name not in names_in(*block[:-1]):
            self.emit(*block[:-1])
            return last
        self.announce(name, type_)
        self.emit(*block)
        return load(name)

    def _operands(self, nodes: Sequence[Expression]) -> list[ast.expr]:
        """Translates operands. Those before one that needs statements are computed first, if that matters."""
        values: list[ast.expr] = []
        for node in nodes:
            block, value = self.apart(partial(self.value, node))
            if block and clash(self.facts.effect(*values), self.facts.effect(*block)):
                pairs = zip(values, nodes, strict=False)
                values = [
                    self.held(v, self.concrete(each.type)) if self.facts.effect(v) else v for v, each in pairs
                ]
            self.emit(*block)
            values.append(value)
        return values

    def _call(self, node: tree.Call) -> ast.expr:
        callee = node.function
        if not isinstance(callee, tree.FunctionReference):
            function, *operands = self._operands([callee, *node.arguments])
            if not isinstance(function, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
                function = self.held(function, self.concrete(callee.type), GENERATED + "function")
            return call(function, *operands)
        if (
            _is_running_sum(node)
            and self.concrete(node.type) == LIST(INT)
            and OVERFLOW not in self.facts.caught
        ):
            return call("list", call("itertools.accumulate", iterated(self.value(node.arguments[-1]))))
        operands = self._operands(node.arguments)
        if callee.function.in_library and callee.function.name in _MIXED:
            literals = [each.value if isinstance(each, tree.Constant) else None for each in node.arguments]
            for index, whole in enumerate(literals):
                if type(whole) is int and whole == float(whole) and literals[1 - index] is None:
                    operands[index] = literal(whole)
        if callee.function.in_library and callee.function.name in _ARITHMETIC:
            for index in (1, 0):  # a float converts the other operand
                is_converted = is_standard(callee_of(node.arguments[index]), "int->float")
                match operands[index], number_in(operands[1 - index]):
                    case ast.Call(ast.Name(id="float"), [n]), None | float() if is_converted:
                        operands[index] = n
                        break
        return self._applied(callee, operands)

    def _applied(self, callee: tree.FunctionReference, operands: list[ast.expr]) -> ast.expr:
        types = tuple(map(self.concrete, callee.instance))
        given = dict(zip(callee.function.scheme.parameters, types, strict=True))
        sizes = [self._size(given[each]) for each in self._module.sizes_passed(callee.function)]
        return self._module.applied(replace(callee, instance=types), [*operands, *sizes])

    def _size(self, size: Type) -> ast.expr:
        return literal(size.size) if isinstance(size, Dimension) else self._sizes[size]

    def _zero(self, type_: Type) -> ast.expr:
        if is_tensor(type_):
            return call("np.zeros", ast.Tuple([*map(self._size, arguments_of(type_))], LOAD))
        if is_a(type_, LIST):
            return self._build([], type_)
        return literal(False if type_ == BOOL else 0.0 if type_ == FLOAT else 0)

    def _build(self, items: list[ast.expr], type_: Type) -> ast.expr:
        if is_a(type_, TUPLE):
            return ast.Tuple(items, LOAD)
        if is_a(type_, MATRIX) and items:
            width = arguments_of(type_)[1]
            assert isinstance(width, Dimension)
            items = [ast.List(items[at : at + width.size], LOAD) for at in range(0, len(items), width.size)]
        if is_a(type_, VECTOR, MATRIX):
            return (
                call("np.array", ast.List(items, LOAD), parsed("np.float64")) if items else self._zero(type_)
            )
        return self._operated("collect", type_, ast.List(items, LOAD))

    def _operated(self, name: str, type_: Type, operand: ast.expr) -> ast.expr:
        result: ast.expr = self.idioms.plain(call(operation(name, arguments_of(type_)[0]), operand))
        return result

    def _construct(self, node: tree.Construct, type_: Type) -> ast.expr:
        fields = self._operands(node.fields)
        if node.variant.owner is OPTION:
            return (
                self._operated("some", type_, fields[0])
                if fields
                else with_type(NONE, self.classes.annotation(type_))
            )
        constructor = self.classes.constructor(node.variant)
        return constructor if is_enumeration(node.variant.owner) else call(constructor, *fields)

    def _lambda(self, code: tree.Lambda, type_: Type) -> ast.expr:
        stem = "test" if arguments_of(type_)[-1] == BOOL else "compute"
        name = self.variable(identifier(code.itself.name) if code.itself else stem, type_)
        was_anonymous, self._is_anonymous = self._is_anonymous, code.itself is None
        function = self._function(code, name, code.itself)
        self._is_anonymous = was_anonymous
        if not uses_of_itself(code) and (body := as_expression(function.body, self.idioms)):
            made = self.idioms.closure([each.arg for each in function.args.args], body)
            return changed(made, function_type=self.classes.annotation(type_))
        self.emit(function)
        return load(name)

    def _copy(self, local: Local, instance: tuple[Type, ...]) -> ast.expr:
        generic, types = self._generics[local], tuple(map(self.concrete, instance))
        if types not in generic.names:
            own = dict(zip(local.parameters, types, strict=True))
            outer, self.bindings = self.bindings, {**generic.bindings, **own}
            name = generic.names[types] = self.variable(identifier(local.name), self.concrete(local.type))
            generic.copies.append(self._function(generic.code, name, generic.code.itself))
            self.bindings = outer
        return load(generic.names[types])


def _sets_within(node: ast.AST) -> int:
    return (function_name(node) == "frozenset") + max(map(_sets_within, children(node)), default=0)


def _is_running_sum(node: tree.Call) -> bool:
    match node.arguments:
        case [tree.FunctionReference(function=step), tree.Constant(value=0), _]:
            return is_standard(callee_of(node), "scan") and is_standard(step, "+")
    return False
