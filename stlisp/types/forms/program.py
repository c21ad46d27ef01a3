"""Checks the forms that are about the program: definitions, imports, and those that take a definition's name.

`unit` carries out the top-level ones. Their handlers are reached only when they are out of place.
"""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Form
from stlisp.syntax.macros import Macro
from stlisp.syntax.printer import flat
from stlisp.types.annotations import name_in
from stlisp.types.calls import library_call
from stlisp.types.checker import Checker, special
from stlisp.types.mismatch import Expected
from stlisp.types.terms import INT, STRING
from stlisp.types.tree import Constant, Expression, Function, Variable


def misplaced(form: Form) -> Error:
    return Error.at(Stage.SYNTAX, f"{flat(form.items[0])} can be used only at the top level", form.span)


@special("(define name value)", "(define (name argument ...) body ...)", "(define name docstring value)")
def _define(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Names a value or a function, at the top level or in a body. A docstring may come first."""
    hint = "a definition goes at the top level, or in a body before the expression that gives its value"
    raise Error.at(Stage.SYNTAX, "expected an expression here, but this is a definition", form.span, hint)


@special("(define-type Name Constructor more ...)", "(define-type (Name t ...) (Constructor Type ...) ...)")
def _define_type(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Defines a type by its constructors."""
    raise misplaced(form)


@special("(define-record Name (field Type) ...)", "(define-record Name docstring (field Type) ...)")
def _define_record(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Defines a type with one constructor of the same name, and a function `.field` for each field.

    A generic one is named `(Name t ...)`.
    """
    raise misplaced(form)


@special("(define-macro (name pattern ...) template more ...)")
def _define_macro(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Defines a hygienic macro. In the pattern and the template, `...` repeats the part before it."""
    raise misplaced(form)


@special("(import path)")
def _import(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs another file, once, and brings in its definitions. The path is relative to this file."""
    raise misplaced(form)


@special("(evolve (name (argument Type) ...) -> Type option ...)")
def _evolve(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Learns a function from examples, data or a score, and binds it like `define`."""
    raise misplaced(form)


def _named(checker: Checker, datum: Datum) -> Function | Variable | Macro:
    name = name_in(datum)
    meaning = checker.meaning(name)
    if meaning is None:
        raise checker.undefined(name)
    if not isinstance(meaning, Function | Variable | Macro) or getattr(meaning, "builtin", None):
        raise Error.at(
            Stage.TYPE, f"{name.name} is not a top-level definition that is written in stlisp", name.span
        )
    return meaning


def handle_of(checker: Checker, definitions: Sequence[Function | Variable | Macro], span: Span) -> Expression:
    checker.mentions.append(tuple(definitions))
    return Constant(INT, span, len(checker.mentions) - 1)


def _host_call(
    checker: Checker, name: str, form: Form, expected: Expected, *arguments: Expression
) -> Expression:
    node = library_call(checker, name, form.span, *arguments)
    checker.expect(node.type, expected, form.span)
    return node


@special("(source name)")
def _source(checker: Checker, form: Form, expected: Expected) -> Expression:
    """The text of a definition. For a learned function, it means exactly what was scored."""
    handle = handle_of(checker, [_named(checker, form.items[1])], form.span)
    return _host_call(checker, "%source", form, expected, handle)


@special("(report name)")
def _report(checker: Checker, form: Form, expected: Expected) -> Expression:
    """A record of the search that learned a function."""
    function = _named(checker, form.items[1])
    if not isinstance(function, Function) or not function.learned:
        message = f"{function.name} was not learned by evolve, so it has no report"
        raise Error.at(Stage.TYPE, message, form.items[1].span)
    return _host_call(checker, "%report", form, expected, handle_of(checker, [function], form.span))


@special("(save path name more ...)")
def _save(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Writes a program with these definitions, and all of yours that they need. Void."""
    path = checker.check(form.items[1], Expected(STRING, "the path of save"))
    handle = handle_of(checker, [_named(checker, name) for name in form.items[2:]], form.span)
    return _host_call(checker, "%save", form, expected, path, handle)
