"""The one ranker: candidate readings of a text under an intent, each with its score."""

from typing import NamedTuple

import numpy as np

from sluice.engine.compiled import inline, routine, step
from sluice.engine.lexicon import LexiconTables
from sluice.engine.numerics import argmax
from sluice.engine.slots.crf import Lattice, build_lattice, crf_loss, group_of
from sluice.engine.slots.evidence import BARRED, CRF, KINDS, Scene, weigh
from sluice.engine.slots.glossary import SPAN, UNLABELLED, slots_taken
from sluice.engine.slots.model import SlotTables
from sluice.engine.slots.paths import best_paths
from sluice.engine.slots.proposals import propose, put_span
from sluice.engine.slots.recall import recall, text_key
from sluice.engine.tables import Array

MOST_PROPOSALS = 256  # bounds the work on a long text that is full of known values
RECALL_MARGIN = 2.0  # by which a labelled text's own spans beat every other reading


class Ranker(NamedTuple):
    weights: Array  # of the evidence: a row for use with a CRF, and one for before there is any
    paths: int  # the N of N-best
    beam: float  # paths that the CRF scores this far below its best are not weighed
    edits: int  # readings kept beside the CRF's; with none, the CRF alone proposes


class Readings(NamedTuple):
    """A row per reading. `labels` are as `spans_of` reads them."""

    labels: Array
    evidence: Array
    scores: Array


@inline
def most_readings(ranker: Ranker) -> int:
    return ranker.paths + ranker.edits + 2


@routine
def new_readings(room: int, tokens: int) -> Readings:
    return Readings(np.empty((room, tokens), np.int32), np.empty((room, KINDS)), np.empty(room))


@step
def _first_equal(labels: Array, length: int, last: int) -> int:
    for other in range(last):
        at = 0
        while at < length and labels[other, at] == labels[last, at]:
            at += 1
        if at == length:
            return other
    return last


@step
def _copy(readings: Readings, source: int, target: int) -> None:
    for at in range(readings.labels.shape[1]):
        readings.labels[target, at] = readings.labels[source, at]
    for kind in range(KINDS):
        readings.evidence[target, kind] = readings.evidence[source, kind]
    readings.scores[target] = readings.scores[source]


@routine
def _decode(lattice: Lattice, ranker: Ranker, out: Readings) -> int:
    """The CRF's best paths, in the model's labels, each with its loss against the best."""
    length, scores = len(lattice.emissions), out.scores[: ranker.paths]
    size, scores[0] = 1, 0.0
    if length:
        size = best_paths(lattice.emissions, lattice.transitions, ranker.beam, out.labels, scores)
    for reading in range(size):
        path = out.labels[reading]
        for at in range(length):
            path[at] = 2 * lattice.slots[(path[at] + 1) >> 1] - (path[at] & 1)
        out.evidence[reading, CRF] = scores[reading] - scores[0]
    return size


@routine
def rank_readings(
    model: SlotTables,
    lexicon: LexiconTables,
    ranker: Ranker,
    scene: Scene,
    intent: int,
    out: Readings,
) -> int:
    """Fill `out`, which has room for `most_readings`. Returns how many there are."""
    glossary, length, (labels, evidence, scores) = model.glossary, len(scene.tokens), out
    group = group_of(model.crf, intent) or group_of(model.crf, UNLABELLED)
    weights, taken = ranker.weights[0 if group else 1], slots_taken(glossary, intent)
    lattice = build_lattice(model.crf, group, intent, glossary.slots, taken, scene.attributes)
    size = _decode(lattice, ranker, out)
    for at in range(size):
        scores[at] = weigh(
            model, lexicon, scene, intent, labels[at, :length], weights, evidence[at]
        )
    if not ranker.edits:
        return size

    # Climb from the best reading: each proposal edits the best so far. The last two trials are
    # no spans at all, which is the way out of a barred value, and the spans that were taught.
    spans, room = np.empty(MOST_PROPOSALS + length, SPAN), size + ranker.edits
    proposed = propose(glossary, scene, taken, lattice, spans[:MOST_PROPOSALS])
    taught = spans[MOST_PROPOSALS:]
    text = text_key(intent, scene.tokens, scene.context)
    recalled = recall(model.counts, text, len(glossary.slots), taught)
    best = argmax(scores[:size])
    for trial in range(proposed + 1 + (recalled >= 0)):
        path, is_edit = labels[size, :length], trial < proposed
        if trial == proposed and not evidence[best, BARRED]:
            continue
        for at in range(length):
            path[at] = labels[best, at] if is_edit else 0
        for span in (
            spans[trial : trial + 1] if is_edit else taught[: recalled * (trial - proposed)]
        ):
            put_span(path, span)
        place = _first_equal(labels, length, size)
        if place == size:
            evidence[size, CRF] = crf_loss(lattice, path, labels[0, :length])
            if is_edit and evidence[size, CRF] < -2 * ranker.beam:
                continue
            scores[size] = weigh(model, lexicon, scene, intent, path, weights, evidence[size])
            if size < room or not is_edit:
                size += 1
            else:  # full: take the place of the worst edit, if this one is better
                for other in range(room - ranker.edits, size):
                    place = other if scores[other] < scores[place] else place
                _copy(out, size, place)
        if trial > proposed and place != best and not evidence[place, BARRED]:
            scores[place] = max(scores[place], scores[best] + RECALL_MARGIN)
        best = place if scores[place] > scores[best] else best
    return size
