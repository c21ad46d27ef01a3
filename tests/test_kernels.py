"""How kernels are compiled and cached, whatever the settings of Python and Numba."""

import ast
import errno
import fcntl
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import config
from numba.core.caching import _Cache
from numba.core.compiler import CompileResult, Flags
from numba.core.registry import CPUDispatcher

import stlisp
from stlisp import notices
from stlisp.machine import cache, jit

PACKAGE = Path(stlisp.__file__).parent


@pytest.fixture
def said(monkeypatch):
    heard = []
    monkeypatch.setattr(cache, "_announced", set())
    monkeypatch.setattr(notices, "announce", heard.append)
    return heard


@pytest.fixture
def compile_scaled(tmp_path, monkeypatch, said):
    """Runs a new entry whose helper holds `factor`, and tells whether it had to be compiled."""
    monkeypatch.setenv("STLISP_CACHE", str(tmp_path / "cache"))

    def run(factor):
        scale = jit.kernel(lambda x: x * factor)
        entry = jit.entry("a test")(lambda x: scale(x) + 1)
        return entry(10), bool(entry.stats.cache_misses)

    return run


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_cache_notices_a_change_in_a_helper(compile_scaled, said):
    assert [compile_scaled(factor) for factor in (2, 2, 3)] == [(21, True), (21, False), (31, True)]
    assert said == ["stlisp: compiling a test; this happens only once"]


def test_a_kernel_from_the_cache_can_be_linked_into_another(tmp_path, monkeypatch, said):
    monkeypatch.setenv("STLISP_CACHE", str(tmp_path))
    first, again = (jit.entry("a test")(lambda x: 3 * x) for _ in range(2))
    assert first(1) == again(1) == 3 and not again.stats.cache_misses
    assert jit.entry("a test")(lambda x: again(x) + 1)(10) == 31


def test_a_damaged_kernel_is_compiled_again(compile_scaled, tmp_path):
    compile_scaled(2)
    (stored,) = tmp_path.glob("cache/*.kernel")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [compile_scaled(2), compile_scaled(2)] == [(21, True), (21, False)]


def test_a_cache_that_cannot_be_written_is_explained(compile_scaled, tmp_path, said):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert compile_scaled(2) == (21, True)
    why, what = said
    assert f"cannot write to {tmp_path / 'cache'} (File exists)" in why and "STLISP_CACHE" in why
    assert what == "stlisp: compiling a test"


@pytest.mark.parametrize("reason", [errno.ENOSYS, errno.ENOLCK])
def test_kernels_are_cached_where_files_cannot_be_locked(compile_scaled, monkeypatch, reason):
    def refuse(*_):
        raise OSError(reason, os.strerror(reason))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert [compile_scaled(2), compile_scaled(2)] == [(21, True), (21, False)]


@pytest.mark.parametrize(("setting", "value"), [("OPT", 0), ("LOOP_VECTORIZE", 0), ("SLP_VECTORIZE", 1)])
def test_code_made_under_other_settings_is_kept_apart(compile_scaled, monkeypatch, setting, value):
    compile_scaled(2)
    with monkeypatch.context() as patch:
        patch.setattr(config, setting, type(getattr(config, setting))(value))
        assert compile_scaled(2) == (21, True)
    assert compile_scaled(2) == (21, False)


def test_numbas_settings_for_debugging_reach_only_the_users_functions(tmp_path):
    script = """
import numba, numpy
from stlisp.machine import jit
print(jit.entry("a test", allocating=True)(lambda n: numpy.arange(n).sum())(5))
print(numba.config.DISABLE_JIT)"""
    settings = {f"NUMBA_{name}": "1" for name in [*jit._SETTINGS, "DEBUGINFO"]} | {"NUMBA_OPT": "0"}
    assert python("-c", script, STLISP_CACHE=str(tmp_path), **settings) == "10\n1\n"


