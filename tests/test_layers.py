"""Each part of the package, and of the search, imports only the parts listed before it."""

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
    {"assertions"},
    {"export"},
    {"session"},
]
SEARCH_LAYERS = [
    {"kernels", "problem", "progress", "strategy"},
    {"archive", "saved_state"},
    {"grammar"},
    {"evaluate", "generate", "parallel"},
    {"confidence"},
    {"oracles", "run"},
    {"checkpoints", "enumerate", "predicates"},
    {"topdown"},
    {"classify", "deduce", "gp", "pins", "transform"},
    {"regression"},
    {"portfolio"},
    {"driver"},
]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imported_by(path, modules):
    """Imports inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in names)


@pytest.fixture(scope="module")
def imports():
    """Gives, for each module of the package, the others that it imports."""
    paths = {module_name(path): path for path in PACKAGE.rglob("*.py")}
    return {
        name: (paths.keys() - {name}).intersection(imported_by(path, paths)) for name, path in paths.items()
    }


def parts_of(package, modules):
    """Gives, for each of the modules that are inside the package, the file or folder that holds it."""
    inside = (name for name in modules if name.startswith(f"{package}."))
    return {name: name.removeprefix(f"{package}.").partition(".")[0] for name in inside}


def test_every_layer_exists_and_every_part_of_the_search_has_one(imports):
    assert set().union(*LAYERS) <= set(parts_of("stlisp", imports).values())
    assert set().union(*SEARCH_LAYERS) == set(parts_of("stlisp.search", imports).values())


@pytest.mark.parametrize(("package", "layers"), [("stlisp", LAYERS), ("stlisp.search", SEARCH_LAYERS)])
def test_no_part_imports_a_later_one(imports, package, layers):
    """The parts that no layer names are the interfaces, which come last."""
    heights = {part: height for height, layer in enumerate(layers) for part in layer}
    height = {name: heights.get(part, len(layers)) for name, part in parts_of(package, imports).items()}
    assert not {
        f"{name} imports {other}"
        for name in height
        for other in imports[name]
        if height.get(other, 0) > height[name]
    }


def test_no_imports_go_round_in_a_circle(imports):
    assert "stlisp.search.run" in imports["stlisp.search.driver.search"]
    graphlib.TopologicalSorter(imports).prepare()  # this raises an error that names the circle
