"""Word-level models of values and fillers, which generalise where whole phrases never recur.

Values: a Dirichlet process over a word bigram of the slot. Fillers: a word trigram given the
intent, in which each span is one token, its slot's name. Both end in a cost per character.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.numeric.ops import TINY
from sluice.engine.numeric.parameters import Count, Positive
from sluice.engine.numeric.tables import Array, Struct, add, count, find, record
from sluice.engine.numeric.witten_bell import count_distinct, smoothed, tally
from sluice.engine.text.flags import CAPITALIZED
from sluice.engine.text.tokenizer import any_flagged, phrase_key

KEYS_PER_TOKEN = 36  # that `count_frame` may add, and one for each pair of span and context item
UNIGRAM = record(anywhere="f8", as_filler="f8", as_value="f8")  # a token's probabilities
_LOWEST_LOG = -600.0  # whose exponential is still above zero


class Priors(NamedTuple):
    """What the models assume before any count."""

    character_cost: Positive = 1.6  # nats for each character of a word that was never seen
    word_edges: Count = 2  # such a word also pays for where it starts and ends
    longest_word: Count = 20  # characters that it pays for, so that a URL is not impossible
    slot: Positive = 0.01  # the probability of a slot's name as the next token
    end: Positive = 0.2  # of the end of a text or a value
    shape: Positive = 0.01
    repeat: Positive = 0.02  # pseudo-count of a slot that comes twice in one text
    slot_set: Positive = 0.5  # pseudo-count of each set of slots
    supplied: Positive = 10.0  # pseudo-total that keeps a supplied value modest among few examples


class LanguageModels(NamedTuple):
    cells: Array
    priors: Priors


@inline
def _as_if_seen_once(model: LanguageModels, history: int) -> float:
    return 1.0 / (count(model.cells, history) + model.priors.supplied)


@no_alloc
def fill_unigrams(model: LanguageModels, tokens: Array, matches: Array, unigrams: Array) -> None:
    """A word of a supplied value counts as seen once, or it would be too rare to be a filler.

    `unigrams` starts as zeros.
    """
    cells, priors = model
    for match in matches:
        if match["is_supplied"]:
            for unigram in unigrams[match["start"] : match["end"]]:
                unigram["anywhere"] = _as_if_seen_once(model, ns.ALL_WORDS)
    for at, unigram in enumerate(unigrams):
        word, length = tokens[at]["key"], tokens[at]["last"] - tokens[at]["first"]
        cost = priors.character_cost * (priors.word_edges + min(length, priors.longest_word))
        p = max(smoothed(cells, ns.ALL_WORDS, word, np.exp(-cost)), unigram["anywhere"])
        unigram["anywhere"], unigram["as_filler"] = p, smoothed(cells, ns.FILLER_WORDS, word, p)
        unigram["as_value"] = smoothed(cells, ns.VALUE_WORDS, word, p)


@inline
def _next_symbol(slots: Array, tokens: Array, spans: Array, at: int, span: int) -> tuple[int, int]:
    """What the filler model reads at a token, and how many tokens of a span that stands for."""
    if span < len(spans) and spans[span]["start"] == at:
        return slots[spans[span]["slot"]]["key"], spans[span]["end"] - at
    return tokens[at]["key"] if at < len(tokens) else EDGE, 0


@no_alloc
def log_fillers(
    model: LanguageModels, intent: int, slots: Array, tokens: Array, spans: Array, unigrams: Array
) -> float:
    unigram, older, newer, at, span = mix(ns.SEQUENCE, intent), EDGE, EDGE, 0, 0
    (cells, priors), product, log_p = model, 1.0, 0.0
    while at <= len(tokens):
        symbol, covered = _next_symbol(slots, tokens, spans, at, span)
        p = unigrams[at]["as_filler"] if at < len(tokens) else priors.end
        p = priors.slot if covered else p
        bigram = mix(unigram, newer + 1)
        p = smoothed(cells, bigram, symbol, smoothed(cells, unigram, symbol, p))
        product *= smoothed(cells, mix(bigram, older + 1), symbol, p)
        if product < TINY:
            product, log_p = 1.0, log_p + np.log(product)
        older, newer, at, span = newer, symbol, at + max(1, covered), span + (covered > 0)
    return float(log_p + np.log(product))


@no_alloc
def log_value_words(model: LanguageModels, slot: int, tokens: Array, unigrams: Array) -> float:
    """A value word by word, as if it were new."""
    (cells, priors), unigram, previous, log_p = model, mix(ns.VALUE_WORDS, slot), EDGE, 0.0
    for at in range(len(tokens) + 1):
        word, p = EDGE, priors.end
        if at < len(tokens):
            word, p = tokens[at]["key"], unigrams[at]["as_value"]
        p = smoothed(cells, mix(unigram, previous + 1), word, smoothed(cells, unigram, word, p))
        previous, log_p = word, log_p + np.log(p)
    return log_p


@inline
def log_value(model: LanguageModels, slot: int, phrase: int, words: float, supplied: bool) -> float:
    """A value as a whole, given `log_value_words`. A supplied one counts as seen about once."""
    history = mix(ns.PHRASES, slot)
    p = smoothed(model.cells, history, phrase, np.exp(max(words, _LOWEST_LOG)))
    return float(np.log(p + supplied * _as_if_seen_once(model, history)))


@inline
def _lift(model: LanguageModels, history: int, outcome: int, p: float) -> float:
    """The log of how much likelier an outcome is after this history than it is in general."""
    return float(np.log(smoothed(model.cells, history, outcome, p) / p))


@no_alloc
def previous_word_lift(
    model: LanguageModels, slot: int, tokens: Array, start: int, unigrams: Array
) -> float:
    """How well the word before a span suits its slot."""
    history = mix(ns.PREVIOUS_WORD, slot)
    if start == 0:
        return _lift(model, history, EDGE, model.priors.end)
    return _lift(model, history, tokens[start - 1]["key"], unigrams[start - 1]["anywhere"])


@inline
def has_followed(model: LanguageModels, slot: int, word: int) -> bool:
    return count(model.cells, mix3(ns.PREVIOUS_WORD, slot, word)) > 0


@no_alloc
def leading_share(model: LanguageModels, slots: Array, word: int) -> float:
    """The share of a word's uses that came just before a span, counting one more that did not."""
    leads = 0
    for slot in slots:
        leads += count(model.cells, mix3(ns.PREVIOUS_WORD, slot["key"], word))
    return leads / (count(model.cells, mix(ns.ALL_WORDS, word)) + 1)


