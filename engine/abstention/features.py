"""How like an intent's examples an utterance is, word by word. Abstention rests on this."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.utterance import decode
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import kernel, step
from sluice.engine.numeric.tables import Array, add, count
from sluice.engine.numeric.witten_bell import smoothed, tally
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import EDGE, wording_key

KEYS_PER_TOKEN = 4
UNHEARD_WORD = 1e-5  # the probability of a word that no example has

_ANY, _WORDS, _PAIRS, _SAID, _MISHEARD = range(91, 96)


class Familiarity(NamedTuple):
    heard: int  # words that some example has
    pairs: float  # the share of neighbouring pairs that some example has
    keyword: float  # how much the most telling word says for this intent
    was_said: bool  # an example of this intent has these very words


@kernel
def count_words(cells: Array, intent: int, packed: bytes, amount: int) -> None:
    """Count the first hypothesis under an intent's key."""
    words = decode(packed, 0).words
    tokens, previous = words.tokens[: words.bounds[1]], EDGE
    for token in tokens:
        if token["kind"] != SOFT:
            tally(cells, mix(_WORDS, intent), token["key"], amount)
            tally(cells, _ANY, token["key"], amount)
            add(cells, mix3(_PAIRS, previous, token["key"]), amount)
            previous = token["key"]
    add(cells, mix3(_PAIRS, previous, EDGE), amount)
    add(cells, mix3(_SAID, intent, wording_key(tokens, 0, len(tokens))), amount)


@step
def familiarity(cells: Array, intent: int, tokens: Array) -> Familiarity:
    history, previous = mix(_WORDS, intent), EDGE
    words, heard, pairs, keyword = 0, 0, 0, 0.0
    for token in tokens:
        if token["kind"] == SOFT:
            continue
        word = token["key"]
        uses = count(cells, mix(history, word))
        if uses > 0:
            anywhere = smoothed(cells, _ANY, word, UNHEARD_WORD)
            lift = np.log(smoothed(cells, history, word, anywhere) / anywhere)
            keyword = max(keyword, lift * np.log1p(uses))
        heard += count(cells, mix(_ANY, word)) > 0
        pairs += count(cells, mix3(_PAIRS, previous, word)) > 0
        words, previous = words + 1, word
    pairs += count(cells, mix3(_PAIRS, previous, EDGE)) > 0
    was_said = count(cells, mix3(_SAID, intent, wording_key(tokens, 0, len(tokens)))) > 0
    return Familiarity(heard, pairs / (words + 1), keyword, was_said)


@kernel
def count_slips(cells: Array, heard: bytes, said: bytes, amount: int) -> None:
    """Count the words that the recogniser offered and the speaker did not say."""
    spoken = decode(said, 0).words.tokens
    for token in decode(heard, 0).words.tokens:
        is_slip = True
        for other in spoken:
            is_slip &= other["key"] != token["key"]
        if is_slip:
            add(cells, mix(_MISHEARD, token["key"]), amount)


@step
def are_slips(cells: Array, tokens: Array) -> bool:
    """Whether the recogniser is known to make up every one of these words."""
    for token in tokens:
        if count(cells, mix(_MISHEARD, token["key"])) == 0:
            return False
    return True
