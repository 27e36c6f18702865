"""An example's words as learning keeps them: normalised once, and then stored token by token.

An encoded utterance is packed like any other, with these codes in place of the glyphs. A token is
a negative head that holds its flags and kind, a number's literal key, and then its characters.
"""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import Gazetteer, GazetteerTables, Mention, find_matches
from sluice.engine.features.utterance import (
    CERTAIN,
    Utterance,
    arrange,
    assemble,
    parts_of,
    unpack,
    wordings,
)
from sluice.engine.numeric.jit import kernel, routine
from sluice.engine.numeric.tables import Array
from sluice.engine.text import flags
from sluice.engine.text.characters import BREAK, DIGIT, HYPOTHESIS_BREAK, to_glyphs
from sluice.engine.text.surface import flag_noise, normalize
from sluice.engine.text.tokenizer import TOKEN, Words, any_flagged, seal

_SHORT = 2  # tokens, beside which courtesy may matter: `no thanks` is not `no`
_KIND_BITS = 3
_KIND = (1 << _KIND_BITS) - 1
_KEPT = ~(flags.IN_VALUE | flags.BOUNDARY)  # no model may see where the labels were


class EncodedText(NamedTuple):
    """Some hypotheses, as the models see them."""

    codes: bytes
    tokens: Array  # without their noise, and with offsets into the text
    matches: list[Mention]
    wording: int  # with its courtesy
    vote: int  # the wording that it votes under


class Sizes(NamedTuple):
    most_tokens: int  # with one more for each hypothesis's end
    characters: int
    context_items: int


def read_glyphs(gazetteer: Gazetteer, glyphs: bytes) -> EncodedText:
    codes, tokens, matches, (whole, bare) = _read(gazetteer.tables, glyphs)
    vote = whole if len(tokens) <= _SHORT else bare
    return EncodedText(
        codes.tobytes(), tokens, list(starmap(Mention, matches.tolist())), whole, vote
    )


def read_texts(gazetteer: Gazetteer, *texts: str) -> EncodedText:
    return read_glyphs(gazetteer, HYPOTHESIS_BREAK.join(map(to_glyphs, texts)))


def sizes_of(encoded: bytes) -> Sizes:
    codes, shares, context = parts_of(encoded)
    return Sizes(len(codes) // 8 + len(shares) // 8, len(codes) // 4, len(context) // 16)


def join(first: bytes, second: bytes) -> bytes | None:
    """Two texts said one after the other, in the first one's context. None for N-best lists."""
    (codes, shares, context), (more, its_shares, _) = parts_of(first), parts_of(second)
    is_text = shares == its_shares == CERTAIN
    return assemble(codes + more, CERTAIN, context) if codes and more and is_text else None


def split_tokens(encoded: bytes) -> list[bytes]:
    """The codes of each token of a text, without its courtesy."""
    codes = np.frombuffer(parts_of(encoded)[0], np.int32)
    tokens = np.split(codes, np.flatnonzero(codes < 0))[1:]
    return [token.tobytes() for token in tokens if not ~token[0] >> _KIND_BITS & flags.ASIDE]


def spelt_out(encoded: bytes) -> tuple[str, list[tuple[int, int]]]:
    """A text that reads as these tokens, without the courtesy, and the offsets of each."""
    text, offsets = "", []
    for token in split_tokens(encoded):
        head = ~int(np.frombuffer(token, np.int32, 1)[0])
        word = token[8 if head & _KIND == DIGIT else 4 :].decode("utf-32-le")
        text += "" if head >> _KIND_BITS & flags.GLUED else " "
        offsets.append((len(text), len(text) + len(word)))
        text += word
    return text, offsets


def affirmed(encoded: bytes) -> bytes | None:
    """The text without its negation, if it has one."""
    codes = _affirm(encoded)
    return assemble(codes.tobytes(), *parts_of(encoded)[1:]) if len(codes) else None


def with_tokens(encoded: bytes, tokens: Sequence[bytes]) -> bytes:
    """Another text in the same context."""
    return assemble(b"".join(tokens), *parts_of(encoded)[1:])


@kernel
def _read(gazetteer: GazetteerTables, glyphs: bytes) -> tuple[Array, Array, Array, tuple[int, int]]:
    words = normalize(gazetteer.lexicon, np.frombuffer(glyphs, np.int32))
    flag_noise(words)
    core, asides = arrange(words)
    return _encode(words), core.tokens, find_matches(gazetteer, core), wordings(core, asides)


@kernel
def _affirm(encoded: bytes) -> Array:
    words = decode(encoded, 0).words
    if not any_flagged(words.tokens, flags.NEGATED):
        return np.empty(0, np.int32)
    for token in words.tokens:
        token["flags"] &= ~flags.NEGATED
        token["flags"] |= flags.DROPPED if token["flags"] & flags.NEGATOR else 0
    return _encode(words)


@routine
def _encode(words: Words) -> Array:
    room, size = len(words.bounds), 0
    for token in words.tokens:
        room += 2 + token["last"] - token["first"]
    codes = np.empty(room, np.int32)
    for hypothesis in range(len(words.bounds) - 1):
        codes[size] = ~BREAK
        size += hypothesis > 0
        for token in words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]:
            if token["flags"] & flags.DROPPED:
                continue
            codes[size] = ~((token["flags"] & _KEPT) << _KIND_BITS | token["kind"])
            codes[size + 1] = token["literal"]
            size += 1 + (token["kind"] == DIGIT)
            for at in range(token["first"], token["last"]):
                codes[size] = words.characters[at]
                size += 1
    return codes[:size]


@routine
def decode(encoded: bytes, start: int) -> Utterance:
    codes, shares, context, end = unpack(encoded, start)
    tokens, bounds = np.empty(len(codes) // 2, TOKEN), np.zeros(len(shares) + 1, np.int64)
    characters, size, hypothesis, at = codes.copy(), 0, 0, 0
    while at < len(codes):
        head, at = ~codes[at], at + 1
        if head == BREAK:
            hypothesis += 1
        else:
            token, size = tokens[size], size + 1
            token["kind"], token["flags"] = head & _KIND, head >> _KIND_BITS
            token["first"] = at = at + (token["kind"] == DIGIT)
            while at < len(codes) and codes[at] >= 0:
                at += 1
            token["last"], token["start"], token["end"], token["capitals"] = at, size, size, 0
            seal(token, characters)
            token["literal"] = codes[token["first"] - 1] if token["kind"] == DIGIT else token["key"]
        bounds[hypothesis + 1] = size
    words, asides = arrange(Words(tokens[:size], bounds, characters))
    return Utterance(words, asides, shares, context, end)
