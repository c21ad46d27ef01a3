"""`read-data`, `write-data` and `for-all` in exported Python, compared with the machine."""

import subprocess
import sys
import types
from pathlib import Path

import pytest

import stlisp

TYPES = r"""
(define-type Kind Dog Guinea-Pig NA Kind-18-25)
(define-type Shape Dot (Polygon Int) (Pair Shape (Option Float)))
(define-record Owner (name String) (since Date))
(define-record Pet (name String) (kind (Option Kind)) (weight-kg (Option Float)) (tame Bool))
(define-record All (n Int) (x Float) (c Char) (note (Option String)) (shape Shape) (owner (Option Owner))
  (tags (Set (List Int))) (counts (Map String Int)) (by-kind (Map Kind (Tuple Bool Char)))
  (place (Matrix 1 2)) (cells (Array Char)))
(define-record Odd (x Float) (y (Option (Option Int))))
(define (rows)
  [(All -7 1e-7 #\= (Some "=A1, \"é\"") (Pair (Polygon 4) None)
        (Some (Owner "Jo" (date "2024-01-31T13:05")))
        (list->set [[2] [1 5]]) (zipmap ["b" "a"] [1 2])
        (zipmap [NA Dog] [(tuple true #\x) (tuple false #\y)])
        (matrix [1 2.5]) (list->array "ab"))
   (All 4611686018427387903 2.0 #\c None Dot None (empty-set) (empty-map) (empty-map)
        (matrix [0 0]) (list->array ""))])
(define (tried f) (try (f) ((Failure why) why)))
(define (copied (path String))
  (tried (lambda ()
           (write-data path (rows))
           (concat (read-file path) (show (the (List All) (read-data path)))))))
(define (odd (x Float)) (tried (lambda () (write-data "-" [(Odd 1 None) (Odd x (Some None))]) "")))
(define (pets (path String)) (show (the (List Pet) (read-data path))))
(define (old-pets (path String))
  (show (the (List Pet) (read-data path :encoding "cp1252" :separator ";" :totals keep))))
(define (holds (limit Int))
  [(for-all ((n Int)) (< n limit))
   (for-all ((n Int)) (!= n 12345))
   (for-all ((b Bool)) (>= (* (if b 2 1) 4611686018427387903 0) 0))
   (for-all ((a Bool)) (or a (for-all ((b Int)) (< (abs b) limit))))
   (for-all ((a Bool))
     (starts-with? "assertion failed: (for-all" (tried (lambda () (assert (for-all ((b Bool)) b)) ""))))
   (for-all ((s (Set Kind))) (<= (set-size s) 4))])
"""
HEADER = "Name,Kind,Weight (kg),tame\n"
TIDY = {
    "a.csv": f'{HEADER}Rex, dog ,31.5,yes\n"Dot, Jr",guinea pig,NA,0\nAl,NA,4,T\nBo,18-25,,n\nCy,?,1e2,y\n\n',
    "b.csv": "\ufeffname;other;kind;weight_kg;tame\r\nRex, Sr;;;2;true\r\n",
    "c.tsv": HEADER.replace(",", "\t"),
    "d.json": '[{"Name": " ", "tame": true, "weight-kg": 3, "kind": "Dog"},'
    '{"Name": "", "tame": false, "kind": null}]',
    "e.txt": '{"name": "A", "tame": 1, "kind": "NA", "weight-kg": "NA"}\n' * 2,
}
UNTIDY = {
    "title": f"Pets\n\n{HEADER}Rex,dog,1,y\n",
    "total": f"{HEADER}A,dog,1,y\nB,dog,2,y\nC,dog,4,y\nTotal,,7,y\n",
    "comment": f"{HEADER}A,dog,1,y\n# B,dog,2,y\n",
    "thousands": f'{HEADER}A,dog,"1,234.5",y\n',
    "short name": '[{"name": "A", "tame": true, "weight-kg (net)": 3}]',
    "no column": "name,tame\nA,y\n",
    "unknown": f"{HEADER}A,ferret,1,y\n",
    "empty": "",
}


@pytest.fixture(scope="module")
def both():
    """Gives the session, and its exported module."""
    session = stlisp.Session()
    session.eval(TYPES)
    module = sys.modules["exported_data"] = types.ModuleType("exported_data")  # dataclasses look for it
    module.__source__ = session._core.export("python")
    exec(module.__source__, vars(module))
    yield session, module
    del sys.modules["exported_data"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", ["a.csv", "a.tsv", "a.json", "a.jsonl", "a.xlsx", "absent/a.csv"])
def test_records_are_written_and_read_back_as_on_the_machine(both, path):
    session, module = both
    assert module.copied(path) == session["copied"](path)
    assert ("(Pair (Polygon 4) None)" in module.copied(path)) == (path not in ("a.xlsx", "absent/a.csv"))


@pytest.mark.parametrize(("x", "held"), [(float("inf"), "+inf.0"), (1.0, "(Some None)")])
def test_what_would_not_read_back_is_not_written(both, x, held):
    session, module = both
    assert module.odd(x) == session["odd"](x)
    assert f"record 2 holds {held}" in module.odd(x)


@pytest.mark.parametrize("name", TIDY)
def test_a_tidy_file_gives_the_same_rows(both, name):
    session, module = both
    Path(name).write_bytes(TIDY[name].encode())
    assert module.pets(name) == session["pets"](name)


def test_the_options_of_a_tidy_file_are_kept(both):
    session, module = both
    Path("a.csv").write_text(HEADER.replace(",", ";") + "Zoë;;1;y\nB;;2;y\nTotal;;3;y\n", encoding="cp1252")
    assert module.old_pets("a.csv") == session["old-pets"]("a.csv")
    assert "Zoë" in module.old_pets("a.csv")


@pytest.mark.parametrize("name", UNTIDY)
def test_an_untidy_file_fails_and_is_not_misread(both, name):
    Path(name).write_text(UNTIDY[name])
    with pytest.raises(both[1].Failure, match=name):
        both[1].pets(name)


@pytest.mark.parametrize(("limit", "is_beyond_all"), [(3, False), (10**9, True)])
def test_for_all_gives_the_same_answers(both, limit, is_beyond_all):
    session, module = both
    wanted = [is_beyond_all, False, False, is_beyond_all, True, True]
    assert module.holds(limit) == session["holds"](limit) == wanted


@pytest.mark.slow
@pytest.mark.parametrize("checker", [["ruff", "check", "--isolated"], ["mypy", "--strict", "--config-file="]])
def test_the_module_passes_the_checkers(both, checker):
    Path("module.py").write_text(both[1].__source__, encoding="utf-8")
    done = subprocess.run([sys.executable, "-m", *checker, "module.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
