"""Rewrites a check in a test so that its failure shows values, as pytest rewrites `assert`.

The rewriting follows `and`, `or`, `not`, branches and bindings to the call that decides the result, and keeps
that call's arguments. It waits for the end of the form, when their types are known.
"""

from dataclasses import replace

from stlisp.diagnostics import Span
from stlisp.types.calls import library_call
from stlisp.types.checker import Checker
from stlisp.types.mismatch import Expected
from stlisp.types.open_types import holds_function
from stlisp.types.references import named_by
from stlisp.types.terms import BOOL, INT, LIST, STRING, VOID, Kind, Parameter, Unknown, parts, resolve
from stlisp.types.tree import (
    Build,
    Call,
    Constant,
    Do,
    Expression,
    Function,
    FunctionReference,
    If,
    Let,
    Local,
    LocalReference,
    Match,
    WithDimension,
    WithSteps,
)

FOR_ALL, REFUTE = "%for-all", "%refute"
LONGEST_SHOWN = 1_000_000  # since two values may first differ far in
_CHECK = Expected(BOOL, "a check", hint="compare the value with the one that is wanted, as in (= (f 1) 2)")


def demand(checker: Checker, check: Expression) -> Expression:
    """Makes the `Void` expression that fails if a check is false. One that is `Void` already is just run."""
    demanded = Do(VOID, check.span, [check])

    def rewrite() -> None:
        if resolve(check.type) != VOID:
            checker.expect(check.type, _CHECK, check.span)
            demanded.steps = [_demanded(checker, check, True)]

    checker.last_checks.append(rewrite)
    return demanded


def _demanded(checker: Checker, node: Expression, wanted: bool) -> Expression:
    def again(part: Expression, truth: bool = wanted) -> Expression:
        return _demanded(checker, part, truth)

    span = node.span
    match node:
        case If(test=test, then=rest, otherwise=Constant(value=value)) if value is not wanted:
            return Do(VOID, span, [again(test, True), again(rest)])
        case If(test=test, then=Constant(value=value), otherwise=rest) if value is not wanted:
            return Do(VOID, span, [again(test, False), again(rest)])
        case If():
            return If(VOID, span, node.test, again(node.then), again(node.otherwise))
        case Let() | WithDimension() | WithSteps():
            return replace(node, type=VOID, body=again(node.body))
        case Do(steps=[*first, last]):
            return Do(VOID, span, [*first, again(last)])
        case Match():
            return Match(VOID, span, node.subject, [(pattern, again(body)) for pattern, body in node.arms])
        case Call(arguments=[operand]) if _calls(node, "not"):
            return again(operand, not wanted)
        case Call(arguments=[handle, _, check]) if _calls(node, FOR_ALL) and wanted:
            node = replace(node, arguments=[handle, Constant(BOOL, span, True), check])
        case Call() if _name_of(node.function) and not _calls(node, FOR_ALL):
            return _with_arguments_kept(checker, node, wanted)
    return _unless(checker, node, wanted, [])


def _calls(call: Call, name: str) -> bool:
    callee = named_by(call.function)
    return callee is not None and callee.in_library and callee.name == name


def _name_of(node: Expression) -> str | None:
    named = node.local if isinstance(node, LocalReference) else named_by(node)
    return named.name if named else None


def _with_arguments_kept(checker: Checker, call: Call, wanted: bool) -> Expression:
    span, kept = call.span, [Local("argument", each.type) for each in call.arguments]
    references: list[Expression] = [LocalReference(each.type, span, each) for each in kept]
    texts = [
        _shown(checker, reference) if _can_be_shown(reference) else _text(_name_of(argument), span)
        for argument, reference in zip(call.arguments, references, strict=True)
    ]
    texts.insert(0, _text(_name_of(call.function), span))
    checked = _unless(checker, replace(call, arguments=references), wanted, texts)
    return Let(VOID, span, list(zip(kept, call.arguments, strict=True)), checked)


def _unless(checker: Checker, check: Expression, wanted: bool, texts: list[Expression]) -> Expression:
    span, nothing = check.span, Do(VOID, check.span, [])
    arguments = Build(LIST(STRING), span, texts), Constant(BOOL, span, wanted)
    refutation = library_call(checker, REFUTE, span, *arguments)
    return If(VOID, span, check, *((nothing, refutation) if wanted else (refutation, nothing)))


def _text(name: str | None, span: Span) -> Expression:
    return Constant(STRING, span, name or "...")


def _can_be_shown(node: Expression) -> bool:
    """Code that is shared by all types does not know what it holds."""
    is_open = any(
        isinstance(each, Unknown | Parameter) and each.kind is Kind.ANY for each in parts(node.type)
    )
    return not is_open and not holds_function(node.type)


def _shown(checker: Checker, value: Expression) -> Expression:
    """Calls `%shown` without unifying, which could fix a type or let a dimension escape."""
    shown, span = checker.namespace.library.lookup("%shown"), value.span
    assert isinstance(shown, Function)
    arguments = [value, Constant(INT, span, LONGEST_SHOWN), Constant(STRING, span, "")]
    return Call(STRING, span, FunctionReference(shown.scheme.type, span, shown, (value.type,)), arguments)
