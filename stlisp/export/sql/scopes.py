"""Keeps SQL as strict as the machine: each value is computed once, whether or not it is then needed.

A value that is passed or named gets a variable. When its scope closes, it goes back in the variable's place
if that changes nothing, and is bound by the dialect's `let` if it would.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from stlisp.export.sql import nodes
from stlisp.export.sql.dialects import Dialect, Variable
from stlisp.export.sql.names import distinct, snake_case
from stlisp.export.sql.values import Known, Sql, Value, no_type

CHEAP = "cheap"  # the key of `meta` for a node that may be repeated
_DRAFT = "#"  # between a variable's stem and its number, until it gets its name


class _Binding(NamedTuple):
    name: str
    value: Sql
    is_kept: bool


class Scopes:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._open: list[list[_Binding]] = []
        self._numbers = count()

    def fresh(self, hint: str) -> str:
        stem = snake_case(hint).encode("ascii", "ignore").decode()
        return f"_{stem or 'x'}{_DRAFT}{next(self._numbers)}"

    def sql(self, value: Value) -> Sql:
        if isinstance(value, Known):
            return Sql(value.type, self._dialect.literal(value.type, value.value))
        if not isinstance(value, Sql):
            raise no_type(value.type)
        return value

    def share(self, value: Value, hint: str, is_kept: bool = False) -> Value:
        """Gives what may stand for the value any number of times."""
        if not isinstance(value, Sql) or value.node.meta.get(CHEAP):
            return value
        if isinstance(value.node, exp.Column):
            if is_kept:
                self._keep(value.node.name)
            return value
        self._open[-1].append(_Binding(name := self.fresh(hint), value, is_kept))
        return Sql(value.type, nodes.variable(name))

    def _keep(self, name: str) -> None:
        for bindings in self._open:
            bindings[:] = [each._replace(is_kept=True) if each.name == name else each for each in bindings]

    def within(self, translate: Callable[[], Value]) -> Value:
        """Translates what may not be reached, such as a branch, and keeps its variables inside it."""
        self._open.append([])
        try:
            result = translate()
        finally:
            bindings = self._open.pop()
        if not bindings or (isinstance(result, Known) and not any(each.value.may_fail for each in bindings)):
            return result
        return self._closed(self.sql(result), bindings)

    def _closed(self, result: Sql, bindings: list[_Binding]) -> Sql:
        uses: dict[str, list[exp.Expr]] = defaultdict(list)

        def held(value: Sql) -> exp.Expr:
            """Gives the expression a parent, so that it can be replaced as any part of it can."""
            holder = exp.Paren(this=nodes.unshared(value.node))
            for column in holder.find_all(exp.Column):
                uses[column.name].append(column)
            return holder

        body, may_fail, kept = held(result), result.may_fail, []
        for name, value, is_kept in reversed(bindings):
            if uses[name] or value.may_fail:
                holder, may_fail = held(value), may_fail or value.may_fail
                if not is_kept and len(uses[name]) == 1 and _is_movable(value, uses[name][0]):
                    uses[name][0].replace(holder.this)
                else:
                    kept.append((name, value.type, holder))
        variables = [Variable(name, type_, holder.this.pop()) for name, type_, holder in reversed(kept)]
        node = body.this.pop()
        return Sql(result.type, self._dialect.let(variables, node) if variables else node, may_fail)


def _is_movable(value: Sql, place: exp.Expr) -> bool:
    if not value.may_fail:
        return nodes.runs_at_most_once(place)
    return nodes.runs_exactly_once(place) and not nodes.may_be_decided_early(place, value.node)


def name_variables(body: exp.Expr, taken: set[str]) -> None:
    """Gives the variables that remain their names, and adds those to `taken`."""
    names: dict[str, str] = {}
    for node in body.find_all(exp.Identifier, bfs=False):
        if _DRAFT in node.name:
            if node.name not in names:
                names[node.name] = distinct(node.name.partition(_DRAFT)[0], taken)
                taken.add(names[node.name])
            node.set("this", names[node.name])
