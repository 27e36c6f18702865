"""Online learning for intents and items: score everything, then step only where it was wrong."""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sluice.engine.acts.classifier import Classifiers, ClassifierTables, decide_items, logits
from sluice.engine.acts.delexicalize import build_views
from sluice.engine.acts.features import Bag, bag_size, count_features, describe, flatten, prune
from sluice.engine.acts.regression import Regression
from sluice.engine.features.gazetteer import Lexicon, LexiconTables, find_matches
from sluice.engine.features.utterance import Speech, decode
from sluice.engine.numeric.jit import kernel, routine
from sluice.engine.numeric.ops import sigmoid
from sluice.engine.numeric.tables import Array, Counts, Rows, RowTable

# A smaller error changes the weights too little to be worth River's step.
INTENT_TOLERANCE, ITEM_TOLERANCE = 0.02, 0.04
MOST_NEGATIVES = 4  # only the worst false alarms take a step, which keeps many labels sparse
# AdaGrad's rate, and the epsilon that keeps a faint feature's first step small.
INTENT_RATE, INTENT_DAMPING = 0.5, 0.03
ITEM_RATE, ITEM_DAMPING = 0.15, 0.1

# The encoded utterance; its intent's number; and its items as pairs of keys (item, value).
Lesson = tuple[bytes, int | None, bytes | None]
# A label that erred, where its view's features start and end, and its error (target less p).
Step = tuple[int, int, int, float]


class Review(NamedTuple):
    """How the regressions fared on one observation."""

    steps: list[Step]
    keys: Array  # of the features that survive pruning: those of the utterance, then of each view
    values: Array
    shared: int  # how many belong to the utterance
    prunable: Array  # the keys, pruned or not, whose counts pruning depends on


@routine
def _prunable(bag: Bag) -> Array:
    return bag.keys[: bag_size(bag)][bag.needs[: bag_size(bag)] > 1]


@routine
def _intent_steps(
    intents: ClassifierTables, lexicon: LexiconTables, speech: Speech, target: int
) -> tuple[list[Step], Bag]:
    words, shares, context, _ = speech
    bag = describe(words, flatten(shares), context, find_matches(lexicon, words), intents.recipe)
    steps = []
    for intent, logit in enumerate(logits(intents, bag)):
        error = (intent == target) - sigmoid(logit)
        if abs(error) > INTENT_TOLERANCE:
            steps.append((intent, 0, 0, error))
    return steps, bag


@kernel
def _count_mastered(
    intents: ClassifierTables, lexicon: LexiconTables, packed: bytes, targets: Array
) -> int:
    start = 0
    for at in range(len(targets)):
        speech = decode(packed, start)
        if _intent_steps(intents, lexicon, speech, targets[at])[0]:
            return at
        start = speech.end
    return len(targets)


@kernel
def _review_intent(
    intents: ClassifierTables, lexicon: LexiconTables, seen: Array, packed: bytes, target: int
) -> tuple[list[Step], Array, Array, int, Array]:
    steps, bag = _intent_steps(intents, lexicon, decode(packed, 0), target)
    keys, values = np.empty(bag_size(bag), np.int64), np.empty(bag_size(bag))
    size = prune(seen, bag, 0, bag_size(bag) if steps else 0, keys, values)
    return steps, keys, values, size, _prunable(bag)