@inline
def novelty(model: LanguageModels, slot: int) -> float:
    """The share of a slot's values that were new when they came."""
    cell = model.cells[find(model.cells, mix(ns.PHRASES, slot))]
    return float(cell["distinct"] / max(cell["count"], 1))


@inline
def uses(model: LanguageModels, slot: int, phrase: int) -> int:
    return count(model.cells, mix3(ns.PHRASES, slot, phrase))


@inline
def slot_share(model: LanguageModels, intent: int, word: int, slot: int) -> float:
    """How much of what follows a word in an intent's examples is this slot."""
    history = mix3(ns.SEQUENCE, intent, word + 1)
    return count(model.cells, mix(history, slot)) / max(count(model.cells, history), 1)


@inline
def mean_length(model: LanguageModels, slot: int) -> float:
    """Of a slot's distinct values, in words. Those that several values share count once."""
    values = model.cells[find(model.cells, mix(ns.PHRASES, slot))]["distinct"]
    return float(count(model.cells, mix(ns.VALUE_WORDS, slot)) / max(values, 1) - 1)


@inline
def comes_after(model: LanguageModels, intent: int, slot: int, word: int) -> bool:
    return count(model.cells, mix(mix3(ns.SEQUENCE, intent, slot + 1), word)) > 0


@inline
def log_repeat_rate(model: LanguageModels, slot: int) -> float:
    """How often a slot that is there at all is there again."""
    repeats = count(model.cells, mix(ns.REPEATS, slot)) + model.priors.repeat
    return float(np.log(repeats / (count(model.cells, mix(ns.PHRASES, slot)) + 1)))


@no_alloc
def shape_lift(model: LanguageModels, slot: int, tokens: Array) -> float:
    lift = 0.0
    for token in tokens:
        p = smoothed(model.cells, ns.SHAPES, token["shape"], model.priors.shape)
        lift += _lift(model, mix(ns.SHAPES, slot), token["shape"], p)
    return lift


@no_alloc
def capitals_lift(model: LanguageModels, slot: int, tokens: Array, start: int, end: int) -> float:
    """How well a span's case suits its slot. Only a text with capitals inside it says anything."""
    lift = 0.0
    for token in tokens[max(start, 1) : end if any_flagged(tokens[1:], CAPITALIZED) else 0]:
        case = token["flags"] & CAPITALIZED
        p = smoothed(model.cells, ns.CAPITALS, case, 0.5)
        lift += _lift(model, mix(ns.CAPITALS, slot), case, p)
    return lift


