"""Chooses the definitions to export, and gives them to a target as typed trees that stand alone.

They are the program that `save` would write, checked again in an environment of their own. So each has a name
that no other has, a variable's definition gives the value that it has now, and a learned function is an
ordinary one. A target need know nothing of redefinition, imports or searches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stlisp.compiler.compiler import Compiler
from stlisp.compiler.deriving import spelling
from stlisp.diagnostics import Error, Stage
from stlisp.saving.program import present_program
from stlisp.types.environment import Environment
from stlisp.types.hints import suggest
from stlisp.types.namespace import Namespace
from stlisp.types.terms import TypeConstructor, Variant
from stlisp.types.tree import Function, Variable

Exportable = Function | Variable | TypeConstructor


@dataclass(frozen=True)
class Selection:
    """Holds the user's definitions. What they use of the library is found through their trees."""

    wanted: list[Exportable]  # those that were named, or else all the current ones
    definitions: list[Exportable]  # the wanted and all that they reach, in the order of their definition
    is_named: bool  # whether the user named the wanted
    namespace: Namespace
    spelling: Callable[[Variant], str]  # gives a constructor's name as `show` writes it in the session
    mentions: Sequence[Sequence[object]]  # what each handle in the trees stands for
    takes_cells: bool = False  # whether the arguments come from pandas, which has several marks for `None`


def named(environment: Environment, name: str) -> Exportable:
    """Finds the user's function, variable or type of this name."""
    own = {each.name: each for each in _current(environment)}
    if name in own:
        return own[name]
    if environment.describe(name):
        message = f"{name} is not a function, a variable or a type of yours, so it cannot be exported"
        raise Error.at(Stage.USAGE, message)
    raise Error.at(Stage.USAGE, f"{name} is not defined", hint=suggest(name, own))


def select(environment: Environment, compiler: Compiler, asked: Sequence[Exportable]) -> Selection:
    """Selects these definitions, or all current ones if none is asked for, with those that they need."""
    roots = list(dict.fromkeys(asked)) or _current(environment)
    if not roots:
        raise Error.at(Stage.USAGE, "nothing has been defined, so there is nothing to export")
    for root in roots:
        if root.in_library:
            message = f"{root.name} is the library's, so it cannot be exported"
            raise Error.at(Stage.USAGE, message, hint="define a function that calls it")
    program = present_program(environment, compiler, roots)
    if needed := program.needs_from_python():
        message = f"this cannot be exported, because it needs {needed}, which is in Python"
        raise Error.at(Stage.USAGE, message, hint="pickle the function instead")
    alone = Environment(environment.library)
    alone.check_data(program.forms())
    definitions = [each for each in alone.defined if isinstance(each, Exportable)]
    by_name = {(type(each), each.name): each for each in definitions}
    wanted = [by_name[type(root), program.name_of(root)] for root in roots]
    types = [each for each in program.meanings if isinstance(each, TypeConstructor)]
    originals = {by_name[TypeConstructor, program.name_of(each)]: each for each in types}

    def spelled(variant: Variant) -> str:
        return spelling(
            originals.get(variant.owner, variant.owner).variants[variant.tag], environment.namespace
        )

    return Selection(wanted, definitions, bool(asked), alone.namespace, spelled, alone.mentions)


def _current(environment: Environment) -> list[Exportable]:
    return [each for each in environment.namespace.definitions() if isinstance(each, Exportable)]
