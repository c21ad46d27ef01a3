"""Writes types: their annotations, the classes of the user's own, and the exceptions that errors become."""

import ast
import inspect

from stlisp.data.names import python_names
from stlisp.export.python.effects import PURE, Facts
from stlisp.export.python.helpers import helper
from stlisp.export.python.representation import is_enumeration, is_hashable, is_nullable
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    STORE,
    Block,
    assignment,
    call,
    fresh,
    identifier,
    is_same,
    load,
    parsed,
    quote,
    replaced,
    store,
)
from stlisp.machine.tables import is_date, is_map, is_set
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    ERROR,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    OPTION,
    STRING,
    TUPLE,
    VOID,
    Applied,
    Kind,
    Parameter,
    Type,
    TypeConstructor,
    Variant,
    is_dimension,
    is_tensor,
    parameters_in,
)

_EXCEPTIONS = {
    "Bad-List-Element": load("IndexError"),
    "Too-Much-Time": load("TimeoutError"),
    "Division-By-Zero": load("ZeroDivisionError"),
    "Inversion-Of-Singular-Matrix": helper("SingularMatrixError"),
    "Integer-Overflow": load("OverflowError"),
    "Too-Much-Memory": load("MemoryError"),
    "Failure": helper("Failure"),
}
_SCALARS: dict[Type, str] = {INT: "int", FLOAT: "float", BOOL: "bool", CHAR: "str", STRING: "str"}
_SCALARS[ERROR] = "Exception"
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
# A field of one of these names would hide it from the annotations that follow.
_ANNOTATING = ("int", "float", "bool", "str", "list", "tuple", "dict", "frozenset", "datetime")


def docstring(text: str) -> Block:
    return [ast.Expr(ast.Constant(inspect.cleandoc(text)))] if text.strip() else []


def field_names(variant: Variant) -> list[str]:
    if variant.owner is ERROR.constructor:
        return ["why"]
    if variant.field_names is not None:
        names = [identifier(name) for name in variant.field_names]
        return python_names([*_ANNOTATING, *map(_uncapitalised, names)])[len(_ANNOTATING) :]
    count = len(variant.fields)
    return ["value"] if count == 1 else [*_ORDINALS, *(f"field_{n + 1}" for n in range(6, count))][:count]


def _uncapitalised(name: str) -> str:
    """Keeps a field from hiding a class."""
    return name[0].lower() + name[1:]


def class_name(name: str) -> str:
    words = identifier(name).split("_")
    return identifier("".join(word[:1].upper() + word[1:] for word in words))


def _subscript(generic: ast.expr, arguments: list[ast.expr]) -> ast.expr:
    if not arguments:
        return generic
    return ast.Subscript(generic, ast.Tuple(arguments, LOAD) if arguments[1:] else arguments[0], LOAD)


def _union(members: list[ast.expr]) -> ast.expr:
    return members[0] if len(members) == 1 else ast.BinOp(_union(members[:-1]), ast.BitOr(), members[-1])


