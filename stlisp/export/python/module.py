"""Translates the definitions that a module needs, each when it is first named.

A generic function is translated as it stands, and again at the types of each use. If the two differ only in
their type variables, the use takes the generic one. Otherwise it keeps its copy: this is monomorphisation,
done only where Python's values make it necessary.
"""

import ast
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat

from stlisp.assertions import unmet
from stlisp.compiler.deriving import SHOWN, standard
from stlisp.diagnostics import Error, Span, Stage
from stlisp.export.python import library
from stlisp.export.python.annotating import typed, widened, with_void_values
from stlisp.export.python.classes import Classes, docstring
from stlisp.export.python.closures import closed
from stlisp.export.python.data_files import Reading, Writing
from stlisp.export.python.effects import ANYTHING, Facts
from stlisp.export.python.helpers import helper, helper_effects
from stlisp.export.python.idioms import GENERATED, Idioms
from stlisp.export.python.logic import as_partial
from stlisp.export.python.polishing import polished
from stlisp.export.python.properties import Inputs, inputs
from stlisp.export.python.representation import contents, is_sortable, may_be_nan
from stlisp.export.python.scope import settled
from stlisp.export.python.showing import BY_TYPE, Showing
from stlisp.export.python.statements import Translator
from stlisp.export.python.survey import Survey
from stlisp.export.python.syntax import (
    Block,
    assignment,
    call,
    changed,
    definition,
    fresh,
    identifier,
    literal,
    load,
    names_bound,
    names_in,
    outline,
    parameters,
    parsed,
    replaced,
    stem_of,
    store,
)
from stlisp.export.python.tidying import Tidier
from stlisp.export.selection import Selection
from stlisp.limits import INSTANCES
from stlisp.machine.tables import is_set, variants_of
from stlisp.types import tree
from stlisp.types.demands import FOR_ALL
from stlisp.types.terms import (
    FUNCTION,
    INT,
    OPTION,
    TUPLE,
    VOID,
    Kind,
    Parameter,
    Scheme,
    Type,
    arguments_of,
    is_a,
    is_dimension,
    is_function,
    parameters_in,
    substitute,
)
from stlisp.types.tree import Function, Variable

Bindings = dict[Parameter, Type]

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=", "positive?", "negative?")


