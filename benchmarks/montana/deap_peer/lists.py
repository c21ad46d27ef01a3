"""List primitives. DEAP calls by value, so each returns a closure, as in DEAP's ant example."""

arg = var1 = var2 = ()
n = steps = 0


class TooMuchTime(Exception):
    pass


def run(program, list_, n_=0):
    """The program's value, or None on Bad-List-Element or Too-Much-Time."""
    global arg, n, var1, var2, steps
    arg, n, var1, var2, steps = list_, n_, (), (), 1000
    try:
        return program()
    except (IndexError, TooMuchTime):
        return None


def L():
    return arg


def GET_VAR_1():
    return var1


def CAR(a):
    return lambda: a()[0]


def CDR(a):
    return lambda: a()[1:]


def APPEND(a, b):
    return lambda: a() + (b(),)  # noqa: RUF005 - faster than unpacking


def LENGTH(a):
    return lambda: len(a())


def EXECUTE_TWO(a, b):
    def f():
        a()
        return b()

    return f


def DOTIMES(count, body):
    def f():
        global steps
        k = count()
        if k > 0:
            steps -= k  # charged up front: same score, since all errors score alike
            if steps < 0:
                raise TooMuchTime
            for _ in range(k):
                body()

    return f


def SET_VAR_1(a):
    def f():
        global var1
        var1 = a()

    return f
