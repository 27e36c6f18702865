"""What the readers of several recognisers share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from msgspec import Struct

from sluice.engine.schema.messages import Hypothesis
from sluice.engine.streaming.pieces import consecutive, has_speech

Heard = list[Hypothesis] | None  # None for a record that is not a final result


class Alternative(Struct):
    transcript: str = ""
    confidence: float | None = None


class Alternatives(Struct):
    alternatives: list[Alternative] = []

    def scored(self) -> list[Hypothesis]:
        """A confidence of zero means that it was not set."""
        return [Hypothesis(one.transcript, one.confidence or None) for one in self.alternatives]

    def ranked(self) -> list[Hypothesis]:
        return [Hypothesis(one.transcript) for one in self.alternatives]


def first_speaker(pieces: Iterable[tuple[Hashable, list[Hypothesis]]]) -> list[Hypothesis]:
    """Of pieces with their channels, all those of the first channel that has speech, joined."""
    channels = defaultdict(list)
    for channel, nbest in pieces:
        if has_speech(nbest):
            channels[channel].append(nbest)
    return consecutive(next(iter(channels.values()), []))


def first(entries: object) -> dict[str, Any]:
    entry = entries[0] if isinstance(entries, list) and entries else None
    return entry if isinstance(entry, dict) else {}


def holds(value: object, key: str) -> bool:
    return isinstance(value, dict) and key in value
