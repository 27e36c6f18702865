"""The hierarchical Dirichlet process slot model (HDPSM, sections 3 and 4).

One instance models the content slots and one the three fillers. An observation is a list of
phrases, each in a restaurant (a slot); a restaurant with no phrase in it has the empty one.

Departures from the paper: the base distribution uses the ordinary Dirichlet-smoothed estimates;
a second phrase in one restaurant is a further draw from it; the empty phrase has one table, so
its count follows from the others and a slot that appears late needs no earlier bookkeeping.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3, uniform
from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.namespaces import CUSTOMERS, PHRASE_CHARACTER, PHRASE_LENGTH
from sluice.engine.numeric.ops import TINY
from sluice.engine.numeric.parameters import Positive, Size
from sluice.engine.numeric.tables import Array, Struct, add, claim, count, find, record
from sluice.engine.text.characters import KIND_SHIFT
from sluice.engine.text.tokenizer import BLANK, phrase_key

# `first` and `last` index characters, and `start` tokens. The caller fills `log_p` by `log_phrase`.
PHRASE = record(restaurant="i8", key="i8", first="i4", last="i4", start="i8", log_p="f8")
MODEL_CELL = record(key="<i8", count="<i4", atoms="<i4")  # observations, and the tables of G1
RESTAURANT_CELL = record(key="<i8", count="<i4", repeats="<i4")  # phrases, and second ones
KEYS_PER_PHRASE, KEYS_PER_CHARACTER = 4, 2  # that `observe` may add


class HdpsmParameters(NamedTuple):
    """The paper gives no settings. These reproduce its Table 2."""

    concentration: Positive = 1.0
    longest: Size = 80  # characters; all longer phrases count as one length
    length_prior: Positive = 0.1
    character_prior: Positive = 0.05
    alphabet: Positive = 32.0  # a fixed size, since a stream's alphabet is never complete


class Hdpsm(NamedTuple):
    cells: Array
    key: int
    all_empty: float  # the sum of `log_empty` over its restaurants
    parameters: HdpsmParameters


@inline
def set_phrase(phrase: Struct, restaurant: int, tokens: Array, start: int, end: int) -> None:
    phrase["restaurant"], phrase["key"] = restaurant, phrase_key(tokens, start, end)
    phrase["first"], phrase["last"] = tokens[start]["first"], tokens[end - 1]["last"]
    phrase["start"] = start


@inline
def _empties(model: Hdpsm, restaurant: int) -> tuple[float, float]:
    """How often a restaurant gave the empty phrase, and how many phrases it has given in all."""
    cells = model.cells
    atoms, own = cells[find(cells, model.key)]["atoms"], cells[find(cells, restaurant)]
    empty = max(0.0, np.float64(atoms) - own["count"] + own["repeats"])
    return empty, empty + own["count"]


@inline
def _length_probability(model: Hdpsm, restaurant: int, length: int, empty: float) -> float:
    key, empty_tables = mix(restaurant, PHRASE_LENGTH), min(empty, 1.0)
    prior, longest = model.parameters.length_prior, model.parameters.longest
    tables = count(model.cells, mix(key, min(length, longest))) if length else empty_tables
    total = count(model.cells, key) + empty_tables
    return (tables + prior) / (total + prior * (longest + 1))


@inline
def _history(restaurant: int, characters: Array, first: int, at: int) -> int:
    older = np.int64(characters[at - 2]) if at - 2 >= first else BLANK
    newer = np.int64(characters[at - 1]) if at - 1 >= first else BLANK
    return mix(restaurant + PHRASE_CHARACTER, int(older << KIND_SHIFT | newer))


@no_alloc
def log_base(model: Hdpsm, phrase: Struct, characters: Array) -> float:
    """Equation 1: a length, then characters from a trigram model."""
    restaurant, first, last = phrase["restaurant"], phrase["first"], phrase["last"]
    empty, prior = _empties(model, restaurant)[0], model.parameters.character_prior
    p, log_p = _length_probability(model, restaurant, last - first, empty), 0.0
    for at in range(first, last):
        history = _history(restaurant, characters, first, at)
        total = count(model.cells, history)
        seen = count(model.cells, mix(history, characters[at])) if total else 0
        p *= (seen + prior) / (total + prior * model.parameters.alphabet)
        if p < TINY:
            p, log_p = 1.0, log_p + np.log(p)
    return float(log_p + np.log(p))


@inline
def _log_crp(model: Hdpsm, customers: float, log_base: float, total: float) -> float:
    """The predictive probability of a Dirichlet process."""
    alpha = model.parameters.concentration
    if customers == 0:
        return float(log_base + np.log(alpha / (total + alpha)))
    return float(np.log((customers + alpha * np.exp(log_base)) / (total + alpha)))


@inline
def _customers_key(phrase: Struct) -> int:
    return mix3(phrase["restaurant"], CUSTOMERS, phrase["key"])


@no_alloc
def log_phrase(model: Hdpsm, phrase: Struct, characters: Array) -> float:
    """The second line of equation 2: one phrase in its restaurant."""
    base, (_, draws) = log_base(model, phrase, characters), _empties(model, phrase["restaurant"])
    return _log_crp(model, count(model.cells, _customers_key(phrase)), base, draws)


@no_alloc
def log_empty(model: Hdpsm, restaurant: int) -> float:
    empty, draws = _empties(model, restaurant)
    return _log_crp(model, empty, np.log(_length_probability(model, restaurant, 0, empty)), draws)


@no_alloc
def _is_repeat(phrases: Array, at: int) -> bool:
    for earlier in range(at - 1, -1, -1):
        if phrases[earlier]["restaurant"] == phrases[at]["restaurant"]:
            return True
    return False


@no_alloc
def _independent(model: Hdpsm, phrases: Array) -> tuple[int, float]:
    """An observation's key, and its log probability under G2, where slots are independent."""
    key, log_p = 0, model.all_empty
    for at in range(len(phrases)):
        key += _customers_key(phrases[at])
        log_p += phrases[at]["log_p"]
        if not _is_repeat(phrases, at):
            log_p -= log_empty(model, phrases[at]["restaurant"])
    return mix3(model.key, CUSTOMERS, key), log_p


