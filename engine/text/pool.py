"""Room for the spellings that normalisation gives to tokens."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.jit import inline, routine
from sluice.engine.numeric.tables import Array
from sluice.engine.text.tokenizer import Words

MOST_DIGITS = 16  # of a number that is spelt anew


class Pool(NamedTuple):
    """The characters that tokens point into, with room after `used[0]` for new spellings."""

    characters: Array
    used: Array


@routine
def new_pool(words: Words, spare: int) -> Pool:
    """With room for each token's digits, and `spare` characters more."""
    characters = np.empty(
        len(words.characters) + (2 * MOST_DIGITS + 1) * len(words.tokens) + spare, np.int32
    )
    for at, character in enumerate(words.characters):
        characters[at] = character
    return Pool(characters, np.full(1, len(words.characters)))


@inline
def append(pool: Pool, character: int) -> None:
    pool.characters[pool.used[0]] = character
    pool.used[0] += 1
