"""Compiles calls of primitives, choosing the version for the types and the fused form for the operands."""

from stlisp.compiler import data
from stlisp.compiler.assembly import Label, Operand
from stlisp.compiler.emitter import Emitter, Target
from stlisp.machine import instructions as op
from stlisp.machine.declaration import GENERAL, WORD, Compiled, Hosted, Primitive
from stlisp.machine.host import Site
from stlisp.machine.operations import Operation, Shape, Size
from stlisp.machine.values import is_word
from stlisp.types import tree
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, STRING, Applied, Kind, Type

_TYPE_NAMES: dict[Type, str] = {INT: "Int", FLOAT: "Float", BOOL: "Bool", CHAR: "Char", STRING: "String"}


def version_for(primitive: Primitive, subject: Type) -> Compiled | Hosted:
    """Chooses the primitive's most specific version for a type, such as the `Float` version of `+`."""
    versions = primitive.versions
    if (name := _TYPE_NAMES.get(subject)) in versions:
        return versions[name]
    return versions[WORD if WORD in versions and is_word(subject) else GENERAL]


class PrimitiveCall:
    def __init__(self, e: Emitter, node: tree.Call, callee: tree.FunctionReference) -> None:
        self.e, self.node = e, node
        assert isinstance(callee.function.builtin, Primitive)
        self.primitive = callee.function.builtin
        self.instance = dict(zip(callee.function.scheme.parameters, callee.instance, strict=True))
        self.subject = self._subject()
        self.version = version_for(self.primitive, self.subject)

    def _subject(self) -> Type:
        """Gives the type of the first `Num` or `Ord` variable."""
        for parameter, type_ in self.instance.items():
            if parameter.kind in (Kind.NUM, Kind.ORD):
                subject = self.e.symbols.settled(self.e.concrete(type_))
                return subject if isinstance(subject, Applied) else INT
        return INT

    def value(self, target: Target) -> None:
        if isinstance(self.version, Hosted):
            self._call_host(self.version, target)
            return
        operation, operands = self._choose(self.version, branches=False)
        if operation.result_type is None:
            self.e.emit(operation, *operands)
            self.e.deliver_void(target)
        else:
            self.e.produce(target, operation, *operands)

    def branch(self, label: Label, sense: bool) -> bool:
        """Emits the test fused with its jump, if the primitive has that form."""
        if isinstance(self.version, Hosted) or (False, True) not in self.version.operations:
            return False
        operation, operands = self._choose(self.version, branches=True)
        self.e.emit(operation, label, sense, *operands)
        return True

    def _choose(self, version: Compiled, branches: bool) -> tuple[Operation, list[Operand]]:
        e, arguments = self.e, self.node.arguments
        if (True, branches) in version.operations and len(arguments) == 2:
            word = data.literal_word(e, arguments[1])
            if word is not None and data.fits_operand(word):
                return version.operations[True, branches], [e.operand(arguments[0]), word]
        written = iter(e.operands(arguments))
        operands: list[Operand] = []
        for name, annotation in version.parameters.items():
            if annotation is Shape:
                operands.append(e.symbols.shape(self.subject))
            elif annotation is Size:
                (size,) = [type_ for parameter, type_ in self.instance.items() if parameter.name == name]
                operands.append(data.dimension(e, size))
            else:
                operands.append(next(written))
        return version.operations[False, branches], operands

    def _call_host(self, version: Hosted, target: Target) -> None:
        e, node, primitive = self.e, self.node, self.primitive
        *taken, result = [e.symbols.settled(e.concrete(part.type)) for part in (*node.arguments, node)]
        span = e.inlined_at or node.span
        sites = e.symbols.runtime.sites
        sites.append(
            Site(primitive.name, version.function, primitive.effect, version.raw, tuple(taken), result, span)
        )
        site, first = len(sites) - 1, e.copies(node.arguments)
        e.emit(op.host, site, first, register := e.register_for(target))
        e.deliver(target, register)
