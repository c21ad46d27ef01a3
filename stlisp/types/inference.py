"""Infers the types of one top-level form, by the method of Hindley (1969) and Milner (1978).

The expected type is passed down, as in bidirectional checking, so that an error is found at the innermost
place. A constructor or field that several types share waits until its type is known.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.syntax.datum import Symbol
from stlisp.types.mismatch import Expected, mismatch
from stlisp.types.namespace import Member
from stlisp.types.show import function_parts, show_type, unused_names
from stlisp.types.terms import (
    INT,
    Applied,
    Dimension,
    Kind,
    Parameter,
    Scheme,
    Type,
    TypeConstructor,
    Unknown,
    parts,
    resolve,
)
from stlisp.types.unify import (
    WEAK,
    MismatchError,
    Rigid,
    TypeTooLargeError,
    bound_size,
    can_unify,
    instantiate,
    is_flexible,
    unify,
    unknowns_in,
)

TOP = WEAK + 1
Candidates = Mapping[TypeConstructor, Member]


@dataclass(eq=False)
class Choice:
    """A choice is a use, at the function type `type`, of a name that several members share."""

    symbol: Symbol
    candidates: Candidates
    type: Type
    owner: Type
    choose: Callable[[Member], None]


def owned_by(owner: Type, candidates: Candidates) -> Member | None:
    owner = resolve(owner)
    return candidates.get(owner.constructor) if isinstance(owner, Applied) else None


class Inference:
    def __init__(self) -> None:
        self.level = TOP
        self.unknowns: list[Unknown] = []
        self.choices: list[Choice] = []
        self.needed_dimensions: list[tuple[Type, Span]] = []  # those that running code must know
        self.named_dimensions: list[Rigid] = []
        self.mismatches: list[Diagnostic] | None = None  # if it is a list, checking goes on after one
        self._muted = False

    def fresh(self, kind: Kind = Kind.ANY) -> Unknown:
        self.unknowns.append(unknown := Unknown(kind, self.level))
        return unknown

    def instance_of(self, scheme: Scheme, span: Span | None = None) -> tuple[Type, tuple[Unknown, ...]]:
        """Instantiates a scheme. With a `span`, the code there needs to know the dimensions in the type."""
        type_, unknowns = instantiate(scheme, self.level)
        self.unknowns += unknowns
        for unknown in unknowns:
            if span and unknown.kind is Kind.DIMENSION and unknown in unknowns_in(type_):
                self.needed_dimensions.append((unknown, span))
        return type_, unknowns

    def expect(self, found: Type, expected: Expected, span: Span) -> None:
        if found is expected.type:
            return
        try:
            try:
                unify(expected.type, found)
            except MismatchError as failure:
                bound_size([expected.type, found])
                self._report(mismatch(expected, found, span, failure))
        except TypeTooLargeError as excess:
            raise excess.at(span) from None

    def _report(self, error: Error) -> None:
        """Notes a mismatch. One tends to cause more, so the rest of its statement reports none."""
        if self.mismatches is None:
            raise error from None
        if not self._muted:
            self.mismatches += error.diagnostics
        self._muted = True

    def resume(self) -> None:
        """Marks the end of a statement."""
        self._muted = False

    def number(self, expected: Expected, span: Span) -> Type:
        """Gives the type of a whole-number literal."""
        wanted = resolve(expected.type)
        if wanted is INT or (type(wanted) is Unknown and wanted.kind is Kind.NUM):
            return wanted
        self.expect(number := self.fresh(Kind.NUM), expected, span)
        return number

    def parts_expected(self, constructor: TypeConstructor, count: int, expected: Expected) -> Sequence[Type]:
        """Gives the arguments of the expected type if it is of this constructor, or else new unknowns."""
        wanted = resolve(expected.type)
        if (
            isinstance(wanted, Applied)
            and wanted.constructor is constructor
            and len(wanted.arguments) == count
        ):
            return wanted.arguments
        return [self.fresh() for _ in range(count)]

    def settle_choices(self) -> None:
        """Makes every choice that the types so far allow."""
        while self.choices:
            waiting = [choice for choice in self.choices if not self._settle(choice)]
            if len(waiting) == len(self.choices):
                return
            self.choices = waiting[::-1]  # so that a chain of choices settles from either end

    def _settle(self, choice: Choice) -> bool:
        known = owned_by(choice.owner, choice.candidates)
        members = [known] if known else choice.candidates.values()
        fitting = [member for member in members if can_unify(instantiate(member.scheme)[0], choice.type)]
        if not fitting:
            raise _no_member_fits(choice)
        if len(fitting) == 1:
            self._choose(choice, fitting[0])
        choice.candidates = {member.variant.owner: member for member in fitting}
        return len(fitting) == 1

    def _choose(self, choice: Choice, member: Member) -> None:
        type_, unknowns = instantiate(member.scheme, _deepest(choice.type))
        self.unknowns += unknowns
        self.expect(type_, Expected(choice.type), choice.symbol.span)
        choice.choose(member)

    def force_choices(self) -> None:
        """Makes the remaining choices in order, where the user's own type hides the library's."""
        self.settle_choices()
        while self.choices:
            self.choices.sort(key=lambda choice: -choice.symbol.span.start)
            sharers = Counter(unknown for choice in self.choices for unknown in set(unknowns_in(choice.type)))
            affects_others = False
            while self.choices and not affects_others:
                choice = self.choices.pop()
                affects_others = any(sharers[unknown] > 1 for unknown in unknowns_in(choice.type))
                self._choose(choice, _users_own(choice))
            self.settle_choices()

    def generalise_local(self, type_: Type, first_choice: int) -> tuple[Parameter, ...]:
        """Generalises a lambda's type, once `level` is back at that of the scope that binds it."""
        earlier, self.choices = self.choices[:first_choice], self.choices[first_choice:]
        self.settle_choices()
        for choice in self.choices:
            for unknown in unknowns_in(choice.type):
                if isinstance(unknown, Rigid) and unknown.level > self.level:
                    raise _ambiguous(choice)
                unknown.level = min(unknown.level, self.level)
        self.choices = earlier + self.choices
        fix_result_numbers([type_], self.level)
        return generalise([type_], self.level)

    def name_dimensions(self) -> None:
        for dimension in self.named_dimensions:
            dimension.solution = dimension.parameter

    def excuse_dimensions(self, type_: Type) -> None:
        excused = set(unknowns_in(type_))
        self.needed_dimensions = [need for need in self.needed_dimensions if resolve(need[0]) not in excused]

    def require_dimensions(self) -> None:
        for dimension, span in self.needed_dimensions:
            if isinstance(resolve(dimension), Unknown):
                hint = "state the type with (the (Vector 3) ...), or name the dimension with with-dim"
                raise Error.at(Stage.TYPE, "nothing decides a dimension that this needs", span, hint)

    def close(self, shown: Type | None = None) -> None:
        """Fixes the types that nothing decided, but for a variable's and those open in the `shown` type."""
        bound_size(self.unknowns)
        spared = set(unknowns_in(shown)) if shown else set()
        for unknown in map(resolve, self.unknowns):
            if isinstance(unknown, Unknown):
                stays_open = unknown.level == WEAK or (unknown in spared and is_flexible(unknown))
                if unknown.kind is Kind.NUM or not stays_open:
                    unknown.solution = Dimension(0) if unknown.kind is Kind.DIMENSION else INT


