"""Checks an `evolve` form before anything runs: its options, its rows, its score and its blocks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block, check_block, named_block
from stlisp.types.instances import types_in_play
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.option_values import VALUE_TYPES, as_written_in_full
from stlisp.types.options import OPTIONS, ORACLES, READING_OPTIONS, Takes, read_options
from stlisp.types.productions import Productions
from stlisp.types.references import reachable
from stlisp.types.rows import (
    Rows,
    check_inputs,
    check_rows,
    refuse_incomparable,
    usual_instance,
    written_rows,
)
from stlisp.types.scope import Scope
from stlisp.types.show import function_parts, show_type
from stlisp.types.sketches import with_known_functions
from stlisp.types.terms import BOOL, FLOAT, FUNCTION, INT, LIST, TUPLE, Applied, Parameter, Type, substitute
from stlisp.types.tree import Expression, Function, FunctionReference, Local, walk

_SCORE_TYPES = (INT, FLOAT, LIST(INT), LIST(FLOAT))


@dataclass(frozen=True, eq=False)
class Evolve:
    """This step learns `function`."""

    scope: Scope
    span: Span
    options: Mapping[str, Datum]  # each value as it is written
    values: Mapping[str, Expression | str]  # of the options that are numbers, texts or choices
    examples: Rows | None
    data: Rows | None
    fitness: Expression | None
    locals: tuple[Local, ...]
    using: tuple[Block, ...] | None
    also: tuple[Block, ...]
    without: tuple[Datum, ...]
    sketch: Block | None
    start: tuple[Datum, ...]
    inputs: Rows | None = None
    like: Expression | None = None
    ensures: Expression | None = None
    objectives: int = 0  # the parts of a score that is a tuple, which `fitness` gives as a list of floats
    learned: Datum | None = None  # the pinned body
    checked: str | None = None  # the digest beside it
    uses: Mapping[Symbol, object] = field(default_factory=dict)  # what the names in the form mean

    @property
    def rows(self) -> list[Rows]:
        return [rows for rows in (self.examples, self.data, self.inputs) if rows]

    @property
    def oracle(self) -> Expression | None:
        """Gives the reference or the property, at the types of the inputs."""
        return self.like or self.ensures

    @property
    def function(self) -> Function:
        return self.scope.function

    @property
    def arguments(self) -> Sequence[Local]:
        return self.scope.arguments

    @property
    def result(self) -> Type:
        return self.scope.result

    @property
    def maximize(self) -> bool:
        return ":maximize" in self.options

    @property
    def is_from_python(self) -> bool:
        """Tells whether the options were written as Python's keywords."""
        return self.span.source.name == python_title(self.function.name)

    def place(self, option: str) -> Span:
        return self.options[option].span if option in self.options else self.span

    def block(self, datum: Datum) -> Block:
        """Makes the block that `datum` stands for in `:using`.

        A function's name becomes a call with holes.
        """
        return named_block(self.scope, datum, self.locals)

    def with_locals(self, body: Datum) -> Datum:
        """Wraps the body in a `locals` form, if the `evolve` has `:locals`."""
        return form("locals", Form(_listed(self.options, ":locals")), body) if self.locals else body

    def productions(self, blocks: Iterable[Block], types: Iterable[Type] = ()) -> Productions:
        """Makes the productions of these blocks and of the ones that are always there, each once."""
        every = list({block.text: block for block in (*self._own_blocks(), *blocks)}.values())
        given = [*(local.type for local in (*self.arguments, *self.locals)), self.result, *types]
        sketches = [self.sketch] if self.sketch else []
        in_play = types_in_play(given, every + sketches, derive=self.using is not None)
        return Productions(every, in_play, self.result, self.sketch, self.block, self.using or self.also)

    def _own_blocks(self) -> Iterator[Block]:
        for local in (*self.arguments, *self.locals):
            yield self.block(Symbol(local.name))
        for number in range(len(self.locals)):
            yield self.block(Symbol(f"set-var-{number + 1}"))

    def unbuildable(self, productions: Productions) -> Error:
        """Makes the error for blocks that make no tree."""
        from stlisp.types.possibilities import missing

        lacking = missing(productions.items, len(productions.types), productions.root)
        names = " or ".join(show_type(productions.types[number]) for number in lacking)
        goal = "fill the sketch" if self.sketch else f"make the result, {show_type(self.result)}"
        message = f"these blocks cannot {goal}: nothing makes {names} from the arguments and constants"
        hint = f"add a constant or a function that gives {names}"
        return Error.at(
            Stage.TYPE, message, self.place(":using" if self.using is not None else ":without"), hint
        )


