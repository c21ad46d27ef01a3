"""Chooses or derives the function that shows a value of a given type."""

from functools import reduce

from stlisp.compiler.deriving import standard
from stlisp.diagnostics import NOWHERE
from stlisp.export.python.library import MEANINGS
from stlisp.export.python.representation import has_classes, is_enumeration
from stlisp.export.selection import Selection
from stlisp.types import tree
from stlisp.types.terms import CHAR, FUNCTION, STRING, Applied, Parameter, Scheme, Type, Variant
from stlisp.types.tree import Expression, Function, Local

BY_TYPE = ("show", "%text")


class Showing:
    def __init__(self, selection: Selection) -> None:
        self._spelling, self._lookup = selection.spelling, selection.namespace.library.lookup
        self._made: dict[object, Function] = {}

    def function(self, name: str, type_: Type) -> tuple[Function, tuple[Type, ...]]:
        """Gives what stands for `show` or `%text` at a type, and the types of its instance."""
        if not isinstance(type_, Applied):
            return self._declared(f"{name}/t", (_ANY,), _ANY), (type_,)
        owner, is_text = type_.constructor, type_ == STRING
        for entry in (f"{each}/{'String' if is_text else owner.name}" for each in (name, "show")):
            if entry in MEANINGS and (owner.in_library or not owner.variants):
                if is_text:
                    return self._declared(entry, (), STRING), ()
                return self._declared(entry, owner.parameters, owner(*owner.parameters)), type_.arguments
        if type_ not in self._made:
            is_as_named = all(self._spelling(each) == each.name for each in owner.variants)
            self._made[type_] = (
                _function("show/Enumeration", (), type_)
                if has_classes(type_) and is_enumeration(owner) and is_as_named
                else _function(f"show-{owner.name.lower()}", (), type_, self._derived(type_))
            )
        return self._made[type_], ()

    def _declared(self, entry: str, parameters: tuple[Parameter, ...], type_: Type) -> Function:
        return self._made.setdefault(entry, _function(entry, parameters, type_))

    def _derived(self, type_: Applied) -> tree.Lambda:
        """Builds a `match` whose arms join the constructor's name and its fields."""
        x = Local("x", type_)
        arms = [self._arm(each, each.fields_at(type_)) for each in type_.constructor.variants]
        body = tree.Match(STRING, NOWHERE, _read(x), arms or [self._arm(None, type_.arguments)])
        return tree.Lambda(FUNCTION(type_, STRING), NOWHERE, [x], body)

    def _arm(self, variant: Variant | None, types: tuple[Type, ...]) -> tuple[tree.Pattern, Expression]:
        names = (variant and variant.field_names) or ["part"] * len(types)
        fields = [*map(Local, names, types)]
        name = self._spelling(variant) if variant else "tuple"
        shown = [
            each for field in fields for each in (_text(" "), self._call("show", field.type, _read(field)))
        ]
        pieces = [_text(f"({name}"), *shown, _text(")")] if fields else [_text(name)]
        return tree.Destructure(variant, [*fields]), reduce(
            lambda a, b: self._call("concat", CHAR, a, b), pieces
        )

    def _call(self, name: str, instance: Type, *arguments: Expression) -> Expression:
        function = standard(self._lookup, name)
        callee = tree.FunctionReference(function.scheme.type, NOWHERE, function, (instance,))
        return tree.Call(STRING, NOWHERE, callee, list(arguments))


_ANY = Parameter("t")


def _function(
    name: str, parameters: tuple[Parameter, ...], type_: Type, body: tree.Lambda | None = None
) -> Function:
    return Function(name, Scheme(parameters, FUNCTION(type_, STRING)), ("x",), body, in_library=True)


def _text(text: str) -> Expression:
    return tree.Constant(STRING, NOWHERE, text)


def _read(local: Local) -> Expression:
    return tree.LocalReference(local.type, NOWHERE, local)