class Module:
    """`functions` and `variables` hold the statements, by the names that they bind."""

    def __init__(self, selection: Selection) -> None:
        self._survey, self._showing = Survey(selection.definitions), Showing(selection)
        self.facts = Facts(calls=dict(helper_effects()), caught=self._survey.caught)
        self.idioms, self.classes = Idioms(self.facts), Classes(self.facts)
        self.counts_steps, self.sizes_passed = self._survey.counts_steps, self._survey.sizes_passed
        self.functions: dict[str, ast.FunctionDef] = {}
        self.variables: dict[str, ast.stmt] = {}
        self.origins: dict[str, Function | Variable] = {}
        self._names: dict[Variable | tuple[Function, tuple[Type, ...]], str] = {}
        self._meanings: dict[tuple[Function, tuple[Type, ...]], library.Meaning] = {}
        self._shared: set[str] = set()
        self._generic: set[str] = set()
        self.of_any_number: set[str] = set()  # the functions that take integers or floats
        self._copies = Counter[Function]()
        self._selection, self._reading, self._writing = selection, Reading(self), Writing(self)
        self._inputs: dict[Function, Inputs] = {}
        self.tables: set[str] = set()  # the variables that hold their rows

    def applied(self, callee: tree.FunctionReference, operands: list[ast.expr]) -> ast.expr:
        """Translates a call. The callee's types are concrete."""
        function, types = callee.function, callee.instance
        if function.in_library and (special := self._special(function.name, types, callee.span, operands)):
            return special
        if function.in_library and function.name in BY_TYPE:
            function, types = self._showing.function(function.name, *types)
        if script := library.script_in(function, operands):
            message = f"Python has no class {script}, so this cannot be exported"
            raise Error.at(Stage.USAGE, message, callee.span, "give the ranges of its characters in brackets")
        if library.has_meaning(function):
            meaning = self._meanings.get((function, types)) or self._meaning(function, types)
            given = dict(zip(meaning.parameters, operands, strict=True))
            code = meaning.expression and self.idioms.substituted(meaning.expression, given)
            if code and not (library.mentions(function, "...") and library.is_left_open(code)):
                return code
        elif function.builtin:
            raise _refusal(function, callee.span)
        return library.literal_date(function, operands) or call(
            load(self.function(function, types)), *operands
        )

    def _special(
        self, name: str, types: Sequence[Type], span: Span, operands: list[ast.expr]
    ) -> ast.expr | None:
        """Translates the calls whose code is derived from their types."""
        if name in ("read-data", "%read-data"):
            return self._reading.call(types[name == "%read-data"], span, *operands)
        if name == "write-data":
            return self._writing.call(types[0], *operands)
        if name == SHOWN:
            return self.standard("show", types, operands[0])
        if name == FOR_ALL:
            handle, is_demanded = map(ast.literal_eval, operands[:2])
            (described,) = self._selection.mentions[handle]
            assert isinstance(described, Function)
            if described not in self._inputs:
                self._inputs[described] = inputs(described, self._reference)
            rows = self.variable(self._inputs[described].rows)
            self.tables.update(names_in(rows))
            holds = call(helper("for_all"), operands[2], rows, literal(self._inputs[described].fewer))
            return call(helper("demand"), holds, literal(unmet(described))) if is_demanded else holds
        return None

    def _reference(self, name: str, types: Sequence[Type]) -> tree.FunctionReference:
        function = standard(self._selection.namespace.library.lookup, name)
        return tree.FunctionReference(function.scheme.type, function.span, function, tuple(types))

    def standard(self, name: str, types: Sequence[Type], *operands: ast.expr) -> ast.expr:
        return self.applied(self._reference(name, types), list(operands))

    def add(self, function: ast.FunctionDef) -> None:
        """Adds a function that no definition stands behind."""
        origin = Function(stem_of(function.name), Scheme((), VOID), (), in_library=True)
        self.functions[function.name], self.origins[function.name] = function, origin

    def _meaning(self, function: Function, types: tuple[Type, ...]) -> library.Meaning:
        """Reads an entry, and keeps it for the next call unless that needs variables of its own."""
        meaning = library.meaning(function, types, self.sizes_passed(function), self)
        may_meet_nan = function.name in _COMPARISONS and may_be_nan(*types)
        if may_meet_nan or function.name == "subset?":
            assert isinstance(meaning.expression, ast.Compare)
            meaning = meaning._replace(body=[ast.Expr(as_partial(meaning.expression, may_meet_nan))])
        if not names_bound(*meaning.body):
            self._meanings[function, types] = meaning
        return meaning

    def shower(self, type_: Type) -> ast.expr:
        x = fresh(GENERATED + "x")
        return ast.Lambda(parameters([x]), self.standard("show", [type_], load(x)))

    def function(self, function: Function, types: tuple[Type, ...]) -> str:
        """Names the function at these types."""
        general, never = function.scheme.parameters, never_given(function)
        bindings = {
            each: each if is_dimension(each) or each is never else type_
            for each, type_ in zip(general, types, strict=True)
        }
        if (key := (function, (*bindings.values(),))) in self._names:
            return self._names[key]
        self._copies[function] += 1
        if self._copies[function] > INSTANCES:
            message = f"this is needed at more than {INSTANCES:,} different types"
            raise Error.at(Stage.TYPE, message, function.span)
        name = self._names[key] = fresh(function_stem(function) + self._suffix(bindings))
        if key[1] == general and not all(map(is_dimension, general)):
            self._generic.add(name)
        if any(isinstance(each, Parameter) and each.kind is Kind.NUM for each in contents(TUPLE(*key[1]))):
            self.of_any_number.add(name)
        if arguments_of(substitute(function.scheme.type, bindings))[-1] == VOID:
            self.facts.void.add(name)
        code = self._from_meaning(function, bindings, name) or self._from_source(function, bindings, name)
        code = self._finished(changed(code, returns=load("NoReturn")) if never else code)
        doc = docstring("" if function.in_library else function.doc)
        self.functions[name], self.origins[name] = changed(code, body=doc + code.body), function
        if key[1] != general and _is_inferable(function, key[1]):
            generic, variables = self.function(function, general), self.classes.type_variables(bindings)
            if generic in self.functions and outline(replaced(self.functions[generic], variables)) == outline(
                self.functions[name]
            ):
                self._names[key] = generic
        return self._names[key]

    def variable(self, variable: Variable) -> ast.expr:
        if variable.in_library and variable.name == "pi":
            return parsed("math.pi")
        if variable not in self._names:
            assert variable.initial is not None
            type_, is_assigned = settled(substitute(variable.type, {})), variable in self._survey.assigned
            translator = Translator(self, variable.initial, {}, not variable.in_library)
            stem = "_" * variable.in_library + identifier(variable.name)
            name = self._names[variable] = translator.variable(
                stem if is_assigned else stem.upper(), type_, is_assigned
            )
            self.origins[name] = variable
            self._shared.add(name)
            self.variables[name] = ast.AnnAssign(
                store(name), self.classes.annotation(type_), self._initial(variable, translator), 1
            )
        return load(self._names[variable])

    def _initial(self, variable: Variable, translator: Translator) -> ast.expr:
        """Gives a variable's value, by way of a function if it needs statements."""
        assert variable.initial is not None
        code = tree.Lambda(FUNCTION(variable.type), variable.span, [], variable.initial)
        maker = Function(f"%make-{variable.name}", Scheme((), code.type), (), code, in_library=True)
        made = self._finished(translator.top_level(maker, code, fresh(function_stem(maker))))
        match made.body:
            case [ast.Return(value=ast.expr() as value)]:
                return value
        self.functions[made.name], self.origins[made.name] = made, maker
        return call(load(made.name))

    def _from_meaning(self, function: Function, bindings: Bindings, name: str) -> ast.FunctionDef | None:
        if not library.has_meaning(function):
            return None
        meaning = library.meaning(function, (*bindings.values(),), self.sizes_passed(function), self)
        if any(map(library.is_left_open, meaning.body)):
            return None
        *taken, result = arguments_of(substitute(function.scheme.type, bindings))
        annotations = dict(
            zip(meaning.parameters, map(self.classes.annotation, chain(taken, repeat(INT))), strict=False)
        )
        self.facts.annotations |= annotations
        body: Block = (
            [ast.Return(meaning.expression)] if meaning.expression and result != VOID else meaning.body
        )
        self.facts.calls[name] = (
            ANYTHING if function.builtin and function.builtin.effect else self.facts.effect(*body)
        )
        return definition(name, parameters(annotations, annotations), body, self.classes.annotation(result))

    def _from_source(self, function: Function, bindings: Bindings, name: str) -> ast.FunctionDef:
        code = function.code()
        assert code is not None
        made = Translator(self, code.body, bindings, not function.in_library).top_level(function, code, name)
        if not self._selection.takes_cells or function not in self._selection.wanted:
            return made
        pairs = zip(made.args.args, code.parameters, strict=False)
        gaps = [each.arg for each, local in pairs if is_a(local.type, OPTION)]
        cleaned = [assignment(store(gap), call(helper("without_gap"), load(gap))) for gap in gaps]
        return changed(made, body=[*cleaned, *made.body])

    def _finished(self, function: ast.FunctionDef) -> ast.FunctionDef:
        function = Tidier(self.facts, self.idioms, self._shared).function(function)
        function = typed(polished(function, self._shared), self._generic)
        return closed(
            with_void_values(widened(function, self.facts, self._shared), self.facts),
            self.facts,
            self._shared,
        )

    def _suffix(self, bindings: Bindings) -> str:
        """Tells a copy from the generic function by the outermost names of its types."""
        types = [self.classes.annotation(type_) for each, type_ in bindings.items() if type_ is not each]
        return "".join("_" + stem_of([*names_in(each), "none"][0]).lower() for each in types[:2])