def python_title(name: str) -> str:
    """Gives the name of the source that Python's `evolve` writes for a function."""
    return f"<evolve {name}>"


def check_evolve(scope: Scope) -> Evolve:
    with scope.recording() as uses:
        checked = _check_options(scope)
        return replace(checked, uses=uses, learned=_learned(checked), checked=_digest(checked))


def _learned(checked: Evolve) -> Datum | None:
    if (written := checked.options.get(":learned")) is None:
        return None
    scope, body = checked.scope, checked.scope.to_private(written)
    try:
        _refuse_indirect_use(scope, scope.body(body))
    except Error as error:
        *others, last = error.diagnostics
        hint = f"{last.hint}\nto search for {scope.function.name} afresh, delete :learned".lstrip()
        raise Error(*others, replace(last, hint=hint)) from None
    return body


def _digest(checked: Evolve) -> str | None:
    match checked.options.get(":checked"):
        case None:
            return None
        case Literal(value=str(digest)):
            return digest
    message = ":checked takes the text that stlisp pin writes"
    raise Error.at(Stage.SYNTAX, message, checked.place(":checked"), "delete it, and pin the file again")


def _check_options(scope: Scope) -> Evolve:
    span = scope.source.span
    options = read_options(scope.options, span)
    variables = tuple(
        Local(f"get-var-{number}", scope.local_type(datum), assigned=True)
        for number, datum in enumerate(_listed(options, ":locals"), 1)
    )
    using, also = (
        tuple(_block(scope, datum, variables) for datum in _listed(options, name))
        for name in (":using", ":also")
    )
    sketch, functions = _sketch(scope, options[":sketch"], variables) if ":sketch" in options else (None, [])
    fitness, objectives = _fitness(scope, options)
    checked = Evolve(
        scope,
        span,
        options,
        values=dict(_values(scope, options, fitness)),
        examples=check_rows(scope, options[":examples"], ":examples") if ":examples" in options else None,
        data=check_rows(scope, options[":data"], ":data") if ":data" in options else None,
        fitness=fitness,
        objectives=objectives,
        locals=variables,
        using=(*using, *functions) if ":using" in options else None,
        also=() if ":using" in options else (*also, *functions),
        without=tuple(_refused(scope, datum, variables) for datum in _listed(options, ":without")),
        sketch=sketch,
        start=_starts(scope, options, variables),
    )
    instance = usual_instance(scope, checked.examples)
    checked = _with_oracle(checked, instance)
    if ":inputs" in options:
        checked = replace(checked, inputs=check_inputs(scope, options[":inputs"], instance))
    _check_uses(checked)
    return checked


def _with_oracle(checked: Evolve, instance: Mapping[Parameter, Type]) -> Evolve:
    scope, name = checked.scope, next(filter(checked.options.__contains__, ORACLES), None)
    if name is None:
        return checked
    datum, signature = checked.options[name], function_parts(substitute(scope.function.scheme.type, instance))
    if not scope.arguments:
        raise Error.at(
            Stage.TYPE, f"{scope.function.name} takes no arguments, so it has no inputs", datum.span
        )
    if name == ":ensures":
        why = "the property, a function of the arguments and the result,"
        return replace(checked, ensures=scope.option(datum, FUNCTION(*signature, BOOL), why))
    refuse_incomparable(signature[-1], datum.span)
    like, without = scope.option(datum, FUNCTION(*signature), "the reference"), checked.without
    is_wanted = checked.using is not None or flat(datum) in map(flat, _listed(checked.options, ":also"))
    if isinstance(like, FunctionReference) and like.function.in_library and not is_wanted:
        without = (*without, Symbol(scope.name_for(like.function)))  # the user's are no blocks as it is
    return replace(checked, like=like, without=without)


