"""Checks one text: names everything that it defines, and then checks its forms.

Imports come first, then plain definitions, then the forms that macros stand for, so that any of them may be
used anywhere in the text. An `evolve`'s options come last, when every type that they could need is known.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse
from typing import TypeAlias

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.syntax.datum import Char, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import Expander, Macro, key_of, symbols
from stlisp.types.annotations import name_in, split_docstring
from stlisp.types.checker import Mentions, assigned_names
from stlisp.types.datatypes import DataType, complete
from stlisp.types.declarations import Checkable, ExpressionForm, FunctionForm, VariableForm, read_macro
from stlisp.types.evolve import Evolve, check_evolve
from stlisp.types.findings import Findings
from stlisp.types.forms.body import split_definition
from stlisp.types.groups import UNCHECKED, Groups
from stlisp.types.namespace import LIBRARY_PREFIX, Definition, Entry, Namespace, members_of
from stlisp.types.options import read_options
from stlisp.types.references import named_by
from stlisp.types.scope import Scope
from stlisp.types.special import SPECIAL_FORMS, SpecialForm, items_of
from stlisp.types.steps import Evaluate, Initialise, Test
from stlisp.types.terms import Unknown
from stlisp.types.tree import Expression, Function, Lambda, Variable, children
from stlisp.types.unify import WEAK

Step: TypeAlias = Evaluate | Initialise | Evolve
Importer: TypeAlias = Callable[[str, Span, Namespace], list[Step]]


@dataclass(eq=False)
class _Slot:
    """A slot is a top-level form's place in the text, which comes to hold what the form stands for."""

    datum: Datum
    expander: Expander = field(default_factory=Expander)
    depth: int = 0  # of macro expansions
    is_statement: bool = False
    contents: list["_Slot | Checkable | Scope | Step"] = field(default_factory=list)

    def flattened(self) -> Iterator[Checkable | Scope | Step]:
        pending = self.contents[::-1]
        while pending:
            if isinstance(item := pending.pop(), _Slot):
                pending.extend(reversed(item.contents))
            else:
                yield item


