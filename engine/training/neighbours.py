"""Finding the held examples whose words are most like an example's."""

import numpy as np

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, kernel
from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.numeric.tables import Array

_WORDS = 4  # of 64 bits, in a signature: one bit is set for each word and each pair of words
_MOST_SCANNED = 200_000  # of the latest examples, which takes about a millisecond


@inline
def _bits_in(word: int) -> int:
    word = word - (word >> 1 & 0x5555555555555555)
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56 & 0x7F


@kernel
def _sign(words: bytes, signature: Array) -> None:
    previous = EDGE
    for word in np.frombuffer(words, np.int64):
        for key in (word, mix(previous, word)):
            signature[(key >> 7) % _WORDS] |= 1 << (key >> 1 & 63)
        previous = word


@kernel
def _nearest(signatures: Array, query: Array, count: int) -> Array:
    """By Jaccard's index, the nearest first. Of those with one signature, only the latest."""
    found, scores, size = np.empty(count + 1, np.int64), np.zeros(count + 1), 0
    for number in range(len(signatures) - 1, max(-1, len(signatures) - _MOST_SCANNED), -1):
        both = either = 0
        for at in range(_WORDS):
            both += _bits_in(signatures[number, at] & query[at])
            either += _bits_in(signatures[number, at] | query[at])
        if both <= scores[count - 1] * either:
            continue
        is_new = True
        for other in found[:size]:
            differences = 0
            for at in range(_WORDS):
                differences |= signatures[other, at] ^ signatures[number, at]
            is_new &= differences != 0
        if is_new:
            place, size = size, min(size + 1, count)
            while place and scores[place - 1] < both / either:
                found[place], scores[place] = found[place - 1], scores[place - 1]
                place -= 1
            found[place], scores[place] = number, both / either
    return found[:size]


class Neighbours:
    """A signature for each number of the replay buffer; zero where there is no example to find."""

    def __init__(self, stored: bytes = b"") -> None:
        self._signatures = np.frombuffer(stored, np.int64).reshape(-1, _WORDS).copy()
        self._size = len(self._signatures)

    def __len__(self) -> int:
        return self._size

    def add(self, words: bytes) -> None:
        if self._size == len(self._signatures):
            more = np.zeros((self._size + 64, _WORDS), np.int64)
            self._signatures = np.concatenate([self._signatures, more])
        _sign(words, self._signatures[self._size])
        self._size += 1

    def remove(self, number: int) -> None:
        self._signatures[number] = 0

    def nearest(self, words: bytes, count: int) -> list[int]:
        _sign(words, query := np.zeros(_WORDS, np.int64))
        numbers: list[int] = _nearest(self._signatures[: self._size], query, count).tolist()
        return numbers

    def dump(self) -> bytes:
        return self._signatures[: self._size].tobytes()
