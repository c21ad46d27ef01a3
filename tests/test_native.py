"""Native code must leave a machine exactly as the loop would, and must come and go unnoticed."""

import io
import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest

import stlisp
from stlisp import notices
from stlisp.diagnostics import Error
from stlisp.machine import instructions as op
from stlisp.machine.dispatch import FIRST_NATIVE_OPCODE, OPCODES, OPERATIONS
from stlisp.machine.jit import entry
from stlisp.machine.native import copying, snippets, stencils, tiering, units
from stlisp.machine.native.flow import Bytecode, Flow, Regions
from stlisp.machine.operations import Role
from stlisp.machine.runtime import Runtime, UncaughtError
from stlisp.machine.state import FOREVER, HEAP_START, attach
from stlisp.session import Session
from stlisp.syntax.reader import as_source

DEFINITIONS = """
(define-record Point (x Float) (y Float))
(define total 0)
(define (fib (n Int)) -> Int (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
(define (inverse n) (div 1000 n))
(define (doubled n) (* 2 (inverse n)))
(define (inlined n) (for (i (range 0 n)) (set! total (+ total (doubled (- 40 i))))) total)
(define (caught n)
  (let ((kept 0)) (for (i (range 0 n)) (set! kept (+ kept (try (doubled (mod i 3)) (_ 1))))) kept))
(define (limited n) (try (with-steps n (fib 12)) (Too-Much-Time -1)))
(define (deep (n Int)) -> Int (if (= n 0) 0 (+ 1 (deep (- n 1)))))
(define (even (n Int)) -> Int (if (= n 0) 1 (odd (- n 1))))
(define (odd (n Int)) -> Int (if (= n 0) 0 (even (- n 1))))
(define (twice f n) (f (f n)))
(define (closures (n Int)) -> Int
  (let ((count 0) (last 0)) (dotimes n (set! last (twice (lambda (k) (set! count (+ count k)) k) n))) count))
(define (garbage n)
  (let ((kept []))
    (for (i (range 0 n)) (set! kept (cons (Point (int->float i) 0.5) (take 20 kept))))
    (length kept)))
(define (rope n)
  (let ((stack (range 0 5000)) (sum 0))
    (for (i (range 0 n)) (set! stack (cdr (cons i (cons i stack)))))
    (for (x stack) (set! sum (+ sum x (car stack))))
    sum))
(define (floats n)
  (let ((sums (make-array 2 0.0)))
    (dotimes n
      (let ((x (* 9 (random))))
        (array-set! 0 (+ (sin x) (* (cos x) (array-ref 0 sums))) sums)
        (array-set! 1 (+ (pow x 2) (pow x 0.5) (- (array-ref 1 sums))) sums)))
    (array->list sums)))
(define (forever (n Int)) -> Int (while true (set! total n)) 0)
"""
CALLS = [
    ("fib", 22),
    ("inlined", 30),
    ("inlined", 50),
    ("caught", 100),
    *(("limited", steps) for steps in (0, 1, 464, 465, 466)),
    ("deep", 1_000_000),
    ("even", 200_001),
    ("closures", 1000),
    ("garbage", 300_000),
    ("rope", 20_000),
    ("floats", 100_000),
]
SPIN = "(define (spin n) (let ((sum 0)) (for (i (range 0 n)) (set! sum (+ sum (step i)))) sum))"


def run(session, text):
    result = session.execute(as_source(text, "test"))
    return result and result.value()


def patches(runtime):
    starts = [routine.start for routine in runtime.routines]
    return int(np.count_nonzero(runtime.code[starts] >= FIRST_NATIVE_OPCODE))


class Machine:
    def __init__(self):
        self.session = Session(output=io.StringIO())
        run(self.session, DEFINITIONS)
        compiler, names = self.session.compiler, {"forever", *dict(CALLS)}
        self.runtime = compiler.runtime
        self.functions = {
            name: compiler.function(self.session.environment.function(name)) for name in sorted(names)
        }

    def call(self, name, argument, step_limit=FOREVER):
        """Gives all that a call leaves behind."""
        runtime, state = self.runtime, self.runtime.state
        try:
            outcome = runtime.call(self.functions[name], [argument], step_limit)
        except UncaughtError as uncaught:
            outcome = uncaught.error.variant.name, uncaught.addresses, uncaught.frames
        memory = runtime.heap[: state.globals_used], runtime.heap[HEAP_START : state.top]
        return (
            outcome,
            state.steps,
            runtime.stack_words[:200].tolist(),
            [hash(each.tobytes()) for each in memory],
        )


@pytest.fixture(autouse=True)
def by_request(monkeypatch):
    monkeypatch.setattr(tiering, "MODE", "never")


@pytest.fixture(scope="module")
def machines():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiering, "MODE", "never")
        loop, native = Machine(), Machine()
    native.runtime.native.compile_all()
    assert patches(loop.runtime) == 0 and patches(native.runtime) >= len(native.functions)
    return loop, native


