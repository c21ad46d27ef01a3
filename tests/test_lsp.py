"""The language server, through pygls's client and a process of its own."""

import asyncio
import json
import os
import random
import re
import sys
from itertools import count
from pathlib import Path

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from stlisp import cli
from stlisp.diagnostics import Error, Source
from stlisp.lsp.analysis import Analysis
from stlisp.recursion import deep_recursion
from stlisp.repl.suggestions import offers, usage_at
from stlisp.session import Session
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.special import SPECIAL_FORMS

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.stl"))
ROUNDS = int(os.environ.get("LSP_ROUNDS", "10"))
HEARD = (lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, lsp.WINDOW_SHOW_MESSAGE, lsp.WINDOW_LOG_MESSAGE, lsp.PROGRESS)


def position(text):
    """Gives the position at the end of a text."""
    return lsp.Position(text.count("\n"), len(text.rpartition("\n")[2].encode("utf-16-le")) // 2)


def offset(text, place):
    *before, line = text.split("\n")[: place.line + 1]
    column = len(line.encode("utf-16-le")[: 2 * place.character].decode("utf-16-le"))
    return sum(len(each) + 1 for each in before) + column


def edited(text, edits):
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        text = text[: offset(text, edit.range.start)] + edit.new_text + text[offset(text, edit.range.end) :]
    return text


class Editor:
    """Holds texts, in which `|` marks the cursor. Requests are about the one that was typed last."""

    def __init__(self, runner, root):
        self.run = lambda awaited: runner.run(asyncio.wait_for(awaited, 300))
        self.client, self.texts, self.versions = LanguageClient("a test", "1"), {}, count()
        self.heard = {method: asyncio.Queue() for method in (*HEARD, lsp.WORKSPACE_APPLY_EDIT)}
        for method in HEARD:
            self.client.feature(method)(self.listener(method, None))
        applied = lsp.ApplyWorkspaceEditResult(True)
        self.client.feature(lsp.WORKSPACE_APPLY_EDIT)(self.listener(lsp.WORKSPACE_APPLY_EDIT, applied))
        self.client.feature(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda params: None)
        self.run(self.client.start_io(sys.executable, "-m", "stlisp", "lsp", cwd=root))
        capabilities = lsp.ClientCapabilities(
            lsp.WorkspaceClientCapabilities(workspace_edit=lsp.WorkspaceEditClientCapabilities(True)),
            window=lsp.WindowClientCapabilities(work_done_progress=True),
        )
        self.run(self.client.initialize_async(lsp.InitializeParams(capabilities, root_uri=root.as_uri())))
        self.client.initialized(lsp.InitializedParams())

    def listener(self, method, answer):
        return lambda params: self.heard[method].put_nowait(params) or answer

    def next(self, method, wanted=lambda params: True):
        while not wanted(params := self.run(self.heard[method].get())):
            pass
        return params

    def type(self, marked, name="main.stl"):
        self.uri = name if ":" in name else (self.folder / name).as_uri()
        self.document, self.version = lsp.TextDocumentIdentifier(self.uri), next(self.versions)
        self.cursor, text = position(marked.partition("|")[0]), marked.replace("|", "")
        if self.uri in self.texts:
            changed = lsp.VersionedTextDocumentIdentifier(self.version, self.uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(changed, [change]))
        else:
            opened = lsp.TextDocumentItem(self.uri, "stlisp", self.version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(opened))
        self.texts[self.uri] = text
        return self

    def text_of(self, uri):
        return self.texts[uri] if uri in self.texts else Path(to_fs_path(uri)).read_text(encoding="utf-8")

    def marked(self, uri, place):
        """Gives the line on which a range starts, with the range in angle quotes."""
        text = self.text_of(uri)
        start, end = offset(text, place.start), offset(text, place.end)
        return f"{text[:start]}«{text[start:end]}»{text[end:]}".split("\n")[place.start.line]

    def diagnostics(self, version=None):
        version = self.version if version is None else version
        return self.next(
            lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, lambda each: each.version == version
        ).diagnostics

    def ask(self, method, params, **others):
        request = getattr(self.client, f"text_document_{method}_async")
        return self.run(request(params(text_document=self.document, **others)))

    def hover(self):
        found = self.ask("hover", lsp.HoverParams, position=self.cursor)
        return found and [line for line in found.contents.value.splitlines() if not line.startswith("```")]

    def completions(self):
        return {
            each.label: each for each in self.ask("completion", lsp.CompletionParams, position=self.cursor)
        }

    def changes(self, edit):
        return {
            Path(each.text_document.uri).name: edited(self.text_of(each.text_document.uri), each.edits)
            for each in edit.document_changes
        }

    def rename(self, name):
        return self.changes(self.ask("rename", lsp.RenameParams, position=self.cursor, new_name=name))

    def formatting(self):
        return self.ask("formatting", lsp.DocumentFormattingParams, options=lsp.FormattingOptions(2, True))

    def actions(self, only=None):
        place, context = lsp.Range(self.cursor, self.cursor), lsp.CodeActionContext([], only)
        return list(self.ask("code_action", lsp.CodeActionParams, range=place, context=context))

    def act(self, title):
        (command,) = [action for action in self.actions() if action.title == title]
        params = lsp.ExecuteCommandParams(command.command, command.arguments)
        self.run(self.client.workspace_execute_command_async(params))


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with asyncio.Runner() as runner:
        root = tmp_path_factory.mktemp("workspace")
        editor = Editor(runner, root)
        yield editor, (root / str(number) for number in count())
        editor.run(editor.client.shutdown_async(None))
        editor.client.exit(None)
        editor.run(editor.client.stop())
        assert editor.client._server.returncode == 0


@pytest.fixture
def editor(started):
    editor, folders = started
    editor.folder = next(folders)
    editor.folder.mkdir()
    yield editor
    for uri in editor.texts:
        editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri)))
    editor.texts.clear()


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ('(print "😀\f\u2028" (+ 1 nope))', '(print "😀\f\u2028" (+ 1 «nope»))', "nope is not defined"),
        ("(print 1)\r\n(print (lenght []))\r\n", "(print («lenght» []))\r", "hint: did you mean length?"),
        ("\ufeff(print nope)", "\ufeff(print «nope»)", "nope is not defined"),
        ("(define (f x)\n  (+ x 1)\n(print 2)", "«(»define (f x)", "this ( is never closed"),
        ("(print (match 1 (_ 1) (2 2)))", "(print (match 1 (_ 1) «(2 2)»))", "this arm never runs"),
        ('(import "absent.stl")', '(import «"absent.stl"»)', "no such file"),
        ('(import "/dev/stdin")', '(import «"/dev/stdin"»)', "it is not an ordinary file"),
        ('(import "a\\0")', '(import «"a\\0"»)', "null"),
        ("(define-macro (m) (m)) (m)", "(define-macro (m) (m)) «(m)»", "never ends"),
    ],
)
def test_a_mistake_is_marked_until_it_is_mended(editor, text, place, message):
    (found,) = editor.type(text).diagnostics()
    assert editor.marked(editor.uri, found.range) == place
    assert message in found.message
    assert (found.severity == lsp.DiagnosticSeverity.Warning) == ("arm" in message)
    assert not editor.type('(print "a\n(b" (+\n(abs 1) 2))').diagnostics()


