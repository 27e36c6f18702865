"""An utterance as the kernels take it: hypotheses, their shares and the context, in one `bytes`.

The layout is three int32 sizes and four spare bytes, a float64 share for each hypothesis, two int64
keys for each context item, and the glyphs, padded to eight bytes. Utterances can lie end to end.
"""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import routine
from sluice.engine.numeric.tables import Array
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.limits import MAX_TOKENS
from sluice.engine.schema.messages import Example, Hypothesis, Request
from sluice.engine.text.characters import HYPOTHESIS_BREAK, to_glyphs
from sluice.engine.text.tokenizer import Words, tokenize

RANK_DECAY = 0.5  # an unscored hypothesis is half as likely as the one before it
LOWEST_LOG_RATIO = -30.0  # keeps a hopeless hypothesis above zero, so its logarithm is finite

_CERTAIN = struct.pack("=d", 1.0)
_SIZES = struct.Struct("=iiixxxx")


class Speech(NamedTuple):
    words: Words
    shares: Array
    context: Array
    end: int  # where the next utterance starts, in units of eight bytes


def hypothesis_shares(nbest: Sequence[Hypothesis]) -> list[float]:
    """A distribution over the list. A zero or missing score is unset, not impossible."""
    best = max([entry.logp for entry in nbest if entry.logp is not None], default=0.0)
    scores = [
        entry.p if entry.logp is None else math.exp(max(entry.logp - best, LOWEST_LOG_RATIO))
        for entry in nbest
    ]
    if not all(scores):
        # The unscored take what the scored leave over, but never outrank the entry before them.
        spare = max(1.0 - sum(filter(None, scores)), 0.01)
        previous = math.inf
        for rank, score in enumerate(scores):
            if not score:
                spare *= RANK_DECAY
                scores[rank] = score = min(spare, previous)
            previous = score
    top = max(filter(None, scores))
    ratios = [(score or 0.0) / top + 1e-15 for score in scores]
    total = sum(ratios)
    return [ratio / total for ratio in ratios]


@lru_cache(maxsize=4096)
def _context_keys(text: str) -> bytes:
    """The keys of an item without its value, and of the value (zero if it has none)."""
    item = read_item(text)
    value = 0 if item.value is None else name_key(item.value)
    return struct.pack("=qq", name_key(f"{item.act}({item.slot})"), value)


def encode_context(context: Sequence[str] | None) -> bytes:
    return b"".join(sorted(set(map(_context_keys, context)))) if context else b""


def heard_texts(utterance: Request | Example) -> list[str]:
    """What a parse may read. Beside an N-best list, `text` is a transcript and stays unread."""
    if utterance.nbest is None:
        return [utterance.text or ""]
    return [entry.text for entry in utterance.nbest] or [""]


def _pack(glyphs: bytes, shares: bytes, context: bytes) -> bytes:
    sizes = _SIZES.pack(len(shares) >> 3, len(context) >> 3, len(glyphs) >> 2)
    return b"".join((sizes, shares, context, glyphs, b"\0\0\0\0" if len(glyphs) & 4 else b""))


def encode_text(text: str, context: Sequence[str] | None) -> bytes:
    return _pack(to_glyphs(text), _CERTAIN, encode_context(context))


def encode(utterance: Request | Example) -> bytes:
    if not utterance.nbest:
        return encode_text(heard_texts(utterance)[0], utterance.context)
    shares = hypothesis_shares(utterance.nbest)
    glyphs = HYPOTHESIS_BREAK.join([to_glyphs(entry.text) for entry in utterance.nbest])
    return _pack(
        glyphs, struct.pack(f"={len(shares)}d", *shares), encode_context(utterance.context)
    )


def join(first: bytes, second: bytes) -> bytes | None:
    """Two texts said one after the other, in the first one's context. None for N-best lists."""
    glyphs = []
    for packed in (first, second):
        hypotheses, keys, length = _SIZES.unpack_from(packed)
        start = _SIZES.size + 8 * (hypotheses + keys)
        if hypotheses > 1 or not length:
            return None
        glyphs.append(packed[start : start + 4 * length])
    start = _SIZES.size + len(_CERTAIN)
    context = first[start : start + 16 * context_items(first)]
    return _pack(to_glyphs(" ").join(glyphs), _CERTAIN, context)


def most_tokens(packed: bytes) -> int:
    """A bound on the tokens of an encoded utterance, with one more for each hypothesis's end."""
    hypotheses, _, glyphs = _SIZES.unpack_from(packed)
    return int(min(glyphs, hypotheses * MAX_TOKENS) + hypotheses)


def context_items(packed: bytes) -> int:
    return int(_SIZES.unpack_from(packed)[1]) // 2


@routine
def decode(packed: bytes, start: int) -> Speech:
    halves = np.frombuffer(packed, np.int32)
    shares = start + 2
    context = shares + halves[2 * start]
    glyphs = context + halves[2 * start + 1]
    length = halves[2 * start + 2]
    return Speech(
        tokenize(halves[2 * glyphs : 2 * glyphs + length]),
        np.frombuffer(packed, np.float64)[shares:context],
        np.frombuffer(packed, np.int64)[context:glyphs],
        glyphs + (length + 1) // 2,
    )