class Unit:
    def __init__(
        self, data: Sequence[Datum], namespace: Namespace, mentions: Mentions, importer: Importer
    ) -> None:
        self._data, self._namespace, self._mentions, self._importer = data, namespace, mentions, importer
        self._findings = Findings()
        self._defined: dict[str, tuple[Span, bool]] = {}  # each name's place, and whether types may share it
        self._types: list[DataType] = []
        self._evolves: list[_Slot] = []
        self._assigned: set[str] | None = None
        self._items: list[Checkable | Scope | Step] = []
        self.definitions: list[Definition] = []
        self.scopes: list[Scope] = []  # of each `evolve`
        self.is_declared = False  # until then, no expression is checked

    def check_definitions(self) -> None:
        """Checks everything but the options of `evolve`."""
        slots = [_Slot(datum) for datum in self._data]
        self._declare_all(slots)
        complete(self._types, lambda step: self._findings.attempt(step, self._data[0].span))
        self._each(self._evolves, self._declare_evolve)
        self._findings.raise_any()  # a name that is missing would make errors of its uses
        self.is_declared = True
        self._items = [item for slot in slots for item in slot.flattened()]
        forms = [
            item for item in self._items if isinstance(item, FunctionForm | VariableForm | ExpressionForm)
        ]
        groups = Groups(forms, self._namespace, self._mentions, self._findings)
        groups.check()
        if self._findings.errors:
            for scope in (item for item in self._items if isinstance(item, Scope)):
                self._findings.attempt(partial(_check_despite, groups.broken, scope), scope.source.span)
        self._findings.raise_any()

    @property
    def warnings(self) -> list[Diagnostic]:
        return self._findings.own_warnings()

    def trees(self) -> list[Expression]:
        return [tree for item in self._items if (tree := _tree_of(item))]

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        unrun = {definition for item in self._items if (definition := _bound_by_running(item))}
        for item in filterfalse(self._is_test, self._items):
            if isinstance(item, VariableForm | ExpressionForm) and (tree := _tree_of(item)):
                self._findings.attempt(partial(_refuse_early_use, tree, unrun), tree.span)
                steps.append(
                    Initialise(item.definition) if isinstance(item, VariableForm) else Evaluate(tree)
                )
            elif isinstance(item, Scope):
                self._findings.attempt(partial(_add_evolve, item, steps), item.source.span)
            elif isinstance(item, Evaluate | Initialise | Evolve):
                steps.append(item)
            unrun -= {_bound_by_running(item)}
        self._findings.raise_any()
        return steps

    def tests(self) -> list[Test]:
        forms = (item for item in self._items if isinstance(item, ExpressionForm) and self._is_test(item))
        return [
            Test(title.value, form.source.span, form.expression)
            for form in forms
            if isinstance(title := items_of(form.source)[1], Literal) and isinstance(title.value, str)
            if form.expression
        ]

    def _is_test(self, item: object) -> bool:
        return isinstance(item, ExpressionForm) and self._keyword(item.source) == "test"

    def _each(self, slots: Sequence[_Slot], action: Callable[[_Slot], None]) -> None:
        for slot in slots:
            self._findings.attempt(partial(action, slot), slot.datum.span)

    def _head(self, datum: Datum) -> Entry | None:
        head = datum.items[0] if isinstance(datum, Form) and datum.items else None
        if not isinstance(head, Symbol):
            return None
        if isinstance(entry := self._namespace.lookup(head), SpecialForm | Macro):  # no checker may meet it
            self._namespace.record([(head, entry)])
        return entry

    def _keyword(self, datum: Datum) -> str:
        head = self._head(datum)
        return head.name if isinstance(head, SpecialForm) else ""

    def _declare_all(self, slots: list[_Slot]) -> None:
        while slots:
            keywords = [self._keyword(slot.datum) for slot in slots]
            self._each(
                [slot for slot, word in zip(slots, keywords, strict=True) if word == "import"], self._import
            )
            others = []
            for slot, word in zip(slots, keywords, strict=True):
                if word in _DECLARERS:
                    self._each([slot], partial(_DECLARERS[word], self))
                elif word != "import":
                    others.append(slot)
            slots = self._expand_all(others)

    def _expand_all(self, slots: list[_Slot]) -> list[_Slot]:
        """Expands macros and gives the forms to look at next.

        One whose head is unknown, or is a form that a macro may yet define, waits.
        """
        expandable = [slot for slot in slots if self._stands_for_others(slot.datum)]
        self._each(expandable, self._expand)
        inner = [item for slot in expandable for item in slot.contents if isinstance(item, _Slot)]
        expanded = set(expandable)
        for slot in set(slots) - expanded:
            slot.contents = [ExpressionForm(slot.datum, slot.is_statement)]
        waiting = [
            slot
            for slot in slots
            if inner
            and slot not in expanded
            and isinstance(slot.datum, Form)
            and isinstance(self._head(slot.datum), SpecialForm | None)
        ]
        return inner + waiting

    def _stands_for_others(self, datum: Datum) -> bool:
        """Tells whether the form is a macro's use, or a `do` with definitions or tests in it."""
        if self._keyword(datum) == "do":
            inside = items_of(datum)[1:]
            return any(
                self._keyword(item) in (*_DECLARERS, "import", "test") or self._stands_for_others(item)
                for item in inside
            )
        return isinstance(self._head(datum), Macro)

    def _expand(self, slot: _Slot) -> None:
        head = self._head(slot.datum)
        assert isinstance(slot.datum, Form)
        if isinstance(head, Macro):
            expanded = slot.expander.expand(head, slot.datum, slot.depth)
            self._findings.macro_uses.setdefault(slot.datum.span, head)
            slot.contents = [_Slot(expanded, slot.expander, slot.depth + 1, slot.is_statement)]
        else:
            *statements, last = slot.datum.items[1:]
            slot.contents = [_Slot(item, slot.expander, slot.depth, is_statement=True) for item in statements]
            slot.contents.append(_Slot(last, slot.expander, slot.depth, slot.is_statement))

    def _import(self, slot: _Slot) -> None:
        match items_of(slot.datum):
            case [_, Literal(value=str(path), span=span)] if not isinstance(path, Char):
                slot.contents = list(self._importer(path, span, self._namespace))
            case _:
                raise Error.at(Stage.SYNTAX, 'import is written (import "file.stl")', slot.datum.span)

    def _claim(self, key: str, name: Symbol, is_shared: bool = False) -> None:
        if name.name.startswith(LIBRARY_PREFIX):
            raise Error.at(
                Stage.SYNTAX, f"names that start with {LIBRARY_PREFIX} are the library's", name.span
            )
        first, was_shared = self._defined.get(key, (None, False))
        if first and not (is_shared and was_shared):
            related = ((first, "first defined here"),)
            raise Error(Diagnostic(Stage.TYPE, f"{name.name} is defined twice", name.span, related=related))
        self._defined[key] = name.span, is_shared

    def _bind(self, name: Symbol, definition: Function | Variable | Macro) -> None:
        self._claim(key_of(name), name)
        self._namespace.entries[key_of(name)] = definition
        self.definitions.append(definition)
        if not isinstance(definition, Macro):
            definition.uses[name] = definition

    def _declare_definition(self, slot: _Slot) -> None:
        source = _form_in(slot)
        name, arguments, rest = split_definition(source)
        doc = "" if arguments is not None else split_docstring(rest)[0]
        if arguments is None and self._keyword(value := rest[-1]) == "lambda" and not self._is_assigned(name):
            assert isinstance(value, Form)
            SPECIAL_FORMS["lambda"].validate(value)
            arguments, rest = items_of(value.items[1]), value.items[2:]
        form: FunctionForm | VariableForm
        if arguments is None:
            variable = Variable(name.name, Unknown(level=WEAK), source, name.span, doc)
            earlier = self._namespace.lookup(name)
            form = VariableForm(source, variable, {key_of(name): earlier} if earlier else {})
        else:
            function = Function(name.name, UNCHECKED, (), source=source, span=name.span, doc=doc)
            form = FunctionForm(source, function, arguments, rest)
        self._bind(name, form.definition)
        slot.contents = [form]

    def _is_assigned(self, name: Symbol) -> bool:
        if self._assigned is None:
            self._assigned = assigned_names(self._data)
        return name.name in self._assigned

    def _declare_macro(self, slot: _Slot) -> None:
        macro = read_macro(_form_in(slot), self._namespace)
        self._bind(name_in(macro.pattern.items[0]), macro)
        slot.contents = []

    def _declare_type(self, slot: _Slot, keyword: str) -> None:
        source = _form_in(slot)
        SPECIAL_FORMS[keyword].validate(source)
        datatype = DataType(source, keyword == "define-record", self._namespace)
        self._claim(f"type {datatype.name.name}", datatype.name)
        for member in members_of(datatype.constructor):
            self._claim(member.name, Symbol(member.name, datatype.name.span), is_shared=True)
        self._namespace.add_type(datatype.constructor)
        self._types.append(datatype)
        self.definitions.append(datatype.constructor)
        slot.contents = []

    def _postpone_evolve(self, slot: _Slot) -> None:
        """Sets an `evolve` aside, since its signature can be read only after the types."""
        self._evolves.append(slot)

    def _declare_evolve(self, slot: _Slot) -> None:
        scope = Scope(_form_in(slot), self._namespace, self._mentions)
        self._findings.warnings += scope.types.suspects()  # a `define` that checks works all the same
        self._bind(scope.name, scope.function)
        self.scopes.append(scope)
        slot.contents = [scope]


