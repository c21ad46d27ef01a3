"""Checks and runs top-level forms. It is the one door through which every interface reaches the language."""

import dataclasses
import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from stlisp import export
from stlisp.compiler.compiler import Compiler
from stlisp.compiler.tracing import explain_with_input
from stlisp.data import primitive as _declares_read_data  # noqa: F401
from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Source, Span, Stage, render
from stlisp.export.selection import Exportable, select
from stlisp.limits import FOR_ALL_DEPTH, FOR_ALL_INPUTS, LONGEST_LIST
from stlisp.machine.declaration import GENERAL, Hosted, Primitive
from stlisp.machine.host import Site, World
from stlisp.machine.primitives import PRIMITIVES
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.storage import RaisedError, failure
from stlisp.machine.values import Data, Pinned, Value
from stlisp.machine.words import UNSET
from stlisp.recursion import deep_recursion, is_users
from stlisp.saving.backups import write_program
from stlisp.saving.program import present_program
from stlisp.search.progress import Observer, Report, Silent
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import Macro
from stlisp.syntax.printer import pretty
from stlisp.types.demands import FOR_ALL, REFUTE
from stlisp.types.environment import Environment, Step
from stlisp.types.evolve import Evolve
from stlisp.types.library import Library, Standard
from stlisp.types.liveness import Liveness
from stlisp.types.namespace import Definition
from stlisp.types.program_text import Program
from stlisp.types.references import values_among
from stlisp.types.steps import Evaluate, Initialise
from stlisp.types.terms import OPTION, Applied, Type, substitute
from stlisp.types.tree import Expression, Function, Variable
from stlisp.types.unify import TypeTooLargeError

if TYPE_CHECKING:
    from stlisp.search.driver.search import Learned, Search
    from stlisp.search.pins import Pin
    from stlisp.search.problem import Problem


@dataclass(frozen=True)
class Result:
    """Holds the value of a top-level expression."""

    type: Type
    pinned: Pinned
    session: "Session"

    def show(self, limit: int = LONGEST_LIST) -> str:
        with deep_recursion(), self.session.reporting():
            return self.session.compiler.show(self.type, self.pinned.word, limit)

    def value(self) -> Value:
        with deep_recursion():
            return self.session.compiler.runtime.decode(self.type, self.pinned.word)


class Trials(NamedTuple):
    """Says how many inputs a `for-all` tries, and which."""

    inputs: int = FOR_ALL_INPUTS
    seed: int = 0


@cache
def standard_library() -> Standard:
    return Standard(PRIMITIVES.values())


def _span_of(step: Step) -> Span:
    if isinstance(step, Evolve):
        return step.span
    return step.expression.span if isinstance(step, Evaluate) else step.variable.span


def _refute(_runtime: Runtime, _site: Site, texts: Sequence[str], wanted: bool) -> None:
    from stlisp.assertions import refutation

    raise failure(refutation(texts, wanted))


