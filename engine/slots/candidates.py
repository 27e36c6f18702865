"""Spans to try beside the CRF's paths, so that a new slot or value is found without a new CRF."""

from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.tables import Array, Struct, count_at
from sluice.engine.slots import language_models as lm
from sluice.engine.slots.bio import inside_tag
from sluice.engine.slots.crf.lattice import Lattice, lattice_tag
from sluice.engine.slots.inventory import FILLER, InventoryTables, lends, serves
from sluice.engine.text.characters import SOFT

FREE_NOVELTY, FREE_LENGTH = 0.8, 2.0  # a free-text slot's share of new values, and mean length


@inline
def _append(spans: Array, size: int, start: int, end: int, slot: int) -> int:
    if size == len(spans):
        return size
    spans[size]["start"], spans[size]["end"], spans[size]["slot"] = start, end, slot
    return size + 1


@inline
def _was_never_filler(inventory: InventoryTables, token: Struct) -> bool:
    return token["kind"] != SOFT and count_at(inventory.by_word, token["key"], FILLER) <= 0


@no_alloc
def propose_matches(inventory: InventoryTables, matches: Array, slots: Array, spans: Array) -> int:
    """Each known value, in each slot that it can fill. Returns how many spans were filled in."""
    size = 0
    for match in matches:
        for slot in slots:
            category = match["category"]
            if serves(inventory, category, slot) or lends(inventory, category, slot):
                size = _append(spans, size, match["start"], match["end"], slot)
    return size


@no_alloc
def propose_guesses(
    inventory: InventoryTables,
    tokens: Array,
    slots: Array,
    lattice: Lattice,
    longest: int,
    spans: Array,
) -> int:
    """For slots that no CRF knows yet, the ends of each run of words that were never fillers."""
    size, start = 0, 0
    if len(lattice.slots) > len(slots):
        return size
    for end in range(len(tokens) + 1):
        if end < len(tokens) and _was_never_filler(inventory, tokens[end]):
            continue
        for slot in slots:
            if start < end and lattice_tag(lattice, inside_tag(slot)) < 0:
                for length in range(1, min(end - start, longest) + 1):
                    size = _append(spans, size, start, start + length, slot)
                    if length < end - start:
                        size = _append(spans, size, end - length, end, slot)
        start = end + 1
    return size


@inline
def is_free_text(words: lm.LanguageModels, slot: int) -> bool:
    return lm.novelty(words, slot) >= FREE_NOVELTY and lm.mean_length(words, slot) >= FREE_LENGTH


@no_alloc
def propose_free_text(
    words: lm.LanguageModels, labels: Array, intent: int, tokens: Array, slots: Array, spans: Array
) -> int:
    """Any words may be in it, so try from each word that has led to it to any that has ended it."""
    size = 0
    for slot in slots:
        key = labels[slot]["key"]
        for start in range(1, len(tokens) if is_free_text(words, key) else 0):
            if lm.has_followed(words, key, tokens[start - 1]["key"]):
                for end in range(len(tokens), start, -1):
                    if end == len(tokens) or lm.comes_after(words, intent, key, tokens[end]["key"]):
                        size = _append(spans, size, start, end, slot)
    return size
