"""Online learning for intents and items: score everything, then step only where it was wrong."""

import os

import numpy as np

from sluice.engine.acts.features import Bag, bag_size, count_features, describe, flatten, prune
from sluice.engine.acts.regression import Regression
from sluice.engine.acts.scoring import (
    INTERCEPT,
    Classifiers,
    ClassifierTables,
    decide_items,
    logits,
    sigmoid,
)
from sluice.engine.acts.views import build_views
from sluice.engine.compiled import kernel, routine
from sluice.engine.lexicon import Lexicon, LexiconTables, find_matches
from sluice.engine.speech import decode
from sluice.engine.tables import Array, Counts, Rows, RowTable

K = lambda name, default: float(os.environ.get(name, default))
TOLERANCE = K(
    "TOL", 0.02
)  # a smaller error changes the weights too little to be worth River's step
INTENT_RATE, INTENT_DAMPING = K("IR", 0.5), K("ID", 0.01)
ACT_RATE, ACT_DAMPING = K("AR", 0.2), K("AD", 0.01)
SOFTMAX = K("SM", 1)

# A step that River should take: label, first and last of the view's features, target, intercept.
Steps = list[tuple[int, int, int, bool, float]]


@routine
def _rare_keys(bag: Bag) -> Array:
    return bag.keys[: bag_size(bag)][bag.needs[: bag_size(bag)] > 1]


@kernel
def _review_intent(
    intents: ClassifierTables,
    lexicon: LexiconTables,
    seen: Array,
    packed: bytes,
    target: int,
    tol,
    softmax,
) -> tuple[Steps, Array, Array, Array]:
    words, shares, context, _ = decode(packed, np.int64(0))
    weights = flatten(shares, intents.recipe.flattening)
    bag = describe(words, weights, context, find_matches(lexicon, words), intents.recipe)
    scores = logits(intents, bag)
    top = max(scores.max(), 0.0)
    odds = np.exp(scores - top)
    total = odds.sum() + np.exp(-top)
    steps = []
    for intent in range(len(scores)):
        offset = top + np.log(max(total - odds[intent], 1e-12)) if softmax else 0.0
        if abs(sigmoid(scores[intent] - offset) - (intent == target)) > tol:
            steps.append((intent, 0, 0, intent == target, INTERCEPT - offset))
    keys, values = np.empty(bag_size(bag), np.int64), np.empty(bag_size(bag))
    size = prune(seen, bag, 0, bag_size(bag) if steps else 0, keys, values)
    return steps, keys[:size], values[:size], _rare_keys(bag)


@kernel
def _review_acts(
    items: ClassifierTables,
    served: RowTable,
    lexicon: LexiconTables,
    seen: Array,
    packed: bytes,
    targets: bytes,
    tol,
) -> tuple[Steps, Array, Array, Array, int]:
    words, shares, context, _ = decode(packed, np.int64(0))
    weights = flatten(shares, items.recipe.flattening)
    matches = find_matches(lexicon, words)
    bag = describe(words, weights, context, matches, items.recipe)
    views = build_views(words, shares, weights, context, matches, items.recipe)
    true = np.frombuffer(targets, np.int64)

    room = bag_size(bag) + bag_size(views.bag)
    keys, values = np.empty(room, np.int64), np.empty(room)
    bounds = np.zeros(len(views.bounds) + 1, np.int64)
    steps = []
    for decision in decide_items(items, served, bag, matches, views):
        item, view = decision["item"], decision["view"]
        value = matches[views.leaders[view]]["value"] if view >= 0 else 0
        target = False
        for at in range(0, len(true), 2):
            target |= true[at] == items.labels[item]["key"] and true[at + 1] == value
        if abs(sigmoid(decision["logit"]) - target) <= tol:
            continue
        if not steps:
            bounds[1] = prune(seen, bag, 0, bag_size(bag), keys, values)
            for part in range(len(views.leaders)):
                start, end, to = views.bounds[part], views.bounds[part + 1], bounds[part + 1]
                bounds[part + 2] = to + prune(seen, views.bag, start, end, keys[to:], values[to:])
        start, end = (bounds[view + 1], bounds[view + 2]) if view >= 0 else (0, 0)
        steps.append((item, start, end, target, INTERCEPT))
    rare = np.concatenate((_rare_keys(bag), _rare_keys(views.bag)))
    return steps, keys, values, rare, bounds[1]


class Teacher:
    """Holds what learning needs beyond the parser's tables: River, and the counts for pruning."""

    def __init__(
        self, intents: Classifiers, items: Classifiers, served: Rows, lexicon: Lexicon, seen: Counts
    ) -> None:
        self._intents, self._items, self._served, self._lexicon = intents, items, served, lexicon
        self.seen = seen
        self._intent_regression = Regression(
            intents.weights, rate=INTENT_RATE, damping=INTENT_DAMPING
        )
        self._item_regression = Regression(items.weights, rate=ACT_RATE, damping=ACT_DAMPING)
        self.steps = 0

    def teach_intent(self, packed: bytes, intent: int, *, fresh: bool) -> int:
        """Returns how many regressions took a step."""
        steps, keys, values, rare = _review_intent(
            self._intents.tables,
            self._lexicon.tables,
            self.seen.cells,
            packed,
            intent,
            TOLERANCE,
            SOFTMAX,
        )
        self._step(self._intent_regression, steps, keys, values, len(keys))
        if fresh:
            self._count(rare)
        return len(steps)

    def teach_acts(self, packed: bytes, targets: bytes, *, fresh: bool) -> int:
        steps, keys, values, rare, shared = _review_acts(
            self._items.tables,
            self._served.table,
            self._lexicon.tables,
            self.seen.cells,
            packed,
            targets,
            TOLERANCE,
        )
        self._step(self._item_regression, steps, keys, values, shared)
        if fresh:
            self._count(rare)
        return len(steps)

    def _count(self, keys: Array) -> None:
        self.seen.reserve(len(keys))
        count_features(self.seen.cells, keys)

    def _step(
        self, regression: Regression, steps: Steps, keys: Array, values: Array, shared: int
    ) -> None:
        if not steps:
            return
        self.steps += len(steps)
        x = dict(enumerate(values[:shared].tolist()))
        for label, start, end, target, intercept in steps:
            if start == end:
                regression.learn_one(label, keys[:shared], x, target, intercept)
            else:
                in_view = x | dict(enumerate(values[start:end].tolist(), shared))
                both = np.concatenate((keys[:shared], keys[start:end]))
                regression.learn_one(label, both, in_view, target, intercept)
