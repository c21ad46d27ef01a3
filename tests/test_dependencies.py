"""Whatever the package imports is declared, with a lower bound that works."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import threadpoolctl

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_DEVELOPERS = {"test", "lint", "benchmark"}
IMPORTERS = {"require", "extras.require", "import_module"}


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def modules_named(node):
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, level=0):
            return [module]
        case ast.Call(func=function, args=[ast.Constant(value=module), *_]):
            return [module] if ast.unparse(function) in IMPORTERS else []
    return []


def test_every_import_is_declared():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / "stlisp").rglob("*.py"))
    imported = {
        module.partition(".")[0]
        for tree in trees
        for node in ast.walk(tree)
        for module in modules_named(node)
    }
    for_users = [each for extra in EXTRAS.keys() - FOR_DEVELOPERS for each in EXTRAS[extra]]
    declared, owners = set(map(name_of, PROJECT["dependencies"] + for_users)), packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"stlisp"}
    assert {module for module in foreign if declared.isdisjoint(map(name_of, owners[module]))} == set()


def test_every_requirement_has_a_lower_bound():
    requirements = PROJECT["dependencies"] + [each for extra in EXTRAS.values() for each in extra]
    assert [each for each in requirements if ">=" not in each and name_of(each) != "stlisp"] == []


def test_threadpoolctl_finds_the_openblas_of_numpy():
    built_with = np.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"]
    found = [pool["internal_api"] for pool in threadpoolctl.threadpool_info()]
    assert "openblas" in found or "openblas" not in built_with
