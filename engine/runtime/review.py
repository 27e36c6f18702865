"""How held examples and kept requests are found again: by their words, and by certainty."""

import json
import re

import msgspec

from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.schema.messages import Amendment, Example, Request, said_text
from sluice.engine.schema.results import ITEM_THRESHOLD, Result
from sluice.engine.text.tokenizer import wording_of
from sluice.state.journal import Journal
from sluice.state.retention import storable

read_kept = msgspec.json.Decoder(Request).decode
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')
# JSON's keys and one-word labels are nobody's words, though a caller may well say `stop`.
_NAMES = re.compile(r'"(?:id|intent|slot|entity)"\s*:\s*"([\w./-]+)"|"\w+"\s*:')
# What lies between line ends or msgpack's own bytes, between quotes, and between any separators.
_PIECES = [
    re.compile(pattern)
    for pattern in (
        r"[^\x00-\x1f\ufffd]+",
        r'(?:[^"\\]|\\.)+',
        r"(?<=\s').*?(?='(?!\w))",
        r'[^"\x00-\x1f,:;|=\[\]{}]+',
    )
]


class ReviewItem(msgspec.Struct, frozen=True):
    """A kept request in the review queue, standing for the `count` that had the same words."""

    request: Request
    certainty: float  # when it was answered
    count: int


def wording(text: str) -> int:
    """The key by which a pin would know these words, or zero if there are none."""
    key = wording_of(text)
    return 0 if key == NO_WORDS else key


def wordings_in(utterance: Request | Example) -> list[int]:
    """That of what was said comes first."""
    texts = [said_text(utterance), *(entry.text for entry in utterance.nbest or ())]
    return list(dict.fromkeys(map(wording, dict.fromkeys(texts))))


def wordings_in_amendment(amendment: Amendment) -> list[int]:
    return wordings_in(msgspec.convert(amendment.keys, Request))


def wordings_in_record(raw: str) -> list[int]:
    """Of each line, string and cell in a record, which may not even be JSON."""
    for label in set(_NAMES.findall(raw)) - {""}:
        raw = raw.replace(repr(label), "")  # as a reason quotes it
    raw = _NAMES.sub(":", raw)
    texts = [piece for pattern in _PIECES for piece in pattern.findall(raw)]
    texts = [_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), t) for t in texts]
    return list(dict.fromkeys([0, *map(wording, dict.fromkeys(map(storable, texts)))]))


def fill_in_wordings(journal: Journal) -> None:
    """Those that a migration left out."""
    read_amendment = msgspec.json.Decoder(Amendment).decode
    try:
        journal.fill_in_wordings(lambda body: wording(said_text(read_kept(body))))
        journal.requests.fill_in_wordings(lambda body: wordings_in(read_kept(body)))
        journal.waiting.fill_in_wordings(lambda body: wordings_in_amendment(read_amendment(body)))
        journal.rejected.fill_in_wordings(wordings_in_record)
    except ValueError as error:
        raise journal.database.damaged(error) from None


def certainty(result: Result) -> float:
    """The probability of the least sure decision in a result. Saying nothing at all scores 0."""
    decisions = [intent.p for intent in result.intents[:1]]
    decisions += [slot.p for slot in result.slots]
    if not decisions and not any(item.p >= ITEM_THRESHOLD for item in result.acts):
        return max((item.p for item in result.acts), default=0.0)
    return min(decisions + [max(item.p, 1 - item.p) for item in result.acts])
