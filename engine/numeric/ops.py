"""Small numeric operations, written as loops: on short arrays they beat numpy's calls by far."""

import numpy as np

from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.tables import Array

TINY = 1e-200  # a running product is folded into its logarithm here, before it can underflow
_NEGLIGIBLE = 30.0  # a score this far below the best is not worth its exponential


@inline
def sigmoid(logit: float) -> float:
    return float(1.0 / (1.0 + np.exp(-logit)))


@no_alloc
def dot(weights: Array | tuple[float, ...], values: Array | tuple[float, ...]) -> float:
    total = 0.0
    for at in range(len(weights)):
        total += weights[at] * values[at]
    return total


@no_alloc
def argmax(scores: Array) -> int:
    best = 0
    for at in range(len(scores)):
        best = at if scores[at] > scores[best] else best
    return best


@no_alloc
def highest(scores: Array) -> float:
    return scores[argmax(scores)] if len(scores) else -np.inf


@no_alloc
def softmax(scores: Array, probabilities: Array) -> None:
    """If every score is minus infinity, every probability is zero."""
    best, total = highest(scores), 0.0
    for at in range(len(scores)):
        probabilities[at] = np.exp(scores[at] - best) if scores[at] > best - _NEGLIGIBLE else 0.0
        total += probabilities[at]
    if total:
        for at in range(len(scores)):
            probabilities[at] /= total


@no_alloc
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
