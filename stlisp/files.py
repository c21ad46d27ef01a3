"""Reads and writes users' files.

A write changes a file's content and nothing else: its links, owner and permissions stay, and a write that
fails leaves the old content. A name for an open stream, such as `/dev/stdout`, adds to that stream.
"""

import codecs
import errno
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, TextIO

import webencodings

from stlisp.diagnostics import NOWHERE, Error, Span, Stage

_MOST_LINKS = 40  # Linux follows no more symbolic links than this
_LONGEST_BYTE_ORDER_MARK = 3
# These mean that a new file cannot take the old one's place or owner, though the old one may be writable.
_IRREPLACEABLE = frozenset([errno.EACCES, errno.EPERM, errno.EBUSY, errno.EINVAL, errno.EROFS])


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("STLISP_CACHE") or platformdirs.user_cache_dir("stlisp"))


def programs_in(root: Path | str) -> Iterator[Path]:
    """Yields the `.stl` files under a folder, except hidden ones.

    A virtual environment is passed over too, since one that holds stlisp holds the library's source.
    """
    for folder, inner, names in os.walk(root):
        inner[:] = [
            name for name in inner if name[0] != "." and not os.path.exists(Path(folder, name, "pyvenv.cfg"))
        ]
        paths = (Path(folder, name) for name in names if name[0] != "." and name.lower().endswith(".stl"))
        yield from filter(os.path.isfile, paths)


def encoding_of(content: bytes, otherwise: str) -> str:
    """Names the encoding that a byte-order mark announces. That codec reads the mark as a character."""
    fallback = webencodings.Encoding(otherwise, codecs.lookup(otherwise))
    name: str = webencodings.decode(content[:_LONGEST_BYTE_ORDER_MARK], fallback, "ignore")[1].codec_info.name
    return name


def decode_text(content: bytes | bytearray, errors: str = "strict", encoding: str = "utf-8") -> str:
    """Decodes the UTF-8 or UTF-16 that a byte-order mark announces, or else `encoding`. It drops the mark."""
    text: str = webencodings.decode(
        content, webencodings.Encoding(encoding, codecs.lookup(encoding)), errors
    )[0]
    return text


def standard_input() -> TextIO:
    """Gives standard input, which is read as UTF-16 if it starts with that byte-order mark."""
    stream = sys.stdin
    with suppress(io.UnsupportedOperation):
        if isinstance(stream, io.TextIOWrapper) and hasattr(stream.buffer, "peek") and not stream.isatty():
            stream.reconfigure(encoding=stream.encoding, errors=stream.errors)  # raises after the first read
            if (encoding := encoding_of(stream.buffer.peek(), "utf-8")) != "utf-8":
                stream.reconfigure(encoding=encoding)
    return stream


def write_atomically(
    path: Path | str, content: str | bytes, wanted_at: Span = NOWHERE, permissions_of: Path | None = None
) -> None:
    """Writes text as UTF-8, or bytes, through any link. A failure is an `Error` that blames `wanted_at`.

    A new file takes the permissions of `permissions_of`, so that a copy of a private file is private.
    """
    try:
        data = content.encode("utf-8") if isinstance(content, str) else content
        if _is_stream(Path(path)):
            append(Path(path), data)
        elif (target := Path(os.path.realpath(path))).exists():
            _update(target, data)
        else:
            _replace(target, data, permissions_of)
    except (OSError, ValueError) as error:
        raise Error.at(Stage.RUN, f"cannot write {path}: {reason(error)}", wanted_at) from None


def append(path: Path, data: bytes) -> None:
    """Adds to the end of a file, or to a stream after what has been printed."""
    descriptor = _descriptor_named(path)
    if descriptor is not None:
        for printed in filter(None, (sys.stdout, sys.stderr)):
            printed.flush()
    with open(path if descriptor is None else descriptor, "ab", closefd=descriptor is None) as file:
        file.write(data)


def stored_content(path: Path, wanted_at: Span = NOWHERE) -> bytes:
    """Gives the bytes that writing to the path would replace. A stream or a new file has none."""
    try:
        return path.read_bytes() if path.exists() and not _is_stream(path) else b""
    except (OSError, ValueError) as error:
        raise Error.at(Stage.RUN, f"cannot write {path}: {reason(error)}", wanted_at) from None


def back_up(path: Path, content: bytes, wanted_at: Span = NOWHERE) -> Path:
    """Gives the first of `FILE.bak`, `FILE.bak1` and so on that holds the content or is free to take it."""
    backups = (Path(f"{path}.bak{number or ''}") for number in count())
    while os.path.lexists(backup := next(backups)):
        with suppress(Error):
            if stored_content(backup) == content:
                return backup
    write_atomically(backup, content, wanted_at, permissions_of=path)
    return backup


def _is_stream(path: Path) -> bool:
    return _descriptor_named(path) is not None or (path.exists() and not path.is_file())


def _descriptor_named(path: Path) -> int | None:
    """Gives the file descriptor that a path such as `/dev/stdout` or `/dev/fd/3` stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name) if os.path.lexists(path) else None
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _update(target: Path, data: bytes) -> None:
    """Replaces the file in one step where that keeps its links and owner, and otherwise writes into it."""
    target.open("ab").close()  # renaming alone would overwrite a read-only file
    if target.stat().st_nlink == 1:
        try:
            _replace(target, data, target)
            return
        except OSError as error:
            if error.errno not in _IRREPLACEABLE:
                raise
    _overwrite(target, data)


def _replace(target: Path, data: bytes, model: Path | None) -> None:
    draft = target.with_name(f".stlisp-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if model == target:
                _copy_owner(target, draft)
            if model:
                shutil.copystat(model, draft)  # this copies access control lists too
                os.utime(draft)
            _write_through(file, data)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_owner(source: Path, target: Path) -> None:
    wanted, present = source.stat(), target.stat()
    if (wanted.st_uid, wanted.st_gid) != (present.st_uid, present.st_gid):
        os.chown(target, wanted.st_uid, wanted.st_gid)


def _overwrite(target: Path, data: bytes) -> None:
    """Writes the part that lengthens the file first, so that a full disk stops it before any loss."""
    size = target.stat().st_size
    try:
        with target.open("ab") as file:
            _write_through(file, data[size:])
    except BaseException:
        os.truncate(target, size)
        raise
    with target.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))


def _write_through(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def reason(error: OSError | ValueError) -> str:
    """Says why a file could not be used, as the end of a sentence."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return text[:1].lower() + text[1:]
