"""Fills in the SQL that a `%sql` holds, with the variables and the functions that are in scope there."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial

from sqlglot import exp, parse_one

from stlisp.export.sql import nodes
from stlisp.export.sql.scopes import Scopes
from stlisp.export.sql.values import Closure, LibraryCall, Sql, Value, sql_type
from stlisp.types.terms import INT, LIST, STRING, Parameter, Type, arguments_of, is_a, resolve
from stlisp.types.tree import Lambda, Local

_MARK = "native_"


@cache
def _parsed(text: str, target: str) -> exp.Expr:
    """Gives a template inside a holder. Its functions in small letters are kept from sqlglot's rewriting."""
    marked = re.sub(r"\b[a-z_][a-z_0-9]*\(", rf"{_MARK}\g<0>", text)
    holder = exp.Paren(this=parse_one(marked, read=target))
    for node in reversed(list(holder.this.walk())):
        if isinstance(node, exp.Anonymous | exp.Identifier):
            node.set("this", node.name.removeprefix(_MARK))
        if isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Anonymous):
            node.replace(nodes.variable(node.name))  # the parser has made a lambda's variable a bare name
        elif isinstance(node, exp.Bracket):
            node.replace(nodes.subscript(node.this, *node.expressions))
        elif isinstance(node, exp.Paren):  # they are put back where the filled template needs them
            node.replace(node.this)
        elif isinstance(node, exp.Array) and node.find(exp.Select):  # sqlglot indents a call better
            node.replace(nodes.call("ARRAY", *node.expressions))
    return holder


class Templates:
    def __init__(self, target: str, scopes: Scopes, call: LibraryCall) -> None:
        self._target, self._scopes, self._call = target, scopes, call

    def filled(self, text: str, written: Type, type_: Type, scope: Mapping[Local, Value]) -> Value:
        """A text whose type is `written` as a generic list is an array of characters inside the template."""
        holder, may_fail = _parsed(text, self._target).copy(), False
        named = {local.name: (local, value) for local, value in scope.items()}
        held = LIST(STRING) if _is_split(written, type_) else type_
        declared = sql_type(held)
        self._name_variables(holder, {name: value for name, (_, value) in named.items()})
        for node in reversed(list(holder.this.walk())):
            if isinstance(node, exp.DataType) and node.sql().upper() == "RESULT":
                node.replace(declared.copy())
            elif isinstance(node, exp.Column | exp.Anonymous) and node.name in named:
                local, value = named[node.name]
                if isinstance(node, exp.Column) != isinstance(value, Closure):
                    filler = self._filler(node, local, value)
                    may_fail |= filler.may_fail
                    node.replace(nodes.unshared(filler.node))
        result = Sql(held, holder.this.pop(), may_fail)
        if isinstance(result.node, exp.Add | exp.Sub | exp.Mul):
            result.node.meta[nodes.WHOLE] = type_ == INT
        return result if held == type_ else self._call("%joined", STRING, result)

    def applied(self, function: Closure, operands: Sequence[exp.Expr]) -> Sql:
        arguments = list(map(Sql, arguments_of(function.type), operands))
        return self._scopes.sql(self._scopes.within(partial(function.apply, arguments)))

    def _filler(self, node: exp.Expr, local: Local, value: Value) -> Sql:
        if isinstance(value, Closure):
            return self.applied(value, [each.pop() for each in list(node.expressions)])
        is_split = _is_split(local.type, value.type)
        return self._scopes.sql(self._call("%characters", LIST(STRING), value) if is_split else value)

    def _name_variables(self, template: exp.Expr, scope: Mapping[str, Value]) -> None:
        """A template's own variables start with `_`. One that is passed to a lambda takes that one's name."""
        hints: dict[str, str] = {}
        for call in template.find_all(exp.Anonymous):
            if isinstance(function := scope.get(call.name), Closure) and isinstance(function.code, Lambda):
                pairs = zip(call.expressions, function.code.parameters, strict=True)
                hints |= {operand.name: parameter.name for operand, parameter in pairs}
        own = [each for each in template.find_all(exp.Identifier) if each.name.startswith("_")]
        names = {name: self._scopes.fresh(hints.get(name, name)) for name in {each.name for each in own}}
        for each in own:
            each.set("this", names[each.name])


def _is_split(written: Type, actual: Type) -> bool:
    written = resolve(written)
    return (
        actual == STRING and is_a(written, LIST) and isinstance(resolve(arguments_of(written)[0]), Parameter)
    )
