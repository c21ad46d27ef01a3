"""What a generated program should print, by the plainest interpreter that can say."""

from collections import ChainMap
from typing import NamedTuple

from meanings import MEANINGS, short
from vocabulary import (
    STRING,
    TAGS,
    VARIANTS,
    VOID,
    Effects,
    RaisedError,
    UnsuitableError,
    fail,
    head,
    text,
    variants_of,
)

from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text

FUEL = 20_000
DEEPEST = 150
ZEROS = {"Int": 0, "Float": 0.0, "Bool": False, "List": (), "Vector": (0.0, 0.0)}


def show(value, term):
    kind = head(term)
    if term == STRING:
        return literal_text("".join(value))
    if kind in VARIANTS:
        name, fields = list(variants_of(term).items())[value[0]]
        return text((name, *map(show, value[1:], fields))) if fields else name
    if kind == "List":
        return text([show(item, term[1]) for item in value])
    if kind == "Array":
        return text(("list->array", show(value, ("List", term[1]))))
    if kind == "Set":
        return text(("list->set", show(MEANINGS["set->list"](value), ("List", term[1]))))
    if kind == "Map":
        return text(("list->map", show(MEANINGS["map->list"](value), ("List", ("Tuple", *term[1:])))))
    if kind == "Tuple":
        return text(("tuple", *map(show, value, term[1:])))
    if kind in ("Vector", "Matrix"):
        return text(("vector", *value) if kind == "Vector" else ("matrix", *map(list, value)))
    return text(Char(value) if kind == "Char" else value)


def constant(atom):
    """The value of a literal or of a constructor's name, and otherwise None."""
    if not isinstance(atom, str):
        return atom
    if atom in TAGS:
        return (TAGS[atom],)
    return atom[2:] if atom.startswith("#\\") else tuple(atom[1:-1]) if atom.startswith('"') else None


def matches(pattern, value, scope):
    match pattern:
        case list():
            return len(pattern) == len(value) and all_match(pattern, value, scope)
        case ("cons", *parts):
            return bool(value) and all_match(parts, (value[0], value[1:]), scope)
        case ("tuple", *parts):
            return all_match(parts, value, scope)
        case (name, *parts):
            return value[0] == TAGS[name] and all_match(parts, value[1:], scope)
    if constant(pattern) is not None:
        return constant(pattern) == value
    scope[pattern] = value
    return True


def all_match(patterns, values, scope):
    return all(matches(pattern, value, scope) for pattern, value in zip(patterns, values, strict=True))


def assign(name, value, scope):
    Effects.count += 1
    next(level for level in scope.maps if name in level)[name] = value


class Argument(NamedTuple):
    """Of a macro: it is worked out in its own scope, wherever the template names it."""

    form: object
    scope: ChainMap


class Macro(NamedTuple):
    names: list
    template: object
    scope: ChainMap


BUILT_IN = MEANINGS | {
    "empty-set": frozenset,
    "list": lambda *items: items,
    "tuple": lambda *parts: parts,
    "vector": lambda *items: items,
    "matrix": lambda *rows: rows,
    "list->vector": tuple,
    "make-array": lambda size, value: [value] * size,
}


