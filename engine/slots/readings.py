"""Candidate readings of a text under one intent: the CRF's N best, and edits that add a value."""

from typing import NamedTuple

import numpy as np

from sluice.engine.compiled import routine, step
from sluice.engine.lexicon import LexiconTables
from sluice.engine.slots.crf import Lattice, build_lattice, group_of
from sluice.engine.slots.evidence import CRF, EVIDENCE, Scene, weigh
from sluice.engine.slots.glossary import FILLER, SPAN, GlossaryTables, serves
from sluice.engine.slots.model import SlotTables
from sluice.engine.slots.paths import best_paths
from sluice.engine.tables import Array, lookup, row
from sluice.engine.text import SOFT

UNLABELLED = 1  # the key of the reserved intent that examples without one count under
MOST_PROPOSALS = 256  # bounds the work on a long text full of known values
LONGEST_GUESS = 4  # tokens; a longer run of strange words is more likely another topic


class Ranker(NamedTuple):
    weights: Array  # of the evidence: one row for use with a CRF, one for before there is any
    paths: int  # the N of N-best
    beam: float  # readings that the CRF scores this far below its best are not weighed
    edits: int  # readings kept beside the CRF's


class Readings(NamedTuple):
    """A row per reading. `labels` are as `spans_of` reads them."""

    labels: Array
    evidence: Array
    scores: Array


@routine
def new_readings(room: int, tokens: int) -> Readings:
    return Readings(np.empty((room, tokens), np.int32), np.empty((room, EVIDENCE)), np.empty(room))


@routine
def _slots_taken(glossary: GlossaryTables, intent: int) -> Array:
    own, shared = row(glossary.taken, intent), row(glossary.taken, UNLABELLED)
    taken, size = np.empty(len(own) + len(shared), np.int64), 0
    for at in own:
        taken[size] = glossary.taken.entries[at]["column"]
        size += glossary.taken.entries[at]["weight"] > 0 and taken[size] != FILLER
    for at in shared:
        taken[size] = glossary.taken.entries[at]["column"]
        is_new = taken[size] != FILLER and lookup(glossary.taken, intent, taken[size]) <= 0
        size += glossary.taken.entries[at]["weight"] > 0 and is_new
    return taken[:size]


@step
def _lattice_label(lattice: Lattice, label: int) -> int:
    """A label in the lattice's numbering, or -1 if its slot is newer than the CRF."""
    for slot in range(len(lattice.slots)):
        if lattice.slots[slot] == (label + 1) >> 1:
            return 2 * slot - (label & 1)
    return -1


@step
def _crf_loss(lattice: Lattice, labels: Array, best: Array) -> float:
    """A reading's CRF score less that of the best. The CRF has no say on a slot it never met."""
    loss, previous, best_previous = 0.0, 0, 0
    for at in range(len(labels)):
        label, best_label = _lattice_label(lattice, labels[at]), _lattice_label(lattice, best[at])
        if label >= 0:
            loss += lattice.emissions[at, label] - lattice.emissions[at, best_label]
            if at > 0 and previous >= 0:
                loss += lattice.transitions[previous, label]
                loss -= lattice.transitions[best_previous, best_label]
        previous, best_previous = label, best_label
    return min(loss, 0.0)


@step
def _propose(
    glossary: GlossaryTables, scene: Scene, taken: Array, lattice: Lattice, out: Array
) -> int:
    """Spans worth a try: known values, and for slots that no CRF knows yet, strange words."""
    size, tokens = 0, scene.tokens
    for match in scene.matches:
        for slot in taken:
            if size < len(out) and serves(glossary, match["category"], slot):
                out[size]["start"], out[size]["end"] = match["start"], match["end"]
                out[size]["slot"] = slot
                size += 1
    if len(lattice.slots) > len(taken):
        return size
    start = 0
    for end in range(len(tokens) + 1):
        if (
            end < len(tokens)
            and tokens[end]["kind"] != SOFT
            and lookup(glossary.roles, tokens[end]["key"], FILLER) <= 0
        ):
            continue
        for slot in taken:
            if _lattice_label(lattice, 2 * slot) < 0:
                for first in range(max(start, end - LONGEST_GUESS), end):
                    for last in range(end if first > start else first + 1, end + 1):
                        if size < len(out):
                            out[size]["start"], out[size]["end"], out[size]["slot"] = (
                                first,
                                last,
                                slot,
                            )
                            size += 1
        start = end + 1
    return size


@step
def _with_span(labels: Array, span: Array, edited: Array) -> None:
    """`labels` with this span in place of any that it overlaps."""
    left, right = span["start"], span["end"]
    while labels[left] and not labels[left] & 1:
        left -= 1
    while right < len(labels) and labels[right] and not labels[right] & 1:
        right += 1
    for at in range(len(labels)):
        edited[at] = 0 if left <= at < right else labels[at]
    edited[span["start"] : span["end"]] = 2 * span["slot"]
    edited[span["start"]] -= 1


@step
def _is_among(labels: Array, length: int, last: int) -> bool:
    for other in range(last):
        at = 0
        while at < length and labels[other, at] == labels[last, at]:
            at += 1
        if at == length:
            return True
    return False


@step
def _copy(readings: Readings, source: int, target: int) -> None:
    for at in range(readings.labels.shape[1]):
        readings.labels[target, at] = readings.labels[source, at]
    for kind in range(EVIDENCE):
        readings.evidence[target, kind] = readings.evidence[source, kind]
    readings.scores[target] = readings.scores[source]


@routine
def rank_readings(
    model: SlotTables,
    lexicon: LexiconTables,
    ranker: Ranker,
    scene: Scene,
    intent: int,
    out: Readings,
) -> int:
    """Fill `out`, which has room for one more than the ranker keeps. Returns how many there are."""
    length, taken = len(scene.tokens), _slots_taken(model.glossary, intent)
    group = group_of(model.crf, intent) or group_of(model.crf, UNLABELLED)
    weights = ranker.weights[0 if group else 1]
    lattice = build_lattice(model.crf, group, intent, model.glossary.slots, taken, scene.attributes)
    labels, evidence, scores = out
    size, top = 1, 0.0
    if length:
        size = best_paths(
            lattice.emissions, lattice.transitions, ranker.beam, labels, scores[: ranker.paths]
        )
        top = scores[0]
    best = 0
    for reading in range(size):
        path = labels[reading, :length]
        for at in range(length):
            path[at] = 2 * lattice.slots[(path[at] + 1) >> 1] - (path[at] & 1)
        evidence[reading, CRF] = scores[reading] - top if length else 0.0
        scores[reading] = weigh(model, lexicon, scene, intent, path, weights, evidence[reading])
        best = reading if scores[reading] > scores[best] else best

    proposals = np.empty(MOST_PROPOSALS if ranker.edits else 0, SPAN)
    decoded = size
    for span in proposals[: _propose(model.glossary, scene, taken, lattice, proposals)]:
        path = labels[size, :length]
        _with_span(labels[best, :length], span, path)
        if _is_among(labels, length, size):
            continue
        evidence[size, CRF] = _crf_loss(lattice, path, labels[0, :length])
        if evidence[size, CRF] < -2 * ranker.beam:
            continue
        scores[size] = weigh(model, lexicon, scene, intent, path, weights, evidence[size])
        place = size
        if size < decoded + ranker.edits:
            size += 1
        else:  # full: take the place of the worst edit, if this one is better
            for other in range(decoded, size):
                place = other if scores[other] < scores[place] else place
            _copy(out, size, place)
        best = place if scores[place] > scores[best] else best
    return size