_DECLARERS: dict[str, Callable[[Unit, _Slot], None]] = {
    "define": Unit._declare_definition,
    "define-macro": Unit._declare_macro,
    "define-type": partial(Unit._declare_type, keyword="define-type"),
    "define-record": partial(Unit._declare_type, keyword="define-record"),
    "evolve": Unit._postpone_evolve,
}


def _form_in(slot: _Slot) -> Form:
    assert isinstance(slot.datum, Form)
    return slot.datum


def _add_evolve(scope: Scope, steps: list[Step]) -> None:
    steps.append(check_evolve(scope))


def _check_despite(broken: set[Function | Variable], scope: Scope) -> None:
    """Looks for errors in an `evolve` too, but for none that a faulty definition could be the cause of."""
    named = map(scope.lookup, symbols(scope.source))
    if broken and any(isinstance(meaning, Macro) or meaning in broken for meaning in named):
        read_options(scope.options, scope.source.span)
    else:
        check_evolve(scope)


def _tree_of(item: object) -> Expression | None:
    match item:
        case FunctionForm(definition=function):
            return function.body
        case VariableForm(definition=variable):
            return variable.initial
        case ExpressionForm(expression=expression):
            return expression
    return None


def _bound_by_running(item: object) -> Function | Variable | None:
    if isinstance(item, Scope):
        return item.function
    return item.definition if isinstance(item, VariableForm) else None


def _refuse_early_use(tree: Expression, unrun: set[Function | Variable]) -> None:
    """Refuses a use of a definition that has not run.

    One inside a function may never happen, so it passes.
    """
    pending = [tree] if unrun else []
    while pending:
        node = pending.pop()
        if (target := named_by(node)) in unrun and target is not None:
            message = f"{target.name} is used before its definition has run"
            raise Error(Diagnostic(Stage.TYPE, message, node.span, related=((target.span, "defined here"),)))
        if not isinstance(node, Lambda):
            pending.extend(reversed(children(node)))
