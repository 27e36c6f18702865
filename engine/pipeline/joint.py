"""Choosing an intent together with its slots, over the likeliest intents and hypotheses."""

from typing import NamedTuple

import numpy as np

from sluice.engine.acts.classifier import logits
from sluice.engine.acts.features import describe, flatten
from sluice.engine.features.utterance import Speech
from sluice.engine.numeric.jit import routine, step
from sluice.engine.numeric.ops import argmax, softmax, top
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.numeric.vocabulary import NO_INTENT, OUT_OF_SCOPE, RESERVED_INTENTS
from sluice.engine.pipeline.model import Tables
from sluice.engine.slots.inventory import RESERVED_SLOTS
from sluice.engine.slots.rerank_features import FILLER_WORDS, KNOWN, VALUE, Scene, set_scene
from sluice.engine.slots.reranker import Readings, most_readings, new_readings, rank_readings
from sluice.engine.text.tokenizer import hypothesis_tokens

INTENTS_READ = 3
INTENT_MARGIN = 4.0  # logits below the best, past which slot evidence hardly ever decides
HYPOTHESES_READ = 3
HYPOTHESIS_MARGIN = 0.2  # of the best hypothesis's share
KNOWN_VALUE_ODDS = 3.0  # for a hypothesis, of each value that it has and the best one lacks

# The readings `first:last` of one hypothesis under one intent.
BRANCH = np.dtype(
    [
        ("intent", "i8"),
        ("hypothesis", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("best", "i8"),
        ("logit", "f8"),  # of the intent, from its regression alone
        ("has_slots", "i8"),  # most of the intent's examples have slot labels
        ("p", "f8"),
    ]
)


class Deliberation(NamedTuple):
    """Everything that was weighed. The readings' scores have become probabilities."""

    intents: Array  # the probability of each
    readings: Readings
    branches: Array
    leading: int  # the branch of the best real intent, on the likeliest hypothesis
    answer: int  # that, or the same intent on a hypothesis that makes more sense


@routine
def _intent_logits(tables: Tables, speech: Speech, matches: Array) -> Array:
    intents = tables.intents
    if len(intents.labels) == RESERVED_INTENTS:
        return np.full(RESERVED_INTENTS, -np.inf)
    weights = flatten(speech.shares)
    scores = logits(
        intents, describe(speech.words, weights, speech.context, matches, intents.recipe)
    )
    scores[NO_INTENT] = -np.inf
    return scores


@step
def _contenders(scores: Array, given: int, chosen: Array) -> int:
    """Slots are filled even for speech that is out of scope, so only real intents contend."""
    out_of_scope, scores[OUT_OF_SCOPE] = scores[OUT_OF_SCOPE], -np.inf
    size = top(scores, scores[argmax(scores)] - INTENT_MARGIN, chosen)
    scores[OUT_OF_SCOPE] = out_of_scope
    if given >= 0 or size == 0:
        chosen[0], size = max(given, NO_INTENT), 1
    return size


@routine
def _scene(tables: Tables, speech: Speech, matches: Array, hypothesis: int) -> Scene:
    first, last = 0, 0
    for match in matches:
        first += match["hypothesis"] < hypothesis
        last += match["hypothesis"] <= hypothesis
    tokens, characters = hypothesis_tokens(speech.words, hypothesis), speech.words.characters
    return set_scene(tables.slots, tokens, characters, speech.context, matches[first:last])


@routine
def _read(tables: Tables, scene: Scene, readings: Readings, first: int, branch: Struct) -> int:
    room = Readings(readings.labels[first:], readings.evidence[first:], readings.scores[first:])
    intent = tables.intents.labels[branch["intent"]]
    ranker = tables.weights.ranker
    size = rank_readings(tables.slots, tables.lexicon, ranker, scene, intent["key"], room)
    softmax(room.scores[:size])
    branch["first"], branch["last"] = first, first + size
    branch["best"] = first + argmax(room.scores[:size])
    branch["has_slots"] = 2 * intent["detail"] >= intent["support"]
    return first + size


@step
def slot_grounds(evidence: Array) -> tuple[float, float]:
    """What an intent's best reading says for it: its likelihood, and its known values."""
    return evidence[FILLER_WORDS] + evidence[VALUE], evidence[KNOWN]


@step
def _join(weights: Array, evidence: Array, branches: Array, scores: Array) -> None:
    """Turn logits into probabilities. An unread intent moves with the weakest one read."""
    least, comparable = np.inf, True
    for branch in branches:
        likelihood, known = slot_grounds(evidence[branch["best"]])
        branch["p"] = weights[1] * likelihood + weights[2] * known
        least, comparable = min(least, branch["p"]), comparable and branch["has_slots"] != 0
    for intent in range(len(scores)):
        scores[intent] *= weights[0]
    for branch in branches:
        scores[branch["intent"]] += branch["p"] - least if comparable else 0.0
    softmax(scores)
    total = 0.0
    for branch in branches:
        branch["p"] = scores[branch["intent"]] + 1e-12
        total += branch["p"]
    for branch in branches:
        branch["p"] /= total


@routine
def deliberate(tables: Tables, speech: Speech, matches: Array, given: int) -> Deliberation:
    """`given` is the intent to read slots under, or -1 to weigh the likeliest few."""
    scores, contenders = _intent_logits(tables, speech, matches), np.empty(INTENTS_READ, np.int64)
    size = _contenders(scores, given, contenders)
    shares, bounds = speech.shares, speech.words.bounds
    has_slots = len(tables.slots.glossary.slots) > RESERVED_SLOTS
    hypotheses = np.zeros(HYPOTHESES_READ if has_slots else 1, np.int64)
    heard, longest = top(shares, HYPOTHESIS_MARGIN * shares[argmax(shares)], hypotheses), 0
    for hypothesis in hypotheses[:heard]:
        longest = max(longest, bounds[hypothesis + 1] - bounds[hypothesis])
    branches, used = np.empty(size + heard - 1, BRANCH), 0
    readings = new_readings(len(branches) * most_readings(tables.weights.ranker), longest)

    scene = _scene(tables, speech, matches, hypotheses[0])
    for at in range(size):
        branch = branches[at]
        branch["intent"], branch["hypothesis"] = contenders[at], hypotheses[0]
        branch["logit"] = scores[contenders[at]]
        used = _read(tables, scene, readings, used, branch)
    _join(tables.weights.intents, readings.evidence, branches[:size], scores)
    leading = 0
    for at in range(size):
        leading = at if branches[at]["p"] > branches[leading]["p"] else leading

    answer, best, total = leading, 1.0, 1.0
    known = readings.evidence[branches[leading]["best"], KNOWN]
    for at in range(size, len(branches)):
        branch, hypothesis = branches[at], hypotheses[at - size + 1]
        branch["intent"], branch["hypothesis"] = branches[leading]["intent"], hypothesis
        used = _read(tables, _scene(tables, speech, matches, hypothesis), readings, used, branch)
        gained = min(max(readings.evidence[branch["best"], KNOWN] - known, -2.0), 2.0)
        branch["p"] = shares[hypothesis] / shares[hypotheses[0]] * KNOWN_VALUE_ODDS**gained
        total += branch["p"]
        if branch["p"] > best:
            answer, best = at, branch["p"]
    for branch in branches:
        for reading in range(branch["first"], branch["last"]):
            readings.scores[reading] *= branch["p"] / total
    return Deliberation(scores, readings, branches, leading, answer)