def test_an_import_is_checked_as_the_editor_holds_it(editor):
    (editor.folder / "units.stl").write_text("(define (km miles) (* 1.6 miles))")
    assert not editor.type('(import "units.stl")\n(print (km 2))').diagnostics()
    main, version = editor.uri, editor.version
    editor.type("(define (km miles) (* 1.6 mile))", "units.stl")
    (found,) = editor.diagnostics(version)
    assert editor.marked(main, found.range) == '(import «"units.stl"»)'
    (cause,) = found.related_information
    assert editor.marked(cause.location.uri, cause.location.range) == "(define (km miles) (* 1.6 «mile»))"


def test_only_the_action_runs_code(editor):
    ran = editor.folder / "ran"
    effect = f'(write-file "{ran}" "")'
    (editor.folder / "other.stl").write_text(f"{effect} (define-macro (m) {effect})")
    os.mkfifo(editor.folder / "rows.csv")  # to open it would be to wait for ever
    editor.type(
        f'(import "other.stl") (m) (define v {effect})\n(evolve (|f (x Int)) -> Int :data "rows.csv")'
    )
    assert not editor.diagnostics()
    assert all(
        [editor.hover(), editor.completions(), editor.rename("g"), editor.formatting(), editor.actions()]
    )
    assert not ran.exists()


