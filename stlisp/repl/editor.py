"""Sets up the editor, and runs the loop that hands what it reads to the shell."""

import sys
from contextlib import suppress
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.application import Application, get_app
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.output import create_output
from prompt_toolkit.renderer import CPR_Support

from stlisp.repl.commands.table import is_unfinished_entry
from stlisp.repl.completion import Assistant
from stlisp.repl.entries import PROMPT
from stlisp.repl.highlight import STYLE, BracketMarks, CodeLexer
from stlisp.repl.history import History
from stlisp.repl.keys import key_bindings
from stlisp.repl.loader import Loader
from stlisp.repl.shell import Shell
from stlisp.terminal import can_draw

BANNER = "stlisp: :help lists the commands, Tab completes, Ctrl-D leaves"


def converse() -> None:
    shell = Shell()
    if any(map(can_draw, (sys.stdout, sys.stderr))):
        read_entry = partial(_edit, _editor(shell.loader))
    else:
        read_entry = partial(_read_lines, shell.loader)
    shell.screen.say(BANNER, "class:aside")
    while not shell.has_quit:
        with suppress(KeyboardInterrupt):
            try:
                shell.submit(read_entry())
            except EOFError:
                return


def _read_lines(loader: Loader) -> str:
    """Reads an entry from a dumb terminal, which does its own editing."""
    loader.start()
    text = input(PROMPT)
    while is_unfinished_entry(text):
        text += "\n" + input(" " * len(PROMPT))
    return text


def _edit(editor: PromptSession[str]) -> str:
    text, renderer = editor.prompt(), editor.app.renderer
    if renderer.cpr_support is CPR_Support.UNKNOWN:
        # The terminal never told where its cursor is. Asking again would delay every answer by a second.
        renderer.cpr_support = CPR_Support.NOT_SUPPORTED
    return text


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
        output=None if sys.stdout.isatty() else create_output(sys.stderr),
    )
    editor.app.renderer.cpr_not_supported_callback = None  # such a terminal only goes without the toolbar

    def start_loading(application: Application[str]) -> None:
        """Starts loading once the first prompt is drawn.

        Earlier, the two would take turns at the interpreter.
        """
        application.after_render -= start_loading
        loader.on_change = application.invalidate
        loader.start()

    editor.app.after_render += start_loading
    return editor