@no_alloc
def _count_capitals(
    cells: Array, history: int, tokens: Array, start: int, end: int, amount: int
) -> None:
    for token in tokens[max(start, 1) : end if any_flagged(tokens[1:], CAPITALIZED) else 0]:
        tally(cells, history, token["flags"] & CAPITALIZED, amount)


@no_alloc
def context_lift(model: LanguageModels, slot: int, context: Array) -> float:
    """How much likelier the slot is after the system's last act, averaged over its items."""
    p, lift = smoothed(model.cells, ns.SLOT_CONTEXT, slot, model.priors.slot), 0.0
    for at in range(0, len(context), 2):
        lift += _lift(model, mix(ns.SLOT_CONTEXT, context[at]), slot, p)
    return lift / max(1, len(context) // 2)


@no_alloc
def _slot_set_key(intent: int, slots: Array, spans: Array) -> int:
    members = 0
    for span in spans:
        members += slots[span["slot"]]["key"]
    return mix3(ns.SLOT_SET, intent, members)


@inline
def log_slot_set(model: LanguageModels, intent: int, slots: Array, spans: Array) -> float:
    times = count(model.cells, _slot_set_key(intent, slots, spans))
    return float(np.log(times + model.priors.slot_set))


@no_alloc
def _count_span(cells: Array, slot: int, tokens: Array, span: Struct, amount: int) -> None:
    start, end = span["start"], span["end"]
    tally(cells, mix(ns.PREVIOUS_WORD, slot), tokens[start - 1]["key"] if start else EDGE, amount)
    _count_capitals(cells, mix(ns.CAPITALS, slot), tokens, start + 0, end + 0, amount)  # as int64
    shaped = mix3(ns.SHAPED_PHRASE, slot, phrase_key(tokens, start, end))
    for at in range(start, end):
        shaped = mix(shaped, tokens[at]["shape"])
    first_or_last = count_distinct(cells, shaped, amount)
    for at in range(start, end):
        tally(cells, mix(ns.SHAPES, slot), tokens[at]["shape"], first_or_last)
    amount = tally(cells, mix(ns.PHRASES, slot), phrase_key(tokens, start, end), amount)
    unigram, previous = mix(ns.VALUE_WORDS, slot), EDGE
    for at in range(start, end + 1):
        word = tokens[at]["key"] if at < end else EDGE
        new = tally(cells, unigram, word, tally(cells, mix(unigram, previous + 1), word, amount))
        if at < end:
            tally(cells, ns.VALUE_WORDS, word, new)
        previous = word


@no_alloc
def count_frame(
    cells: Array,
    intent: int,
    slots: Array,
    tokens: Array,
    spans: Array,
    context: Array,
    amount: int,
) -> None:
    """Learn one labelled text, or with a negative amount, unlearn it."""
    unigram, older, newer, at, span = mix(ns.SEQUENCE, intent), EDGE, EDGE, 0, 0
    while at <= len(tokens):
        symbol, covered = _next_symbol(slots, tokens, spans, at, span)
        bigram = mix(unigram, newer + 1)
        new = tally(cells, bigram, symbol, tally(cells, mix(bigram, older + 1), symbol, amount))
        tally(cells, unigram, symbol, new)
        if covered:
            _count_span(cells, symbol, tokens, spans[span], amount)
            is_repeat = False
            for earlier in spans[:span]:
                is_repeat |= earlier["slot"] == spans[span]["slot"]
            add(cells, mix(ns.REPEATS, symbol), amount * is_repeat)
            tally(cells, ns.SLOT_CONTEXT, symbol, amount)
            for item in range(0, len(context), 2):
                tally(cells, mix(ns.SLOT_CONTEXT, context[item]), symbol, amount)
        elif at < len(tokens):
            tally(cells, ns.FILLER_WORDS, symbol, new)
        older, newer, at, span = newer, symbol, at + max(1, covered), span + (covered > 0)
    for token in tokens:
        tally(cells, ns.ALL_WORDS, token["key"], amount)
        tally(cells, ns.SHAPES, token["shape"], amount)
    _count_capitals(cells, ns.CAPITALS, tokens, 0, len(tokens), amount)
    add(cells, _slot_set_key(intent, slots, spans), amount)
