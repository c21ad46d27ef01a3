"""The commands that ask about names and types. None of them runs or changes anything."""

import textwrap
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error, Stage
from stlisp.repl.drawing import draw_tree
from stlisp.repl.table import COMMANDS, Takes, command
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read
from stlisp.types.hints import name_hint
from stlisp.types.options import OPTIONS, Option

if TYPE_CHECKING:
    from stlisp.repl.shell import Shell

MOST_FOUND = 30


def _one_datum(shell: "Shell", name: str, argument: str) -> Datum:
    data = read(shell.source(argument))
    if len(data) != 1:
        raise COMMANDS[name].misused()
    return data[0]


@command(":type", "EXPR", Takes.CODE)
def _type(shell: "Shell", argument: str) -> None:
    """Shows the type of an expression without running it"""
    datum = _one_datum(shell, ":type", argument)
    shell.answers.show_typed(flat(datum), shell.session.environment.type_of(datum))


@command(":doc", "NAME", Takes.NAME)
def _doc(shell: "Shell", name: str) -> None:
    """Explains a function, form, type, command or option of evolve"""
    for signature, doc in _explanations(shell, name):
        shell.answers.show_code(signature)
        if doc:
            shell.screen.say(textwrap.indent(doc, "  "))
    if name == "evolve":
        shell.screen.show_table({option_usage(option): option.doc for option in OPTIONS.values()})


def _explanations(shell: "Shell", name: str) -> list[tuple[str, str]]:
    if name in COMMANDS:
        return [(COMMANDS[name].usage, COMMANDS[name].doc)]
    if name in OPTIONS:
        return [(option_usage(OPTIONS[name]), OPTIONS[name].doc)]
    environment = shell.session.environment
    if descriptions := environment.describe(name):
        return [(description.signature, description.doc) for description in descriptions]
    known = [*environment.namespace.names(), *environment.namespace.type_names(), *OPTIONS, *COMMANDS]
    raise Error.at(Stage.USAGE, f"{name} is not defined", hint=name_hint(name, known))


def option_usage(option: Option) -> str:
    return f"{option.name} {' | '.join(option.choices) or option.takes.value}"


@command(":source", "NAME", Takes.NAME)
def _source(shell: "Shell", name: str) -> None:
    """Shows a definition: yours, a learned one or the library's"""
    shell.answers.show_code(shell.session.environment.source_of(name))


@command(":tree", "NAME | EXPR", Takes.CODE)
def _tree(shell: "Shell", argument: str) -> None:
    """Draws the parse tree of a function's body, or of an expression"""
    datum = _one_datum(shell, ":tree", argument)
    if isinstance(datum, Symbol):
        datum = _body(shell.session.environment.source_of(datum.name))
    shell.screen.say(draw_tree(datum, shell.screen.width))


def _body(definition: Datum) -> Datum:
    """What follows a definition's header, annotations and docstring."""
    match definition:
        case Form((Symbol("define"), _, *body)):
            while len(body) > 2 and isinstance(body[0], Symbol) and body[0].name in ("->", ":where"):
                body = body[2:]
            if len(body) > 1 and isinstance(body[0], Literal):
                body = body[1:]
            return body[0] if len(body) == 1 else form("do", *body)
    return definition


@command(":find", "TYPE | WORD", Takes.CODE)
def _find(shell: "Shell", argument: str) -> None:
    """Lists the functions of a type, or those whose name or help has a word"""
    match read(shell.source(argument)):
        case [Symbol(word)] if not word[0].isupper():
            found = _mentioning(shell, word)
        case [Literal(str(words))]:
            found = _mentioning(shell, words)
        case [written]:
            found = _of_type(shell, written)
        case [*arguments, Symbol("->"), result]:
            found = _of_type(shell, form("->", *arguments, result))
        case _:
            raise COMMANDS[":find"].misused()
    for name, shown in found[:MOST_FOUND]:
        shell.answers.show_typed(name, shown)
    if len(found) > MOST_FOUND:
        shell.screen.remark(f"and {', '.join(name for name, _ in found[MOST_FOUND:])}")
    if not found:
        shell.screen.remark("nothing was found")


def _of_type(shell: "Shell", written: Datum) -> list[tuple[str, str]]:
    from stlisp.types.show import show_scheme

    return [(name, show_scheme(scheme)) for name, scheme in shell.session.environment.find(written)]


def _mentioning(shell: "Shell", words: str) -> list[tuple[str, str]]:
    """Those with the words in their name come first."""
    environment, words = shell.session.environment, words.lower()
    described = [each for name in environment.namespace.names() for each in environment.describe(name)]
    found = [each for each in described if words in f"{each.name} {each.doc}".lower()]
    found.sort(key=lambda each: words not in each.name.lower())
    return [(each.name, each.type or each.kind) for each in found]
