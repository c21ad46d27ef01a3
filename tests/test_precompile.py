"""Compiling parts ahead. `conftest.py` checks that every call in the tests has its part's signature."""

import re
from pathlib import Path

import pytest
from filelock import FileLock

import stlisp
from stlisp import cli
from stlisp.machine import compilers, instructions
from stlisp.machine.native import stencils
from stlisp.precompile import parts, sharing

SMALL = "search.classify.beam.overlaps", "machine.primitives.numbers.binomial"


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Gives two parts that are quick to compile, and have an empty cache."""
    monkeypatch.setenv("STLISP_CACHE", str(tmp_path))
    return [parts.Part(parts.all_parts()[name].declared) for name in SMALL]


def test_every_entry_is_a_part_and_has_a_signature():
    package, found = Path(stlisp.__file__).parent, parts.all_parts()
    written = {
        ".".join([*path.relative_to(package).with_suffix("").parts, name])
        for path in package.rglob("*.py")
        for name in re.findall(r"^@(?:entry|linked)\(.*\ndef (\w+)", path.read_text("utf-8"), re.MULTILINE)
    }
    assert len(written) > 30
    assert written | {*sharing.FIRST_SEARCH, *sharing.LONGEST} <= found.keys()
    assert all(part.signature for part in found.values())


def test_a_part_that_another_process_has_begun_is_passed_over(small):
    taken, free = small
    with FileLock(taken.path.with_suffix(".lock")):
        sharing.share(small, 1)
    assert (taken.path.exists(), free.path.exists()) == (False, True)


def test_another_process_compiles_what_goes_with_a_missing_part(small, monkeypatch):
    started, start = [], compilers.start
    monkeypatch.setenv("STLISP_COMPILERS", "2")
    monkeypatch.setattr(compilers, "start", lambda *arguments: started.append(arguments))
    binomial = small[1]
    binomial.compile()
    parts.Part(binomial.declared).compile()
    assert started == [("beside", "binomial coefficients")]
    binomial.path.unlink()
    assert start(*started[0]).result() == 0
    assert binomial.path.exists()


def test_the_command_compiles_every_part_and_mends_a_damaged_one(small, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(sharing, "_longest_first", lambda: small)
    monkeypatch.setattr(stencils, "is_native", lambda operation: operation is instructions.move)
    small[0].path.write_bytes(b"damaged")
    assert cli.run(["compile"]) == 0
    assert capsys.readouterr().out == f"All 2 parts are compiled, in {tmp_path}\n"
    assert all(part.path.stat().st_size > 1000 for part in small)
    assert stencils.cached(instructions.move)


@pytest.mark.parametrize(
    ("variable", "value", "status", "message"),
    [
        ("STLISP_CACHE", f"{__file__}/cache", 1, "cannot write to .*: not a directory"),
        ("STLISP_COMPILERS", "0", 2, "STLISP_COMPILERS must be a whole number from 1 up, but it is 0"),
    ],
)
def test_the_command_refuses_a_bad_setting_before_it_compiles(
    monkeypatch, capsys, variable, value, status, message
):
    monkeypatch.setenv(variable, value)
    assert cli.run(["compile"]) == status
    assert re.search(message, capsys.readouterr().err)
