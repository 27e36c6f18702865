"""The evidence for one reading of a text: what each model thinks of its spans and its fillers."""

from typing import NamedTuple

import numpy as np

from sluice.engine.compiled import routine, step
from sluice.engine.hashing import mix
from sluice.engine.lexicon import LexiconTables
from sluice.engine.slots import hdpsm, words
from sluice.engine.slots.attributes import token_attributes
from sluice.engine.slots.glossary import SPAN, resolve, spans_of
from sluice.engine.slots.model import CONTENT, FILLERS, SlotTables, filler_phrases, set_phrase
from sluice.engine.tables import Array
from sluice.engine.text import SOFT
from sluice.engine.tokens import phrase_key, wording_key

# Evidence about each span, summed over a reading's spans...
(
    SPANS,
    VALUE,
    NOVEL_VALUE,
    KNOWN,
    KNOWN_LONG,
    USES,
    BEFORE,
    AFTER,
    SHAPE,
    ASKED,
    REMOVED,
    LENGTH,
    PHRASE,
) = range(13)
# ...and about the reading as a whole.
(
    CRF,
    CONTENT_HDPSM,
    FILLER_HDPSM,
    FILLER_WORDS,
    SHARED_FILLER_WORDS,
    SLOT_SET,
    NEW_SET,
    SEEN,
    REPEATS,
    ORDER,
    EVIDENCE,
) = range(12, 23)

_WAYS = 4  # spans remembered for each first token
_ANYWHERE, _AS_FILLER, _AS_VALUE = range(3)


class Scene(NamedTuple):
    """One hypothesis, with whatever its readings share."""

    tokens: Array
    characters: Array
    context: Array
    matches: Array
    attributes: Array
    wording: int
    unigrams: Array
    span_names: Array  # a span is weighed once, however many readings have it
    span_evidence: Array
    spans: Array  # scratch
    phrases: Array  # scratch


@routine
def set_scene(
    model: SlotTables, tokens: Array, characters: Array, context: Array, matches: Array
) -> Scene:
    unigrams = np.empty((3, len(tokens)))
    for at, token in enumerate(tokens):
        unigrams[_ANYWHERE, at] = anywhere = words.word_probability(model.counts, token)
        unigrams[_AS_FILLER, at] = words.filler_probability(model.counts, token["key"], anywhere)
        unigrams[_AS_VALUE, at] = words.value_probability(model.counts, token["key"], anywhere)
    return Scene(
        tokens,
        characters,
        context,
        matches,
        token_attributes(model.glossary, tokens, characters, context, matches),
        phrase_key(tokens, 0, len(tokens)),
        unigrams,
        np.zeros((len(tokens), _WAYS), np.int64),
        np.empty((len(tokens), _WAYS, PHRASE + 1)),
        np.empty(len(tokens), SPAN),
        np.empty(len(tokens) + 1, hdpsm.PHRASE),
    )


@step
def _weigh_span(
    model: SlotTables, lexicon: LexiconTables, scene: Scene, span: Array, phrase: Array, out: Array
) -> None:
    cells, tokens, start, end = model.counts, scene.tokens, span["start"], span["end"]
    slot = model.glossary.slots[span["slot"]]["key"]
    wording = wording_key(tokens, start, end)
    meaning, uses, supplied, removed = resolve(model.glossary, lexicon, span["slot"], wording)
    trim = tokens[start]["kind"] != SOFT and tokens[end - 1]["kind"] != SOFT
    novel = words.log_value(cells, slot, tokens, start, end, scene.unigrams[_AS_VALUE])
    out[SPANS], out[LENGTH], out[REMOVED] = 1.0, end - start, removed
    out[VALUE] = words.log_recurring(cells, slot, phrase["key"], novel, supplied and trim)
    out[NOVEL_VALUE] = novel
    out[KNOWN] = meaning >= 0 and trim
    out[KNOWN_LONG] = out[KNOWN] * (end - start > 1)
    out[USES] = np.log1p(uses) * trim
    anywhere = scene.unigrams[_ANYWHERE]
    out[BEFORE], out[AFTER] = words.neighbour_lifts(cells, slot, tokens, start, end, anywhere)
    out[SHAPE] = words.shape_lift(cells, slot, tokens, start, end)
    out[ASKED] = words.context_lift(cells, slot, scene.context)
    out[PHRASE] = hdpsm.log_phrase(cells, CONTENT, phrase, scene.characters)


@step
def _log_fillers(cells: Array, slots: Array, scene: Scene, intent: int, spans: Array) -> float:
    older, newer, at, following = words.EDGE, words.EDGE, 0, 0
    p, log_p = 1.0, 0.0
    while at <= len(scene.tokens):
        if following < len(spans) and spans[following]["start"] == at:
            word, base = slots[spans[following]["slot"]]["key"], words.SLOT_PRIOR
            at = spans[following]["end"]
            following += 1
        else:
            inside = at < len(scene.tokens)
            word = scene.tokens[at]["key"] if inside else words.EDGE
            base = scene.unigrams[_AS_FILLER, at] if inside else 0.1
            at += 1
        p *= words.next_probability(cells, intent, older, newer, word, base)
        if p < 1e-200:
            p, log_p = 1.0, log_p + np.log(p)
        older, newer = newer, word
    return log_p + np.log(p)  # type: ignore[no-any-return]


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
    """Fill in all of a reading's evidence but the CRF's, and return its weighted sum."""
    cells, slots, phrases = model.counts, model.glossary.slots, scene.phrases
    spans = scene.spans[: spans_of(labels, scene.spans)]
    out[:PHRASE] = 0.0
    out[REPEATS] = 0.0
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
        for kind in range(PHRASE):
            out[kind] += own[kind]
        phrases[at]["log_p"] = own[PHRASE]
        out[REPEATS] += hdpsm.is_repeat(phrases, at)
    content = phrases[: len(spans)]
    out[CONTENT_HDPSM] = hdpsm.log_observation(cells, CONTENT, content, model.all_empty[0])

    out[FILLER_HDPSM] = 0.0
    if weights[FILLER_HDPSM] != 0:
        fillers = phrases[: filler_phrases(scene.tokens, spans, phrases)]
        for filler in fillers:
            filler["log_p"] = hdpsm.log_phrase(cells, FILLERS, filler, scene.characters)
        out[FILLER_HDPSM] = hdpsm.log_observation(cells, FILLERS, fillers, model.all_empty[1])

    out[FILLER_WORDS] = _log_fillers(cells, slots, scene, intent, spans)
    out[SHARED_FILLER_WORDS] = _log_fillers(cells, slots, scene, words.ANY_INTENT, spans)
    same_set, same_frame, out[ORDER] = words.frame_counts(
        cells, intent, slots, spans, scene.wording
    )
    out[SLOT_SET], out[NEW_SET], out[SEEN] = np.log1p(same_set), same_set == 0, np.log1p(same_frame)
    score = 0.0
    for kind in range(EVIDENCE):
        score += weights[kind] * out[kind]
    return score