@no_alloc
def log_observation(model: Hdpsm, phrases: Array) -> float:
    """Equation 2."""
    key, base = _independent(model, phrases)
    return _log_crp(model, count(model.cells, key), base, count(model.cells, model.key))


@inline
def _changes_tables(model: Hdpsm, key: int, log_base: float, seed: int, amount: int) -> bool:
    """Whether a customer who comes opens a table, or one who leaves closes the last."""
    customers, fresh = count(model.cells, key), model.parameters.concentration * np.exp(log_base)
    if amount < 0:
        return customers == 1
    return customers == 0 or uniform(seed) * (customers + fresh) < fresh


@inline
def _adjust(cells: Array, key: int, amount: int) -> None:
    """Phrases of one key may be spaced differently, so one may take back more than it added."""
    add(cells, key, max(amount, -count(cells, key)))


@no_alloc
def _count_draw(model: Hdpsm, phrase: Struct, characters: Array, amount: int) -> None:
    """A phrase at a new table is also a draw from the base distribution."""
    cells, restaurant = model.cells, phrase["restaurant"]
    first, last = phrase["first"], phrase["last"]
    length = min(last - first, model.parameters.longest)
    _adjust(cells, mix(restaurant, PHRASE_LENGTH), amount)
    _adjust(cells, mix3(restaurant, PHRASE_LENGTH, length), amount)
    for at in range(first, last):
        history = _history(restaurant, characters, first, at)
        _adjust(cells, history, amount)
        _adjust(cells, mix(history, characters[at]), amount)


@no_alloc
def observe(model: Hdpsm, phrases: Array, characters: Array, seed: int, amount: int) -> None:
    """One step of Algorithm 1. Tables that serve the same phrase need only their total.

    With an amount of -1 the observation leaves again, and a table closes with its last customer.
    """
    for phrase in phrases:
        phrase["log_p"] = log_phrase(model, phrase, characters)
    cells, (key, base) = model.cells, _independent(model, phrases)
    if _changes_tables(model, key, base, mix(seed, model.key), amount):
        for at, phrase in enumerate(phrases):
            customers, its_base = _customers_key(phrase), log_base(model, phrase, characters)
            if _changes_tables(model, customers, its_base, mix3(seed, model.key, at), amount):
                _count_draw(model, phrase, characters, amount)
            add(cells, customers, amount)
            add(cells, phrase["restaurant"], amount)
            cells[claim(cells, phrase["restaurant"])]["repeats"] += amount * _is_repeat(phrases, at)
        cells[claim(cells, model.key)]["atoms"] += amount
    add(cells, key, amount)
    add(cells, model.key, amount)
