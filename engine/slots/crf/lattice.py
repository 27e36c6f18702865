"""The trained CRFs as one sparse table, and the lattice that it gives for an utterance.

Intents are split into groups with a CRF each. Everything is found by name keys, so a table fitted
in another process, or before some slots arrived, fits the live model as it is.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sluice.engine.numeric import tables
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, kernel, no_alloc, routine
from sluice.engine.numeric.namespaces import GROUP_OF_INTENT, TAG_OF_SLOT, TRANSITIONS_FROM
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, Struct, find, record, row
from sluice.engine.slots import bio
from sluice.engine.slots.crf.features import intent_attribute
from sluice.engine.slots.crf.nbest import IMPOSSIBLE

# Columns are a group's own tags. A group has a row of weights for each attribute and each previous
# tag, and a row for each slot whose one column is its inside tag. An intent's row has its group.
# `support` counts the training tokens that had the attribute with the tag, or a text's copies.
ENTRY = tables.union(
    record(column="<i4", weight="<f4", support="<f4"), record(column="<i4", group="<f4")
)
_MOST_TAGS = 1 << 16


class CrfTables(NamedTuple):
    weights: RowTable
    tags: int  # in the largest group
    maturity: float  # from 0 for CRFs trained on a few texts to 1 for many


@kernel
def _group_key(intent: int) -> int:
    return mix(GROUP_OF_INTENT, intent)


class Crf:
    def __init__(self, weights: Rows | None = None, tags: int = 1, maturity: float = 0.0) -> None:
        self._weights = weights or Rows(ENTRY)
        self.tables = CrfTables(self._weights.table, tags, maturity)

    @cached_property
    def stored(self) -> Document:
        """A CRF seldom changes, so it is not dumped again until it does."""
        _, tags, maturity = self.tables
        return {"weights": self._weights.dump(), "tags": tags, "maturity": maturity}

    def forget_copy(self, text: int) -> bool:
        """Tells if that was the last copy of a text that the CRF was trained on."""
        for entry in self._weights.row(text):
            self.__dict__.pop("stored", None)
            entry["support"] -= 1
            return bool(entry["support"] == 0)
        return False

    def leave(self, intent: int) -> None:
        """Leave an intent's slots to the other models, as if it were newer than the CRFs."""
        self.__dict__.pop("stored", None)
        self._weights.row(_group_key(intent))["group"] = 0

    @classmethod
    def load(cls, stored: Document) -> Self:
        weights, tags, maturity = Rows(ENTRY), stored["tags"], float(stored["maturity"])
        tables.require(type(tags) is int and 0 < tags <= _MOST_TAGS and 0 <= maturity <= 1, "CRF")
        weights.restore(stored["weights"], tags)
        return cls(weights, tags, maturity)


class Lattice(NamedTuple):
    """Scores over the slots that one intent takes and its CRF knows, numbered from 1 again."""

    emissions: Array
    transitions: Array
    slots: Array  # the model's number for each slot of the lattice; 0 for the filler


@inline
def group_of(crf: CrfTables, intent: int) -> int:
    """The number of an intent's CRF, from 1; zero if the intent is newer than the CRFs."""
    for at in row(crf.weights, _group_key(intent)):
        return np.int64(crf.weights.entries[at]["group"])  # type: ignore[return-value]
    return 0


@inline
def _scatter(entries: Array, cell: Struct, places: Array, scores: Array) -> None:
    for at in range(np.uint64(cell["start"]), np.uint64(cell["start"]) + np.uint64(cell["length"])):
        scores[places[np.uint32(entries[at]["column"])]] += entries[at]["weight"]


@routine
def build_lattice(
    crf: CrfTables, group: int, intent: int, labels: Array, slots: Array, attributes: Array
) -> Lattice:
    """`slots` holds the numbers, in `labels`, of those that the intent takes."""
    (cells, entries), size = crf.weights, 0
    known = np.zeros(len(slots) + 1, np.int64)
    columns = np.zeros(bio.tag_count(len(slots)), np.int64)
    for slot in slots:
        for at in row(crf.weights, mix3(TAG_OF_SLOT, group, labels[slot]["key"])):
            size += 1
            known[size], columns[bio.inside_tag(size)] = slot, entries[at]["column"]
            columns[bio.begin_tag(size)] = max(0, bio.begin_tag(bio.slot_of(entries[at]["column"])))
            break
    tags = bio.tag_count(size)
    # Weights of the tags that this intent does not take land in one spare place.
    places, sums = np.full(crf.tags, tags, np.uint32), np.empty(tags + 1, np.float32)
    for tag in range(tags):
        places[columns[tag]] = tag

    transitions = np.empty((tags, tags), np.float32)
    for previous in range(tags):
        sums[:] = 0
        cell = cells[find(cells, mix3(TRANSITIONS_FROM, group, columns[previous]))]
        _scatter(entries, cell, places, sums)
        for tag in range(tags):
            transitions[previous, tag] = sums[tag] if bio.may_follow(previous, tag) else IMPOSSIBLE

    emissions = np.empty((len(attributes), tags), np.float32)
    found = np.empty(attributes.shape[1], np.uint64)
    for at in range(len(attributes)):
        attributes[at, 0], used = intent_attribute(intent), 0
        while attributes[at, used] != 0:  # all look-ups first, so that their cache misses overlap
            found[used] = find(cells, mix(group, attributes[at, used]))
            used += 1
        sums[:] = 0
        for place in found[:used]:
            _scatter(entries, cells[place], places, sums)
        for tag in range(tags):
            emissions[at, tag] = IMPOSSIBLE if at == 0 and bio.is_inside(tag) else sums[tag]
    return Lattice(emissions, transitions, known[: size + 1])


@no_alloc
def lattice_tag(lattice: Lattice, tag: int) -> int:
    """A tag of the model in the lattice's numbering, or -1 if its slot is newer than the CRF."""
    for slot in range(len(lattice.slots)):
        if lattice.slots[slot] == bio.slot_of(tag):
            return bio.retag(tag, slot)
    return -1


@no_alloc
def crf_loss(lattice: Lattice, tags: Array, best: Array) -> float:
    """A tagging's CRF score less that of the best. The CRF has no say on a slot it never met."""
    loss, previous, best_previous = 0.0, 0, 0
    for at in range(len(tags)):
        tag, best_tag = lattice_tag(lattice, tags[at]), lattice_tag(lattice, best[at])
        if tag >= 0:
            loss += lattice.emissions[at, tag] - lattice.emissions[at, best_tag]
            if at > 0 and previous >= 0:
                loss += lattice.transitions[previous, tag]
                loss -= lattice.transitions[best_previous, best_tag]
        previous, best_previous = tag, best_tag
    return min(loss, 0.0)
