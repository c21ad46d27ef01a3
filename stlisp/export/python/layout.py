"""Lays a module out: what the wanted definitions reach, in an order that runs, under their final names."""

import ast
import builtins
from collections import Counter
from functools import cache
from typing import Any

from stlisp.export.python.annotating import without_stars
from stlisp.export.python.helpers import helper, helper_names, helpers
from stlisp.export.python.module import Module, function_stem
from stlisp.export.python.naming import free_name, named
from stlisp.export.python.syntax import (
    changed,
    load,
    mapped,
    names_in,
    names_read,
    renamed,
    stem_of,
)
from stlisp.export.selection import Selection
from stlisp.types.terms import TypeConstructor
from stlisp.types.tree import Function, Variable

_WIDTH = 88
_MODULES = "bisect calendar csv functools io itertools json math operator os re sys time unicodedata"
_FROM = {
    "collections": "Counter defaultdict",
    "collections.abc": "Callable Iterable Iterator Mapping Sequence",
    "contextlib": "contextmanager suppress",
    "dataclasses": "dataclass is_dataclass",
    "datetime": "UTC datetime timedelta",
    "decimal": "Context Decimal",
    "enum": "Enum",
    "functools": "cache",
    "pathlib": "Path",
    "typing": "Any Generic NoReturn Protocol TypeAlias TypeVar cast",
    "numpy.typing": "NDArray",
}
_IMPORTS = {name: f"import {name}" for name in _MODULES.split()} | {"np": "import numpy as np"}
_IMPORTS |= {
    name: f"from {module} import {name}" for module, names in _FROM.items() for name in names.split()
}


def source_of(selection: Selection) -> str:
    """Writes the module, though not in the layout that a formatter would give it."""
    module = Module(selection)
    wanted = [name for each in selection.wanted for name in _names_of(each, module)]
    statements = _reached(wanted, module)
    used = {name for statement in statements.values() for name in names_read(statement)}
    reserved = {name for name in used if name in _IMPORTS or hasattr(builtins, name)}
    names = _top_level_names([*wanted, *statements], reserved, module)
    body = [
        _helper_text(name, *(names[each] for each in helper_names(name)))
        if name in helpers()
        else (_packed if name in module.tables else ast.unparse)(
            _spelled(named(statements[name], names, module.facts))
        )
        for name in _ordered(statements, selection, module)
    ]
    has_classes = any(
        isinstance(each, ast.ClassDef) and name not in helpers() for name, each in statements.items()
    )
    imports = ["from __future__ import annotations"] * has_classes
    imports += [line for name, line in _IMPORTS.items() if name in reserved]
    return "\n".join(['"""Exported from stlisp."""', "", *imports, "", *body, ""])


def _packed(table: Any) -> str:
    """Writes a long list with its lines filled, where Ruff would give each item one or more."""
    if not isinstance(table.value, ast.List):
        return ast.unparse(table)
    lines = [ast.unparse(changed(table, value=load("[")))]
    for row in map(ast.unparse, table.value.elts):
        if not lines[1:] or len(lines[-1] + row) + 2 > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {row},"
    return "\n".join([*lines, "]  # fmt: skip"])


@cache
def _helper_text(name: str, *final_names: str) -> str:
    names = dict(zip(helper_names(name), final_names, strict=True))
    return ast.unparse(_spelled(renamed(helpers()[name], lambda each: names.get(each, each))))


def _names_of(definition: Function | Variable | TypeConstructor, module: Module) -> list[str]:
    if isinstance(definition, Function):
        return [module.function(definition, definition.scheme.parameters)]
    if isinstance(definition, Variable):
        return names_in(module.variable(definition))
    return [module.classes.name(definition)]


def _reached(wanted: list[str], module: Module) -> dict[str, ast.stmt]:
    """Gives the statements that the wanted ones need: the user's types, then helpers as they come."""
    known = {**module.classes.definitions(), **module.variables, **module.functions, **helpers()}
    known |= {name: without_stars(known[name]) for name in module.of_any_number}
    found: dict[str, None] = {}
    pending = wanted[::-1]
    while pending:
        if (name := pending.pop()) in known and name not in found:
            found[name] = None
            pending += names_in(known[name])[::-1]
    is_ranked = helper("sort_key").id in found
    return {name: each if is_ranked else _unranked(each) for name, each in known.items() if name in found}


