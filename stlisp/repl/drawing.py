"""Draws a form as its parse tree: from the top down where there is room, and otherwise as an outline."""

from collections.abc import Iterator
from dataclasses import dataclass

from stlisp.syntax.datum import Brackets, Datum, Form, Symbol
from stlisp.syntax.printer import flat

_GAP = 2
_WITH_A_HEADER = ("lambda", "locals")
_MEETS_PARENT = {"─": "┴", "┬": "┼", "┌": "├", "┐": "┤", "│": "│"}


@dataclass
class _Picture:
    lines: list[str]
    width: int
    stem: int  # the column that a branch from above reaches


def draw_tree(datum: Datum, width: int) -> str:
    picture = _picture(datum)
    lines = picture.lines if picture.width <= width else _outline(datum, "", "")
    return "\n".join(line.rstrip() for line in lines)


def _split(datum: Datum) -> tuple[str, tuple[Datum, ...]]:
    """Gives a node's label and its children."""
    match datum:
        case Form((Symbol(name), header, *body)) if name in _WITH_A_HEADER:
            return f"{name} {flat(header)}", tuple(body)
        case Form((Symbol(name), *arguments)) if arguments:
            return name, tuple(arguments)
        case Form(items) if len(items) > 1 or any(isinstance(item, Form) for item in items):
            return "( )", items
        case Brackets(items) if any(isinstance(item, Form) for item in items):
            return "[ ]", items
    return flat(datum), ()


def _picture(datum: Datum) -> _Picture:
    label, children = _split(datum)
    if not children:
        return _Picture([label], len(label), len(label) // 2)
    below, stems = _side_by_side([_picture(child) for child in children])
    stem = (stems[(len(stems) - 1) // 2] + stems[len(stems) // 2]) // 2  # their median
    shift = max(0, len(label) // 2 - stem)
    title = " " * (stem + shift - len(label) // 2) + label
    lines = [title, *(" " * shift + line for line in (_branches(stems, stem), *below))]
    return _Picture(lines, max(map(len, lines)), stem + shift)


def _side_by_side(pictures: list[_Picture]) -> tuple[list[str], list[int]]:
    lines = [""] * max(len(picture.lines) for picture in pictures)
    stems, left = [], 0
    for picture in pictures:
        for row, line in enumerate(picture.lines):
            lines[row] = lines[row].ljust(left) + line
        stems.append(left + picture.stem)
        left += picture.width + _GAP
    return lines, stems


def _branches(stems: list[int], parent: int) -> str:
    cells = [" "] * stems[0] + ["─"] * (stems[-1] - stems[0] + 1)
    for stem in stems:
        cells[stem] = "┬"
    cells[stems[0]], cells[stems[-1]] = "┌┐" if len(stems) > 1 else "││"
    cells[parent] = _MEETS_PARENT[cells[parent]]
    return "".join(cells)


def _outline(datum: Datum, lead: str, margin: str) -> Iterator[str]:
    label, children = _split(datum)
    yield lead + label
    for number, child in enumerate(children, 1):
        branch, trunk = ("└─ ", "   ") if number == len(children) else ("├─ ", "│  ")
        yield from _outline(child, margin + branch, margin + trunk)
