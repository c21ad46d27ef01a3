"""Random well-typed programs. Each production makes an expression of a given type, or None if it cannot."""

import itertools
from typing import NamedTuple

from vocabulary import FUNCTIONS, MATRIX, STRING, VARIANTS, VECTOR, fill, head, variants_of

from stlisp.limits import LARGEST_INT, SMALLEST_INT

NUMBERS = ("Int", "Float")
SIMPLE_TYPES = (*NUMBERS, "Int", "Int", "Bool", "Char", STRING, "Colour", "Shape", "Car", VECTOR, MATRIX)
LITERALS = {
    "Int": (0, 1, 1, 2, 2, 3, -1, 7, 1 << 15, -(1 << 31), 1 << 40, LARGEST_INT, SMALLEST_INT),
    "Float": (0.0, 1.0, -1.5, 0.25, 3.0, 1e22),
    "Bool": (True, False),
    "Char": ("#\\a", "#\\b", "#\\é"),
}
ZEROED_TYPES = ("Int", "Float", "Bool", ("List", "Int"), STRING, VECTOR)
ERRORS = ("Bad-List-Element", "Division-By-Zero", "Integer-Overflow")
OFTEN_FAIL = ("car", "nth", "array-ref", "array-set!")


class Name(NamedTuple):
    name: str
    type: object
    is_assignable: bool = True
    is_generic: bool = False  # a function whose type has the variable o


def is_ordered(term):
    return isinstance(term, str) or (term[0] not in ("->", "Array") and all(map(is_ordered, term[1:])))


def fits(pattern, term, bindings):
    """Whether `term` is an instance of `pattern`, whose variables go into `bindings`."""
    if pattern in ("a", "b", "n", "o"):
        allowed = {"n": term in NUMBERS, "o": is_ordered(term)}.get(pattern, True)
        return allowed and bindings.setdefault(pattern, term) == term
    if isinstance(pattern, str) or isinstance(term, str) or len(pattern) != len(term):
        return pattern == term
    return all(fits(part, other, bindings) for part, other in zip(pattern, term, strict=True))


