"""Characters as the tokeniser reads them: folded, and classed by the part they play in a word.

A glyph is 32 bits: a folded code point, its kind and some flags. Characters are folded one at a
time to NFKD, which equates the same strings as NFKC and keeps offsets into the text as sent.
"""

import struct
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

CODE_MASK = (1 << 21) - 1
KIND_SHIFT = 21
CONTINUES = 1 << 24  # the same character of the text as the glyph before
CAPITAL = 1 << 25
CUT = 1 << 26  # a label starts or has just ended here
LABELLED = 1 << 27

# ALONE is a token by itself: a symbol, or a character of a script that has no spaces.
# SOFT is punctuation that recognisers and typists put in or leave out freely.
SPACE, LETTER, DIGIT, MARK, ALONE, SOFT, INVISIBLE, BREAK = range(8)

_KINDS = (
    (SPACE, regex.compile(r"[\s\p{Z}\p{Cc}\u200b]")),
    (INVISIBLE, regex.compile(r"[\p{Cf}\p{Variation_Selector}]")),
    (MARK, regex.compile(r"[\p{M}\p{Emoji_Modifier}\p{HST=V}\p{HST=T}]")),
    (SOFT, regex.compile(r"""[\p{Pd}\p{Pi}\p{Pf}.,;!?'"¿¡、。「」।؟،]""")),
    (DIGIT, regex.compile(r"\p{Nd}")),
    (ALONE, regex.compile(r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Yi}\p{LB=SA}]")),
    (LETTER, regex.compile(r"[\p{L}\p{N}]")),
)
_LOOKALIKES = str.maketrans("’‘“”−‐", "''\"\"--")
_MOST_CACHED = 1 << 16

HYPOTHESIS_BREAK = struct.pack("=i", BREAK << KIND_SHIFT)


def _kind(character: str) -> int:
    if character == "\N{MODIFIER LETTER APOSTROPHE}" or "\u0300" <= character <= "\u036f":
        return LETTER if character.isalpha() else MARK
    return next((kind for kind, pattern in _KINDS if pattern.match(character)), ALONE)


class _Glyphs(dict[str, bytes]):
    def __missing__(self, character: str) -> bytes:
        decomposed = unicodedata.normalize("NFKD", character)
        folded = unicodedata.normalize("NFKD", decomposed.casefold()).translate(_LOOKALIKES)
        first = CAPITAL if character.isupper() else 0
        glyphs = [
            ord(part) | _kind(part) << KIND_SHIFT | (CONTINUES if place else first)
            for place, part in enumerate(folded)
        ]
        if len(self) >= _MOST_CACHED:
            self.clear()
        self[character] = packed = struct.pack(f"={len(glyphs)}i", *glyphs)
        return packed


_glyphs_of = _Glyphs().__getitem__


def to_glyphs(text: str) -> bytes:
    return b"".join(map(_glyphs_of, text))


def to_labelled_glyphs(text: str, spans: Sequence[tuple[int, int]]) -> bytes:
    """With flags that keep these spans whole, and that cut a word in which one starts or ends."""
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(at for span in spans for at in span)})):
        glyphs = np.frombuffer(to_glyphs(text[start:end]), np.int32)
        glyphs = glyphs | LABELLED * any(first <= start < last for first, last in spans)
        glyphs[:1] |= CUT
        pieces.append(glyphs.tobytes())
    return b"".join(pieces)