def function_stem(function: Function) -> str:
    name = function.name
    if function.in_library:
        return "_" * name.startswith("%") + identifier(name.lower())
    return identifier(name)


def never_given(function: Function) -> Type | None:
    """Gives the result's type if it is a variable that no argument has. Such a function cannot return."""
    *taken, result = arguments_of(substitute(function.scheme.type, {}))
    is_free = (
        isinstance(result, Parameter)
        and result.kind is Kind.ANY
        and result not in parameters_in(TUPLE(*taken))
    )
    return result if is_free and not function.builtin else None


def _is_inferable(function: Function, types: tuple[Type, ...]) -> bool:
    """Tells whether mypy would find these types for the generic one. Lambdas, unions and sets mislead it."""
    *taken, result = arguments_of(substitute(function.scheme.type, {}))
    pairs = [*zip(function.scheme.parameters, types, strict=True)]
    if not all(is_sortable(type_) for each, type_ in pairs if each.kind is Kind.ORD):
        return False
    unions = [each for each, type_ in pairs if any(variants_of(part)[1:] for part in contents(type_))]
    if any(map(is_function, contents(TUPLE(*taken, result)))) and (
        function.in_library or unions or any(map(is_set, types))
    ):
        return False
    is_joined = any(sum(each in parameters_in(type_) for type_ in taken) > 1 for each in unions)
    return not (function.in_library and is_joined) and not any(map(is_function, contents(TUPLE(*types))))


def _refusal(function: Function, span: Span) -> Error:
    message = f"{function.name.removeprefix('%')} needs stlisp itself, so it cannot be exported"
    return Error.at(Stage.USAGE, message, span, "name the definitions to export, and leave this one out")