SHAPES = '(define-record Car (wheels Int))\n(define (twice x) "Doubles." (* 2 x))\n'


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("(print (tw|ice 1))", ["(twice (x a)) -> a :where ((Num a))", "Doubles."]),
        (
            "(print (car| [1]))",
            ["(car (xs (List t))) -> t", "The first item. Raises `Bad-List-Element` on `[]`."],
        ),
        ('(let ((car (words "a"))) (print |car))', ["car : (List String)"]),
        ("(print (.wh|eels (Car 3)))", ["(.wheels Car) -> Int"]),
        ("(define (f (c Ca|r)) c)", ["(Car (wheels Int)) -> Car", "(define-record Car (wheels Int))"]),
        ("(wh|en true (print 1))", ["(when test body ...)"]),
        ("(evolve (f (x Float)) -> Float :examples [(1 => 2)] :sketch (+ |x ?))", ["x : Float"]),
        ("(evolve (f (x Int)) -> Int :se|ed 1)", [":seed N"]),
        ("(def|ine x 1)", ["(define name value)"]),
        ("(print 1|2)", None),
        ("(define (f (n Int))\n  (let ((m (+ n 0))) (* |m \n(print 1)", ["m : Int"]),
        ('(print "open\n(print (tw|ice 1))', ["(twice (x a)) -> a :where ((Num a))"]),
        ("(define)\n(define-type)\n(import)\n(print (tw|ice 1,2]", ["(twice (x a)) -> a :where ((Num a))"]),
        ("(define (f x) (nope x))\n(print (|f 1))", ["(f x)"]),
    ],
)
def test_hover_gives_the_type_and_the_help(editor, text, start):
    lines = editor.type(SHAPES + text).hover()
    assert (lines and lines[: len(start)]) == start


@pytest.mark.parametrize("run", ["`" * 3, "`" * 6])
def test_a_docstring_cannot_leave_its_fence(editor, run):
    editor.type(f'(define (|f) "{run}\n![](image)" 1)', "untitled:1")
    text = editor.ask("hover", lsp.HoverParams, position=editor.cursor).contents.value
    assert text.endswith(f"\n`{run}text\n{run}\n![](image)\n`{run}\n")


@pytest.mark.parametrize(
    ("text", "name", "detail"),
    [
        ("(print (tw|", "twice", "(-> a a) :where ((Num a))"),
        ("(define (f (total Float))\n  (+ 1 (* to|\n\n(print 1)", "total", "Float"),
        ("(map .w|", ".wheels", "(-> Car Int)"),
        ("(print (lat|))\n(define later 1.5)", "later", "Float"),
        ("(|", "when", "form"),
        ("(evolve (f (x Int)) -> Int :strategy m|", "montana", ""),
        (
            "(evolve (f (x Int)) -> Int\n  :check|",
            ":checkpoint",
            "A file to save the search in, and to resume it from",
        ),
    ],
)
def test_completion_works_in_a_half_typed_file(editor, text, name, detail):
    item = editor.type(SHAPES + text).completions()[name]
    assert item.detail == detail
    assert (
        name in edited(editor.texts[editor.uri], [item.text_edit]).replace("(", " ").replace(")", " ").split()
    )


@pytest.mark.parametrize("text", ['(print "tw|', "; tw|", "(print -|"])
def test_nothing_is_completed_in_a_string_a_comment_or_a_number(editor, text):
    assert not editor.type(SHAPES + text).completions()


def test_a_signature_marks_the_argument_being_typed(editor):
    editor.type("(print (take (+ 1 1) |")
    (found,) = editor.ask("signature_help", lsp.SignatureHelpParams, position=editor.cursor).signatures
    assert found.label == "(take (n Int) (xs (List t))) -> (List t)"
    assert [found.label[slice(*each.label)] for each in found.parameters] == ["(xs (List t))"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("(print (tw|ice 1", '(define («twice» x) "Doubles." (* 2 x))'),
        ("(let ((x 1) (x (+ x 1))) (print |x))", "(let ((x 1) («x» (+ x 1))) (print x))"),
        ("(print (Car.wh|eels (Car 1)))", "(define-record Car («wheels» Int))"),
        ("(print (C|ar.wheels (Car 1)))", "(define-record «Car» (wheels Int))"),
        ('(import "units.stl") (print (k|m 1))', "(define («km» miles) miles)"),
        ("(print (fil|ter odd? [1]))", "(define («filter» "),
    ],
)
def test_a_name_leads_to_its_definition(editor, text, line):
    (editor.folder / "units.stl").write_text("\n(define (km miles) miles)")
    found = editor.type(SHAPES + text).ask("definition", lsp.DefinitionParams, position=editor.cursor)
    assert editor.marked(found.uri, found.range).startswith(line)