def check_further_rows(checked: Evolve, written: Brackets) -> Rows:
    """Checks more examples for an `evolve`, as if they stood in it."""
    rows = written_rows(checked.scope, written, ":examples")
    _refuse_early_use(checked.function, rows.expressions)
    return rows


def _listed(options: Mapping[str, Datum], name: str) -> tuple[Datum, ...]:
    datum = options.get(name, Form(()))
    if not isinstance(datum, Form | Brackets):
        hint = f"write {name} {OPTIONS[name].takes.value}"
        raise Error.at(Stage.SYNTAX, f"{name} takes a list in parentheses", datum.span, hint)
    return datum.items


def _values(
    scope: Scope, options: Mapping[str, Datum], fitness: Expression | None
) -> Iterator[tuple[str, Expression | str]]:
    for name, datum in options.items():
        option = OPTIONS[name]
        if option.takes is Takes.CHOICE:
            yield name, option.choice(datum)
        elif name == ":goal" and (whole := _whole_goal(scope, datum, fitness)):
            yield name, whole
        elif option.takes is Takes.WEIGHTS and isinstance(datum, Literal) and isinstance(datum.value, str):
            yield name, datum.value
        elif option.takes in VALUE_TYPES:
            value = as_written_in_full(option, datum)
            yield name, scope.option(value, VALUE_TYPES[option.takes], f"the value of {name}")
            if isinstance(datum, Literal):
                option.check(datum.value, datum.span)


def _whole_goal(scope: Scope, datum: Datum, fitness: Expression | None) -> Expression | None:
    """Checks the goal as an `Int` where the score or the literal is whole, since a `Float` might round it."""
    is_literal = isinstance(datum, Literal) and type(datum.value) is int
    if is_literal or is_whole_score(fitness):
        with suppress(Error):
            return scope.option(datum, INT)
    return None


def is_whole_score(fitness: Expression | None) -> bool:
    return fitness is not None and substitute(fitness.type, {}) in (INT, LIST(INT))


def _fitness(scope: Scope, options: Mapping[str, Datum]) -> tuple[Expression | None, int]:
    """Gives the score, and the number of its objectives if it is a tuple."""
    if (datum := options.get(":minimize") or options.get(":maximize")) is None:
        return None, 0
    name, fitness = scope.function.name, scope.option(datum)
    type_ = substitute(fitness.type, {})
    parts = type_.arguments if isinstance(type_, Applied) and type_.constructor is TUPLE else ()
    if type_ not in _SCORE_TYPES and not (parts and set(parts) <= {INT, FLOAT}):
        message = f"a score is a number, or a list or a tuple of numbers, but this is {show_type(type_)}"
        raise Error.at(Stage.TYPE, message, datum.span)
    _refuse_indirect_use(scope, fitness)
    if not uses_of(scope.function, fitness):
        message = f"this score does not use {name}, so every candidate would get the same one"
        raise Error.at(Stage.TYPE, message, datum.span, f"call {name} in it, or pass {name} to a helper")
    if not parts:
        return fitness, 0
    for option in filter(options.__contains__, (":goal", ":strategy", ":parsimony", ":cluster")):
        message = f"{option} cannot go with a score that is a tuple of objectives"
        raise Error.at(Stage.SYNTAX, message, options[option].span, "to have one objective, add them up")
    return scope.option(_as_floats(datum, parts)), len(parts)


def _as_floats(score: Datum, parts: Sequence[Type]) -> Datum:
    """Writes the list of a tuple's numbers."""
    names = [Symbol(f"objective-{number}") for number in range(len(parts))]
    floats = (
        form(LIBRARY_PREFIX + "int->float", name) if part == INT else name
        for name, part in zip(names, parts, strict=True)
    )
    return form(LIBRARY_PREFIX + "let", form(form(form("tuple", *names), score)), Brackets(tuple(floats)))


