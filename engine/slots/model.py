"""The slot model's state, and how one labelled text changes it."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.encoding import decode, sizes_of
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import kernel, no_alloc
from sluice.engine.numeric.namespaces import CONTENT_HDPSM, FILLER_HDPSM
from sluice.engine.numeric.parameters import Count, Share
from sluice.engine.numeric.tables import CELL, Array, Counts, Document, require, union
from sluice.engine.slots import hdpsm, language_models, recall
from sluice.engine.slots.bio import SPAN
from sluice.engine.slots.crf.features import CrfParameters
from sluice.engine.slots.hdpsm import Hdpsm, HdpsmParameters, set_phrase
from sluice.engine.slots.inventory import RESERVED_SLOTS, Inventory, InventoryTables
from sluice.engine.slots.language_models import LanguageModels, Priors
from sluice.engine.slots.marks import Marks

BEGINNING, MIDDLE, ENDING = range(3)  # the fillers' restaurants
_CELL = union(CELL, hdpsm.MODEL_CELL, hdpsm.RESTAURANT_CELL, recall.TEXT_CELL, recall.SPAN_CELL)


class SlotParameters(NamedTuple):
    serving_share: Share = 0.3  # a list serves a slot once it has held this share of its values
    removed_reach: Count = 15  # tokens outside a span, within which a removed value still bars it
    hdpsm: HdpsmParameters = HdpsmParameters()
    priors: Priors = Priors()
    crf: CrfParameters = CrfParameters()


class SlotTables(NamedTuple):
    """The HDPSMs, the language models and the recalled spans share one table of cells."""

    inventory: InventoryTables
    content: Hdpsm
    fillers: Hdpsm
    words: LanguageModels


@no_alloc
def filler_phrases(tokens: Array, spans: Array, phrases: Array) -> int:
    """What lies before, between and after the spans (section 4.1). Counts those not empty."""
    size = 0
    for gap in range(len(spans) + 1):
        start = spans[gap - 1]["end"] if gap > 0 else 0
        end = spans[gap]["start"] if gap < len(spans) else len(tokens)
        if start < end:
            position = BEGINNING if gap == 0 else MIDDLE if gap < len(spans) else ENDING
            set_phrase(phrases[size], mix(FILLER_HDPSM, position), tokens, start, end)
            size += 1
    return size


@kernel
def _count_words(
    cells: Array, slots: Array, intent: int, text: bytes, held: bytes, amount: int
) -> None:
    (words, _, _, context, _), spans = decode(text, 0), np.frombuffer(held, SPAN)
    language_models.count_frame(cells, intent, slots, words.tokens, spans, context, amount)


@kernel
def _remember(cells: Array, intent: int, text: bytes, held: bytes, is_held: bool) -> None:
    (words, _, _, context, _), spans = decode(text, 0), np.frombuffer(held, SPAN)
    recall.remember(cells, recall.text_key(intent, words.tokens, context), spans, is_held)


@kernel
def _observe(
    content: Hdpsm, fillers: Hdpsm, slots: Array, text: bytes, held: bytes, seed: int, amount: int
) -> tuple[float, float]:
    """Returns each HDPSM's new `all_empty`."""
    (tokens, _, characters), spans = decode(text, 0).words, np.frombuffer(held, SPAN)
    phrases = np.empty(len(spans) + 1, hdpsm.PHRASE)
    for at, span in enumerate(spans):
        restaurant = mix(CONTENT_HDPSM, slots[span["slot"]]["key"])
        set_phrase(phrases[at], restaurant, tokens, span["start"], span["end"])
    hdpsm.observe(content, phrases[: len(spans)], characters, seed, amount)
    hdpsm.observe(
        fillers, phrases[: filler_phrases(tokens, spans, phrases)], characters, seed, amount
    )
    no_content = no_fillers = 0.0
    for slot in slots[RESERVED_SLOTS:]:
        no_content += hdpsm.log_empty(content, mix(CONTENT_HDPSM, slot["key"]))
    for position in range(BEGINNING, ENDING + 1):
        no_fillers += hdpsm.log_empty(fillers, mix(FILLER_HDPSM, position))
    return no_content, no_fillers


class SlotModel:
    def __init__(self, parameters: SlotParameters) -> None:
        self._parameters = parameters
        self.inventory = Inventory(parameters.serving_share, parameters.removed_reach)
        self._counts, self._all_empty = Counts(_CELL), (0.0, 0.0)
        self.marks = Marks()

    @property
    def tables(self) -> SlotTables:
        words = LanguageModels(self._counts.cells, self._parameters.priors)
        return SlotTables(self.inventory.tables, *self._hdpsms(), words)

    def count(self, intent: int, text: bytes, spans: bytes, seed: int, amount: int) -> None:
        """Learn an encoded text under an intent's key, or with an amount of -1, unlearn it."""
        sizes, size, slots = sizes_of(text), len(spans) // SPAN.itemsize, self.inventory.slots.table
        keys = sizes.most_tokens * language_models.KEYS_PER_TOKEN + size * sizes.context_items
        keys += (2 * size + 2) * hdpsm.KEYS_PER_PHRASE + sizes.characters * hdpsm.KEYS_PER_CHARACTER
        self._counts.reserve(keys)
        _count_words(self._counts.cells, slots, intent, text, spans, amount)
        self._all_empty = _observe(*self._hdpsms(), slots, text, spans, seed, amount)

    def remember(self, intent: int, text: bytes, spans: bytes | None) -> None:
        """Give these spans to exactly these words, or with None, leave them to the models."""
        self._counts.reserve(len(spans or b"") // SPAN.itemsize * recall.KEYS_PER_SPAN + 2)
        _remember(self._counts.cells, intent, text, spans or b"", spans is not None)

    def _hdpsms(self) -> tuple[Hdpsm, Hdpsm]:
        cells, parameters = self._counts.cells, self._parameters.hdpsm
        content = Hdpsm(cells, CONTENT_HDPSM, self._all_empty[0], parameters)
        return content, Hdpsm(cells, FILLER_HDPSM, self._all_empty[1], parameters)

    def dump(self) -> Document:
        inventory, counts = self.inventory.dump(), self._counts.dump()
        empty, marks = list(self._all_empty), self.marks.dump()
        return {"inventory": inventory, "counts": counts, "all_empty": empty, "marks": marks}

    def restore(self, stored: Document) -> None:
        self.inventory.restore(stored["inventory"])
        self._counts.restore(stored["counts"])
        self.marks.restore(stored["marks"])
        content, fillers = map(float, stored["all_empty"])
        require(np.isfinite(content + fillers), "not finite")
        self._all_empty = content, fillers
