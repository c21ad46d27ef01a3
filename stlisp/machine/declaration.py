"""Declares each primitive once, as a small Python function under its stlisp name and header.

    @primitive("+", "(a t) (b t) -> t :where ((Num t))", hot=True, variadic=True)
    def add(a: int, b: int) -> int:
        '''The help text.'''

    @add.at("Float")
    def add_floats(a: float, b: float) -> float: ...

Annotations say how words are read: `int` or `Word` as they are, `float`, `bool`. A first parameter of type
`Machine` is optional. A `Shape` or a `Size` is supplied by the compiler, and is not in the header.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from stlisp.docstrings import help_text
from stlisp.machine.jit import inline, kernel
from stlisp.machine.linking import linked
from stlisp.machine.operations import Operation, Role, Shape, Size, parameters_of, value_operation

GENERAL = ""
WORD = "Word"  # any type whose values are integers: `Int`, `Char`, `Bool` and enumerations

_ARGUMENT = re.compile(r"(?:^|\) )\(\S+ (\(List|String)?")  # in a header; the group is empty for a non-list


@dataclass(frozen=True)
class Compiled:
    """Holds a primitive at one type, with the fused forms that the compiler prefers."""

    parameters: dict[str, Any]
    operations: dict[tuple[bool, bool], Operation]  # by (the last argument is a literal, it branches)

    @property
    def plain(self) -> Operation:
        return self.operations[False, False]


@dataclass(frozen=True)
class Hosted:
    """Holds a primitive that Python runs: `function(runtime, site, *arguments)`; see `host.Site`."""

    function: Callable[..., Any]
    raw: bool = False


@dataclass(eq=False)
class Primitive:
    """Describes a primitive, with its version for each type.

    `hot` inlines it into the loop, and one of two integers then also gets the fused forms. `apart` keeps a
    large one out of the loop: it is `linked`, with this as its purpose. An `effect` reaches outside its
    arguments and result: the world, the random state, or a mutable value. The lists in its header reach it as
    slices, unless it takes `ropes`.
    """

    name: str
    header: str
    doc: str
    hot: bool = False
    apart: str = ""
    variadic: bool = False
    effect: bool = False
    ropes: bool = False
    versions: dict[str, Compiled | Hosted] = field(default_factory=dict)

    def at(self, *type_names: str, hot: bool | None = None) -> Callable[[Callable[..., Any]], Any]:
        """Adds the version used when the header's first `Num` or `Ord` variable is such a type, or a WORD.

        The result is the compiled function, which other kernels may call.
        """

        def decorate(function: Callable[..., Any]) -> Any:
            version = _compile(self, function, self.hot if hot is None else hot)
            self.versions.update(dict.fromkeys(type_names, version))
            return version.plain.function

        return decorate

    def compiled(self, type_name: str = GENERAL) -> Any:
        """Returns one version, as a function that other kernels may call."""
        version = self.versions.get(type_name) or self.versions[GENERAL]
        assert isinstance(version, Compiled)
        return version.plain.function


PRIMITIVES: dict[str, Primitive] = {}


def _list_arguments(header: str, function: Callable[..., Any]) -> tuple[int, ...]:
    kinds = parameters_of(function).values()
    written = [index for index, kind in enumerate(kinds) if kind not in (Shape, Size)]
    marks = _ARGUMENT.findall(header.partition("->")[0])
    return tuple(index for index, is_list in zip(written, marks, strict=True) if is_list)


def _compile(declared: Primitive, function: Callable[..., Any], hot: bool) -> Compiled:
    plain = value_operation(function, inline if hot else linked(declared.apart) if declared.apart else kernel)
    if not declared.ropes:
        plain = replace(plain, flattened=_list_arguments(declared.header, function))
    operations = {(False, False): plain}
    if (
        hot
        and plain.argument_types == (int, int)
        and Role.LITERAL not in plain.roles
        and not plain.takes_machine
    ):
        operations[True, False] = plain.with_immediate()
    if hot and plain.result_type is bool:
        operations |= {(literal, True): form.as_branch() for (literal, _), form in operations.items()}
    return Compiled(parameters_of(function), operations)


def register(declared: Primitive) -> Primitive:
    if declared.name in PRIMITIVES:
        raise ValueError(f"{declared.name} is declared twice")
    PRIMITIVES[declared.name] = declared
    return declared


def _declare(name: str, header: str, function: Callable[..., Any], **options: Any) -> Primitive:
    return register(Primitive(name, header, help_text(function), **options))


def primitive(name: str, header: str, **options: Any) -> Callable[[Callable[..., Any]], Primitive]:
    def decorate(function: Callable[..., Any]) -> Primitive:
        declared = _declare(name, header, function, **options)
        declared.at(GENERAL)(function)
        return declared

    return decorate


def host_primitive(
    name: str, header: str, raw: bool = False, **options: bool
) -> Callable[[Callable[..., Any]], Primitive]:
    """Declares a primitive that Python runs. A search skips an `effect`, or fails if it needs the result."""

    def decorate(function: Callable[..., Any]) -> Primitive:
        declared = _declare(name, header, function, **options)
        declared.versions[GENERAL] = Hosted(function, raw)
        return declared

    return decorate
