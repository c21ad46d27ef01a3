"""Holds what DuckDB and PostgreSQL write differently: literals, variables, failures and definitions."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from textwrap import indent
from typing import Any, NamedTuple

from sqlglot import exp

from stlisp.export.sql import nodes
from stlisp.export.sql.names import HELPER_PREFIX, identifier
from stlisp.export.sql.values import RefusedError, is_enumeration, sql_type
from stlisp.machine.dates import iso_text
from stlisp.machine.tables import is_date
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, OPTION, STRING, VOID, Type, arguments_of, is_a

_WIDTH = 100
_LARGE = range(10**9, 2**31)  # a literal of these sizes has 32 bits, and a sum of two might not
_SHORT_DECIMAL = re.compile(r"\d{1,7}(\.\d{1,8})?")  # DuckDB makes the nearest double of such a decimal
_LAMBDA = re.compile(r"('[^']*')|LAMBDA ([\w, ]+) :")  # as sqlglot spells it, outside any text
_SENTINEL = re.compile("(?<=__SQLGLOT)(?=__LB__)")  # sqlglot would print this word as a line break
_CHAINED: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "-", exp.DPipe: "||"}


@dataclass(frozen=True)
class Routine:
    """Holds an SQL function: one of the user's, or a helper that stands for a function of the library."""

    name: str
    parameters: dict[str, Type]
    result: Type
    body: exp.Expr
    may_fail: bool
    comment: str
    is_helper: bool


class Variable(NamedTuple):
    name: str
    type: Type
    value: exp.Expr


class Dialect(ABC):
    name: str
    title: str
    most_parameters = math.inf
    preamble: dict[str, str]  # definitions, by the name of their function

    def text(self, node: exp.Expr) -> str:
        return node.sql(self.name, copy=False, pretty=True, max_text_width=_WIDTH, normalize_functions=False)

    def _body(self, routine: Routine) -> str:
        """Gives each term of a long sum or text a line, which sqlglot does only for AND and OR."""
        holder = exp.Paren(this=routine.body)
        for node in reversed(list(holder.find_all(*_CHAINED))):
            if not (type(node.parent) in _CHAINED and node.arg_key == "this"):
                terms = self._terms(node)
                is_long = sum(map(len, terms)) > _WIDTH - 30 and len(terms) > 2
                node.replace(exp.Var(this=("\n" if is_long else " ").join(terms)))
        return self.text(holder.this)

    def _terms(self, node: exp.Expr) -> list[str]:
        later = []
        while type(node) in _CHAINED:
            later.append(f"{_CHAINED[type(node)]} {self.text(node.expression)}")
            node = node.this
        return [self.text(node), *reversed(later)]

    def literal(self, type_: Type, value: Any) -> exp.Expr:
        declared = sql_type(type_)
        if type_ in (STRING, CHAR) or is_enumeration(type_):
            return self._text_literal(value.variant.name if is_enumeration(type_) else value)
        if type_ in (BOOL, VOID):
            return exp.Boolean(this=value is not False)
        if type_ == INT:
            number = exp.Literal.number(value)
            return nodes.cast(number, declared) if abs(value) in _LARGE else number
        if type_ == FLOAT:
            return _float_literal(float(value))
        if is_date(type_):
            return nodes.cast(exp.Literal.string(iso_text(value)), declared)
        [inner] = arguments_of(type_)
        if is_a(type_, OPTION):
            return self.literal(inner, *value.fields) if value.fields else nodes.cast(exp.null(), declared)
        array = exp.Array(expressions=[self.literal(inner, item) for item in value])
        return array if value else nodes.cast(array, declared)

    def _text_literal(self, text: str) -> exp.Expr:
        """Writes what cannot be seen by its code, so that no editor or client changes or obeys it."""
        pieces: list[exp.Expr] = []
        for is_printable, run in groupby(text, str.isprintable):
            part = "".join(run)
            pieces += map(self._quoted, _SENTINEL.split(part)) if is_printable else map(self._by_code, part)
        return reduce(lambda a, b: exp.DPipe(this=a, expression=b), pieces or [self._quoted("")])

    def _quoted(self, text: str) -> exp.Expr:
        return exp.Literal.string(text)

    def _by_code(self, char: str) -> exp.Expr:
        return nodes.call("chr", exp.Literal.number(ord(char)))

    def definition(self, routine: Routine) -> str:
        comment = "".join(char if char.isprintable() or char == "\n" else " " for char in routine.comment)
        lines = [f"-- {line}".rstrip() for line in comment.splitlines()]
        declared = [
            self.text(identifier(name, self.name)) + f" {self.text(sql_type(type_))}" * self.is_typed(routine)
            for name, type_ in routine.parameters.items()
        ]
        if len(listed := ", ".join(declared)) > _WIDTH // 2 + 20:
            listed = "\n" + indent(",\n".join(declared), "  ") + "\n"
        signature = f"{self.text(identifier(routine.name, self.name))}({listed})"
        return "\n".join([*lines, self._statement(signature, routine)])

    def is_typed(self, routine: Routine) -> bool:
        return True

    @abstractmethod
    def _statement(self, signature: str, routine: Routine) -> str: ...

    @abstractmethod
    def let(self, variables: Sequence[Variable], body: exp.Expr) -> exp.Expr:
        """Computes each value exactly once, and then the body."""

    @abstractmethod
    def failure(self, message: exp.Expr, type_: Type) -> exp.Expr: ...


