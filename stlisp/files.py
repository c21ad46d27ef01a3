"""Writing a file so that it holds either all of its old content or all of its new."""

import os
import shutil
from pathlib import Path

from stlisp.diagnostics import NOWHERE, Error, Span, Stage


def write_atomically(
    path: Path | str, content: str | bytes, wanted_at: Span = NOWHERE, permissions_of: Path | None = None
) -> None:
    """Writes text as UTF-8, or bytes, through any link. A failure is an `Error` that blames `wanted_at`.

    The file keeps its permissions. A new one takes those of `permissions_of`, so that a copy stays private.
    """
    try:
        data = content.encode("utf-8") if isinstance(content, str) else content
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a device or a pipe must not be replaced by a file
        else:
            _replace(Path(os.path.realpath(path)), data, permissions_of)
    except (OSError, ValueError) as error:
        raise Error.at(Stage.RUN, f"cannot write {path}: {reason(error)}", wanted_at) from None


def _replace(target: Path, data: bytes, permissions_of: Path | None) -> None:
    if target.exists():
        permissions_of = target
        target.open("ab").close()  # renaming alone would overwrite a read-only file
    draft = target.with_name(f".stlisp-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if permissions_of:
                shutil.copymode(permissions_of, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def reason(error: OSError | ValueError) -> str:
    """Why a file could not be used, as the end of a sentence."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return text[:1].lower() + text[1:]
