"""Holds `write-data`, which writes the same bytes as `stlisp.data.writing`."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from stlisp.export.python.runtime.errors import Failure
from stlisp.export.python.runtime.files import write_file
from stlisp.export.python.runtime.text import show_float

FORMULA = re.compile(r"(?:' \s*)*+[-=+@]")


def unfit(why: str) -> NoReturn:
    raise Failure(why)


def finite_cell(x: float) -> float:
    return float(x) if math.isfinite(x) else unfit(show_float(x))


def present_cell(cell: object) -> object:
    return unfit("(Some None)") if cell is None else cell


def csv_cell(cell: object) -> str:
    """Guards a text that a spreadsheet would run as a formula."""
    text = "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, str) and FORMULA.match(text.lstrip()) and not re.fullmatch(r"[-+]?[0-9.,]*", text):
        text = "' " + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'["\n\r,;|\t ]', text) else text


def data_text(suffix: str, names: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if suffix not in (".json", ".jsonl", ".ndjson"):
        separator = "\t" if suffix == ".tsv" else ","
        return "".join((separator.join(map(csv_cell, row)) or '""') + "\n" for row in (names, *rows))
    objects = [json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows]
    if suffix == ".json":
        return "[\n" + ",\n".join(objects) + "\n]\n" if rows else "[]\n"
    return "".join(line + "\n" for line in objects)


def write_data(path: str, records: Sequence[object], fields: Mapping[str, Callable[[Any], object]]) -> None:
    """Writes CSV, TSV, JSON or JSONL, as the suffix says. The path - is standard output."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"):
        raise Failure(f"cannot write {path} in that format; end its name in .csv, .tsv, .json or .jsonl")
    rows: list[list[object]] = [[] for _ in records]
    for name, cell_of in fields.items():
        for index, record in enumerate(records):
            try:
                rows[index].append(cell_of(record))
            except Failure as error:
                fault = f"field {name} of record {index + 1} holds {error}, which would not read back"
                raise Failure(f"cannot write {path}: {fault}") from None
    text = data_text(suffix, list(fields), rows)
    if path == "-":
        print(text, end="")
    else:
        write_file(path, text)
