"""`read-data`. Every session declares it, so it imports the readers only when it is called."""

from collections.abc import Sequence
from pathlib import Path

from stlisp.machine.declaration import host_primitive
from stlisp.machine.host import Site
from stlisp.machine.runtime import Runtime
from stlisp.machine.storage import failure
from stlisp.machine.values import Data
from stlisp.types.terms import Applied


@host_primitive("read-data", "(path String) -> (List t) :where ((Ord t))", effect=True)
def read_data(_runtime: Runtime, site: Site, path: str) -> Sequence[Data]:
    r"""The rows of a CSV or JSON Lines file, as records of the expected type. A bad file raises `Failure`.

    (define-record Pet (legs Int))
    (write-file "p.csv" "legs\n4") (the (List Pet) (read-data "p.csv")) => [(Pet 4)]
    """
    from stlisp.data.rows import read_records
    from stlisp.data.table import DataError

    assert isinstance(site.result_type, Applied)
    try:
        return read_records(Path(path), site.result_type.arguments[0])
    except DataError as error:
        raise failure("; ".join(filter(None, (error.message, error.hint)))) from None