@pytest.mark.parametrize(
    "text",
    [
        '(define (|@ x) (if (< x 1) x (@ 0))) (let ((y (@ 1)) (old 2)) (print old "old")) ; old',
        "(define (f |@) (let ((old @)) old)) (define old 1) (print old)",
        "(define |@ 1) (set! @ 2) (define (f (x old)) x) (print (source @))",
        "(print (let |@ ((n 3)) (if (= n 0) 0 (@ (- n 1)))))",
        "(define (f) (define (@ x) (@ x)) (|@ 1))",
        "(define-record R (@ Int)) (define-record S (old Int)) (print (.|@ (R 1)) (.old (S 1)))",
        "(define-record R (|@ Int)) (print (map .@ [(R 1)]) (R.@ (R 1)))",
        "(define-record R (|@ Int)) (define-record S (old Int)) (.@ (R 1))",
        '(define (|@ x) x) (test "old" (= (@ 1) 1) (for-all ((old Int)) (= old old)))',
        '(test "old" (for-all ((@ Int)) (= |@ @)))',
        "(define-type T |# (B Int)) (print (match T.# (# 1) ((B n) n)))",
        "(define-record |# (n Int)) (define (f (r #)) (match r ((# n) (#.n (# n)))))",
        "(define (|@) 1) (define-macro (used) (@)) (define-macro (unused) (@)) (used)",
        "(define |@ 1) (define-macro (m old) old) (print (m @))",
        "(define-macro (m |@ ...) (print @ ...)) (define old 1) (m old)",
        "(define-macro (m x) (let ((|@ x)) @)) (define old 1) (print (m old))",
        "(define-macro (|@ name) (define name 1)) (@ x) (print x)",
        "(define-macro (def name) (define (name) 1)) (def @) (print (|@))",
        "(evolve (|@ (x Int)) -> Int :minimize (abs (@ 1))) (print (@ 1))",
        "(evolve (f (|@ Int)) -> Int :examples [(1 => 1)] :sketch (+ @ (let ((old ?)) old)))",
        "(evolve (f (@ Int)) -> Int :examples [(1 => 1)] :learned (+ |@ 0))",
        "(evolve (f (|@ Int) (if Int)) -> Int :examples [(1 1 => 1)] :learned (+ @ if))",
        "(define (|@ x) (+ x 1)) (evolve (f (x Int)) -> Int :examples [(1 => 2)] :using (@))",
        "(define (|@ x) (+ x 1)) (evolve (f (x Int)) -> Int :examples [(1 => 2)] :without (@))",
    ],
)
def test_renaming_changes_a_name_and_not_its_namesakes(editor, text):
    editor.type(text.replace("@", "old").replace("#", "Old"))
    wanted = text.replace("|", "").replace("@", "newer").replace("#", "Newer")
    assert editor.rename("Newer" if "#" in text else "newer") == {"main.stl": wanted}


