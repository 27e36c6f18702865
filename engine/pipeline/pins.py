"""Pinned corrections: these words, in this context if one was given, get these labels."""

import msgspec
import numpy as np

from sluice.engine.features.utterance import pack_context
from sluice.engine.numeric.tables import require
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.schema.messages import Example, Request, heard_texts, said_text
from sluice.engine.schema.results import INTENTS_LISTED, ActScore, IntentScore, Result, SlotValue
from sluice.engine.slots.alignment import Aligned
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import tokens_of, wording_of


class PinnedSlot(msgspec.Struct, array_like=True):
    slot: str
    value: str
    first: int  # counted in spoken words, so that it holds however the text is punctuated
    last: int


class Pin(msgspec.Struct, array_like=True):
    """A label that is None was not given, and is left to the models."""

    number: int  # of its example in the replay buffer
    wording: int
    context: bytes | None
    intent: int | None
    slots: list[PinnedSlot] | None
    acts: list[str] | None

    def overrule(self, result: Result, request: Request, intent_names: list[str]) -> Result:
        changes: dict[str, object] = {}
        if self.intent is not None:
            name = intent_names[self.intent]
            others = [IntentScore(each.name, 0.0) for each in result.intents if each.name != name]
            intent = None if self.intent == OUT_OF_SCOPE else IntentScore(name, 1.0)
            intents = [intent, *others][:INTENTS_LISTED] if intent else others
            changes.update(intent=intent, intents=intents)
        if self.slots is not None:
            text = heard_texts(request)[0]
            changes.update(text=text, slots=self._slot_values(text))
        if self.acts is not None:
            changes.update(acts=[ActScore(act, 1.0) for act in self.acts])
        return msgspec.structs.replace(result, **changes)

    def _slot_values(self, text: str) -> list[SlotValue]:
        tokens = tokens_of(text).tokens
        words = tokens[tokens["kind"] != SOFT]
        starts, ends = words["start"].tolist() or [0], words["end"].tolist() or [0]
        last = len(starts) - 1
        return [
            SlotValue(s.slot, s.value, starts[min(s.first, last)], ends[min(s.last, last)], 1.0, [])
            for s in self.slots or ()
        ]


def make_pin(number: int, example: Example, intent: int | None, spans: list[Aligned]) -> Pin:
    heard, said, slots = heard_texts(example)[0], tokens_of(said_text(example)).tokens, None
    if example.slots is not None:
        words_before = [0, *np.cumsum(said["kind"] != SOFT).tolist()]
        slots = [
            PinnedSlot(
                slot,
                value or "",
                words_before[start],
                max(words_before[start], words_before[end] - 1),
            )
            for start, end, slot, value, _ in spans
        ]
        # A value that the words do not spell out is said by the utterance as a whole.
        placed = {(span.slot, span.value) for span in spans}
        slots += [
            PinnedSlot(label.slot, label.value, 0, len(tokens_of(heard).tokens))
            for label in example.slots
            if label.start is None and label.value and (label.slot, label.value) not in placed
        ]
    context = None if example.context is None else pack_context(example.context)
    acts = None if example.acts is None else list(dict.fromkeys(example.acts))
    return Pin(number, wording_of(heard), context, intent, slots, acts)


class Pins:
    def __init__(self) -> None:
        self.by_wording: dict[int, list[Pin]] = {}

    def add(self, pin: Pin) -> None:
        self.by_wording.setdefault(pin.wording, []).append(pin)

    def remove(self, wording: int, number: int) -> None:
        others = [pin for pin in self.by_wording.pop(wording) if pin.number != number]
        if others:
            self.by_wording[wording] = others

    def find(self, wording: int, request: Request) -> Pin | None:
        """The latest pin that fits."""
        fitting = (None, pack_context(request.context))
        return next((p for p in reversed(self.by_wording[wording]) if p.context in fitting), None)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode([pin for pins in self.by_wording.values() for pin in pins])

    def restore(self, stored: bytes, intents: int) -> None:
        for pin in msgspec.msgpack.decode(stored, type=list[Pin]):
            require(pin.intent is None or 0 < pin.intent < intents, "pinned intent out of range")
            require(all(0 <= s.first <= s.last for s in pin.slots or ()), "bad pinned span")
            self.add(pin)
