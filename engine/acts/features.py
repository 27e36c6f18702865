"""DAICLR's features (section 3.3): n-grams and skip bigrams, weighted over the N-best list."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, kernel, routine, step
from sluice.engine.numeric.tables import Array, Struct, add, count
from sluice.engine.text.characters import LETTER, SOFT
from sluice.engine.text.tokenizer import BLANK, EDGE, Words, hypothesis_tokens

LONGEST_NGRAM = 4
LONGEST_SKIP = 3
CHARACTER_NGRAM = 4
LONG_SENTENCE = 10
FLATTENING = 0.4  # the power of each hypothesis's share, as recognisers are overconfident
SILENCE_WEIGHT = 6.0  # the one feature of silence must learn as fast as a sentence's many
FAINTEST = 0.01  # a hypothesis with less weight changes no score enough to pay for its features

_BIAS, _SILENCE, _NGRAM, _SKIP, _CHARACTERS, _CONTEXT, _ABSTRACT, _SHAPE = range(11, 19)
_CROSSED, _WHOLE, _LENGTH = range(31, 34)


class Recipe(NamedTuple):
    """How much each family of features weighs, where a word weighs one."""

    bigram: float
    longer: float  # trigrams and 4-grams
    skip: float
    characters: float  # character 4-grams
    crossed: float  # each word with the system's last act
    whole: float  # the whole hypothesis, and its length
    norm: float  # that the features are scaled to; zero leaves them as they are


class Bag(NamedTuple):
    """A sparse vector under construction. The last of `places` counts its features."""

    keys: Array
    values: Array
    needs: Array  # the examples that must hold a feature before it gets weights
    places: Array


@routine
def new_bag(room: int) -> Bag:
    cells = 64
    while cells < 2 * room:
        cells *= 2
    places = np.zeros(cells + 1, np.int32)
    return Bag(np.empty(room, np.int64), np.empty(room), np.empty(room, np.int8), places)


@inline
def bag_size(bag: Bag) -> int:
    return np.int64(bag.places[len(bag.places) - 1])  # type: ignore[return-value]


@inline
def put(bag: Bag, key: int, value: float, need: int) -> None:
    mask = len(bag.places) - 2
    at = (key >> 1) & mask
    while bag.places[np.uint64(at)] != 0:
        held = np.uint64(bag.places[np.uint64(at)] - 1)
        if bag.keys[held] == key:
            bag.values[held] += value
            return
        at = (at + 1) & mask
    size = bag_size(bag)
    bag.keys[size], bag.values[size], bag.needs[size] = key, value, need
    bag.places[at] = bag.places[mask + 1] = size + 1


@routine
def flatten(shares: Array) -> Array:
    weights, total = np.empty(len(shares)), 0.0
    for at in range(len(shares)):
        weights[at] = shares[at] ** FLATTENING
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
            if order > 2 and (focus == 0 or focus == start or focus == end):
                put(bag, mix3(_SKIP, sequence[start], sequence[end]), weight * recipe.skip, 2)


@step
def _put_spelling(bag: Bag, token: Struct, characters: Array, weight: float) -> None:
    first, last = token["first"], token["last"]
    if token["kind"] != LETTER:
        put(bag, mix(_SHAPE, token["shape"]), weight, 1)
        return
    for start in range(first - 1, last + 2 - CHARACTER_NGRAM):
        key = _CHARACTERS
        for at in range(start, start + CHARACTER_NGRAM):
            key = mix(key, characters[at] if first <= at < last else BLANK)
        put(bag, key, weight, 1)


@step
def _put_sentence(bag: Bag, sequence: Array, context: Array, weight: float, recipe: Recipe) -> None:
    last_act, whole = 0, _WHOLE
    for at in range(0, len(context), 2):
        last_act += context[at]
    for word in sequence[1:-1]:
        whole = mix(whole, word)
        if len(context) and recipe.crossed:
            put(bag, mix3(_CROSSED, last_act, word), weight * recipe.crossed, 2)
    if recipe.whole:
        put(bag, mix(_LENGTH, min(len(sequence), LONG_SENTENCE)), weight * recipe.whole, 1)
        put(bag, whole, weight * recipe.whole, 2)


@step
def _put_abstraction(bag: Bag, tokens: Array, match: Struct, weight: float) -> None:
    before = tokens[match["start"] - 1]["key"] if match["start"] > 0 else EDGE
    after = tokens[match["end"]]["key"] if match["end"] < len(tokens) else EDGE
    key = mix(_ABSTRACT, match["category"])
    put(bag, key, weight, 1)
    put(bag, mix(before, key), weight, 2)
    put(bag, mix(key, after), weight, 2)


@routine
def describe(words: Words, weights: Array, context: Array, matches: Array, recipe: Recipe) -> Bag:
    """The features of a whole utterance, raw and with each supplied value abstracted."""
    per_word = LONGEST_NGRAM + LONGEST_SKIP + 2
    room = per_word * (len(words.tokens) + len(weights)) + len(context) + 3 * len(matches) + 2
    bag = new_bag(room + (len(words.characters) if recipe.characters else 0))
    sequence = np.empty(len(words.tokens) + 2, np.int64)
    heard = False
    for hypothesis in range(len(weights)):
        weight, tokens = weights[hypothesis], hypothesis_tokens(words, hypothesis)
        if weight < FAINTEST and heard:
            continue
        size, _ = spoken(tokens, -1, -1, 0, sequence)
        if size == 2:
            put(bag, _SILENCE, weight, 1)
            continue
        heard = True
        put_ngrams(bag, sequence[:size], 0, weight, recipe)
        _put_sentence(bag, sequence[:size], context, weight, recipe)
        for at in range(len(tokens) if recipe.characters else 0):
            if tokens[at]["kind"] != SOFT:
                _put_spelling(bag, tokens[at], words.characters, weight * recipe.characters)
    for match in matches:
        if match["supplied"]:  # a form that this very example taught would give its label away
            hypothesis = match["hypothesis"]
            _put_abstraction(bag, hypothesis_tokens(words, hypothesis), match, weights[hypothesis])
    if not heard:  # silence means only what silent examples taught
        bag.values[0] = SILENCE_WEIGHT
        return bag
    for at in range(0, len(context), 2):
        put(bag, mix(_CONTEXT, context[at]), 1.0, 1)
        if context[at + 1]:
            put(bag, mix3(_CONTEXT, context[at], context[at + 1]), recipe.crossed, 2)
    if recipe.norm:
        _scale(bag.values[: bag_size(bag)], recipe.norm)
    put(bag, _BIAS, 1.0, 1)
    return bag


@step
def _scale(values: Array, norm: float) -> None:
    squares = 0.0
    for value in values:
        squares += value * value
    factor = norm / np.sqrt(squares)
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
