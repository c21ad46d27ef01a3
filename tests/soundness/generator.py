"""Random well-typed programs. Each production makes an expression of a given type, or None if it cannot."""

import itertools
import math
from typing import NamedTuple

from signatures import (
    FUNCTIONS,
    NAMES,
    NUMBERS,
    NUMERIC,
    ORDERED,
    SIZES,
    fits,
    holds,
    is_ordered,
    kind_of,
    variables_in,
)
from vocabulary import STRING, VARIANTS, fill, head, variants_of

from stlisp.limits import LARGEST_INT, SMALLEST_INT

SIMPLE_TYPES = (*NUMBERS * 3, "Int", "Int", "Bool", "Bool", "Char", STRING, STRING, ("Set", "Int"))
SIMPLE_TYPES += ("Colour", "Light", "Shape", "Car", "Nest", "Error")
LITERALS = {
    "Int": (0, 1, 1, 2, 2, 3, -1, 7, 45, 1 << 15, -(1 << 31), 1 << 40, LARGEST_INT, SMALLEST_INT),
    "Float": (0.0, 1.0, -1.5, 0.25, 3.0, 1e22, 1e308, 5e-324, -0.0, math.inf, -math.inf, math.nan),
    "Bool": (True, False),
    "Char": ("#\\a", "#\\b", "#\\é", "#\\😀"),
}
TEXTS = ('""', '"a"', '"abé"', '"ab"', '" a ß b "', '"abababababababab a😀"')
ZEROED_TYPES = ("Int", "Float", "Bool", ("List", "Int"), STRING, ("Vector", "2"))
ERRORS = ("Bad-List-Element", "Division-By-Zero", "Integer-Overflow")
TAKE_AN_INDEX = ("nth", "set-nth", "array-ref", "array-set!", "array-update!", "matrix-row", "matrix-column")
OFTEN_FAIL = (*TAKE_AN_INDEX, "car", "last", "minimum", "maximum", "unwrap", "checked")
REUSED_NAMES = ("held", "it", "args", "pi")  # of macros' own variables, and of the library
ENDLESS = ("while", True, ("do",))
RIGID = {ORDERED: "Ord", NUMERIC: "Num"}


def can_be_shown(term):
    """The oracle does not know what a rigid variable stands for."""
    if isinstance(term, str):
        return term not in ("->", "Void", *RIGID)
    return all(map(can_be_shown, term))


class Name(NamedTuple):
    name: str
    type: object
    is_assignable: bool = True
    is_value: bool = True  # or it can only be called: a macro, or a function whose type has a variable