class Oracle:
    def __init__(self):
        self.output, self._fuel, self._depth = "", FUEL, 0

    def run(self, forms):
        """The program's output, and the name of the error that stops it, if one does."""
        try:
            self.body(forms, ChainMap({}, BUILT_IN))
        except RaisedError as raised:
            return self.output, list(VARIANTS["Error"])[raised.args[0][0]]
        return self.output, None

    def body(self, forms, scope):
        value, scope = VOID, scope.new_child()
        for form in forms:
            match form:
                case ("define", (name, *arguments), "->", _, *rest):
                    scope[name] = self.function(arguments, rest[2:] if rest[0] == ":where" else rest, scope)
                case ("define", name, initial):
                    scope[name] = self.value(initial, scope)
                case ("define-macro", (name, *names), template):
                    scope[name] = Macro(names, template, scope)
                case _:
                    value = self.value(form, scope)
        return value

    def function(self, arguments, body, scope):
        names = [head(argument) for argument in arguments]
        return lambda *values: self.body(body, scope.new_child(dict(zip(names, values, strict=True))))

    def value(self, form, scope):
        self._fuel -= 1
        if self._fuel < 0 or self._depth > DEEPEST:
            raise UnsuitableError
        if isinstance(form, list):
            return tuple(self.value(item, scope) for item in form)
        if not isinstance(form, tuple):
            found = scope[form] if constant(form) is None else constant(form)
            return self.value(*found) if isinstance(found, Argument) else found
        self._depth += 1
        try:
            return self.compound(form, scope)
        finally:
            self._depth -= 1

    def compound(self, form, scope):
        match form:
            case ("the", "Float", int(whole)):
                return float(whole)
            case ("show", ("the", term, shown)):
                return short(show(self.value(shown, scope), term))
            case ("with-steps", steps, *_) if steps < FUEL:
                fail("Too-Much-Time")
            case ("unless", test, *body):
                return self.value(("when", ("not", test), *body), scope)
            case ("set-var-1", value):
                return self.value(("set!", "get-var-1", value), scope)
            case (str(name), *forms) if isinstance(macro := scope.get(name), Macro):
                arguments = {
                    name: Argument(form, scope) for name, form in zip(macro.names, forms, strict=True)
                }
                return self.value(macro.template, macro.scope.new_child(arguments))
            case ("the", _, body) | ("with-dim", _, body):
                return self.value(body, scope)
            case ("with-steps", _, *body) | ("execute-two" | "do", *body):
                return self.body(body, scope)
            case ("if" | "if-then-else", test, then, otherwise):
                return self.value(then if self.value(test, scope) else otherwise, scope)
            case ("cond", (test, then), ("else", *otherwise)):
                return self.body([then] if self.value(test, scope) else otherwise, scope)
            case ("and" | "or" as name, *tests):
                return (all if name == "and" else any)(self.value(test, scope) for test in tests)
            case ("lambda", arguments, *body):
                return self.function(arguments, body, scope)
            case ("let", str(name), starts, body):
                inner = scope.new_child()
                inner[name] = self.function(starts, [body], inner)
                for variable, start in starts:
                    scope = scope.new_child({variable: self.value(start, scope)})
                return inner[name](*[scope[variable] for variable, _ in starts])
            case ("let", bindings, *body):
                for pattern, initial in bindings:
                    value, scope = self.value(initial, scope), scope.new_child()
                    matches(pattern, value, scope)
                return self.body(body, scope)
            case ("locals", (term,), *body):
                return self.body(body, scope.new_child({"get-var-1": ZEROS[head(term)]}))
            case ("match", subject, *arms):
                return self.body(*self.arm(arms, self.value(subject, scope), scope))
            case ("try", body, arm):
                try:
                    return self.value(body, scope)
                except RaisedError as raised:
                    return self.body(*self.arm([arm], raised.args[0], scope))
            case ("->>", value, step):
                return self.value((*step, value), scope)
            case ("+", first, second, third):
                return self.value(("+", ("+", first, second), third), scope)
            case ("raise", error):
                raise RaisedError(self.value(error, scope))
            case ("when" | "dotimes" | "while" | "for" | "set!" | "swap!" | "write" | "print", *_):
                self.perform(form, scope)
                return VOID
            case (name, *fields) if isinstance(name, str) and name in TAGS:
                return (TAGS[name], *self.value(fields, scope))
        function, *arguments = self.value(list(form), scope)
        return function(*arguments)

    def arm(self, arms, value, scope):
        """The body and scope of the first arm that fits. Only an error can fit none, and it goes on up."""
        for pattern, *body in arms:
            if matches(pattern, value, inner := scope.new_child()):
                return body, inner
        raise RaisedError(value)

    def perform(self, form, scope):
        match form:
            case ("when" | "dotimes", count, *body):
                for _ in range(self.value(count, scope)):
                    self.body(body, scope)
            case ("while", test, *body):
                while self.value(test, scope):
                    self.body(body, scope)
            case ("for", (name, items), *body):
                for item in self.value(items, scope):
                    self.body(body, scope.new_child({name: item}))
            case ("set!", name, value):
                assign(name, self.value(value, scope), scope)
            case ("swap!", a, b):
                for name, value in ((a, scope[b]), (b, scope[a])):
                    assign(name, value, scope)
            case ("write" | "print" as name, *shown):
                values = [self.value(each, scope) for each in shown]
                parts = [
                    "".join(x) if term == STRING else show(x, term)
                    for x, (_, term, _) in zip(values, shown, strict=True)
                ]
                self.output += "".join(parts) if name == "write" else " ".join(parts) + "\n"
                Effects.count += 1
