"""From a request's glyphs to the words that the models see."""

from typing import NamedTuple

import numpy as np

from sluice.engine.abstention.features import is_example, pair_count
from sluice.engine.acts.classifier import ClassifierTables, logits
from sluice.engine.acts.features import featurize
from sluice.engine.features.correction import MOST_CORRECTED, ROOM_PER_WORD, correct
from sluice.engine.features.gazetteer import find_matches
from sluice.engine.features.utterance import Utterance, arrange, no_asides, unpack, wordings
from sluice.engine.numeric.jit import no_alloc, routine
from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.numeric.ops import argmax, highest
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.numeric.vocabulary import RESERVED_INTENTS
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.parameters import ReadingParameters
from sluice.engine.slots.inventory import RESERVED_SLOTS, serves
from sluice.engine.slots.language_models import has_followed, leading_share
from sluice.engine.text import flags
from sluice.engine.text.surface import flag_noise, new_pool, select, unmarked, with_lexicon
from sluice.engine.text.tokenizer import Words, any_flagged, tokenize

# No word before these changes what they are.
_SETTLED = flags.FILLER | flags.HOMOGRAPH | flags.IN_VALUE


class Reading(NamedTuple):
    utterance: Utterance
    matches: Array
    intent_logits: Array
    wordings: tuple[int, int]  # by which a pin knows it: with its courtesy, and without


@no_alloc
def _is_value(tables: Tables, tokens: Array, match: Struct) -> bool:
    """A value that looks like noise, such as the song `Hello`, needs a word that leads to it."""
    for token in tokens[match["start"] : match["end"]]:
        if not token["flags"] & flags.NOISE:
            return True
    if not match["start"] or tokens[match["start"] - 1]["flags"] & flags.NOISE:
        return False
    inventory = tables.slots.inventory
    for slot in range(RESERVED_SLOTS, len(inventory.slots)):
        key, before = inventory.slots[slot]["key"], tokens[match["start"] - 1]["key"]
        if serves(inventory, match["category"], slot) and has_followed(
            tables.slots.words, key, before
        ):
            return True
    return False


@no_alloc
def _keep_awaited_ends(tables: Tables, words: Words, share: float) -> None:
    """Courtesy is the value after a word that nearly always leads to one, as in `saying thanks`."""
    for hypothesis in range(len(words.bounds) - 1):
        tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
        start = len(tokens)
        while start and tokens[start - 1]["flags"] & flags.NOISE:
            start -= 1
        if not 0 < start < len(tokens) or tokens[start]["flags"] & _SETTLED:
            continue
        word, slots = tokens[start - 1]["key"], tables.slots.inventory.slots
        if leading_share(tables.slots.words, slots, word) > share and not pair_count(
            tables.word_counts, word, EDGE
        ):
            for at in range(start, len(tokens)):
                if at > start and tokens[at]["flags"] & (flags.FILLER | flags.PAUSE):
                    break
                tokens[at]["flags"] |= flags.IN_VALUE


@routine
def _normalize(tables: Tables, parameters: ReadingParameters, tokenized: Words) -> Words:
    words, gazetteer = unmarked(tokenized), tables.gazetteer
    pool = new_pool(words, ROOM_PER_WORD * min(len(words.tokens), MOST_CORRECTED))
    words = correct(gazetteer, tables.spellings, parameters.correction, words, pool)
    words = with_lexicon(gazetteer.lexicon, words, pool)
    if any_flagged(words.tokens, flags.NOISE):
        for match in find_matches(gazetteer, words):
            tokens = words.tokens[words.bounds[match["hypothesis"]] :]
            said = tokens[match["start"] : match["end"]]
            if any_flagged(said, flags.NOISE) and _is_value(tables, tokens, match):
                for token in said:
                    token["flags"] |= flags.IN_VALUE
        _keep_awaited_ends(tables, words, parameters.leading_share)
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
        if highest(alone) > 0:
            words = select(whole, flags.DROPPED + len(matches[:0]), len(matches[:0]))
            other = Utterance(words, no_asides(words), shares, context, end)
            its_matches = find_matches(tables.gazetteer, words)
            its_scores = _logits(tables.intents, other, its_matches)
            if argmax(its_scores) == argmax(alone) and highest(its_scores) > highest(scores):
                return Reading(other, its_matches, its_scores, (keys[0], keys[0]))
    return Reading(utterance, matches, scores, keys)
