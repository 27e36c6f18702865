"""A whole parse in compiled code: intents, then slots, then acts, each feeding the next."""

from typing import NamedTuple

import numpy as np

from sluice.engine import familiarity
from sluice.engine.acts.features import describe, flatten
from sluice.engine.acts.scoring import (
    NO_INTENT,
    OUT_OF_SCOPE,
    ClassifierTables,
    decide_items,
    logits,
    sigmoid,
)
from sluice.engine.acts.views import build_views
from sluice.engine.compiled import kernel, routine, step
from sluice.engine.lexicon import MATCH, LexiconTables, find_matches
from sluice.engine.slots import evidence
from sluice.engine.slots.evidence import Scene, set_scene
from sluice.engine.slots.glossary import SPAN, resolve, spans_of
from sluice.engine.slots.model import SlotTables
from sluice.engine.slots.readings import Ranker, Readings, new_readings, rank_readings
from sluice.engine.speech import Speech, decode
from sluice.engine.tables import Array, RowTable
from sluice.engine.tokens import NO_WORDS, wording_key

CONTENDERS = 3  # intents that are read for slots
CONTENDING_MARGIN = 5.0  # logits below the best
HYPOTHESES_READ = 3
HYPOTHESIS_MARGIN = 0.15  # of the best hypothesis's share
INTENTS_LISTED = 5
ALTERNATIVES_LISTED = 4
FAINTEST = 0.01  # of a listed act or alternative

# What a parse finds is a list of (kind, label, meaning, hypothesis, start, end, p). A value is a
# meaning's, or if that is -1, the hypothesis's code points start..end. An END closes each parse:
# its label is the key of the first hypothesis's wording, and its p is that of being in scope.
Finding = tuple[int, int, int, int, int, int, float]
INTENT, SLOT, ALTERNATIVE, ABSENT, ITEM, END = range(6)

# Evidence for an intent.
LOGIT, FILLERS, VALUES, LIFT, SAID, KNOWN, READING, JOINT = range(8)

# A set of readings: one hypothesis under one intent.
BRANCH = np.dtype(
    [
        ("intent", "i8"),
        ("hypothesis", "i8"),
        ("first", "i8"),
        ("last", "i8"),
        ("best", "i8"),
        ("p", "f8"),
    ]
)


class Weights(NamedTuple):
    ranker: Ranker
    intents: Array
    scope: Array
    acts: Array


class Tables(NamedTuple):
    lexicon: LexiconTables
    intents: ClassifierTables
    items: ClassifierTables
    served: RowTable
    slots: SlotTables
    familiar: Array
    weights: Weights


class Deliberation(NamedTuple):
    """Everything that was weighed. Each reading's score has become its probability."""

    intents: Array  # probabilities
    branches: Array  # the answer's first
    readings: Readings
    grounds: Array  # the evidence for each contending intent, in the order of `contenders`
    contenders: Array
    signs: Array


@step
def _top(scores: Array, floor: float, chosen: Array) -> int:
    """Fill `chosen` with the places of the highest scores above a floor, best first."""
    size = 0
    for at in range(len(scores)):
        if scores[at] > floor:
            place = min(size, len(chosen) - 1)
            while place > 0 and scores[chosen[place - 1]] < scores[at]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place] = at
            size = min(size + 1, len(chosen))
            if size == len(chosen):
                floor = scores[chosen[size - 1]]
    return size


@step
def _softmax(scores: Array) -> int:
    """In place. Returns the place of the best."""
    best, total = 0, 0.0
    for at in range(len(scores)):
        best = at if scores[at] > scores[best] else best
    top = scores[best]
    for at in range(len(scores)):
        scores[at] = np.exp(scores[at] - top) if scores[at] > top - 30 else 0.0
        total += scores[at]
    for at in range(len(scores) if total else 0):
        scores[at] /= total
    return best


@step
def _dot(weights: Array, values: Array) -> float:
    total = 0.0
    for at in range(len(weights)):
        total += weights[at] * values[at]
    return total


@routine
def _scene(tables: Tables, speech: Speech, matches: Array, hypothesis: int) -> Scene:
    first, words = 0, speech.words
    while first < len(matches) and matches[first]["hypothesis"] < hypothesis:
        first += 1
    last = first
    while last < len(matches) and matches[last]["hypothesis"] == hypothesis:
        last += 1
    tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
    return set_scene(tables.slots, tokens, words.characters, speech.context, matches[first:last])


