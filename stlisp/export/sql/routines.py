"""Decides which functions the database gets, and makes them: the user's, and helpers for the library's."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from sqlglot import exp

from stlisp.export.selection import Selection
from stlisp.export.sql import nodes
from stlisp.export.sql.dialects import Dialect, DuckDb, Routine, Variable, is_strict
from stlisp.export.sql.library import STATIC
from stlisp.export.sql.names import (
    HELPER_PREFIX,
    checksum,
    distinct,
    function_name,
    identifier,
    snake_case,
)
from stlisp.export.sql.scopes import CHEAP, name_variables
from stlisp.export.sql.translator import MOST_CALLS, Translator
from stlisp.export.sql.values import (
    Bindings,
    Known,
    Parts,
    RefusedError,
    Sql,
    Value,
    grounded,
    has_sql_type,
    is_enumeration,
    kind_of,
    no_type,
    part_types,
    parts_of,
)
from stlisp.machine.tables import variants_of
from stlisp.syntax.atoms import literal_text
from stlisp.types import tree
from stlisp.types.terms import (
    CHAR,
    LIST,
    OPTION,
    STRING,
    Applied,
    Type,
    arguments_of,
    is_a,
    parameters_in,
    parts,
)
from stlisp.types.tree import Function

_LONGEST_SLUG = 20
# An expression of these alone is NULL if any argument is.
_NULL_OPERATORS = (exp.Column, exp.Identifier, exp.Literal, exp.Cast, exp.DataType, exp.Neg, exp.DPipe)
_NULL_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)
_NULL_FUNCTIONS = {"pi", "abs", "sqrt", "exp", "ln", "power", "sin", "cos", "tanh"}


class Module(Translator):
    """Holds the functions of one export, each after those that it calls."""

    def __init__(self, selection: Selection, dialect: Dialect) -> None:
        super().__init__(selection, dialect)
        self.routines: dict[str, Routine] = {}
        self._names: dict[tuple[Function, str], str] = {}
        self._helped: dict[str, Function] = {}
        self._variables: set[str] = set()  # a macro's lambda would capture its caller's variable of one name
        self._is_macros = isinstance(dialect, DuckDb)

    def export(self, function: Function) -> list[Routine]:
        """A function that gives several values becomes a function for each."""
        *taken, result = types = arguments_of(grounded(function.scheme.type, {}))
        if function.scheme.parameters:
            raise RefusedError("it is generic, and SQL needs the types of its arguments")
        if unfit := [each for type_ in types for each in _leaves(type_) if not has_sql_type(each)]:
            raise no_type(unfit[0])
        self.calls_left = MOST_CALLS
        return [self._users(function, taken, part) for part in part_types(result) or [""]]

    def as_routine(
        self, function: Function, bindings: Bindings, arguments: Sequence[Value], result: Type
    ) -> Value | None:
        if not has_sql_type(result):
            return None
        if not self.is_users(function):
            return self._helper_call(function, bindings, arguments, result)
        taken = [each.type for each in arguments]
        if function.scheme.parameters or not all(
            has_sql_type(leaf) for each in taken for leaf in _leaves(each)
        ):
            return None
        # A macro repeats the text of an argument wherever it is used.
        named = zip(arguments, function.argument_names, strict=True)
        shared = [
            self.scopes.share(each, name, self._is_macros) for value, name in named for each in _flat(value)
        ]
        return self._called_with(self._users(function, taken, ""), shared)

    def _called_with(self, routine: Routine, arguments: Sequence[Value]) -> Sql:
        given = list(map(self.scopes.sql, arguments))
        name = self.dialect.text(identifier(routine.name, self.dialect.name))
        node = nodes.call(name, *(each.node for each in given))
        node.meta[nodes.ROUTINE], node.meta[nodes.TYPED_CALL] = routine.name, self.dialect.is_typed(routine)
        return Sql(routine.result, node, routine.may_fail or any(each.may_fail for each in given))

    def _parameter(self, name: str, type_: Type, parameters: dict[str, Type]) -> Sql:
        parameters[name := distinct(snake_case(name), parameters)] = type_
        node = exp.Column(this=identifier(name, self.dialect.name))
        node.meta[nodes.PARAMETER] = True
        return Sql(type_, node)

    # The user's functions

    def _users(self, function: Function, taken: Sequence[Type], part: str) -> Routine:
        if (function, part) not in self._names:
            name = function_name(f"{function.name}-{part}" if part else function.name, self.dialect.name)
            self._names[function, part] = distinct(name, set(self._names.values()))
        if (name := self._names[function, part]) not in self.routines:
            parameters: dict[str, Type] = {}
            body = self.scopes.sql(
                self.scopes.within(partial(self._result, function, taken, part, parameters))
            )
            node = self._guarded(body, parameters)
            name_variables(node, self._variables)
            comment = function.doc.partition("\n\n")[0]
            self.routines[name] = Routine(
                name, parameters, body.type, _finished(node), body.may_fail, comment, False
            )
        return self.routines[name]

    def _result(
        self, function: Function, taken: Sequence[Type], part: str, parameters: dict[str, Type]
    ) -> Value:
        has_one_record = sum(part_types(each) is not None for each in taken) == 1
        named = zip(function.argument_names, taken, strict=True)
        arguments = [self._argument(name, type_, parameters, has_one_record) for name, type_ in named]
        if len(parameters) > self.dialect.most_parameters:
            raise RefusedError(f"a function there has at most {self.dialect.most_parameters} arguments")
        result = self.body(function, {}, arguments)
        return parts_of(result)[list(part_types(result.type) or ()).index(part)] if part else result

    def _argument(self, name: str, type_: Type, parameters: dict[str, Type], is_bare: bool = False) -> Value:
        """A record is passed field by field, as a table's columns are."""
        if (types := part_types(type_)) is not None:
            names = [each if is_bare and not each.isdigit() else f"{name}-{each}" for each in types]
            pairs = zip(names, types.values(), strict=True)
            return Parts(type_, [self._argument(*pair, parameters) for pair in pairs])
        column = self._parameter(name, type_, parameters)
        enumerations = [each for each in parts(type_) if is_enumeration(each)]
        return self._categories(column, enumerations[0]) if enumerations else column

    def _categories(self, labels: Sql, enumeration: Type) -> Value:
        """Reads the texts of an enumeration as `read-data` does. It is done at each use, which reads best."""
        assert isinstance(enumeration, Applied)
        names = Known(LIST(STRING), [each.name for each in variants_of(enumeration)])
        is_list = any(is_a(each, LIST) for each in parts(labels.type))
        texts = Sql(LIST(STRING) if is_list else STRING, labels.node)
        reader = "%categories" if is_list else "%category"
        read = self.standard(reader, texts.type, Known(STRING, enumeration.constructor.name), names, texts)
        node = self.scopes.sql(read).node
        node.meta[CHEAP] = True
        return Sql(labels.type, node)

    def _guarded(self, body: Sql, parameters: dict[str, Type]) -> exp.Expr:
        """Gives NULL if an argument that needs a value is NULL, or is a list with a NULL in it."""
        tests: list[exp.Expr] = []
        node = nodes.unshared(body.node)
        is_implied = _passes_nulls_on(node) if self._is_macros else _is_strict_enough(body, parameters)
        used = {each.name for each in node.find_all(exp.Column)} if self._is_macros else parameters
        for name, type_ in parameters.items():
            column = exp.Column(this=identifier(name, self.dialect.name))
            if not is_a(type_, OPTION) and not (is_implied and name in used):
                tests.append(exp.Is(this=column, expression=exp.null()))
            if any(
                is_a(each, LIST) and kind_of(arguments_of(each)[0]) not in ("Char", "Option")
                for each in parts(type_)
            ):
                place = nodes.call("array_position", column, exp.null())
                tests.append(nodes.negated(exp.Is(this=place, expression=exp.null())))
        return (
            nodes.case(reduce(partial(nodes.connected, exp.Or), tests), exp.null(), node) if tests else node
        )

    # Helpers

    def _helper_call(
        self, function: Function, bindings: Bindings, arguments: Sequence[Value], result: Type
    ) -> Value | None:
        if not function.doc or (function.in_library and _is_alias(function)):
            return None
        named = dict(zip(function.argument_names, arguments, strict=True))
        static = {name: value for name, value in named.items() if _is_static(name, value)}
        passed = [value for name, value in named.items() if name not in static]
        if not all(has_sql_type(each.type) for each in passed):
            return None
        if loose := [name for name, value in static.items() if not isinstance(value, Known)]:
            raise RefusedError(f"its {loose[0]} must be a constant")
        constants = [each for each in static.values() if isinstance(each, Known)]
        name = _helper_name(function, bindings, constants)
        owner = self._helped.setdefault(name, function)
        assert owner is function
        if name not in self.routines:
            parameters: dict[str, Type] = {}
            inner = [
                static.get(each) or self._parameter(each, named[each].type, parameters) for each in named
            ]
            body = self.scopes.sql(self.scopes.within(partial(self.body, function, bindings, inner)))
            node = nodes.unshared(body.node)
            node = self._computed_once(node, parameters) if self._is_macros else node
            name_variables(node, set())
            texts = [literal_text(str(each.value)) for each in constants[:1] if each.type == STRING]
            comment = " ".join([function.doc.partition("\n")[0], *(f"It is for {each}." for each in texts)])
            self.routines[name] = Routine(
                name, parameters, result, _finished(node), body.may_fail, comment, True
            )
        return self._called_with(self.routines[name], passed)

    def _computed_once(self, body: exp.Expr, parameters: dict[str, Type]) -> exp.Expr:
        """Binds a macro's arguments, all at once and outside every lambda, so that none is captured."""
        uses = [each for each in body.find_all(exp.Column) if each.meta.pop(nodes.PARAMETER, False)]
        is_plain = all(nodes.runs_exactly_once(each) and not each.find_ancestor(exp.Lambda) for each in uses)
        if is_plain and sorted(each.name for each in uses) == sorted(parameters):
            return body
        names = {name: self.scopes.fresh(name) for name in parameters}
        for each in uses:
            each.set("this", exp.Identifier(this=names[each.name]))
        columns = {name: exp.Column(this=identifier(name, self.dialect.name)) for name in parameters}
        return self.dialect.let(
            [Variable(names[each], parameters[each], columns[each]) for each in names], body
        )


