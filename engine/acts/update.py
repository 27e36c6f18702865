"""Online learning for intents and items: score everything, then step only where it was wrong."""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sluice.engine.acts import classifier
from sluice.engine.acts.classifier import NO_VALUE, Classifiers, ClassifierTables, ItemTables
from sluice.engine.acts.features import SparseVector, featurize
from sluice.engine.features.gazetteer import Gazetteer, GazetteerTables, find_matches
from sluice.engine.features.utterance import Utterance, unpack
from sluice.engine.numeric.jit import kernel, routine
from sluice.engine.numeric.ops import sigmoid
from sluice.engine.numeric.tables import Array, Counts, count

# A smaller error changes the weights too little to be worth River's step.
INTENT_TOLERANCE, ITEM_TOLERANCE = 0.02, 0.04
MOST_NEGATIVES = 4  # only the worst false alarms take a step, which keeps many labels sparse
# AdaGrad's rate, and the epsilon that keeps a faint feature's first step small.
INTENT_ADAGRAD, ITEM_ADAGRAD = (0.5, 0.03), (0.15, 0.1)

Error = tuple[int, int, float]  # a label, its value's place or NO_VALUE, and its target less its p
# The errors; if there are any, the pruned keys and values of the utterance and then of each value
# that it mentions; and the keys whose counts pruning depends on.
Residuals = tuple[list[Error], list[tuple[Array, Array]], Array]


class Instance(NamedTuple):
    """One training instance. A label that is None teaches nothing."""

    utterance: bytes
    intent: int | None
    items: bytes | None  # the key of each true item, and of its value or zero if it is specialised


@routine
def prune(seen: Array, vector: SparseVector) -> tuple[Array, Array]:
    """The keys and values of the features that enough examples have held."""
    keys, values, size = np.empty_like(vector.keys), np.empty_like(vector.values), 0
    for at, min_count in enumerate(vector.min_counts):
        keys[size], values[size] = vector.keys[at], vector.values[at]
        size += min_count == 1 or count(seen, vector.keys[at]) >= min_count
    return keys[:size], values[:size]


@routine
def _residuals(errors: list[Error], vectors: list[SparseVector], seen: Array) -> Residuals:
    prunable = [v.keys[at] for v in vectors for at in range(len(v.keys)) if v.min_counts[at] > 1]
    return errors, [prune(seen, vector) for vector in vectors if errors], np.array(prunable)


@routine
def _intent_errors(
    intents: ClassifierTables, gazetteer: GazetteerTables, utterance: Utterance, target: int
) -> tuple[list[Error], SparseVector]:
    matches = find_matches(gazetteer, utterance.words)
    vector, errors = featurize(utterance, matches, intents.parameters.features), []
    for intent, logit in enumerate(classifier.logits(intents, vector)):
        error = (intent == target) - sigmoid(logit)
        if abs(error) > INTENT_TOLERANCE:
            errors.append((intent, NO_VALUE, error))
    return errors, vector


@kernel
def _first_with_error(
    intents: ClassifierTables, gazetteer: GazetteerTables, packed: bytes, targets: Array
) -> int:
    start = 0
    for at in range(len(targets)):
        utterance = unpack(packed, start)
        if _intent_errors(intents, gazetteer, utterance, targets[at])[0]:
            return at
        start = utterance.end
    return len(targets)


@kernel
def _intent_residuals(
    intents: ClassifierTables, gazetteer: GazetteerTables, seen: Array, packed: bytes, target: int
) -> Residuals:
    errors, vector = _intent_errors(intents, gazetteer, unpack(packed, 0), target)
    return _residuals(errors, [vector], seen)


@kernel
def _item_residuals(
    items: ItemTables, gazetteer: GazetteerTables, seen: Array, packed: bytes, targets: bytes
) -> Residuals:
    utterance, true, errors = unpack(packed, 0), np.frombuffer(targets, np.int64), []
    matches = find_matches(gazetteer, utterance.words)
    scored, vector, found = classifier.score_items(items, utterance, matches, matches)
    for item, place, logit in scored:
        value = 0 if place == NO_VALUE else found.values[place]["key"]
        is_true = False
        for at in range(0, len(true), 2):
            is_true |= true[at] == items.classifiers.labels[item]["key"] and true[at + 1] == value
        error = is_true - sigmoid(logit)
        if abs(error) > ITEM_TOLERANCE:
            errors.append((item, place, error))
    found.vectors.insert(0, vector)
    return _residuals(errors, found.vectors, seen)


class Updater:
    """Holds what learning needs beyond the parser's tables: River, and the counts for pruning."""

    def __init__(
        self, intents: Classifiers, items: classifier.ItemClassifiers, gazetteer: Gazetteer
    ) -> None:
        from sluice.engine.acts.regression import Regression, check_river  # slow to import

        check_river()
        self._intents, self._items, self._gazetteer = intents, items, gazetteer
        self.seen = Counts()  # how many examples have held each feature that can be pruned
        self._regressions = {
            family: Regression(family.weights, family.parameters.intercept, *adagrad)
            for family, adagrad in ((intents, INTENT_ADAGRAD), (items, ITEM_ADAGRAD))
        }

    def update(self, instance: Instance, *, is_new: bool = False) -> list[float]:
        """Learn one instance. Returns the size of each error that took a step."""
        (utterance, intent, items), errors, step = instance, [], self._step
        if intent is not None:
            tables = self._intents.tables, self._gazetteer.tables, self.seen.cells
            errors += step(self._intents, _intent_residuals(*tables, utterance, intent), is_new)
        if items is not None:
            others = self._items.item_tables, self._gazetteer.tables, self.seen.cells
            errors += step(self._items, _item_residuals(*others, utterance, items), is_new)
        return errors

    def replay(self, instances: list[Instance], most_steps: float = math.inf) -> None:
        """Learn old instances in turn, until they have taken this many steps."""
        while instances and most_steps > 0:
            instances = instances[self._within_tolerance(instances) :]
            if instances:
                most_steps -= len(self.update(instances.pop(0)))

    def _within_tolerance(self, instances: list[Instance]) -> int:
        """How many of the first instances need no step. Most need none, and one call finds out."""
        intents = [each.intent for each in takewhile(lambda each: each.items is None, instances)]
        if not intents:
            return 0
        packed = b"".join([each.utterance for each in instances])
        tables = self._intents.tables, self._gazetteer.tables
        return _first_with_error(*tables, packed, np.array(intents))

    def _step(self, family: Classifiers, residuals: Residuals, is_new: bool) -> list[float]:
        errors, vectors, prunable = residuals
        if is_new:
            self.seen.add(prunable, 1)
        if not errors:
            return []
        if len(errors) > MOST_NEGATIVES:
            errors.sort(key=lambda error: error[2])
            errors[MOST_NEGATIVES:] = [error for error in errors[MOST_NEGATIVES:] if error[2] > 0]
        (keys, values), *of_values = vectors
        x, learn_one = dict(enumerate(values.tolist())), self._regressions[family].learn_one
        for label, place, error in errors:
            if place == NO_VALUE:
                learn_one(label, keys, x, error > 0)
            else:
                own_keys, own_values = of_values[place]
                both = x | dict(enumerate(own_values.tolist(), len(x)))
                learn_one(label, np.concatenate((keys, own_keys)), both, error > 0)
        return [abs(error) for _, _, error in errors]
