"""The slot model's state, and how one labelled text changes it."""

from typing import NamedTuple, Self

import numpy as np

from sluice.engine.features.utterance import context_items, decode, most_tokens
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, kernel, step
from sluice.engine.numeric.tables import Array, Counts, Document, Struct, require
from sluice.engine.slots import hdpsm, language_models
from sluice.engine.slots.crf.lattice import Crf, CrfTables
from sluice.engine.slots.inventory import RESERVED_SLOTS, SPAN, Glossary, GlossaryTables
from sluice.engine.slots.recall import remember, text_key
from sluice.engine.text.tokenizer import phrase_key

CONTENT, FILLERS = 81, 82  # the two HDPSMs
BEGINNING, MIDDLE, ENDING = range(3)


class SlotTables(NamedTuple):
    glossary: GlossaryTables
    counts: Array  # of the HDPSMs and the word-level models
    all_empty: Array  # for each HDPSM, the log probability that all its slots are empty
    crf: CrfTables


@inline
def set_phrase(phrase: Struct, restaurant: int, tokens: Array, start: int, end: int) -> None:
    phrase["restaurant"], phrase["key"] = restaurant, phrase_key(tokens, start, end)
    phrase["first"], phrase["last"] = tokens[start]["first"], tokens[end - 1]["last"]


@step
def filler_phrases(tokens: Array, spans: Array, phrases: Array) -> int:
    """What lies before, between and after the spans (section 4.1). Counts those not empty."""
    size = 0
    for gap in range(len(spans) + 1):
        start = spans[gap - 1]["end"] if gap > 0 else 0
        end = spans[gap]["start"] if gap < len(spans) else len(tokens)
        if start < end:
            position = BEGINNING if gap == 0 else MIDDLE if gap < len(spans) else ENDING
            set_phrase(phrases[size], mix(FILLERS, position), tokens, start, end)
            size += 1
    return size


@kernel
def _count_words(
    cells: Array, slots: Array, intent: int, text: bytes, held: bytes, amount: int
) -> None:
    speech = decode(text, 0)
    spans = np.frombuffer(held, SPAN)
    tokens, context = speech.words.tokens, speech.context
    language_models.count_frame(cells, intent, slots, tokens, spans, context, amount)
    remember(cells, text_key(intent, tokens, context), spans, amount)


@kernel
def _observe(
    cells: Array, slots: Array, all_empty: Array, text: bytes, held: bytes, seed: int
) -> None:
    tokens, _, characters = decode(text, 0).words
    spans = np.frombuffer(held, SPAN)
    phrases = np.empty(len(spans) + 1, hdpsm.PHRASE)
    for at, span in enumerate(spans):
        restaurant = mix(CONTENT, slots[span["slot"]]["key"])
        set_phrase(phrases[at], restaurant, tokens, span["start"], span["end"])
    hdpsm.observe(cells, CONTENT, phrases[: len(spans)], characters, all_empty[0], seed)
    size = filler_phrases(tokens, spans, phrases)
    hdpsm.observe(cells, FILLERS, phrases[:size], characters, all_empty[1], seed)
    all_empty[:] = 0.0
    for slot in range(RESERVED_SLOTS, len(slots)):
        all_empty[0] += hdpsm.log_empty(cells, CONTENT, mix(CONTENT, slots[slot]["key"]))
    for position in range(BEGINNING, ENDING + 1):
        all_empty[1] += hdpsm.log_empty(cells, FILLERS, mix(FILLERS, position))


class SlotModel:
    def __init__(self) -> None:
        self.glossary = Glossary()
        self._counts = Counts()
        self._all_empty: Array = np.zeros(2)

    def tables(self, crf: Crf) -> SlotTables:
        return SlotTables(self.glossary.tables, self._counts.cells, self._all_empty, crf.tables)

    def learn(self, intent: int, text: bytes, spans: bytes, seed: int) -> None:
        """`text` is an encoded utterance of one hypothesis, and `intent` a key."""
        self._count(intent, text, spans, 1)
        _observe(self._counts.cells, self.glossary.slots.table, self._all_empty, text, spans, seed)

    def forget(self, intent: int, text: bytes, spans: bytes) -> None:
        """Undo the word counts. The HDPSMs' seating was sampled, and stays until a relearn."""
        self._count(intent, text, spans, -1)

    def _count(self, intent: int, text: bytes, spans: bytes, amount: int) -> None:
        per_span = context_items(text) + 2 * hdpsm.KEYS_PER_PHRASE
        for_characters = len(text) // 2  # the HDPSMs may add two keys for each glyph
        for_spans = len(spans) // SPAN.itemsize * per_span
        self._counts.reserve(
            most_tokens(text) * language_models.KEYS_PER_TOKEN + for_characters + for_spans
        )
        _count_words(self._counts.cells, self.glossary.slots.table, intent, text, spans, amount)

    def dump(self) -> Document:
        return {
            "glossary": self.glossary.dump(),
            "counts": self._counts.dump(),
            "all_empty": self._all_empty.tolist(),
        }

    @classmethod
    def load(cls, stored: Document) -> Self:
        model = cls()
        model.glossary = Glossary.load(stored["glossary"])
        model._counts = Counts.load(stored["counts"])
        model._all_empty = np.array(stored["all_empty"], np.float64)
        require(model._all_empty.shape == (2,), "bad HDPSM totals")
        return model
