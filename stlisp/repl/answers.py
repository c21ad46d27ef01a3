"""Shows values and definitions in the REPL, and tells what became of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from stlisp.diagnostics import Error
from stlisp.repl.highlight import coloured
from stlisp.repl.screen import Screen
from stlisp.session import Result, Session
from stlisp.syntax.datum import Datum
from stlisp.syntax.layout import WIDTH
from stlisp.syntax.macros import Macro
from stlisp.syntax.printer import literal_text, pretty
from stlisp.types.fits import value_scheme
from stlisp.types.show import show_scheme, show_type
from stlisp.types.special import SPECIAL_FORMS
from stlisp.types.terms import VOID, TypeConstructor
from stlisp.types.tree import Function, Variable

if TYPE_CHECKING:
    from stlisp.search.driver.search import Search

SHOWN_CHARACTERS = 1000
_ADVICE = "here, :more searches on from where it stopped, and :keep binds the best program"


class Answers:
    def __init__(self, session: Session, screen: Screen) -> None:
        self._session = session
        self._environment = session.environment
        self._screen = screen

    def show_typed(self, text: str, shown_type: str) -> None:
        self._screen.show([("", text), ("class:aside", " : "), ("class:capital", shown_type)])

    def show_code(self, code: Datum | str) -> None:
        text = code if isinstance(code, str) else pretty(code, min(self._screen.width, WIDTH))
        self._screen.show(coloured(text, SPECIAL_FORMS.__contains__))

    def show_definitions(self) -> None:
        """Shows the last text's definitions that need not run: types, macros and functions."""
        for definition in self._environment.defined:
            if isinstance(definition, TypeConstructor):
                self.show_typed(definition.name, "type")
            elif isinstance(definition, Macro):
                self.show_typed(definition.name, "macro")
            elif isinstance(definition, Function) and not definition.learned:
                self.show_outcome(definition)
        for test in self._environment.tests:
            self.show_typed(
                literal_text(test.title), "test, which is not kept: put it in a file, for stlisp test"
            )

    def show_outcome(self, outcome: Result | Function | Variable) -> None:
        if isinstance(outcome, Function) and outcome.learned:
            self.show_code(self._environment.source_of(outcome))
        elif not isinstance(outcome, Result):
            self.show_typed(outcome.name, show_scheme(value_scheme(outcome)))
        elif outcome.type != VOID:
            self.show_typed(outcome.show(SHOWN_CHARACTERS), show_type(outcome.type))

    @contextmanager
    def remarking(self) -> Iterator[None]:
        """Afterwards, tells what a redefinition left alone, and what can be done with a failed search."""
        search, defined = self._session.last_search, self._environment.defined
        try:
            yield
        except Error as error:
            if not self._fell_short(search):
                raise
            *others, last = error.diagnostics
            raise Error(*others, replace(last, hint=f"{last.hint}\n{_ADVICE}".lstrip())) from None
        except KeyboardInterrupt:
            if self._fell_short(search):
                self._screen.remark(_ADVICE)
            raise
        finally:
            if self._environment.defined is not defined:
                for note in [*self._environment.notes, *self._withdrawals()]:
                    self._screen.remark(note)

    def _withdrawals(self) -> list[str]:
        """Functions are shown before the text runs, so one that a failure took back must be named."""
        defined, current = self._environment.defined, self._environment.lookup
        functions = [each for each in defined if isinstance(each, Function) and not each.learned]
        lost = [
            each.name for each in functions if getattr(current(each.name), "source", None) is not each.source
        ]
        return [f"withdrawn, for want of a form that did not finish: {', '.join(lost)}"] if lost else []

    def _fell_short(self, earlier: "Search | None") -> bool:
        """Tells whether there is a new search, with a program that it has not bound."""
        search = self._session.last_search
        if search is None or search is earlier:
            return False
        return search.kept is None and search.progress().best is not None
