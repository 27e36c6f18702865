"""Pieces of speech, which a recogniser sends one by one, and how they make one N-best list."""

import math
from collections.abc import Iterable
from typing import Any

from msgspec import field

from sluice.engine.schema.fields import read_text
from sluice.engine.schema.limits import MAX_HYPOTHESES
from sluice.engine.schema.messages import Hypothesis, Skipped


class Piece(Skipped, frozen=True):
    """Part of an utterance, or word of its end. Only `Utterances` can act on it."""

    call: str | None = None
    channel: int | None = None  # None stands for every channel
    nbest: tuple[Hypothesis, ...] | None = None  # None in a mere notice
    is_last: bool = False
    start: float | None = None  # in seconds of the call's audio
    # The last word ends between these two times, by which a notice finds its call.
    last_word: tuple[float, float] | None = None
    keys: dict[str, Any] = field(default_factory=dict)  # the message's others, such as `id`


def has_speech(nbest: Iterable[Hypothesis]) -> bool:
    return any(hypothesis.text.strip() for hypothesis in nbest)


def consecutive(pieces: Iterable[Iterable[Hypothesis]]) -> list[Hypothesis]:
    """Consecutive pieces of audio as one utterance: the best of each, the second best, and so on.

    A piece with no hypothesis of some rank lends its best. Repeated texts keep their first place.
    Raises MessageError if a text grows too long.
    """
    heard = [piece for piece in map(list, pieces) if has_speech(piece)]
    joined: dict[str, Hypothesis] = {}
    for rank in range(min(max(map(len, heard), default=0), MAX_HYPOTHESES + 1)):
        parts = [piece[rank if rank < len(piece) else 0] for piece in heard]
        text = " ".join(words for part in parts if (words := part.text.strip()))
        scores = [part.p for part in parts if part.p is not None]
        p = math.prod(scores) if len(scores) == len(parts) else None
        joined.setdefault(read_text(text, f"nbest[{rank}].text"), Hypothesis(text, p))
    return list(joined.values())
