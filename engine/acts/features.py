"""DAICLR's features (section 3.3): n-grams and skip bigrams, weighted over the N-best list."""

from typing import NamedTuple

import numpy as np

from sluice.engine.compiled import inline, kernel, routine, step
from sluice.engine.hashing import mix, mix3
from sluice.engine.tables import Array, add, count
from sluice.engine.text import LETTER, SOFT
from sluice.engine.tokens import BLANK, Words

LONGEST_NGRAM = 4
LONGEST_SKIP = 3
CHARACTER_NGRAM = 4
FAINTEST = 0.01  # a hypothesis with less weight changes no score enough to pay for its features

EDGE = 2  # stands for a word before the first and after the last
_BIAS, _SILENCE, _NGRAM, _SKIP, _CHARACTERS, _CONTEXT, _ABSTRACT, _SHAPE = range(11, 19)


class Recipe(NamedTuple):
    """How much each family of features weighs."""

    bigram: float
    longer: float  # trigrams and 4-grams
    skip: float
    characters: float
    context: float
    abstract: float
    length: float  # the norm that the features are scaled to; zero leaves them as they are
    flattening: float  # the power of each hypothesis's share, as recognisers are overconfident


class Bag(NamedTuple):
    """A sparse vector under construction. The last of `index` counts its features."""

    keys: Array
    values: Array
    needs: Array  # the examples that must hold a feature before it gets weights
    index: Array


@routine
def new_bag(room: int) -> Bag:
    cells = 64
    while cells < 2 * room:
        cells *= 2
    index = np.zeros(cells + 1, np.int32)
    return Bag(np.empty(room, np.int64), np.empty(room), np.empty(room, np.int8), index)


@inline
def bag_size(bag: Bag) -> int:
    return np.int64(bag.index[len(bag.index) - 1])  # type: ignore[return-value]


@inline
def put(bag: Bag, key: int, value: float, need: int) -> None:
    mask = len(bag.index) - 2
    at = (key >> 1) & mask
    while bag.index[np.uint64(at)] != 0:
        held = np.uint64(bag.index[np.uint64(at)] - 1)
        if bag.keys[held] == key:
            bag.values[held] += value
            return
        at = (at + 1) & mask
    size = bag_size(bag)
    bag.keys[size], bag.values[size], bag.needs[size] = key, value, need
    bag.index[at] = bag.index[mask + 1] = size + 1


@routine
def flatten(shares: Array, power: float) -> Array:
    weights, total = np.empty(len(shares)), 0.0
    for at in range(len(shares)):
        weights[at] = shares[at] ** power
        total += weights[at]
    for at in range(len(shares)):
        weights[at] /= total
    return weights


@step
def spoken(tokens: Array, start: int, end: int, word: int, sequence: Array) -> tuple[int, int]:
    """Write the spoken words between two edges, with tokens start..end abstracted to `word`.

    Returns their number and the place of `word`.
    """
    sequence[0] = EDGE
    size, place = 1, 0
    for at in range(len(tokens)):
        if at == start:
            sequence[size], place = word, size
            size += 1
        elif not start < at < end and tokens[at]["kind"] != SOFT:
            sequence[size] = tokens[at]["key"]
            size += 1
    sequence[size] = EDGE
    return size + 1, place


@step
def put_ngrams(bag: Bag, sequence: Array, focus: int, weight: float, recipe: Recipe) -> None:
    """N-grams and skip bigrams: those that hold the word at `focus`, or all if it is zero."""
    reach = LONGEST_SKIP + 1
    for start in range(max(0, focus - reach), focus + 1 if focus else len(sequence) - 1):
        key = mix(_NGRAM, sequence[start])
        if start > 0 and start >= focus:
            put(bag, key, weight, 1)
        for end in range(start + 1, min(start + reach + 1, len(sequence))):
            order = end - start + 1
            if order <= LONGEST_NGRAM:
                key = mix(key, sequence[end])
                if end >= focus:
                    share = recipe.bigram if order == 2 else recipe.longer
                    put(bag, key, weight * share, order - 1)
            if order > 2 and (focus == 0 or focus == start or focus == end):  # noqa: SIM109
                put(bag, mix3(_SKIP, sequence[start], sequence[end]), weight * recipe.skip, 2)


@step
def _put_spelling(bag: Bag, token: Array, characters: Array, weight: float) -> None:
    first, last = token["first"], token["last"]
    if token["kind"] != LETTER:
        put(bag, mix(_SHAPE, token["shape"]), weight, 1)
        return
    for start in range(first - 1, last + 2 - CHARACTER_NGRAM):
        key = _CHARACTERS
        for at in range(start, start + CHARACTER_NGRAM):
            key = mix(key, characters[at] if first <= at < last else BLANK)
        put(bag, key, weight, 1)


@routine
def describe(words: Words, weights: Array, context: Array, matches: Array, recipe: Recipe) -> Bag:
    """The features of a whole utterance, raw and with each supplied value abstracted."""
    per_word = LONGEST_NGRAM + LONGEST_SKIP
    room = per_word * (len(words.tokens) + len(weights)) + len(context) + 3 * len(matches) + 2
    bag = new_bag(room + (len(words.characters) if recipe.characters else 0))
    sequence = np.empty(len(words.tokens) + 2, np.int64)
    heard = False
    for hypothesis in range(len(weights)):
        weight = weights[hypothesis]
        if weight < FAINTEST and heard:
            continue
        tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
        size, _ = spoken(tokens, -1, -1, 0, sequence)
        if size == 2:
            put(bag, _SILENCE, weight, 1)
            continue
        heard = True
        put_ngrams(bag, sequence[:size], 0, weight, recipe)
        for at in range(len(tokens) if recipe.characters else 0):
            if tokens[at]["kind"] != SOFT:
                _put_spelling(bag, tokens[at], words.characters, weight * recipe.characters)
    for match in matches:
        if match["supplied"]:
            _put_abstraction(bag, words, match, weights[match["hypothesis"]] * recipe.abstract)
    if heard:  # silence means only what silent examples taught
        for at in range(0, len(context), 2):
            put(bag, mix(_CONTEXT, context[at]), recipe.context, 1)
        if recipe.length:
            _scale(bag.values[: bag_size(bag)], recipe.length)
        put(bag, _BIAS, 1.0, 1)
    return bag


@step
def _put_abstraction(bag: Bag, words: Words, match: Array, weight: float) -> None:
    tokens = words.tokens[words.bounds[match["hypothesis"]] : words.bounds[match["hypothesis"] + 1]]
    before = tokens[match["start"] - 1]["key"] if match["start"] > 0 else EDGE
    after = tokens[match["end"]]["key"] if match["end"] < len(tokens) else EDGE
    key = mix(_ABSTRACT, match["category"])
    put(bag, key, weight, 1)
    put(bag, mix(before, key), weight, 2)
    put(bag, mix(key, after), weight, 2)


@step
def _scale(values: Array, length: float) -> None:
    squares = 0.0
    for value in values:
        squares += value * value
    factor = length / np.sqrt(squares)
    for at in range(len(values)):
        values[at] *= factor


@step
def prune(seen: Array, bag: Bag, start: int, end: int, keys: Array, values: Array) -> int:
    """Copy out the features that enough examples have held, and return their number."""
    size = 0
    for at in range(start, end):
        if bag.needs[at] == 1 or count(seen, bag.keys[at]) >= bag.needs[at]:
            keys[size], values[size] = bag.keys[at], bag.values[at]
            size += 1
    return size


@kernel
def count_features(seen: Array, keys: Array) -> None:
    for key in keys:
        add(seen, key, 1)
