"""Suggests what an undefined name may mean: the paper's spellings, other Lisps' and near misses."""

import re
from collections.abc import Collection, Iterable

_LONGEST_NAME = 100  # that gets a hint

FOREIGN_NAMES = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "one": "1",
    "nil": "[]",
    "null": "[]",
    "true": "true",
    "false": "false",
    "null?": "empty?",
    "defun": "define",
    "defn": "define",
    "def": "define",
    "defmacro": "define-macro",
    "define-syntax": "define-macro",
    "fn": "lambda",
    "begin": "do",
    "progn": "do",
    "setq": "set!",
    "setf": "set!",
    "let*": "let",
    "letrec": "let",
    "case": "match",
    "display": "write",
    "println": "print",
    "==": "=",
    "eq?": "=",
    "equal?": "=",
    "/=": "!=",
    "%": "mod",
    "modulo": "mod",
    "len": "length",
    "foldl": "fold",
    "mapcar": "map",
    "string-append": "concat",
    "list-ref": "nth",
}
FOREIGN_TYPES = {
    "INTEGER": "Int",
    "INT": "Int",
    "FLOAT": "Float",
    "DOUBLE": "Float",
    "REAL": "Float",
    "BOOLEAN": "Bool",
    "BOOL": "Bool",
    "CHAR": "Char",
    "CHARACTER": "Char",
    "STRING": "String",
    "STR": "String",
    "TEXT": "String",
    "VOID": "Void",
    "UNIT": "Void",
}


def suggest(name: str, candidates: Iterable[str]) -> str:
    """Gives a hint that names the candidates nearest in spelling, or "" if none is near."""
    from difflib import get_close_matches

    if len(name) > _LONGEST_NAME:
        return ""
    by_folded = {candidate.lower(): candidate for candidate in candidates if candidate != name}
    folded = name.lower().replace("_", "-")
    near = [folded] if folded in by_folded else get_close_matches(folded, by_folded, n=2, cutoff=0.7)
    return f"did you mean {' or '.join(by_folded[match] for match in near)}?" if near else ""


def name_hint(name: str, known: Collection[str]) -> str:
    if len(name) > _LONGEST_NAME:
        return ""
    lower = name.lower()
    if variable := re.fullmatch(r"([gs]et)-var(?:iable)?-(\d+)", lower):
        ours = f"{variable[1]}-var-{variable[2]}"
        return "declare it with (locals (TYPE ...) body ...)" if ours == name else f"write {ours}"
    record, dot, field = name.partition(".")
    if dot and record.islower() and record in known:
        return f"a field is a function: write (.{field} {record})"
    sizeless = re.sub(r"(-\d+)+$", "", lower) if name.isupper() else lower
    if sizeless != name and sizeless in known:
        return f"names are case-sensitive: write {sizeless}"
    if lower == "quote":
        return "nothing is quoted in stlisp: write a list as [1 2 3]"
    if lower in FOREIGN_NAMES:
        return f"in stlisp this is written {FOREIGN_NAMES[lower]}"
    return suggest(name, known)


def our_type(name: str) -> str | None:
    """Translates a type that is spelled as in Montana's paper or another language."""
    if len(name) > _LONGEST_NAME:
        return None
    upper = name.upper()
    if upper.startswith("LIST-OF-"):
        item = name[len("LIST-OF-") :]
        return f"(List {our_type(item) or item})"
    if generic := re.fullmatch(r"GEN(TYPE|NUM)(\d*)", upper):
        return ("t" if generic[1] == "TYPE" else "n") + generic[2]
    if re.fullmatch(r"VECTOR-\w+|MATRIX-\w+-\w+", upper):
        shape, *sizes = name.split("-")
        return f"({shape.capitalize()} {' '.join(our_type(size) or size.lower() for size in sizes)})"
    return FOREIGN_TYPES.get(upper)


def type_hint(name: str, known: Iterable[str]) -> str:
    ours = our_type(name)
    return f"in stlisp this is written {ours}" if ours else suggest(name, known)


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
