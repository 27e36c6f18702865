"""The one tokeniser. Every model sees a text as these tokens, each hashed once."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, kernel, no_alloc, routine
from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.numeric.tables import Array, Struct, record
from sluice.engine.text.characters import (
    ALONE,
    BREAK,
    CAPITAL,
    CODE_MASK,
    CONTINUES,
    CUT,
    DIGIT,
    INVISIBLE,
    KIND_SHIFT,
    LABELLED,
    LETTER,
    MARK,
    SOFT,
    SPACE,
    to_glyphs,
)
from sluice.engine.text.flags import BOUNDARY, IN_VALUE

TOKEN = record(
    key="i8",
    literal="i8",  # differs from `key` where a word was corrected, or is a number
    start="i4",  # start and end: code points of the text as sent
    end="i4",
    first="i4",  # first and last: positions in `Words.characters`, last exclusive
    last="i4",
    kind="i2",
    capitals="i2",
    shape="i4",  # what is left of a word that was never seen: case, kind, size
    flags="i8",
)
BLANK = 32

_MANY_DIGITS = 5  # longer numbers all have one shape
_DOT, _MINUS, _PLUS, _HASH = map(ord, ".-+#")


class Words(NamedTuple):
    """Hypothesis h of an utterance is `tokens[bounds[h]:bounds[h + 1]]`."""

    tokens: Array
    bounds: Array
    characters: Array  # folded, with one blank wherever the text had any


@routine
def hypothesis_tokens(words: Words, hypothesis: int) -> Array:
    return words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]


@inline
def token_count(words: Words, hypothesis: int) -> int:
    return int(words.bounds[hypothesis + 1] - words.bounds[hypothesis])


@inline
def any_flagged(tokens: Array, flags: int) -> bool:
    for token in tokens:
        if token["flags"] & flags:
            return True
    return False


@inline
def _kind_at(glyphs: Array, at: int) -> int:
    return (glyphs[at] >> KIND_SHIFT) & 7 if 0 <= at < len(glyphs) else BREAK


@no_alloc
def _role(glyphs: Array, at: int, inside: int) -> int:
    """A glyph's kind, given that signs and points belong to numbers, and pluses to `C++`."""
    kind, code = _kind_at(glyphs, at), glyphs[at] & CODE_MASK
    if kind != SOFT and kind != ALONE:
        return kind
    following = _kind_at(glyphs, at + 1)
    if following == DIGIT:
        if inside == DIGIT:
            return DIGIT if code == _DOT else ALONE  # 3-5 is not 3 5
        if inside == SPACE and (code == _MINUS or code == _PLUS or code == _DOT):
            return DIGIT
    elif inside == LETTER and following != LETTER and (code == _PLUS or code == _HASH):
        return LETTER
    return kind


@no_alloc
def word_key(characters: Array, first: int, last: int) -> int:
    key, marks = 0, 0
    for at in range(first, last):
        if 0x300 <= characters[at] <= 0x36F:  # accents on one letter come in either order
            marks += mix(key, characters[at])
        else:
            key = mix(key, characters[at])
    return mix(key, marks)


@no_alloc
def seal(token: Struct, characters: Array) -> None:
    """Work out a token's key and shape from its characters."""
    token["key"] = word_key(characters, token["first"] + 0, token["last"] + 0)  # as int64
    size, lead = token["last"] - token["first"], characters[token["first"]]
    if token["kind"] == DIGIT:
        variety = min(size, _MANY_DIGITS)
    elif token["kind"] == LETTER:
        variety = 0
    else:  # a rough script: ASCII, hiragana, katakana or Han
        variety = 0 if lead < 0x80 else 1 if lead < 0x30A0 else 2 if lead < 0x3100 else 3
    token["shape"] = min(token["capitals"], 2) | token["kind"] << 2 | variety << 5


@routine
def tokenize(glyphs: Array) -> Words:
    tokens = np.empty(len(glyphs), TOKEN)
    bounds = np.empty(len(glyphs) + 2, np.int64)
    characters = np.empty(len(glyphs), np.int32)
    bounds[0] = 0
    size, hypotheses, length, offset, inside, is_cut = 0, 0, 0, 0, SPACE, False
    for at in range(len(glyphs)):
        glyph = glyphs[at]
        kind = _role(glyphs, at, inside)
        offset += not glyph & CONTINUES
        is_cut |= (glyph & CUT) != 0
        attached = glyph & CONTINUES or kind == MARK or kind == INVISIBLE
        if attached and inside == SPACE:
            continue
        if not attached and (kind == SPACE or kind == BREAK):
            if inside != SPACE:
                characters[length] = BLANK
                length += 1
            inside = SPACE
            if kind == BREAK:
                hypotheses += 1
                bounds[hypotheses], offset = size, 0
            continue
        if not attached and (kind != inside or kind > DIGIT or (kind == LETTER and glyph & CUT)):
            token = tokens[size]
            token["start"], token["first"], token["kind"] = offset - 1, length, kind
            token["capitals"], token["flags"] = 0, BOUNDARY * is_cut
            size, inside, is_cut = size + 1, kind, False
        token = tokens[size - 1]
        if kind != INVISIBLE:
            characters[length] = glyph & CODE_MASK
            length += 1
        token["capitals"] += (glyph & CAPITAL) != 0
        token["flags"] |= IN_VALUE if glyph & LABELLED else 0
        token["end"], token["last"] = offset, length
    bounds[hypotheses + 1] = size
    for at in range(size):
        seal(tokens[at], characters)
        tokens[at]["literal"] = tokens[at]["key"]
    return Words(tokens[:size], bounds[: hypotheses + 2], characters[:length])


@kernel
def _tokenize(packed: bytes) -> Words:
    return tokenize(np.frombuffer(packed, np.int32))


def tokens_of(text: str) -> Words:
    return _tokenize(to_glyphs(text))


@no_alloc
def phrase_key(tokens: Array, start: int, end: int) -> int:
    """The key of exactly these tokens."""
    key = NO_WORDS
    for at in range(start, end):
        key = mix(key, tokens[at]["key"])
    return key


@inline
def spoken_keys(tokens: Array) -> tuple[int, int]:
    """The key of these tokens without soft punctuation, and that of them as they were written."""
    key = literal = NO_WORDS
    for token in tokens:
        if token["kind"] != SOFT:
            key, literal = mix(key, token["key"]), mix(literal, token["literal"])
    return key, literal


@no_alloc
def wording_key(tokens: Array) -> int:
    return spoken_keys(tokens)[0]


@kernel
def _wording_of(packed: bytes) -> int:
    return wording_key(tokenize(np.frombuffer(packed, np.int32)).tokens)


def wording_of(text: str) -> int:
    """Texts of one wording are one utterance, to the review queue."""
    return _wording_of(to_glyphs(text))