def _leaves(type_: Type, outer: Sequence[Type] = ()) -> Iterator[Type]:
    if (types := part_types(type_)) is None or type_ in outer:
        yield type_
    else:
        for each in types.values():
            yield from _leaves(each, [*outer, type_])


def _flat(value: Value) -> list[Value]:
    if part_types(value.type) is None:
        return [value]
    return [leaf for part in parts_of(value) for leaf in _flat(part)]


def _passes_nulls_on(body: exp.Expr) -> bool:
    return all(
        isinstance(node, (*_NULL_OPERATORS, *_NULL_ARITHMETIC))
        or (isinstance(node, exp.Anonymous) and node.name in _NULL_FUNCTIONS)
        for node in body.walk()
    )


def _is_strict_enough(body: Sql, parameters: dict[str, Type]) -> bool:
    """PostgreSQL inlines a STRICT function that has no branch. One argument may then fail beside a NULL."""
    may_be_inlined = body.node.find(exp.Case, exp.Subquery) is None
    return is_strict(parameters.values()) and not (may_be_inlined and body.may_fail and len(parameters) > 1)


def _finished(body: exp.Expr) -> exp.Expr:
    """Lengths and literals have 32 bits, which their product or their sum may not fit."""
    for node in list(body.find_all(exp.Add, exp.Sub, exp.Mul)):
        is_small = node.meta.get(nodes.WHOLE) and not any(map(_has_64_bits, (node.this, node.expression)))
        if is_small and (isinstance(node, exp.Mul) or _sum_of_literals(node) >= 2**30):
            node.set("this", nodes.cast(node.this.pop(), exp.DataType.build("BIGINT")))
    return nodes.tidied(body)


