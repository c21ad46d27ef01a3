"""The Kalman filter (Montana 1994, 3.3): the tree is called once a step, P is precomputed."""

import itertools
import math
import operator

import numpy as np
from deap import gp
from stgp import make_types

POPULATION, INITIAL_DEPTH, MAX_DEPTH = 50000, 5, 7
V = dict(zip("32", make_types("V3 V2"), strict=True))
M = dict(zip(["33", "32", "23", "22"], make_types("M33 M32 M23 M22"), strict=True))


def inverse(m):
    """np.linalg.inv only raises on an exactly zero pivot."""
    result = np.linalg.inv(m)
    if not abs(result).max() < 1e10:
        raise np.linalg.LinAlgError
    return result


pset = gp.PrimitiveSetTyped("kalman", [M["33"], M["23"], M["22"], M["33"], V["2"], V["3"]], V["3"])
pset.renameArguments(ARG0="A", ARG1="C", ARG2="R", ARG3="P", ARG4="Y", ARG5="X")
for i in "32":
    pset.addPrimitive(operator.add, [V[i], V[i]], V[i], f"ADD__{i}")
    pset.addPrimitive(operator.sub, [V[i], V[i]], V[i], f"SUB__{i}")
    pset.addPrimitive(inverse, [M[i + i]], M[i + i], f"INV__{i}")
for i, j in itertools.product("32", repeat=2):
    pset.addPrimitive(operator.attrgetter("T"), [M[i + j]], M[j + i], f"TR__{i}{j}")
    pset.addPrimitive(np.ndarray.dot, [M[i + j], V[j]], V[i], f"MV__{i}{j}")
    for k in "32":
        pset.addPrimitive(np.ndarray.dot, [M[i + j], M[j + k]], M[i + k], f"MM__{i}{j}{k}")

A = np.array([[0.0, 1, 2], [0, 0, 1], [0, 0, 0]])
B = np.array([[1.0, -1], [2, 1], [0, -3]])
C = np.array([[1.0, 2, -1], [3, -1, 1]])
Q, R, DT = np.array([[2.5, -0.25], [-0.25, 1.25]]), 0.05 * np.eye(2), 0.005
rng, x, P, INPUTS, STATES = np.random.default_rng(0), np.ones(3), np.zeros((3, 3)), [], []
for _ in range(800):
    INPUTS.append((P, C @ x + rng.multivariate_normal([0, 0], R)))
    x = x + DT * (A @ x + B @ rng.multivariate_normal([0, 0], Q))
    P = P + DT * (A @ P + P @ A.T - P @ C.T @ np.linalg.inv(R) @ C @ P + B @ Q @ B.T)
    STATES.append(x)
STATES, WORST = np.array(STATES), -1e300
np.seterr(over="raise", invalid="raise")  # a diverging tree stops early


def score(tree):
    f, x, estimates = gp.compile(tree, pset), np.ones(3), []
    try:
        for p, y in INPUTS:
            x = x + DT * f(A, C, R, p, y, x)
            estimates.append(x)
        error = float(((np.array(estimates) - STATES) ** 2).sum())
    except (np.linalg.LinAlgError, FloatingPointError):
        return WORST
    return -error if math.isfinite(error) else WORST


TARGET = (1 + 1e-9) * score(
    gp.PrimitiveTree.from_string(
        "ADD__3(MV__33(A, X), MV__32(MM__332(P, TR__23(C)), MV__22(INV__2(R), SUB__2(Y, MV__23(C, X)))))",
        pset,
    )
)
