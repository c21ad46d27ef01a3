import os
import sys

import pytest

os.environ.setdefault("STLISP_COMPILERS", "1")  # the tests keep the cores busy as it is


@pytest.fixture(scope="session", autouse=True)
def entries_are_called_as_they_are_precompiled():
    """Otherwise a run would stop to compile after `stlisp compile`."""
    yield
    if "stlisp.machine.cache" in sys.modules:
        from stlisp.precompile.parts import declared_parts

        for part in declared_parts().values():
            for called in part.declared._names:
                for pair in zip(
                    getattr(called, "args", called),
                    getattr(part.signature, "args", part.signature),
                    strict=True,
                ):
                    assert_same_type(*pair, part.name)


def assert_same_type(called, expected, place):
    if hasattr(called, "instance_class") and hasattr(expected, "instance_class"):
        owner = called.instance_class
        for field, *pair in zip(called.fields, called.types, expected.types, strict=True):
            assert_same_type(*pair, f"{owner.__module__}.{owner.__name__}.{field}")
    assert called == expected, f"mend the call, the annotation or precompile/arrays.toml, for {place}"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `stlisp` in an empty folder, and gives the status, standard output and standard error."""
    from stlisp import cli

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (cli.run(arguments), *capsys.readouterr())
