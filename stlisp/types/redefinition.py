"""Applies a redefinition to the functions that were defined before it.

At the same type, every function that reaches the old definition is copied with links to the new one, and the
copies take over the names. Nothing old is changed, so a learned function, which is not copied, keeps what
it was scored with. At another type, the callers keep the old definition.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from operator import is_not
from typing import TypeAlias

from stlisp.syntax.macros import Macro
from stlisp.types.namespace import Namespace
from stlisp.types.references import linked, named_by_source
from stlisp.types.terms import Parameter, Type, substitute
from stlisp.types.tree import Expression, Function, FunctionReference, Variable, walk
from stlisp.types.unify import can_unify, unify

Value: TypeAlias = Function | Variable


class Redefinition:
    """Updates `namespace`, a copy of `before` with some names defined again."""

    def __init__(self, before: Namespace, namespace: Namespace) -> None:
        self._namespace = namespace
        self._callers: dict[Value, list[Function]] = defaultdict(list)
        self.copies: dict[Value, Value] = {}
        self.notes: list[str] = []
        differs = map(is_not, before.entries.values(), map(namespace.entries.get, before.entries))
        replaced = {
            old: namespace.entries.get(key)
            for key, old in compress(before.entries.items(), differs)
            if isinstance(old, Value) and all(_in_same_file(old, rival) for rival in namespace.rivals(key))
        }
        if replaced:
            kept = [entry for key, entry in before.entries.items() if namespace.entries.get(key) is entry]
            self._find_callers([entry for entry in kept if isinstance(entry, Function)], replaced)
            self._update({old: new for old, new in replaced.items() if self._carries_over(old, new)})

    def _find_callers(self, roots: list[Function], replaced: Mapping[Value, object]) -> None:
        seen = set(roots)
        while roots:
            caller = roots.pop()
            for target in dict.fromkeys(linked(caller, used) for used in named_by_source(caller)):
                self._callers[target].append(caller)
                is_updated = not (caller.learned or target.in_library or target in replaced)
                if isinstance(target, Function) and is_updated and target not in seen:
                    seen.add(target)
                    roots.append(target)

    def _carries_over(self, old: Value, new: object) -> bool:
        callers = self._callers[old]
        is_same = _same_type(old, new)
        if is_same and callers and isinstance(old, Variable) and isinstance(new, Variable):
            unify(old.type, new.type)
        if not is_same:
            self._note(callers, f"the old {old.name}, as the new one has another type")
        return is_same

    def _note(self, callers: Iterable[Function], what: str) -> None:
        if names := sorted({caller.name for caller in callers}):
            self.notes.append(f"{', '.join(names)} {'keeps' if len(names) == 1 else 'keep'} {what}")

    def _update(self, updates: Mapping[Value, object]) -> None:
        successors = {old: new for old, new in updates.items() if isinstance(new, Value)}
        pending = list(successors)
        while pending:
            changed = pending.pop()
            learned = [caller for caller in self._callers[changed] if caller.learned]
            self._note(
                learned, f"the old {changed.name}, as a learned function keeps what it was scored with"
            )
            for caller in self._callers[changed]:
                if not caller.learned and caller not in successors:
                    successors[caller] = self.copies[caller] = replace(caller)
                    pending.append(caller)
        for copy in self.copies.values():
            _relink(copy, successors)
        self._namespace.successors |= successors
        entries = self._namespace.entries
        entries |= {
            key: self.copies[old]
            for key, old in entries.items()
            if isinstance(old, Value) and old in self.copies
        }

    def redirect(self, trees: Iterable[Expression], definitions: Iterable[Value]) -> None:
        """Points the redefining text at the copies, which did not exist when it was checked."""
        if not self.copies:
            return
        for node in (node for tree in trees for node in walk(tree)):
            if isinstance(node, FunctionReference) and isinstance(
                copy := self.copies.get(node.function), Function
            ):
                node.function = copy
        for uses in (definition.uses for definition in definitions):
            uses |= {
                name: self.copies.get(used, used) for name, used in uses.items() if isinstance(used, Value)
            }


def _in_same_file(old: Value, imported: Value | Macro) -> bool:
    """Tells whether an import is a new version of the old definition, and does not only shadow a namesake."""
    return old.span.source.path == imported.span.source.path


def _relink(copy: Value, successors: Mapping[Value, Value]) -> None:
    assert isinstance(copy, Function)
    current = {used: linked(copy, used) for used in named_by_source(copy)}
    moved = {
        used: new for used, target in current.items() if (new := successors.get(target, target)) is not used
    }
    copy.links = {a: b for a, b in moved.items() if isinstance(a, Function) and isinstance(b, Function)}
    copy.variable_links = {
        a: b for a, b in moved.items() if isinstance(a, Variable) and isinstance(b, Variable)
    }


def _same_type(old: Value, new: object) -> bool:
    if isinstance(old, Variable):
        return isinstance(new, Variable) and can_unify(old.type, new.type)
    if not isinstance(new, Function):
        return False
    ours, theirs = old.scheme.parameters, new.scheme.parameters
    if [parameter.kind for parameter in ours] != [parameter.kind for parameter in theirs]:
        return False
    renaming: dict[Parameter, Type] = dict(zip(theirs, ours, strict=True))
    return substitute(new.scheme.type, renaming) == substitute(old.scheme.type, {})
