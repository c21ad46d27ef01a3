"""Showing and writing values."""

from typing import TYPE_CHECKING

from stlisp.machine.declaration import host_primitive, primitive
from stlisp.machine.host import Site
from stlisp.machine.memory import concatenate
from stlisp.machine.state import OUTPUT_SLOT, Machine
from stlisp.machine.words import Word

if TYPE_CHECKING:
    from stlisp.machine.runtime import Runtime


@host_primitive("show", "(x t) -> String :where ((Ord t))", raw=True)
def show(runtime: "Runtime", site: Site, x: Word) -> str:
    """The text that reads back as `x`."""
    return runtime.show(site.argument_types[0], x)


@host_primitive("%text", "(x t) -> String :where ((Ord t))", raw=True)
def text(runtime: "Runtime", site: Site, x: Word) -> str:
    return runtime.show(site.argument_types[0], x)


@text.at("String", hot=True)
def text_of_string(x: Word) -> Word:
    return x


@primitive("%write", "(s String) -> Void", effect=True)
def write(m: Machine, s: Word) -> None:
    """Python writes the text when the loop next comes back to it."""
    if not m.state.muted:
        m.heap[OUTPUT_SLOT] = concatenate(m, m.heap[OUTPUT_SLOT], s)
