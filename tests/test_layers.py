"""Each part of the package imports only the parts below it."""

import ast
import graphlib
from pathlib import Path

import pytest

import stlisp

PACKAGE = Path(stlisp.__file__).parent
LAYERS = [
    {"background", "docstrings", "limits", "notices", "recursion"},
    {"diagnostics"},
    {"files", "extras"},
    {"syntax"},
    {"types"},
    {"machine"},
    {"compiler"},
    {"data", "saving"},
    {"search"},
    {"session"},
]
HEIGHTS = {part: height for height, layer in enumerate(LAYERS) for part in layer}
INTERFACES = len(LAYERS)  # every other part


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "stlisp" and len(name) > 1)


def test_every_layer_exists():
    assert set(HEIGHTS) <= {path.stem for path in PACKAGE.iterdir()}


def test_no_part_imports_one_above_it():
    upward = {
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
        if HEIGHTS.get(part, INTERFACES)
        > HEIGHTS.get(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), INTERFACES)
    }
    assert not upward


@pytest.mark.parametrize("folder", ["compiler", "progress", "python", "repl", "saving", "syntax"])
def test_no_imports_go_round_in_a_circle(folder):
    """Imports inside functions and under TYPE_CHECKING count too."""
    paths = (PACKAGE / folder).rglob("[!_]*.py")
    modules = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in paths}
    graph = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                graph[name] |= modules.keys() & {
                    node.module,
                    *(f"{node.module}.{each.name}" for each in node.names),
                }
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # this raises an error that names the circle
