"""Decoding an intent jointly with its slots, over the likeliest intents and hypotheses."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.utterance import Sentence, Utterance
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.ops import argmax, highest, softmax, top
from sluice.engine.numeric.tables import Array, record
from sluice.engine.numeric.vocabulary import NO_INTENT, RESERVED_INTENTS
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.parameters import JointParameters, Parameters
from sluice.engine.pipeline.reading import Reading
from sluice.engine.slots.crf.features import token_attributes
from sluice.engine.slots.inventory import RESERVED_SLOTS
from sluice.engine.slots.rerank_features import COLUMN, new_workspace
from sluice.engine.slots.reranker import Candidates, most_candidates, rerank
from sluice.engine.text.tokenizer import hypothesis_tokens, token_count

ANY_INTENT = -1
_LEAST_ODDS = 1e-12  # so that an intent that is ruled out can still have its slots filled

# One hypothesis under one intent.
BRANCH = record(
    intent="i8",
    hypothesis="i8",
    first="i8",  # its candidates are `first:last`
    last="i8",
    best="i8",
    logit="f8",  # of the intent, from its regression alone
    has_slots="i8",  # most of the intent's examples have slot labels
    odds="f8",  # against all the branches of the likeliest hypothesis together
)


class Joint(NamedTuple):
    intents: Array  # the probability of each
    branches: Array
    candidates: Candidates
    probabilities: Array  # of the candidates, over all branches
    leading: int  # the branch of the best real intent, on the likeliest hypothesis
    answer: int  # that, or the same intent on a hypothesis that has more known values


@routine
def _contenders(scores: Array, given: int, joint: JointParameters) -> Array:
    """Slots are filled even for speech that is out of scope, so only real intents contend."""
    real, chosen = scores[RESERVED_INTENTS:], np.empty(joint.intents, np.int64)
    size = top(real, highest(real) - joint.intent_margin, chosen)
    for at in range(size):
        chosen[at] += RESERVED_INTENTS
    if given != ANY_INTENT or size == 0:
        chosen[0], size = max(given, NO_INTENT), 1
    return chosen[:size]


@routine
def _decode_slots(
    tables: Tables,
    parameters: Parameters,
    utterance: Utterance,
    matches: Array,
    branches: Array,
    out: Candidates,
    used: int,
) -> int:
    """Rerank some branches of one hypothesis, after the candidates that are already `used`."""
    hypothesis, first, last = branches[0]["hypothesis"], 0, 0
    for match in matches:
        first += match["hypothesis"] < hypothesis
        last += match["hypothesis"] <= hypothesis
    (words, _, _, context, _), slots, gazetteer = utterance, tables.slots, tables.gazetteer
    tokens = hypothesis_tokens(words, hypothesis)
    sentence = Sentence(tokens, words.characters, context, matches[first:last])
    attributes = token_attributes(slots.inventory, parameters.slots.crf, sentence)
    work, reranker = new_workspace(slots.words, sentence, attributes), parameters.reranker
    for branch in branches:
        intent = tables.intents.labels[branch["intent"]]
        room = Candidates(out.tags[used:], out.features[used:], out.scores[used:])
        size = rerank(slots, gazetteer, tables.crf, reranker, sentence, work, intent["key"], room)
        branch["first"], branch["last"] = used, used + size
        branch["best"] = used + argmax(room.scores[:size])
        branch["has_slots"] = 2 * intent["support_with_slots"] >= intent["support"]
        used += size
    return used


@inline
def slot_features(features: Array) -> tuple[float, float]:
    """What an intent's best candidate says for it: its likelihood, and its known values."""
    return features[COLUMN.filler_words] + features[COLUMN.value], features[COLUMN.known]