def _users_own(choice: Choice) -> Member:
    own = [member for member in choice.candidates.values() if not member.variant.owner.in_library]
    if len(own) != 1:
        raise _ambiguous(choice)
    return own[0]


def _deepest(type_: Type) -> int:
    return max((unknown.level for unknown in unknowns_in(type_)), default=TOP) + 1


def fix_result_numbers(function_types: Sequence[Type], level: int) -> None:
    """Makes an `Int` of each number that no argument decides: `(define (one) 1)` gives an `Int`."""
    decided = {
        u for type_ in function_types for part in function_parts(type_)[:-1] for u in unknowns_in(part)
    }
    for unknown in [unknown for type_ in function_types for unknown in unknowns_in(type_)]:
        if (
            is_flexible(unknown)
            and unknown.kind is Kind.NUM
            and unknown.level > level
            and unknown not in decided
        ):
            unknown.solution = INT


def generalise(types: Sequence[Type], level: int) -> tuple[Parameter, ...]:
    """Turns into parameters the unknowns of `types` that nothing at `level` or outside it can see."""
    free = dict.fromkeys(
        unknown for type_ in types for unknown in unknowns_in(type_) if unknown.level > level
    )
    taken = {unknown.parameter.name for unknown in free if isinstance(unknown, Rigid)}
    taken |= {part.name for type_ in types if free for part in parts(type_) if isinstance(part, Parameter)}
    type_names, dimension_names = unused_names(Kind.ANY, taken), unused_names(Kind.DIMENSION, taken)
    parameters = []
    for unknown in free:
        if isinstance(unknown, Rigid):
            parameters.append(unknown.parameter)
        else:
            name = next(dimension_names if unknown.kind is Kind.DIMENSION else type_names)
            parameters.append(Parameter(name, unknown.kind))
        unknown.solution = parameters[-1]
    return tuple(parameters)


def _ambiguous(choice: Choice) -> Error:
    owners = " or ".join(member.variant.owner.name for member in choice.candidates.values())
    hint = "write " + " or ".join(member.qualified_name for member in choice.candidates.values())
    message = f"{choice.symbol.name} is ambiguous here: it could belong to {owners}"
    return Error.at(Stage.TYPE, message, choice.symbol.span, hint)


def _no_member_fits(choice: Choice) -> Error:
    def shown(type_: Type) -> str:
        *arguments, result = function_parts(type_)
        return show_type(type_ if arguments else result)

    message = f"{choice.symbol.name} must be {shown(choice.type)} here, but no type that has it fits"
    hint = "; ".join(
        f"{member.qualified_name} is {shown(member.scheme.type)}" for member in choice.candidates.values()
    )
    return Error(Diagnostic(Stage.TYPE, message, choice.symbol.span, hint=hint))
