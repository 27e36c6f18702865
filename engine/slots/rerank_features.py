"""The features of one candidate: what each model thinks of its spans and its fillers."""

from typing import Any, NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import UNLISTED, GazetteerTables, begins_form
from sluice.engine.features.utterance import Sentence
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.namespaces import CONTENT_HDPSM, NO_WORDS
from sluice.engine.numeric.ops import dot
from sluice.engine.numeric.parameters import Weight
from sluice.engine.numeric.tables import Array, Struct, count_at, record, row
from sluice.engine.slots import hdpsm
from sluice.engine.slots import language_models as lm
from sluice.engine.slots.bio import OUTSIDE, SPAN, spans_of
from sluice.engine.slots.crf.lattice import Lattice
from sluice.engine.slots.inventory import FILLER, InventoryTables, resolve
from sluice.engine.slots.model import SlotTables, filler_phrases
from sluice.engine.text.characters import SOFT
from sluice.engine.text.flags import FUNCTION_WORD, JOINER
from sluice.engine.text.tokenizer import wording_key


class ByCrf(NamedTuple):
    """A feature's weight with no CRF, with one trained on few texts, and with one on many."""

    none: Weight = 0.0
    immature: Weight = 0.0
    mature: Weight = 0.0


class RerankWeights(NamedTuple):
    """Each feature, with its fitted weights. Those before `crf` are summed over the spans."""

    spans: ByCrf = ByCrf(0.625, 0.943, 0.440)  # one for each
    value: ByCrf = ByCrf(0.718, 0.645, 0.403)  # the log probability of the value as a whole
    value_words: ByCrf = ByCrf(-0.431, -0.479, -0.243)  # and word by word
    known: ByCrf = ByCrf()  # the value is in the gazetteer; this counts for intents instead
    previous_word: ByCrf = ByCrf(0.258, 0.026, 0.098)
    shape: ByCrf = ByCrf(0.637, 0.269, 0.110)
    capitals: ByCrf = ByCrf(0.151, 0.846, 0.133)
    context: ByCrf = ByCrf(1.282, 0.566, 1.232)
    borrowed: ByCrf = ByCrf(-0.2, -1.0, -1.0)  # the value is only a sibling slot's; not fitted
    barred: ByCrf = ByCrf(-1000.0, -1000.0, -1000.0)  # a rule, not fitted
    crf: ByCrf = ByCrf(0.0, 0.300, 0.218)  # the path's score, less that of the best path
    content_hdpsm: ByCrf = ByCrf(0.088, 0.089, 0.038)
    filler_hdpsm: ByCrf = ByCrf(0.051, 0.029, 0.017)
    filler_words: ByCrf = ByCrf(0.361, 0.312, 0.222)
    slot_set: ByCrf = ByCrf(0.748, 0.585, 0.414)
    stranded: ByCrf = ByCrf(-2.0, -3.0, -1.0)  # half of `A and B` is left out; not fitted
    repeats: ByCrf = ByCrf(0.148, 0.538, 0.141)


COLUMN: Any = RerankWeights._make(range(len(RerankWeights._fields)))  # each feature's, in a vector

_LONGEST_REMOVED = 16  # tokens; bounds the search for a removed value inside a span
_WAYS = 8  # phrases remembered for each first token
_SCORED = record(key="i8", log_p="f8")


class Workspace(NamedTuple):
    """What all the candidates of one sentence share, under any intent."""

    attributes: Array  # the CRF's
    unigrams: Array
    scored: Array  # a span or a filler is scored once, however many candidates have it
    span_features: Array
    spans: Array  # scratch
    phrases: Array  # scratch


class Scorer(NamedTuple):
    """All that scores the candidates of one sentence under one intent."""

    model: SlotTables
    gazetteer: GazetteerTables
    sentence: Sentence
    work: Workspace
    lattice: Lattice
    intent: int
    weights: Array


