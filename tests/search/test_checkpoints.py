"""`:checkpoint`: what it saves, what it refuses, and the format that every release must read."""

import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from stlisp.diagnostics import NOWHERE, Error
from stlisp.search.checkpoints import file

PROGRAM = """
(define-record Box (width Int))
(define offset 5)
(define-macro (cube x) (* x x x))
(define (wanted x) (+ (cube x) offset (mod (* 7919 x) 13)))
(evolve (f (box Box)) -> Int
  :examples [((Box 0) => 5)]
  :minimize (map (lambda (x) (abs (- (f (Box x)) (wanted x)))) (range 0 8))
  :using (+ * - .width 1 5) :strategy montana :population 50 :seed 3
  :evaluations 2000 :checkpoint "f.checkpoint")
(tuple (source f) (.evaluations (report f)) (.score (report f)))
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "f.checkpoint"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit(path, **changes):
    members = members_of(path)
    rewrite(path, members | {"search.json": json.dumps(json.loads(members["search.json"]) | changes)})


def test_a_finished_search_binds_at_once(lab, path):
    first, content = lab(PROGRAM), path.read_bytes()
    relaid = PROGRAM.replace("\n  ", " ; a comment\n").replace(":evaluations", ":workers 1 :evaluations")
    assert lab(f"(define unrelated 1) {relaid}") == first
    assert lab.notes == ["this search had finished in f.checkpoint"] and path.read_bytes() == content


def test_a_larger_budget_goes_on_as_if_it_had_been_given_at_first(lab, path):
    longer = PROGRAM.replace("2000", "5000")
    straight = lab(longer.replace("f.checkpoint", "other"))
    assert lab(PROGRAM) != straight == lab(longer)
    assert lab.notes[0].startswith("going on from")


def test_a_search_that_fell_short_does_so_again_at_once(lab, path):
    for _ in range(2):
        with pytest.raises(Error, match="in 2,000 evaluations"):
            lab(PROGRAM.replace(":seed 3", ":goal 0"))
    assert lab.notes == ["this search had finished in f.checkpoint"]


def test_more_is_saved_too(lab, path):
    lab(PROGRAM)
    lab(PROGRAM)
    report = lab.session.last_search.more(0.05, lab).report
    assert lab(PROGRAM)[1:] == (report.evaluations, report.score)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("=> 5", "=> 6", ":examples"),
        ("(range 0 8)", "(range 0 9)", ":minimize"),
        ("1 5)", "2 5)", ":using"),
        (":seed 3", ":seed 4", ":seed"),
        (":seed 3", ":seed 3 :max-depth 9", ":max-depth"),
        ("(box Box)", "(b Box)", "the signature"),
        ("7919", "7920", "the definition of wanted"),
        ("(define offset 5)", "(define offset 5) (set! offset 6)", "the definition of offset"),
        ("(* x x x)", "(* x x)", "the definition of cube"),
        ("(width Int))", '"Changed." (width Int))', "the definition of Box"),
    ],
)
def test_a_changed_specification_is_an_error(lab, path, old, new, part):
    lab(PROGRAM)
    content = path.read_bytes()
    with pytest.raises(Error, match=f"another specification, which differs in {part}\n"):
        lab(PROGRAM.replace(old, new))
    assert path.read_bytes() == content


def test_a_data_file_counts_by_its_rows(lab, path):
    program = """(evolve (f (x Int)) -> Int :data "rows.csv" :using (+) :strategy montana :evaluations 50
                   :checkpoint "f.checkpoint")"""
    for text in "x,y\n1,2\n2,4\n", "y;x\r\n4;2\r\n2;1\r\n":
        Path("rows.csv").write_text(text)
        lab(program)
    Path("rows.csv").write_text("x,y\n1,2\n2,5\n")
    with pytest.raises(Error, match="differs in :data"):
        lab(program)


@pytest.mark.parametrize("content", [b"", b"my notes\n", b"PK\x05\x06" + bytes(18)])
def test_another_file_is_left_alone(lab, path, content):
    path.write_bytes(content)
    with pytest.raises(
        Error, match=r"test\.stl:10:33: error: f\.checkpoint is damaged, or is not a checkpoint"
    ):
        lab(PROGRAM)
    assert path.read_bytes() == content


def test_a_place_that_cannot_be_written(lab, path):
    with pytest.raises(Error, match="cannot write missing/f"):
        lab(PROGRAM.replace("f.checkpoint", "missing/f").replace("2000", "1000000000"))


def test_a_disk_that_fills_up_does_not_end_the_search(lab, path, monkeypatch):
    def write_once(*arguments):
        write(*arguments)
        monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left")))

    write = file.write
    monkeypatch.setattr(file, "write", write_once)
    assert lab(PROGRAM)[1] == 2000
    assert lab.notes == ["the checkpoint is falling behind: cannot write f.checkpoint: no space left"]


def test_a_newer_format(lab, path):
    lab(PROGRAM)
    edit(path, version=2, programs=None)
    with pytest.raises(Error, match="a newer stlisp"):
        lab(PROGRAM)


def test_programs_that_no_longer_check_or_that_touch_files_are_passed_over(lab, path):
    lab(PROGRAM)
    bodies = ["(gone box)", '(do (write-file "x" "") 5)', "5) (6", "(+ 5 (.width box))"]
    edit(path, state=None, programs=[{"body": body, "stage": "montana", "score": None} for body in bodies])
    assert lab(PROGRAM)[0].endswith("(+ 5 (.width box)))")


def test_a_lost_array_is_damage(lab, path):
    lab(PROGRAM)
    rewrite(path, {name: content for name, content in members_of(path).items() if name != "pool.npy"})
    with pytest.raises(Error, match="damaged"):
        lab(PROGRAM)


def test_arrays_are_never_unpickled(lab, path):
    lab(PROGRAM)
    np.save(pickled := io.BytesIO(), np.array([print], object))
    rewrite(path, members_of(path) | {"pool.npy": pickled.getvalue()})
    with pytest.raises(Error, match="damaged"):
        lab(PROGRAM)


def test_damage_to_any_byte_is_refused_or_harmless(lab, path):
    lab(PROGRAM)
    content, whole, chance = path.read_bytes(), file.read(path, NOWHERE), random.Random(0)
    for place in [*chance.sample(range(len(content)), 60), *range(len(content) - 600, len(content), 7)]:
        flipped = content[:place] + bytes([content[place] ^ 1 << chance.randrange(8)]) + content[place + 1 :]
        for damaged in flipped, content[:place]:
            path.write_bytes(damaged)
            try:
                assert repr(file.read(path, NOWHERE)) == repr(whole)
            except Error as error:
                assert "damaged" in str(error)
