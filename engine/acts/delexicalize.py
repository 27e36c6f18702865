"""Delexicalised features, which DAICLR calls abstraction (section 3.1): a vector for each value.

In a value's vector, that value alone is replaced by a placeholder, in every hypothesis that has
it. The paper replaces all values at once, which cannot tell `from A to B` from `from B to A`.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.acts import features
from sluice.engine.acts.features import FeatureParameters, SparseVector, VectorBuilder, put
from sluice.engine.features.gazetteer import is_nested
from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.parameters import Weight
from sluice.engine.numeric.tables import Array, Struct, record
from sluice.engine.text.tokenizer import hypothesis_tokens, wording_key

MOST_VALUES, MOST_MENTIONS = 64, 32  # of one value; both bound the work on an absurd utterance
_VALUE = record(
    key="i8",
    category="i8",
    first="i8",  # its first mention
    last="i8",
    mentions="i8",
    mass="f8",  # the weight of the hypotheses that have it
)


class ValueWeights(NamedTuple):
    """Of the features beside the n-grams. Those at two are fractions, which learn more slowly."""

    form: Weight = 1.0  # the words that say the value
    share: Weight = 1.0  # the recogniser's own probability of the hypotheses that have it
    best: Weight = 1.0  # the first hypothesis has it
    nested: Weight = 2.0  # it lies inside a longer value
    confidence: Weight = 1.0  # the probability of the first hypothesis
    bias: Weight = 1.0
    mass: Weight = 2.0
    mass_band: Weight = 1.0  # the mass, to a power of two
    value: Weight = 1.0  # which value it is
    rival: Weight = 2.0  # the mass of the strongest other value of its category
    context: Weight = 1.0  # the system's last act, and whether that named the same value


class Delexicalized(NamedTuple):
    values: Array  # the distinct values that are mentioned
    of_mention: Array  # each mention's place among them; -1 past `MOST_VALUES`
    vectors: list[SparseVector]  # of each value


@no_alloc
def _group(mentions: Array, weights: Array, values: Array, of_mention: Array) -> int:
    size = 0
    for at, mention in enumerate(mentions):
        place, hypothesis = 0, mention["hypothesis"]
        while place < size and values[place]["key"] != mention["value_key"]:
            place += 1
        of_mention[at] = place if place < len(values) else -1
        if place < len(values):
            value = values[place]
            if place == size:
                value["key"], value["category"] = mention["value_key"], mention["category"]
                value["first"], size = at, size + 1
            if at == value["first"] or mentions[value["last"]]["hypothesis"] != hypothesis:
                value["mass"] += weights[hypothesis]
            value["last"], value["mentions"] = at, value["mentions"] + 1
    return size


@inline
def _place_of(mention: Struct) -> tuple[int, int, int]:
    return mention["hypothesis"], mention["start"], mention["end"]


@routine
def delexicalize(
    utterance: Utterance, mentions: Array, ngrams: FeatureParameters, scale: ValueWeights
) -> Delexicalized:
    words, _, shares, context, _ = utterance
    weights = features.hypothesis_weights(shares, ngrams.flattening)
    values = np.zeros(min(len(mentions), MOST_VALUES), _VALUE)
    of_mention, vectors = np.empty(len(mentions), np.int64), []
    values = values[: _group(mentions, weights, values, of_mention)]
    per_mention = ngrams.longest_ngram * (ngrams.longest_ngram + 1) // 2 + 2 * ngrams.longest_skip
    sequence = np.empty(len(words.tokens) + 2, np.int64)
    for place, value in enumerate(values):
        room = (per_mention + 1) * min(value["mentions"], MOST_MENTIONS) + len(context)
        builder, previous, used = features.new_builder(room + len(scale)), (-1, -1, -1), 0
        for at in range(value["first"], value["last"] + 1):
            if of_mention[at] != place or _place_of(mentions[at]) == previous:
                continue
            previous, used = _place_of(mentions[at]), used + 1
            if used > MOST_MENTIONS:
                break
            hypothesis, start, end = previous
            weight, tokens = weights[hypothesis], hypothesis_tokens(words, hypothesis)
            size, focus = features.spoken(tokens, start, end, sequence)
            features.put_ngrams(builder, sequence[:size], focus, weight, ngrams)
            put(builder, mix(ns.FORM, wording_key(tokens[start:end])), weight * scale.form, 2)
            put(builder, ns.SHARE, shares[hypothesis] * scale.share, 1)
            if hypothesis == 0:
                put(builder, ns.BEST, scale.best, 1)
            if is_nested(mentions[at], mentions):
                put(builder, ns.NESTED, weight * scale.nested, 1)
        put(builder, ns.CONFIDENCE, shares[0] * scale.confidence, 1)
        _put_standing(builder, value, values, context, scale)
        vectors.append(features.built(builder))
    return Delexicalized(values, of_mention, vectors)


@no_alloc
def _put_standing(
    builder: VectorBuilder, value: Struct, values: Array, context: Array, scale: ValueWeights
) -> None:
    """How a value stands against its rivals in the list, and against the system's last act."""
    mass, rival = value["mass"], 0.0
    for other in values:
        if other["key"] != value["key"] and other["category"] == value["category"]:
            rival = max(rival, other["mass"])
    put(builder, ns.PRESENT, scale.bias, 1)
    put(builder, ns.MASS, np.sqrt(mass) * scale.mass, 1)
    put(builder, mix(ns.MASS, int(np.log2(mass))), scale.mass_band, 1)
    put(builder, mix(ns.VALUE, value["key"]), scale.value, 2)
    if rival > 0:
        put(builder, mix(ns.RIVAL, rival > mass), rival * scale.rival, 1)
    for at in range(0, len(context), 2):
        kind = ns.ECHOED if context[at + 1] == value["key"] else ns.ASKED
        put(builder, mix(kind, context[at]), np.sqrt(mass) * scale.context, 1)
        put(builder, mix(ns.PRESENT, context[at]), scale.context, 1)
