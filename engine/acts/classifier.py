"""Equation 2 of DAICLR for every intent and item at once, from one sparse table of weights."""

from typing import NamedTuple

import numpy as np

from sluice.engine.acts.delexicalize import Delexicalized, ValueWeights, delexicalize
from sluice.engine.acts.features import FeatureParameters, SparseVector, featurize
from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric.jit import no_alloc, routine
from sluice.engine.numeric.parameters import Weight
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, record, row
from sluice.engine.numeric.vocabulary import RESERVED_INTENTS, Vocabulary
from sluice.engine.schema.dialogue_acts import read_item

WEIGHT_ENTRY = record(column="<i4", weight="<f4", squared_gradients="<f4")  # summed, for AdaGrad
_INTENT = record(key="<i8", support="<i8", support_with_slots="<i8")
# A delexicalised item, such as `inform(food=)`, takes any value. A specialised one has its own.
_ITEM = record(key="<i8", support="<i8", is_delexicalized="<i8", value_key="<i8")
NO_VALUE = -1


class ClassifierParameters(NamedTuple):
    features: FeatureParameters = FeatureParameters()
    intercept: Weight = -4.0  # p = 0.018, so a label needs no weights for speech on other things


# Character n-grams and a fixed norm suit one label for a whole sentence, whereas items are local.
FOR_INTENTS = ClassifierParameters(
    FeatureParameters(
        bigram=0.6,
        longer=0.2,
        skip=0.25,
        characters=0.7,
        whole=0.0,
        asides=0.2,
        negation=1.5,
        negated=0.45,
        norm=3.0,
    )
)


class ClassifierTables(NamedTuple):
    labels: Array
    weights: RowTable  # a row per feature, a column per label
    parameters: ClassifierParameters


class ItemTables(NamedTuple):
    classifiers: ClassifierTables
    by_category: RowTable  # the delexicalised items that take their values from a category
    value_weights: ValueWeights


class Classifiers:
    """A family of logistic regressions over shared features: by default, the intents'."""

    def __init__(self, parameters: ClassifierParameters, labels: Vocabulary | None = None) -> None:
        self.parameters, self.weights = parameters, Rows(WEIGHT_ENTRY)
        self.labels = Vocabulary(_INTENT, RESERVED_INTENTS) if labels is None else labels

    @property
    def tables(self) -> ClassifierTables:
        return ClassifierTables(self.labels.table, self.weights.table, self.parameters)

    def dump(self) -> Document:
        return {"labels": self.labels.dump(), "weights": self.weights.dump()}

    def restore(self, stored: Document) -> None:
        self.labels.restore(stored["labels"])
        self.weights.restore(stored["weights"], len(self.labels))


class ItemClassifiers(Classifiers):
    def __init__(self, parameters: ClassifierParameters, value_weights: ValueWeights) -> None:
        super().__init__(parameters, Vocabulary(_ITEM))
        self.by_category, self._value_weights = Rows(), value_weights

    @property
    def item_tables(self) -> ItemTables:
        return ItemTables(self.tables, self.by_category.table, self._value_weights)

    def dump(self) -> Document:
        return super().dump() | {"by_category": self.by_category.dump()}

    def restore(self, stored: Document) -> None:
        super().restore(stored)
        self.by_category.restore(stored["by_category"], len(self.labels))
        for name, is_open in zip(
            self.labels.names, self.labels.table["is_delexicalized"], strict=True
        ):
            read_item(f'{name[:-1]}"")' if is_open else name)


@no_alloc
def add_products(weights: RowTable, vector: SparseVector, scores: Array) -> None:
    """Add the vector's dot product with each column to that column's score."""
    for feature in range(len(vector.keys)):
        value = vector.values[feature]
        for at in row(weights, vector.keys[feature]):
            entry = weights.entries[at]
            scores[np.uint32(entry["column"])] += value * entry["weight"]


@routine
def logits(classifiers: ClassifierTables, vector: SparseVector) -> Array:
    """Each label's logit; minus infinity for a label that no held example has."""
    scores, intercept = np.empty(len(classifiers.labels)), classifiers.parameters.intercept
    for label in range(len(scores)):
        scores[label] = intercept if classifiers.labels[label]["support"] > 0 else -np.inf
    add_products(classifiers.weights, vector, scores)
    return scores


@no_alloc
def _is_mentioned(value_key: int, values: Array) -> bool:
    for value in values:
        if value["key"] == value_key:
            return True
    return False


@routine
def score_items(
    items: ItemTables, utterance: Utterance, matches: Array, mentions: Array
) -> tuple[list[tuple[int, int, float]], SparseVector, Delexicalized]:
    """Each item that could be meant, its value's place or NO_VALUE, and its logit; then features.

    `mentions` are the gazetteer's `matches` and any other spans to delexicalise. A value that is
    mentioned is left to the delexicalised items, and a specialised item speaks for it otherwise.
    """
    classifiers, by_category, value_weights = items
    vector = featurize(utterance, matches, classifiers.parameters.features)
    found = delexicalize(utterance, mentions, classifiers.parameters.features, value_weights)
    shared, scored = logits(classifiers, vector), []
    for item, label in enumerate(classifiers.labels):
        is_specialized = not label["is_delexicalized"] and label["support"] > 0
        if is_specialized and not _is_mentioned(label["value_key"], found.values):
            scored.append((item, NO_VALUE, shared[item]))
    for place, value in enumerate(found.values):
        own, is_scored = np.zeros(len(shared)), np.zeros(len(shared), np.bool_)
        add_products(classifiers.weights, found.vectors[place], own)
        for at in range(value["first"], value["last"] + 1):
            if found.of_mention[at] != place:
                continue
            for link in row(by_category, mentions[at]["category"]):
                item = by_category.entries[link]["column"] + 0  # as int64
                if by_category.entries[link]["count"] > 0 and not is_scored[item]:
                    is_scored[item] = True
                    scored.append((item, place, shared[item] + own[item]))
    return scored, vector, found