@pytest.fixture
def automatic(monkeypatch):
    """Makes the first routine that is sampled hot, and waits for each unit."""
    background = tiering._Background()

    def offer(profiles):
        tiering._Background.offer(background, profiles)
        background.latest.result()

    monkeypatch.setattr(background, "offer", offer)
    for name, value in {
        "MODE": "",
        "BACKGROUND": background,
        "COST_OF_A_UNIT": 1,
        "COST_OF_AN_INSTRUCTION": 0,
    }.items():
        monkeypatch.setattr(tiering, name, value)
    tiering._profile_of.cache_clear()
    return background


def test_calls_leave_the_same_results_traces_steps_and_memory(machines):
    """They are one test, since each begins with what the last has left."""
    loop, native = machines
    for name, argument in CALLS:
        for step_limit in *range(12), 70_000, FOREVER:
            assert native.call(name, argument, step_limit) == loop.call(name, argument, step_limit), name
    assert native.runtime.state.has_ropes
    assert native.call("inlined", 50)[0][0] == loop.call("inlined", 50)[0][0] == "Division-By-Zero"


def test_an_image_holds_no_patches(machines):
    loop, native = (each.runtime.snapshot().contents for each in machines)
    assert np.array_equal(loop.code, native.code)


def test_ctrl_c_stops_native_code(machines):
    for machine in machines:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
            machine.call("forever", 0)
        assert machine.call("fib", 10)[0] == 55


def test_a_running_loop_becomes_native_and_meets_a_redefinition(automatic):
    session = Session()
    assert run(session, f"(define (step i) (mod i 3)) {SPIN} (spin 3000000)") == 3_000_000
    assert patches(session.compiler.runtime) >= 2
    assert run(session, "(define (step i) (mod i 2)) (spin 1000)") == 500


def test_a_form_that_takes_the_place_of_a_native_one_runs_its_own_code(automatic):
    session = Session()
    loop = "(let ((sum 0)) (for (i (range 0 3000000)) (set! sum (+ sum {}))) sum)"
    assert [run(session, loop.format(each)) for each in (1, 2, 1)] == [3_000_000, 6_000_000, 3_000_000]
    assert automatic.latest is not None


def test_native_code_meets_a_function_that_is_learned_later():
    session = Session(output=io.StringIO())
    compile_all = session.compiler.runtime.native.compile_all
    text = """(define (use n) (try (double n) (_ -1)))
              (print (use 4))
              (evolve (double (n Int)) -> Int :examples [(1 => 2) (5 => 10) (7 => 14)]
                :using (+) :strategy random)
              (print (use 4))"""
    for _ in session.run(as_source(text, "test")):
        compile_all()
    assert session.world.output.getvalue() == "-1\n8\n"


def test_a_routine_that_jumps_into_another_is_not_inlined():
    """Or a stand-in would draw all of a learned function into each of its callers."""

    def is_inlined(*callee):
        routines = {10: [OPCODES[op.call], 20, 1, 0, OPCODES[op.return_], 0], 20: callee}
        flows = {
            start: Flow(Bytecode(range(start, start + len(units)), np.array(units, np.int32).tobytes()))
            for start, units in routines.items()
        }
        return Regions(flows).is_inlined(flows[10].instructions[10])

    assert is_inlined(OPCODES[op.jump], 22, OPCODES[op.return_], 0)
    assert not is_inlined(OPCODES[op.jump], 30, OPCODES[op.return_], 0)


def test_a_search_gives_the_same_with_a_native_score(automatic, monkeypatch):
    text = """(define (miss f)
                (let ((sum 0))
                  (for (i (range 0 3000)) (set! sum (+ sum (abs (- (f i) (mod (* i i) 7))))))
                  sum))
              (evolve (guess (n Int)) -> Int :minimize (miss guess) :using (+ - mod 7 2)
                :strategy montana :population 100 :evaluations 3000 :workers 2)
              (source guess)"""
    patched, review = [], Runtime.raise_pending
    monkeypatch.setattr(Runtime, "raise_pending", lambda self: (review(self), patched.append(patches(self))))
    native = run(Session(), text)
    assert any(patched)
    monkeypatch.setattr(tiering, "MODE", "never")
    assert run(Session(), text) == native


needs_snippets = pytest.mark.skipif(not snippets.ARE_POSSIBLE, reason="candidates stay in the loop here")


@entry("a test")
def copy_and_patch(address, start, units):
    copying.copy_and_patch(attach(address), start, units)


