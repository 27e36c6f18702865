"""Small numeric steps, written as loops: on short arrays they beat numpy's calls by far."""

import numpy as np

from sluice.engine.numeric.jit import inline, step
from sluice.engine.numeric.tables import Array


@inline
def sigmoid(logit: float) -> float:
    return float(1.0 / (1.0 + np.exp(-logit)))


@step
def dot(weights: Array, values: Array | tuple[float, ...]) -> float:
    total = 0.0
    for at in range(len(weights)):
        total += weights[at] * values[at]
    return total


@step
def argmax(scores: Array) -> int:
    best = 0
    for at in range(len(scores)):
        best = at if scores[at] > scores[best] else best
    return best


@step
def softmax(scores: Array) -> None:
    """In place. If every score is minus infinity, every probability is zero."""
    top, total = scores[argmax(scores)], 0.0
    for at in range(len(scores)):
        scores[at] = np.exp(scores[at] - top) if scores[at] > top - 30 else 0.0
        total += scores[at]
    for at in range(len(scores) if total else 0):
        scores[at] /= total


@step
def top(scores: Array, floor: float, chosen: Array) -> int:
    """Fill `chosen` with the places of the highest scores above a floor. Returns how many."""
    size = 0
    for at in range(len(scores)):
        if scores[at] > floor:
            place = min(size, len(chosen) - 1)
            while place > 0 and scores[chosen[place - 1]] < scores[at]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place] = at
            size = min(size + 1, len(chosen))
            if size == len(chosen):
                floor = scores[chosen[size - 1]]
    return size