class Generator:
    def __init__(self, random, prefix):
        self.random = random
        self._names = (f"{prefix}v{number}" for number in itertools.count(1))
        self._productions = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        self._productions += [self.make_call] * 14 + [self.make_application, self.make_assignment] * 2

    def program(self):
        """Definitions, which may be in a file of their own, and then the forms that print."""
        definitions, prints, scope = [], [], []
        for _ in range(self.random.randint(0, 3)):
            form, name = self.macro(scope) if self.random.random() < 0.2 else self.definition(scope, 2)
            definitions.append(form)
            scope.append(name)
        for _ in range(self.random.randint(1, 2)):
            prints.append(("print", self.shown(scope, 4), self.shown(scope, 0)))
        return definitions, prints

    def type(self, depth=2):
        if not depth or self.random.random() < 0.55:
            rows, columns = self.random.choices(SIZES, k=2)
            return self.random.choice([*SIMPLE_TYPES, ("Vector", rows), ("Matrix", rows, columns)])
        a, b, key = self.type(depth - 1), self.type(depth - 1), self.ordered_type(depth - 1)
        compound = [("List", a), ("List", b), ("Option", a), ("Tree", a), ("Array", a), ("Tuple", a, b)]
        functions = [("->", a, b), ("->", a, b, a), ("->", self.random.choice([a, "Void"]))]
        return self.random.choice([*compound, ("Set", key), ("Map", key, a), ("Map", key, b), *functions])

    def ordered_type(self, depth=2):
        return next(filter(is_ordered, iter(lambda: self.type(depth), None)))

    def shown(self, scope, depth):
        """A value with no function in it. Often it is a call, so that every function has its turn."""
        name, signature = self.random.choice(FUNCTIONS)
        signature = self.instance(signature, {}, scope)
        if depth > 1 and self.random.random() < 0.6 and can_be_shown(signature[-1]):
            return ("the", signature[-1], self.call(name, signature, scope, depth - 1))
        term = next(each for each in iter(self.type, None) if can_be_shown(each))
        return ("the", term, self.expression(term, scope, depth))

    def type_in(self, scope):
        """Often that of a variable, so that variables are used."""
        usable = [name.type for name in scope if name.is_value]
        return self.random.choice(usable) if usable and self.random.random() < 0.6 else self.type()

    def new(self, term, **options):
        return Name(next(self._names), term, **options)

    def expression(self, term, scope, depth):
        while depth > 0 and self.random.random() < 0.85:
            if (made := self.random.choice(self._productions)(term, scope, depth - 1)) is not None:
                return ("the", term, made) if holds(("Vector", "Matrix"), term) else made  # to give it a size
        names = [name.name for name in scope if name.type == term and name.is_value]
        if names and (term in RIGID or self.random.random() < 0.8):
            return self.random.choice(names)
        made = self.make_value(term, scope, 0)
        return ("the", term, made) if holds(("Vector", "Matrix"), term) else made

    def several(self, terms, scope, depth):
        return tuple(self.expression(term, scope, depth) for term in terms)

    def body(self, term, scope, depth):
        """Definitions and statements, and then a value."""
        forms = []
        for _ in range(self.random.choice([0, 0, 1, 2]) if depth else 0):
            if self.random.random() < 0.3:
                form, name = self.definition(scope, depth - 1)
                scope = [*scope, name]
            else:
                form = self.expression("Void", scope, depth)
            forms.append(form)
        return (*forms, self.expression(term, scope, depth))

    def definition(self, scope, depth):
        if self.random.random() < 0.5:
            name = self.new(self.type())
            return ("define", name.name, ("the", name.type, self.expression(name.type, scope, depth))), name
        rigid = self.random.choice([None, None, None, *RIGID])
        rigid = rigid if all(name.type not in RIGID for name in scope) else None
        types = [rigid, ("List", rigid)] if rigid else [self.type() for _ in range(self.random.randint(0, 4))]
        result = self.random.choice([*types, self.type(), "Void"])
        arguments = [self.new(term) for term in types]
        term = fill(("->", *types, result), {rigid: f"?{RIGID[rigid]} t"} if rigid else {})
        name = self.new(term, is_assignable=False, is_value=not rigid)
        header = ((name.name, *(argument[:2] for argument in arguments)), "->", result)
        where = (":where", ((RIGID[rigid], rigid),)) if rigid else ()
        return ("define", *header, *where, *self.body(result, scope + arguments, depth)), name

    def macro(self, scope):
        """Its template binds a name that its arguments may use too."""
        it, *parts = self.new(self.type())._replace(name="it"), *(self.new(self.type()) for _ in range(2))
        result, parts = self.type_in(parts), [part._replace(is_assignable=False) for part in parts]
        name = self.new(("->", *(part.type for part in parts), result), is_assignable=False, is_value=False)
        binding = (it.name, ("the", it.type, self.expression(it.type, scope, 0)))
        template = ("let", (binding,), self.expression(result, [*scope, *parts, it], 2))
        return ("define-macro", (name.name, *(part.name for part in parts)), template), name

    def make_value(self, term, scope, depth):
        kind = head(term)
        if kind == "Float" and self.random.random() < 0.2:
            return ("the", "Float", self.random.randint(-2, 2))
        if kind in LITERALS:
            return self.random.choice(LITERALS[kind])
        if kind in VARIANTS:
            variants = [v for v in variants_of(term).items() if depth or term not in v[1]]
            name, fields = self.random.choice(variants)
            return (name, *self.several(fields, scope, depth)) if fields else name
        if kind == "->":
            arguments = [self.new(part) for part in term[1:-1]]
            return ("lambda", tuple(a[:2] for a in arguments), *self.body(term[-1], scope + arguments, depth))
        return self.container(term, scope, depth)

    def container(self, term, scope, depth):
        match term:
            case ("List", "Char") if self.random.random() < 0.5:
                return self.random.choice(TEXTS)
            case ("List", item):
                return ("list", *self.several([item] * self.random.randint(0, 3), scope, depth))
            case ("Tuple", *parts):
                return ("tuple", *self.several(parts, scope, depth))
            case ("Array", item):
                return ("make-array", 3, self.expression(item, scope, depth))
            case ("Set", "Nest") if self.random.random() < 0.5:
                return ("empty-set",)
            case ("Set", "Int") if self.random.random() < 0.5:
                return ("list->set", ("few", self.random.randrange(999)))
            case ("Set", item):
                return ("list->set", self.container(("List", item), scope, depth))
            case ("Map", key, value):
                return ("list->map", self.container(("List", ("Tuple", key, value)), scope, depth))
            case ("Vector", size):
                return ("vector", *self.several(["Float"] * int(size), scope, depth))
            case ("Matrix", rows, size):
                return (
                    "matrix",
                    *(list(self.several(["Float"] * int(size), scope, 0)) for _ in range(int(rows))),
                )
            case "Void":
                return ("write", self.shown(scope, depth), ("the", STRING, '" "'))
        return self.expression(term, scope, 0)

    def instance(self, pattern, bindings, scope):
        choices = {
            "any": lambda: self.type_in(scope),
            "Ord": lambda: next(filter(is_ordered, iter(lambda: self.type_in(scope), None))),
            "Num": lambda: self.random.choice(NUMBERS),
            "dimension": lambda: self.random.choice(SIZES),
        }
        return fill(pattern, {each: choices[kind_of(each)]() for each in variables_in(pattern)} | bindings)

    def make_call(self, term, scope, depth):
        """A function whose result is just a variable fits any type, and so is given less of a chance."""
        own = [name[:2] for name in scope if not name.is_value]
        options = [(row, found) for row in FUNCTIONS + own * 20 if fits(row[1][-1], term, found := {})]
        weights = [1 if row[1][-1] in found else 4 for row, found in options]
        (((name, signature), bindings),) = self.random.choices(options, weights)
        return self.call(name, self.instance(signature, bindings, scope), scope, depth)

    def call(self, name, signature, scope, depth):
        _, *types, term = signature
        arguments = self.several(types, scope, depth)
        if name not in NAMES:  # a macro may leave an argument's type open
            arguments = [("the", *pair) for pair in zip(types, arguments, strict=True)]
        if name not in OFTEN_FAIL or self.random.random() < 0.05:
            return (name, *arguments)
        if name in TAKE_AN_INDEX:
            arguments = (("mod", arguments[0], 3), *arguments[1:])
        return ("try", (name, *arguments), ("_", self.expression(term, scope, 0)))

    def make_function_name(self, term, scope, depth):
        names = [name for name, signature in FUNCTIONS if fits(signature, term, {})]
        return ("the", term, self.random.choice(names)) if names else None

    def make_show(self, term, scope, depth):
        return ("show", self.shown(scope, depth)) if term == STRING else None

    def make_application(self, term, scope, depth):
        known = [
            name for name in scope if head(name.type) == "->" and name.type[-1] == term and name.is_value
        ]
        if known:
            function = self.random.choice(known)
            return (function.name, *self.several(function.type[1:-1], scope, depth))
        argument = self.type_in(scope)
        return self.several([("->", argument, term), argument], scope, depth)

    def make_if(self, term, scope, depth):
        return (self.random.choice(["if", "if-then-else"]), *self.several(["Bool", term, term], scope, depth))

    def make_cond(self, term, scope, depth):
        return ("cond", self.several(["Bool", term], scope, depth), ("else", *self.body(term, scope, depth)))

    def make_connective(self, term, scope, depth):
        if term == "Bool":
            return (
                self.random.choice(["and", "or"]),
                *self.several([term] * self.random.randint(2, 3), scope, depth),
            )
        return None

    def make_let(self, term, scope, depth):
        a, b = self.new(self.type_in(scope)), self.new(self.type())
        if self.random.random() < 0.3:
            pair = ("Tuple", a.type, b.type)
            binding = (("tuple", a.name, b.name), ("the", pair, self.expression(pair, scope, depth)))
            return ("let", (binding,), *self.body(term, [*scope, a, b], depth))
        value = ("the", a.type, self.expression(a.type, scope, depth))
        a = a._replace(name=self.random.choice([a.name, *REUSED_NAMES])) if a.type not in RIGID else a
        inner = [*(name for name in scope if name.name != a.name), a]
        return ("let", ((a.name, value),), *self.body(term, inner, depth))

    def make_generic_lambda(self, term, scope, depth):
        pick, other = self.new(None), self.ordered_type()
        larger = ("lambda", ("x", "y"), ("if", ("<", "x", "y"), "y", "x"))
        if not is_ordered(term):
            return None
        uses = [(pick.name, *self.several([each, each], scope, depth)) for each in (other, term)]
        return ("let", ((pick.name, larger), ("_", ("the", other, uses[0]))), uses[1])

    def make_recursion(self, term, scope, depth):
        loop, count, total = self.new(None), self.new("Int", is_assignable=False), self.new(term)
        inner = [*scope, count, total]
        again = (loop.name, ("-", count.name, 1), self.expression(term, inner, depth))
        if self.random.random() < 0.5:
            again = ("let", ((total.name, again),), self.expression(term, inner, depth))
        starts = ((count.name, 3), (total.name, ("the", term, self.expression(term, [*scope, count], depth))))
        return ("let", loop.name, starts, ("if", ("=", count.name, 0), total.name, again))

    def make_mutual_recursion(self, term, scope, depth):
        one, other = self.new(None).name, self.new(None).name
        count, total = self.new("Int", is_assignable=False), self.new(term)
        definitions = []
        for name, callee in (one, other), (other, one):
            again = (callee, ("-", count.name, 1), self.expression(term, [*scope, count, total], depth))
            body = ("if", ("=", count.name, 0), total.name, again)
            definitions.append(("define", (name, count[:2], total[:2]), "->", term, body))
        return ("do", *definitions, (one, 3, self.expression(term, scope, depth)))

    def make_assignment(self, term, scope, depth):
        if not (targets := [name for name in scope if name.is_assignable]):
            return None
        target = self.random.choice(targets)
        other = self.random.choice([name for name in targets if name.type == target.type])
        change = ("set!", target.name, self.expression(target.type, scope, depth))
        if target.name == "get-var-1":
            change = ("set-var-1", change[2])
        if other is not target and self.random.random() < 0.3:
            change = ("swap!", target.name, other.name)
        return ("execute-two", change, self.expression(term, scope, depth))

    def make_loop(self, term, scope, depth):
        item, count = self.new(self.type_in(scope)), self.new("Int", is_assignable=False)
        match self.random.choice(["dotimes", "for", "while", "when", "unless"]):
            case "dotimes":
                times = ("mod", self.expression("Int", scope, depth), 4)
                loop = ("dotimes", times, *self.body("Void", scope, depth))
            case "for":
                items = ("the", ("List", item.type), self.expression(("List", item.type), scope, depth))
                loop = ("for", (item.name, items), *self.body("Void", [*scope, item], depth))
            case "while":
                step = ("set!", count.name, ("+", count.name, 1))
                passes = ("while", ("<", count.name, 2), step, *self.body("Void", [*scope, count], depth))
                loop = ("let", ((count.name, 0),), passes)
            case name:
                loop = (name, self.expression("Bool", scope, depth), *self.body("Void", scope, depth))
        return ("execute-two", loop, self.expression(term, scope, depth))

    def make_locals(self, term, scope, depth):
        variable = Name("get-var-1", self.random.choice(ZEROED_TYPES))
        inner = [*(name for name in scope if name.name != variable.name), variable]
        return ("locals", (variable.type,), *self.body(term, inner, depth))

    def make_dimension(self, term, scope, depth):
        items = self.new(("List", "Float"))
        vector = ("the", ("Vector", "m"), ("list->vector", items.name))
        through = ("with-dim", ("m", ("length", items.name)), ("vector->list", vector))
        bindings = ((items.name, self.expression(items.type, scope, depth)), (items.name, through))
        return ("let", bindings, self.expression(term, [*scope, items], depth))

    def make_match(self, term, scope, depth):
        subject, arms = self.type_in(scope), []
        for index in range(self.random.randint(1, 3), 0, -1):
            bound = []
            pattern = self.pattern(subject, bound, 0 if index == 1 else 2)
            arms.append((pattern, *self.body(term, scope + bound, depth)))
        return ("match", ("the", subject, self.expression(subject, scope, depth)), *arms)

    def pattern(self, term, bound, depth):
        def parts(terms):
            return [self.pattern(part, bound, self.random.randrange(depth)) for part in terms]

        kind = head(term) if depth else None
        if kind in LITERALS:
            return self.random.choice(LITERALS[kind][:4])
        if kind in VARIANTS:
            name, fields = self.random.choice(list(variants_of(term).items()))
            return (name, *parts(fields)) if fields else name
        if kind == "Tuple":
            return ("tuple", *parts(term[1:]))
        if term == STRING and kind and self.random.random() < 0.5:
            return self.random.choice(TEXTS)
        if kind == "List":
            is_open = self.random.random() < 0.5
            return (
                ("cons", *parts([term[1], term])) if is_open else parts([term[1]] * self.random.randint(0, 2))
            )
        bound.append(self.new(term))
        return bound[-1].name

    def make_try(self, term, scope, depth):
        body = self.expression(term, scope, depth)
        if self.random.random() < 0.5:
            error = self.random.choice([*ERRORS, ("Failure", self.expression(STRING, scope, depth))])
            body = ("if", self.expression("Bool", scope, depth), ("raise", error), body)
        text = self.new(STRING)
        pattern, bound = self.random.choice(
            [(("Failure", text.name), [text]), ("_", []), *((e, []) for e in ERRORS)]
        )
        return ("try", body, (pattern, *self.body(term, scope + bound, depth)))

    def make_pipeline(self, term, scope, depth):
        source = self.type_in(scope)
        step, value = self.several([("->", "Int", source, term), source], scope, depth)
        return ("->>", value, (step, self.expression("Int", scope, depth)))

    def make_step_limit(self, term, scope, depth):
        if self.random.random() < 0.3:
            endless = ("with-steps", 100, ("try", ENDLESS, ("_", ENDLESS)), self.expression(term, scope, 0))
            return ("try", endless, ("Too-Much-Time", *self.body(term, scope, depth)))
        return ("with-steps", 10_000_000, *self.body(term, scope, depth))
