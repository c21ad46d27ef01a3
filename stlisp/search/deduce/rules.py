"""How a rule of deduction is declared. No rule says how much effort its proposals deserve.

An inverse (a witness function, in Polozov and Gulwani's FlashMeta, 2015) says what a function's operands must
be for its result to meet a spec. A tactic is a search of its own, for what no inverse can see in the rows.
Both only propose: the verifier runs whatever they make.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from stlisp.search.deduce.goal import Goal
from stlisp.search.deduce.specs import Exact, Spec
from stlisp.search.deduce.terms import Term
from stlisp.search.deduce.writer import Operand, Writer
from stlisp.types.terms import Type

F = TypeVar("F", bound=Callable[..., Any])

# The operands of the inverse's function, of which None is one that nothing can be; or a whole term.
Proposals: TypeAlias = Iterator[tuple[Operand | None, ...] | Term]
# Terms, and further searches, which are given goals of less effort as they come later.
Attempts: TypeAlias = Iterator["Term | Tactic"]
Tactic: TypeAlias = Callable[[Goal[Any]], Attempts]
Types: TypeAlias = Type | tuple[Type, ...] | Callable[[Type], bool]


class Rule(NamedTuple):
    propose: Callable[[Any], Iterator[Any]]
    function: str  # must be in the primitive set, unless it is ""
    types: Types
    specs: tuple[type[Spec], ...]
    reads_bank: bool = True
    is_tactic: bool = False
    takes_errors: bool = False  # whether it copes with rows that must raise

    @property
    def name(self) -> str:
        return self.propose.__name__

    def suits(self, spec: Spec) -> bool:
        raises = isinstance(spec, Exact) and spec.raises
        if type(spec) not in self.specs or (raises and not self.takes_errors):
            return False
        if isinstance(self.types, Type):
            return spec.type == self.types
        return spec.type in self.types if isinstance(self.types, tuple) else self.types(spec.type)

    def terms(self, given: Goal[Spec] | Spec, write: Writer) -> Iterator[Term]:
        """Runs an inverse, and writes each of its proposals as a term with holes."""
        for each in self.propose(given):
            if isinstance(each, Term):
                yield each
            elif not any(operand is None for operand in each):
                yield write.call(self.function, *each)


RULES: list[Rule] = []  # of two that are equally promising, the earlier is tried first


def any_type(_: Type) -> bool:
    return True


def _declaring(function: str, types: Types, specs: tuple[type[Spec], ...], **kind: bool) -> Callable[[F], F]:
    def declare(propose: F) -> F:
        RULES.append(Rule(propose, function, types, specs or (Exact,), **kind))
        return propose

    return declare


def inverse(function: str, result: Types, *specs: type[Spec]) -> Callable[[F], F]:
    """Declares an inverse that needs only the spec, which is `Exact` unless others are named."""
    return _declaring(function, result, specs, reads_bank=False)


def inverse_in_bank(function: str, result: Types, *specs: type[Spec]) -> Callable[[F], F]:
    """Declares an inverse that is given the whole goal, and takes some operands from its bank."""
    return _declaring(function, result, specs)


def tactic(function: str, result: Types, *specs: type[Spec], takes_errors: bool = False) -> Callable[[F], F]:
    return _declaring(function, result, specs, is_tactic=True, takes_errors=takes_errors)