@kernel
def _review_acts(
    items: ClassifierTables,
    served: RowTable,
    lexicon: LexiconTables,
    seen: Array,
    packed: bytes,
    targets: bytes,
) -> tuple[list[Step], Array, Array, int, Array]:
    words, shares, context, _ = decode(packed, 0)
    weights, matches = flatten(shares), find_matches(lexicon, words)
    bag = describe(words, weights, context, matches, items.recipe)
    views = build_views(words, shares, weights, context, matches, items.recipe)

    room = bag_size(bag) + bag_size(views.bag)
    keys, values = np.empty(room, np.int64), np.empty(room)
    bounds = np.empty(len(views.bounds), np.int64)
    bounds[0] = prune(seen, bag, 0, bag_size(bag), keys, values)
    for view in range(len(views.leaders)):
        start, end, at = views.bounds[view], views.bounds[view + 1], bounds[view]
        bounds[view + 1] = at + prune(seen, views.bag, start, end, keys[at:], values[at:])

    true, steps = np.frombuffer(targets, np.int64), []
    for decision in decide_items(items, served, bag, matches, views):
        item, view = decision["item"], decision["view"]
        value, target = matches[views.leaders[view]]["value"] if view >= 0 else 0, False
        for at in range(0, len(true), 2):
            target |= true[at] == items.labels[item]["key"] and true[at + 1] == value
        error = target - sigmoid(decision["logit"])
        if abs(error) > ITEM_TOLERANCE:
            start, end = (bounds[view], bounds[view + 1]) if view >= 0 else (0, 0)
            steps.append((item, start, end, error))
    return steps, keys, values, bounds[0], np.concatenate((_prunable(bag), _prunable(views.bag)))


class Teacher:
    """Holds what learning needs beyond the parser's tables: River, and the counts for pruning."""

    def __init__(
        self, intents: Classifiers, items: Classifiers, served: Rows, lexicon: Lexicon, seen: Counts
    ) -> None:
        self._intent_classifiers, self._item_classifiers = intents, items
        self._served, self._lexicon = served, lexicon
        self.seen = seen
        self._intents = Regression(intents.weights, INTENT_RATE, INTENT_DAMPING)
        self._items = Regression(items.weights, ITEM_RATE, ITEM_DAMPING)

    def teach(
        self, heard: bytes, intent: int | None, targets: bytes | None, *, fresh: bool = False
    ) -> list[float]:
        """Learn one observation. Returns the size of each error that took a step.

        `targets` has the keys of each true item and of its value, or zero for a specialised item.
        """
        lexicon, errors = self._lexicon.tables, []
        if intent is not None:
            found = _review_intent(
                self._intent_classifiers.tables, lexicon, self.seen.cells, heard, intent
            )
            errors += self._correct(self._intents, Review(*found), fresh)
        if targets is not None:
            items, served = self._item_classifiers.tables, self._served.table
            found = _review_acts(items, served, lexicon, self.seen.cells, heard, targets)
            errors += self._correct(self._items, Review(*found), fresh)
        return errors

    def replay(self, lessons: list[Lesson], most_steps: float = math.inf) -> None:
        """Teach old lessons in turn, until they have taken this many steps."""
        while lessons and most_steps > 0:
            lessons = lessons[self._mastered(lessons) :]
            if lessons:
                most_steps -= len(self.teach(*lessons.pop(0)))

    def _mastered(self, lessons: list[Lesson]) -> int:
        """How many of the first lessons need no step. Most need none, and one call finds out."""
        intents = [intent for _, intent, _ in takewhile(lambda lesson: lesson[2] is None, lessons)]
        if not intents:
            return 0
        packed = b"".join([lesson[0] for lesson in lessons])
        tables = self._intent_classifiers.tables, self._lexicon.tables
        return _count_mastered(*tables, packed, np.array(intents))

    def _correct(self, regression: Regression, review: Review, fresh: bool) -> list[float]:
        steps, keys, values, shared, prunable = review
        if fresh:
            self.seen.reserve(len(prunable))
            count_features(self.seen.cells, prunable)
        if not steps:
            return []
        if len(steps) > MOST_NEGATIVES:
            steps.sort(key=lambda step: step[3])
            steps = [step for at, step in enumerate(steps) if at < MOST_NEGATIVES or step[3] > 0]
        x = dict(enumerate(values[:shared].tolist()))
        for label, start, end, error in steps:
            if start == end:
                regression.learn_one(label, keys[:shared], x, error > 0)
            else:
                in_view = x | dict(enumerate(values[start:end].tolist(), shared))
                both = np.concatenate((keys[:shared], keys[start:end]))
                regression.learn_one(label, both, in_view, error > 0)
        return [abs(error) for *_, error in steps]
