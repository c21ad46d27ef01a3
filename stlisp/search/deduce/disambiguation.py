"""Looks for a distinguishing input (Jha, Gulwani, Seshia and Tiwari 2010): an example that is worth adding.

Probes are inputs made by changing the examples a little. A bank grown on the examples and the probes together
keeps apart the programs that fit the examples but differ on a probe.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from stlisp.limits import LARGEST_INT
from stlisp.search.deduce.running import is_same, results_of
from stlisp.search.deduce.solver import Solver
from stlisp.search.deduce.specs import Exact
from stlisp.search.enumerate.context import Context
from stlisp.search.enumerate.values import Column, Frozen, all_parts, is_error, parts_of, size_of
from stlisp.search.grammar.anatomy import is_list
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Datum, form
from stlisp.syntax.printer import flat
from stlisp.types.terms import CHAR, INT, STRING, Type

PROBES = 12
EFFORT = 1_000_000
DEARER_BY = 2  # how much more a rival may cost, and
LARGER_BY = 1  # how many more nodes it may have
RIVALS_JUDGED = 6
LONGEST_QUOTE = 70


def _quoted(datum: Datum) -> str:
    text = flat(datum)
    return text if len(text) <= LONGEST_QUOTE else f"{text[: LONGEST_QUOTE - 3]}..."


def _kind(type_: Type, value: Frozen) -> object:
    """Values of one kind may stand in for each other. A text keeps its form."""
    if type_ != CHAR:
        return type_
    letter = chr(value)
    return (letter.isdigit(), letter.isupper()) if letter.isalnum() else letter


class Disambiguator:
    """`types` are those of the arguments and the result on these rows, with no type variable in them."""

    def __init__(self, solver: Solver, context: Context, spec: Exact, types: Sequence[Type]) -> None:
        self._solver, self._run, self._types = solver, solver.meter.run, types
        sample = solver.sample(context, spec)
        self._context, self._spec = context.select(sample), spec.select(sample)
        self._chance = np.random.default_rng(self._run.random_state(0, 3))
        self._pool: dict[object, list[Frozen]] = {}
        for leaf, type_ in zip(self._context.leaves, types, strict=False):
            for part in (part for value in leaf.values for part in all_parts(type_, value)):
                self._pool.setdefault(_kind(*part), []).append(part[1])
        self._probes = self._new_probes(set(zip(*(leaf.values for leaf in context.leaves), strict=True)))

    def rivals(self, cost: int) -> Iterator[Datum]:
        """Finds entries that fit the sample, the smallest first."""
        leaves = zip(self._context.leaves, self._probes.leaves, strict=True)
        both = Context(tuple(leaf._replace(values=leaf.values + probes.values) for leaf, probes in leaves))
        known, padding = len(self._spec.values), (0,) * len(self._probes.leaves[0].values)
        largest = max(map(size_of, self._spec.values))
        with self._solver.bank(both, range(known + len(padding)), largest, EFFORT) as bank:
            entries = bank.entries(self._spec.type, EFFORT, cost + DEARER_BY + 1)
            agreement = bank.sample_agreement(entries, self._spec.type, self._spec.values + padding)
        fitting = entries[agreement[:, :known].all(axis=1)]
        smallest = fitting[np.argsort(bank.store.entries["size"][fitting], kind="stable")]
        return map(bank.datum, smallest[:RIVALS_JUDGED].tolist())

    def note_disagreement(self) -> None:
        run, best = self._run, self._run.archive.best
        assert best is not None
        fits = (each for each in run.archive.candidates if not each.wrong and each is not best)
        rivals = [each for each in fits if each.size <= best.size + LARGER_BY]
        answers = self._answers(best) if rivals else ()
        for rival in sorted(rivals, key=lambda each: each.size)[:RIVALS_JUDGED]:
            for probe, pair in enumerate(zip(answers, self._answers(rival), strict=True)):
                if note := self._note(probe, pair, best, rival):
                    run.archive.remark("ambiguity", note)
                    return

    def _answers(self, candidate: Candidate) -> Column:
        self._run.verifier.score(candidate.body, candidate.stage)  # which makes it the harness's candidate
        return results_of(self._solver.grammar.candidate, self._probes, self._run.harness)

    def _note(
        self, probe: int, answers: tuple[Frozen, Frozen], best: Candidate, rival: Candidate
    ) -> str | None:
        if any(map(is_error, answers)) or is_same(self._types[-1], *answers, self._solver.grammar.tolerance):
            return None
        values = [*(leaf.values[probe] for leaf in self._probes.leaves), *answers]
        typed = zip([*self._types, self._types[-1]], values, strict=True)
        written = [datum for pair in typed if (datum := self._solver.write.datum(*pair))]
        if len(written) < len(values):
            return None
        *inputs, ours, theirs = written
        row, public = flat(form(*inputs, "=>", "...")), self._run.problem.form.scope.to_public
        return (
            f"the examples do not settle {self._run.problem.form.function.name}: add one for {row}, where\n"
            f"  {_quoted(public(best.body))} gives {_quoted(ours)}, but\n"
            f"  {_quoted(public(rival.body))} fits them too and gives {_quoted(theirs)}"
        )

    def _new_probes(self, known: set[tuple[Frozen, ...]]) -> Context:
        """Makes inputs that no example has, the smallest first."""
        rows, probes = list(zip(*(leaf.values for leaf in self._context.leaves), strict=True)), []
        for attempt in range(3 * PROBES):
            row = rows[attempt % len(rows)]
            probes.append(tuple(self._changed(*pair) for pair in zip(self._types, row, strict=False)))
        fresh = [probe for probe in dict.fromkeys(probes) if probe not in known][:PROBES] or rows[:1]
        columns = zip(self._context.leaves, zip(*sorted(fresh, key=size_of), strict=True), strict=True)
        return Context(tuple(leaf._replace(values=values) for leaf, values in columns))

    def _changed(self, type_: Type, value: Frozen) -> Frozen:
        chance, parts = self._chance, parts_of(type_, value)
        if not parts or chance.random() < 0.1:
            pool = self._pool[_kind(type_, value)]
            value = pool[chance.integers(len(pool))] if chance.random() < 0.5 else value
            is_small_int = type_ == INT and abs(value) < LARGEST_INT // 2
            return value + int(chance.integers(0 if value in (0, 1) else -2, 4)) if is_small_int else value
        changed = [self._changed(*part) for part in parts]
        if is_list(type_) and type_ != STRING and chance.random() < 0.5:
            places = chance.integers(len(changed), size=len(changed) + chance.integers(2))
            changed = [changed[index] for index in places]
        return (*value[: len(value) - len(parts)], *changed)
