"""The equations and tables that formulas are sought for, as rows to learn from and rows to test on."""

import csv
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

FRESH = Path(__file__).with_name("fresh.csv")
DEFAULT_ROWS = TEST_ROWS = 1000
RECOVERED = 1e-8  # normalised squared error on unseen points


class Task(NamedTuple):
    name: str
    inputs: np.ndarray
    target: np.ndarray
    test_inputs: np.ndarray
    test_target: np.ndarray
    noise: float  # its standard deviation, known or estimated

    def error(self, predictions: np.ndarray) -> float:
        """Squared, as a share of the test target's variance."""
        error = np.mean((predictions - self.test_target) ** 2) / np.var(self.test_target)
        return float(error) if np.isfinite(error) else np.inf


def equations(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def sampled(equation: dict[str, str], seed: int, noise: float = 0.0) -> Task:
    """Gaussian noise, of this share of the target's standard deviation, goes on the training rows alone."""
    random = np.random.default_rng([seed, zlib.crc32(equation["name"].encode())])
    ranges = [each.split(":") for each in equation["ranges"].split(";")]
    count = int(equation["n_train"] or DEFAULT_ROWS)
    columns = {name: random.uniform(float(low), float(high), count + TEST_ROWS) for name, low, high in ranges}
    inputs, target = np.column_stack(list(columns.values())), eval(equation["formula"], vars(np) | columns)
    deviation = noise * float(np.std(target[:count]))
    noisy = target[:count] + random.normal(0, deviation, count)
    return Task(equation["name"], inputs[:count], noisy, inputs[count:], target[count:], deviation)


def split(name: str, inputs: np.ndarray, target: np.ndarray, seed: int) -> Task:
    """A quarter of the rows are for the test. What a linear fit leaves is taken for noise."""
    test, train = np.split(np.random.default_rng(seed).permutation(len(target)), [len(target) // 4])
    _, [squares], *_ = np.linalg.lstsq(np.column_stack([inputs[train], np.ones(len(train))]), target[train])
    return Task(name, inputs[train], target[train], inputs[test], target[test], (squares / len(train)) ** 0.5)


def tables(seed: int) -> list[Task]:
    """Tables that ship with scikit-learn. Of wine, the alcohol; of the tumours, the mean concavity."""
    from sklearn import datasets

    wine, tumours = datasets.load_wine().data, datasets.load_breast_cancer().data[:, :10]
    return [
        split("diabetes", *datasets.load_diabetes(return_X_y=True, scaled=False), seed),
        split("wine", wine[:, 1:], wine[:, 0], seed),
        split("breast-cancer", np.delete(tumours, 6, axis=1), tumours[:, 6], seed),
    ]
