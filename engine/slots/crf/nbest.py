"""The N best paths through a linear chain, which crfsuite does not offer."""

import numpy as np

from sluice.engine.numeric.jit import no_alloc, routine
from sluice.engine.numeric.tables import Array, record

IMPOSSIBLE = np.float32(-1e9)

# A path that follows `parent` after position `at`, takes `tag` there, and is best before it.
_DETOUR = record(score="f8", parent="i4", at="i4", tag="i4")


@no_alloc
def viterbi(emissions: Array, transitions: Array, best: Array) -> None:
    """best[t, j] becomes the score of the best path that ends with tag j at position t."""
    tags = emissions.shape[1]
    for tag in range(tags):
        best[0, tag] = emissions[0, tag]
    for at in range(1, len(emissions)):
        here = best[at]
        here[:] = IMPOSSIBLE
        for previous in range(tags):
            reached, onward = best[at - 1, previous], transitions[previous]
            for tag in range(tags):
                score = reached + onward[tag]
                here[tag] = score if score > here[tag] else here[tag]
        for tag in range(tags):
            here[tag] += emissions[at, tag]


@no_alloc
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
    length, tags = emissions.shape
    best = np.empty((length, tags), np.float32)
    viterbi(emissions, transitions, best)
    queue, size = np.empty(len(scores), _DETOUR), 1
    queue[0]["score"], queue[0]["parent"], queue[0]["at"] = 0.0, 0, length
    reach = np.empty(tags, np.float32)
    found, floor, top = 0, -beam, 0.0
    while found < size:
        score, turn, path = queue[found]["score"], queue[found]["at"], paths[found]
        for at in range(turn + 1, length):
            path[at] = paths[queue[found]["parent"], at]
        if turn < length:
            path[turn] = queue[found]["tag"]
        for at in range(turn - 1, -1, -1):
            choice = 0
            for tag in range(tags):
                onward = transitions[tag, path[at + 1]] if at + 1 < length else np.float32(0)
                reach[tag] = best[at, tag] + onward
                choice = tag if reach[tag] > reach[choice] else choice
            path[at] = choice
            if at + 1 == length:
                top = reach[choice]
            for tag in range(tags):
                detour = score + (reach[tag] - reach[choice])
                if detour > floor and tag != choice and found + 1 < len(queue):
                    entry = queue[_offer(queue, found + 1, size, detour)]
                    entry["parent"], entry["at"], entry["tag"] = found, at, tag
                    size = min(size + 1, len(queue))
                    if size == len(queue):
                        floor = queue[size - 1]["score"]
        scores[found] = top + score
        found += 1
    return found