@routine
def _read(tables: Tables, scene: Scene, readings: Readings, first: int, branch: Array) -> int:
    room = Readings(readings.labels[first:], readings.evidence[first:], readings.scores[first:])
    intent = tables.intents.labels[branch["intent"]]["key"]
    size = rank_readings(tables.slots, tables.lexicon, tables.weights.ranker, scene, intent, room)
    branch["first"], branch["last"] = first, first + size
    branch["best"] = first + _softmax(room.scores[:size])
    return first + size


@routine
def deliberate(tables: Tables, speech: Speech, matches: Array, given: int) -> Deliberation:
    """`given` is the intent to read slots under, or -1 to weigh the likeliest few."""
    words, shares, context, _ = speech
    labels, ranker = tables.intents.labels, tables.weights.ranker
    scores, contenders, size = np.full(len(labels), -np.inf), np.empty(CONTENDERS, np.int64), 0
    if len(labels) > OUT_OF_SCOPE + 1:
        recipe = tables.intents.recipe
        bag = describe(words, flatten(shares, recipe.flattening), context, matches, recipe)
        scores = logits(tables.intents, bag)
        scores[NO_INTENT] = -np.inf
        size = _top(scores, -np.inf, contenders)
        while size > 1 and scores[contenders[size - 1]] < scores[contenders[0]] - CONTENDING_MARGIN:
            size -= 1
    if given >= 0 or size == 0:
        contenders[0], size = max(given, NO_INTENT), 1

    hypotheses = np.zeros(HYPOTHESES_READ, np.int64)
    heard = _top(shares, 0.0, hypotheses)
    longest = 0
    for hypothesis in range(len(shares)):
        longest = max(longest, words.bounds[hypothesis + 1] - words.bounds[hypothesis])
    readings = new_readings((size + heard - 1) * (ranker.paths + ranker.edits) + 1, longest)
    branches, used = np.empty(size + heard, BRANCH), 0

    scene = _scene(tables, speech, matches, hypotheses[0])
    grounds, signs = np.empty((size, JOINT)), np.zeros((size, familiarity.SIGNS))
    comparable = True
    for at in range(size):
        branch, intent = branches[at], labels[contenders[at]]
        branch["intent"], branch["hypothesis"] = contenders[at], hypotheses[0]
        used = _read(tables, scene, readings, used, branch)
        best = readings.evidence[branch["best"]]
        length = familiarity.read_signs(
            tables.familiar, intent["key"], scene.tokens, readings.labels[branch["best"]], signs[at]
        )
        signs[at, familiarity.LOGIT] = scores[contenders[at]]
        signs[at, familiarity.SKELETON] = best[evidence.FILLER_WORDS] / (length + 1)
        signs[at, familiarity.EXAMPLES] = np.log1p(intent["support"])
        signs[at, familiarity.INTENTS] = np.log(len(labels) - 1)
        grounds[at, LOGIT], grounds[at, FILLERS] = (
            scores[contenders[at]],
            best[evidence.FILLER_WORDS],
        )
        grounds[at, VALUES], grounds[at, KNOWN] = best[evidence.VALUE], best[evidence.KNOWN]
        grounds[at, READING] = best[evidence.SLOT_SET]
        grounds[at, LIFT], grounds[at, SAID] = (
            signs[at, familiarity.LIFT],
            signs[at, familiarity.SAID],
        )
        comparable &= 2 * intent["detail"] >= intent["support"]
    if not comparable:  # an intent whose examples have no slot labels has no slot evidence
        grounds[:, FILLERS] = grounds[:, VALUES] = grounds[:, KNOWN] = grounds[:, READING] = 0.0

    # An intent that was not read keeps its distance from the weakest that was.
    weights, least = tables.weights.intents, np.inf
    for at in range(size):
        least = min(least, _dot(weights[1:], grounds[at, 1:]))
    for intent in range(len(scores)):
        scores[intent] *= weights[LOGIT]
    for at in range(size):
        scores[contenders[at]] += _dot(weights[1:], grounds[at, 1:]) - least
    _softmax(scores)
    winner = 0
    for at in range(size):
        branches[at]["p"] = scores[contenders[at]] if size > 1 else 1.0
        # Slots are filled even for speech that is out of scope, as if under the best real intent.
        better = branches[at]["p"] > branches[winner]["p"] or contenders[winner] == OUT_OF_SCOPE
        winner = at if better and contenders[at] != OUT_OF_SCOPE else winner
    branches[size] = branches[0]
    branches[0] = branches[winner]
    branches[winner] = branches[size]

    count = size
    for at in range(1, heard):
        ratio = shares[hypotheses[at]] / shares[hypotheses[0]]
        if ratio >= HYPOTHESIS_MARGIN and len(tables.slots.glossary.slots) > 1:
            branch = branches[count]
            branch["intent"], branch["hypothesis"] = branches[0]["intent"], hypotheses[at]
            used = _read(
                tables, _scene(tables, speech, matches, hypotheses[at]), readings, used, branch
            )
            gain = (
                readings.evidence[branch["best"], evidence.KNOWN]
                - readings.evidence[branches[0]["best"], evidence.KNOWN]
            )
            branch["p"] = ratio * np.exp(tables.weights.acts[2] * gain)
            count += 1
    total, answer = 0.0, 0
    for at in range(count):
        total += branches[at]["p"]
        answer = (
            at if at >= size and branches[at]["p"] > max(1.0, branches[answer]["p"]) else answer
        )
    for branch in branches[:count]:
        for reading in range(branch["first"], branch["last"]):
            readings.scores[reading] *= branch["p"] / total
    branches[count] = branches[0]
    branches[0] = branches[answer]
    branches[answer] = branches[count]
    return Deliberation(
        scores, branches[:count], readings, grounds, contenders[:size], signs[winner]
    )


