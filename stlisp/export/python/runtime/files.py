"""Holds the reading and writing of files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stlisp.export.python.runtime.errors import Failure


@contextmanager
def file_errors(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise Failure(f"cannot {verb} {path}: it is not {error.encoding.upper()} text") from None
    except (OSError, ValueError, LookupError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise Failure(f"cannot {verb} {path}: {cause[:1].lower()}{cause[1:]}") from None


def read_file(path: str) -> str:
    with file_errors("read", path):
        content = Path(path).read_bytes()
        text = content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_file(path: str, text: str, mode: str = "wb") -> None:
    with file_errors("write", path):
        content = text.encode()
        with open(path, mode) as file:
            file.write(content)


def list_directory(path: str) -> list[str]:
    with file_errors("read", path):
        return sorted(os.listdir(path or "."))
