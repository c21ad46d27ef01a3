"""Lists the edits that make variants of a fit: each puts a runner-up in place of one of its parts.

A runner-up meets the same spec as the part, or behaves as it does on the rows that a bank sampled. So the
variant is likely to fit too, and may be more natural, or differ on inputs that no example has.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from stlisp.search.deduce.terms import Term
from stlisp.search.grammar.expressions import expressions, replaced
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat


class Edit(NamedTuple):
    extra_cost: int
    write: Callable[[], tuple[Datum, Datum]]  # the part, and what takes its place

    def applied(self, body: Datum) -> Datum | None:
        """Returns None if an earlier edit has taken the part away."""
        old, new = self.write()
        text = flat(old)
        path = next((path for path, part in expressions(body) if flat(part) == text), None)
        return None if path is None else replaced(body, path, new)


def _itself(pair: tuple[Datum, Datum]) -> tuple[Datum, Datum]:
    return pair


def _edits(term: Term) -> Iterator[Edit]:
    for pair in term.runners_up:  # these are few and are sure to fit, so they count as no dearer
        yield Edit(0, partial(_itself, pair))
    for bank, entry in dict.fromkeys(term.entries):
        for part, runner_up, extra in dict.fromkeys(bank.runners_up(entry)):
            yield Edit(extra, partial(bank.variant, entry, part, runner_up))


def edits(term: Term) -> list[Edit]:
    """Gives the cheapest first."""
    return sorted(_edits(term), key=lambda each: each.extra_cost)
