"""Reifies values: turns what is in the machine's heap back into source that makes it.

Data is written with its constructors. A closure is written as its `lambda`, applied to the values that it
captured. A part that is shared gets a definition of its own if it is mutable or large, so two names for one
array stay so, and a value with shared halves stays small. So does a part that lies too deep for the reader.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from stlisp.compiler.assembly import FunctionOrigin, LambdaOrigin
from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error, Stage
from stlisp.limits import FRAME_REGISTERS, NESTING
from stlisp.machine.dates import iso_text
from stlisp.machine.tables import is_date, is_map, is_set, table_columns
from stlisp.machine.values import is_word, split_data, word_float
from stlisp.machine.words import EMPTY, Word
from stlisp.saving.closures import (
    Capture,
    Closure,
    ClosureReader,
    defined_name,
    is_closed,
    library_maker,
    stands_alone,
)
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import Alias, symbols, with_symbols
from stlisp.types.namespace import LIBRARY_PREFIX, Member, Namespace
from stlisp.types.special import items_of
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Applied,
    Dimension,
    Type,
    substitute,
)
from stlisp.types.tree import Function, Local, Variable

Place: TypeAlias = tuple[Word, Type]  # this identifies a part of a value

_LARGEST_COPIED = 32  # items; a larger part is named rather than written twice
_DEEPEST = NESTING // 8  # levels of a value, each of which takes a few of brackets
_LONGEST_RUN = FRAME_REGISTERS // 64  # items; the compiler holds all those of a list in registers
_LITERAL_TYPES = (INT, FLOAT, BOOL, CHAR, STRING)


class _Written(NamedTuple):
    datum: Datum
    size: int = 1
    depth: int = 0
    is_mutable: bool = False


class Reifier:
    """Writes the variables of one program. `shared` holds the parts that an earlier attempt met twice."""

    def __init__(self, compiler: Compiler, namespace: Namespace, shared: frozenset[Place]) -> None:
        self._closures, self._runtime, self._namespace = ClosureReader(compiler), compiler.runtime, namespace
        self._shared = shared
        self.met_again: set[Place] = set()  # if there are any, this attempt's source is incomplete
        self.parts: list[Variable] = []  # each comes after those that it names
        self._meanings: dict[Symbol, object] = {}
        self._written: dict[Place, _Written | None] = {}  # None while it is being written
        self._boxes: set[Word] = set()

    def with_value(self, variable: Variable, word: Word) -> Variable:
        """Gives a copy of the variable whose definition makes the value."""
        self._variable, value_type = variable, substitute(variable.type, {})
        return self._redefined(variable, self._annotated(value_type, self._value(value_type, word).datum))

    def with_call(self, variable: Variable, name: str) -> Variable:
        """Gives a copy of the variable whose definition calls a function of no arguments."""
        return self._redefined(variable, self._standard("the", self._type(variable.type), form(name)))

    def _redefined(self, variable: Variable, value: Datum) -> Variable:
        assert variable.source is not None
        keyword, name, *docstring, _ = items_of(variable.source)
        assert isinstance(name, Symbol)
        source = form(keyword, name, *docstring, value)
        return Variable(variable.name, variable.type, source, uses=self._uses(source) | {name: variable})

    def _uses(self, source: Datum) -> dict[Symbol, object]:
        return {symbol: self._meanings[symbol] for symbol in symbols(source) if symbol in self._meanings}

    def _symbol(self, name: str, meaning: object) -> Symbol:
        self._meanings[symbol := Symbol(name)] = meaning
        return symbol

    def _standard(self, name: str, *operands: Datum) -> Form:
        return form(self._symbol(name, self._namespace.library.lookup(name)), *operands)

    def _annotated(self, value_type: Type, value: Datum) -> Datum:
        value_type = substitute(value_type, {})
        if value_type in _LITERAL_TYPES or not is_closed(value_type):
            return value
        return self._standard("the", self._type(value_type), value)

    def _type(self, written: Type) -> Datum:
        written = substitute(written, {})
        if isinstance(written, Dimension):
            return Literal(written.size)
        assert isinstance(written, Applied)
        if written == STRING:
            return self._symbol("String", STRING)
        name = self._symbol(written.constructor.name, written.constructor)
        return form(name, *map(self._type, written.arguments)) if written.arguments else name

    def _refusal(self, what: str) -> Error:
        name = self._variable.name
        message = f"{name} holds {what}, so it cannot be saved or pickled"
        return Error.at(Stage.RUN, message, self._variable.span, f"give {name} another value first")

    def _value(self, value_type: Type, word: Word) -> _Written:
        assert isinstance(value_type, Applied)
        if value_type == FLOAT:
            return _Written(Literal(word_float(word)))
        if is_word(value_type):
            return _Written(self._atom(value_type, word))
        place = word, value_type
        if place not in self._written:
            self._written[place] = None
            written = self._compound(value_type, word)
            is_named = place in self._shared or written.depth > _DEEPEST
            self._written[place] = written = self._named(value_type, written) if is_named else written
            return written
        if (known := self._written[place]) is None:
            raise self._refusal("a value that contains itself")
        if known.is_mutable or known.size > _LARGEST_COPIED:
            self.met_again.add(place)
            return _Written(Brackets(()))
        return known

    def _named(self, value_type: Type, written: _Written) -> _Written:
        part = Variable(f"{self._variable.name}-part-{len(self.parts) + 1}", value_type)
        part.source = form(
            "define", self._symbol(part.name, part), self._annotated(value_type, written.datum)
        )
        part.uses = self._uses(part.source)
        self.parts.append(part)
        return _Written(self._symbol(part.name, part))

    def _atom(self, value_type: Applied, word: Word) -> Datum:
        if value_type == VOID:
            return self._standard("do")
        if variants := value_type.constructor.variants:
            return self._symbol(variants[word].name, Member(variants[word]))
        return Literal(bool(word) if value_type == BOOL else Char(chr(word)) if value_type == CHAR else word)

    def _compound(self, value_type: Applied, word: Word) -> _Written:
        constructor, arguments = value_type
        if value_type == STRING:
            text = self._runtime.decode(STRING, word)
            return _Written(Literal(text), 1 + len(text) // _LARGEST_COPIED)
        if constructor in (VECTOR, MATRIX):
            return self._tensor(value_type, word)
        if constructor is FUNCTION:
            return self._function(value_type, word)
        if constructor is LIST:
            return self._list([self._value(arguments[0], item) for item in self._runtime.items(word)])
        if constructor is ARRAY:
            return self._array(arguments[0], self._runtime.items(word))._replace(is_mutable=word != EMPTY)
        if constructor is TUPLE:
            return self._call("tuple", *self._values(arguments, self._runtime.items(word)))
        if is_set(value_type) or is_map(value_type):
            return self._table(value_type, word)
        if is_date(value_type):
            return self._call("date", _Written(Literal(iso_text(self._runtime.decode(value_type, word)))))
        variant, words = split_data(self._runtime, value_type, word)
        name = self._symbol(variant.name, Member(variant))
        fields = self._values(variant.fields_at(value_type), words)
        return _joined(form(name, *(field.datum for field in fields)) if fields else name, fields)

    def _values(self, types: Sequence[Type], words: Sequence[Word]) -> list[_Written]:
        return [self._value(each, word) for each, word in zip(types, words, strict=True)]

    def _call(self, name: str, *operands: _Written) -> _Written:
        return _joined(self._standard(name, *(operand.datum for operand in operands)), operands)

    def _list(self, items: list[_Written]) -> _Written:
        if len(items) <= _LONGEST_RUN or all(isinstance(item.datum, Literal) for item in items):
            return _joined(Brackets(tuple(item.datum for item in items)), items)
        runs = [
            self._list(items[start : start + _LONGEST_RUN]) for start in range(0, len(items), _LONGEST_RUN)
        ]
        return self._call("flatten", self._list(runs))

    def _array(self, item_type: Type, words: list[Word]) -> _Written:
        if len(words) > 1 and len(set(words)) == 1:
            return self._call("make-array", _Written(Literal(len(words))), self._value(item_type, words[0]))
        return self._call("list->array", self._list([self._value(item_type, word) for word in words]))

    def _table(self, table_type: Applied, word: Word) -> _Written:
        keys, values = table_columns(self._runtime, word)
        if is_set(table_type):
            return self._call("list->set", self._list(self._values(table_type.arguments * len(keys), keys)))
        entries = [self._values(table_type.arguments, entry) for entry in zip(keys, values, strict=True)]
        return self._call("list->map", self._list([self._call("tuple", *entry) for entry in entries]))

    def _tensor(self, tensor_type: Applied, word: Word) -> _Written:
        numbers = self._runtime.decode(tensor_type, word)
        if tensor_type.constructor is VECTOR:
            datum: Datum = self._standard("vector", *map(Literal, numbers.tolist()))
        elif numbers.size:
            datum = self._standard(
                "matrix", *(Brackets(tuple(map(Literal, row))) for row in numbers.tolist())
            )
        else:
            datum = self._annotated(MATRIX(*map(Dimension, numbers.shape)), self._standard("zero-matrix"))
        return _Written(datum, 1 + numbers.size, 1)

    def _function(self, function_type: Applied, word: Word) -> _Written:
        match self._closures.read(function_type, word):
            case Closure(FunctionOrigin(function), _) if self._can_be_named(function):
                return _Written(self._symbol(function.name, function))
            case Closure(LambdaOrigin() as origin, captures) if made := library_maker(origin):
                return self._library_closure(*made, captures)
            case Closure(LambdaOrigin() as origin, captures) if stands_alone(origin):
                closure = self._closure(origin, captures)
                # In a variable's own definition, its name would mean what it meant before.
                names_variable = self._variable in self._uses(closure.datum).values()
                return self._named(function_type, closure) if names_variable else closure
        raise self._refusal("a function that has no source of its own")

    def _can_be_named(self, function: Function) -> bool:
        is_listed = self._namespace.lookup(Symbol(LIBRARY_PREFIX + function.name)) is function
        return is_listed or not function.in_library

    def _library_closure(self, maker: Function, parameters: list[Local], captures: list[Capture]) -> _Written:
        """Writes a call such as `(partial + 1.5)`, in which the types of the operands are stated."""
        operands = []
        for capture in sorted(captures, key=lambda each: parameters.index(each.local)):
            value = self._captured(capture)
            operands.append(value._replace(datum=self._annotated(capture.type, value.datum)))
        return self._call(maker.name, *operands)

    def _closure(self, origin: LambdaOrigin, captures: list[Capture]) -> _Written:
        source = self._lambda_source(origin)
        code = _Written(source, len(symbols(source)), _DEEPEST // 2)
        if not captures:
            return code
        binders = {used: symbol for symbol, used in origin.code.uses.items() if isinstance(used, Local)}
        parameters = []
        for local, local_type, _ in captures:
            binder = binders.get(local)
            name = binder if binder and binder.name == local.name else Symbol(local.name)
            self._meanings[name] = local
            parameters.append(form(name, self._type(local_type)))
        values = [self._captured(capture) for capture in captures]
        function = self._standard("lambda", Form(tuple(parameters)), source)
        return _joined(form(function, *(value.datum for value in values)), [code, *values])

    def _captured(self, capture: Capture) -> _Written:
        """A captured variable that is assigned lives in a box, which only one closure can be given here."""
        if not capture.local.assigned:
            return self._value(capture.type, capture.word)
        if capture.word in self._boxes:
            raise self._refusal("functions that share a local variable and assign it")
        self._boxes.add(capture.word)
        return self._value(capture.type, self._runtime.items(capture.word)[0])._replace(is_mutable=True)

    def _lambda_source(self, origin: LambdaOrigin) -> Datum:
        meanings = {symbol: origin.links.get(used, used) for symbol, used in origin.code.uses.items()}
        if any(
            isinstance(meaning, Function | Variable) and self._namespace.latest(meaning) is not meaning
            for symbol, meaning in meanings.items()
            if isinstance(symbol, Alias)
        ):
            raise self._refusal("a function whose macros name something that has been redefined")

        def copied(symbol: Symbol) -> Symbol:
            """Closures of one `lambda` may differ in their links, so each gets symbols of its own."""
            copy = replace(symbol, name=symbol.name.replace(" ", "-"))  # the checker's own names have a space
            if symbol in meanings:
                self._meanings[copy] = meanings[symbol]
            return copy

        assert origin.code.source is not None
        source = with_symbols(origin.code.source, copied)
        name = defined_name(source)
        return self._standard("do", source, name) if name else source


def _joined(datum: Datum, inside: Sequence[_Written]) -> _Written:
    depth = 1 + max((part.depth for part in inside), default=0)
    return _Written(
        datum, 1 + sum(part.size for part in inside), depth, any(part.is_mutable for part in inside)
    )