@routine
def new_workspace(words: lm.LanguageModels, sentence: Sentence, attributes: Array) -> Workspace:
    size, unigrams = len(attributes), np.zeros(len(attributes), lm.UNIGRAM)
    lm.fill_unigrams(words, sentence.tokens, sentence.matches, unigrams)
    scored, features = np.zeros((size, _WAYS), _SCORED), np.empty((size, _WAYS, COLUMN.crf))
    spans, phrases = np.empty(size, SPAN), np.empty(size + 1, hdpsm.PHRASE)
    return Workspace(attributes, unigrams, scored, features, spans, phrases)


@no_alloc
def _touches_removed_value(scorer: Scorer, span: Struct) -> bool:
    (inventory, _, _, _), gazetteer, (tokens, _, _, _), _, _, _, _ = scorer
    last = min(span["end"] + inventory.removed_reach, len(tokens))
    for start in range(max(0, span["start"] - inventory.removed_reach), span["end"]):
        key = NO_WORDS
        for end in range(start, min(start + _LONGEST_REMOVED, last)):
            key = key if tokens[end]["kind"] == SOFT else mix(key, tokens[end]["key"])
            if key != NO_WORDS and not begins_form(gazetteer, key):
                break
            said, slot = tokens[start : end + 1], span["slot"]
            if end >= span["start"] and resolve(inventory, gazetteer, slot, said).is_removed:
                return True
    return False


@no_alloc
def _usual_slot(
    inventory: InventoryTables, words: lm.LanguageModels, slot: int, phrase: int
) -> int:
    """Of a slot and its siblings, the one that has had a value most often."""
    usual, entries = slot, inventory.by_sibling.entries
    for at in row(inventory.by_sibling, slot):
        sibling = inventory.slots[entries[at]["column"]]["key"]
        if entries[at]["count"] and lm.uses(words, sibling, phrase) > lm.uses(words, usual, phrase):
            usual = sibling
    return usual


@no_alloc
def _featurize_span(scorer: Scorer, span: Struct, phrase: int, out: Array) -> int:
    """Returns the key of the slot that the value is scored in, which may be a sibling."""
    (inventory, _, _, words), gazetteer, sentence, work, _, _, _ = scorer
    tokens, unigrams, start, end = sentence.tokens, work.unigrams, span["start"], span["end"]
    slot, wording = inventory.slots[span["slot"]]["key"], wording_key(tokens[start:end])
    value = resolve(inventory, gazetteer, span["slot"], tokens[start:end])
    owner = gazetteer.values[value.value_number]["category"] if value.is_borrowed else slot
    owner = _usual_slot(inventory, words, slot, phrase) if value.is_supplied else owner
    is_trim = tokens[start]["kind"] != SOFT and tokens[end - 1]["kind"] != SOFT
    is_listed = value.value_number != UNLISTED
    by_word = lm.log_value_words(words, owner, tokens[start:end], unigrams[start:end])
    out[COLUMN.spans], out[COLUMN.known] = 1.0, is_listed and is_trim
    out[COLUMN.value] = lm.log_value(words, owner, phrase, by_word, value.is_supplied and is_trim)
    out[COLUMN.value_words], out[COLUMN.borrowed] = by_word, value.is_borrowed
    out[COLUMN.previous_word] = lm.previous_word_lift(words, slot, tokens, start, unigrams)
    out[COLUMN.shape] = lm.shape_lift(words, slot, tokens[start:end])
    out[COLUMN.capitals] = lm.capitals_lift(words, slot, tokens, start, end)
    out[COLUMN.context] = lm.context_lift(words, slot, sentence.context)
    # A mishearing is an ordinary word too, so it counts only after a word that leads to its slot.
    is_stray = value.is_inferred and start > 0 and out[COLUMN.previous_word] <= 0
    is_removed = gazetteer.has_removals and not is_listed and _touches_removed_value(scorer, span)
    out[COLUMN.barred] = is_stray or is_removed or wording == NO_WORDS
    return int(owner)


