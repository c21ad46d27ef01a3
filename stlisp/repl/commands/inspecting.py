"""Declares the commands that ask about names and types. None of them runs or changes anything."""

import textwrap

from stlisp.diagnostics import Error, Stage
from stlisp.repl.commands.table import COMMANDS, ArgumentKind, command
from stlisp.repl.drawing import draw_tree
from stlisp.repl.state import Repl
from stlisp.repl.suggestions import option_usage
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.hints import name_hint
from stlisp.types.options import OPTIONS

MOST_FOUND = 30


def _one_datum(repl: Repl, name: str, argument: str) -> Datum:
    data = read(repl.source(argument))
    if len(data) != 1:
        raise COMMANDS[name].misused()
    return data[0]


@command(":type", "EXPR", ArgumentKind.CODE)
def _type(repl: Repl, argument: str) -> None:
    """Shows the type of an expression without running it"""
    datum = _one_datum(repl, ":type", argument)
    repl.answers.show_typed(flat(datum), repl.session.environment.type_of(datum))


@command(":doc", "NAME", ArgumentKind.NAME)
def _doc(repl: Repl, name: str) -> None:
    """Explains a function, form, type, command or option of evolve"""
    for signature, doc in _explanations(repl, name):
        repl.answers.show_code(signature)
        if doc:
            repl.screen.say(textwrap.indent(doc, "  "))
    if name == "evolve":
        repl.screen.show_table({option_usage(option): option.doc for option in OPTIONS.values()})


def _explanations(repl: Repl, name: str) -> list[tuple[str, str]]:
    if name in COMMANDS:
        return [(COMMANDS[name].usage, COMMANDS[name].doc)]
    if name in OPTIONS:
        return [(option_usage(OPTIONS[name]), OPTIONS[name].doc)]
    environment = repl.session.environment
    if descriptions := environment.describe(name):
        return [(description.signature, description.doc) for description in descriptions]
    known = [*environment.namespace.names(), *environment.namespace.type_names(), *OPTIONS, *COMMANDS]
    raise Error.at(Stage.USAGE, f"{name} is not defined", hint=name_hint(name, known))


@command(":source", "NAME", ArgumentKind.NAME)
def _source(repl: Repl, name: str) -> None:
    """Shows a definition: yours, a learned one or the library's"""
    repl.answers.show_code(repl.session.environment.source_of(name))


@command(":tree", "NAME | EXPR", ArgumentKind.CODE)
def _tree(repl: Repl, argument: str) -> None:
    """Draws the parse tree of a function's body, or of an expression"""
    datum = _one_datum(repl, ":tree", argument)
    if isinstance(datum, Symbol):
        datum = _body(repl.session.environment.source_of(datum.name))
    repl.screen.say(draw_tree(datum, repl.screen.width))


def _body(definition: Datum) -> Datum:
    """Gives what follows a definition's header, annotations and docstring."""
    match definition:
        case Form((Symbol("define"), _, *body)):
            while len(body) > 2 and isinstance(body[0], Symbol) and body[0].name in ("->", ":where"):
                body = body[2:]
            if len(body) > 1 and isinstance(body[0], Literal):
                body = body[1:]
            return body[0] if len(body) == 1 else form("do", *body)
    return definition


@command(":find", "TYPE | WORD", ArgumentKind.CODE)
def _find(repl: Repl, argument: str) -> None:
    """Lists the functions of a type, or those whose name or help has a word"""
    match read(repl.source(argument)):
        case [Symbol(word)] if not word[0].isupper():
            found = _mentioning(repl, word)
        case [Literal(str(words))]:
            found = _mentioning(repl, words)
        case [written]:
            found = _of_type(repl, written)
        case [*arguments, Symbol("->"), result]:
            found = _of_type(repl, form("->", *arguments, result))
        case _:
            raise COMMANDS[":find"].misused()
    for name, shown in found[:MOST_FOUND]:
        repl.answers.show_typed(name, shown)
    if len(found) > MOST_FOUND:
        repl.screen.remark(f"and {', '.join(name for name, _ in found[MOST_FOUND:])}")
    if not found:
        repl.screen.remark("nothing was found")


def _of_type(repl: Repl, written: Datum) -> list[tuple[str, str]]:
    from stlisp.types.show import show_scheme

    return [(name, show_scheme(scheme)) for name, scheme in repl.session.environment.find(written)]


def _mentioning(repl: Repl, words: str) -> list[tuple[str, str]]:
    """Lists the names whose help has the words, starting with those that have them in the name itself."""
    environment, words = repl.session.environment, words.lower()
    described = [each for name in environment.namespace.names() for each in environment.describe(name)]
    found = [each for each in described if words in f"{each.name} {each.doc}".lower()]
    found.sort(key=lambda each: words not in each.name.lower())
    return [(each.name, each.type or each.kind) for each in found]
