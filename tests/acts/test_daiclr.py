"""DAICLR's features against plain formulas, and its regressions against stock River."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from river import linear_model, optim

from sluice.engine import SluiceError
from sluice.engine.acts.classifier import ClassifierParameters, Classifiers, logits
from sluice.engine.acts.features import FeatureParameters, SparseVector, featurize
from sluice.engine.acts.regression import Regression, check_river
from sluice.engine.acts.update import INTENT_ADAGRAD, ITEM_ADAGRAD, prune
from sluice.engine.features.gazetteer import MENTION
from sluice.engine.features.utterance import NbestParameters, Utterance, no_asides, pack, unpack
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Counts
from sluice.engine.schema.messages import Hypothesis, Request
from sluice.engine.text.tokenizer import tokenize
from sluice.engine.training.online import Learner

# Unequal weights, so that a feature of the wrong family shows.
SCALE = FeatureParameters(bigram=0.7, longer=0.3, skip=0.11, crossed=0.0, whole=0.0)
FLATTENING, INTERCEPT = SCALE.flattening, ClassifierParameters().intercept
compiled_logits, compiled_prune = kernel(logits), kernel(prune)


@kernel
def _featurize(packed, matches, scale):
    glyphs, shares, context, end = unpack(packed, np.int64(0))
    words = tokenize(glyphs)
    return featurize(Utterance(words, no_asides(words), shares, context, end), matches, scale)


def vector_of(request, scale=SCALE):
    return _featurize(pack(request, NbestParameters()), np.empty(0, MENTION), scale)


def features(request, scale=SCALE):
    keys, values, _ = vector_of(request, scale)
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def plain_features(text):
    words = ["|", *text.split(), "|"]
    found = Counter({(): 1.0})
    found.update((word,) for word in words[1:-1])
    for order, weight in [(2, SCALE.bigram), (3, SCALE.longer), (4, SCALE.longer)]:
        for at in range(len(words) - order + 1):
            found[tuple(words[at : at + order])] += weight
    for skipped in (1, 2, 3):
        for first, second in zip(words, words[skipped + 1 :], strict=False):
            found[first, "*", second] += SCALE.skip
    return found


def dot(one, other):
    return sum(value * other.get(key, 0) for key, value in one.items())


def sentences(count):
    draw = random.Random(0)
    return [" ".join(draw.choices("abcd", k=draw.randint(1, 9))) for _ in range(count)]


def test_ngrams_and_skip_bigrams_are_the_plain_ones_under_other_names():
    """Keys are hashes, so the vectors are compared by their values and their dot products."""
    pairs = [(features(Request(text)), plain_features(text)) for text in sentences(40)]
    for found, plain in pairs:
        assert sorted(found.values()) == pytest.approx(sorted(plain.values()))
    for (one, plain_one), (other, plain_other) in itertools.combinations(pairs, 2):
        assert dot(one, other) == pytest.approx(dot(plain_one, plain_other))


def test_a_list_is_the_weighted_sum_of_its_hypotheses():
    heard = {"thai food please": 0.6, "tie food please": 0.3, "thai foot": 0.1}
    total, expected = sum(p**FLATTENING for p in heard.values()), Counter()
    for text, p in heard.items():
        for key, value in features(Request(text)).items():
            expected[key] += value * p**FLATTENING / total
    nbest = tuple(itertools.starmap(Hypothesis, heard.items()))
    assert features(Request(nbest=nbest)) == pytest.approx(dict(expected))


def test_a_norm_scales_every_feature_but_the_bias():
    for text in sentences(5):
        found = features(Request(text), SCALE._replace(norm=3.0))
        assert math.hypot(*found.values()) == pytest.approx(math.hypot(3.0, 1.0))


def test_a_longer_feature_needs_more_examples_to_survive_pruning():
    def needed(feature):
        return 2 if "*" in feature else max(1, len(feature) - 1)

    seen, plain_seen = Counts(), Counter()
    for text in sentences(60):
        vector, plain = vector_of(Request(text)), plain_features(text)
        seen.add(vector.keys, 1)
        plain_seen.update(plain.keys())
        _, values = compiled_prune(seen.cells, vector)
        expected = [value for name, value in plain.items() if plain_seen[name] >= needed(name)]
        assert sorted(values) == pytest.approx(sorted(expected))


@pytest.mark.parametrize(("rate", "damping"), [INTENT_ADAGRAD, ITEM_ADAGRAD])
def test_the_table_learns_and_scores_as_one_stock_regression_for_each_label(rate, damping):
    draw, classifiers = random.Random(0), Classifiers(ClassifierParameters())
    labels = [classifiers.labels.number(name) for name in "abcde"]
    classifiers.labels.support(labels, 1)
    regression = Regression(classifiers.weights, INTERCEPT, rate, damping)
    stock = {
        label: linear_model.LogisticRegression(
            optim.AdaGrad(rate, eps=damping), intercept_init=INTERCEPT, intercept_lr=0.0
        )
        for label in labels
    }
    for _ in range(300):
        x = {
            str(word): draw.uniform(0.1, 2) for word in draw.sample(range(40), draw.randint(2, 12))
        }
        keys, values = np.array(list(map(name_key, x))), np.array(list(x.values()))
        vector = SparseVector(keys, values, np.ones(len(x), np.int8))
        p = 1 / (1 + np.exp(-compiled_logits(classifiers.tables, vector)[labels]))
        assert p == pytest.approx(
            [each.predict_proba_one(x)[True] for each in stock.values()], rel=1e-4
        )
        for label in draw.sample(labels, 3):
            y = any(int(word) % 10 == label for word in x)
            regression.learn_one(label, keys, dict(enumerate(x.values())), y)
            stock[label].learn_one(x, y)


@pytest.mark.parametrize("dropped", ["look_ahead", "step"])
def test_a_river_that_stops_calling_the_optimiser_is_refused_at_the_start(monkeypatch, dropped):
    def learn_one(model, x, y):
        weights = {}
        if dropped != "look_ahead":
            model.optimizer.look_ahead(w=weights)
        p = 1 / (1 + math.exp(-sum(weights.get(name, 0) * x[name] for name in x)))
        if dropped != "step":
            model.optimizer.step(w=weights, g={name: (p - y) * x[name] for name in x})

    monkeypatch.setattr(linear_model.LogisticRegression, "learn_one", learn_one)
    check_river.cache_clear()
    with pytest.raises(SluiceError, match="River does not step"):
        Learner()
    dropped = None
    Learner()
