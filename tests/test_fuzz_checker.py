"""Damaged programs get a located error or pass the checker; and what passes is saved as text that passes."""

import random
from pathlib import Path

import pytest

from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.datum import Brackets, Form
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read, read_text
from stlisp.types.special import SPECIAL_FORMS

CORPUS = sorted((Path(__file__).parent / "programs" / "language").glob("*.stl"))
ODDITIES = read_text(
    '() [] ? _ ... -> => :where :examples else . .x a.b A. library. library.if %write 0 -1 1.5 "" #\\a t Int '
    "(List t) (Vector n) (Vector 2) (x Int) ((Num t)) (Tuple) (->) get-var-1 set-var-1 None Some "
    "(evolve (f (x t)) -> t :examples [(1 => 1)] :using (if ?)) " + " ".join(SPECIAL_FORMS)
)
ROUNDS = 25


def damaged(data, chance):
    """The forms with one part replaced, dropped, repeated or wrapped."""
    whole = Form(tuple(data))
    parts = list(within(whole))[1:]
    victim, other = chance.choice(parts), chance.choice(chance.choice([parts, ODDITIES]))
    replacement = chance.choice(
        [[other], [other], [], [victim, victim], [other, victim], [Form((other, victim))]]
    )

    def rebuild(datum):
        if not isinstance(datum, Form | Brackets):
            return datum
        return type(datum)(tuple(new for item in datum.items for new in rebuild_item(item)))

    def rebuild_item(item):
        return replacement if item is victim else [rebuild(item)]

    return rebuild(whole).items


def passes(session, source):
    before = session.environment.snapshot()
    try:
        session.check(source)
    except Error as error:
        assert str(error)
        assert all(found.span.source.text and found.span.text for found in error.diagnostics), source.text
        return False
    saved = "" if "evolve" in source.text else session.environment.program_text()
    session.environment.restore(before)
    session.check(as_source(saved, "saved"))
    session.environment.restore(before)
    return True


def fuzz(path, seeds):
    session, source = Session(), load(path)
    assert passes(session, source)
    data = read(source)
    for seed in seeds:
        chance = random.Random(seed)
        text = "\n".join(map(flat, damaged(damaged(data, chance) if seed % 2 else data, chance)))
        if seed % 5 == 0:
            cut = chance.randrange(len(text))
            text = text[:cut] + chance.choice("()[]\"#\\;.' \n\x00é") + text[cut + chance.randrange(3) :]
        passes(session, as_source(text, f"seed {seed}", path))


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_damaged_programs_get_located_errors(path):
    fuzz(path, range(ROUNDS))
