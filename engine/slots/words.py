"""Word-level models of values and fillers, which generalise where whole phrases never recur.

Values: a Dirichlet process over a word bigram of the slot. Fillers: a word trigram given the
intent, in which each span is one token, its slot's name.
"""

import numpy as np

from sluice.engine.compiled import inline, step
from sluice.engine.hashing import mix, mix3
from sluice.engine.slots.smoothing import smoothed, tally
from sluice.engine.tables import Array, add, count
from sluice.engine.tokens import phrase_key

EDGE = 2
ANY_INTENT = 4
KEYS_PER_TOKEN = 48
CHARACTER_COST = 1.6  # nats that each character of a word never seen costs
SLOT_PRIOR = 0.01  # of a slot's name as the next token, before any count

(
    _WORDS,
    _FILLERS,
    _VALUES,
    _PHRASES,
    _SEQUENCE,
    _BEFORE,
    _AFTER,
    _SHAPES,
    _ASKED,
    _SET,
    _FRAME,
    _ORDER,
) = range(61, 73)


@inline
def word_probability(cells: Array, token: Array) -> float:
    novel = np.exp(-CHARACTER_COST * (2 + min(token["last"] - token["first"], 20)))
    return smoothed(cells, _WORDS, token["key"], novel)


@inline
def filler_probability(cells: Array, word: int, anywhere: float) -> float:
    return smoothed(cells, _FILLERS, word, anywhere)


@inline
def value_probability(cells: Array, word: int, anywhere: float) -> float:
    return smoothed(cells, _VALUES, word, anywhere)


@inline
def next_probability(
    cells: Array, intent: int, older: int, newer: int, word: int, p: float
) -> float:
    unigram = mix(_SEQUENCE, intent)
    bigram = mix(unigram, newer + 1)
    p = smoothed(cells, bigram, word, smoothed(cells, unigram, word, p))
    return smoothed(cells, mix(bigram, older + 1), word, p)


@step
def _count_next(cells: Array, intent: int, older: int, newer: int, word: int, amount: int) -> int:
    unigram = mix(_SEQUENCE, intent)
    bigram = mix(unigram, newer + 1)
    amount = tally(cells, mix(bigram, older + 1), word, amount)
    return tally(cells, unigram, word, tally(cells, bigram, word, amount))


@step
def log_value(cells: Array, slot: int, tokens: Array, start: int, end: int, bases: Array) -> float:
    """A value word by word. `bases` has each token's `value_probability`."""
    unigram, previous, log_p = mix(_VALUES, slot), EDGE, 0.0
    for at in range(start, end + 1):
        word, p = (tokens[at]["key"], bases[at]) if at < end else (EDGE, 0.3)
        p = smoothed(cells, mix(unigram, previous + 1), word, smoothed(cells, unigram, word, p))
        previous, log_p = word, log_p + np.log(p)
    return log_p


@inline
def log_recurring(cells: Array, slot: int, phrase: int, log_novel: float, supplied: bool) -> float:
    """A value as a whole. One that was supplied counts as seen once more."""
    history = mix(_PHRASES, slot)
    p = smoothed(cells, history, phrase, np.exp(max(log_novel, -600.0)))
    return np.log(p + supplied / (count(cells, history) + 10.0))  # type: ignore[no-any-return]


@inline
def _lift(cells: Array, family: int, slot: int, outcome: int, p: float) -> float:
    """How much likelier an outcome is with this slot than anywhere."""
    return np.log(smoothed(cells, mix(family, slot), outcome, p) / p)  # type: ignore[no-any-return]


@inline
def _neighbours(tokens: Array, start: int, end: int) -> tuple[int, int]:
    before = tokens[start - 1]["key"] if start > 0 else EDGE
    return before, tokens[end]["key"] if end < len(tokens) else EDGE


@step
def neighbour_lifts(
    cells: Array, slot: int, tokens: Array, start: int, end: int, anywhere: Array
) -> tuple[float, float]:
    before, after = _neighbours(tokens, start, end)
    return (
        _lift(cells, _BEFORE, slot, before, anywhere[start - 1] if start > 0 else 0.1),
        _lift(cells, _AFTER, slot, after, anywhere[end] if end < len(tokens) else 0.1),
    )


