"""The one ranker: candidate readings of a text under an intent, each with its score."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import LexiconTables
from sluice.engine.numeric.jit import inline, routine, step
from sluice.engine.numeric.ops import argmax, top
from sluice.engine.numeric.tables import Array
from sluice.engine.slots.candidates import propose, put_span
from sluice.engine.slots.crf.lattice import CrfTables, Lattice, build_lattice, crf_loss, group_of
from sluice.engine.slots.crf.nbest import best_paths
from sluice.engine.slots.inventory import SPAN, UNLABELLED, slots_taken
from sluice.engine.slots.model import SlotTables
from sluice.engine.slots.recall import recall, text_key
from sluice.engine.slots.rerank_features import BARRED, CRF, KINDS, Scene, weigh

MOST_PROPOSALS = 256  # bounds the work on a long text that is full of known values
FEW_PROPOSALS, BASES = 16, 3
RECALL_MARGIN = 2.0  # by which a labelled text's own spans beat every other reading


class Ranker(NamedTuple):
    weights: Array  # of the evidence: rows for no CRF, an immature one and a mature one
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
def _blend(rows: Array, crf: CrfTables, group: int) -> Array:
    """The more texts the CRF has seen, the less the generative models add to it."""
    weights = np.empty(KINDS)
    for kind in range(KINDS):
        with_crf = rows[1, kind] + crf.maturity * (rows[2, kind] - rows[1, kind])
        weights[kind] = with_crf if group else rows[0, kind]
    return weights


@step
def _admit(
    model: SlotTables,
    lexicon: LexiconTables,
    scene: Scene,
    intent: int,
    weights: Array,
    lattice: Lattice,
    out: Readings,
    row: int,
    beam: float,
) -> int:
    """Weigh the labels in the first free row. Returns the row that has them; -1 past the beam."""
    path = out.labels[row, : len(scene.tokens)]
    place = _first_equal(out.labels, len(path), row)
    if place == row:
        out.evidence[row, CRF] = crf_loss(lattice, path, out.labels[0])
        if out.evidence[row, CRF] < -beam:
            return -1
        out.scores[row] = weigh(model, lexicon, scene, intent, path, weights, out.evidence[row])
    return place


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
    weights, taken = _blend(ranker.weights, model.crf, group), slots_taken(glossary, intent)
    lattice = build_lattice(model.crf, group, intent, glossary.slots, taken, scene.attributes)
    size = _decode(lattice, ranker, out)
    for at in range(size):
        scores[at] = weigh(
            model, lexicon, scene, intent, labels[at, :length], weights, evidence[at]
        )
    if not ranker.edits:
        return size

    spans, room = np.empty(MOST_PROPOSALS + length, SPAN), size + ranker.edits
    proposed = propose(glossary, scene, taken, lattice, spans[:MOST_PROPOSALS])
    # Each proposal edits the best reading so far; without a CRF's paths, the best few.
    bases = np.empty(1 if group or proposed > FEW_PROPOSALS else BASES, np.int64)
    for at in range(proposed):
        for base in bases[: top(scores[:size], -np.inf, bases)]:
            _copy(out, base, size)
            put_span(labels[size, :length], spans[at])
            place = _admit(
                model, lexicon, scene, intent, weights, lattice, out, size, 2 * ranker.beam
            )
            if place == size and size < room:
                size += 1
            elif place == size:  # full: take the place of the worst edit, if this one is better
                for other in range(room - ranker.edits, size):
                    place = other if scores[other] < scores[place] else place
                _copy(out, size, place)

    # Two more: no spans at all, which is the way out of a barred one, and the spans as taught.
    labels[size, :length] = 0
    if evidence[argmax(scores[:size]), BARRED]:
        size += _admit(model, lexicon, scene, intent, weights, lattice, out, size, np.inf) == size
    text = text_key(intent, scene.tokens, scene.context)
    recalled = recall(model.counts, text, len(glossary.slots), spans[:length])
    if recalled >= 0:
        labels[size, :length] = 0
        for span in spans[:recalled]:
            put_span(labels[size, :length], span)
        place = _admit(model, lexicon, scene, intent, weights, lattice, out, size, np.inf)
        size += place == size
        if not evidence[place, BARRED]:
            own, scores[place] = scores[place], -np.inf
            scores[place] = max(own, scores[argmax(scores[:size])] + RECALL_MARGIN)
    return size