@step
def _counterpart(spans: Array, span: Array, chosen: Array, same_text: bool) -> int:
    """Which of another reading's spans says what `span` says in the answer; -1 if none does."""
    found, nearest = -1, 1 << 30
    for at in range(len(spans)):
        other = spans[at]
        distance = abs(other["start"] - span["start"]) + abs(other["end"] - span["end"])
        if other["slot"] != span["slot"] or distance >= nearest:
            continue
        taken = False
        for rival in chosen:
            closer = (
                abs(other["start"] - rival["start"]) + abs(other["end"] - rival["end"]) < distance
            )
            taken |= rival["slot"] == span["slot"] and closer
        if not taken:
            found, nearest = at, distance
    return found


@routine
def _find_slots(
    tables: Tables, speech: Speech, weighed: Deliberation, findings: list[Finding]
) -> Array:
    """Report the answer's spans with their alternatives. Returns them as mentions for the acts."""
    words, (labels, _, probabilities), answer = speech.words, weighed.readings, weighed.branches[0]
    glossary, lexicon = tables.slots.glossary, tables.lexicon
    chosen, spans = np.empty(labels.shape[1], SPAN), np.empty(labels.shape[1], SPAN)
    length = words.bounds[answer["hypothesis"] + 1] - words.bounds[answer["hypothesis"]]
    chosen = chosen[: spans_of(labels[answer["best"], :length], chosen)]
    mentions = np.empty(len(chosen), MATCH)
    options, masses = np.empty(len(labels) + 2, MATCH), np.empty(len(labels) + 2)
    order = np.empty(ALTERNATIVES_LISTED, np.int64)
    for place in range(len(chosen)):
        span, size = chosen[place], 2
        _name(glossary, lexicon, words, answer["hypothesis"], span, options[0])
        masses[0] = masses[1] = 0.0  # the answer's value, and no value
        for branch in weighed.branches:
            hypothesis = branch["hypothesis"]
            length = words.bounds[hypothesis + 1] - words.bounds[hypothesis]
            for reading in range(branch["first"], branch["last"]):
                if probabilities[reading] < 1e-4:
                    continue
                others = spans[: spans_of(labels[reading, :length], spans)]
                at, option = _counterpart(others, span, chosen, True), 1
                same = hypothesis == answer["hypothesis"]
                if (
                    at >= 0
                    and same
                    and others[at]["start"] == span["start"]
                    and others[at]["end"] == span["end"]
                ):
                    option = 0
                elif at >= 0:
                    _name(glossary, lexicon, words, hypothesis, others[at], options[size])
                    masses[size], option = 0.0, 0
                    while option == 1 or options[option]["value"] != options[size]["value"]:
                        option += 1
                    size += option == size
                masses[option] += probabilities[reading]
        mentions[place] = options[0]
        mentions[place]["count"] = masses[0]
        findings.append(_finding(SLOT, span["slot"], words, options[0], min(masses[0], 1.0)))
        for at in order[: _top(masses[1:size], FAINTEST, order)]:
            option = options[at + 1 if at else 0]
            findings.append(
                _finding(ALTERNATIVE if at else ABSENT, 0, words, option, masses[at + 1])
            )
    return mentions


