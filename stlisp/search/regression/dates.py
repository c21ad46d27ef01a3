"""Dates as inputs: the time since the start of the earliest day, in the largest unit that loses nothing."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from stlisp.data.units import MILLISECONDS_IN, whole_unit
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.numeric_inputs import dates_of
from stlisp.search.regression.blocks import CompiledBlocks
from stlisp.syntax.datum import Datum, Literal
from stlisp.types.namespace import LIBRARY_PREFIX, Members


def elapsed_times(harness: Harness) -> Iterator[Datum]:
    evolve = harness.problem.form
    writer = CallWriter(evolve.scope)

    def since(origin: date, unit: str, end: Datum) -> Datum:
        start = writer.call("make-date", *map(Literal, (origin.year, origin.month, origin.day)))
        meanings = evolve.scope.lookup(f"{LIBRARY_PREFIX}{unit.title()}s")
        assert isinstance(meanings, Members)
        constructor = evolve.scope.name_for(meanings.members[-1])
        return writer.call("int->float", writer.call("date-difference", constructor, start, end))

    for datum in dates_of(evolve) if harness.problem.data else ():
        times = CompiledBlocks(harness).column(evolve.block(since(date.min, "millisecond", datum)))
        if np.isfinite(times).all():
            origin = date.min + timedelta(days=times.min() // MILLISECONDS_IN["day"])
            yield since(origin, whole_unit(times), datum)
