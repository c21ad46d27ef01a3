"""Reads and writes a checkpoint: a zip archive of `search.json` and a strategy's arrays as `.npy` files.

It holds only data, every member has a checksum, and nothing is compressed, so reading takes no more than the
file's size. Every later release must read version 1. To that end `search.json` says all that a user cares
about by itself, and `state`, which belongs to one build, is only ever a way to go on more exactly.
"""

import io
import json
import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Error, Span, Stage
from stlisp.files import reason, write_atomically
from stlisp.limits import LARGEST_INT
from stlisp.search.strategy import Arrays

FORMAT = "stlisp checkpoint"
VERSION = 1

_MANIFEST = "search.json"
_ARRAY = ".npy"

T = TypeVar("T")


class Effort(NamedTuple):
    """Measures work that was spent, or that is allowed: then 0 is no limit."""

    evaluations: int
    generations: int
    seconds: float


class StoredProgram(NamedTuple):
    body: str
    stage: str
    score: float | None  # None if it is not finite


class Standing(NamedTuple):
    effort: Effort
    programs: list[StoredProgram]  # the best first


class Snapshot(NamedTuple):
    """Holds a search at a moment between two steps of its strategy."""

    fit: str  # a digest of all that the arrays depend on, besides the specification
    start: list[str]  # the bodies that were added to `:start`
    standing: Standing
    arrays: Arrays


@dataclass(frozen=True)
class Saved:
    specification: dict[str, str]
    standing: Standing
    finished_within: Effort | None  # the budget that ended it, or no limits if it ended by itself
    state: Snapshot | None


def write(path: Path, saved: Saved, wanted_at: Span) -> None:
    state, budget = saved.state, saved.finished_within
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "specification": saved.specification,
        **_standing_data(saved.standing),
        "finished within": budget and budget._asdict(),
        "state": state and _state_data(state),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        for name, array in state.arrays.items() if state else ():
            with archive.open(name + _ARRAY, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(path, content.getvalue(), wanted_at)


def _state_data(state: Snapshot) -> dict[str, object]:
    """The arrays are listed because no checksum covers an archive's own list of its members."""
    own = {"fit": state.fit, "start": state.start, "arrays": list(state.arrays)}
    return {**own, **_standing_data(state.standing)}


def _standing_data(standing: Standing) -> dict[str, object]:
    return {"effort": standing.effort._asdict(), "programs": [each._asdict() for each in standing.programs]}


class _NewerError(Exception):
    pass


def read(path: Path, wanted_at: Span) -> Saved | None:
    """Reads a checkpoint. Returns None if there is no such file yet."""
    hint = "it is left as it is; remove it, or name another file, to start again"
    try:
        if not path.exists():
            return None
        content = path.read_bytes() if path.is_file() else b""
    except (OSError, ValueError) as error:
        raise Error.at(Stage.RUN, f"cannot read {path}: {reason(error)}", wanted_at) from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _saved(archive)
    except _NewerError:
        message, hint = f"{path} is a checkpoint of a newer stlisp", "upgrade stlisp to go on from it"
    except Exception:  # each of the three parsers has many ways to refuse
        message = f"{path} is damaged, or is not a checkpoint"
    raise Error.at(Stage.RUN, message, wanted_at, hint)


def _saved(archive: zipfile.ZipFile) -> Saved:
    members = archive.infolist()
    if any(each.compress_type != zipfile.ZIP_STORED for each in members):
        raise ValueError("compressed")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != FORMAT or _count(manifest["version"]) < 1:
        raise ValueError("another format")
    if manifest["version"] > VERSION:
        raise _NewerError
    specification = {name: _checked(text, str) for name, text in manifest["specification"].items()}
    budget, state = manifest["finished within"], manifest["state"]
    finished_within = None if budget is None else _effort(budget)
    return Saved(specification, _standing(manifest), finished_within, _state(state, archive))


def _state(data: Any, archive: zipfile.ZipFile) -> Snapshot | None:
    if data is None:
        return None
    start = [_checked(body, str) for body in _checked(data["start"], list)]
    arrays = {name: _array(archive.read(name + _ARRAY)) for name in dict.fromkeys(data["arrays"])}
    return Snapshot(_checked(data["fit"], str), start, _standing(data), arrays)


def _array(content: bytes) -> NDArray[Any]:
    """Reads an array, and restores the alignment of records, without which kernels would compile again."""
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names:
        aligned = np.dtype([(name, array.dtype[name]) for name in array.dtype.names], align=True)
        return array.view(aligned) if aligned == array.dtype else array
    return array


def _standing(data: Any) -> Standing:
    return Standing(_effort(data["effort"]), list(map(_program, _checked(data["programs"], list))))


def _program(data: Any) -> StoredProgram:
    score = None if data["score"] is None else _checked(data["score"], float)
    return StoredProgram(_checked(data["body"], str), _checked(data["stage"], str), score)


def _effort(data: Any) -> Effort:
    seconds = float(_checked(data["seconds"], float))
    if not 0 <= seconds < math.inf:
        raise ValueError("not a time")
    return Effort(_count(data["evaluations"]), _count(data["generations"]), seconds)


def _count(value: object) -> int:
    count = _checked(value, int)
    if not 0 <= count <= LARGEST_INT:
        raise ValueError("not a count")
    return count


def _checked(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"not {kind.__name__}")
    return value
