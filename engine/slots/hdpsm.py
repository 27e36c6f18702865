"""The hierarchical Dirichlet process slot model (HDPSM, sections 3 and 4).

One instance models the content slots and one the three fillers. An observation is a list of
phrases, each in a restaurant (a slot); a restaurant with no phrase in it has the empty one.

Departures from the paper: the base distribution uses the ordinary Dirichlet-smoothed estimates;
a second phrase in one restaurant is a further draw from it; the empty phrase has one table, so
its count follows from the others and a slot that appears late needs no earlier bookkeeping.
"""

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3, uniform
from sluice.engine.numeric.jit import inline, step
from sluice.engine.numeric.tables import Array, Struct, add, claim, count, find
from sluice.engine.text.tokenizer import BLANK

# The paper gives no settings. These reproduce its Table 2.
CONCENTRATION = 1.0
LONGEST = 80
LENGTH_PRIOR = 0.1
CHARACTER_PRIOR = 0.05
ALPHABET = 32.0  # a fixed size, since a stream's alphabet is never complete

# `first` and `last` index `Words.characters`; `log_p` is for the caller to fill by `log_phrase`.
PHRASE = np.dtype(
    [("restaurant", "i8"), ("key", "i8"), ("first", "i4"), ("last", "i4"), ("log_p", "f8")]
)
KEYS_PER_PHRASE = 4  # and two for each character

_CUSTOMERS, _LENGTH, _CHARACTER = range(41, 44)


@inline
def _empties(cells: Array, model: int, restaurant: int) -> tuple[float, float]:
    """How often a restaurant gave the empty phrase, and how many phrases it has given in all.

    A model's cell counts observations and atoms; a restaurant's, its phrases and repeats.
    """
    atoms, own = cells[find(cells, model)]["second"], cells[find(cells, restaurant)]
    empty = max(0.0, np.float64(atoms) - own["first"] + own["second"])
    return empty, empty + own["first"]


@inline
def _length_probability(cells: Array, restaurant: int, length: int, empty: float) -> float:
    key, empty_tables = mix(restaurant, _LENGTH), min(empty, 1.0)
    tables = count(cells, mix(key, min(length, LONGEST))) if length else empty_tables
    total = count(cells, key) + empty_tables
    return (tables + LENGTH_PRIOR) / (total + LENGTH_PRIOR * (LONGEST + 1))


@inline
def _history(restaurant: int, characters: Array, first: int, at: int) -> int:
    older = np.int64(characters[at - 2]) if at - 2 >= first else BLANK
    newer = np.int64(characters[at - 1]) if at - 1 >= first else BLANK
    return mix(restaurant + _CHARACTER, int(older << 21 | newer))


@step
def log_base(cells: Array, model: int, phrase: Struct, characters: Array) -> float:
    """Equation 1: a length, then characters from a trigram model."""
    restaurant, first, last = phrase["restaurant"], phrase["first"], phrase["last"]
    empty, _ = _empties(cells, model, restaurant)
    p, log_p = _length_probability(cells, restaurant, last - first, empty), 0.0
    for at in range(first, last):
        history = _history(restaurant, characters, first, at)
        total = count(cells, history)
        seen = count(cells, mix(history, characters[at])) if total else 0
        p *= (seen + CHARACTER_PRIOR) / (total + CHARACTER_PRIOR * ALPHABET)
        if p < 1e-200:
            p, log_p = 1.0, log_p + np.log(p)
    return log_p + np.log(p)  # type: ignore[no-any-return]


@inline
def _log_crp(customers: float, log_base: float, total: float) -> float:
    """The predictive probability of a Dirichlet process."""
    if customers == 0:
        return log_base + np.log(CONCENTRATION / (total + CONCENTRATION))  # type: ignore[no-any-return]
    return np.log((customers + CONCENTRATION * np.exp(log_base)) / (total + CONCENTRATION))  # type: ignore[no-any-return]


@inline
def _customers_key(phrase: Struct) -> int:
    return mix3(phrase["restaurant"], _CUSTOMERS, phrase["key"])


@step
def log_phrase(cells: Array, model: int, phrase: Struct, characters: Array) -> float:
    """The second line of equation 2: one phrase in its restaurant."""
    _, draws = _empties(cells, model, phrase["restaurant"])
    base = log_base(cells, model, phrase, characters)
    return _log_crp(count(cells, _customers_key(phrase)), base, draws)


@step
def log_empty(cells: Array, model: int, restaurant: int) -> float:
    empty, draws = _empties(cells, model, restaurant)
    return _log_crp(empty, np.log(_length_probability(cells, restaurant, 0, empty)), draws)


@step
def is_repeat(phrases: Array, at: int) -> bool:
    for earlier in range(at - 1, -1, -1):
        if phrases[earlier]["restaurant"] == phrases[at]["restaurant"]:
            return True
    return False


@step
def _independent(cells: Array, model: int, phrases: Array, all_empty: float) -> tuple[int, float]:
    """An observation's key, and its log probability under G2, where slots are independent."""
    key, log_p = 0, all_empty
    for at in range(len(phrases)):
        key += _customers_key(phrases[at])
        log_p += phrases[at]["log_p"]
        if not is_repeat(phrases, at):
            log_p -= log_empty(cells, model, phrases[at]["restaurant"])
    return mix3(model, _CUSTOMERS, key), log_p


@step
def log_observation(cells: Array, model: int, phrases: Array, all_empty: float) -> float:
    """Equation 2. `all_empty` is the sum of `log_empty` over the model's restaurants."""
    key, base = _independent(cells, model, phrases, all_empty)
    return _log_crp(count(cells, key), base, count(cells, model))


@inline
def _opens_table(customers: int, log_base: float, seed: int) -> bool:
    fresh = CONCENTRATION * np.exp(log_base)
    return customers == 0 or uniform(seed) * (customers + fresh) < fresh


@step
def observe(
    cells: Array, model: int, phrases: Array, characters: Array, all_empty: float, seed: int
) -> None:
    """One step of Algorithm 1. Tables that serve the same phrase need only their total."""
    for phrase in phrases:
        phrase["log_p"] = log_phrase(cells, model, phrase, characters)
    key, base = _independent(cells, model, phrases, all_empty)
    is_new_atom = _opens_table(count(cells, key), base, mix(seed, model))
    for at in range(len(phrases) if is_new_atom else 0):
        phrase = phrases[at]
        restaurant, first, last = phrase["restaurant"], phrase["first"], phrase["last"]
        base = log_base(cells, model, phrase, characters)
        if _opens_table(count(cells, _customers_key(phrase)), base, mix3(seed, model, at)):
            add(cells, mix(restaurant, _LENGTH), 1)
            add(cells, mix3(restaurant, _LENGTH, min(last - first, LONGEST)), 1)
            for place in range(first, last):
                history = _history(restaurant, characters, first, place)
                add(cells, history, 1)
                add(cells, mix(history, characters[place]), 1)
        add(cells, _customers_key(phrase), 1)
        add(cells, restaurant, 1)
        cells[claim(cells, restaurant)]["second"] += is_repeat(phrases, at)
    add(cells, key, 1)
    add(cells, model, 1)
    cells[claim(cells, model)]["second"] += is_new_atom