@step
def _name(glossary, lexicon, words, hypothesis, span, out) -> None:
    tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
    wording = wording_key(tokens, span["start"], span["end"])
    meaning = resolve(glossary, lexicon, span["slot"], wording)[0]
    out["category"], out["meaning"], out["supplied"] = (
        glossary.slots[span["slot"]]["key"],
        meaning,
        0,
    )
    out["value"] = lexicon.meanings[meaning]["key"] if meaning >= 0 else wording
    out["hypothesis"], out["start"], out["end"] = hypothesis, span["start"], span["end"]


@step
def _finding(kind: int, label: int, words, mention: Array, p: float) -> Finding:
    first = words.bounds[mention["hypothesis"]]
    start, end = (
        words.tokens[first + mention["start"]]["start"],
        words.tokens[first + mention["end"] - 1]["end"],
    )
    return (
        np.int64(kind),
        np.int64(label),
        np.int64(mention["meaning"]),
        np.int64(mention["hypothesis"]),
        np.int64(start),
        np.int64(end),
        p,
    )


@routine
def _find_acts(
    tables: Tables, speech: Speech, matches: Array, spans: Array, findings: list[Finding]
) -> None:
    words, shares, context, _ = speech
    mentions, size = np.empty(len(matches) + len(spans), MATCH), len(matches)
    for at in range(size):
        mentions[at] = matches[at]
    for span in spans:
        first = words.bounds[span["hypothesis"]]
        said = words.tokens[first + span["start"] : first + span["end"]]
        if span["meaning"] < 0 and not familiarity.are_slips(tables.familiar, said):
            mentions[size] = span
            size += 1
    mentions, recipe = mentions[:size], tables.items.recipe
    weights = flatten(shares, recipe.flattening)
    bag = describe(words, weights, context, matches, recipe)
    views = build_views(words, shares, weights, context, mentions, recipe)
    scale, shift = tables.weights.acts[0], tables.weights.acts[1]
    for decision in decide_items(tables.items, tables.served, bag, mentions, views):
        p = sigmoid(scale * decision["logit"] + shift)
        if decision["view"] < 0:
            if p >= FAINTEST:
                findings.append((ITEM, decision["item"], -1, -1, 0, 0, p))
            continue
        mention = mentions[views.leaders[decision["view"]]]
        p *= mention["count"] if mention["meaning"] < 0 else 1.0
        if p >= FAINTEST:
            findings.append(_finding(ITEM, decision["item"], words, mention, p))


@kernel
def understand(tables: Tables, packed: bytes, given: int) -> list[Finding]:
    """Parse each of the utterances that lie end to end in `packed`."""
    findings = [(0, 0, 0, 0, 0, 0, 0.0) for _ in range(0)]
    order, start = np.empty(INTENTS_LISTED + 1, np.int64), np.int64(0)
    while 8 * start < len(packed):
        speech = decode(packed, start)
        words, start = speech.words, speech.end
        matches = find_matches(tables.lexicon, words)
        weighed = deliberate(tables, speech, matches, given)
        for intent in order[: _top(weighed.intents, -1.0, order)]:
            if intent != NO_INTENT and tables.intents.labels[intent]["support"] > 0:
                findings.append((INTENT, intent, 0, 0, 0, 0, weighed.intents[intent]))
        spans = _find_slots(tables, speech, weighed, findings)
        if len(tables.items.labels):
            _find_acts(tables, speech, matches, spans, findings)
        wording = wording_key(words.tokens, 0, words.bounds[1])
        in_scope = sigmoid(_dot(tables.weights.scope, weighed.signs))
        if weighed.signs[familiarity.SAID] > 0:
            in_scope = 1.0
        elif weighed.signs[familiarity.UNHEARD] == 1 or wording == NO_WORDS:
            in_scope = 0.0
        findings.append((END, wording, 0, weighed.branches[0]["hypothesis"], 0, 0, in_scope))
    return findings