@step
def shape_lift(cells: Array, slot: int, tokens: Array, start: int, end: int) -> float:
    lift = 0.0
    for at in range(start, end):
        shape = tokens[at]["shape"]
        lift += _lift(cells, _SHAPES, slot, shape, smoothed(cells, _SHAPES, shape, 0.01))
    return lift


@step
def context_lift(cells: Array, slot: int, context: Array) -> float:
    """How much likelier the slot is after the system's last act than after any."""
    p = smoothed(cells, _ASKED, slot, SLOT_PRIOR)
    lift = 0.0
    for at in range(0, len(context), 2):
        lift += _lift(cells, _ASKED, context[at], slot, p)
    return 2 * lift / max(2, len(context))


@step
def frame_counts(
    cells: Array, intent: int, slots: Array, spans: Array, wording: int
) -> tuple[int, int, float]:
    """How often this intent had this set of slots, and these very words had this very frame."""
    slot_set, frame = _frame_keys(intent, slots, spans, wording)
    previous, log_order = EDGE, 0.0
    for at in range(len(spans) + 1):
        slot = slots[spans[at]["slot"]]["key"] if at < len(spans) else EDGE
        p = smoothed(cells, mix(_ORDER, intent), slot, SLOT_PRIOR)
        log_order += np.log(smoothed(cells, mix3(_ORDER, intent, previous + 1), slot, p))
        previous = slot
    return count(cells, slot_set), count(cells, frame), log_order


@step
def _frame_keys(intent: int, slots: Array, spans: Array, wording: int) -> tuple[int, int]:
    slot_set, frame = 0, mix3(_FRAME, intent, wording)
    for span in spans:
        slot_set += slots[span["slot"]]["key"]
        frame = mix3(frame, slots[span["slot"]]["key"], span["start"] << 16 | span["end"])
    return mix3(_SET, intent, slot_set), frame


@step
def _count_span(cells: Array, slot: int, tokens: Array, start: int, end: int, amount: int) -> None:
    before, after = _neighbours(tokens, start, end)
    tally(cells, mix(_BEFORE, slot), before, amount)
    tally(cells, mix(_AFTER, slot), after, amount)
    amount = tally(cells, mix(_PHRASES, slot), phrase_key(tokens, start, end), amount)
    unigram, previous = mix(_VALUES, slot), EDGE
    for at in range(start, end + 1):
        word = tokens[at]["key"] if at < end else EDGE
        new = tally(cells, unigram, word, tally(cells, mix(unigram, previous + 1), word, amount))
        if at < end:
            tally(cells, _VALUES, word, new)
            tally(cells, mix(_SHAPES, slot), tokens[at]["shape"], amount)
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
    older, newer, at, following, previous = EDGE, EDGE, 0, 0, EDGE
    while at <= len(tokens):
        is_span = following < len(spans) and spans[following]["start"] == at
        is_filler = not is_span and at < len(tokens)
        word, end = tokens[at]["key"] if is_filler else EDGE, at + 1
        if is_span:
            word, end = slots[spans[following]["slot"]]["key"], spans[following]["end"]
            following += 1
            _count_span(cells, word, tokens, at, end, amount)
            tally(cells, _ASKED, word, amount)
            for item in range(0, len(context), 2):
                tally(cells, mix(_ASKED, context[item]), word, amount)
        if not is_filler:
            new = tally(cells, mix3(_ORDER, intent, previous + 1), word, amount)
            tally(cells, mix(_ORDER, intent), word, new)
            previous = word
        _count_next(cells, intent, older, newer, word, amount)
        new = _count_next(cells, ANY_INTENT, older, newer, word, amount)
        tally(cells, _FILLERS, word, new if is_filler else 0)
        older, newer, at = newer, word, end
    for token in tokens:
        tally(cells, _WORDS, token["key"], amount)
        tally(cells, _SHAPES, token["shape"], amount)
    slot_set, frame = _frame_keys(intent, slots, spans, phrase_key(tokens, 0, len(tokens)))
    add(cells, slot_set, amount)
    add(cells, frame, amount)