def _sum_of_literals(node: exp.Expr) -> int:
    return sum(int(each.name) for each in node.find_all(exp.Literal) if each.is_int)


def _has_64_bits(node: exp.Expr) -> bool:
    if isinstance(node, exp.Add | exp.Sub):
        return _has_64_bits(node.this) or _has_64_bits(node.expression)
    return bool(node.meta.get(nodes.PARAMETER)) or isinstance(node, exp.Mul | exp.Cast)


def _is_alias(function: Function) -> bool:
    """Tells whether a function of the library is no more than calls that use each argument once."""
    code = function.code()
    assert code is not None
    inside = list(tree.walk(code.body))
    used = [each.local for each in inside if isinstance(each, tree.LocalReference)]
    return len(used) == len(set(used)) and not any(isinstance(each, tree.If | tree.Match) for each in inside)


def _is_static(name: str, value: Value) -> bool:
    is_setting = isinstance(value.type, Applied) and value.type.constructor.in_library
    return name in STATIC or (is_setting and is_enumeration(value.type))


def _helper_name(function: Function, bindings: Bindings, constants: Sequence[Known]) -> str:
    """The name says all that the body depends on, so the helpers of two exports never clash."""
    types = [grounded(each, bindings) for each in parameters_in(function.scheme.type)]
    words = [snake_case(function.name.removesuffix("/any").replace("?/", "/"))]
    words += [word for each in types for word in _outline(each)]
    for constant in constants:
        if constant.type in (STRING, CHAR):
            text = unicodedata.name(constant.value, "") if constant.type == CHAR else constant.value
            words.append(snake_case(text.encode("ascii", "ignore").decode() + "-")[:_LONGEST_SLUG])
        elif is_enumeration(constant.type):
            words.append(constant.value.variant.name)
    texts = [each.value for each in constants if each.type in (STRING, LIST(STRING))]
    enumerations = [part for each in types for part in parts(each) if is_enumeration(part)]
    texts += [[variant.name for variant in variants_of(each)] for each in enumerations]
    stem = snake_case("-".join(each for each in words if each != "unnamed"))
    return HELPER_PREFIX + (f"{stem[:48]}_{checksum(texts)}" if texts else stem)


def _outline(type_: Type) -> list[str]:
    inner = arguments_of(type_) if kind_of(type_) in ("List", "Option") else ()
    return [kind_of(type_), *(name for each in inner for name in _outline(each))]
