"""From a request's glyphs to the words that the models see."""

from typing import NamedTuple

import numpy as np

from sluice.engine.abstention.features import (
    is_example,
    isolating_share,
)
from sluice.engine.acts.classifier import ClassifierTables, logits
from sluice.engine.acts.features import featurize
from sluice.engine.features.correction import MOST_CORRECTED, ROOM_PER_WORD, correct
from sluice.engine.features.gazetteer import find_matches
from sluice.engine.features.utterance import Utterance, arrange, no_asides, unpack, wordings
from sluice.engine.numeric.jit import int64, routine
from sluice.engine.numeric.ops import argmax, highest
from sluice.engine.numeric.tables import Array
from sluice.engine.numeric.vocabulary import RESERVED_INTENTS
from sluice.engine.pipeline.courtesy import keep_values, may_be_the_point
from sluice.engine.pipeline.dictation import find_dictation
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.parameters import ReadingParameters
from sluice.engine.text import flags
from sluice.engine.text.pool import new_pool
from sluice.engine.text.surface import flag_noise, select, unmarked, with_lexicon
from sluice.engine.text.tokenizer import Words, any_flagged, tokenize


class Reading(NamedTuple):
    utterance: Utterance
    matches: Array
    intent_logits: Array
    wordings: tuple[int, int]  # by which a pin knows it: with its courtesy, and without


@routine
def _normalize(tables: Tables, parameters: ReadingParameters, tokenized: Words) -> Words:
    words, gazetteer = unmarked(tokenized), tables.gazetteer
    pool = new_pool(words, ROOM_PER_WORD * min(len(words.tokens), MOST_CORRECTED))
    is_isolating = isolating_share(tables.word_counts) > parameters.correction.isolating_share
    words = correct(gazetteer, tables.spellings, parameters.correction, words, pool, is_isolating)
    words = with_lexicon(gazetteer.lexicon, words, pool)
    if any_flagged(words.tokens, flags.NOISE):
        keep_values(tables, parameters, words)
        flag_noise(words)
    return words


@routine
def _logits(intents: ClassifierTables, utterance: Utterance, matches: Array) -> Array:
    if len(intents.labels) == RESERVED_INTENTS:
        return np.full(RESERVED_INTENTS, -np.inf)
    return logits(intents, featurize(utterance, matches, intents.parameters.features))


@routine
def read(tables: Tables, parameters: ReadingParameters, packed: bytes, start: int) -> Reading:
    glyphs, shares, context, end = unpack(packed, start)
    whole = words = tokenize(glyphs)
    asides = no_asides(words)
    if parameters.normalizes:
        whole = _normalize(tables, parameters, words)
        words, asides = arrange(whole)
    keys = wordings(words, asides)
    if any_flagged(words.tokens[: words.bounds[1]], flags.DOUBTFUL):
        keys = (0, 0)
    elif is_example(tables.word_counts, keys[0]):  # A pin of `no` is not one of `no thanks`.
        keys = (keys[0], keys[0])
    utterance = Utterance(words, asides, shares, context, end)
    matches = find_matches(tables.gazetteer, words)
    scores = _logits(tables.intents, utterance, matches)

    # Courtesy that is an intent by itself may be the point, as in `thanks for your help`.
    if len(asides.tokens):
        alone = _logits(
            tables.intents, Utterance(asides, no_asides(asides), shares, context, end), matches[:0]
        )
        intent = tables.intents.labels[argmax(alone)]
        if highest(alone) > 0 and may_be_the_point(tables, parameters, intent, utterance):
            words = select(whole, int64(flags.DROPPED), int64(0))
            other = Utterance(words, no_asides(words), shares, context, end)
            its_matches = find_matches(tables.gazetteer, words)
            its_scores = _logits(tables.intents, other, its_matches)
            if argmax(its_scores) == argmax(alone) and highest(its_scores) > highest(scores):
                return Reading(other, its_matches, its_scores, (keys[0], keys[0]))

    # What is dictated does not decide the intent, as in `remind me to turn off the lights`.
    intent, start = find_dictation(tables, parameters.dictation_share, words, scores)
    if start:
        opening = Words(words.tokens[:start], np.minimum(words.bounds, start), words.characters)
        its_scores = _logits(
            tables.intents,
            Utterance(opening, no_asides(opening), shares, context, end),
            matches[:0],
        )
        if argmax(its_scores) == intent and highest(its_scores) > 0:
            scores = its_scores
    return Reading(utterance, matches, scores, keys)
