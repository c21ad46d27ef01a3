"""One run of stlisp, of Operon or of gradient boosting on a task, on one thread.

Budgets are in seconds of CPU, so that other work on the machine handicaps neither side.
"""

import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from tasks import Task

import stlisp

OPERON_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable"


@mock.patch("time.perf_counter", time.process_time)
def run_stlisp(task: Task, seconds: int, seed: int) -> dict:
    names = [f"x{index}" for index in range(task.inputs.shape[1])]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        table = np.column_stack([task.inputs, task.target])
        np.savetxt(path, table, "%.17g", ",", header=",".join([*names, "y"]), comments="")
        session, began = stlisp.Session(), time.process_time()
        units = " ".join(f'"{name}={unit}"' for name, unit in zip([*names, "y"], task.units, strict=False))
        option = f":units [{units}]" if units else ""
        session.eval(f"""(evolve (f {" ".join(f"({name} Float)" for name in names)}) -> Float
          :data "{path.as_posix()}" :seconds {seconds} :seed {seed} :workers 1 {option})""")
    spent = time.process_time() - began
    predictions = np.asarray(session["f"].map(task.test_inputs.squeeze(), default=np.nan))
    formula = " ".join(session["f"].source.partition("-> Float")[2].split())[:-1]
    size = binary_size(formula)
    return {
        "error": task.error(predictions),
        "right": task.is_right and task.is_right(predictions, formula, size),
        "size": size,
        "formula": formula,
        "seconds": spent,
    }


def binary_size(formula: str) -> int:
    """Nodes, where a call such as `(+ a b c)` has an operator between each two operands, as Operon's do."""
    size, operands = 0, [0]
    for token in formula.replace("(", " ( ").replace(")", " ) ").split():
        if token == "(":
            operands.append(-1)
        elif token == ")":
            size += max(0, operands.pop() - 2)
            operands[-1] += 1
        else:
            size, operands[-1] = size + 1, operands[-1] + 1
    return size


def run_operon(task: Task, seconds: int, seed: int) -> dict:
    """Of its front: the closest fit to exact rows, and else its own choice, given the noise level."""
    import pyoperon.sklearn  # stlisp can run alone without it

    model = pyoperon.sklearn.SymbolicRegressor(
        allowed_symbols=OPERON_SYMBOLS,
        objectives=["r2", "length"],
        max_length=30,
        optimizer_iterations=5,
        population_size=500,
        generations=10**6,
        max_evaluations=10**12,
        warm_start=True,
        model_selection_criterion="minimum_description_length" if task.noise else "mean_squared_error",
        uncertainty=[task.noise or 1.0],
        n_threads=1,
        random_state=seed,
    )
    began, spent = time.process_time(), 0.0
    while spent < seconds - 0.5:  # its limit is on the wall clock, so on a busy machine it must go on
        model.set_params(max_time=max(1, round(seconds - spent)))
        model.fit(np.asfortranarray(task.inputs), task.target)
        spent = time.process_time() - began
    error = task.error(model.predict(np.asfortranarray(task.test_inputs)))
    sizes = {"size": model.stats_["model_complexity"], "length": model.stats_["model_length"]}
    return {"error": error, **sizes, "formula": model.get_model_string(model.model_, 4), "seconds": spent}


def run_boosting(task: Task, seconds: int, seed: int) -> dict:
    """With scikit-learn's defaults, for as long as it takes."""
    from sklearn.ensemble import GradientBoostingRegressor

    began = time.process_time()
    model = GradientBoostingRegressor(random_state=seed).fit(task.inputs, task.target)
    spent = time.process_time() - began
    size = sum(tree.tree_.node_count for [tree] in model.estimators_)
    return {
        "error": task.error(model.predict(task.test_inputs)),
        "size": size,
        "formula": "",
        "seconds": spent,
    }
