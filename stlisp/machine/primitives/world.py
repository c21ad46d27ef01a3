"""Reaches files, standard input, arguments and the clock. Paths are relative to the working directory."""

import io
import os
import sys
import time
from pathlib import Path

from stlisp.diagnostics import Error
from stlisp.files import append, decode_text, reason, standard_input, write_atomically
from stlisp.limits import LONGEST_LIST
from stlisp.machine.declaration import host_primitive
from stlisp.machine.host import Host, Site
from stlisp.machine.storage import RaisedError, failure

_TOO_LONG = LONGEST_LIST + 1  # reading this much is enough for the machine to refuse the text
_TOO_MANY_BYTES = 4 * (_TOO_LONG + 1)  # a character, or a byte-order mark, has at most four
_BLOCK_BYTES = 1 << 16  # asking for the most at once would reserve that much memory for every file


@host_primitive("args", "-> (List String)", effect=True)
def arguments(runtime: Host, site: Site) -> list[str]:
    """What follows the program's file on the command line.

    (args) => []
    """
    assert runtime.world is not None
    return list(runtime.world.arguments)


@host_primitive("read-file", "(path String) -> String", effect=True)
def read_file(runtime: Host, site: Site, path: str) -> str:
    r"""The text of a UTF-8 or UTF-16 file, with `\n` for every line break. Raises `Failure` if it cannot.

    (do (write-file "note.txt" "hello") (read-file "note.txt")) => "hello"
    """
    content = bytearray()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(_BLOCK_BYTES):
                content += block
                if len(content) >= _TOO_MANY_BYTES:
                    raise RaisedError("Too-Much-Memory")
        return io.IncrementalNewlineDecoder(None, translate=True).decode(decode_text(content), final=True)
    except UnicodeDecodeError as error:
        raise failure(f"cannot read {path}: it is not {error.encoding.upper()} text") from None
    except (OSError, ValueError) as error:
        raise failure(f"cannot read {path}: {reason(error)}") from None


@host_primitive("write-file", "(path String) (text String) -> Void", effect=True)
def write_file(runtime: Host, site: Site, path: str, text: str) -> None:
    """Replaces the file, whole or not at all. Raises `Failure` if it cannot.

    (do (write-file "note.txt" "hello") (file-exists? "note.txt")) => true
    """
    write_text(path, text)


def write_text(path: str, text: str) -> None:
    try:
        write_atomically(path, text)
    except Error as error:
        raise failure(error.diagnostics[0].message) from None


@host_primitive("append-file", "(path String) (text String) -> Void", effect=True)
def append_file(runtime: Host, site: Site, path: str, text: str) -> None:
    """Adds to the end of a file, which it makes if need be. Raises `Failure` if it cannot.

    (do (write-file "log.txt" "a") (append-file "log.txt" "b") (read-file "log.txt")) => "ab"
    """
    try:
        append(Path(path), text.encode("utf-8"))
    except (OSError, ValueError) as error:
        raise failure(f"cannot write {path}: {reason(error)}") from None


@host_primitive("file-exists?", "(path String) -> Bool", effect=True)
def file_exists(runtime: Host, site: Site, path: str) -> bool:
    """Whether there is a file or a directory at the path.

    (file-exists? "no such file") => false
    """
    return os.path.exists(path)


@host_primitive("list-directory", "(path String) -> (List String)", effect=True)
def list_directory(runtime: Host, site: Site, path: str) -> list[str]:
    """The names in a directory, sorted. Raises `Failure` if it cannot be read.

    (do (write-file "note.txt" "") (contains? "note.txt" (list-directory "."))) => true
    """
    try:
        return sorted(entry.name for entry in Path(path).iterdir())
    except (OSError, ValueError) as error:
        raise failure(f"cannot read {path}: {reason(error)}") from None


@host_primitive("%read-input", "(one-line Bool) -> String", effect=True)
def read_input(runtime: Host, site: Site, one_line: bool) -> str:
    assert runtime.world is not None
    (runtime.world.output or sys.stdout).flush()  # a prompt must show before the wait
    try:
        stream = standard_input()
        text = stream.readline(_TOO_LONG) if one_line else stream.read(_TOO_LONG)
    except (OSError, ValueError) as error:
        raise failure(f"cannot read standard input: {reason(error)}") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


@host_primitive("current-seconds", "-> Float", effect=True)
def current_seconds(runtime: Host, site: Site) -> float:
    """The time, in seconds since 1970.

    (> (current-seconds) 0) => true
    """
    return time.time()