@routine
def _weigh_intents(
    scores: Array, branches: Array, features: Array, joint: JointParameters
) -> Array:
    """Each intent's probability. One that has no branch moves with the weakest that has."""
    gains, weakest, comparable = np.empty(len(branches)), np.inf, True
    for at, branch in enumerate(branches):
        likelihood, known = slot_features(features[branch["best"]])
        gains[at] = joint.likelihood * likelihood + joint.known_values * known
        weakest, comparable = min(weakest, gains[at]), comparable and branch["has_slots"] != 0
    joined, probabilities, total = np.empty(len(scores)), np.empty(len(scores)), 0.0
    for intent in range(len(scores)):
        joined[intent] = scores[intent] * joint.logit
    for at, branch in enumerate(branches):
        branch["logit"] = scores[branch["intent"]]
        joined[branch["intent"]] += gains[at] - weakest if comparable else 0.0
    softmax(joined, probabilities)
    for branch in branches:
        total += probabilities[branch["intent"]] + _LEAST_ODDS
    for branch in branches:
        branch["odds"] = (probabilities[branch["intent"]] + _LEAST_ODDS) / total
    return probabilities


@no_alloc
def _weigh_hypotheses(
    shares: Array, branches: Array, leading: int, features: Array, joint: JointParameters
) -> tuple[int, float]:
    """Set the odds of the other hypotheses. Returns the answer's branch, and the total odds."""
    lead, answer, best, total = branches[leading], leading, 1.0, 1.0
    for at, branch in enumerate(branches):
        if branch["hypothesis"] != lead["hypothesis"]:
            gained = features[branch["best"], COLUMN.known] - features[lead["best"], COLUMN.known]
            gained = min(max(gained, -joint.most_gained_values), joint.most_gained_values)
            ratio = shares[branch["hypothesis"]] / shares[lead["hypothesis"]]
            branch["odds"] = ratio * joint.known_value_odds**gained
            total += branch["odds"]
            if branch["odds"] > best:
                answer, best = at, branch["odds"]
    return answer, total


@routine
def decode_jointly(tables: Tables, parameters: Parameters, reading: Reading, given: int) -> Joint:
    """`given` is the intent to decode slots under, or ANY_INTENT to weigh the likeliest few."""
    utterance, matches, scores, _ = reading
    joint, shares = parameters.joint, utterance.shares
    contenders = _contenders(scores, given, joint)
    has_slots = len(tables.slots.inventory.slots) > RESERVED_SLOTS
    heard, longest = np.empty(joint.hypotheses if has_slots else 1, np.int64), 0
    heard = heard[: top(shares, joint.hypothesis_margin * highest(shares), heard)]
    for at in range(len(heard)):
        longest = max(longest, token_count(utterance.words, heard[at]))
    branches = np.zeros(len(contenders) + len(heard) - 1, BRANCH)
    room = len(branches) * most_candidates(parameters.reranker.search)
    tags, features = np.empty((room, longest), np.int32), np.empty((room, len(COLUMN)))
    out = Candidates(tags, features, np.empty(room))

    # 1. Each contending intent, on the likeliest hypothesis.
    first, others, leading = branches[: len(contenders)], branches[len(contenders) :], 0
    for at, branch in enumerate(first):
        branch["intent"], branch["hypothesis"] = contenders[at], heard[0]
    used = _decode_slots(tables, parameters, utterance, matches, first, out, 0)
    intents = _weigh_intents(scores, first, features, joint)
    for at, branch in enumerate(first):
        leading = at if branch["odds"] > first[leading]["odds"] else leading

    # 2. The leading intent, on each other hypothesis.
    for at, branch in enumerate(others):
        branch["intent"], branch["hypothesis"] = first[leading]["intent"], heard[at + 1]
        used = _decode_slots(tables, parameters, utterance, matches, others[at : at + 1], out, used)
    answer, total = _weigh_hypotheses(shares, branches, leading, features, joint)

    # 3. Each candidate's probability within its branch, times the branch's.
    probabilities = np.empty(used)
    for branch in branches:
        own = probabilities[branch["first"] : branch["last"]]
        softmax(out.scores[branch["first"] : branch["last"]], own)
        for at in range(len(own)):
            own[at] *= branch["odds"] / total
    return Joint(intents, branches, out, probabilities, leading, answer)