class Generator:
    def __init__(self, random, prefix):
        self.random = random
        self._names = (f"{prefix}v{number}" for number in itertools.count(1))
        self._productions = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        self._productions += [self.make_call] * 8 + [self.make_application, self.make_assignment] * 2

    def program(self):
        forms, scope = [], []
        for _ in range(self.random.randint(0, 3)):
            form, name = self.definition(scope, 2)
            forms.append(form)
            scope.append(name)
        for _ in range(self.random.randint(1, 2)):
            term = self.ordered_type()
            forms.append(("print", ("show", ("the", term, self.expression(term, scope, 4)))))
        return forms

    def type(self, depth=2):
        if not depth or self.random.random() < 0.6:
            return self.random.choice(SIMPLE_TYPES)
        a, b = self.type(depth - 1), self.type(depth - 1)
        compound = [("List", a), ("List", b), ("Option", a), ("Tree", a), ("Array", a), ("Tuple", a, b)]
        return self.random.choice(
            [*compound, ("->", a, b), ("->", a, b, a), ("->", self.random.choice([a, "Void"]))]
        )

    def ordered_type(self):
        return next(filter(is_ordered, iter(self.type, None)))

    def type_in(self, scope):
        """Often that of a variable, so that variables are used."""
        usable = [name.type for name in scope if not name.is_generic]
        return self.random.choice(usable) if usable and self.random.random() < 0.6 else self.type()

    def new(self, term, **options):
        return Name(next(self._names), term, **options)

    def expression(self, term, scope, depth):
        while depth > 0 and self.random.random() < 0.85:
            if (made := self.random.choice(self._productions)(term, scope, depth - 1)) is not None:
                return ("the", term, made) if term in (VECTOR, MATRIX) else made  # or it might have no size
        names = [name.name for name in scope if name.type == term and not name.is_generic]
        if names and (term == "t" or self.random.random() < 0.8):
            return self.random.choice(names)
        return self.make_value(term, scope, 0)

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
        is_generic = all(name.type != "t" for name in scope) and self.random.random() < 0.4
        types = (
            ["t", ("List", "t")] if is_generic else [self.type() for _ in range(self.random.randint(0, 4))]
        )
        result = self.random.choice([*types, self.type(), "Void"])
        arguments = [self.new(term) for term in types]
        name = self.new(fill(("->", *types, result), {"t": "o"}), is_assignable=False, is_generic=is_generic)
        header = ((name.name, *(argument[:2] for argument in arguments)), "->", result)
        where = (":where", (("Ord", "t"),)) if is_generic else ()
        return ("define", *header, *where, *self.body(result, scope + arguments, depth)), name

    def make_value(self, term, scope, depth):
        kind = head(term)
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
                return self.random.choice(['""', '"a"', '"abé"'])
            case ("List", item):
                return ("list", *self.several([item] * self.random.randint(0, 3), scope, depth))
            case ("Tuple", *parts):
                return ("tuple", *self.several(parts, scope, depth))
            case ("Array", item):
                return ("make-array", 3, self.expression(item, scope, depth))
            case ("Vector", _):
                return ("vector", *self.several(["Float"] * 2, scope, depth))
            case ("Matrix", _, _):
                return ("matrix", *(list(self.several(["Float"] * 2, scope, 0)) for _ in range(2)))
            case "Void":
                return ("write", ("the", "Int", self.expression("Int", scope, depth)), '" "')
        return self.expression(term, scope, 0)

    def instance(self, pattern, bindings, scope):
        ordered = next(filter(is_ordered, iter(lambda: self.type_in(scope), None)))
        others = {"a": self.type_in(scope), "b": self.type(), "n": self.random.choice(NUMBERS), "o": ordered}
        return fill(pattern, others | bindings)

    def make_call(self, term, scope, depth):
        own = [(name.name, name.type[1:-1], name.type[-1], None) for name in scope if name.is_generic]
        options = [(row, found) for row in FUNCTIONS + own * 5 if fits(row[2], term, found := {})]
        (name, arguments, _, _), bindings = self.random.choice(options)
        call = (name, *self.several(self.instance(arguments, bindings, scope), scope, depth))
        if name not in OFTEN_FAIL or self.random.random() < 0.05:
            return call
        if name != "car":
            call = (name, ("mod", call[1], 3), *call[2:])
        return ("try", call, ("Bad-List-Element", self.expression(term, scope, 0)))

    def make_function_name(self, term, scope, depth):
        names = [
            name for name, arguments, result, _ in FUNCTIONS if fits(("->", *arguments, result), term, {})
        ]
        return ("the", term, self.random.choice(names)) if names else None

    def make_application(self, term, scope, depth):
        known = [
            name
            for name in scope
            if head(name.type) == "->" and name.type[-1] == term and not name.is_generic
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
        binding = (a.name, ("the", a.type, self.expression(a.type, scope, depth)))
        return ("let", (binding,), *self.body(term, [*scope, a], depth))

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
        starts = ((count.name, 3), (total.name, ("the", term, self.expression(term, scope, depth))))
        return ("let", loop.name, starts, ("if", ("=", count.name, 0), total.name, again))

    def make_assignment(self, term, scope, depth):
        if not (targets := [name for name in scope if name.is_assignable]):
            return None
        target = self.random.choice(targets)
        other = self.random.choice([name for name in targets if name.type == target.type])
        change = ("set!", target.name, self.expression(target.type, scope, depth))
        if other is not target and self.random.random() < 0.3:
            change = ("swap!", target.name, other.name)
        return ("execute-two", change, self.expression(term, scope, depth))

    def make_loop(self, term, scope, depth):
        item, count = self.new(self.type_in(scope)), self.new("Int", is_assignable=False)
        match self.random.choice(["dotimes", "for", "while", "when"]):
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
            case _:
                loop = ("when", self.expression("Bool", scope, depth), *self.body("Void", scope, depth))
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
        return ("with-steps", 10_000_000, *self.body(term, scope, depth))
