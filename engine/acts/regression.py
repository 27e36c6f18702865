"""The one place where River learns: a `LogisticRegression` step for one item on one observation.

An item's weights live in the table that the parser reads, and nowhere else. For each step they
are lent to River, so there is no second copy to keep in step, to checkpoint or to hold in memory.
"""

from typing import Any

import numpy as np
from river import linear_model, optim
from river.utils import VectorDict

from sluice.engine.acts.classifier import INTERCEPT
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Array, Rows


@kernel
def _adagrad(entries: Array, positions: Array, gradient: Array, rate: float, eps: float) -> None:
    for at in range(len(positions)):
        entry = entries[positions[at]]
        entry["extra"] += gradient[at] ** 2
        entry["weight"] -= rate / np.sqrt(entry["extra"] + eps) * gradient[at]


class _TableAdaGrad(optim.AdaGrad):
    """River's AdaGrad, stepping in the table rather than in a Python loop over dictionaries."""

    entries: Array
    positions: Array

    def _step_with_vector(self, w: Any, g: Any) -> Any:
        gradient = np.fromiter(g.values(), np.float64, len(self.positions))
        _adagrad(self.entries, self.positions, gradient, self.learning_rate, self.eps)
        return w


class Regression:
    def __init__(self, weights: Rows, rate: float, damping: float) -> None:
        self._weights = weights
        self._optimizer = _TableAdaGrad(rate, eps=damping)
        # The intercept stays put: a feature that is always on learns in its place.
        self._model = linear_model.LogisticRegression(
            self._optimizer, intercept_init=INTERCEPT, intercept_lr=0.0
        )

    def learn_one(self, label: int, keys: Array, x: dict[Any, float], y: bool) -> None:
        """`x` holds the value of `keys[i]` under `i`."""
        positions = self._weights.place(keys, np.array([label]))
        entries = self._weights.entries
        self._optimizer.entries, self._optimizer.positions = entries, positions
        self._model._weights = VectorDict(dict(enumerate(entries["weight"][positions].tolist())))
        self._model.learn_one(x, y)
