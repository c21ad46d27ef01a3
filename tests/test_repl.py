"""What the REPL answers, without a terminal."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from stlisp.repl.commands.table import COMMANDS
from stlisp.repl.completion import Assistant
from stlisp.repl.cursor import indentation_after
from stlisp.repl.highlight import coloured
from stlisp.repl.shell import Shell

DOUBLE = "(evolve (double (x Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+) :strategy montana)"
HOPELESS = (
    "(evolve (odd (x Int)) -> Int :examples [(2 => 4) (4 => 8) (6 => 1)] :using (+ *) "
    ":strategy montana :evaluations 3000)"
)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return Shell()


@pytest.fixture
def ask(shell, capsys):
    """Gives standard output, then standard error."""
    shell.loader.await_machine()

    def ask(text):
        capsys.readouterr()
        shell.submit(text)
        return "".join(capsys.readouterr()).rstrip("\n")

    return ask


def test_values_and_definitions_are_shown_with_their_types(ask):
    assert ask('(define x [1.5]) (write "a") x (do)') == "x : (List Float)\na\n[1.5] : (List Float)"
    assert ask("(define (id a) a) (id #\\a)") == "id : (-> a a)\n#\\a : Char"
    assert ask("(define-type T A) (define-macro (m x) x)") == "T : type\nm : macro"
    assert ask("; only a comment") == ask("") == ""


def test_the_words_of_other_prompts_work_unless_they_are_defined(ask, shell):
    assert ask("help") == ask("(help)") == ask(":help")
    assert ask("(define quit 1) quit").endswith("1 : Int")
    assert (ask("quit"), shell.has_quit) == ("1 : Int", False)
    assert (ask("exit()"), shell.has_quit) == ("", True)


def test_a_long_value_is_abridged(ask):
    shown = ask("(let ((xs [])) (dotimes 1000000 (set! xs (cons 7 xs))) xs)")
    assert shown.endswith("7 ... : (List Int)")
    assert len(shown) < 1100


def test_a_failure_leaves_no_half_made_definition(ask):
    ask("(define b 1)")
    assert "withdrawn, for want of a form that did not finish: h" in ask(
        "(define a 2) (define b (car [(car [])])) (define c 3) (define (h) c)"
    )
    assert ask("a b") == "2 : Int\n1 : Int"
    assert "type error" in ask("(h)")


def test_redefinition_updates_callers_or_names_them(ask):
    ask("(define (f) 1) (define (g) (f))")
    assert ask("(define (f) 2) (g)") == "f : (-> Int)\n2 : Int"
    assert "; g keeps the old f" in ask('(define (f) "two")')


def test_a_hole_tells_its_type_and_what_fits(ask):
    answer = ask("(lambda ((flag Bool)) (if ? 1 2))")
    assert "needs a value of type Bool" in answer
    assert "would fit: flag" in answer


def test_asking_about_names(ask):
    ask('(define (second (xs (List t))) -> t "The next." (car (cdr xs)))')
    ask("(define (mirror (c Char) (b Bool)) c)")
    assert ask(":type (second\n[1])") == ask(":t (second [1])") == "(second [1]) : Int"
    assert ask(":doc second") == ask(":help second") == "(second (xs (List t))) -> t\n  The next."
    assert ask(":doc :seed") == ":seed N\n  One seed gives one result"
    assert "Rows that must all hold" in ask(":doc evolve")
    assert "did you mean second" in ask(":doc secodn")
    assert ask(":source mirror") == "(define (mirror (c Char) (b Bool)) c)"
    for query in ("(-> Char Bool Char)", "Bool Char -> Char", "irro"):
        assert ask(f":find {query}").splitlines()[0] == "mirror : (-> Char Bool Char)"
    assert ask(':find "the next."').splitlines()[0] == "second : (-> (List t) t)"


def test_trees_are_drawn_downwards_or_as_outlines(ask, monkeypatch):
    ask('(define (f (xs (List Int))) -> Int "Doc." (+ (car xs) 10 (length xs)))')
    assert ask(":tree f").splitlines() == [
        "      +",
        " ┌────┼─────┐",
        "car  10  length",
        " │          │",
        "xs         xs",
    ]
    monkeypatch.setenv("COLUMNS", "10")
    assert ask(":tree (+ (car xs) 100000)").splitlines() == ["+", "├─ car", "│  └─ xs", "└─ 100000"]


def test_help_lists_every_command_and_mistakes_are_explained(ask):
    assert all(command.usage in ask(":help") for command in COMMANDS.values())
    assert "did you mean :type?" in ask(":tyep 1")
    for text in (":type", ":type 1 2", ":quit now", ":more soon", ":more -1", ":load"):
        assert f"{text.split()[0]} is written" in ask(text)
    for text in (":more", ":keep", ":plot"):
        assert "nothing has been evolved yet" in ask(text)


def test_time(ask):
    value, remark = ask(":time (+ 1 2)").splitlines()
    assert value == "3 : Int"
    assert remark.endswith("s")


def test_load_and_reload_read_imports_again(ask):
    Path("mon café.stl").write_text(
        '(import "lib.stl") (define (f) (g)) (print "loaded") 5', encoding="utf-8"
    )
    Path("lib.stl").write_text("(define (g) 1)")
    assert "no file has been loaded" in ask(":reload")
    assert ask(":load mon café.stl\n(f)") == "loaded\n; loaded 1 definition from mon café.stl\n1 : Int"
    Path("lib.stl").write_text("(define (g) 2)")
    assert ask(":reload\n(f)").endswith("2 : Int")
    Path("lib.stl").write_text('(define (g) (+ 3 "a"))')
    assert "lib.stl:1:18: type error" in ask(":reload")
    assert "cannot read absent.stl" in ask(':load "absent.stl"')
    assert ask("(f)") == "2 : Int"


def test_save_writes_a_program_and_loses_nothing(ask, capsys):
    Path("mine.stl").write_text("; by hand")
    Path("mine.stl").chmod(0o600)
    assert "nothing to save" in ask(":save mine.stl")
    ask(f"(define-record P (x Int)) (define p (P 21)) {DOUBLE}")
    assert ask(":save mine.stl") == "; what mine.stl held is in mine.stl.bak\n; saved mine.stl"
    assert Path("mine.stl.bak").read_text() == "; by hand"
    assert Path("mine.stl.bak").stat().st_mode == Path("mine.stl").stat().st_mode
    assert ask("(define q 1)\n:save mine.stl") == "q : Int\n; saved mine.stl"
    assert "cannot write no/such.stl" in ask(":save no/such.stl")
    Shell().submit(":load mine.stl\n(double (.x p))")
    assert capsys.readouterr().out.endswith("42 : Int\n")


def test_a_search_that_falls_short_can_go_on_be_kept_and_be_plotted(ask, shell):
    assert ":keep binds the best program" in ask(HOPELESS)
    assert "type error" in ask("(odd 2)")
    assert "fails 1 of 3 examples" in ask(":more 0.3")
    assert shell.session.last_search.progress().seconds > 0.25
    assert ask(":keep").startswith("(define (odd (x Int)) -> Int")
    assert ask("(odd 4) (>= (.evaluations (report odd)) 3000)") == "8 : Int\ntrue : Bool"
    titles = [line for line in ask(":plot").splitlines() if line.endswith("of the best program")]
    assert [title.split()[0] for title in titles] == ["score", "size", "depth"]
    assert ask(":plot run.png") == "; saved run.png"
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")
    assert "not the name of an image" in ask(":plot run.stl")


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (":rel", [":reload"]),
        (":doc define-rec", ["define-record"]),
        (":load da", ["ta.stl"]),
        ("(lambda (quokka) (+ quok", ["quokka"]),
        ("(the Flo", ["Float"]),
        ("(evolve (f) -> Int :max", [":maximize", ":max-depth"]),
        ("(evolve (f) -> Int :strategy mo", ["montana"]),
        ('(print "lengt', []),
        ("; lengt", []),
    ],
)
def test_completions(shell, text, offered):
    Path("data.stl").touch()
    completions = Assistant(shell.loader).get_completions(
        Document(text), CompleteEvent(completion_requested=True)
    )
    assert [completion.text for completion in completions] == offered


def test_any_text_can_be_edited_and_submitted(shell, ask):
    assistant = Assistant(shell.loader)
    words = [*'()[] \n";?.:#', "#\\", "car", "if", "Int", "Some", "library.", "evolve", ":seed", "1", "->"]
    starts = ["", "(", "stlisp> ", ":type ", ":doc ", ":source ", ":tree ", ":find ", ":time ", ":more "]

    @settings(derandomize=True, deadline=None, database=None, max_examples=200)
    @given(st.sampled_from(starts), st.lists(st.sampled_from(words), max_size=8).map("".join))
    def check(start, rest):
        text = start + rest
        assert "".join(fragment for _, fragment in coloured(text, assistant.is_form)) == text
        assert 0 <= indentation_after(text) <= len(text) + 1
        assert assistant.guidance(text)
        for completion in assistant.get_completions(Document(text), CompleteEvent(text_inserted=True)):
            assert completion.text.startswith(text[len(text) + completion.start_position :])
        assert "a fault in stlisp" not in ask(text)

    check()
