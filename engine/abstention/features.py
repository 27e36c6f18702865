"""How like an intent's examples an utterance is, word by word. Abstention rests on this."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.utterance import unpack
from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import kernel, no_alloc
from sluice.engine.numeric.ops import dot
from sluice.engine.numeric.parameters import Positive, Weight
from sluice.engine.numeric.tables import Array, add, count
from sluice.engine.numeric.witten_bell import smoothed, tally
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import wording_key

KEYS_PER_TOKEN = 4  # that `count_words` may add


class ScopeFeatures(NamedTuple):
    """What tells an intent's speech from other topics. The defaults are the fitted weights."""

    logit: Weight = 0.68  # the intent's, from its regression
    pairs: Weight = 4.18  # the share of neighbouring words that some example has as a pair
    keyword: Weight = 0.22  # how much the most telling word says for this intent
    known_values: Weight = 1.67
    fillers: Weight = 0.09  # their log probability for each token


class AbstentionParameters(NamedTuple):
    weights: ScopeFeatures = ScopeFeatures()
    unknown_word: Positive = 1e-5  # the probability of a word that no example has
    most_known_values: Weight = 3.0  # more would let a list of names pass for any request
    usual_fillers: Weight = -4.0  # stands in for `fillers` where an intent has no slot labels


@kernel
def count_words(cells: Array, intent: int, packed: bytes, amount: int) -> None:
    """Count the first hypothesis under an intent's key."""
    words = unpack(packed, 0).words
    tokens, previous = words.tokens[: words.bounds[1]], ns.EDGE
    for token in tokens:
        if token["kind"] != SOFT:
            tally(cells, mix(ns.INTENT_WORDS, intent), token["key"], amount)
            tally(cells, ns.ANY_INTENT_WORDS, token["key"], amount)
            add(cells, mix3(ns.WORD_PAIRS, previous, token["key"]), amount)
            previous = token["key"]
    add(cells, mix3(ns.WORD_PAIRS, previous, ns.EDGE), amount)
    add(cells, mix3(ns.WORDINGS, intent, wording_key(tokens, 0, len(tokens))), amount)


@no_alloc
def scope_score(
    cells: Array,
    parameters: AbstentionParameters,
    intent: int,
    tokens: Array,
    logit: float,
    known_values: float,
    fillers: float,
) -> tuple[float, ScopeFeatures]:
    """Infinite for an example's own words, and minus infinity if no word or value is known."""
    history, previous = mix(ns.INTENT_WORDS, intent), ns.EDGE
    words, known_words, pairs, keyword = 0, 0, 0, 0.0
    for token in tokens:
        if token["kind"] == SOFT:
            continue
        word = token["key"]
        uses = count(cells, mix(history, word))
        if uses > 0:
            anywhere = smoothed(cells, ns.ANY_INTENT_WORDS, word, parameters.unknown_word)
            lift = np.log(smoothed(cells, history, word, anywhere) / anywhere)
            keyword = max(keyword, lift * np.log1p(uses))
        known_words += count(cells, mix(ns.ANY_INTENT_WORDS, word)) > 0
        pairs += count(cells, mix3(ns.WORD_PAIRS, previous, word)) > 0
        words, previous = words + 1, word
    pairs += count(cells, mix3(ns.WORD_PAIRS, previous, ns.EDGE)) > 0
    values = min(known_values, parameters.most_known_values)
    features = ScopeFeatures(logit, pairs / (words + 1), keyword, values, fillers)
    if count(cells, mix3(ns.WORDINGS, intent, wording_key(tokens, 0, len(tokens)))) > 0:
        return np.inf, features
    return dot(parameters.weights, features) if known_words or known_values else -np.inf, features