def _float_literal(value: float) -> exp.Expr:
    if not math.isfinite(value) or repr(value) == "-0.0":
        word = repr(value).replace("inf", "Infinity").replace("nan", "NaN")
        return nodes.cast(exp.Literal.string(word), sql_type(FLOAT))
    if value == math.pi:
        return nodes.call("pi")
    digits = repr(abs(value)).removesuffix(".0")
    if "e" not in digits and not _SHORT_DECIMAL.fullmatch(digits):
        digits += "e0"
    number = exp.Literal(this=digits, is_string=False)
    node = nodes.cast(exp.Neg(this=number) if value < 0 else number, sql_type(FLOAT))
    node.meta[nodes.FLOAT_LITERAL] = True
    return node


class DuckDb(Dialect):
    name, title = "duckdb", "DuckDB"
    preamble = {}  # noqa: RUF012

    def is_typed(self, routine: Routine) -> bool:
        """A macro with types plans its arguments twice, which is too much where calls are nested."""
        return not routine.is_helper

    def _statement(self, signature: str, routine: Routine) -> str:
        body = _LAMBDA.sub(lambda found: found[1] or f"lambda {found[2]}:", self._body(routine))
        return f"CREATE OR REPLACE MACRO {signature} AS\n{indent(body, '  ')};"

    def let(self, variables: Sequence[Variable], body: exp.Expr) -> exp.Expr:
        """Maps over a list of one item, since DuckDB allows no subquery inside a lambda.

        Several variables are the fields of a struct, which grows by those that need only what it has. Lambdas
        inside each other would read better, but each doubles the time that DuckDB takes to plan a query.
        """
        own, fields = variables[0].name, {each.name for each in variables}
        if len(variables) == 1:
            items: exp.Expr = exp.Array(expressions=[variables[0].value])
        else:
            own, (first, *later) = re.sub("[a-z_0-9]+", "_the", own, count=1), _layers(variables)
            for root in body, *(each.value for each in variables):
                for column in (each for each in root.find_all(exp.Column) if each.name in fields):
                    column.set("table", exp.Identifier(this=own))
            items = exp.Array(expressions=[nodes.call("struct_pack", *first)])
            for layer in later:
                items = _mapped(items, own, nodes.call("struct_insert", nodes.variable(own), *layer))
        return nodes.subscript(_mapped(items, own, body), exp.Literal.number(1))

    def failure(self, message: exp.Expr, type_: Type) -> exp.Expr:
        return nodes.call("error", message)


