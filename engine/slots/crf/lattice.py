"""The trained CRFs as one sparse table, and the lattice that it gives for an utterance.

Intents are split into groups with a CRF each. Everything is found by name keys, so a table fitted
in another process, or before some slots arrived, fits the live model as it is.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, routine, step
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, find, require, row
from sluice.engine.slots.crf.features import intent_attribute
from sluice.engine.slots.crf.nbest import IMPOSSIBLE

# Rows of the table, beside one for each attribute of each group. Columns are a group's own labels,
# numbered as in `spans_of`. An intent's one entry has its group's number as its weight.
GROUP_OF_INTENT, LABEL_OF_SLOT, TRANSITIONS_FROM = range(51, 54)
FEW_TEXTS, MANY_TEXTS = 30, 10_000
MOST_LABELS = 1 << 16


def maturity(texts: int) -> float:
    return min(1.0, math.log(max(texts, FEW_TEXTS) / FEW_TEXTS, MANY_TEXTS / FEW_TEXTS))


class CrfTables(NamedTuple):
    weights: RowTable
    labels: int  # in the largest group
    maturity: float  # from 0 for CRFs trained on a few texts to 1 for many


class Crf:
    def __init__(self, weights: Rows | None = None, labels: int = 1, texts: int = 0) -> None:
        self._weights = weights or Rows()
        self.tables = CrfTables(self._weights.table, labels, maturity(texts))
        self._texts = texts
        self._stored: Document | None = None

    def dump(self) -> Document:
        if self._stored is None:  # a CRF never changes
            self._stored = {
                "weights": self._weights.dump(),
                "labels": self.tables.labels,
                "texts": self._texts,
            }
        return self._stored

    @classmethod
    def load(cls, stored: Document) -> Self:
        labels = stored["labels"]
        require(type(labels) is int and 0 < labels <= MOST_LABELS and labels & 1, "bad label count")
        return cls(Rows.load(stored["weights"], labels), labels, int(stored["texts"]))


class Lattice(NamedTuple):
    """Scores over the slots that one intent takes and its CRF knows, numbered from 1 again."""

    emissions: Array
    transitions: Array
    slots: Array  # the model's number for each slot of the lattice; 0 for the filler


@inline
def group_of(crf: CrfTables, intent: int) -> int:
    """The number of an intent's CRF, from 1; zero if the intent is newer than the CRFs."""
    for at in row(crf.weights, mix(GROUP_OF_INTENT, intent)):
        return np.int64(crf.weights.entries[at]["weight"])  # type: ignore[return-value]
    return 0


@step
def _scatter(weights: RowTable, start: int, length: int, places: Array, scores: Array) -> None:
    for at in range(np.uint64(start), np.uint64(start) + np.uint64(length)):
        entry = weights.entries[at]
        scores[places[np.uint32(entry["column"])]] += entry["weight"]


@routine
def build_lattice(
    crf: CrfTables, group: int, intent: int, slots: Array, taken: Array, attributes: Array
) -> Lattice:
    """`taken` holds the numbers, in `slots`, of those that the intent takes."""
    known, columns = np.zeros(len(taken) + 1, np.int64), np.zeros(2 * len(taken) + 1, np.int64)
    labels = 1
    for slot in taken:
        for at in row(crf.weights, mix3(LABEL_OF_SLOT, group, slots[slot]["key"])):
            known[(labels + 1) >> 1] = slot
            columns[labels + 1] = crf.weights.entries[at]["column"]
            columns[labels] = max(0, columns[labels + 1] - 1)
            labels += 2
            break
    # Weights of the labels that this intent does not take land in one spare place.
    places, sums = np.full(crf.labels, labels, np.uint32), np.empty(labels + 1, np.float32)
    for label in range(labels):
        places[columns[label]] = label

    cells = crf.weights.cells
    transitions = np.empty((labels, labels), np.float32)
    for previous in range(labels):
        cell = cells[find(cells, mix3(TRANSITIONS_FROM, group, columns[previous]))]
        sums[:] = 0
        _scatter(crf.weights, cell["first"], cell["second"], places, sums)
        for label in range(labels):
            legal = label == 0 or label & 1 or label - 1 <= previous <= label
            transitions[previous, label] = sums[label] if legal else IMPOSSIBLE

    emissions = np.empty((len(attributes), labels), np.float32)
    found = np.empty(attributes.shape[1], np.uint64)
    for at in range(len(attributes)):
        attributes[at, 0] = intent_attribute(intent)
        size = 0
        while attributes[at, size] != 0:  # all look-ups first, so that their cache misses overlap
            found[size] = find(cells, mix(group, attributes[at, size]))
            size += 1
        sums[:] = 0
        for place in found[:size]:
            _scatter(crf.weights, cells[place]["first"], cells[place]["second"], places, sums)
        for label in range(labels):
            opens_inside = at == 0 and label > 0 and not label & 1
            emissions[at, label] = IMPOSSIBLE if opens_inside else sums[label]
    return Lattice(emissions, transitions, known[: (labels + 1) >> 1])


@step
def lattice_label(lattice: Lattice, label: int) -> int:
    """A label of the model in the lattice's numbering, or -1 if its slot is newer than the CRF."""
    for slot in range(len(lattice.slots)):
        if lattice.slots[slot] == (label + 1) >> 1:
            return 2 * slot - (label & 1)
    return -1


@step
def crf_loss(lattice: Lattice, labels: Array, best: Array) -> float:
    """A reading's CRF score less that of the best. The CRF has no say on a slot it never met."""
    loss, previous, best_previous = 0.0, 0, 0
    for at in range(len(labels)):
        label, best_label = lattice_label(lattice, labels[at]), lattice_label(lattice, best[at])
        if label >= 0:
            loss += lattice.emissions[at, label] - lattice.emissions[at, best_label]
            if at > 0 and previous >= 0:
                loss += lattice.transitions[previous, label]
                loss -= lattice.transitions[best_previous, best_label]
        previous, best_previous = label, best_label
    return min(loss, 0.0)