def _unranked(statement: ast.stmt) -> ast.stmt:
    """Drops a class's `_order`, which only `sort_key` reads."""
    if not isinstance(statement, ast.ClassDef):
        return statement
    return changed(statement, body=[each for each in statement.body if "_order" not in names_in(each)])


def _top_level_names(claimants: list[str], reserved: set[str], module: Module) -> dict[str, str]:
    """The user's definitions choose first. A function's only copy needs no suffix."""
    origins = {name: module.origins.get(name) for name in claimants}
    copies, names, taken = Counter(origins.values()), dict[str, str](), set(reserved)
    for name in sorted(
        origins, key=lambda name: name in helpers() or getattr(origins[name], "in_library", False)
    ):
        origin = origins[name]
        stem = (
            function_stem(origin) if isinstance(origin, Function) and copies[origin] == 1 else stem_of(name)
        )
        names[name] = free_name(f"{stem}_" if stem in reserved else stem, taken)
        taken.add(names[name])
    return names


def _ordered(statements: dict[str, ast.stmt], selection: Selection, module: Module) -> list[str]:
    """Puts types first, then constants, the user's functions, helpers, and the variables that need those."""
    position = {definition: index for index, definition in enumerate(selection.definitions)}
    own = sorted(
        (name for name in statements if module.origins.get(name) in position),
        key=lambda name: position[module.origins[name]],
    )
    borrowed = [name for name in statements if name in module.origins and name not in own]
    functions = {name for name, each in statements.items() if isinstance(each, ast.FunctionDef)}
    variables = [name for name in (*borrowed, *own) if name not in functions and name not in module.tables]
    callers = functions | {helper("Key").id}
    is_late = [not callers.isdisjoint(names_in(statements[name])) for name in variables]
    late = [*is_late, True].index(True)
    copied = [name for name in statements if name in helpers()]
    types = [name for name in statements if name not in module.origins and name not in helpers()]
    return [
        *(name for name in copied if name not in functions),
        *types,
        *variables[:late],
        *(name for name in (*own, *borrowed, *copied) if name in functions),
        *(name for name in borrowed if name in module.tables),
        *variables[late:],
    ]


def _spelled(node: Any) -> Any:
    """Leaves out the brackets that `ast.unparse` adds and a person would not, and names type variables."""
    node = mapped(node, _spelled)
    match node:
        case ast.Assign([ast.Name(id=name)], ast.Call(ast.Name(id="TypeVar"), [_, *others]) as made):
            return changed(node, value=changed(made, args=[ast.Constant(name), *others]))
        case ast.Call(args=[ast.GeneratorExp() as items], keywords=[]):
            return changed(node, args=[_bare(items)])
        case (
            ast.Return(value=ast.Tuple(elts=[_, _, *_]) as parts)
            | ast.Assign(targets=[ast.Tuple()], value=ast.Tuple(elts=[_, _, *_]) as parts)
        ):
            return changed(node, value=_bare(parts))
        case ast.Match(subject=ast.Tuple(elts=[_, _, *_]) as parts):
            return changed(node, subject=_bare(parts), cases=[*map(_bare_case, node.cases)])
        case ast.BoolOp(values=operands):
            return changed(node, values=[*map(_operand, operands)])
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name(id=same)) if name == same:
            return []  # two variables have come to share a name
        case ast.Call(args=[ast.Constant(value=str(text)), *others]) if _is_better_raw(text):
            return changed(node, args=[load(f'r"{text}"'), *others])
    return changed(node, body=[ast.Pass()]) if getattr(node, "body", None) == [] else node


def _is_better_raw(text: str) -> bool:
    return "\\" in text and text.isprintable() and '"' not in text and not text.endswith("\\")


def _operand(node: ast.expr) -> ast.expr:
    """Writes an operand of `and` or `or`, of which `ast.unparse` would bracket the later ones."""
    text = ast.unparse(node)
    return load(f"({text})" if isinstance(node, ast.BoolOp | ast.IfExp | ast.Lambda) else text)


def _bare_case(case: ast.match_case) -> ast.match_case:
    is_tuple = isinstance(case.pattern, ast.MatchSequence)
    return changed(case, pattern=ast.MatchValue(_bare(case.pattern))) if is_tuple else case


def _bare(node: ast.AST) -> ast.expr:
    return load(ast.unparse(node)[1:-1])
