"""The prior: how many bits a program takes under a model of those in the corpus.

A derivation chooses each node given the sort of its type, the signature, the properties of the examples (as
in Balog et al.'s DeepCoder, 2017) and its place in its parent (as in Lee et al.'s Euphony, 2018). Without the
place, the same model prices the blocks that enumeration combines. `benchmarks/synthesis/fit.py` fits it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.grammar.prior.derivation import ARGUMENT, BITS_PER_LETTER, ROOT, VARIABLE, Derivation, Step
from stlisp.search.grammar.prior.setting import Setting
from stlisp.search.grammar.prior.softmax import BIT, RANGE, Softmax, code_lengths, uniform_length
from stlisp.search.grammar.prior.sorts import sort_of
from stlisp.search.problem import Problem
from stlisp.types.blocks import Block
from stlisp.types.terms import Parameter, Type, substitute
from stlisp.types.tree import Expression, Local

RARE = "rare"  # stands for every token that the corpus has too seldom
RARE_TOKENS = 64

_PARTS = "features", "outcomes", "weights"


class Model(NamedTuple):
    tokens: Softmax
    sorts: Softmax  # of the operands whose types are open

    def arrays(self) -> dict[str, NDArray[Any]]:
        heads = self._asdict().items()
        return {f"{name}.{part}": np.asarray(getattr(head, part)) for name, head in heads for part in _PARTS}


@cache
def fitted() -> Model:
    with files(__package__).joinpath("prior.npz").open("rb") as file, np.load(file) as arrays:
        heads = ([arrays[f"{name}.{part}"] for part in _PARTS] for name in Model._fields)
        return Model(*(Softmax(rows.tolist(), columns.tolist(), weights) for rows, columns, weights in heads))


class Length(NamedTuple):
    """A program's code length in parts, in sixteenths of a bit, and the number of its steps."""

    structure: int
    literals: int
    nodes: int

    def without(self, part: "Length") -> "Length":
        return Length(*(max(0, whole - each) for whole, each in zip(self, part, strict=True)))


class Prior:
    """The model, given one problem. Under `:using`, it chooses only among those blocks."""

    def __init__(self, problem: Problem) -> None:
        self._form, self._model, self._setting = problem.form, fitted(), Setting(problem)
        self._logits = {head: head.logits(self._setting.features) for head in self._model}
        self._lengths: dict[tuple[Softmax, tuple[str, ...]], list[int]] = {}
        self._steps: dict[Block, Sequence[Step]] = {}
        if self._form.using is not None:
            used = {step.token for block in self._form.using for step in self._steps_of(block)}
            allowed = list({self._column(token) for token in (*used, ARGUMENT, VARIABLE)})
            self._logits[self._model.tokens][allowed] += 2 * RANGE

    def derivation(self, body: Expression, arguments: Sequence[Local]) -> Derivation:
        return Derivation(body, arguments, self._form.function, self._setting.given)

    def length(self, steps: Sequence[Step]) -> Length:
        structure = sum(self._step_length(step, {}, is_placed=True) for step in steps)
        spelt = sum(step.spelling for step in steps) * (self._form.using is None)
        return Length(structure, BIT * spelt, len(steps))

    def block_length(self, block: Block, bindings: Mapping[Parameter, Type]) -> int:
        """Returns a block's length at these types, wherever it stands. The rows pay for most of a literal."""
        steps = self._steps_of(block)
        spelt = BIT * min(sum(step.spelling for step in steps), BITS_PER_LETTER) // 2
        return spelt + sum(self._step_length(step, bindings, step.place != ROOT) for step in steps)

    def choice_length(self, token: str, type_: Type, place: str = ROOT) -> int:
        """Returns the length of one token where a value of this type is wanted, and in this place if any."""
        return self._step_length(Step(token, type_, place), {}, place != ROOT)

    def _steps_of(self, block: Block) -> Sequence[Step]:
        if block not in self._steps:
            self._steps[block] = self.derivation(block.expression, self._form.arguments).steps
        return self._steps[block]

    def _column(self, token: str) -> int:
        columns = self._model.tokens.columns
        return columns.get(token, columns[RARE])

    def _distribution(self, head: Softmax, features: tuple[str, ...]) -> list[int]:
        if (head, features) not in self._lengths:
            self._lengths[head, features] = code_lengths(self._logits[head] + head.logits(features)).tolist()
        return self._lengths[head, features]

    def _step_length(self, step: Step, bindings: Mapping[Parameter, Type], is_placed: bool) -> int:
        tokens, setting, type_ = self._model.tokens, self._setting, substitute(step.type, bindings)
        features = setting.of_step(step, type_) if is_placed else setting.of_type(type_)
        length = self._distribution(tokens, features)[self._column(step.token)]
        return length + self._rest_of_length(step, type_, bindings)

    def _rest_of_length(self, step: Step, type_: Type, bindings: Mapping[Parameter, Type]) -> int:
        """Returns what a step takes besides its token: which of its kind it is, and its operands' sorts."""
        (tokens, sorts), setting = self._model, self._setting
        length = uniform_length(setting.alternatives(step, type_))
        if self._form.using is not None:
            return length
        for index, chosen in enumerate(step.open_types):
            if (column := sorts.columns.get(sort_of(substitute(chosen, bindings)))) is not None:
                length += self._distribution(sorts, setting.of_operand(step, type_, index))[column]
        return length + uniform_length(RARE_TOKENS) * (step.token not in tokens.columns)