def test_renaming_reaches_every_file_that_imports_the_definition(editor):
    (editor.folder / "inner").mkdir()
    files = {
        "units.stl": "(define (km x) x)",
        "inner/user.stl": '(import "../main.stl") (print (km 3))',
        "stranger.stl": "(define (km x) x) (oops",
    }
    for name, text in files.items():
        (editor.folder / name).write_text(text)
    assert editor.type('(import "units.stl") (print (|km 1))').rename("metres") == {
        "main.stl": '(import "units.stl") (print (metres 1))',
        "units.stl": "(define (metres x) x)",
        "user.stl": '(import "../main.stl") (print (metres 3))',
    }


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("(define (f |x y) (let ((z 1)) (+ x z)))", "z", "change the meaning of the name at .*:1:33"),
        ("(define (|f x) x) (print (abs 1))", "abs", "change the meaning"),
        ("(define (|f x) x) (define g 1)", "g", "g is defined twice"),
        ("(define (|f x) x)", "a b", "a b is not a name"),
        ("(print (|filter odd? [1]))", "keep", "filter is a standard name"),
        ("(define (|f x) x) (f nope)", "g", "mend the error at .*:1:21 first"),
        ("(print |1)", "g", "no definition's name"),
    ],
)
def test_a_renaming_that_could_change_the_program_is_refused(editor, text, name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        editor.type(text).rename(name)


def test_formatting_keeps_line_ends_and_leaves_a_syntax_error_alone(editor):
    untidy = "( print 1 ; 😀\r\n2 )"
    assert edited(untidy, editor.type(untidy).formatting()) == "(print 1 ; 😀\r\n       2)\r\n"
    assert not editor.type("(print 1)\n").formatting()
    assert not editor.type("( print").formatting()


PIN = "Run this evolve and pin it"
DOUBLE = "(evolve (double (x Int)) -> Int|\n  :examples [(1 => 2) (5 => 10) (-3 => -6) (0 => 0) (21 => 42)])"


def test_the_action_is_offered_only_in_an_evolve_that_could_run(editor):
    assert [action.title for action in editor.type(DOUBLE).actions()] == [PIN]
    assert not editor.actions(only=[lsp.CodeActionKind.SourceFixAll])
    assert not editor.type(f"(print |1)\n{DOUBLE}").actions()
    assert not editor.type(f"{DOUBLE} (nope)").actions()
    macro = "(define-macro (seeded (keyword part ...)) (keyword part ... :seed 1))"
    assert not editor.type(f"{macro} (seeded {DOUBLE})").diagnostics() and not editor.actions()


def test_the_action_pins_an_evolve_whatever_the_program_prints_and_reads(editor):
    editor.type(f'(print "😀" (read-file "/dev/stdin")) (write-file "/dev/stdout" "noise")\n{DOUBLE}').act(
        PIN
    )
    pinned = editor.changes(editor.next(lsp.WORKSPACE_APPLY_EDIT).edit)["main.stl"]
    assert pinned.split("\n")[-1] in {f"  :learned {body})" for body in ("(+ x x)", "(* x 2)", "(* 2 x)")}


def test_a_text_that_changes_during_the_search_is_left_alone(editor):
    editor.type(DOUBLE).act(PIN)
    editor.type(f"; meanwhile\n{DOUBLE}")
    assert "the text has changed. The search found:\n:learned" in editor.next(lsp.WINDOW_SHOW_MESSAGE).message
    assert editor.heard[lsp.WORKSPACE_APPLY_EDIT].empty()


def test_the_action_asks_for_an_import_to_be_saved(editor):
    (editor.folder / "units.stl").write_text("")
    editor.type("(define k 1)", "units.stl").type(f'(import "units.stl") {DOUBLE}').act(PIN)
    assert editor.next(lsp.WINDOW_SHOW_MESSAGE).message.startswith("Save units.stl first")


def test_a_run_that_never_ends_can_be_stopped(editor):
    editor.type(f'(print "begun") (while true (do))\n{DOUBLE}').act(PIN)
    token = editor.next(lsp.PROGRESS, lambda each: each.value.get("message") == "begun").token
    editor.act("Stop the search")
    editor.next(lsp.PROGRESS, lambda each: (each.token, each.value["kind"]) == (token, "end"))
    assert [action.title for action in editor.actions()] == [PIN]


def test_the_command_names_the_package_that_it_lacks(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygls", None)
    assert cli.run(["lsp"]) == 2
    assert "stlisp lsp needs pygls" in capsys.readouterr().err


def test_the_textmate_grammar_knows_every_special_form():
    grammar = json.loads((Path(__file__).parents[1] / "grammar" / "stlisp.tmLanguage.json").read_bytes())
    (rule,) = [each["match"] for each in grammar["patterns"] if each.get("name") == "keyword.control.stlisp"]
    assert [name for name in SPECIAL_FORMS if re.findall(rule, f"({name} ({name}s") != [name]] == []


def placed(data):
    return [(type(part), flat(part), part.span) for datum in data for part in within(datum)]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_damaged_file_gets_the_errors_of_check_and_an_answer_to_every_question(seed):
    """For a long run, set LSP_ROUNDS."""
    draw = random.Random(seed)
    path = draw.choice(EXAMPLES)
    text = path.read_text(encoding="utf-8")
    cursor = draw.randrange(len(text))
    typed, cut = (
        draw.choice(["", "", "(", ")", '"', "[", " ? ", "#\\"]),
        draw.choice([0, 1, 5, 40, len(text)]),
    )
    source = Source("a test", text[:cursor] + typed + text[cursor + cut :], path)
    try:
        Session().check(source)
        expected = []
    except Error as error:
        expected = [(each.span, each.message) for each in error.diagnostics]
    with deep_recursion():
        analysis = Analysis(source, lambda path: None, Analysis(Source("before", text), lambda path: None))
        assert placed(analysis.data) == placed(Analysis(source, lambda path: None).data)
        assert [(each.span, each.message) for each in analysis.errors] == expected
        for at in [cursor, *(draw.randint(0, len(source.text)) for _ in range(20))]:
            usage_at(analysis.typed_before(at), lambda name, at=at: analysis.describe(name, at))
            if symbol := analysis.symbol_at(at):
                assert all(each.signature for each in analysis.describe_symbol(symbol, at))
        before = analysis.typed_before(cursor) + " "
        offers(before, "", analysis.survey.namespace, lambda name: analysis.describe(name, cursor))
