"""Online learning for intents and items: score everything, then step only where it was wrong."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sluice.engine.acts import classifier
from sluice.engine.acts.classifier import NO_VALUE, Classifiers, ClassifierTables, ItemTables
from sluice.engine.acts.features import SparseVector, featurize
from sluice.engine.features.encoding import decode
from sluice.engine.features.gazetteer import Gazetteer, GazetteerTables, find_matches
from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric.jit import kernel, routine
from sluice.engine.numeric.ops import sigmoid
from sluice.engine.numeric.tables import Array, Counts, Rows, count

# A smaller error changes the weights too little to be worth River's step.
INTENT_TOLERANCE, ITEM_TOLERANCE = 0.02, 0.04
LEAST_DECIDED = 0.5  # the probability at which the likeliest intent counts as the answer
MOST_NEGATIVES = 4  # only the worst false alarms take a step, which keeps many labels sparse
# AdaGrad's rate, and the epsilon that keeps a faint feature's first step small.
INTENT_ADAGRAD, ITEM_ADAGRAD = (0.5, 0.03), (0.15, 0.1)

Error = tuple[int, int, float]  # a label, its value's place or NO_VALUE, and its target less its p
Vectors = list[tuple[Array, Array]]
# The errors; if there are any, the pruned keys and values of the utterance and then of each value
# that it mentions; and the keys whose counts pruning depends on.
Residuals = tuple[list[Error], Vectors, Array]


class Instance(NamedTuple):
    """One training instance. A label that is None teaches nothing."""

    utterance: bytes
    intent: int | None
    items: bytes | None  # the key of each true item, and of its value or zero if it is specialised
    wording: int = 0  # examples that share one vote on its labels
    key: int = 0  # under which its steps are recorded, so that they can be taken back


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
    intents: ClassifierTables,
    gazetteer: GazetteerTables,
    utterance: Utterance,
    target: int,
    tolerance: float,
) -> tuple[list[Error], SparseVector]:
    matches = find_matches(gazetteer, utterance.words)
    vector, errors = featurize(utterance, matches, intents.parameters.features), []
    for intent, logit in enumerate(classifier.logits(intents, vector)):
        error = (intent == target) - sigmoid(logit)
        if abs(error) > tolerance:
            errors.append((intent, NO_VALUE, error))
    return errors, vector


@kernel
def _first_with_error(
    intents: ClassifierTables,
    gazetteer: GazetteerTables,
    packed: bytes,
    targets: Array,
    tolerance: float,
) -> int:
    start = 0
    for at in range(len(targets)):
        utterance = decode(packed, start)
        if _intent_errors(intents, gazetteer, utterance, targets[at], tolerance)[0]:
            return at
        start = utterance.end
    return len(targets)


@kernel
def _intent_residuals(
    intents: ClassifierTables,
    gazetteer: GazetteerTables,
    seen: Array,
    packed: bytes,
    target: int,
    tolerance: float,
) -> Residuals:
    errors, vector = _intent_errors(intents, gazetteer, decode(packed, 0), target, tolerance)
    return _residuals(errors, [vector], seen)


@kernel
def _item_residuals(
    items: ItemTables,
    gazetteer: GazetteerTables,
    seen: Array,
    packed: bytes,
    targets: bytes,
    tolerance: float,
) -> Residuals:
    utterance, true, errors = decode(packed, 0), np.frombuffer(targets, np.int64), []
    matches = find_matches(gazetteer, utterance.words)
    scored, vector, found = classifier.score_items(items, utterance, matches, matches)
    for item, place, logit in scored:
        value = 0 if place == NO_VALUE else found.values[place]["key"]
        is_true = False
        for at in range(0, len(true), 2):
            is_true |= true[at] == items.classifiers.labels[item]["key"] and true[at + 1] == value
        error = is_true - sigmoid(logit)
        if abs(error) > tolerance:
            errors.append((item, place, error))
    found.vectors.insert(0, vector)
    return _residuals(errors, found.vectors, seen)


@kernel
def _decided_items(items: ItemTables, gazetteer: GazetteerTables, packed: bytes) -> Array:
    """As `Instance.items` has them."""
    utterance, keys = decode(packed, 0), []
    matches = find_matches(gazetteer, utterance.words)
    scored, _, found = classifier.score_items(items, utterance, matches, matches)
    for item, place, logit in scored:
        if logit > 0:
            keys.append(items.classifiers.labels[item]["key"])
            keys.append(0 if place == NO_VALUE else found.values[place]["key"])
    return np.array(keys)


class Updater:
    """Holds what learning needs beyond the parser's tables: River, and the counts for pruning."""

    def __init__(
        self, intents: Classifiers, items: classifier.ItemClassifiers, gazetteer: Gazetteer
    ) -> None:
        from sluice.engine.acts.regression import Regression, check_river  # slow to import

        check_river()
        self._intents, self._items, self._gazetteer = intents, items, gazetteer
        self.seen = Counts()  # how many examples have held each feature that can be pruned
        # How far each instance's steps have moved its own logits. Even columns are intents.
        self.shifts = Rows()
        self.work = 0  # the features that have taken a step
        self._regressions = {
            family: Regression(family.weights, family.parameters.intercept, *adagrad)
            for family, adagrad in ((intents, INTENT_ADAGRAD), (items, ITEM_ADAGRAD))
        }

    def update(
        self, instance: Instance, *, is_new: bool = False, slack: float = 1.0
    ) -> list[float]:
        """Learn one instance. Returns the size of each error that took a step.

        `slack` multiplies the error that is tolerated.
        """
        sizes = []
        for family, (errors, vectors, prunable) in self._residuals(instance, slack):
            if is_new:
                self.seen.add(prunable, 1)
            if errors:
                sizes += self._step(family, errors, vectors, instance.key)
        return sizes

    def replay(
        self, instances: list[Instance], most_steps: float = math.inf, slack: float = 1.0
    ) -> int:
        """Learn old instances in turn, until they have taken this many steps. Returns how many."""
        steps = 0
        while instances and steps < most_steps:
            instances = instances[self._within_tolerance(instances, slack) :]
            if instances:
                steps += len(self.update(instances.pop(0), slack=slack))
        return steps

    def as_decided(self, instance: Instance) -> Instance:
        """With the model's own answer in place of each label, or None where it has no answer."""
        intent = items = None
        if instance.intent is not None:
            # With no true intent, each error is minus a probability.
            [(_, (errors, _, _))] = self._residuals(Instance(instance.utterance, -1, None), 1.0)
            best, _, error = min(errors, key=lambda error: error[2], default=(0, 0, 0.0))
            intent = best if -error > LEAST_DECIDED else None
        if instance.items is not None:
            tables = self._items.item_tables, self._gazetteer.tables
            items = _decided_items(*tables, instance.utterance).tobytes() or None
        return Instance(instance.utterance, intent, items)

    def unlearn(self, instance: Instance) -> bool:
        """Move each logit back by as much as the instance moved it. Tells if it had moved any."""
        recorded = self.shifts.row(instance.key)
        shifts = {column: shift for column, shift in recorded.tolist() if shift}
        if not shifts:
            return False
        recorded["count"] = 0
        for family, (errors, vectors, _) in self._residuals(instance, slack=-1.0):
            for label, place, _ in sorted(errors, key=lambda error: abs(error[2]), reverse=True):
                if shift := shifts.pop(self._column(family, label), 0.0):
                    self._regressions[family].shift(label, *_vector(vectors, place), -shift)
        return True

    def _residuals(
        self, instance: Instance, slack: float
    ) -> Iterator[tuple[Classifiers, Residuals]]:
        if instance.intent is not None:
            tables = self._intents.tables, self._gazetteer.tables, self.seen.cells
            target = instance.utterance, instance.intent, slack * INTENT_TOLERANCE
            yield self._intents, _intent_residuals(*tables, *target)
        if instance.items is not None:
            others = self._items.item_tables, self._gazetteer.tables, self.seen.cells
            targets = instance.utterance, instance.items, slack * ITEM_TOLERANCE
            yield self._items, _item_residuals(*others, *targets)

    def _within_tolerance(self, instances: list[Instance], slack: float) -> int:
        """How many of the first instances need no step. Most need none, and one call finds out."""
        intents = [each.intent for each in takewhile(_has_only_intent, instances)]
        if not intents:
            return 0
        packed = b"".join([each.utterance for each in instances])
        tables = self._intents.tables, self._gazetteer.tables
        return _first_with_error(*tables, packed, np.array(intents), slack * INTENT_TOLERANCE)

    def _step(
        self, family: Classifiers, errors: list[Error], vectors: Vectors, key: int
    ) -> list[float]:
        if len(errors) > MOST_NEGATIVES:
            errors.sort(key=lambda error: error[2])
            errors[MOST_NEGATIVES:] = [error for error in errors[MOST_NEGATIVES:] if error[2] > 0]
        shared = dict(enumerate(vectors[0][1].tolist()))
        learn_one = self._regressions[family].learn_one
        columns, shifts = [], []
        for label, place, error in errors:
            keys, values = _vector(vectors, place)
            x = shared if place == NO_VALUE else dict(enumerate(values.tolist()))
            shifts.append(learn_one(label, keys, x, error > 0) / error)
            self.work += len(keys)
            columns.append(self._column(family, label))
        if key:
            self.shifts.add(np.full(len(columns), key), np.array(columns), np.array(shifts))
        return [abs(error) for _, _, error in errors]

    def _column(self, family: Classifiers, label: int) -> int:
        return 2 * label + (family is self._items)


def _has_only_intent(instance: Instance) -> bool:
    return instance.intent is not None and instance.items is None


def _vector(vectors: Vectors, place: int) -> tuple[Array, Array]:
    """The keys and values that a label is scored on, for the value at this place."""
    if place == NO_VALUE:
        return vectors[0]
    keys, values = map(np.concatenate, zip(vectors[0], vectors[place + 1], strict=True))
    return keys, values
