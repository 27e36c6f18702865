"""Equation 2 of DAICLR for every intent and item at once, from arrays of River's weights."""

from typing import NamedTuple, Self

import numpy as np

from sluice.engine.acts.delexicalize import Views
from sluice.engine.acts.features import Bag, Recipe, bag_size
from sluice.engine.numeric.jit import routine, step
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, add_products, row
from sluice.engine.numeric.vocabulary import Labels

# Character 4-grams and a fixed norm suit one label for a whole sentence; items are local.
INTENT_RECIPE = Recipe(
    bigram=0.6, longer=0.2, skip=0.25, characters=0.7, crossed=0.5, whole=0.0, norm=3.0
)
ACT_RECIPE = Recipe(
    bigram=1.0, longer=0.5, skip=0.5, characters=0.0, crossed=0.5, whole=1.0, norm=0.0
)

INTERCEPT = -4.0  # p = 0.018, so an item needs no weights for speech that never concerned it

# Groups of `Classifiers.labels` for items. A specialised item's `detail` is its value's key.
SPECIALISED, ABSTRACT = range(2)

DECISION = np.dtype([("item", "i8"), ("view", "i8"), ("logit", "f8")])


class ClassifierTables(NamedTuple):
    labels: Array
    weights: RowTable  # a row per feature, a column per label
    recipe: Recipe


class Classifiers:
    """A family of logistic regressions over shared features."""

    def __init__(self, recipe: Recipe, labels: Labels, weights: Rows | None = None) -> None:
        self.recipe = recipe
        self.labels = labels
        self.weights = weights or Rows()

    @property
    def tables(self) -> ClassifierTables:
        return ClassifierTables(self.labels.table, self.weights.table, self.recipe)

    def dump(self) -> Document:
        return {"labels": self.labels.dump(), "weights": self.weights.dump()}

    @classmethod
    def load(cls, stored: Document, recipe: Recipe, reserved: int = 0) -> Self:
        labels = Labels.load(stored["labels"], reserved)
        return cls(recipe, labels, Rows.load(stored["weights"], len(labels)))


@routine
def logits(classifiers: ClassifierTables, bag: Bag) -> Array:
    """Each label's logit; minus infinity for a label that no held example has."""
    scores = np.empty(len(classifiers.labels))
    for label in range(len(scores)):
        scores[label] = INTERCEPT if classifiers.labels[label]["support"] > 0 else -np.inf
    add_products(classifiers.weights, bag.keys[: bag_size(bag)], bag.values, scores)
    return scores


@step
def _is_viewed(mentions: Array, views: Views, value: int) -> bool:
    for leader in views.leaders:
        if mentions[leader]["value"] == value:
            return True
    return False


@routine
def decide_items(
    items: ClassifierTables, served: RowTable, bag: Bag, mentions: Array, views: Views
) -> Array:
    """The logit of each specialised item, and of each abstract item in each view that it fits.

    `served` has, for each category, the abstract items that take their values from it. A value
    in view is left to the abstract items; a specialised item speaks for it where it was not heard.
    """
    shared = logits(items, bag)
    room = len(shared)
    for mention in mentions:
        room += len(row(served, mention["category"]))
    decisions, size = np.empty(room, DECISION), 0
    for item in range(len(shared)):
        label = items.labels[item]
        if label["group"] == SPECIALISED and label["support"] > 0:
            if label["detail"] != 0 and _is_viewed(mentions, views, label["detail"]):
                continue
            decision = decisions[size]
            decision["item"], decision["view"], decision["logit"] = item, -1, shared[item]
            size += 1

    own = np.empty(len(shared))
    for view in range(len(views.leaders)):
        start, end = views.bounds[view], views.bounds[view + 1]
        own[:] = 0.0
        add_products(items.weights, views.bag.keys[start:end], views.bag.values[start:end], own)
        for at in range(views.leaders[view], len(mentions)):
            if views.of_mention[at] != view:
                continue
            for link in row(served, mentions[at]["category"]):
                item = served.entries[link]["column"]
                if served.entries[link]["weight"] > 0 and not np.isnan(own[item]):
                    decision = decisions[size]
                    decision["item"], decision["view"] = item, view
                    decision["logit"] = shared[item] + own[item]
                    own[item] = np.nan  # decided once, however many mentions lead to it
                    size += 1
    return decisions[:size]