def _layers(variables: Sequence[Variable]) -> list[list[exp.Expr]]:
    """Groups the variables, as a struct's fields, so that each needs only those of earlier groups."""
    depths: dict[str, int] = {}
    layers: dict[int, list[exp.Expr]] = {}
    for name, _, value in variables:
        depths[name] = 1 + max((depths.get(each.name, 0) for each in value.find_all(exp.Column)), default=0)
        field = exp.PropertyEQ(this=exp.Identifier(this=name), expression=value)
        layers.setdefault(depths[name], []).append(field)
    return list(layers.values())


def _mapped(items: exp.Expr, name: str, body: exp.Expr) -> exp.Expr:
    function = exp.Lambda(this=body, expressions=[exp.Identifier(this=name)], colon=True)
    function.meta[nodes.LET] = True
    return nodes.call("list_transform", items, function)


class Postgres(Dialect):
    name, title = "postgres", "PostgreSQL"
    most_parameters = 100
    preamble = {  # noqa: RUF012
        "stl_fail": "-- Raises an error. It is volatile so that the planner does not call it early.\n"
        "CREATE OR REPLACE FUNCTION stl_fail(message TEXT) RETURNS TEXT\n"
        "LANGUAGE plpgsql VOLATILE PARALLEL SAFE AS $$ BEGIN\n"
        "  RAISE EXCEPTION '%', message USING ERRCODE = 'data_exception';\n"
        "END $$;"
    }

    def _quoted(self, text: str) -> exp.Expr:
        """After `E`, a backslash means the same whatever `standard_conforming_strings` says."""
        if "\\" not in text:
            return super()._quoted(text)
        return exp.Var(this="E" + exp.Literal.string(text.replace("\\", "\\\\")).sql(self.name))

    def _by_code(self, char: str) -> exp.Expr:
        if char == "\0":
            raise RefusedError("PostgreSQL's texts cannot hold the character with the code 0")
        return super()._by_code(char)

    def _statement(self, signature: str, routine: Routine) -> str:
        """A helper is in PL/pgSQL, which keeps its plan. One in SQL would be planned again for each row."""
        for bracket in list(routine.body.find_all(exp.Bracket)):
            array = bracket.this
            if isinstance(array, exp.Anonymous | exp.Array | exp.Bracket) and array.args.get("this") != "":
                nodes.wrap(array)
        body = self._body(routine)
        head = f"CREATE OR REPLACE FUNCTION {signature} RETURNS {self.text(sql_type(routine.result))}"
        traits = f"IMMUTABLE{' STRICT' * is_strict(routine.parameters.values())} PARALLEL SAFE"
        if not routine.is_helper:
            return f"{head}\nLANGUAGE sql {traits}\nRETURN {body};"
        quote = next(tag for size in range(len(body)) if (tag := f"${'_' * size}$") not in body)
        block = f"{quote} BEGIN\n{indent(f'RETURN {body}', '  ')};\nEND {quote}"
        path = " SET search_path FROM CURRENT" * (HELPER_PREFIX in body)  # it slows each call
        return f"{head}\nLANGUAGE plpgsql {traits}{path} AS {block};"

    def let(self, variables: Sequence[Variable], body: exp.Expr) -> exp.Expr:
        """A cast in FROM is a table of one row. Unlike a subquery's column, it is never computed twice."""
        first, *later = (
            exp.Alias(
                this=value if isinstance(value, exp.Cast) else nodes.cast(value, sql_type(type_)),
                alias=exp.Identifier(this=name),
            )
            for name, type_, value in variables
        )
        query = exp.Select(expressions=[body], from_=exp.From(this=first))
        query.set("joins", [exp.Join(this=each, kind="CROSS") for each in later])
        query.meta[nodes.LET] = True
        return exp.Subquery(this=query)

    def failure(self, message: exp.Expr, type_: Type) -> exp.Expr:
        node, declared = nodes.call("stl_fail", message), sql_type(type_)
        return node if declared.is_type("TEXT") else nodes.cast(node, declared)


def is_strict(parameters: Iterable[Type]) -> bool:
    """Tells whether NULL for any argument gives NULL. To an `Option`, it is `None`."""
    return not any(is_a(each, OPTION) for each in parameters)


DIALECTS = {each.name: each for each in (DuckDb(), Postgres())}
