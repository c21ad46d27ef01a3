from stlisp.search.auto.deduction import Deduction
from stlisp.search.auto.palette import Palette


class T:
    def __init__(s, run): s.run=run; s.d=Deduction(run, Palette.of(run.problem))
    def step(s):
        s.d.round(); return not s.d.is_over
def start(run): return T(run)
