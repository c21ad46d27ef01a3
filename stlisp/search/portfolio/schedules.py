"""Says what the default search runs for each kind of problem. Each schedule reads from top to bottom.

A phase whose condition fails is passed over, as those of deduction are when there are no rows to work from.
"""

from stlisp.machine.tables import variants_of
from stlisp.search import classify, regression, transform
from stlisp.search.grammar.anatomy import is_list, is_recursive, types_inside
from stlisp.search.portfolio.phases import Interrupted, InTurns, Phase, Portfolio, Schedule
from stlisp.search.portfolio.stages import Stages, can_tune
from stlisp.search.problem import Problem
from stlisp.search.run import Run
from stlisp.search.strategy import Steppable

MOST_OPERANDS = 3  # more arguments than these are the columns of a table


def start(run: Run) -> Portfolio:
    s, problem = Stages(run), run.problem
    if classify.suits(problem):
        is_table = problem.data or _describes_things(problem)
        schedule = _for_tables_of_classes(s) if is_table else _for_examples_of_classes(s)
        return Portfolio(schedule, s.saved(s.classification))
    if regression.suits(problem):
        schedule = _for_examples_of_numbers(s) if problem.examples else _for_tables_of_numbers(s)
        return Portfolio(schedule, s.saved(s.regression))
    return Portfolio(_for_scores_of_floats(s) if can_tune(problem) else _in_general(s), s.saved())


def _in_general(s: Stages, *first: Phase, evolution: Steppable | None = None) -> Schedule:
    """Serves examples, other data and other scores. It also follows a specialist that did not suffice."""
    evolution = evolution or s.evolution
    phases = [
        *_transforming(s, passes=1),
        *first,
        *_transforming(s, passes=2, rounds=1),
        Phase(s.deduction, while_=s.deduction_opens),
        *_transforming(s, passes=3),
        Phase(s.deduction_beside_evolution, while_=s.deduction_searches),
        Phase(evolution, while_=s.evolution_searches),
        *_after_a_fit(s),
    ]
    return Schedule(phases, afterwards=Interrupted(evolution, by=s.deduction, when=s.deduction_may_settle))


def _transforming(s: Stages, passes: int, rounds: int = 0) -> list[Phase]:
    """Runs so many passes of transformation in all, after so many rounds of deduction."""
    phases = [
        Phase(s.deduction, while_=lambda: bool(rounds) and s.deduction_opens(rounds)),
        Phase(s.transformation, while_=lambda: s.transformation_searches(passes)),
    ]
    return phases if transform.suits(s.problem) else []


def _after_a_fit(s: Stages) -> list[Phase]:
    return [
        Phase(s.deduction, while_=s.deduction_may_shorten),
        Phase(s.shrinking, while_=s.evolution_may_shorten),
    ]


def _for_scores_of_floats(s: Stages) -> Schedule:
    return _in_general(s, evolution=Interrupted(s.evolution, by=s.tuning, when=s.tuning_is_due))


def _for_examples_of_classes(s: Stages) -> Schedule:
    return _in_general(
        s,
        Phase(s.deduction, while_=s.deduction_opens),
        Phase(s.classification, while_=s.classification_searches),
    )


def _for_tables_of_classes(s: Stages) -> Schedule:
    if not _may_be_exact(s):
        return _in_general(s, Phase(s.classification, suffices=s.explains_data))
    return _in_general(
        s,
        Phase(s.deduction, while_=lambda: s.deduction_opens(rounds=1)),
        Phase(s.classification, while_=s.classification_searches, suffices=s.explains_data),
    )


def _for_tables_of_numbers(s: Stages) -> Schedule:
    if not _may_be_exact(s):
        return _in_general(s, Phase(s.regression, suffices=s.explains_data))
    return _in_general(
        s,
        Phase(s.deduction, while_=lambda: s.deduction_opens(rounds=1)),
        Phase(s.regression, while_=s.unsolved, suffices=s.explains_data),
    )


def _for_examples_of_numbers(s: Stages) -> Schedule:
    def with_regression(rounds: Steppable) -> InTurns:
        return InTurns(rounds, lambda: s.deduction.strategy.effort, s.regression, s.regression_takes_turns)

    evolution = InTurns(
        s.evolution, lambda: s.evolution.strategy.effort, s.regression, s.regression_takes_turns
    )
    phases = [
        *_transforming(s, passes=2),
        Phase(with_regression(s.deduction), while_=s.deduction_opens),
        Phase(with_regression(s.deduction_beside_evolution), while_=s.deduction_searches),
        Phase(evolution, while_=s.evolution_searches),
        Phase(s.regression, while_=s.regression_may_snap, suffices=s.solved),
        *_after_a_fit(s),
    ]
    return Schedule(phases, afterwards=Interrupted(evolution, by=s.deduction, when=s.deduction_may_settle))


def _may_be_exact(s: Stages) -> bool:
    """Says whether the data may be of an exact function, which one round of deduction looks for first."""
    return bool(s.problem.data) and s.can_deduce and _goes_over_something(s.problem)


def _describes_things(problem: Problem) -> bool:
    """Says whether the arguments are a record or a row of attributes, not the operands of a computation."""
    types = [argument.type for argument in problem.form.arguments]
    is_description = len(types) == 1 or all(map(variants_of, types)) or len(types) > MOST_OPERANDS
    return is_description and not problem.form.also and not _goes_over_something(problem)


def _goes_over_something(problem: Problem) -> bool:
    """Says whether an argument is recursive, or is one of a few and a list of plain values, as a text is."""
    types = [argument.type for argument in problem.form.arguments]
    plain = [type_ for type_ in types if is_list(type_) and not any(map(variants_of, types_inside(type_)))]
    return any(map(is_recursive, types_inside(*types))) or (bool(plain) and len(types) <= MOST_OPERANDS)
