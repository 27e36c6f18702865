"""Sibling slots, such as `from` and `to`: the words around a value tell them apart, not the value.

Each lends its values to the other, and the CRF trains on swapped ones.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations

import msgspec
import numpy as np

from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.slots.inventory import Inventory

Span = tuple[int, int, int]  # its start, end and slot

_PLACES = (-1, -2, 0, 1)  # of a cue: before a span's start, or from its end
_MOST_CUES = 3  # of one slot, such as `to` and `into`
_CUED_SHARE = 0.75  # of a slot's spans have one of its cues
_EXCLUSIVE = 0.9  # of a cue's uses beside either slot are beside its own
_SAMPLED_SPANS = 100  # of each slot, which is enough to tell, and bounds the work


class Surroundings(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Of one span."""

    slot: int
    has_number: bool
    words: tuple[int, ...]  # at each of the places; EDGE if no filler is there
    intent: int


def surroundings(
    intent: int, words: Sequence[int], are_numbers: Sequence[bool], spans: Sequence[Span]
) -> list[Surroundings]:
    fillers = dict(enumerate(words))
    for start, end, _ in spans:
        fillers.update(dict.fromkeys(range(start, end), EDGE))
    return [
        Surroundings(
            slot,
            any(are_numbers[start:end]),
            tuple(fillers.get(at + (start if at < 0 else end), EDGE) for at in _PLACES),
            intent,
        )
        for start, end, slot in spans
    ]


class _Sample:
    def __init__(self) -> None:
        self.spans: list[Surroundings] = []
        self.numbers, self.intents = 0, Counter[int]()
        self.words = [Counter[int]() for _ in _PLACES]
        self.cues: list[list[tuple[int, int]]] = [[] for _ in _PLACES]  # where there are enough

    def count(self, span: Surroundings, amount: int) -> None:
        (self.spans.append if amount > 0 else self.spans.remove)(span)
        self.numbers += amount * span.has_number
        self.intents[span.intent] += amount
        for place, (words, word) in enumerate(zip(self.words, span.words, strict=True)):
            words[word] += amount
            ranked = sorted(((n, w) for w, n in words.items() if n > 1 and w != EDGE), reverse=True)
            cues = ranked[:_MOST_CUES]
            self.cues[place] = (
                cues if sum(n for n, _ in cues) >= _CUED_SHARE * len(self.spans) else []
            )

    def is_cued(self, rival: "_Sample", place: int) -> bool:
        others = rival.words[place]
        exclusive = sum(n for n, word in self.cues[place] if n >= _EXCLUSIVE * (n + others[word]))
        return exclusive > 0 and exclusive >= _CUED_SHARE * len(self.spans)

    def is_sibling(self, other: "_Sample") -> bool:
        if not self.intents & other.intents:
            return False
        places = range(len(_PLACES))
        is_cued = any(self.is_cued(other, at) and other.is_cued(self, at) for at in places)
        return (
            is_cued and abs(self.numbers / len(self.spans) - other.numbers / len(other.spans)) < 0.5
        )


class Siblings:
    """Slots of one intent that hold values of one kind, and each have cues of their own."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._samples = inventory, defaultdict[int, _Sample](_Sample)
        self._of_intent = defaultdict[int, set[int]](set)
        self.of_slot = defaultdict[int, set[int]](set)

    def add(self, spans: list[Surroundings]) -> list[Surroundings]:
        """Returns those that were counted, for `remove`."""
        taken = [span for span in spans if len(self._samples[span.slot].spans) < _SAMPLED_SPANS]
        self._count(taken, 1)
        return taken

    def remove(self, spans: list[Surroundings]) -> None:
        self._count(spans, -1)

    def _count(self, spans: list[Surroundings], amount: int) -> None:
        for span in spans:
            self._samples[span.slot].count(span, amount)
            self._of_intent[span.intent].add(span.slot)
        for slot in sorted({span.slot for span in spans}):
            own = self._samples[slot]
            rivals = {other for intent in own.intents for other in self._of_intent[intent]}
            for other in sorted(rivals - {slot} if any(own.cues) else self.of_slot[slot]):
                self._link(slot, other, own.is_sibling(self._samples[other]))

    def _link(self, slot: int, other: int, are_siblings: bool) -> None:
        if are_siblings != (other in self.of_slot[slot]):
            lenders, keys = self._inventory.by_sibling, self._inventory.slots.table["key"]
            for one, another in permutations((slot, other)):
                self.of_slot[one] ^= {another}
                found = lenders.place(keys[[one]], np.array([another]))
                lenders.entries["count"][found] = are_siblings

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(
            [span for each in self._samples.values() for span in each.spans]
        )

    def restore(self, stored: bytes) -> None:
        self._count(msgspec.msgpack.decode(stored, type=list[Surroundings]), 1)
