"""DAICLR's features (section 3.3): n-grams and skip bigrams, weighted over the N-best list."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.parameters import Count, Share, Size, Weight
from sluice.engine.numeric.tables import CELL, Array, Struct, claim, key_count, record, union
from sluice.engine.text.characters import LETTER, SOFT
from sluice.engine.text.flags import NEGATED
from sluice.engine.text.tokenizer import BLANK, Words, any_flagged, hypothesis_tokens

_CELL = union(CELL, record(key="<i8", place="<i4"))


class FeatureParameters(NamedTuple):
    """The defaults are for dialogue act items. Each weight scales one family of features."""

    word: Weight = 1.0
    bigram: Weight = 1.0
    longer: Weight = 0.5  # trigrams and longer, which are many and overlap
    skip: Weight = 0.5
    characters: Weight = 0.0  # character n-grams, and the shapes of tokens that are not words
    supplied: Weight = 1.0  # the category of a supplied value, alone and with each neighbour
    context: Weight = 1.0  # the system's last act
    crossed: Weight = 0.5  # that act with its value, and with each word
    whole: Weight = 1.0  # the whole hypothesis, and its length
    bias: Weight = 1.0
    silence: Weight = 6.0  # the one feature of silence must learn as fast as a sentence's many
    asides: Weight = 1.0  # the n-grams of the courtesy, which are outside the norm
    negation: Weight = 0.0  # that a word is negated at all
    negated: Share = 0.0  # of a negated word's weight, which goes to features of its own
    norm: Weight = 0.0  # the length that the vector is scaled to; zero leaves it as it is
    flattening: Share = 0.4  # the power of each hypothesis's share: recognisers are overconfident
    least_weight: Share = 0.01  # a fainter hypothesis changes no score enough to pay for itself
    longest_ngram: Size = 4  # as in the paper
    longest_skip: Count = 3  # as in the paper
    character_ngram: Size = 4  # long enough for a stem, and short enough to survive a typo
    long_sentence: Size = 10  # all longer hypotheses count as one length


class SparseVector(NamedTuple):
    keys: Array
    values: Array
    min_counts: Array  # the examples that must hold a feature before it gets weights


class VectorBuilder(NamedTuple):
    cells: Array  # each feature's place in the vector
    vector: SparseVector


@routine
def new_builder(room: int) -> VectorBuilder:
    size = 64
    while size < 2 * room:
        size *= 2
    vector = SparseVector(np.empty(size, np.int64), np.empty(size), np.empty(size, np.int8))
    return VectorBuilder(np.zeros(size + 1, _CELL), vector)


@inline
def put(builder: VectorBuilder, key: int, value: float, min_count: int) -> None:
    size, (keys, values, min_counts) = key_count(builder.cells), builder.vector
    cell = builder.cells[claim(builder.cells, key)]
    if key_count(builder.cells) == size:
        values[np.uint32(cell["place"])] += value
    else:
        cell["place"], keys[size], values[size], min_counts[size] = size, key, value, min_count


@routine
def built(builder: VectorBuilder) -> SparseVector:
    size, (keys, values, min_counts) = key_count(builder.cells), builder.vector
    return SparseVector(keys[:size], values[:size], min_counts[:size])


@routine
def hypothesis_weights(shares: Array, flattening: float) -> Array:
    weights, total = np.empty(len(shares)), 0.0
    for at in range(len(shares)):
        weights[at] = shares[at] ** flattening
        total += weights[at]
    for at in range(len(shares)):
        weights[at] /= total
    return weights


@no_alloc
def spoken(tokens: Array, start: int, end: int, sequence: Array) -> tuple[int, int]:
    """Write the spoken words between two edges, with a placeholder for tokens `start:end`.

    Returns their number and the place of the placeholder.
    """
    sequence[0] = ns.EDGE
    size, place = 1, 0
    for at in range(len(tokens)):
        if at == start:
            sequence[size], place = ns.PLACEHOLDER, size
            size += 1
        elif not start < at < end and tokens[at]["kind"] != SOFT:
            sequence[size] = tokens[at]["key"]
            size += 1
    sequence[size] = ns.EDGE
    return size + 1, place


@no_alloc
def put_ngrams(
    builder: VectorBuilder, sequence: Array, focus: int, weight: float, scale: FeatureParameters
) -> None:
    """N-grams and skip bigrams: those that hold the word at `focus`, or all if it is zero."""
    reach = max(scale.longest_skip + 1, scale.longest_ngram - 1)
    for start in range(max(0, focus - reach), focus + 1 if focus else len(sequence) - 1):
        key = mix(ns.NGRAM, sequence[start])
        if start > 0 and start >= focus:
            put(builder, key, weight * scale.word, 1)
        for end in range(start + 1, min(start + reach + 1, len(sequence))):
            order = end - start + 1
            if order <= scale.longest_ngram:
                key = mix(key, sequence[end])
                if end >= focus:
                    share = scale.bigram if order == 2 else scale.longer
                    put(builder, key, weight * share, order - 1)
            if 0 < order - 2 <= scale.longest_skip and focus in (0, start, end):
                put(builder, mix3(ns.SKIP, sequence[start], sequence[end]), weight * scale.skip, 2)


@no_alloc
def _put_spelling(
    builder: VectorBuilder, token: Struct, characters: Array, weight: float, order: int, kind: int
) -> None:
    first, last = token["first"], token["last"]
    if token["kind"] == LETTER:
        for start in range(first - 1, last + 2 - order):
            key = kind
            for at in range(start, start + order):
                key = mix(key, characters[at] if first <= at < last else BLANK)
            put(builder, key, weight, 1)
    elif token["kind"] != SOFT:
        put(builder, mix(ns.SHAPE, token["shape"]), weight, 1)


@no_alloc
def _put_words(
    builder: VectorBuilder,
    words: Words,
    tokens: Array,
    sequence: Array,
    weight: float,
    scale: FeatureParameters,
) -> None:
    """A negated word is partly another word, so that `not well` inherits little from `well`."""
    share = scale.negated * any_flagged(tokens, NEGATED)
    for is_negated in range(1 + (share > 0)):
        part = weight * (share if is_negated else 1 - share)
        for at, token in enumerate(tokens):
            kind = ns.CHARACTERS + 0  # as int64
            if is_negated and token["flags"] & NEGATED:
                kind, sequence[at + 1] = ns.NEGATED, mix(ns.NEGATED, token["key"])
            if scale.characters:
                its_part = part * scale.characters
                _put_spelling(
                    builder, token, words.characters, its_part, scale.character_ngram, kind
                )
        put_ngrams(builder, sequence, 0, part, scale)
    if share:
        put(builder, ns.NEGATION, weight * scale.negation, 1)


@no_alloc
def _put_sentence(
    builder: VectorBuilder, sequence: Array, context: Array, weight: float, scale: FeatureParameters
) -> None:
    last_act, whole = 0, ns.WHOLE
    for at in range(0, len(context), 2):
        last_act += context[at]
    for word in sequence[1:-1]:
        whole = mix(whole, word)
        if len(context) and scale.crossed:
            put(builder, mix3(ns.CROSSED, last_act, word), weight * scale.crossed, 2)
    if scale.whole:
        length = min(len(sequence), scale.long_sentence)
        put(builder, mix(ns.LENGTH, length), weight * scale.whole, 1)
        put(builder, whole, weight * scale.whole, 2)


@no_alloc
def _put_category(builder: VectorBuilder, tokens: Array, match: Struct, weight: float) -> None:
    before = tokens[match["start"] - 1]["key"] if match["start"] > 0 else ns.EDGE
    after = tokens[match["end"]]["key"] if match["end"] < len(tokens) else ns.EDGE
    key = mix(ns.SUPPLIED, match["category"])
    put(builder, key, weight, 1)
    put(builder, mix(before, key), weight, 2)
    put(builder, mix(key, after), weight, 2)


@no_alloc
def _put_context(builder: VectorBuilder, context: Array, scale: FeatureParameters) -> None:
    for at in range(0, len(context), 2):
        put(builder, mix(ns.CONTEXT, context[at]), scale.context, 1)
        if context[at + 1]:
            put(builder, mix3(ns.CONTEXT, context[at], context[at + 1]), scale.crossed, 2)


@no_alloc
def _normalize(values: Array, norm: float) -> None:
    squares = 0.0
    for value in values:
        squares += value * value
    if norm and squares:
        factor = norm / np.sqrt(squares)
        for at in range(len(values)):
            values[at] *= factor


@routine
def featurize(utterance: Utterance, matches: Array, scale: FeatureParameters) -> SparseVector:
    """The features of a whole utterance."""
    words, asides, shares, context, _ = utterance
    weights = hypothesis_weights(shares, scale.flattening)
    per_word = scale.longest_ngram + scale.longest_skip + 2
    length = len(words.tokens) + len(asides.tokens)
    room = per_word * (length + 2 * len(weights)) + (
        len(words.characters) if scale.characters else 0
    )
    room *= 1 + any_flagged(words.tokens, NEGATED)
    builder = new_builder(room + len(context) + 3 * len(matches) + 3)
    sequence, is_silent = np.empty(length + 2, np.int64), True
    for hypothesis, weight in enumerate(weights):
        if weight < scale.least_weight and not is_silent:
            continue
        tokens = hypothesis_tokens(words, hypothesis)
        size, _ = spoken(tokens, -1, -1, sequence)
        if size == 2:
            put(builder, ns.SILENCE, weight, 1)
            continue
        is_silent = False
        _put_sentence(builder, sequence[:size], context, weight, scale)
        _put_words(builder, words, tokens, sequence[:size], weight, scale)
    if is_silent:  # silence means only what silent examples taught
        builder.vector.values[0] = scale.silence
        return built(builder)
    for match in matches:
        if match["is_supplied"]:  # a form that this very example taught would give its label away
            tokens = hypothesis_tokens(words, match["hypothesis"])
            _put_category(builder, tokens, match, weights[match["hypothesis"]] * scale.supplied)
    _put_context(builder, context, scale)
    _normalize(builder.vector.values[: key_count(builder.cells)], scale.norm)
    for hypothesis in range(len(weights) if len(asides.tokens) else 0):
        size, _ = spoken(hypothesis_tokens(asides, hypothesis), -1, -1, sequence)
        if size > 2:
            put_ngrams(builder, sequence[:size], 0, weights[hypothesis] * scale.asides, scale)
    put(builder, ns.BIAS, scale.bias, 1)
    return built(builder)
