"""Gathers the errors and warnings of a text, so that one does not hide the next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.limits import REPORTED_ERRORS
from stlisp.syntax.macros import Macro
from stlisp.types.unify import TypeTooLargeError


@dataclass
class Findings:
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    macro_uses: dict[Span, Macro] = field(default_factory=dict)

    def attempt(self, step: Callable[[], object], span: Span) -> bool:
        """Takes a step, notes any error that it raises, and tells whether there was none."""
        if len(self.errors) >= REPORTED_ERRORS:
            return False
        try:
            step()
        except Error as error:
            self.errors += error.diagnostics
        except TypeTooLargeError as excess:
            self.errors += excess.at(span).diagnostics
        except RecursionError:
            self.errors.append(Diagnostic(Stage.SYNTAX, "this goes too deep to check", span))
        else:
            return True
        return False

    def raise_any(self) -> None:
        if self.errors:
            raise Error(*_in_order(map(self._with_macro, self.errors[:REPORTED_ERRORS])))

    def own_warnings(self) -> list[Diagnostic]:
        """Gives the warnings, except those about what a macro's template wrote, which no user can mend."""
        return _in_order(each for each in self.warnings if each.span not in self.macro_uses)[:REPORTED_ERRORS]

    def _with_macro(self, found: Diagnostic) -> Diagnostic:
        macro = self.macro_uses.get(found.span)
        if macro is None or macro.in_library:
            return found
        elsewhere = [note for note in found.related if note[0] != found.span]
        return replace(found, related=(*elsewhere, (macro.span, "in the expansion of this macro")))


def _in_order(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(found), key=lambda each: (each.span.source.name, each.span.start))
