"""Abstraction (DAICLR section 3.1): each value that an utterance mentions gets a view of its own.

In a view, that value alone is replaced by a placeholder, in every hypothesis that has it. The
paper replaces all values at once, which cannot tell `from A to B` from `from B to A`.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.acts.features import (
    LONGEST_NGRAM,
    LONGEST_SKIP,
    Bag,
    Recipe,
    bag_size,
    new_bag,
    put,
    put_ngrams,
    spoken,
)
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import routine, step
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.text.tokenizer import Words, hypothesis_tokens, wording_key

_PLACEHOLDER = 4
_MASS, _SHARE, _VALUE, _FORM, _INSIDE, _RIVAL, _ASKED, _ECHO, _PRESENT, _BEST = range(21, 31)
_CONFIDENCE = 34
_PER_MENTION = LONGEST_NGRAM * (LONGEST_NGRAM + 1) // 2 + 2 * LONGEST_SKIP + 6
MOST_VIEWS, MOST_MENTIONS = 64, 32  # of a view; both bound the work on an absurd utterance


class Views(NamedTuple):
    """View v has features `bounds[v]:bounds[v + 1]` of `bag`."""

    of_mention: Array  # each mention's view; -1 past `MOST_VIEWS`
    leaders: Array  # each view's first mention
    bounds: Array
    bag: Bag


@step
def _group(mentions: Array, of_mention: Array, leaders: Array) -> int:
    views = 0
    for at in range(len(mentions)):
        view = 0
        while view < views and mentions[leaders[view]]["value"] != mentions[at]["value"]:
            view += 1
        if view == views and views < MOST_VIEWS:
            leaders[view] = at
            views += 1
        of_mention[at] = view if view < views else -1
    return views


@step
def _is_inside_another(mentions: Array, inner: Struct) -> bool:
    for outer in mentions:
        if (
            outer["hypothesis"] == inner["hypothesis"]
            and outer["start"] <= inner["start"]
            and inner["end"] <= outer["end"]
            and outer["end"] - outer["start"] > inner["end"] - inner["start"]
        ):
            return True
    return False


@routine
def build_views(
    words: Words, shares: Array, weights: Array, context: Array, mentions: Array, recipe: Recipe
) -> Views:
    of_mention, leaders = np.empty(len(mentions), np.int64), np.empty(MOST_VIEWS, np.int64)
    views = _group(mentions, of_mention, leaders)
    masses, hypotheses = np.zeros(views), np.full(views, -1)
    for at in range(len(mentions)):
        view, hypothesis = of_mention[at], mentions[at]["hypothesis"]
        if view >= 0 and hypotheses[view] != hypothesis:
            masses[view] += weights[hypothesis]
            hypotheses[view] = hypothesis

    room = _PER_MENTION * min(len(mentions), views * MOST_MENTIONS) + views * (len(context) + 6)
    bag, bounds = new_bag(room), np.zeros(views + 1, np.int64)
    sequence = np.empty(len(words.tokens) + 2, np.int64)
    for view in range(views):
        last, used = -1, 0
        for at in range(leaders[view], len(mentions)):
            mention = mentions[at]
            if of_mention[at] != view or (last >= 0 and _same_place(mention, mentions[last])):
                continue
            used += 1
            if used > MOST_MENTIONS:
                break
            last, hypothesis = at, mention["hypothesis"]
            weight, start, end = weights[hypothesis], mention["start"], mention["end"]
            tokens = hypothesis_tokens(words, hypothesis)
            size, place = spoken(tokens, start, end, _PLACEHOLDER, sequence)
            put_ngrams(bag, sequence[:size], place, weight, recipe)
            put(bag, mix(_FORM, wording_key(tokens, start, end)), weight, 2)
            put(bag, _SHARE, shares[hypothesis], 1)
            if hypothesis == 0:
                put(bag, _BEST, 1.0, 1)
            if _is_inside_another(mentions, mention):
                put(bag, _INSIDE, 2 * weight, 1)
        put(bag, _CONFIDENCE, shares[0], 1)
        _put_standing(bag, mentions, leaders, masses, view, context)
        bounds[view + 1] = bag_size(bag)
        _forget_places(bag, bounds[view])
    return Views(of_mention, leaders[:views], bounds, bag)


@step
def _same_place(one: Struct, other: Struct) -> bool:
    return bool(
        one["hypothesis"] == other["hypothesis"]
        and one["start"] == other["start"]
        and one["end"] == other["end"]
    )


@step
def _put_standing(
    bag: Bag, mentions: Array, leaders: Array, masses: Array, view: int, context: Array
) -> None:
    """How a value stands against its rivals in the list, and against the system's last act."""
    leader, mass = mentions[leaders[view]], masses[view]
    rival = 0.0
    for other in range(len(masses)):
        if other != view and mentions[leaders[other]]["category"] == leader["category"]:
            rival = max(rival, masses[other])
    put(bag, _PRESENT, 1.0, 1)
    put(bag, _MASS, 2 * np.sqrt(mass), 1)
    put(bag, mix(_MASS, int(np.log2(mass))), 1.0, 1)
    put(bag, mix(_VALUE, leader["value"]), 1.0, 2)
    if rival > 0:
        put(bag, mix(_RIVAL, rival > mass), 2 * rival, 1)
    for at in range(0, len(context), 2):
        echoed = context[at + 1] == leader["value"]
        put(bag, mix(_ECHO if echoed else _ASKED, context[at]), np.sqrt(mass), 1)
        put(bag, mix(_PRESENT, context[at]), 1.0, 1)


@step
def _forget_places(bag: Bag, start: int) -> None:
    """Let the next view hold the same keys again, after this one's."""
    mask = len(bag.places) - 2
    for held in range(start, bag_size(bag)):
        at = (bag.keys[held] >> 1) & mask
        while bag.places[at] != held + 1:
            at = (at + 1) & mask
        bag.places[at] = 0
