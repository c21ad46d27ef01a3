"""Lets a sketch's holes call the functions that it binds: Koza's automatically defined functions (1994).

A function that is bound before the first hole is known, so a call of it is an ordinary block, which every
search can use. Any other is a bound variable, and `productions` has the calls of those.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from stlisp.syntax.datum import Datum, Form, Symbol, form
from stlisp.syntax.macros import is_word, symbols
from stlisp.types.blocks import Block, call_with_holes, check_block
from stlisp.types.calls import arity_of
from stlisp.types.scope import Scope
from stlisp.types.tree import Local


def with_known_functions(
    scope: Scope, sketch: Block, variables: Sequence[Local]
) -> tuple[Block, list[Block]]:
    """Gives a block for each known function, and the sketch with those out of its holes' variables."""
    [hole] = check_block(scope, _after_opening([sketch.datum], Symbol("?")), variables).holes
    opening = {local.name for local in hole.scope if local not in sketch.ambient}
    known = [
        local
        for local in sketch.holes[0].scope
        if local.name in opening and arity_of(local.type) is not None
        if all(local in each.scope for each in sketch.holes)
    ]
    blocks = []
    for local in known:
        name = Symbol(local.name, sketch.datum.span)
        value, call = (
            _inside(scope, sketch, each, variables)
            for each in (name, call_with_holes(name, arity_of(local.type) or 0))
        )
        blocks.append(replace(call, function=replace(value, is_function_name=True)))
    return _hiding(sketch, known), blocks


def _inside(scope: Scope, sketch: Block, datum: Datum, variables: Sequence[Local]) -> Block:
    """Makes a block that is written as `datum`, and whose code binds again what the sketch opens with."""
    block = check_block(scope, _after_opening([sketch.datum], datum), variables)
    own = [local for hole in block.holes for local in hole.scope if local not in block.ambient]
    return replace(_hiding(block, own), datum=datum)


def _hiding(block: Block, hidden: Sequence[Local]) -> Block:
    for hole in block.holes:
        hole.scope = [local for local in hole.scope if local not in hidden]
    return replace(
        block, bound=tuple(tuple(each for each in seen if each not in hidden) for seen in block.bound)
    )


def _after_opening(body: Sequence[Datum], inner: Datum) -> Datum:
    """Puts `inner` in the scope of the bindings and definitions that a body has before its first hole."""
    if definitions := list(takewhile(_is_known_definition, body)):
        return form("do", *definitions, _after_opening(body[len(definitions) :], inner))
    match body:
        case [Form(items=(head, *rest))] if is_word(head, "do"):
            return _after_opening(rest, inner)
        case [Form(items=(head, Form(items=bindings), *rest))] if is_word(head, "let"):
            known = tuple(takewhile(_is_known, bindings))
            return form("let", Form(known), _after_opening(rest, inner) if known == bindings else inner)
    return inner


def _is_known(datum: Datum) -> bool:
    return all(symbol.name != "?" for symbol in symbols(datum))


def _is_known_definition(datum: Datum) -> bool:
    return (
        isinstance(datum, Form)
        and any(is_word(each, "define") for each in datum.items[:1])
        and _is_known(datum)
    )
