"""Decides whether running a variable's definition again is sure to give the value that it has now.

This is a conservative effect analysis. If it is in doubt, the value is saved in place of the definition.
"""

from collections.abc import Container

from stlisp.compiler.analysis import assigned, captured
from stlisp.types import tree
from stlisp.types.needs import PYTHON_PREFIX
from stlisp.types.open_types import holds_function
from stlisp.types.references import linked, named_in
from stlisp.types.terms import ARRAY, holds
from stlisp.types.tree import Expression, Function, Variable


def is_repeatable(variable: Variable, reassigned: Container[Variable]) -> bool:
    """`reassigned` holds the variables that `set!` may have changed."""
    assert variable.initial is not None
    if variable in reassigned:
        return False
    if is_plain(variable):
        return is_pure(variable.initial, reassigned, trusts_variables=False)
    return _only_assembles(variable.initial, reassigned)


def is_plain(variable: Variable) -> bool:
    """Tells whether the variable's value can hold neither an array nor a function."""
    return not holds(variable.type, ARRAY) and not holds_function(variable.type)


def _only_assembles(node: Expression, reassigned: Container[Variable]) -> bool:
    """Naming or making a function does not run it, so `(partial print "a")` has no effect."""
    match node:
        case tree.Lambda() | tree.FunctionReference() | tree.LocalReference():
            return True
        case tree.VariableReference(variable=variable):
            return variable not in reassigned
        case tree.Build(items=parts) | tree.Construct(fields=parts):
            return all(_only_assembles(part, reassigned) for part in parts)
        case tree.Call(function=tree.FunctionReference(function=function)) if _makes_closure(function):
            return all(_only_assembles(argument, reassigned) for argument in node.arguments)
    return is_pure(node, reassigned, trusts_variables=True)


def _makes_closure(function: Function) -> bool:
    code = function.code()
    return code is not None and isinstance(code.body, tree.Lambda) and not _has_mutable_closure(code)


def _has_mutable_closure(code: Expression) -> bool:
    inside = code.body if isinstance(code, tree.Lambda) else code
    return not captured(inside).isdisjoint(assigned(inside))


def is_pure(expression: Expression, reassigned: Container[Variable], trusts_variables: bool) -> bool:
    """With `trusts_variables`, a plain variable counts as a constant, since its own value will be saved."""
    pending, seen = named_in([expression]), set()
    if _has_mutable_closure(expression):
        return False
    while pending:
        if (definition := pending.pop()) in seen:
            continue
        seen.add(definition)
        if isinstance(definition, Function):
            builtin = definition.builtin
            if builtin and (builtin.effect or builtin.name.startswith(PYTHON_PREFIX)):
                return False
            code: Expression | None = definition.code()
        elif definition in reassigned:
            return False
        else:
            code = None if trusts_variables and is_plain(definition) else definition.initial
        if code is not None:
            if _has_mutable_closure(code):
                return False
            pending += [linked(definition, named) for named in named_in([code])]
    return True
