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

from sluice.engine.numeric.hashing import mix, name_key
from sluice.engine.numeric.jit import int64, no_alloc, routine
from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.numeric.parameters import Positive
from sluice.engine.numeric.tables import Array
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example, Hypothesis, Request, heard_texts
from sluice.engine.text import flags
from sluice.engine.text.characters import HYPOTHESIS_BREAK, SOFT, to_glyphs
from sluice.engine.text.surface import select
from sluice.engine.text.tokenizer import Words, any_flagged

LOWEST_LOG_RATIO = -30.0  # keeps a hopeless hypothesis above zero, so its logarithm is finite

CERTAIN = struct.pack("=d", 1.0)
_SIZES = struct.Struct("=iiixxxx")


class NbestParameters(NamedTuple):
    rank_decay: Positive = 0.5  # an unscored hypothesis is half as likely as the one before it
    least_spare: Positive = 0.01  # the mass left for the unscored, even if the rest sum to one


class Utterance(NamedTuple):
    words: Words
    asides: Words  # its courtesy. If there is none, even the bounds are not to be read
    shares: Array
    context: Array
    end: int  # where the next utterance starts, in units of eight bytes


class Sentence(NamedTuple):
    """One hypothesis of an utterance, with the gazetteer's matches in it."""

    tokens: Array
    characters: Array
    context: Array
    matches: Array


def hypothesis_shares(nbest: Sequence[Hypothesis], parameters: NbestParameters) -> list[float]:
    """A distribution over the list. A zero or missing score is unset, not impossible."""
    best = max([entry.logp for entry in nbest if entry.logp is not None], default=0.0)
    scores = [
        entry.p if entry.logp is None else math.exp(max(entry.logp - best, LOWEST_LOG_RATIO))
        for entry in nbest
    ]
    if not all(scores):
        # The unscored take what the scored leave over, but never outrank the entry before them.
        spare = max(1.0 - sum(filter(None, scores)), parameters.least_spare)
        previous = math.inf
        for rank, score in enumerate(scores):
            if not score:
                spare *= parameters.rank_decay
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


def pack_context(context: Sequence[str] | None) -> bytes:
    return b"".join(sorted(set(map(_context_keys, context)))) if context else b""


def assemble(glyphs: bytes, shares: bytes, context: bytes) -> bytes:
    sizes = _SIZES.pack(len(shares) >> 3, len(context) >> 3, len(glyphs) >> 2)
    return b"".join((sizes, shares, context, glyphs, b"\0\0\0\0" if len(glyphs) & 4 else b""))


def parts_of(packed: bytes) -> tuple[bytes, bytes, bytes]:
    """What it was assembled from."""
    hypotheses, keys, length = _SIZES.unpack_from(packed)
    context = _SIZES.size + 8 * hypotheses
    glyphs = context + 8 * keys
    return (
        packed[glyphs : glyphs + 4 * length],
        packed[_SIZES.size : context],
        packed[context:glyphs],
    )


def pack(utterance: Request | Example, parameters: NbestParameters) -> bytes:
    context = pack_context(utterance.context)
    if not utterance.nbest:
        return assemble(to_glyphs(heard_texts(utterance)[0]), CERTAIN, context)
    nbest, texts = utterance.nbest, heard_texts(utterance)
    shares = hypothesis_shares(nbest[: len(texts)], parameters)
    glyphs = HYPOTHESIS_BREAK.join(map(to_glyphs, texts))
    return assemble(glyphs, struct.pack(f"={len(shares)}d", *shares), context)


@routine
def unpack(packed: bytes, start: int) -> tuple[Array, Array, Array, int]:
    """The glyphs, the shares, the context, and where the next utterance starts."""
    halves = np.frombuffer(packed, np.int32)
    shares = start + 2
    context = shares + halves[2 * start]
    glyphs = context + halves[2 * start + 1]
    length = halves[2 * start + 2]
    return (
        halves[2 * glyphs : 2 * glyphs + length],
        np.frombuffer(packed, np.float64)[shares:context],
        np.frombuffer(packed, np.int64)[context:glyphs],
        glyphs + (length + 1) // 2,
    )


@routine
def no_asides(words: Words) -> Words:
    return Words(words.tokens[:0], words.bounds, words.characters)


@routine
def arrange(words: Words) -> tuple[Words, Words]:
    """Normalised words without their noise, and the courtesy that was set aside."""
    noise = int64(flags.DROPPED | flags.ASIDE)
    core = select(words, noise, int64(0))
    if not any_flagged(words.tokens, flags.ASIDE):
        return core, no_asides(core)
    return core, select(words, noise, int64(flags.ASIDE))


@no_alloc
def wordings(words: Words, asides: Words) -> tuple[int, int]:
    """The key of the first hypothesis with its courtesy, and without."""
    tokens, size = words.tokens[: words.bounds[1]], asides.bounds[1] if len(asides.tokens) else 0
    whole, bare, at = NO_WORDS, NO_WORDS, 0
    for token in tokens:
        while at < size and asides.tokens[at]["start"] < token["start"]:
            whole, at = mix(whole, asides.tokens[at]["key"]), at + 1
        if token["kind"] != SOFT:
            whole, bare = mix(whole, token["key"]), mix(bare, token["key"])
    for token in asides.tokens[at:size]:
        whole = mix(whole, token["key"])
    return whole, bare
