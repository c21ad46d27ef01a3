"""What is old keeps alive the newer values that are written into it, and a list grows across collections."""

import pytest

COUNT = 3000
LITTER = "(let ((_ (range 0 2000))) (show i))"  # so that there are about ten collections in all


@pytest.mark.parametrize(
    "form",
    [
        f"(map (lambda (i) {LITTER}) (range 0 {COUNT}))",
        f"(fold (lambda (xs i) (append xs {LITTER})) [] (range 0 {COUNT}))",
        f"(fold-right (lambda (i xs) (cons {LITTER} xs)) [] (range 0 {COUNT}))",
        f"(vals (fold (lambda (m i) (update i [] (lambda (_) {LITTER}) m)) (empty-map) (range 0 {COUNT})))",
        f"(do (for (i (range 0 {COUNT})) (array-set! i {LITTER} cells)) (array->list cells))",
    ],
)
def test_values_made_between_collections_survive(bench, form):
    bench.run(f'(define ballast (range 0 100000)) (define cells (make-array {COUNT} ""))')
    assert bench.value(form) == [str(i) for i in range(COUNT)]


@pytest.mark.parametrize("growing", ["(append kept [i])", "(cons [i] kept)"])
def test_a_growing_list_is_not_copied_after_every_collection(bench, growing):
    bench.run("(define ballast (range 0 1000000)) (define kept (repeat 200000 [0]))")
    passes = f"(for (i (range 0 {COUNT * 5})) (set! kept (let ((_ (range 0 2000))) {growing})))"
    steps = COUNT * 5 * 252 + 4 * 200000 // 8  # the passes themselves, and a few copies
    assert bench.value(f"(with-steps {steps} {passes}) (sum (flatten kept))") == sum(range(COUNT * 5))
