"""Makes the program that stands for some definitions as they are now."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypeAlias

from stlisp.compiler.compiler import Compiler
from stlisp.machine.words import UNSET
from stlisp.saving.closures import is_closed
from stlisp.saving.reification import Place, Reifier
from stlisp.saving.repeatability import is_plain, is_repeatable
from stlisp.types.environment import Environment
from stlisp.types.namespace import Definition
from stlisp.types.program_text import Program
from stlisp.types.tree import Constant, Function, Variable

# Takes a variable's value along beside the program, and gives the name of the function that supplies it.
Carrier: TypeAlias = Callable[[Variable], str]


def present_program(
    environment: Environment,
    compiler: Compiler,
    definitions: Sequence[Definition] | None,
    carrier: Carrier | None = None,
    pinned: Mapping[Function, Function] | None = None,
) -> Program:
    """Gives these definitions, or all current ones, with those that they need.

    A variable keeps its definition if that is sure to give its present value, and otherwise gets that value.
    A `carrier` takes all computed values that are plain data, which then need not be written or read as text.
    """

    def restated(reifier: Reifier, variable: Variable) -> Variable:
        if variable.in_library or variable.initial is None:  # a part that the reifier has named has none
            return variable
        word = compiler.runtime.heap_words[compiler.slot(variable)]
        if word == UNSET or (isinstance(variable.initial, Constant) and variable not in compiler.assigned):
            return variable
        if carrier and is_plain(variable) and is_closed(variable.type):
            return reifier.with_call(variable, carrier(variable))
        return variable if is_repeatable(variable, compiler.assigned) else reifier.with_value(variable, word)

    shared: frozenset[Place] = frozenset()
    while True:
        reifier = Reifier(compiler, environment.namespace, shared)
        program = environment.program(definitions, cache(partial(restated, reifier)), pinned)
        if not reifier.met_again:
            program.put_first(reifier.parts)
            return program
        shared |= reifier.met_again
