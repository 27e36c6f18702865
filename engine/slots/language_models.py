"""Word-level models of values and fillers, which generalise where whole phrases never recur.

Values: a Dirichlet process over a word bigram of the slot. Fillers: a word trigram given the
intent, in which each span is one token, its slot's name. Both end in a cost per character.
"""

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, step
from sluice.engine.numeric.tables import Array, add, count
from sluice.engine.numeric.witten_bell import count_distinct, smoothed, tally
from sluice.engine.text.tokenizer import EDGE, phrase_key

KEYS_PER_TOKEN = 32  # that `count_frame` may add, and one for each pair of span and context item
CHARACTER_COST = 1.6  # nats for each character of a word that was never seen
# Probabilities before any count: of a slot's name as the next token, of an end, and of a shape.
SLOT_PRIOR, END_PRIOR, SHAPE_PRIOR = 0.01, 0.2, 0.01
REPEAT_PRIOR = 0.02

ANYWHERE, AS_FILLER, AS_VALUE, UNIGRAMS = range(4)
_WORDS, _FILLERS, _VALUES, _PHRASES, _SEQUENCE, _BEFORE, _SHAPES, _ASKED, _SET = range(61, 70)
_REPEATS, _SHAPED = 70, 74


@inline
def _once(cells: Array, history: int) -> float:
    """About the probability of an outcome that was seen once."""
    return 1.0 / (count(cells, history) + 10.0)


@step
def fill_unigrams(cells: Array, tokens: Array, matches: Array, unigrams: Array) -> None:
    """Each token's probability anywhere, as a filler, and in a value.

    A word of a supplied value counts as seen once, or it would be too strange to be a filler.
    """
    unigrams[ANYWHERE, :] = 0.0
    for match in matches:
        if match["supplied"]:
            unigrams[ANYWHERE, match["start"] : match["end"]] = _once(cells, _WORDS)
    for at in range(len(tokens)):
        word, length = tokens[at]["key"], tokens[at]["last"] - tokens[at]["first"]
        anywhere = smoothed(cells, _WORDS, word, np.exp(-CHARACTER_COST * (2 + min(length, 20))))
        unigrams[ANYWHERE, at] = anywhere = max(anywhere, unigrams[ANYWHERE, at])
        unigrams[AS_FILLER, at] = smoothed(cells, _FILLERS, word, anywhere)
        unigrams[AS_VALUE, at] = smoothed(cells, _VALUES, word, anywhere)


@inline
def _next_symbol(slots: Array, tokens: Array, spans: Array, at: int, span: int) -> tuple[int, int]:
    """What the filler model reads at a token, and how many tokens of a span that stands for."""
    if span < len(spans) and spans[span]["start"] == at:
        return slots[spans[span]["slot"]]["key"], spans[span]["end"] - at
    return tokens[at]["key"] if at < len(tokens) else EDGE, 0


@step
def log_fillers(
    cells: Array, intent: int, slots: Array, tokens: Array, spans: Array, unigrams: Array
) -> float:
    unigram, older, newer, at, span = mix(_SEQUENCE, intent), EDGE, EDGE, 0, 0
    product, log_p = 1.0, 0.0
    while at <= len(tokens):
        symbol, covered = _next_symbol(slots, tokens, spans, at, span)
        p = SLOT_PRIOR if covered else unigrams[AS_FILLER, at] if at < len(tokens) else END_PRIOR
        bigram = mix(unigram, newer + 1)
        p = smoothed(cells, bigram, symbol, smoothed(cells, unigram, symbol, p))
        product *= smoothed(cells, mix(bigram, older + 1), symbol, p)
        if product < 1e-200:
            product, log_p = 1.0, log_p + np.log(product)
        older, newer, at, span = newer, symbol, at + max(1, covered), span + (covered > 0)
    return float(log_p + np.log(product))


@step
def log_spelt_out(
    cells: Array, slot: int, tokens: Array, start: int, end: int, unigrams: Array
) -> float:
    """A value word by word, as if it were new."""
    unigram, previous, log_p = mix(_VALUES, slot), EDGE, 0.0
    for at in range(start, end + 1):
        word, p = (tokens[at]["key"], unigrams[AS_VALUE, at]) if at < end else (EDGE, END_PRIOR)
        p = smoothed(cells, mix(unigram, previous + 1), word, smoothed(cells, unigram, word, p))
        previous, log_p = word, log_p + np.log(p)
    return log_p


