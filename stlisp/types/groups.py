"""Checks top-level forms in the order in which they need each other.

A definition is checked when it is first named, so Tarjan's algorithm finds the groups that call each other
as it goes. Within a group each function has one type. The group becomes generic when it is complete, unless
a variable is part of it. The recursion runs through lambdas, as `partial` would use up the C stack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stlisp.diagnostics import Diagnostic, Error, Stage
from stlisp.limits import FORWARD_CHAIN
from stlisp.types.annotations import TypeReader, split_docstring
from stlisp.types.checker import Checker, Mentions, Status
from stlisp.types.declarations import Checkable, FunctionForm, VariableForm
from stlisp.types.findings import Findings
from stlisp.types.finish import close, refuse_holes, settle
from stlisp.types.forms.body import STATEMENT, check_function, function_type
from stlisp.types.inference import fix_result_numbers, generalise
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import Namespace
from stlisp.types.terms import Parameter, Scheme, parameters_in, substitute
from stlisp.types.tree import Function, FunctionReference, Lambda, Variable
from stlisp.types.unify import WEAK

_ANYTHING = Parameter("a")
UNCHECKED = Scheme((_ANYTHING,), _ANYTHING)


@dataclass(eq=False)
class _Visit:
    form: Checkable
    position: int
    earliest: int  # the lowest position that it reaches among the visits still open
    checker: Checker = field(init=False)
    succeeded: bool = False


class Groups:
    def __init__(
        self, forms: Sequence[Checkable], namespace: Namespace, mentions: Mentions, findings: Findings
    ) -> None:
        self._namespace, self._mentions, self._findings = namespace, mentions, findings
        self._forms = forms
        self._waiting: dict[Function | Variable, Checkable] = {
            form.definition: form for form in forms if isinstance(form, FunctionForm | VariableForm)
        }
        self._stack: list[_Visit] = []
        self._open: dict[Function | Variable, _Visit] = {}
        self._chain = 0  # of definitions being checked before their turn, each for the one before
        self.broken: set[Function | Variable] = set()

    def check(self) -> None:
        for form in self._forms:
            if not isinstance(form, FunctionForm | VariableForm) or form.definition in self._waiting:
                self._visit(form)

    def _status(self, user: _Visit, target: Function | Variable) -> Status:
        if target in self._waiting:
            self._visit_early(self._waiting[target])
        if visit := self._open.get(target):
            user.earliest = min(user.earliest, visit.earliest)
            return Status.OPEN
        return Status.BROKEN if target in self.broken else Status.READY

    def _visit_early(self, form: Checkable) -> None:
        if self._chain == FORWARD_CHAIN:
            message = f"this ends a chain of more than {FORWARD_CHAIN:,} definitions that are each used above"
            raise Error.at(Stage.SYNTAX, message, form.source.span, "move some of them up")
        self._chain += 1
        try:
            self._visit(form)
        finally:
            self._chain -= 1

    def _visit(self, form: Checkable) -> None:
        visit = _Visit(form, len(self._stack), len(self._stack))
        visit.checker = Checker(
            self._namespace, form.source, self._mentions, lambda used: self._status(visit, used)
        )
        self._stack.append(visit)
        if isinstance(form, FunctionForm | VariableForm):
            del self._waiting[form.definition]
            self._open[form.definition] = visit
            visit.checker.uses.update(form.definition.uses)
            form.definition.uses = visit.checker.uses
        visit.succeeded = self._check(visit)
        if visit.earliest == visit.position:
            group, self._stack[visit.position :] = self._stack[visit.position :], []
            self._complete(group)

    def _check(self, visit: _Visit) -> bool:
        checker = visit.checker
        mismatches: list[Diagnostic] = []
        checker.mismatches, checker.warnings = mismatches, self._findings.warnings
        reached_end = self._findings.attempt(lambda: _check_form(visit.form, checker), visit.form.source.span)
        checker.mismatches = None
        self._findings.errors += mismatches
        self._findings.macro_uses |= checker.expander.uses
        return reached_end and not mismatches

    def _complete(self, group: list[_Visit]) -> None:
        sound = all(visit.succeeded and not visit.checker.uses_broken for visit in group)
        sound = sound and self._findings.attempt(lambda: _finish(group), group[0].form.source.span)
        for visit in group:
            form = visit.form
            if isinstance(form, FunctionForm | VariableForm):
                del self._open[form.definition]
                if not sound and not self._falls_back_on_header(form):
                    self.broken.add(form.definition)
            del visit.checker  # a cycle would keep it, and a copy of the namespace, until a collection

    def _falls_back_on_header(self, form: FunctionForm | VariableForm) -> bool:
        """Gives a faulty function the type that its header states in full, so that callers can be checked."""
        if isinstance(form, VariableForm):
            return False
        try:
            header = TypeReader(self._namespace).header(form.arguments, form.rest)
            form.definition.scheme = header.scheme(form.source.span, form.definition.name)
        except Error:
            form.definition.scheme = UNCHECKED
        return form.definition.scheme is not UNCHECKED


def _check_form(form: Checkable, checker: Checker) -> None:
    if isinstance(form, FunctionForm):
        function = checker.owner = form.definition
        header = checker.types.header(form.arguments, form.rest)
        function.argument_names = tuple(name.name for name in header.names)
        function.doc = function.doc or split_docstring(header.body)[0]
        function.scheme = Scheme((), function_type(checker, header))
        function.body = check_function(checker, function.name, header, function.scheme.type, form.source)
    elif isinstance(form, VariableForm):
        variable, checker.earlier = form.definition, form.earlier
        variable.initial = checker.check(
            form.source.items[-1], Expected(variable.type, f"the value of {variable.name}")
        )
    else:
        form.expression = checker.check(
            form.source, STATEMENT if form.is_statement else Expected(checker.fresh())
        )


def _finish(group: list[_Visit]) -> None:
    for visit in group:
        visit.checker.settle_choices()
    for visit in group:
        settle(visit.checker)
        refuse_holes(visit.checker)
    functions = [visit.form.definition for visit in group if isinstance(visit.form, FunctionForm)]
    if len(functions) == len(group):
        _generalise(functions)
    for visit in group:
        _close(visit)
    for function in functions:
        function.scheme = Scheme(function.scheme.parameters, substitute(function.scheme.type, {}))


def _generalise(functions: list[Function]) -> None:
    """Gives every function the group's parameters, its own first, since a call among them passes all on."""
    types = [function.scheme.type for function in functions]
    fix_result_numbers(types, WEAK)
    shared = generalise(types, WEAK)
    for function, type_ in zip(functions, types, strict=True):
        function.scheme = Scheme(tuple(dict.fromkeys([*parameters_in(type_), *shared])), type_)


def _close(visit: _Visit) -> None:
    form, checker = visit.form, visit.checker
    for use in checker.recursive_uses:
        use.instance = use.function.scheme.parameters
    if isinstance(form, FunctionForm | VariableForm):
        close(checker)
        if isinstance(form, VariableForm):
            form.definition.type = substitute(form.definition.type, {})
    elif form.expression is not None:
        if isinstance(form.expression, FunctionReference | Lambda):  # it is only shown, never called
            checker.excuse_dimensions(form.expression.type)
        close(checker, form.expression.type)
