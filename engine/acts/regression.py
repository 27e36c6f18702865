"""The one place where River learns: a `LogisticRegression` step for one label on one vector.

River predicts, and works out the gradient of the log loss. The weights live only in the table that
the parser reads, so an optimiser lends them to River and applies AdaGrad's update there. It does
so through the two public methods of River's `Optimizer`.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from river import linear_model, optim

from sluice.engine.acts.classifier import WEIGHT_ENTRY
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Array, Rows
from sluice.state.errors import SluiceError


@kernel
def _adagrad(entries: Array, positions: Array, gradient: Array, rate: float, eps: float) -> float:
    """Returns the product of the gradient and the step down it."""
    descent = 0.0
    for at in range(len(positions)):
        entry = entries[positions[at]]
        entry["squared_gradients"] += gradient[at] ** 2
        step = rate / np.sqrt(entry["squared_gradients"] + eps) * gradient[at]
        entry["weight"] -= step
        descent += step * gradient[at]
    return descent


@kernel
def _shift(entries: Array, positions: Array, values: Array, amount: float, eps: float) -> None:
    steps, total = np.zeros(len(positions)), 0.0
    for at in range(len(positions)):
        squares = entries[positions[at]]["squared_gradients"]
        if squares:
            steps[at] = values[at] / np.sqrt(squares + eps)
            total += steps[at] * values[at]
    for at in range(len(positions) if total else 0):
        entries[positions[at]]["weight"] += amount * steps[at] / total


class _TableAdaGrad(optim.AdaGrad):
    """Feature `i` of the step in hand has its weight in `entries[positions[i]]`."""

    entries: Array
    positions: Array
    descent = 0.0

    def look_ahead(self, w: Any) -> Any:
        w.update(dict(enumerate(self.entries["weight"][self.positions].tolist())))
        return w

    def step(self, w: Any, g: Any) -> Any:
        gradient = np.fromiter(g.values(), np.float64, len(self.positions))
        self.descent = _adagrad(
            self.entries, self.positions, gradient, self.learning_rate, self.eps
        )
        return w


class Regression:
    def __init__(self, weights: Rows, intercept: float, rate: float, eps: float) -> None:
        self._weights = weights
        self._optimizer = _TableAdaGrad(rate, eps=eps)
        # The intercept stays put: a feature that is always on learns in its place.
        self._model = linear_model.LogisticRegression(
            self._optimizer, intercept_init=intercept, intercept_lr=0.0
        )

    def learn_one(self, label: int, keys: Array, x: dict[Any, float], y: bool) -> float:
        """`x` holds the value of `keys[i]` under `i`. Returns the logit's rise, times the error."""
        self._optimizer.positions = self._weights.place(keys, np.array([label]))
        self._optimizer.entries = self._weights.entries
        self._model.learn_one(x, y)
        return self._optimizer.descent

    def shift(self, label: int, keys: Array, values: Array, amount: float) -> None:
        """Move a label's logit on a vector by this much, in the direction that a step takes."""
        positions = self._weights.place(keys, np.array([label]))
        _shift(self._weights.entries, positions, values, amount, self._optimizer.eps)


@cache
def check_river() -> None:
    """If River stopped calling either method, every model would be wrong without an error."""
    weights, key, expected, squares = Rows(WEIGHT_ENTRY), 1, 0.0, 0.0
    regression = Regression(weights, intercept=0.0, rate=1.0, eps=1.0)
    for _ in range(2):  # the second gradient depends on the weight that was lent
        regression.learn_one(0, np.array([key]), {0: 1.0}, True)
        error = 1 / (1 + math.exp(expected))
        squares += error**2
        expected += error / math.sqrt(squares + 1)
    if not math.isclose(weights.row(key)["weight"][0], expected, rel_tol=1e-4):
        raise SluiceError(
            "this version of River does not step as Sluice needs, so nothing could be learnt; "
            "install Sluice again, which chooses a River that it supports"
        )
