"""The N best paths through a linear chain, which crfsuite does not offer."""

import numpy as np

from sluice.engine.numeric.jit import routine, step
from sluice.engine.numeric.tables import Array

IMPOSSIBLE = np.float32(-1e9)

# A path that follows `parent` after position `at`, takes `label` there, and is best before it.
_DETOUR = np.dtype([("score", "f8"), ("parent", "i4"), ("at", "i4"), ("label", "i4")])


@step
def viterbi(emissions: Array, transitions: Array, best: Array) -> None:
    """best[t, j] becomes the score of the best path that ends with label j at position t."""
    labels = emissions.shape[1]
    for label in range(labels):
        best[0, label] = emissions[0, label]
    for at in range(1, len(emissions)):
        here = best[at]
        here[:] = IMPOSSIBLE
        for previous in range(labels):
            reached, onward = best[at - 1, previous], transitions[previous]
            for label in range(labels):
                score = reached + onward[label]
                here[label] = score if score > here[label] else here[label]
        for label in range(labels):
            here[label] += emissions[at, label]


@step
def _offer(queue: Array, start: int, size: int, score: float) -> int:
    """Open a place for a score in the sorted `queue[start:size]`, dropping the last if full."""
    place = min(size, len(queue) - 1)
    while place > start and queue[place - 1]["score"] < score:
        queue[place] = queue[place - 1]
        place -= 1
    queue[place]["score"] = score
    return place


@routine
def best_paths(
    emissions: Array, transitions: Array, beam: float, paths: Array, scores: Array
) -> int:
    """Fill `paths` and `scores`, best first, with those within `beam` of the best.

    Every path is a detour from a better one, so each found path offers its own detours in turn.
    Returns the number found.
    """
    length, labels = emissions.shape
    best = np.empty((length, labels), np.float32)
    viterbi(emissions, transitions, best)
    queue, size = np.empty(len(scores), _DETOUR), 1
    queue[0]["score"], queue[0]["parent"], queue[0]["at"] = 0.0, 0, length
    reach = np.empty(labels, np.float32)
    found, floor, top = 0, -beam, 0.0
    while found < size:
        score, turn, path = queue[found]["score"], queue[found]["at"], paths[found]
        for at in range(turn + 1, length):
            path[at] = paths[queue[found]["parent"], at]
        if turn < length:
            path[turn] = queue[found]["label"]
        for at in range(turn - 1, -1, -1):
            choice = 0
            for label in range(labels):
                onward = transitions[label, path[at + 1]] if at + 1 < length else np.float32(0)
                reach[label] = best[at, label] + onward
                choice = label if reach[label] > reach[choice] else choice
            path[at] = choice
            if at + 1 == length:
                top = reach[choice]
            for label in range(labels):
                detour = score + (reach[label] - reach[choice])
                if detour > floor and label != choice and found + 1 < len(queue):
                    entry = queue[_offer(queue, found + 1, size, detour)]
                    entry["parent"], entry["at"], entry["label"] = found, at, label
                    size = min(size + 1, len(queue))
                    if size == len(queue):
                        floor = queue[size - 1]["score"]
        scores[found] = top + score
        found += 1
    return found