@needs_snippets
def test_a_copy_of_each_instruction_does_what_the_loop_does(monkeypatch):
    runtime, table = Runtime(), snippets.table(units.here)
    with monkeypatch.context() as patch:
        patch.setattr(tiering, "MODE", "always")
        runtime.native.note_candidates(1, 0.0)
    start, back = runtime.reserve_code(100), [OPCODES[op.return_], 2]
    floats = np.array([0.0, -0.0, 1.5, -2.0, np.inf, np.nan]).view(np.int64).tolist()
    wholes = [0, 1, -1, 7, -(2**62), 2**62 - 1]

    def outcome(code, arguments, is_copied):
        runtime.code[start : start + len(code)] = code
        if is_copied:
            copy_and_patch(runtime.address, start, len(code))
            assert runtime.code[start] > FIRST_NATIVE_OPCODE
        try:
            return runtime.call(start, [*arguments, 5], 1000)
        except UncaughtError as uncaught:
            return uncaught.error.variant.name, uncaught.addresses

    copied = [
        each for each in OPERATIONS if table[OPCODES[each], copying.IS_COPIED] and not each.takes_machine
    ]
    assert len(copied) > 70
    for operation in copied:
        first = len(operation.roles) - len(operation.argument_types)
        roles = zip(operation.roles[first:], operation.argument_types, strict=True)
        choices = [
            [0, 3, -1, -(2**31)] if role is Role.LITERAL else {float: floats, bool: [0, 1], int: wholes}[kind]
            for role, kind in roles
        ]
        skip = [OPCODES[op.move], 2, 2] * 2 if first == 1 else [OPCODES[op.small], 2, 9] * 2
        heads = [[2]] if first == 1 else [[start + operation.width + len(skip), sense] for sense in (0, 1)]
        for head, values in itertools.product(heads, itertools.product(*choices)):
            pairs = enumerate(zip(operation.roles[first:], values, strict=True))
            operands = [place if role is Role.REGISTER else value for place, (role, value) in pairs]
            code, arguments = [OPCODES[operation], *head, *operands, *skip, *back], [*values, 0][:2]
            ours, loops = (outcome(code, arguments, is_copied) for is_copied in (True, False))
            if operation.result_type is float and type(ours) is type(loops) is int:
                ours, loops = map(str, np.array([ours, loops]).view(float))  # a NaN's sign may differ
            assert ours == loops, (operation.function, values)


@needs_snippets
def test_copied_candidates_score_as_they_do_in_the_loop(monkeypatch):
    def f(n: int, x: float) -> int: ...

    def errors():
        using = """+ * div -3 0.5 sin floor (if (< ? ?) ? ?) (try ? (_ 1))
                   (f (- n 1) ?) (sum (map (lambda (k) ?) [n 2]))"""
        score = """(map (lambda (n) (try (f n 1.5) (Too-Much-Time 77) (Division-By-Zero 88) (_ 99)))
                        [0 3 4000000000])"""
        space = stlisp.Space(f, minimize=score, using=using, step_limit=20, seed=1)
        trees = space.random(400)
        return space.errors(trees), np.count_nonzero(space._trees._runtime.native._cases[-1024:])

    in_the_loop, copies = errors()
    assert not copies and {77, 88, 99} < set(in_the_loop.ravel())
    loader = tiering._Snippets()
    loader.request()
    loader.latest.result()
    for name, value in {"MODE": "", "SNIPPETS": loader, "SECONDS_BEFORE_COPYING": -1}.items():
        monkeypatch.setattr(tiering, name, value)
    native, copies = errors()
    assert copies > 20 and np.array_equal(native, in_the_loop)


def test_a_short_program_starts_no_compiler(monkeypatch):
    background = tiering._Background()
    monkeypatch.setattr(tiering, "MODE", "")
    monkeypatch.setattr(tiering, "BACKGROUND", background)
    assert run(Session(), f"(define (step i) (mod i 5)) {SPIN} (spin 2000000)") == 4_000_000
    assert background.latest is None


def test_without_a_compiler_the_loop_goes_on_and_says_so_once(automatic, monkeypatch, tmp_path):
    said, session = [], Session()
    session.warm_up()
    monkeypatch.setattr(notices, "announce", said.append)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert run(session, f"(define (step i) (mod i 3)) {SPIN} (spin 3000000)") == 3_000_000
    assert patches(session.compiler.runtime) == 0
    assert len(said) == 1 and "cannot make native code" in said[0]


def test_another_process_makes_the_same_stencils_or_refuses():
    assert units.apart(stencils.make, [0], stencils.edition()) == [tuple(stencils.cached(OPERATIONS[0]))]
    with pytest.raises(RuntimeError, match="has been changed"):
        stencils.make([0], "another")


def test_work_inside_primitives_makes_nothing_hot(automatic):
    session = Session()
    session.warm_up()
    assert (
        run(session, "(let ((n 0)) (dotimes 100 (set! n (+ n (length (range 0 600000))))) n)") == 60_000_000
    )
    assert automatic.latest is None


def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setattr(tiering, "MODE", "0")
    with pytest.raises(Error, match="STLISP_NATIVE must be never, always or unset, but it is 0"):
        run(Session(), "1")
