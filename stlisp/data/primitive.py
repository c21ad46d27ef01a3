"""Declares `read-data` and `write-data`. Every session needs that, so the rest is imported only on a call."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from stlisp.machine.declaration import host_primitive
from stlisp.machine.host import Site
from stlisp.machine.primitives.world import write_text
from stlisp.machine.runtime import Runtime
from stlisp.machine.storage import failure
from stlisp.machine.values import Data, Value
from stlisp.machine.words import Word
from stlisp.types.terms import Applied


@host_primitive("read-data", "(path String) -> (List t) :where ((Ord t))", effect=True)
def read_data(_runtime: Runtime, site: Site, path: str) -> Sequence[Data]:
    r"""The rows of a CSV, JSON, Excel or Parquet file, as records of the expected type. Options such as
    `:header 2` may follow the path. A bad file raises `Failure`.

    (define-record Pet (legs Int))
    (write-file "p.csv" "legs\n4") (the (List Pet) (read-data "p.csv")) => [(Pet 4)]
    """
    return _read(site, path, {})


@host_primitive(
    "%read-data",
    "(path String) (names (List String)) (values u) -> (List t) :where ((Ord t) (Ord u))",
    effect=True,
)
def read_data_with_options(
    _runtime: Runtime, site: Site, path: str, names: Sequence[str], values: Sequence[Value]
) -> Sequence[Data]:
    """What a call of `read-data` with options becomes. The values are a tuple, with a part for each name."""
    return _read(site, path, dict(zip(names, values, strict=True)))


def _read(site: Site, path: str, options: Mapping[str, Value]) -> Sequence[Data]:
    from stlisp.data.reading import Interface, Reading
    from stlisp.data.rows import read_records
    from stlisp.data.table import DataError

    assert isinstance(site.result_type, Applied)
    try:
        return read_records(Path(path), site.result_type.arguments[0], Reading.of(Interface.LISP, options))
    except DataError as error:
        raise failure(error.with_hint) from None


@host_primitive("write-data", "(path String) (rows (List t)) -> Void :where ((Ord t))", raw=True, effect=True)
def write_data(runtime: Runtime, site: Site, path_word: Word, rows: Word) -> None:
    r"""Replaces a CSV, TSV, JSON or JSONL file with these records, whole or not at all. The path `-` is
    standard output. Raises `Failure` if it cannot.

    (define-record Pet (legs Int)) (write-data "p.csv" [(Pet 4)]) (read-file "p.csv") => "legs\n4\n"
    """
    from stlisp.data.rows import loading
    from stlisp.data.table import DataError
    from stlisp.data.writing import data_text

    path_type, rows_type = site.argument_types
    assert isinstance(rows_type, Applied) and runtime.world is not None
    path = runtime.decode(path_type, path_word)
    try:
        with loading():
            text = data_text(Path(path), rows_type.arguments[0], runtime.decode(rows_type, rows))
    except DataError as error:
        raise failure(error.with_hint) from None
    except RecursionError:
        raise failure(f"cannot write {path}: a value holds itself, or is nested too deeply") from None
    if path == "-":
        (runtime.world.output or sys.stdout).write(text)
    else:
        write_text(path, text)
