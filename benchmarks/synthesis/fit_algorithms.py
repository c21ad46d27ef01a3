"""python benchmarks/synthesis/fit_algorithms.py: fits the top-down search's model, and writes its file.

It learns from benchmarks/corpus/programs, and from the fitting tasks that recur or loop. It leaves out any
program that is a twin of a task of another part.
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import as_file, files
from itertools import permutations
from typing import NamedTuple

import corpus
import numpy as np
from normal_form import Node, Normaliser, UnsupportedError
from scipy import sparse
from task import Case, text

from stlisp.diagnostics import Error
from stlisp.machine.jit import entry
from stlisp.search.grammar.prior.sorts import sort_of
from stlisp.search.topdown import features, layout, model, rules, trees
from stlisp.search.topdown.features import MOST_OF_A_HOLE, OF_A_VARIABLE
from stlisp.search.topdown.layout import FIXED_SYMBOLS, MOST_IN_SCOPE, MOST_NODES, NONE, new_tree
from stlisp.search.topdown.tables import Numbering
from stlisp.session import Session
from stlisp.syntax.datum import Symbol
from stlisp.syntax.reader import as_source
from stlisp.types.show import show_type

RARE = "rare"
LEAST_PROGRAMS = 3  # that must have a symbol or a feature, for it to get weights
EPOCHS, BATCH, RATE, DECAY = 14, 256, 0.006, 0.1
FEATURE_DROPOUT, UNIT_DROPOUT = 0.08, 0.3
SMOOTHING = 0.006  # the share of a chosen pointer that each other gets, so that none is out of reach
MOST_POINTERS = 16  # of the ways to use a variable in one hole
ALIKE, ROWS_COMPARED = 0.85, 12  # the share of their symbols that twins have in common


@dataclass(frozen=True)
class Program:
    name: str
    session: Session
    form: Normaliser

    @cached_property
    def symbols(self) -> Counter:
        return Counter(node.symbol for node in self.form.root.walk())

    @property
    def sorts(self) -> tuple[str, ...]:
        return *sorted(map(sort_of, self.form.arguments)), sort_of(self.form.result)

    @property
    def types(self) -> tuple[str, ...]:
        return *sorted(map(show_type, self.form.arguments)), show_type(self.form.result)


class Step(NamedTuple):
    """One choice of a derivation. It is of a symbol or of a pointer, which is a way to use a variable."""

    features: list[int]
    sort: str
    offered: set[str]  # of the symbols that few holes have on offer
    pointers: np.ndarray
    symbol: str | None
    pointer: int


def program(session: Session, name: str) -> Iterator[Program]:
    with suppress(UnsupportedError):
        form = Normaliser(session.environment.namespace.lookup(Symbol(name)))
        if len(list(form.root.walk())) <= MOST_NODES:
            yield Program(name, session, form)


def written() -> Iterator[Program]:
    for path in sorted((corpus.FOLDER / "programs").glob("*.stl")):
        session = corpus.session_of(path)
        for name in corpus.functions(path):
            yield from program(session, name)


def _loops(each: Program) -> bool:
    operands = (operand for node in each.form.root.walk() for operand in node.rule.operands)
    return "recursion" in each.symbols or any(operand.edge == layout.LAMBDA for operand in operands)


def _looks_like(one: Program, other: Program) -> bool:
    first, second = one.symbols, other.symbols
    return (first & second).total() >= ALIKE * (first | second).total()


def _acts_like(each: Program, task: corpus.Entry, rows: list[Case]) -> bool:
    """Tries the arguments in every order. The first row alone rules out nearly all."""
    types, wanted = list(map(show_type, each.form.arguments)), [type_ for _, type_ in task.parameters]
    same = "close? 1e-9" if task.result == "Float" else "="

    def agrees(order: Sequence[int], inputs: list, result: object) -> bool:
        call = f"({each.name} {' '.join(text(inputs[place]) for place in order)})"
        with suppress(Error):
            return each.session.execute(
                as_source(f"(with-steps 200000 ({same} {call} {text(result)}))", "")
            ).value()
        return False

    orders = (order for order in permutations(range(len(types))) if [wanted[at] for at in order] == types)
    return any(all(agrees(order, *row) for row in rows[:ROWS_COMPARED]) for order in orders)


def programs(is_held_out: Callable[[corpus.Entry], bool]) -> list[Program]:
    fitted, by_sorts, by_types = list(written()), defaultdict(list), defaultdict(list)
    for path in corpus.topics():
        session, is_algorithm = corpus.session_of(path), path.stem.startswith("algorithm")
        for task in corpus.entries(path):
            if not is_held_out(task):
                fitted += (each for each in program(session, task.name) if is_algorithm or _loops(each))
                continue
            for each in program(session, task.name):
                by_sorts[each.sorts].append(each)
            types = *sorted(type_ for _, type_ in task.parameters), task.result
            by_types[types].append((task, corpus.rows(session, task, 2 * ROWS_COMPARED)))
    others = [
        each
        for each in fitted
        if not any(_looks_like(each, other) for other in by_sorts[each.sorts])
        and not any(_acts_like(each, *task) for task in by_types[each.types])
    ]
    print(f"{len(others):,} programs, after leaving out {len(fitted) - len(others)} twins")
    return others


@entry("the model's features")
def _describe(tables, tree, choices, of_holes, counts, of_variables, types):
    """Gives the features of each node, and of each way to use each of its variables."""
    if not trees.load(tables, tree, choices):
        return 0
    for node in range(tree.tops[0]["nodes"]):
        counts[node] = features.hole_features(tables, tree, node, of_holes[node])
        for level in range(tree.nodes[node]["scope_size"]):
            types[node, level] = tree.bindings[tree.levels[level]]["type"]
            for symbol in (layout.MATCH_SYMBOL, layout.CASE_SYMBOL, layout.VARIABLE_SYMBOL):
                features.variable_features(
                    tables, tree, node, level, symbol, of_variables[node, level, symbol]
                )
    return tree.tops[0]["nodes"]


def _renamed(node: Node, symbols: dict[str, int]) -> Node:
    rule = node.rule if node.symbol in symbols else node.rule._replace(symbol=RARE, identity=node.symbol)
    return Node(rule, [_renamed(each, symbols) for each in node.children], node.level)


def steps(each: Program, symbols: dict[str, int]) -> Iterator[Step]:
    nodes, names = list(_renamed(each.form.root, symbols).walk()), list(symbols)
    numbering, tree = Numbering((node.rule for node in nodes), each.form.result, symbols), new_tree()
    choices = np.array([(numbering.numbers[node.rule], node.level, 0, 0) for node in nodes], layout.CHOICE)
    of_holes, counts = np.zeros((len(nodes), MOST_OF_A_HOLE), np.int32), np.zeros(len(nodes), np.int32)
    of_variables = np.zeros((len(nodes), MOST_IN_SCOPE, len(FIXED_SYMBOLS), OF_A_VARIABLE), np.int32)
    types, tables = np.zeros((len(nodes), MOST_IN_SCOPE), np.int32), numbering.tables()
    signature = features.signature_features(each.form.arguments, each.form.result)
    given = {node.rule.result for node in nodes if node.symbol == rules.GIVEN}
    ways = [len(rules.matches(type_)) if type_ else 0 for type_ in numbering.types]
    for at in range(_describe(tables, tree, choices, of_holes, counts, of_variables, types)):
        node, uses = tree.nodes[at], []
        for level, type_ in enumerate(types[at, : node["scope_size"]].tolist()):
            uses += [(level, layout.VARIABLE_SYMBOL)] * int(type_ == node["type"])
            if not node["matched"] >> level & 1:
                uses += [(level, layout.MATCH_SYMBOL), (level, layout.CASE_SYMBOL)][: ways[type_]]
        chosen, type_ = (int(node["variable"]), int(node["symbol"])), numbering.types[node["type"]]
        if len(uses) <= MOST_POINTERS:
            offered = {"recursion"} if node["type"] == tables.result and node["frame"] != NONE else set()
            offered |= {rules.GIVEN} if type_ in given else set()
            pointers = np.array([of_variables[at, *use] for use in uses], np.int32).reshape(-1, OF_A_VARIABLE)
            choice = (None, uses.index(chosen)) if chosen in uses else (names[node["symbol"]], NONE)
            own = [*signature, *of_holes[at, : counts[at]].tolist()]
            yield Step(own, sort_of(type_) if type_ else "", offered, pointers, *choice)


class Batchable:
    """Holds steps as arrays. Its candidates are the symbols, and then the pointers."""

    def __init__(
        self, seen: Sequence[Step], symbols: dict[str, int], rows: np.ndarray, by_sort: dict
    ) -> None:
        ends = np.cumsum([0, *(len(each.features) for each in seen)])
        columns = rows[np.concatenate([each.features for each in seen])]
        self.inputs = sparse.csr_array(
            ((columns > 0).astype(np.float32), columns, ends), (len(seen), rows.max() + 1)
        )
        self.pointers = np.zeros((len(seen), MOST_POINTERS, OF_A_VARIABLE), np.int32)
        self.is_offered = np.zeros((len(seen), len(symbols) + MOST_POINTERS), np.bool_)
        self.wanted = np.array([symbols[x.symbol] if x.symbol else len(symbols) + x.pointer for x in seen])
        for at, each in enumerate(seen):
            self.pointers[at, : len(each.pointers)] = rows[each.pointers]
            self.is_offered[at, [*by_sort.get(each.sort, ()), *map(symbols.get, each.offered)]] = True
            self.is_offered[at, len(symbols) : len(symbols) + len(each.pointers)] = True
        self.is_offered[np.arange(len(seen)), self.wanted] = True


class Fitter:
    """Minimises the cross-entropy by AdamW, with dropout."""

    def __init__(self, derivations: Sequence[Sequence[Step]], symbols: dict[str, int]) -> None:
        self.symbols, self.chance, seen = (
            symbols,
            np.random.default_rng(0),
            [x for d in derivations for x in d],
        )
        of_variables = _common({f for x in each for f in x.pointers.ravel().tolist()} for each in derivations)
        of_holes = _common({f for step in each for f in step.features} for each in derivations)
        self.features, self.rows = (
            list(dict.fromkeys(of_variables + of_holes)),
            np.zeros(features.FEATURES, int),
        )
        self.rows[self.features], self.pointer_rows = (
            np.arange(1, len(self.features) + 1),
            len(of_variables) + 1,
        )
        self.by_sort = {}
        for step in seen:
            if step.symbol and step.symbol not in ("recursion", rules.GIVEN):
                self.by_sort.setdefault(step.sort, set()).add(symbols[step.symbol])
        self.data = Batchable(seen, symbols, self.rows, self.by_sort)
        shape = len(self.features) + 1 + len(symbols), model.WIDTH
        self.weights = (0.05 * self.chance.standard_normal(shape)).astype(np.float32)

    def forward(self, batch: np.ndarray) -> tuple:
        """Gives the inputs, the hidden layer with its slopes, the output vectors, and the probabilities."""
        data = self.data
        self.weights[0], inputs, count = 0, data.inputs[batch], len(self.symbols)
        inputs.data *= (self.chance.random(len(inputs.data)) >= FEATURE_DROPOUT) / (1 - FEATURE_DROPOUT)
        hidden = inputs @ self.weights[:-count]
        slopes = (hidden > 0).astype(np.float32)
        slopes *= (self.chance.random(hidden.shape) >= UNIT_DROPOUT) / (1 - UNIT_DROPOUT)
        hidden *= slopes
        hidden[:, -1], slopes[:, -1] = 1, 0
        outputs = np.concatenate([self.weights[: self.pointer_rows], self.weights[-count:]])
        products, pointers = hidden @ outputs.T, np.minimum(data.pointers[batch], self.pointer_rows)
        pointers = pointers % self.pointer_rows + len(outputs) * np.arange(len(batch))[:, None, None]
        logits = np.c_[products[:, -count:], products.ravel()[pointers].sum(axis=2)]
        chances = np.exp(np.minimum(logits - logits.max(axis=1, keepdims=True), 0)) * data.is_offered[batch]
        return inputs, hidden, slopes, outputs, pointers, chances / chances.sum(axis=1, keepdims=True)

    def gradient(self, batch: np.ndarray) -> np.ndarray:
        inputs, hidden, slopes, outputs, pointers, errors = self.forward(batch)
        count, size, wanted = len(self.symbols), len(batch) * len(outputs), self.data.wanted[batch]
        others = self.data.is_offered[batch, count:] * (wanted >= count)[:, None]
        errors[:, count:] -= SMOOTHING * others
        errors[np.arange(len(batch)), wanted] -= 1 - SMOOTHING * others.sum(axis=1)
        spread = np.bincount(pointers.ravel(), np.repeat(errors[:, count:], OF_A_VARIABLE), size)
        products = spread.reshape(len(batch), -1).astype(np.float32)
        products[:, -count:] = errors[:, :count]
        of_outputs = products.T @ hidden
        gradient = np.concatenate([inputs.T @ (products @ outputs * slopes), of_outputs[-count:]])
        gradient[: self.pointer_rows] += of_outputs[:-count]
        return gradient / len(batch)

    def fit(self) -> None:
        mean, squares, count = np.zeros_like(self.weights), np.zeros_like(self.weights), len(self.data.wanted)
        orders = (self.chance.permutation(count) for _ in range(EPOCHS))
        batches = [batch for order in orders for batch in np.array_split(order, count // BATCH)]
        for done, batch in enumerate(batches, 1):
            gradient, rate = self.gradient(batch), RATE * min(done / 50, 1 - done / len(batches))
            mean += 0.1 * (gradient - mean)
            squares += max(0.005, 1 / done) * (gradient * gradient - squares)
            self.weights -= rate * (mean / (np.sqrt(squares) + 1e-4) + DECAY * self.weights)
        self.weights[0] = 0

    def file(self) -> dict[str, np.ndarray]:
        weights, count = self.weights * model.UNIT, len(self.symbols)
        weights[: self.pointer_rows] /= math.log(2)
        weights[-count:] /= math.log(2)
        whole = weights.round().astype(np.int16)
        names = {"features": np.array(self.features, np.int32), "names": np.array(list(self.symbols))}
        return names | {"vectors": whole[:-count], "symbols": whole[-count:]}


def _common(sets) -> list:
    counts = Counter(item for each in sets for item in each)
    return sorted(item for item, count in counts.items() if count >= LEAST_PROGRAMS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tuning", action="store_true", help="hold out every algorithm task, to tune on them"
    )
    is_tuning = parser.parse_args().tuning
    fitted = programs(lambda x: x.part != corpus.FITTING or (is_tuning and x.topic.startswith("algorithm")))
    names = dict.fromkeys([*FIXED_SYMBOLS, RARE, *_common(each.symbols for each in fitted)])
    symbols = {name: number for number, name in enumerate(names)}
    fitter = Fitter([list(steps(each, symbols)) for each in fitted], symbols)
    fitter.fit()
    with as_file(files(model.__package__).joinpath("model.npz")) as path:
        np.savez_compressed(path, **fitter.file())
        print(f"wrote {path}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