class Session:
    """Holds definitions and their values, for one thread at a time. Sessions share nothing that changes."""

    def __init__(
        self, arguments: Sequence[str] = (), output: TextIO | None = None, observer: Observer | None = None
    ) -> None:
        self.world = World(output, arguments)
        self.observer = observer or Silent()
        self.environment = Environment(Library(standard_library(), self._own_primitives()))
        self.reports: dict[Function, Report] = {}
        self.last_search: Search | None = None
        self.pins: dict[Function, Pin] | None = None  # an interface that writes pins asks for them so
        self._unscored: dict[Function, Problem] = {}  # of those that were bound from `:learned` at once
        self._last_evolved: Function | None = None
        self.trials, self._for_alls_running = Trials(), 0
        self._counterexamples: dict[str, Diagnostic] = {}  # by the text of the `Failure` that each raised
        self.liveness = Liveness()
        self._texts_running = 0  # a Python function that one text calls may run another

    @cached_property
    def compiler(self) -> Compiler:
        environment = self.environment
        return Compiler(Runtime(self.world), environment.library.lookup, lambda: environment.namespace)

    def warm_up(self) -> None:
        """Loads the compiled loop now, which running anything would do. Any thread may call this."""
        Runtime().warm_up()

    def check(self, source: Source) -> list[Step]:
        """Checks a text and records its definitions, without running it."""
        with deep_recursion():
            steps = self.environment.check(source)
        for warning in self.environment.warnings:
            self.observer.warn(render(warning))
        return steps

    def run(
        self, source: Source, checked: Callable[[], object] = lambda: None
    ) -> Generator[Result | Function | Variable, None, None]:
        """Checks the whole text, calls `checked`, then runs it a form at a time, as the iterator is advanced.

        Gives the result of each expression, and each variable and learned function once it has its value.
        If a form fails, the definitions that need it, or a later form, are withdrawn.
        """
        before = self.environment.snapshot()
        steps = self.check(source)
        done = 0
        self._texts_running += 1
        try:
            checked()
            for step in steps:
                with deep_recursion(), self.reporting(_span_of(step)):
                    outcome = self._perform(step)
                done += 1
                yield outcome
            if self._texts_running == 1 and self.environment.namespace.entries != before.namespace.entries:
                self._free_dead_variables()
        finally:
            self._texts_running -= 1
            if done < len(steps):
                unrun = [step for step in steps[done:] if not isinstance(step, Evaluate)]
                unfinished = [step.function if isinstance(step, Evolve) else step.variable for step in unrun]
                self.environment.withdraw(before, unfinished)

    def execute(self, source: Source) -> Result | None:
        """Runs a whole text, and gives the result of its last form if that is an expression."""
        last = None
        for outcome in self.run(source):
            last = outcome
        return last if isinstance(last, Result) else None

    def evaluate(self, expression: Expression) -> None:
        """Runs a checked expression that is no step of its text, such as a test."""
        with deep_recursion(), self.reporting(expression.span):
            self._perform(Evaluate(expression))

    def adopt(self, learned: "Learned") -> Function:
        """Binds a further result of a search, as a redefinition."""
        with deep_recursion():
            function = self.environment.relearn(learned.scope, learned.body)
        self.reports[function] = learned.report
        if self.pins is not None and (search := self.last_search) and search.kept:
            is_met = search.set_up().archive.meets_requirements(search.kept)
            self.pins[function] = dataclasses.replace(
                self._pin(search.problem, function), falls_short=not is_met
            )
        return function

    def report_of(self, function: Function) -> Report | None:
        """Gives the record of a function's search. A pinned one is scored when this is first asked."""
        if function in self._unscored:
            self._reopen(function, self._unscored[function])
        return self.reports.get(function)

    def latest_search(self) -> "Search | None":
        """Gives the search of the last `evolve`, or for a pinned one, a search that has found its body."""
        if self.last_search is None and (function := self._last_evolved) in self._unscored:
            self._reopen(function, self._unscored[function])
        return self.last_search

    @contextmanager
    def released(self) -> Iterator[None]:
        """Marks a stretch in which a search runs on its own machine, and does not need this session."""
        yield

    def save(
        self, path: Path, definitions: Sequence[Definition] | None = None, wanted_at: Span = NOWHERE
    ) -> Path | None:
        """Writes these definitions, or all current ones, as they are now. Gives any backup that it made."""
        program = self.program_for(path, definitions, wanted_at)
        return write_program(path, program.text(), program.names(), wanted_at)

    def program_for(
        self,
        path: Path,
        definitions: Sequence[Definition] | None = None,
        wanted_at: Span = NOWHERE,
        pinned: Mapping[Function, Function] | None = None,
    ) -> Program:
        """Makes the program to save in a file, with the source that `pinned` gives for a learned function.

        If the file has been imported, its other definitions stay in it, since the importer may need them.
        """
        saved = self.environment.namespace.definitions() if definitions is None else list(definitions)
        program = present_program(self.environment, self.compiler, saved, pinned=pinned)
        if imported := self.environment.imported_from(path):
            defined = program.names()
            saved += [each for each in imported if each.name not in defined]
            program = present_program(self.environment, self.compiler, saved, pinned=pinned)
        if needed := program.needs_from_python():
            message = f"this cannot be saved as a program, because it needs {needed}, which is in Python"
            raise Error.at(Stage.RUN, message, wanted_at, "pickle the function instead")
        return program

    def export(self, target: str, definitions: Sequence[Exportable] = (), takes_cells: bool = False) -> str:
        """Writes these definitions, or all current ones, as they are now, in another language."""
        with deep_recursion(), self.reporting():
            selection = select(self.environment, self.compiler, definitions)
            return export.write(dataclasses.replace(selection, takes_cells=takes_cells), target)

    @contextmanager
    def reporting(self, span: Span = NOWHERE) -> Iterator[None]:
        """Turns what the machine and the compiler raise into an `Error`."""
        try:
            yield
        except UncaughtError as uncaught:
            raise self._explained(uncaught) from None
        except RaisedError as raised:
            raise Error.at(Stage.RUN, ": ".join(raised.args), span) from None
        except TypeTooLargeError as excess:
            raise excess.at(span) from None
        except RecursionError as error:
            if is_users(error):
                raise
            raise Error.at(Stage.SYNTAX, "this goes too deep to compile", span) from None

    def _explained(self, uncaught: UncaughtError) -> Error:
        """The `Failure` of a `for-all` that had to hold is shown as its counterexample."""
        found = self._counterexamples.pop("".join(uncaught.error.fields), None)
        return Error(found) if found else explain_with_input(self.compiler, uncaught)

    def _free_dead_variables(self) -> None:
        if "compiler" not in vars(self):  # nothing has run
            return
        environment, compiler = self.environment, self.compiler
        current = environment.namespace
        hidden = [
            each for each in compiler.variables_with_data() if current.entries.get(each.name) is not each
        ]
        if hidden:
            problems = [*self._unscored.values(), *([self.last_search.problem] if self.last_search else [])]
            searched = list(dict.fromkeys(problem.form.scope.namespace for problem in problems))
            kept = values_among(entry for namespace in searched for entry in namespace.entries.values())
            live = self.liveness.live(current, [*environment.imported_namespaces, *searched], kept)
            for variable in set(hidden) - live:
                compiler.runtime.heap_words[compiler.slot(variable)] = UNSET

    def _perform(self, step: Step) -> Result | Function | Variable:
        compiler = self.compiler
        match step:
            case Evaluate(expression):
                self.liveness.note_run(expression)
                pinned = Pinned(compiler.runtime, compiler.evaluate(expression))
                return Result(substitute(expression.type, {}), pinned, self)
            case Initialise(variable):
                assert variable.initial is not None
                self.liveness.note_run(variable.initial)
                word = compiler.evaluate(variable.initial)
                compiler.runtime.heap_words[compiler.slot(variable)] = word
                return variable
        return self._evolve(step)

    def _evolve(self, step: Evolve) -> Function:
        function = self._last_evolved = step.function
        problem = self._search(step) if step.learned is None else self._bind_pinned(step, step.learned)
        if self.pins is not None:
            self.pins[function] = self._pin(problem, function)
        return function

    def _pin(self, problem: "Problem", function: Function) -> "Pin":
        from stlisp.search.pins import pin_of

        with deep_recursion():
            return pin_of(problem, function, self.compiler)

    def _search(self, task: "Evolve | Problem") -> "Problem":
        from stlisp.search.driver.search import Search

        search = self.last_search = Search(task, self.compiler)
        self.reports[search.problem.form.function] = search.run(self.observer).report
        return search.problem

    def _bind_pinned(self, step: Evolve, body: Datum) -> "Problem":
        from stlisp.search.pins import is_vouched_for
        from stlisp.search.problem.from_form import whole_problem

        problem, self.last_search = whole_problem(step, self.compiler), None
        if is_vouched_for(problem, step.scope.again(body).function, self.compiler):
            self._unscored[step.function] = problem
        else:
            search = self._reopen(step.function, problem)
            with self.released():
                objection = search.objection(problem)
            if objection:
                self.observer.warn(objection[0])
                return self._search(objection[1])
        step.scope.define(body)
        return problem

    def _reopen(self, function: Function, problem: "Problem") -> "Search":
        from stlisp.search.driver.search import Search

        search = Search.of_pin(problem, self.compiler)
        search.set_up()
        with self.released():
            self.reports[function] = search.reopen().report
        self._unscored.pop(function, None)
        if function is self._last_evolved:
            self.last_search = search
        return search

    def _own_primitives(self) -> Iterator[Primitive]:
        """Gives what `source`, `report`, `save` and checks become. A handle stands for definitions."""
        for name, header, function in (
            ("%source", "(handle Int) -> String", self._source),
            ("%report", "(handle Int) -> Report", self._report),
            ("%save", "(path String) (handle Int) -> Void", self._save),
            (FOR_ALL, "(handle Int) (demanded Bool) (check (-> t Void)) -> Bool", self._for_all),
            (REFUTE, "(texts (List String)) (wanted Bool) -> Void", _refute),
        ):
            yield Primitive(name, header, "", effect=True, versions={GENERAL: Hosted(function)})

    def _mentioned(self, handle: int) -> Sequence[Function | Variable | Macro]:
        definitions = self.environment.mentions[handle]
        for definition in definitions:
            if isinstance(definition, Function) and definition.learned and definition.body is None:
                raise failure(f"`{definition.name}` is used before its `evolve` has run")
        return definitions

    def _source(self, _runtime: Runtime, _site: Site, handle: int) -> str:
        (definition,) = self._mentioned(handle)
        return pretty(self.environment.source_of(definition))

    def _report(self, _runtime: Runtime, site: Site, handle: int) -> Data:
        (function,) = self._mentioned(handle)
        if not isinstance(function, Function) or (report := self.report_of(function)) is None:
            raise failure(f"`{function.name}` was not learned here, so it has no report")
        none, some = OPTION.variants
        holdout = Data(none) if report.holdout_score is None else Data(some, (report.holdout_score,))
        confidence = math.nan if report.confidence is None else report.confidence
        fields = dataclasses.asdict(report) | {"holdout_score": holdout, "confidence": confidence}
        assert isinstance(site.result_type, Applied)
        (record,) = site.result_type.constructor.variants
        return Data(record, tuple(fields[name.replace("-", "_")] for name in record.field_names or ()))

    def _for_all(self, _runtime: Runtime, site: Site, handle: int, is_demanded: bool, check: Pinned) -> bool:
        """One that runs inside another tries far fewer inputs, and leaves no notes."""
        from stlisp.assertions import ForAll, unmet

        (described,), is_inner = self._mentioned(handle), self._for_alls_running > 0
        assert isinstance(described, Function)
        if self._for_alls_running == FOR_ALL_DEPTH:
            raise Error.at(Stage.RUN, f"this for-all runs inside {FOR_ALL_DEPTH} others", site.span)
        count = math.isqrt(self.trials.inputs) if is_inner else self.trials.inputs
        self._for_alls_running += 1
        try:
            found = ForAll(self.compiler, described, check, self._explained).counterexample(
                count, self.trials.seed
            )
        finally:
            self._for_alls_running -= 1
        if found and is_demanded:
            self._counterexamples[why := unmet(described)] = found
            raise failure(why)
        if found and not is_inner:
            self.observer.note(render(dataclasses.replace(found, stage=Stage.WARNING)))
        return found is None

    def _save(self, _runtime: Runtime, site: Site, path: str, handle: int) -> None:
        program = site.span.source.path
        with suppress(OSError, ValueError):  # no such file yet, or a path that writing will refuse
            if program and program.samefile(path):
                raise failure(f"{path} is the program that is running, so saving would lose it")
        if backup := self.save(Path(path), self._mentioned(handle), site.span):
            self.observer.warn(f"what {path} held is in {backup}")
