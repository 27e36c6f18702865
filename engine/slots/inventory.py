"""What the examples say of slots: which intents take them, and which words and lists fill them.

The CRF's features and the ranker both read this live, so a new value acts on the next parse.
"""

from typing import NamedTuple, Self

import numpy as np

from sluice.engine.features.gazetteer import (
    LexiconTables,
    is_inferred,
    is_known,
    is_removed,
    is_supplied,
)
from sluice.engine.numeric.jit import inline, routine, step
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, lookup, row
from sluice.engine.numeric.vocabulary import NO_INTENT, OUT_OF_SCOPE, Labels, reserved_key

FILLER, RESERVED_SLOTS = range(2)  # slot number 0 stands for the words outside every span

UNLABELLED, OFF_TOPIC = reserved_key(NO_INTENT), reserved_key(OUT_OF_SCOPE)  # as intents' keys

SPAN = np.dtype([("start", "<i4"), ("end", "<i4"), ("slot", "<i4")])  # in tokens

SERVING_SHARE = 0.3  # a list serves a slot once it has held this share of the slot's values


class GlossaryTables(NamedTuple):
    """Each table has a column per slot, and counts as its weights."""

    slots: Array
    roles: RowTable  # by word
    taken: RowTable  # by intent
    listed: RowTable  # by category of supplied values


class Glossary:
    def __init__(self, slots: Labels | None = None, *tables: Rows) -> None:
        self.slots = Labels(RESERVED_SLOTS) if slots is None else slots
        self.roles, self.taken, self.listed = tables or (Rows(), Rows(), Rows())

    @property
    def tables(self) -> GlossaryTables:
        return GlossaryTables(
            self.slots.table, self.roles.table, self.taken.table, self.listed.table
        )

    def served_by(self, category: int) -> list[str]:
        """The slots of another name that take their values from a category."""
        supports = self.slots.table["support"]
        return [
            self.slots.names[slot]
            for slot, held, _ in self.listed.row(category).tolist()
            if held > 0 and held >= SERVING_SHARE * supports[slot]
        ]

    def dump(self) -> Document:
        tables = [rows.dump() for rows in (self.roles, self.taken, self.listed)]
        return {"slots": self.slots.dump(), "tables": tables}

    @classmethod
    def load(cls, stored: Document) -> Self:
        slots = Labels.load(stored["slots"], RESERVED_SLOTS)
        roles, taken, listed = (Rows.load(rows, len(slots)) for rows in stored["tables"])
        return cls(slots, roles, taken, listed)


@inline
def serves(glossary: GlossaryTables, category: int, slot: int) -> bool:
    label = glossary.slots[slot]
    if category == label["key"]:
        return True
    held = lookup(glossary.listed, category, slot)
    return held > 0 and held >= SERVING_SHARE * label["support"]


class Sense(NamedTuple):
    """What a form means in one slot."""

    meaning: int  # -1 if it is no known value
    supplied: bool
    inferred: bool  # no label ever said outright that the form means this
    removed: bool  # it names nothing but a value that a user removed


@step
def resolve(glossary: GlossaryTables, lexicon: LexiconTables, slot: int, wording: int) -> Sense:
    """What a user supplied outranks what examples imply; then the commonest, then the latest."""
    best, best_rank, inferred, removed = -1, (False, 0.0), False, False
    for at in row(lexicon.forms, wording):
        entry = lexicon.forms.entries[at]
        meaning = lexicon.meanings[entry["column"]]
        if serves(glossary, meaning["group"], slot):
            removed |= is_removed(meaning)
            rank = (is_supplied(entry, meaning), float(np.float64(entry["weight"])))
            if is_known(entry, meaning) and rank >= best_rank:
                best, best_rank = entry["column"], rank
                inferred = is_inferred(entry)
    return Sense(best, best_rank[0], inferred, removed and best < 0)


@routine
def slots_taken(glossary: GlossaryTables, intent: int) -> Array:
    """The slots of an intent's examples, and of those that have no intent."""
    own, shared = row(glossary.taken, intent), row(glossary.taken, UNLABELLED)
    entries, taken, size = glossary.taken.entries, np.empty(len(own) + len(shared), np.int64), 0
    for at in own:
        taken[size] = slot = entries[at]["column"]
        size += entries[at]["weight"] > 0 and slot != FILLER
    for at in shared:
        taken[size] = slot = entries[at]["column"]
        is_new = slot != FILLER and lookup(glossary.taken, intent, slot) <= 0
        size += entries[at]["weight"] > 0 and is_new
    return taken[:size]


@step
def spans_of(labels: Array, spans: Array) -> int:
    """Read spans from token labels, which are 0 outside, 2s - 1 to begin slot s, 2s inside it."""
    size = 0
    for at in range(len(labels)):
        if labels[at] & 1:
            spans[size]["start"], spans[size]["slot"] = at, (labels[at] + 1) >> 1
            size += 1
        if labels[at]:
            spans[size - 1]["end"] = at + 1
    return size
