"""Gives a name in a session to a Python value, function or class."""

from collections.abc import Callable, Sized
from contextlib import suppress
from typing import Any

from stlisp.diagnostics import Error
from stlisp.python.calling import checked
from stlisp.python.core import Core
from stlisp.python.declaring import declare
from stlisp.python.errors import wrong_value
from stlisp.python.foreign import ForeignValue
from stlisp.python.functions import Function, definition_in, type_of_function
from stlisp.python.hints import Hints
from stlisp.python.inference import Inference, closed, fresh
from stlisp.python.names import constructor_name, lisp_name, symbol, title_of
from stlisp.python.pickling import pack, unpack
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.open_types import holds_function
from stlisp.types.show import header_data, type_datum
from stlisp.types.special import items_of
from stlisp.types.terms import Kind

LONGEST_LITERAL = 2_000  # characters; a value that is written out can be shown and saved as source


def define(core: Core, name: str, value: object) -> None:
    if isinstance(value, type):
        _define_class(core, name, value)
    elif isinstance(value, Function) and value._definition is not None:
        _define_alias(core, symbol(name), value)
    elif callable(value) and not isinstance(value, Function):
        _define_function(core, symbol(name), value)
    else:
        _define_variable(core, symbol(name), value)


def name_for(core: Core, function: Callable[..., Any]) -> Symbol:
    """Gives a name that means the function in the session, and defines it there if need be."""
    if not isinstance(function, Function):
        name = lisp_name(title_of(function))
        _define_function(core, symbol(name), function)
        return Symbol(name)
    definition = definition_in(core, function)
    if definition is None:
        with function._core.lock:
            packed = pack(function._core, function._defined("can be used only as an argument"))
        definition = unpack(core, packed)
    name = core.environment.namespace.name_for(definition)
    if core.environment.lookup(name) is not definition:
        raise wrong_value(f"this {name} has been redefined since it was looked up", "look it up again")
    return Symbol(name)


def _define_class(core: Core, name: str, cls: type) -> None:
    hints = Hints(core.own_types)
    written = flat(hints.datum(cls, name))
    if written != name:
        raise wrong_value(f"the type of the class {cls.__name__} is named {written}, not {name}")
    declare(core, hints.declarations)


def _define_function(core: Core, name: Symbol, function: Callable[..., Any]) -> None:
    hints = Hints(
        core.own_types, Kind.ORD
    )  # only then is it compiled for each type, which its conversions need
    header = hints.header(name, function)
    declare(core, hints.declarations)
    _forward(core, header, core.register_function(name.name, function, len(items_of(header[0])) - 1))


def _define_alias(core: Core, name: Symbol, function: Function) -> None:
    target = name_for(core, function)
    if target.name != name.name:
        definition = core.environment.function(target.name)
        _forward(core, header_data(name.name, definition.argument_names, definition.scheme.type), target)


def _forward(core: Core, header: list[Datum], target: Symbol) -> None:
    arguments = [items_of(pair)[0] for pair in items_of(header[0])[1:]]
    core.perform("<python>", form("define", *header, form(target, *arguments)))


def _define_variable(core: Core, name: Symbol, value: object) -> None:
    unknown = fresh()
    Inference(core, type_of_function, f"{constructor_name(name.name)}-Row").solve([unknown], [value])
    term = closed(unknown)
    foreign = ForeignValue(
        term, checked(core.marshaller.from_python[term], value, name.name, name.name, unknown)
    )
    is_long = isinstance(value, Sized) and len(value) > LONGEST_LITERAL
    if is_long or holds_function(term) or not _define_as_literal(core, name, foreign):
        core.perform("<python>", form("define", name, core.register_value(name.name, foreign)))


def _define_as_literal(core: Core, name: Symbol, foreign: ForeignValue) -> bool:
    word = core.compiler.runtime.encode(foreign.type, foreign.value)
    text = core.compiler.show(foreign.type, word, LONGEST_LITERAL)
    if not text.endswith("..."):
        with suppress(Error):  # the text does not read back if a name in it has been given another meaning
            literal = form("the", type_datum(foreign.type), *read_text(text, "<python>"))
            core.perform("<python>", form("define", name, literal))
            return True
    return False
