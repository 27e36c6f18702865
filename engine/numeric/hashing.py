"""Stable 64-bit keys. Words, n-grams and names are known to the tables by these alone."""

import hashlib
from functools import lru_cache

import numpy as np

from sluice.engine.numeric.jit import inline

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FINISHER = np.uint64(0xBF58476D1CE4E5B9)


def bytes_key(data: bytes) -> int:
    digest = hashlib.blake2b(data, digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) | 1


@lru_cache(maxsize=8192)
def name_key(name: str) -> int:
    return bytes_key(name.encode())


@inline
def mix(first: int, second: int) -> int:
    """The key of an ordered pair. It is odd, which leaves zero to mark an empty cell."""
    key = (np.uint64(first) ^ (np.uint64(first) >> np.uint64(29))) * _MULTIPLIER
    key = (key + np.uint64(second)) * _FINISHER
    return np.int64(key ^ (key >> np.uint64(32))) | 1  # type: ignore[return-value]


@inline
def mix3(first: int, second: int, third: int) -> int:
    return mix(mix(first, second), third)


@inline
def uniform(key: int) -> float:
    """A number in [0, 1) that looks random and depends on the key alone."""
    return ((mix(key, 1) >> 8) & 0xFFFFFFFFFFFF) / 2.0**48