@inline
def log_value(cells: Array, slot: int, phrase: int, spelt_out: float, supplied: bool) -> float:
    """A value as a whole. One that a user supplied counts about as much as one seen once."""
    history = mix(_PHRASES, slot)
    p = smoothed(cells, history, phrase, np.exp(max(spelt_out, -600.0)))
    return float(np.log(p + supplied * _once(cells, history)))


@inline
def _lift(cells: Array, history: int, outcome: int, p: float) -> float:
    """The log of how much likelier an outcome is after this history than it is in general."""
    return float(np.log(smoothed(cells, history, outcome, p) / p))


@step
def lead_in_lift(cells: Array, slot: int, tokens: Array, start: int, unigrams: Array) -> float:
    """How well the word before a span suits its slot."""
    if start == 0:
        return _lift(cells, mix(_BEFORE, slot), EDGE, END_PRIOR)
    return _lift(cells, mix(_BEFORE, slot), tokens[start - 1]["key"], unigrams[ANYWHERE, start - 1])


@inline
def log_repeat_rate(cells: Array, slot: int) -> float:
    """How often a slot that is there at all is there again."""
    repeats, spans = count(cells, mix(_REPEATS, slot)), count(cells, mix(_PHRASES, slot))
    return float(np.log((repeats + REPEAT_PRIOR) / (spans + 1)))


@step
def shape_lift(cells: Array, slot: int, tokens: Array, start: int, end: int) -> float:
    lift = 0.0
    for at in range(start, end):
        shape = tokens[at]["shape"]
        lift += _lift(
            cells, mix(_SHAPES, slot), shape, smoothed(cells, _SHAPES, shape, SHAPE_PRIOR)
        )
    return lift


@step
def context_lift(cells: Array, slot: int, context: Array) -> float:
    """How much likelier the slot is after the system's last act, averaged over its items."""
    p, lift = smoothed(cells, _ASKED, slot, SLOT_PRIOR), 0.0
    for at in range(0, len(context), 2):
        lift += _lift(cells, mix(_ASKED, context[at]), slot, p)
    return 2 * lift / max(2, len(context))


@step
def slot_set_key(intent: int, slots: Array, spans: Array) -> int:
    members = 0
    for span in spans:
        members += slots[span["slot"]]["key"]
    return mix3(_SET, intent, members)


@step
def _count_span(cells: Array, slot: int, tokens: Array, start: int, end: int, amount: int) -> None:
    tally(cells, mix(_BEFORE, slot), tokens[start - 1]["key"] if start else EDGE, amount)
    shaped = mix3(_SHAPED, slot, phrase_key(tokens, start, end))
    for at in range(start, end):
        shaped = mix(shaped, tokens[at]["shape"])
    first_or_last = count_distinct(cells, shaped, amount)
    for at in range(start, end):
        tally(cells, mix(_SHAPES, slot), tokens[at]["shape"], first_or_last)
    amount = tally(cells, mix(_PHRASES, slot), phrase_key(tokens, start, end), amount)
    unigram, previous = mix(_VALUES, slot), EDGE
    for at in range(start, end + 1):
        word = tokens[at]["key"] if at < end else EDGE
        new = tally(cells, unigram, word, tally(cells, mix(unigram, previous + 1), word, amount))
        if at < end:
            tally(cells, _VALUES, word, new)
        previous = word


@step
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
    unigram, older, newer, at, span = mix(_SEQUENCE, intent), EDGE, EDGE, 0, 0
    while at <= len(tokens):
        symbol, covered = _next_symbol(slots, tokens, spans, at, span)
        bigram = mix(unigram, newer + 1)
        new = tally(cells, bigram, symbol, tally(cells, mix(bigram, older + 1), symbol, amount))
        tally(cells, unigram, symbol, new)
        if covered:
            _count_span(cells, symbol, tokens, at, at + covered, amount)
            is_repeat = False
            for earlier in spans[:span]:
                is_repeat |= earlier["slot"] == spans[span]["slot"]
            add(cells, mix(_REPEATS, symbol), amount * is_repeat)
            tally(cells, _ASKED, symbol, amount)
            for item in range(0, len(context), 2):
                tally(cells, mix(_ASKED, context[item]), symbol, amount)
        elif at < len(tokens):
            tally(cells, _FILLERS, symbol, new)
        older, newer, at, span = newer, symbol, at + max(1, covered), span + (covered > 0)
    for token in tokens:
        tally(cells, _WORDS, token["key"], amount)
        tally(cells, _SHAPES, token["shape"], amount)
    add(cells, slot_set_key(intent, slots, spans), amount)
