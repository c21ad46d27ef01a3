"""Chooses or derives the code that shows a value of a given type. `stdlib/show.stl` has the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stlisp.syntax.datum import Char, Symbol
from stlisp.types import tree
from stlisp.types.namespace import Member, Members, Namespace
from stlisp.types.terms import CHAR, FUNCTION, INT, STRING, TUPLE, VOID, Applied, Type, Variant
from stlisp.types.tree import Expression, Function, Local, Variable

Lookup = Callable[[str], object]  # the library's definition of a name
Names = Callable[[Variant], Variable]  # holds a constructor's spelling, which a later type may change

SHOWN = "%shown"
BY_TYPE = SHOWN, "%text"


def is_by_type(function: Function) -> bool:
    return function.in_library and function.name in BY_TYPE


def standard(library: Lookup, name: str) -> Function:
    function = library(name)
    assert isinstance(function, Function)
    return function


def spelling(variant: Variant, namespace: Namespace) -> str:
    """Gives a constructor's name as `show` writes it: `Shape.Circle` where `Circle` would not read back."""
    member, meant = Member(variant), namespace.lookup(Symbol(variant.name))
    sharing = meant.members if isinstance(meant, Members) else ()
    if [each for each in sharing if not each.variant.owner.in_library] == [member]:  # the user's is preferred
        return variant.name
    name = namespace.name_for(member)
    return name if namespace.lookup(Symbol(name)) == Members((member,)) else variant.name


def choose(
    library: Lookup, names: Names, function: Function, type_: Type
) -> tuple[Function, tuple[Type, ...]]:
    """Chooses the function that shows this type in place of `function`, and the types of its instance."""
    type_ = type_ if isinstance(type_, Applied) else INT
    owner = type_.constructor
    if owner.in_library or not owner.variants:
        special = library(f"{function.name}/{'String' if type_ == STRING else owner.name}")
        if isinstance(special, Function):
            return special, type_.arguments[: len(special.scheme.parameters)]
    if function.name == SHOWN and (owner is TUPLE or owner.variants):
        return replace(function, body=_Deriver(library, names, function, type_).code()), (type_,)
    return function, (type_,)


class _Deriver:
    """Builds a `match` whose arms add the constructor's name and then each field."""

    def __init__(self, library: Lookup, names: Names, shown: Function, type_: Applied) -> None:
        self.library, self.names, self.type_, self.span = library, names, type_, shown.span
        self.limit, self.out = Local("limit", INT), Local("out", STRING, assigned=True)

    def code(self) -> tree.Lambda:
        x, variants = Local("x", self.type_), self.type_.constructor.variants
        arms = [self.arm(each, each.fields_at(self.type_)) for each in variants]
        body = tree.Match(STRING, self.span, self.read(x), arms or [self.arm(None, self.type_.arguments)])
        return tree.Lambda(
            FUNCTION(self.type_, INT, STRING, STRING), self.span, [x, self.limit, self.out], body
        )

    def arm(self, variant: Variant | None, types: Sequence[Type]) -> tuple[tree.Pattern, Expression]:
        fields = [Local("field", type_) for type_ in types]
        name = (
            tree.VariableReference(STRING, self.span, self.names(variant)) if variant else self.text("tuple")
        )
        pattern = tree.Destructure(variant, [*fields])
        if variant and not fields:
            return pattern, self.adding(name)
        parts = [self.adding_char("("), self.adding(name), *map(self.adding_field, fields)]
        steps = [tree.Assign(VOID, self.span, self.out, part) for part in parts]
        return pattern, tree.Do(STRING, self.span, [*steps, self.adding_char(")")])

    def adding(self, text: Expression) -> Expression:
        return self.call("concat", CHAR, self.read(self.out), text)

    def adding_char(self, char: str) -> Expression:
        return self.call("append", CHAR, self.read(self.out), self.char(char))

    def adding_field(self, field: Local) -> Expression:
        return self.call("%after", field.type, self.char(" "), *map(self.read, (field, self.limit, self.out)))

    def text(self, text: str) -> Expression:
        return tree.Constant(STRING, self.span, text)

    def char(self, char: str) -> Expression:
        return tree.Constant(CHAR, self.span, Char(char))

    def call(self, name: str, instance: Type, *arguments: Expression) -> Expression:
        function = standard(self.library, name)
        callee = tree.FunctionReference(function.scheme.type, self.span, function, (instance,))
        return tree.Call(STRING, self.span, callee, list(arguments))

    def read(self, local: Local) -> Expression:
        return tree.LocalReference(local.type, self.span, local)
