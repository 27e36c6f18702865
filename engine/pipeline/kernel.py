"""A whole parse in compiled code: intents with their slots, then acts, then whether to abstain."""

import numpy as np

from sluice.engine.abstention.features import AbstentionParameters, ScopeFeatures, scope_score
from sluice.engine.abstention.threshold import threshold_for
from sluice.engine.acts.classifier import NO_VALUE, ItemTables, score_items
from sluice.engine.features.gazetteer import MENTION, UNLISTED
from sluice.engine.features.insertions import are_insertions
from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric.jit import Box, kernel, no_alloc, routine
from sluice.engine.numeric.ops import sigmoid, top
from sluice.engine.numeric.tables import Array, count
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE, RESERVED_INTENTS
from sluice.engine.pipeline import output
from sluice.engine.pipeline.boundaries import find_boundaries, refers_back
from sluice.engine.pipeline.joint import Joint, decode_jointly
from sluice.engine.pipeline.marginals import find_slots
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.parameters import Parameters
from sluice.engine.pipeline.reading import read
from sluice.engine.schema.results import INTENTS_LISTED
from sluice.engine.slots.rerank_features import COLUMN
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import hypothesis_tokens, token_count


@no_alloc
def score_scope(
    tables: Tables, parameters: AbstentionParameters, utterance: Utterance, joint: Joint
) -> tuple[float, ScopeFeatures]:
    """How like the leading intent's examples the utterance is."""
    branch, words = joint.branches[joint.leading], utterance.words
    intent, hypothesis = tables.intents.labels[branch["intent"]], branch["hypothesis"]
    features = joint.candidates.features[branch["best"]]
    tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
    fillers = parameters.usual_fillers
    if branch["has_slots"]:
        fillers = features[COLUMN.filler_words] / (len(tokens) + 1)
    logit, known = branch["logit"], features[COLUMN.known]
    return scope_score(
        tables.word_counts,
        parameters,
        intent["key"],
        tokens,
        utterance.context,
        logit,
        known,
        fillers,
    )


@routine
def _find_items(
    items: ItemTables, word_counts: Array, utterance: Utterance, matches: Array, slots: Array
) -> list[output.FoundItem]:
    """A slot that no list holds is delexicalised too, unless it is just the recogniser's noise."""
    found = [(0, output.no_value(0.0)) for _ in range(0)]  # empty, but numba sees its type
    if not len(items.classifiers.labels):
        return found
    mentions, size = np.empty(len(matches) + len(slots), MENTION), len(matches)
    for at in range(size):
        mentions[at] = matches[at]
    for slot in slots:
        said = hypothesis_tokens(utterance.words, slot["hypothesis"])[slot["start"] : slot["end"]]
        if slot["value_number"] == UNLISTED and not are_insertions(word_counts, said):
            mentions[size] = slot
            size += 1
    scored, _, delexicalized = score_items(items, utterance, matches, mentions[:size])
    for item, place, logit in scored:
        value = output.no_value(sigmoid(logit))
        if place != NO_VALUE:
            mention = mentions[delexicalized.values[place]["first"]]
            value = output.found_value(utterance.words, mention, sigmoid(logit) * mention["p"])
        if value[-1] >= output.LEAST_LISTED:
            found.append((item, value))
    return found


@routine
def _offsets(tokens: Array) -> list[tuple[int, int]]:
    return [(token["start"] + 0, token["end"] + 0) for token in tokens if token["kind"] != SOFT]


@kernel
def box_model(tables: Tables, parameters: Parameters) -> Box:
    return Box((tables, parameters))  # type: ignore[no-untyped-call]


@kernel
def understand(model: Box, packed: bytes, given: int) -> list[output.Parse]:
    """Parse each of the utterances that lie end to end in `packed`."""
    tables, parameters = model.contents
    parses, order, start = [], np.empty(INTENTS_LISTED, np.int64), 0
    while 8 * start < len(packed):
        reading = read(tables, parameters.reading, packed, start)
        utterance, matches, _, wordings = reading
        words, start = utterance.words, utterance.end
        joint = decode_jointly(tables, parameters, reading, given)
        real = joint.intents[RESERVED_INTENTS:]
        intents = [(RESERVED_INTENTS + at, real[at]) for at in order[: top(real, 0.0, order)]]
        slots, mentions = find_slots(tables, parameters.marginals, words, joint)
        items = _find_items(tables.items, tables.word_counts, utterance, matches, mentions)
        score, _ = score_scope(tables, parameters.abstention, utterance, joint)
        examples = tables.intents.labels[joint.branches[joint.leading]["intent"]]["support"]
        is_in_scope = len(intents) > 0 and intents[0][1] > joint.intents[OUT_OF_SCOPE]
        abstains = not (is_in_scope and score >= threshold_for(tables.threshold, examples))
        hypothesis = joint.branches[joint.answer]["hypothesis"]
        boundaries = find_boundaries(tables, parameters.segments, reading, hypothesis, score)
        length = fillers = token_count(words, hypothesis)
        for mention in mentions:
            fillers -= mention["end"] - mention["start"]
        logit, tokens = joint.branches[joint.leading]["logit"], hypothesis_tokens(words, hypothesis)
        evidence = score, logit, length, fillers, refers_back(tokens)
        is_pinned = count(tables.pins, wordings[0]) or count(tables.pins, wordings[1])
        wording = wordings, _offsets(words.tokens[: words.bounds[1] if is_pinned else 0])
        parses.append(
            (wording, evidence, boundaries, (hypothesis, abstains, intents, slots, items))
        )
    return parses
