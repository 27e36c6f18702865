"""Pinned corrections: these words, in this context if one was given, get these labels."""

import msgspec
import numpy as np

from sluice.engine.features.utterance import pack_context
from sluice.engine.numeric.tables import Counts, require
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.schema.limits import MAX_CHARACTERS
from sluice.engine.schema.messages import Example, Request, heard_texts
from sluice.engine.schema.results import INTENTS_LISTED, ActScore, IntentScore, Result, SlotValue
from sluice.engine.slots.alignment import Aligned


class PinnedSlot(msgspec.Struct, array_like=True):
    slot: str
    value: str
    first: int  # counted in the words that the models see, so that it holds under any noise
    last: int


class Pin(msgspec.Struct, array_like=True):
    """A label that is None was not given, and is left to the models."""

    number: int  # of its example in the replay buffer
    wording: int
    context: bytes | None
    intent: int | None
    slots: list[PinnedSlot] | None
    acts: list[str] | None

    def overrule(
        self,
        result: Result,
        request: Request,
        words: list[tuple[int, int]],
        intent_names: list[str],
    ) -> Result:
        """`words` has the offsets of the request's words."""
        changes: dict[str, object] = {}
        if self.intent is not None:
            name = intent_names[self.intent]
            others = [IntentScore(each.name, 0.0) for each in result.intents if each.name != name]
            intent = None if self.intent == OUT_OF_SCOPE else IntentScore(name, 1.0)
            intents = [intent, *others][:INTENTS_LISTED] if intent else others
            changes.update(intent=intent, intents=intents)
        if self.slots is not None:
            changes.update(text=heard_texts(request)[0], slots=self._slot_values(words or [(0, 0)]))
        if self.acts is not None:
            changes.update(acts=[ActScore(act, 1.0) for act in self.acts])
        return msgspec.structs.replace(result, **changes)

    def _slot_values(self, words: list[tuple[int, int]]) -> list[SlotValue]:
        last = len(words) - 1
        return [
            SlotValue(
                s.slot, s.value, words[min(s.first, last)][0], words[min(s.last, last)][1], 1.0, []
            )
            for s in self.slots or ()
        ]


def make_pin(
    number: int, wording: int, example: Example, intent: int | None, spans: list[Aligned]
) -> Pin:
    slots = None
    if example.slots is not None:
        slots = [PinnedSlot(s.slot, s.value or "", s.start, s.end - 1) for s in spans]
        # A value that the words do not spell out is said by the utterance as a whole.
        placed = {(span.slot, span.value) for span in spans}
        slots += [
            PinnedSlot(label.slot, label.value, 0, MAX_CHARACTERS)
            for label in example.slots
            if label.start is None and label.value and (label.slot, label.value) not in placed
        ]
    context = None if example.context is None else pack_context(example.context)
    acts = None if example.acts is None else list(dict.fromkeys(example.acts))
    return Pin(number, wording, context, intent, slots, acts)


class Pins:
    def __init__(self) -> None:
        self.by_wording: dict[int, list[Pin]] = {}
        self.counts = Counts()  # the same wordings, for compiled code

    def add(self, pin: Pin) -> None:
        self.by_wording.setdefault(pin.wording, []).append(pin)
        self.counts.add(np.array([pin.wording]), 1)

    def remove(self, wording: int, number: int) -> None:
        others = [pin for pin in self.by_wording.pop(wording) if pin.number != number]
        self.counts.add(np.array([wording]), -1)
        if others:
            self.by_wording[wording] = others

    def find(self, wordings: tuple[int, int], request: Request) -> Pin | None:
        """The latest pin that fits the first wording, or else the second."""
        fitting = (None, pack_context(request.context))
        pins = (pin for wording in wordings for pin in reversed(self.by_wording.get(wording, ())))
        return next((pin for pin in pins if pin.context in fitting), None)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode([pin for pins in self.by_wording.values() for pin in pins])

    def restore(self, stored: bytes, intents: int) -> None:
        for pin in msgspec.msgpack.decode(stored, type=list[Pin]):
            require(pin.intent is None or 0 < pin.intent < intents, "pinned intent out of range")
            require(pin.wording & 1 and abs(pin.wording) < 2**63, "bad pinned wording")
            require(all(0 <= s.first <= s.last for s in pin.slots or ()), "bad pinned span")
            self.add(pin)