@pytest.mark.parametrize(
    "extension",
    [
        jit._LinkOnlyLibrary,
        jit._LinkOnlyCompiler,
        jit.WholeLibrary,
        jit._WholeCompiler,
        jit._Helper,
        jit._Entry,
    ],
)
def test_every_method_of_numbas_that_is_overridden_exists(extension):
    """An override of a hook that has been renamed would never be called, and nothing would say so."""
    methods = {name: item for name, item in vars(extension).items() if inspect.isfunction(item)}
    assert methods
    for name, ours in methods.items():
        theirs = getattr(extension.__base__, name)
        if not name.startswith("__"):
            assert len(inspect.signature(ours).parameters) == len(inspect.signature(theirs).parameters)


def test_every_private_attribute_of_numbas_that_is_used_exists():
    dispatcher = CPUDispatcher(lambda: 0)
    library = dispatcher.targetctx.codegen().create_library("a test")
    used = [
        (dispatcher, "_cache py_func targetoptions overloads"),
        (_Cache, "load_overload save_overload cache_path"),
        (library, "_finalized _final_module has_dynamic_globals enable_object_caching"),
        (library, "_get_module_for_linking"),
        (CompileResult, "_rebuild _reduce entry_point"),
        (dispatcher.targetctx.codegen(), "_tm _customize_tm_options"),
        (Flags, "no_compile"),
        (jit.intrinsic(jit.types.none())(lambda context, builder: None), "_defn"),
        (dispatcher.targetctx, "insert_user_function add_linking_libs call_internal_no_propagate"),
        (dispatcher.targetctx.call_conv, "set_static_user_exc return_status_propagate get_function_type"),
        (config, " ".join([*jit._SETTINGS, *cache._CODE_SETTINGS])),
    ]
    assert [name for owner, names in used for name in names.split() if name not in dir(owner)] == []


@pytest.fixture(scope="module")
def statements():
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
    return [(path, node) for path in trees for node in ast.walk(trees[path]) if isinstance(node, ast.stmt)]


def names_called(node):
    return {ast.unparse(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}


def test_no_assert_does_any_work(statements):
    working = [
        f"{path.name}:{node.lineno}"
        for path, node in statements
        if isinstance(node, ast.Assert)
        if names_called(node) - {"isinstance", "len"}
        or any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))
    ]
    assert working == []


def test_no_kernel_calls_itself(statements):
    """Numba may link such a call by an address that is lost when the code is cached."""
    recursive = [
        f"{path.name}: {node.name}"
        for path, node in statements
        if isinstance(node, ast.FunctionDef)
        if {ast.unparse(each).partition("(")[0] for each in node.decorator_list}
        & {"kernel", "inline", "tuned", "allocating", "entry", "linked"}
        and node.name in names_called(node)
    ]
    assert recursive == []


EXAMPLES = """
import io, runpy, sys
from stlisp.session import Session
from stlisp.syntax.reader import as_source

reference, session = runpy.run_path(sys.argv[1]), Session(output=io.StringIO())
entries = [entry for topic in reference["TOPICS"] for entry in reference["entries"](session, topic)]
sys.stdin = io.StringIO()
right = [session.execute(as_source(entry.example, "test")).show() == entry.result for entry in entries]
print(sys.flags.optimize, len(right) > 200, all(right))
"""


@pytest.mark.slow
def test_every_example_of_the_library_holds_without_asserts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert python("-O", "-c", EXAMPLES, PACKAGE.parent / "docs" / "make_library.py") == "1 True True\n"


def test_help_survives_the_stripping_of_docstrings():
    script = """
from stlisp.machine.primitives import PRIMITIVES
from stlisp.repl import shell
from stlisp.repl.commands import table
from stlisp.types import forms
from stlisp.types.special import SPECIAL_FORMS
for helped in PRIMITIVES, SPECIAL_FORMS, table.COMMANDS:
    print(max(len(each.doc) for each in helped.values()), [each.doc for each in helped.values()])"""
    assert python("-OO", "-c", script) == python("-c", script)
