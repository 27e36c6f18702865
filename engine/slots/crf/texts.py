"""A labelled text as the CRF is trained on it."""

from typing import NamedTuple, Self

import numpy as np

from sluice.engine.features.encoding import decode
from sluice.engine.features.gazetteer import GazetteerTables, find_matches
from sluice.engine.features.utterance import Sentence
from sluice.engine.numeric.hashing import bytes_key, mix
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Array
from sluice.engine.slots.annotation import Annotation
from sluice.engine.slots.bio import SPAN
from sluice.engine.slots.crf.features import CrfParameters, intent_attribute, token_attributes
from sluice.engine.slots.inventory import InventoryTables
from sluice.engine.slots.siblings import Span
from sluice.engine.text.flags import CUES


class Text(NamedTuple):
    note: Annotation  # of the example that it is, or was made from
    copies: int
    encoded: bytes
    length: int
    spans: list[Span]
    hidden: tuple[int, int] = (0, 0)  # tokens that are to look as if they had never been seen
    shows_cues: bool = True  # its capitals and punctuation

    @classmethod
    def of(cls, note: Annotation, copies: int) -> Self:
        spans = np.frombuffer(note.spans or b"", SPAN).tolist()
        return cls(note, copies, note.text, len(note.words) // 8, spans)

    def value(self, start: int, end: int) -> bytes:
        return self.note.words[8 * start : 8 * end]

    @property
    def slots(self) -> set[int]:
        return {slot for _, _, slot in self.spans}

    def has_cues(self) -> bool:
        return bool((_tokens(self.encoded)["flags"] & CUES).any())


def text_key(note: Annotation) -> int:
    return bytes_key(b"%d %b %b" % (note.intent, note.spans or b"", note.text))


def attributes_of(
    text: Text, gazetteer: GazetteerTables, inventory: InventoryTables, parameters: CrfParameters
) -> Array:
    shown = text.encoded, text.note.intent, text.hidden, text.shows_cues
    return _attributes(gazetteer, inventory, parameters, *shown)


@kernel
def _tokens(encoded: bytes) -> Array:
    return decode(encoded, 0).words.tokens


@kernel
def _attributes(
    gazetteer: GazetteerTables,
    inventory: InventoryTables,
    parameters: CrfParameters,
    encoded: bytes,
    intent: int,
    hidden: tuple[int, int],
    shows_cues: bool,
) -> Array:
    words, _, _, context, _ = decode(encoded, 0)
    for at, token in enumerate(words.tokens):
        if hidden[0] <= at < hidden[1]:
            token["key"] = mix(token["key"], at)
        if not shows_cues:
            token["flags"] &= ~CUES
    sentence = Sentence(words.tokens, words.characters, context, find_matches(gazetteer, words))
    attributes = token_attributes(inventory, parameters, sentence)
    for keys in attributes:
        keys[0] = intent_attribute(intent)
        for at in range(1, len(keys)):
            keys[at] = keys[at] if keys[at - 1] else 0
    return attributes
