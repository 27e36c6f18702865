"""Each slot of the answer, with its probability and alternatives, summed over all readings."""

import numpy as np

from sluice.engine.features.gazetteer import MATCH
from sluice.engine.numeric.jit import inline, routine, step
from sluice.engine.numeric.ops import dot, sigmoid, top
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.numeric.vocabulary import NO_INTENT
from sluice.engine.pipeline.joint import Deliberation
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.output import ABSENT, ALTERNATIVE, FAINTEST, SLOT, Finding, of_mention
from sluice.engine.slots.inventory import SPAN, resolve, spans_of
from sluice.engine.text.tokenizer import Words, hypothesis_tokens, wording_key

ALTERNATIVES_LISTED = 4
NEGLIGIBLE = 1e-4  # a reading's probability
_ANSWER, _NOTHING, _OTHERS = range(3)


@inline
def _distance(one: Struct, other: Struct) -> int:
    return int(abs(one["start"] - other["start"]) + abs(one["end"] - other["end"]))


@step
def _counterpart(spans: Array, span: Struct, answer: Array) -> int:
    """Which of another reading's spans stands for this span of the answer; -1 if none does."""
    found, nearest = -1, 1 << 30
    for at in range(len(spans)):
        if spans[at]["slot"] == span["slot"] and _distance(spans[at], span) < nearest:
            found, nearest = at, _distance(spans[at], span)
    for rival in answer[: len(answer) if found >= 0 else 0]:
        if rival["slot"] == span["slot"] and _distance(spans[found], rival) < nearest:
            return -1
    return found


@step
def _has_span(labels: Array, span: Struct) -> bool:
    inside = 2 * span["slot"]
    for at in range(span["start"], span["end"]):
        if labels[at] != inside - (at == span["start"]):
            return False
    return bool(span["end"] == len(labels) or labels[span["end"]] != inside)


@routine
def _mention(tables: Tables, words: Words, hypothesis: int, span: Struct, out: Struct) -> None:
    glossary, lexicon = tables.slots.glossary, tables.lexicon
    wording = wording_key(hypothesis_tokens(words, hypothesis), span["start"], span["end"])
    meaning = resolve(glossary, lexicon, span["slot"], wording).meaning
    out["category"], out["meaning"], out["supplied"] = (
        glossary.slots[span["slot"]]["key"],
        meaning,
        0,
    )
    out["value"] = lexicon.meanings[meaning]["key"] if meaning >= 0 else wording
    out["hypothesis"], out["start"], out["end"] = hypothesis, span["start"], span["end"]


@step
def slot_signs(mass: float, is_known: bool, doubt: float, maturity: float) -> tuple[float, ...]:
    """A span is less sure than its mass, as the true reading may be none of those weighed.

    That is likelier for a new value, a doubted intent, or a CRF of few texts.
    """
    return 1.0, np.log((mass + 1e-3) / (1.001 - mass)), 1.0 * is_known, doubt, maturity


@routine
def find_slots(
    tables: Tables, words: Words, weighed: Deliberation, findings: list[Finding]
) -> Array:
    """Returns the answer's spans as mentions for the act model, with `count` as probability."""
    labels, _, probabilities = weighed.readings
    hypothesis, best = (
        weighed.branches[weighed.answer]["hypothesis"],
        weighed.branches[weighed.answer]["best"],
    )
    answer, spans = np.empty(labels.shape[1], SPAN), np.empty(labels.shape[1], SPAN)
    answer = answer[: spans_of(labels[best, : len(hypothesis_tokens(words, hypothesis))], answer)]
    mentions, order = np.empty(len(answer), MATCH), np.empty(ALTERNATIVES_LISTED, np.int64)
    options, masses = np.empty(len(labels) + _OTHERS, MATCH), np.empty(len(labels) + _OTHERS)
    intent = weighed.branches[weighed.answer]["intent"]
    doubt = 0.0 if intent == NO_INTENT else 1.0 - weighed.intents[intent]
    for place in range(len(answer)):
        span, size = answer[place], _OTHERS
        _mention(tables, words, hypothesis, span, options[_ANSWER])
        masses[_ANSWER] = masses[_NOTHING] = 0.0
        for branch in weighed.branches:
            length = len(hypothesis_tokens(words, branch["hypothesis"]))
            for reading in range(branch["first"], branch["last"]):
                if probabilities[reading] < NEGLIGIBLE:
                    continue
                path, option = labels[reading, :length], _ANSWER
                if branch["hypothesis"] == hypothesis and _has_span(path, span):
                    masses[option] += probabilities[reading]
                    continue
                others = spans[: spans_of(path, spans)]
                at = _counterpart(others, span, answer)
                if at < 0:
                    option = _NOTHING
                else:
                    _mention(tables, words, branch["hypothesis"], others[at], options[size])
                    masses[size] = 0.0
                    while option == _NOTHING or options[option]["value"] != options[size]["value"]:
                        option += 1
                    size += option == size
                masses[option] += probabilities[reading]
        mentions[place] = options[_ANSWER]
        mass = min(masses[_ANSWER], 1.0)
        signs = slot_signs(mass, options[_ANSWER]["meaning"] >= 0, doubt, tables.slots.crf.maturity)
        mentions[place]["count"] = sure = min(mass, sigmoid(dot(tables.weights.slots, signs)))
        kept = sure / max(mass, 1e-12)  # rivals are doubted alike; the rest goes to no value
        masses[_NOTHING] += mass - sure
        for at in range(_OTHERS, size):
            masses[_NOTHING] += (1 - kept) * masses[at]
            masses[at] *= kept
        findings.append(of_mention(SLOT, span["slot"], words, options[_ANSWER], sure))
        for at in order[: top(masses[_NOTHING:size], FAINTEST, order)]:
            kind, option = (ALTERNATIVE, at + _NOTHING) if at else (ABSENT, _ANSWER)
            findings.append(of_mention(kind, 0, words, options[option], masses[at + _NOTHING]))
    return mentions
