"""What the examples say of slots: which intents take them, and which words and lists fill them.

The CRF's features and the reranker both read this live, so a new value acts on the next parse.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import UNLISTED, GazetteerTables, is_known, is_supplied
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, count_at, record, row
from sluice.engine.numeric.vocabulary import NO_INTENT, Vocabulary, reserved_key
from sluice.engine.text.tokenizer import spoken_keys

FILLER, RESERVED_SLOTS = range(2)  # slot number 0 stands for the words outside every span
UNLABELLED = reserved_key(NO_INTENT)  # the key that stands in for an example's missing intent


class InventoryTables(NamedTuple):
    """Each table of counts has a column per slot."""

    slots: Array
    by_word: RowTable  # a word's roles
    by_intent: RowTable
    by_category: RowTable  # of supplied values
    by_sibling: RowTable  # a slot that lends its values to these
    serving_share: float
    removed_reach: int


class Inventory:
    def __init__(self, serving_share: float, removed_reach: int) -> None:
        self.slots = Vocabulary(record(key="<i8", support="<i8"), RESERVED_SLOTS)
        self.by_word, self.by_intent, self.by_category, self.by_sibling = (Rows() for _ in range(4))
        self._share, self._reach = serving_share, removed_reach
        self._named = {
            "word": self.by_word,
            "intent": self.by_intent,
            "category": self.by_category,
            "sibling": self.by_sibling,
        }

    @property
    def tables(self) -> InventoryTables:
        words, intents, categories, siblings = (rows.table for rows in self._named.values())
        settings = self._share, self._reach
        return InventoryTables(self.slots.table, words, intents, categories, siblings, *settings)

    def served_by(self, category: int) -> list[str]:
        """The slots of another name that take their values from a category."""
        supports = self.slots.table["support"]
        return [
            self.slots.names[slot]
            for slot, held in self.by_category.row(category).tolist()
            if _is_enough(held, supports[slot], self._share)
        ]

    def dump(self) -> Document:
        return {"slots": self.slots.dump()} | {by: rows.dump() for by, rows in self._named.items()}

    def restore(self, stored: Document) -> None:
        self.slots.restore(stored["slots"])
        for by, rows in self._named.items():
            rows.restore(stored[by], len(self.slots))


@inline
def _is_enough(held: float, support: int, share: float) -> bool:
    return held > 0 and held >= share * support


@inline
def serves(inventory: InventoryTables, category: int, slot: int) -> bool:
    label = inventory.slots[slot]
    return category == label["key"] or _is_enough(
        count_at(inventory.by_category, category, slot), label["support"], inventory.serving_share
    )


@inline
def lends(inventory: InventoryTables, category: int, slot: int) -> bool:
    return count_at(inventory.by_sibling, category, slot) > 0


class Resolution(NamedTuple):
    """The canonical value of a surface form in one slot."""

    value_number: int
    uses: float
    is_supplied: bool
    is_inferred: bool  # no label ever said outright that the form means this
    is_removed: bool  # it names nothing but a value that a user removed
    is_loose: bool  # the form is not as it was written
    is_borrowed: bool  # from a sibling slot


@no_alloc
def _resolve(
    inventory: InventoryTables,
    gazetteer: GazetteerTables,
    slot: int,
    key: int,
    is_loose: bool,
) -> Resolution:
    best, best_rank, inferred, removed = UNLISTED, (False, False, 0.0), False, False
    for at in row(gazetteer.forms, key):
        form = gazetteer.forms.entries[at]
        value = gazetteer.values[form["column"]]
        is_own = serves(inventory, value["category"], slot)
        if is_own or lends(inventory, value["category"], slot):
            removed |= is_own and value["is_removed"] != 0
            rank = (is_own, is_supplied(form, value), float(np.float64(form["uses"])))
            if is_known(form, value) and rank >= best_rank:
                best, best_rank = form["column"], rank
                inferred = form["supplied_in"] == 0 and form["uses"] <= form["inferred_uses"]
    is_own, supplied, uses = best_rank
    if removed and not is_own:
        return Resolution(UNLISTED, 0.0, False, False, True, is_loose, False)
    return Resolution(
        best, uses, supplied, inferred, False, is_loose, best != UNLISTED and not is_own
    )


@no_alloc
def resolve(
    inventory: InventoryTables,
    gazetteer: GazetteerTables,
    slot: int,
    tokens: Array,
) -> Resolution:
    """What a user supplied outranks what examples imply; then the commonest, then the latest."""
    wording, literal = spoken_keys(tokens)
    for key in (literal, wording):
        found = _resolve(inventory, gazetteer, slot, key, key != literal)
        if key == wording or found.value_number != UNLISTED or found.is_removed:
            break
    return found


@routine
def slots_of_intent(by_intent: RowTable, intent: int) -> Array:
    """The slots of an intent's examples, and of those that have no intent."""
    own, shared = row(by_intent, intent), row(by_intent, UNLABELLED)
    entries, slots, size = by_intent.entries, np.empty(len(own) + len(shared), np.int64), 0
    for at in own:
        slots[size] = slot = entries[at]["column"]
        size += entries[at]["count"] > 0 and slot != FILLER
    for at in shared:
        slots[size] = slot = entries[at]["column"]
        is_new = slot != FILLER and count_at(by_intent, intent, slot) <= 0
        size += entries[at]["count"] > 0 and is_new
    return slots[:size]
