"""Declares the keys that the editor adds to prompt_toolkit's Emacs bindings."""

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, completion_is_selected, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from stlisp.repl.cursor import indentation_after
from stlisp.repl.entries import Unfinished, split_entries, without_prompts
from stlisp.syntax.reader import as_source


def key_bindings(is_unfinished: Unfinished) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching & ~completion_is_selected)
    def submit_or_continue(event: KeyPressEvent) -> None:
        entries = split_entries(event.current_buffer.text, is_unfinished)
        if entries and is_unfinished(entries[-1]):
            _break_line(event.current_buffer)
        else:
            event.current_buffer.validate_and_handle()

    @keys.add("enter", filter=completion_is_selected)
    def take_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    @keys.add("escape", "enter", filter=~is_searching)
    def break_line(event: KeyPressEvent) -> None:
        _break_line(event.current_buffer)

    @keys.add("tab", filter=_in_the_margin & ~is_searching)
    def indent(event: KeyPressEvent) -> None:
        _indent_line(event.current_buffer)

    @keys.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text(without_prompts(as_source(event.data, "").text, is_unfinished))

    return keys


@Condition
def _in_the_margin() -> bool:
    document = get_app().current_buffer.document
    return document.cursor_position_row > 0 and not document.current_line_before_cursor.strip()


def _break_line(buffer: Buffer) -> None:
    buffer.insert_text("\n" + " " * indentation_after(buffer.document.text_before_cursor))


def _indent_line(buffer: Buffer) -> None:
    buffer.cursor_position += buffer.document.get_start_of_line_position()
    buffer.delete(len(buffer.document.leading_whitespace_in_current_line))
    buffer.insert_text(" " * indentation_after(buffer.document.text_before_cursor))
