"""The editor, and the loop that hands what it reads to the shell."""

import sys
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import Application, get_app
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.output import create_output

from stlisp.repl.assistant import Assistant
from stlisp.repl.entries import PROMPT
from stlisp.repl.highlight import STYLE, BracketMarks, CodeLexer
from stlisp.repl.history import History
from stlisp.repl.keys import key_bindings
from stlisp.repl.loader import Loader
from stlisp.repl.shell import Shell
from stlisp.repl.table import is_unfinished_entry

BANNER = "stlisp: :help lists the commands, Tab completes, Ctrl-D leaves"


def converse() -> None:
    shell = Shell()
    editor = _editor(shell.loader)
    shell.screen.say(BANNER, "class:aside")
    while not shell.has_quit:
        with suppress(KeyboardInterrupt):
            try:
                shell.submit(editor.prompt())
            except EOFError:
                return


def _editor(loader: Loader) -> PromptSession[str]:
    assistant = Assistant(loader)
    editor: PromptSession[str] = PromptSession(
        [("class:prompt", PROMPT)],
        multiline=True,
        prompt_continuation=" " * len(PROMPT),
        lexer=CodeLexer(assistant.is_form),
        input_processors=[BracketMarks()],
        completer=assistant,
        reserve_space_for_menu=6,
        bottom_toolbar=lambda: assistant.guidance(get_app().current_buffer.document.text_before_cursor),
        auto_suggest=AutoSuggestFromHistory(),
        history=History(),
        key_bindings=key_bindings(is_unfinished_entry),
        enable_suspend=True,
        enable_open_in_editor=True,
        tempfile_suffix=".stl",
        style=STYLE,
        include_default_pygments_style=False,
        output=create_output(sys.stdout if sys.stdout.isatty() else sys.stderr),
    )

    def start_loading(application: Application[str]) -> None:
        """Not before the first prompt is drawn: the two would take turns at the interpreter."""
        application.after_render -= start_loading
        loader.on_change = application.invalidate
        loader.start()

    editor.app.after_render += start_loading
    return editor
