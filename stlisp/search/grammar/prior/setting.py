"""Says what the prior's model is given: features of the problem, and of each step of a derivation."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from stlisp.machine.tables import variants_of
from stlisp.search.grammar.anatomy import types_inside
from stlisp.search.grammar.expressions import items
from stlisp.search.grammar.prior import properties
from stlisp.search.grammar.prior.derivation import ARGUMENT, CONSTRUCTOR, FIELD, GIVEN, RAISE, VARIABLE, Step
from stlisp.search.grammar.prior.sorts import has_foreign, sort_of
from stlisp.search.problem import Problem, Raises
from stlisp.syntax.macros import within
from stlisp.syntax.printer import flat
from stlisp.types.show import function_parts
from stlisp.types.terms import FLOAT, Applied, Type, is_function, substitute
from stlisp.types.tree import Local

ROWS_READ, ARGUMENTS_READ = 8, 6
FOREIGN_FUNCTIONS = 4  # about so many give each type


def _alike(variables: Iterable[Local], type_: Type) -> list[Local]:
    return [each for each in variables if substitute(each.type, {}) == type_]


class Setting:
    """`given` has the names and the literals of the blocks in `:also`, and `raise` if an example does so."""

    def __init__(self, problem: Problem) -> None:
        self._problem, form = problem, problem.form
        self.given = {flat(part) for block in form.also for part in within(block.datum) if not items(part)}
        self._types = types_inside(*(each.type for each in form.arguments), form.result)
        fields = (
            field
            for type_ in self._types
            for variant in variants_of(type_)
            if variant.field_names and isinstance(type_, Applied)
            for field in variant.fields_at(type_)
        )
        self._offers = {
            ARGUMENT: Counter(each.type for each in form.arguments),
            FIELD: Counter(fields),
            GIVEN: Counter(block.result for block in form.also),
        }
        self._offers[GIVEN].update(
            function_parts(each)[-1] for each in self._offers[ARGUMENT] if is_function(each)
        )
        if has_foreign(self._types):
            self._offers[GIVEN].update(dict.fromkeys([*self._types, FLOAT], FOREIGN_FUNCTIONS))
        if any(isinstance(row.result, Raises) for row in problem.examples):
            self.given.add(RAISE)
            self._offers[GIVEN][form.result] += 1
        self._of_types: dict[Type, tuple[str, ...]] = {}

    @cached_property
    def features(self) -> list[str]:
        """Describes the signature and the first rows."""
        form, problem = self._problem.form, self._problem
        taken, gives = dict.fromkeys(map(sort_of, self._offers[ARGUMENT])), sort_of(form.result)
        found = [
            f"gives {gives}",
            f"takes {min(len(form.arguments), 3)}",
            *(f"takes {each}" for each in taken),
        ]
        found += [f"from {each} to {gives}" for each in taken]
        found += [f"has {each}" for each in dict.fromkeys(map(sort_of, self._types))]
        rows = [
            row
            for row in (problem.examples or problem.data)[:ROWS_READ]
            if not isinstance(row.result, Raises)
        ]
        seen: dict[str, set[bool]] = {}
        for row in rows:
            arguments = row.arguments[:ARGUMENTS_READ]
            described = properties.of_arguments(arguments) | properties.of_result(arguments, row.result)
            for name, holds in described.items():
                seen.setdefault(name, set()).add(holds)
        found += [
            f"{'always' if all(each) else 'sometimes'} {name}" for name, each in seen.items() if any(each)
        ]
        results = {tuple(properties.atoms(row.result)) for row in rows}
        return found + ["results recur"] * (0 < 3 * len(results) <= 2 * len(rows))

    def of_type(self, type_: Type) -> tuple[str, ...]:
        """Describes a step of which only the type is known."""
        if type_ not in self._of_types:
            offered = [f"offers {kind}" for kind, types in self._offers.items() if type_ in types]
            offered += ["wants the result"] * (type_ == self._problem.form.result)
            self._of_types[type_] = "bias", f"wants {sort_of(type_)}", *offered
        return self._of_types[type_]

    def of_step(self, step: Step, type_: Type) -> tuple[str, ...]:
        found = [
            f"unused {VARIABLE if each in step.variables else ARGUMENT}"
            for each in _alike(step.unused, type_)
        ]
        found += [f"offers {VARIABLE}"] * bool(_alike(step.variables, type_))
        found += [f"waiting {VARIABLE}"] * any(each in step.variables for each in step.unused)
        place = "placed", f"at {step.place}", f"at {step.place} wants {sort_of(type_)}"
        return *self.of_type(type_), *place, *dict.fromkeys(found)

    def of_operand(self, step: Step, type_: Type, index: int) -> tuple[str, ...]:
        """Describes the choice of the sort of one of a step's `open_types`."""
        return "bias", f"{step.token} {index}", f"{step.token} {index} gives {sort_of(type_)}"

    def alternatives(self, step: Step, type_: Type) -> int:
        """Counts the variables, fields, constructors or blocks that the step's token may stand for."""
        if step.token == VARIABLE:
            return len(_alike(step.variables, type_))
        if step.token == CONSTRUCTOR:
            return len(variants_of(type_))
        return self._offers[step.token][type_] if step.token in self._offers else 1
