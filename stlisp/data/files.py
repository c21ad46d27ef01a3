"""From a file to its table. chardet finds the encoding."""

import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from stlisp.data.csv_table import csv_table
from stlisp.data.delimiters import delimiter_of
from stlisp.data.json_table import json_table
from stlisp.data.names import field_name
from stlisp.data.table import DataError, Origin, Table
from stlisp.files import reason

_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp932 cp949 gb18030"
_SAMPLE_CHARACTERS = 100_000
_IS_JSON_BY_SUFFIX = {".jsonl": True, ".ndjson": True, ".json": True, ".csv": False, ".tsv": False}
_LOOKS_LIKE_JSON = re.compile(r"\s*(\[\s*)?\{")


def read_table(path: Path, wanted: Iterable[str], needs_more: bool = True) -> Table:
    """`wanted` names columns that the file should have. The caller reads others too if it `needs_more`."""
    try:
        file = _opened(path)
        sample = file.read(_SAMPLE_CHARACTERS)
        if not sample.strip():
            raise DataError(f"{path} is empty")
        file.seek(0)
        if _IS_JSON_BY_SUFFIX.get(path.suffix.lower(), bool(_LOOKS_LIKE_JSON.match(sample))):
            return json_table(Origin(str(path), is_json=True), file.read())
        names = list(map(field_name, wanted))
        sole = names[0] if len(names) == 1 and not needs_more else None
        origin = Origin(str(path), is_json=False, delimiter=delimiter_of(str(path), sample, sole))
        return csv_table(origin, file, names)
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {reason(error)}") from None


def _opened(path: Path) -> TextIO:
    """The file itself is read only once, since it may be a pipe."""
    import chardet

    data = sys.stdin.buffer.read() if sys.stdin and str(path) == "-" else path.read_bytes()
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    if found["encoding"] is None:
        raise DataError(f"{path} is not text", "save it as CSV or JSON Lines, in UTF-8")
    return io.TextIOWrapper(io.BytesIO(data), found["encoding"])