def uses_of(function: Function, expression: Expression) -> list[FunctionReference]:
    return [
        node for node in walk(expression) if isinstance(node, FunctionReference) and node.function is function
    ]


def _refuse_indirect_use(scope: Scope, expression: Expression) -> None:
    """Refuses a helper that calls the function. Only the expression itself is linked to the candidate."""
    name = scope.function.name
    for node in walk(expression):
        helper = node.function if isinstance(node, FunctionReference) else scope.function
        if helper is not scope.function and scope.function in reachable(node, into_library=False):
            message = f"{helper.name} uses {name}, which has not been learned yet"
            hint = f"give {helper.name} a parameter, and pass {name} to it"
            raise Error.at(Stage.TYPE, message, node.span, hint)


def _block(scope: Scope, datum: Datum, variables: Sequence[Local]) -> Block:
    block = named_block(scope, scope.to_private(datum), variables)
    _refuse_indirect_use(scope, block.expression)
    return block


def _refused(scope: Scope, datum: Datum, variables: Sequence[Local]) -> Datum:
    datum = scope.to_private(datum)
    if isinstance(datum, Symbol):
        if any(datum.name == argument.name for argument in scope.arguments):
            raise Error.at(
                Stage.TYPE, f"{datum.span.text} is an argument, so it is always a block", datum.span
            )
        if scope.lookup_private(datum) is not None:
            return datum
    return check_block(scope, datum, variables).datum


def _sketch(scope: Scope, datum: Datum, variables: Sequence[Local]) -> tuple[Block, list[Block]]:
    """Gives the sketch, and blocks for the known functions that it binds."""
    sketch = check_block(scope, scope.to_private(datum), variables, scope.result)
    if not sketch.holes:
        raise Error.at(Stage.TYPE, "this sketch has no ?, so there is nothing to learn", datum.span)
    _refuse_indirect_use(scope, sketch.expression)
    return with_known_functions(scope, sketch, variables)


def _starts(scope: Scope, options: Mapping[str, Datum], variables: Sequence[Local]) -> tuple[Datum, ...]:
    bodies = _listed(options, ":start")
    try:
        return tuple(_start(scope, scope.to_private(datum), variables) for datum in bodies)
    except Error as error:
        if not isinstance(bodies[0], Symbol):
            raise
        hint = ":start takes a list of bodies, so one call needs two pairs of parentheses: :start ((f x))"
        raise Error(*(replace(each, hint=hint) for each in error.diagnostics)) from None


def _start(scope: Scope, datum: Datum, variables: Sequence[Local]) -> Datum:
    body = check_block(scope, datum, variables, scope.result)
    if body.holes:
        message = "a body in :start is whole"
        raise Error.at(Stage.TYPE, message, body.holes[0].span, "a body with ? goes in :sketch")
    _refuse_indirect_use(scope, body.expression)
    return datum


def _refuse_early_use(function: Function, expressions: Iterable[Expression]) -> None:
    for expression in expressions:
        if function in reachable(expression, into_library=False):
            raise Error.at(
                Stage.TYPE, f"this uses {function.name}, which has not been learned yet", expression.span
            )


def _check_uses(checked: Evolve) -> None:
    """Checks that the function is used only where there is a candidate, and that the blocks suffice."""
    if not any(rows.path for rows in checked.rows):
        for name in filter(READING_OPTIONS.__contains__, checked.options):
            message = f"{name} says how to read a file, but the rows do not come from one"
            raise Error.at(Stage.SYNTAX, message, checked.place(name))
    early = [value for value in checked.values.values() if not isinstance(value, str)]
    early += [expression for rows in checked.rows for expression in rows.expressions]
    _refuse_early_use(checked.function, [*early, *filter(None, [checked.oracle])])
    if checked.using is not None:
        from stlisp.types.possibilities import missing

        productions = checked.productions(checked.using)
        if missing(productions.items, len(productions.types), productions.root):
            raise checked.unbuildable(productions)
