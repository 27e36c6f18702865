"""The evidence for one reading of a text: what each model thinks of its spans and its fillers."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import LexiconTables
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import routine, step
from sluice.engine.numeric.ops import dot
from sluice.engine.numeric.tables import Array, Struct, count
from sluice.engine.slots import hdpsm, language_models
from sluice.engine.slots.crf.features import token_attributes
from sluice.engine.slots.inventory import SPAN, resolve, spans_of
from sluice.engine.slots.model import CONTENT, FILLERS, SlotTables, filler_phrases, set_phrase
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import NO_WORDS, wording_key

# The kinds of evidence. The first are about each span, and are summed over a reading's spans.
SPANS, VALUE, SPELT_OUT, KNOWN, LEAD_IN, SHAPE, ASKED, BARRED, OF_SPANS = range(9)
CRF, CONTENT_HDPSM, FILLER_HDPSM, FILLER_WORDS, SLOT_SET, REPEATS, KINDS = range(OF_SPANS, 15)

_LONGEST_REMOVED = 16  # tokens
_WAYS = 4  # spans remembered for each first token


class Scene(NamedTuple):
    """One hypothesis, with whatever its readings share."""

    tokens: Array
    characters: Array
    context: Array
    matches: Array
    attributes: Array
    unigrams: Array
    span_names: Array  # a span is weighed once, however many readings have it
    span_evidence: Array  # and after its kinds, its log probability in the HDPSM
    spans: Array  # scratch
    phrases: Array  # scratch


@routine
def set_scene(
    model: SlotTables, tokens: Array, characters: Array, context: Array, matches: Array
) -> Scene:
    unigrams = np.empty((language_models.UNIGRAMS, len(tokens)))
    language_models.fill_unigrams(model.counts, tokens, matches, unigrams)
    return Scene(
        tokens,
        characters,
        context,
        matches,
        token_attributes(model.glossary, tokens, characters, context, matches),
        unigrams,
        np.zeros((len(tokens), _WAYS), np.int64),
        np.empty((len(tokens), _WAYS, OF_SPANS + 1)),
        np.empty(len(tokens), SPAN),
        np.empty(len(tokens) + 1, hdpsm.PHRASE),
    )


@step
def _holds_removed_value(
    model: SlotTables, lexicon: LexiconTables, tokens: Array, span: Struct
) -> bool:
    for start in range(span["start"], span["end"] if lexicon.removals else 0):
        for end in range(start + 1, min(start + _LONGEST_REMOVED, span["end"]) + 1):
            if resolve(
                model.glossary, lexicon, span["slot"], wording_key(tokens, start, end)
            ).removed:
                return True
    return False


@step
def _weigh_span(
    model: SlotTables,
    lexicon: LexiconTables,
    scene: Scene,
    span: Struct,
    phrase: Struct,
    out: Array,
) -> None:
    cells, tokens, start, end = model.counts, scene.tokens, span["start"], span["end"]
    slot = model.glossary.slots[span["slot"]]["key"]
    wording = wording_key(tokens, start, end)
    sense = resolve(model.glossary, lexicon, span["slot"], wording)
    is_trim = tokens[start]["kind"] != SOFT and tokens[end - 1]["kind"] != SOFT
    out[SPANS], out[KNOWN] = 1.0, sense.meaning >= 0 and is_trim
    out[SPELT_OUT] = language_models.log_spelt_out(cells, slot, tokens, start, end, scene.unigrams)
    supplied = sense.supplied and is_trim
    out[VALUE] = language_models.log_value(cells, slot, phrase["key"], out[SPELT_OUT], supplied)
    out[LEAD_IN] = language_models.lead_in_lift(cells, slot, tokens, start, scene.unigrams)
    out[SHAPE] = language_models.shape_lift(cells, slot, tokens, start, end)
    out[ASKED] = language_models.context_lift(cells, slot, scene.context)
    # A mishearing is an ordinary word too, so it counts only after a word that leads to its slot.
    is_stray = sense.inferred and start > 0 and out[LEAD_IN] <= 0
    holds_removed = sense.meaning < 0 and _holds_removed_value(model, lexicon, tokens, span)
    out[BARRED] = is_stray or holds_removed or wording == NO_WORDS
    out[OF_SPANS] = hdpsm.log_phrase(cells, CONTENT, phrase, scene.characters)


@step
def _is_first_repeat(spans: Array, at: int) -> bool:
    """A slot is charged once for repeating: in a list of values, a third is no more surprise."""
    earlier = 0
    for before in range(at - 1, -1, -1):
        earlier += spans[before]["slot"] == spans[at]["slot"]
        if earlier > 1:
            break
    return earlier == 1


@step
def weigh(
    model: SlotTables,
    lexicon: LexiconTables,
    scene: Scene,
    intent: int,
    labels: Array,
    weights: Array,
    out: Array,
) -> float:
    """Fill in all of a reading's evidence but the CRF's, and return its weighted sum.

    With weights of one for the two HDPSMs and zero for the rest, this is the paper's equation 3.
    """
    cells, slots, phrases = model.counts, model.glossary.slots, scene.phrases
    spans = scene.spans[: spans_of(labels, scene.spans)]
    out[:OF_SPANS] = out[REPEATS] = out[FILLER_HDPSM] = 0.0
    for at in range(len(spans)):
        span = spans[at]
        start, name = span["start"], np.int64(span["slot"]) << 32 | span["end"]
        restaurant = mix(CONTENT, slots[span["slot"]]["key"])
        set_phrase(phrases[at], restaurant, scene.tokens, start, span["end"])
        way = 0
        while way < _WAYS - 1 and scene.span_names[start, way] not in (0, name):
            way += 1
        own = scene.span_evidence[start, way]
        if scene.span_names[start, way] != name:
            scene.span_names[start, way] = name
            _weigh_span(model, lexicon, scene, span, phrases[at], own)
        for kind in range(OF_SPANS):
            out[kind] += own[kind]
        phrases[at]["log_p"] = own[OF_SPANS]
        if _is_first_repeat(spans, at):
            out[REPEATS] += language_models.log_repeat_rate(cells, slots[span["slot"]]["key"])
    content = phrases[: len(spans)]
    out[CONTENT_HDPSM] = hdpsm.log_observation(cells, CONTENT, content, model.all_empty[0])
    if weights[FILLER_HDPSM] != 0:
        fillers = phrases[: filler_phrases(scene.tokens, spans, phrases)]
        for filler in fillers:
            filler["log_p"] = hdpsm.log_phrase(cells, FILLERS, filler, scene.characters)
        out[FILLER_HDPSM] = hdpsm.log_observation(cells, FILLERS, fillers, model.all_empty[1])
    out[FILLER_WORDS] = language_models.log_fillers(
        cells, intent, slots, scene.tokens, spans, scene.unigrams
    )
    out[SLOT_SET] = np.log(count(cells, language_models.slot_set_key(intent, slots, spans)) + 0.5)
    return dot(weights, out)