@no_alloc
def _is_first_repeat(spans: Array, at: int) -> bool:
    """A slot is charged once for repeating: in a list of values, a third is no more surprise."""
    earlier = 0
    for before in range(at - 1, -1, -1):
        earlier += spans[before]["slot"] == spans[at]["slot"]
        if earlier > 1:
            break
    return earlier == 1


@no_alloc
def _stranded(inventory: InventoryTables, tokens: Array, tags: Array) -> int:
    """Joining words with a span on one side, and on the other a word that was never a filler."""
    stranded = 0
    for at in range(1, len(tokens) - 1):
        if tokens[at]["flags"] & JOINER and (tags[at - 1] == OUTSIDE) != (tags[at + 1] == OUTSIDE):
            word = tokens[at - 1 if tags[at - 1] == OUTSIDE else at + 1]
            is_filler = count_at(inventory.by_word, word["key"], FILLER) > 0
            stranded += not (is_filler or word["flags"] & FUNCTION_WORD)
    return stranded


@inline
def _log_phrase(model: hdpsm.Hdpsm, phrase: Struct, scored: Array, text: Array) -> tuple[int, bool]:
    """Fill in its `log_p`. Returns its place among those with the same start, and if it is new."""
    key, way, ways = mix(phrase["restaurant"], phrase["last"]), 0, scored[phrase["start"]]
    while way < _WAYS - 1 and ways[way]["key"] not in (0, key):
        way += 1
    is_new = ways[way]["key"] != key
    if is_new:
        ways[way]["key"], ways[way]["log_p"] = key, hdpsm.log_phrase(model, phrase, text)
    phrase["log_p"] = ways[way]["log_p"]
    return way, is_new


@no_alloc
def score(scorer: Scorer, tags: Array, out: Array) -> float:
    """Fill in all of a candidate's features but the CRF's, and return their weighted sum.

    With weights of one for the two HDPSMs and zero for the rest, this is the paper's equation 3.
    """
    (inventory, content, fillers, words), _, sentence, work, _, intent, weights = scorer
    slots, tokens, phrases = inventory.slots, sentence.tokens, work.phrases
    spans = work.spans[: spans_of(tags, work.spans)]
    out[: COLUMN.crf] = out[COLUMN.repeats] = out[COLUMN.filler_hdpsm] = 0.0
    for at, span in enumerate(spans):
        start, end, slot, phrase = span["start"], span["end"], span["slot"], phrases[at]
        hdpsm.set_phrase(phrase, mix(CONTENT_HDPSM, slots[slot]["key"]), tokens, start, end)
        way, is_new = _log_phrase(content, phrase, work.scored, sentence.characters)
        features = work.span_features[start, way]
        if is_new:
            lender = _featurize_span(scorer, span, phrase["key"], features)
            if lender != slots[slot]["key"] and weights[COLUMN.borrowed]:  # The paper has no loans.
                own, phrase["restaurant"] = phrase["restaurant"], mix(CONTENT_HDPSM, lender)
                phrase["log_p"] = hdpsm.log_phrase(content, phrase, sentence.characters)
                phrase["restaurant"], work.scored[start, way]["log_p"] = own, phrase["log_p"]
        for column in range(COLUMN.crf):
            out[column] += features[column]
        if _is_first_repeat(spans, at):
            out[COLUMN.repeats] += lm.log_repeat_rate(words, slots[slot]["key"])
    out[COLUMN.content_hdpsm] = hdpsm.log_observation(content, phrases[: len(spans)])
    if weights[COLUMN.filler_hdpsm] != 0:
        gaps = phrases[: filler_phrases(tokens, spans, phrases)]
        for gap in gaps:
            _log_phrase(fillers, gap, work.scored, sentence.characters)
        out[COLUMN.filler_hdpsm] = hdpsm.log_observation(fillers, gaps)
    out[COLUMN.filler_words] = lm.log_fillers(words, intent, slots, tokens, spans, work.unigrams)
    out[COLUMN.stranded] = _stranded(inventory, tokens, tags)
    out[COLUMN.slot_set] = lm.log_slot_set(words, intent, slots, spans)
    return dot(weights, out)
