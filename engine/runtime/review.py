"""How held examples and kept requests are found again: by their words, and by certainty."""

import json
import re

import msgspec

from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import ITEM_THRESHOLD, Result
from sluice.engine.text.normalize import fold
from sluice.engine.text.tokenizer import wording_of

read_kept = msgspec.json.Decoder(Request).decode
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')


class ReviewItem(msgspec.Struct, frozen=True):
    """A kept request in the review queue, standing for the `count` that had the same words."""

    request: Request
    certainty: float  # when it was answered
    count: int


def wording(text: str) -> int:
    """The key by which a pin would know these words, or zero if there are none."""
    key = wording_of(text)
    return 0 if key == NO_WORDS else key


def words_in_record(raw: str) -> str:
    """A record that may not even be JSON, spelt so that folded texts are found in it."""
    return fold(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), raw))


def certainty(result: Result) -> float:
    """The probability of the least sure decision in a result. Saying nothing at all scores 0."""
    decisions = [intent.p for intent in result.intents[:1]]
    decisions += [slot.p for slot in result.slots]
    if not decisions and not any(item.p >= ITEM_THRESHOLD for item in result.acts):
        return max((item.p for item in result.acts), default=0.0)
    return min(decisions + [max(item.p, 1 - item.p) for item in result.acts])
