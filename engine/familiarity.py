"""How like an intent's examples an utterance is, word by word: the evidence for abstaining."""

import numpy as np

from sluice.engine.compiled import kernel, step
from sluice.engine.hashing import mix, mix3
from sluice.engine.slots.smoothing import smoothed, tally
from sluice.engine.speech import decode
from sluice.engine.tables import Array, add, count, find
from sluice.engine.text import SOFT
from sluice.engine.tokens import wording_key

KEYS_PER_TOKEN = 6
(
    BIAS,
    LOGIT,
    STRANGE,
    UNHEARD,
    PAIRS,
    EXPECTED,
    STRANGE_FILLERS,
    EXAMPLES,
    INTENTS,
    SHORT,
    SKELETON,
    IN_SPANS,
    LIFT,
    SAID,
    SIGNS,
) = range(15)

_EDGE = 2
_ANY, _WORDS, _PAIRS, _SAID, _MISHEARD = range(91, 96)


@kernel
def count_words(cells: Array, intent: int, packed: bytes, amount: int) -> None:
    """Count the first hypothesis under an intent's key."""
    words = decode(packed, np.int64(0)).words
    tokens, previous = words.tokens[: words.bounds[1]], _EDGE
    for token in tokens:
        if token["kind"] != SOFT:
            tally(cells, mix(_WORDS, intent), token["key"], amount)
            tally(cells, _ANY, token["key"], amount)
            add(cells, mix3(mix(_PAIRS, intent), previous, token["key"]), amount)
            previous = token["key"]
    add(cells, mix3(mix(_PAIRS, intent), previous, _EDGE), amount)
    add(cells, mix3(_SAID, intent, wording_key(tokens, 0, len(tokens))), amount)


@kernel
def count_slips(cells: Array, heard: bytes, said: bytes, amount: int) -> None:
    """Count the words that the recogniser offered and the speaker did not say."""
    spoken = decode(said, np.int64(0)).words.tokens
    for token in decode(heard, np.int64(0)).words.tokens:
        is_slip = True
        for other in spoken:
            is_slip &= other["key"] != token["key"]
        if is_slip:
            add(cells, mix(_MISHEARD, token["key"]), amount)


@step
def are_slips(cells: Array, tokens: Array) -> bool:
    for token in tokens:  # noqa: SIM110
        if count(cells, mix(_MISHEARD, token["key"])) == 0:
            return False
    return True


@step
def read_signs(cells: Array, intent: int, tokens: Array, labels: Array, signs: Array) -> int:
    """Fill in the signs that words give. Returns the number of words."""
    history, previous = mix(_WORDS, intent), _EDGE
    words, strange, unheard, pairs, strange_fillers, in_spans, lift = 0, 0, 0, 0, 0, 0, 0.0
    for at in range(len(tokens)):
        word = tokens[at]["key"]
        if tokens[at]["kind"] == SOFT:
            continue
        is_strange = count(cells, mix(history, word)) == 0
        anywhere = smoothed(cells, _ANY, word, 1e-5)
        lift += np.log(smoothed(cells, history, word, anywhere) / anywhere)
        words += 1
        strange += is_strange
        unheard += count(cells, mix(_ANY, word)) == 0
        pairs += count(cells, mix3(mix(_PAIRS, intent), previous, word)) > 0
        strange_fillers += is_strange and labels[at] == 0
        in_spans += labels[at] != 0
        previous = word
    pairs += count(cells, mix3(mix(_PAIRS, intent), previous, _EDGE)) > 0
    own, share = cells[find(cells, history)], 1.0 / max(words, 1)
    signs[BIAS], signs[SHORT], signs[LIFT] = 1.0, share, lift
    signs[STRANGE], signs[UNHEARD], signs[PAIRS] = (
        strange * share,
        unheard * share,
        pairs / (words + 1),
    )
    signs[STRANGE_FILLERS], signs[IN_SPANS] = strange_fillers * share, in_spans * share
    signs[EXPECTED] = np.log((own["second"] + 1) / (own["first"] + 1))
    signs[SAID] = np.log1p(count(cells, mix3(_SAID, intent, wording_key(tokens, 0, len(tokens)))))
    return words
