"""What the examples say of slots: which intents take them, and which words and lists fill them.

The CRF's features and the ranker both read this live, so a new value acts on the next parse.
"""

from typing import NamedTuple, Self

import numpy as np

from sluice.engine.compiled import inline, step
from sluice.engine.labels import Labels
from sluice.engine.lexicon import LexiconTables, is_known, is_removed, is_supplied
from sluice.engine.tables import Array, Document, Rows, RowTable, lookup, row

FILLER, RESERVED_SLOTS = range(2)  # slot number 0 stands for the words outside every span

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


@step
def resolve(
    glossary: GlossaryTables, lexicon: LexiconTables, slot: int, wording: int
) -> tuple[int, float, bool, bool]:
    """What a form means in a slot (-1 if nothing), and the examples that said it so.

    Then whether it was supplied, and whether it names nothing but a removed value.
    """
    best, best_weight, uses, supplied, removed = -1, 0.0, 0.0, False, False
    for at in row(lexicon.forms, wording):
        entry = lexicon.forms.entries[at]
        meaning = lexicon.meanings[entry["column"]]
        if not serves(glossary, meaning["group"], slot):
            continue
        removed |= is_removed(meaning)
        if is_known(entry, meaning):
            uses += entry["weight"]
            supplied |= is_supplied(entry, meaning)
            weight = entry["weight"] + _priority(entry, meaning)
            if weight >= best_weight:
                best, best_weight = entry["column"], weight
    return best, uses, supplied, removed and best < 0


@inline
def _priority(entry: Array, meaning: Array) -> float:
    """What a user supplied outranks what examples only implied."""
    return 1e6 if is_supplied(entry, meaning) else 0.0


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