class Classes:
    """Names each type when it is first met."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._names: dict[TypeConstructor | Variant | tuple[str, Kind], str] = {}
        self._annotations: dict[Type, ast.expr] = {}
        self._loose: set[tuple[Variant, int]] = set()  # fields that are held differently at some instance

    def annotation(self, type_: Type) -> ast.expr:
        if type_ not in self._annotations:
            self._annotations[type_] = self._annotation(type_)
            self._find_loose_fields(type_)
        return self._annotations[type_]

    def name(self, owner: TypeConstructor) -> str:
        if owner not in self._names:
            self._names[owner] = fresh(class_name(owner.name))
            members = python_names(identifier(variant.name).upper() for variant in owner.variants)
            for variant, member in zip(owner.variants, members, strict=True):
                if is_enumeration(owner):
                    self._names[variant] = member
                    self._facts.labels[self._names[owner], member] = variant.name
                else:
                    is_alone = len(owner.variants) == 1 and variant.name == owner.name
                    self._names[variant] = self._names[owner] if is_alone else fresh(class_name(variant.name))
                    self._facts.calls[self._names[variant]] = PURE
        return self._names[owner]

    def constructor(self, variant: Variant) -> ast.expr:
        """Gives a constructor's class, or its member of an enumeration."""
        if variant.owner is ERROR.constructor:
            return _EXCEPTIONS[variant.name]
        owner = self.name(variant.owner)
        is_member = is_enumeration(variant.owner)
        return (
            ast.Attribute(load(owner), self._names[variant], LOAD)
            if is_member
            else load(self._names[variant])
        )

    def definitions(self) -> dict[str, ast.stmt]:
        """Gives the statements that define the types, by the names that they bind."""
        found: dict[str, ast.stmt] = {}
        while owners := [
            key for key, name in self._names.items() if isinstance(key, TypeConstructor) and name not in found
        ]:
            for owner in owners:
                found |= self._enumeration(owner) if is_enumeration(owner) else self._dataclasses(owner)
        variables = {name: key[1] for key, name in self._names.items() if isinstance(key, tuple)}
        return {name: _type_variable(name, kind) for name, kind in variables.items()} | found

    def _annotation(self, type_: Type) -> ast.expr:
        if isinstance(type_, Parameter):
            return self._variable(type_)
        assert isinstance(type_, Applied)
        if type_ in _SCALARS or is_date(type_):
            return load(_SCALARS.get(type_, "datetime"))
        if type_ == VOID or is_tensor(type_):
            return NONE if type_ == VOID else helper(type_.constructor.name)
        owner = type_.constructor
        parts = [self.annotation(part) for part in type_.arguments if not is_dimension(part)]
        if owner is OPTION:
            item = _subscript(helper("Some"), parts) if is_nullable(type_.arguments[0]) else parts[0]
            return _union([item, NONE])
        if owner is FUNCTION:
            return _subscript(load("Callable"), [ast.List(parts[:-1], LOAD), parts[-1]])
        if is_set(type_) or is_map(type_):
            if type_.arguments[0] != FLOAT and not is_hashable(type_.arguments[0]):
                parts[0] = _subscript(helper("Key"), parts[:1])
            return _subscript(load("frozenset" if is_set(type_) else "dict"), parts)
        if owner in (LIST, ARRAY, TUPLE):
            return _subscript(load("tuple" if owner is TUPLE else "list"), parts)
        given = dict(zip(owner.parameters, type_.arguments, strict=True))
        used = self._parameters(*owner.variants)
        return _subscript(load(self.name(owner)), [self.annotation(given[each]) for each in used])

    def _parameters(self, *variants: Variant) -> list[Parameter]:
        """Lists the type variables that the fields name, in the order in which Python's typing finds them."""
        fields = TUPLE(*(field for variant in variants for field in variant.fields))
        return [each for each in parameters_in(fields) if not is_dimension(each)]

    def _variable(self, parameter: Parameter) -> ast.expr:
        if parameter.name == "t" and parameter.kind is not Kind.ORD:
            return helper("T" if parameter.kind is Kind.ANY else "Number")
        if (key := (parameter.name, parameter.kind)) not in self._names:
            prefix = {Kind.NUM: "Number", Kind.ORD: "Ordered"}.get(parameter.kind, "")
            self._names[key] = fresh(prefix + class_name(parameter.name))
        return load(self._names[key])

    def _find_loose_fields(self, type_: Type) -> None:
        """Finds fields such as a `(List t)`, which is a `str` and no `list` where `t` is `Char`."""
        if not isinstance(type_, Applied) or not type_.arguments or type_.constructor not in self._names:
            return
        values = self.type_variables(dict(zip(type_.constructor.parameters, type_.arguments, strict=True)))
        for variant in type_.constructor.variants:
            for index, pair in enumerate(zip(variant.fields, variant.fields_at(type_), strict=True)):
                general, special = map(self.annotation, pair)
                if not is_same(replaced(general, values), special):
                    self._loose.add((variant, index))

    def type_variables(self, bindings: dict[Parameter, Type]) -> dict[str, ast.expr]:
        """Gives the annotation that stands for each type variable, by the variable's name."""
        pairs = [(self.annotation(a), self.annotation(b)) for a, b in bindings.items() if not is_dimension(a)]
        return {variable.id: value for variable, value in pairs if isinstance(variable, ast.Name)}

    def _enumeration(self, owner: TypeConstructor) -> dict[str, ast.stmt]:
        members = [assignment(store(self._names[each]), ast.Constant(each.name)) for each in owner.variants]
        name = self._names[owner]
        return {name: ast.ClassDef(name, [load("Enum")], [], [*docstring(owner.doc), *members], [])}

    def _dataclasses(self, owner: TypeConstructor) -> dict[str, ast.stmt]:
        found: dict[str, ast.stmt] = {}
        members = []
        for variant in owner.variants:
            name, variables = self._names[variant], [*map(self.annotation, self._parameters(variant))]
            body = docstring(owner.doc if len(owner.variants) == 1 else "")
            for index, (field, type_) in enumerate(zip(field_names(variant), variant.fields, strict=True)):
                annotation = load("Any") if (variant, index) in self._loose else self.annotation(type_)
                body.append(ast.AnnAssign(store(field), annotation, None, 1))
            body += [assignment(store("_order"), ast.Constant(variant.tag))] * (variant.tag > 0)
            bases = [_subscript(load("Generic"), variables)] if variables else []
            found[name] = ast.ClassDef(name, bases, [], body, [parsed("dataclass(frozen=True)")])
            members.append(_subscript(load(name), variables))
        alias = ast.AnnAssign(ast.Name(self._names[owner], STORE), load("TypeAlias"), _union(members), 1)
        found.setdefault(self._names[owner], alias)
        return found


def _type_variable(name: str, kind: Kind) -> ast.stmt:
    """Its first argument is the variable itself, until `naming` has chosen the text."""
    if kind is Kind.ORD:
        return assignment(
            store(name), quote("TypeVar(it, bound=bound)", it=load(name), bound=helper("Comparable"))
        )
    return assignment(
        store(name), call("TypeVar", load(name), *map(load, ("int", "float") * (kind is Kind.NUM)))
    )
