"""A whole parse in compiled code: intents with their slots, then acts, then whether to abstain."""

import numpy as np

from sluice.engine.abstention.features import are_slips, familiarity
from sluice.engine.abstention.threshold import height
from sluice.engine.acts.classifier import decide_items
from sluice.engine.acts.delexicalize import build_views
from sluice.engine.acts.features import describe, flatten
from sluice.engine.features.gazetteer import MATCH, find_matches
from sluice.engine.features.utterance import Speech, decode
from sluice.engine.numeric.jit import kernel, routine
from sluice.engine.numeric.ops import dot, sigmoid, top
from sluice.engine.numeric.tables import Array
from sluice.engine.numeric.vocabulary import NO_INTENT
from sluice.engine.pipeline.joint import Deliberation, deliberate
from sluice.engine.pipeline.marginals import find_slots
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.output import END, FAINTEST, INTENT, ITEM, Finding, of_mention
from sluice.engine.slots.rerank_features import FILLER_WORDS, KNOWN
from sluice.engine.text.tokenizer import Words, hypothesis_tokens, wording_key

INTENTS_LISTED = 5
USUAL_FILLERS = -4.0  # log probability per token, assumed for an intent that has no slot labels


@routine
def scope_signs(tables: Tables, words: Words, weighed: Deliberation) -> tuple[float, ...]:
    """What tells speech of the leading intent from speech on another topic."""
    branch = weighed.branches[weighed.leading]
    intent, tokens = (
        tables.intents.labels[branch["intent"]],
        hypothesis_tokens(words, branch["hypothesis"]),
    )
    known, evidence = (
        familiarity(tables.familiar, intent["key"], tokens),
        weighed.readings.evidence[branch["best"]],
    )
    fillers = evidence[FILLER_WORDS] / (len(tokens) + 1) if branch["has_slots"] else USUAL_FILLERS
    certainty = np.inf if known.was_said else 0.0 if known.heard or evidence[KNOWN] else -np.inf
    return (
        certainty,
        branch["logit"],
        known.pairs,
        known.keyword,
        min(evidence[KNOWN], 3.0),
        fillers,
    )


@routine
def _margin_over_abstaining(tables: Tables, words: Words, weighed: Deliberation) -> float:
    weights, signs = tables.weights, scope_signs(tables, words, weighed)
    score = signs[0] + dot(weights.scope, signs[1:])
    intent = tables.intents.labels[weighed.branches[weighed.leading]["intent"]]
    return float(score - height(tables.bar, intent["support"]))


@routine
def _find_acts(
    tables: Tables, speech: Speech, matches: Array, spans: Array, findings: list[Finding]
) -> None:
    """A span that no list holds is abstracted too, unless it is just the recogniser's noise."""
    words, shares, context, _ = speech
    mentions, size = np.empty(len(matches) + len(spans), MATCH), len(matches)
    for at in range(size):
        mentions[at] = matches[at]
    for span in spans:
        said = hypothesis_tokens(words, span["hypothesis"])[span["start"] : span["end"]]
        if span["meaning"] < 0 and not are_slips(tables.familiar, said):
            mentions[size] = span
            size += 1
    mentions, recipe, weights = mentions[:size], tables.items.recipe, flatten(shares)
    bag = describe(words, weights, context, matches, recipe)
    views = build_views(words, shares, weights, context, mentions, recipe)
    for decision in decide_items(tables.items, tables.served, bag, mentions, views):
        p = sigmoid(decision["logit"])
        if decision["view"] >= 0:
            mention = mentions[views.leaders[decision["view"]]]
            p *= mention["count"] if mention["meaning"] < 0 else 1.0
            if p >= FAINTEST:
                findings.append(of_mention(ITEM, decision["item"], words, mention, p))
        elif p >= FAINTEST:
            findings.append((ITEM, decision["item"], -1, -1, 0, 0, p))


@kernel
def understand(tables: Tables, packed: bytes, given: int) -> list[Finding]:
    """Parse each of the utterances that lie end to end in `packed`."""
    findings = [(0, 0, 0, 0, 0, 0, 0.0) for _ in range(0)]  # empty, but numba sees its type
    order, start = np.empty(INTENTS_LISTED + 1, np.int64), 0
    while 8 * start < len(packed):
        speech = decode(packed, start)
        words, start = speech.words, speech.end
        matches = find_matches(tables.lexicon, words)
        weighed = deliberate(tables, speech, matches, given)
        for intent in order[: top(weighed.intents, 0.0, order)]:
            if intent != NO_INTENT:
                findings.append((INTENT, intent, 0, 0, 0, 0, weighed.intents[intent]))
        spans = find_slots(tables, words, weighed, findings)
        if len(tables.items.labels):
            _find_acts(tables, speech, matches, spans, findings)
        wording = wording_key(words.tokens, 0, words.bounds[1])
        margin = _margin_over_abstaining(tables, words, weighed)
        findings.append(
            (END, wording, 0, weighed.branches[weighed.answer]["hypothesis"], 0, 0, margin)
        )
    return findings
