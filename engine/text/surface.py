"""Surface normalisation: taking out of a text whatever two people would write differently.

Examples, values and requests all go through the same steps, so the models never see the
difference. Each step rewrites the tokens of one hypothesis in place, and they keep their offsets.
"""

import numpy as np

from sluice.engine.numeric.jit import inline, int64, no_alloc, routine
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.text import flags
from sluice.engine.text.characters import ALONE, DIGIT, LETTER, SOFT
from sluice.engine.text.lexicon import BOTH_WAYS, longest_entry
from sluice.engine.text.numbers import read_number
from sluice.engine.text.pool import Pool, new_pool
from sluice.engine.text.tokenizer import BLANK, TOKEN, Words, tokenize

LONGEST_WORD = 40  # characters; a longer word is not corrected
_MARKS = tuple(map(ord, ":()[]{}*_~`"))  # punctuation too, unless it is all there is, as in `:)`
_COLON = ord(":")
_ACRONYM = 2  # letters, as in `ER`
_CASE = 3  # the bits of a shape


@inline
def _is_mark(tokens: Array, at: int, characters: Array) -> bool:
    token, code = tokens[at], characters[tokens[at]["first"]]
    if token["kind"] != ALONE or code not in _MARKS:
        return bool(token["kind"] == SOFT)
    is_inside = 0 < at < len(tokens) - 1 and tokens[at + 1]["first"] == token["last"]
    return not (code == _COLON and is_inside and tokens[at + 1]["kind"] == DIGIT)


@no_alloc
def strip_marks(tokens: Array, characters: Array) -> int:
    """Punctuation and capitals become flags on the words. Returns how many tokens are left."""
    has_words = has_small_letters = False
    for at, token in enumerate(tokens):
        has_words |= not _is_mark(tokens, at, characters)
        is_word = token["kind"] == LETTER
        has_small_letters |= is_word and token["capitals"] < token["end"] - token["start"]
    size, last, is_glued, is_paused = 0, -1, False, False
    for at, token in enumerate(tokens):
        is_glued, last = is_glued and token["first"] == last, token["last"]
        if token["kind"] == SOFT or (has_words and _is_mark(tokens, at, characters)):
            is_paused = True
            continue
        token["flags"] |= flags.GLUED if is_glued else flags.PAUSE * is_paused
        token["flags"] |= flags.CAPITALIZED * (has_small_letters and token["capitals"] > 0)
        token["flags"] |= flags.UPPER_CASE * (has_small_letters and token["capitals"] > 1)
        token["capitals"], token["shape"] = 0, token["shape"] & ~_CASE
        tokens[size] = token
        size, is_glued, is_paused = size + 1, True, False
    return size


@inline
def _flag_negated(tokens: Array) -> None:
    for token in tokens:
        token["flags"] |= flags.NEGATED


@no_alloc
def _ends_clause(lexicon: Array, tokens: Array, at: int) -> bool:
    while at < len(tokens):
        at, kind, _ = longest_entry(lexicon, tokens, at)
        if not kind & flags.NOISE:
            return False
    return True


@inline
def _is_emoji(code: int) -> bool:
    return 0x1F300 <= code < 0x1FB00 or 0x2600 <= code < 0x27C0


@no_alloc
def _is_name(tokens: Array, length: int, is_inside: bool, kind: int, has_small_words: bool) -> bool:
    """Whether capitals show that the noise with which `tokens` start is a name, or part of one."""
    first = tokens[0]
    if first["flags"] & flags.UPPER_CASE and kind & (flags.HOMOGRAPH | flags.FILLER):
        return bool(first["last"] - first["first"] <= _ACRONYM)
    if not (is_inside and _goes_on_in_capital(first)) or first["last"] - first["first"] == 1:
        return False
    is_continued = length < len(tokens) and _goes_on_in_capital(tokens[length])
    return bool(kind & flags.HOMOGRAPH or (is_continued and has_small_words))


@inline
def _goes_on_in_capital(token: Struct) -> bool:
    return bool(token["flags"] & (flags.CAPITALIZED | flags.PAUSE) == flags.CAPITALIZED)


@no_alloc
def _flag_small_talk(tokens: Array) -> None:
    """No list has every courtesy, but most open in a few ways and go on in the same few words."""
    start = len(tokens)
    for at in range(len(tokens) - 1, -1, -1):
        if not tokens[at]["flags"] & flags.IDLE:
            break
        start = at if tokens[at]["flags"] & flags.LEAD_IN else start
    for token in tokens[start:]:
        token["flags"] |= flags.CLOSER


@no_alloc
def apply_lexicon(lexicon: Array, tokens: Array, pool: Pool) -> int:
    """Flag the lexicon's phrases, and write numbers as digits. Returns how many tokens are left."""
    at, size, has_small_words = 0, 0, False
    for token in tokens:
        has_small_words |= token["kind"] == LETTER and not token["flags"] & flags.CAPITALIZED
    while at < len(tokens):
        end, kind, value = longest_entry(lexicon, tokens, at)
        if end == at:
            is_emoji = _is_emoji(pool.characters[tokens[at]["first"]])
            end, kind = at + 1, (flags.OPENER | flags.CLOSER) * is_emoji
        elif kind & flags.NEGATOR:
            reach = value % BOTH_WAYS
            _flag_negated(tokens[end : end + reach])
            is_late = value > BOTH_WAYS and not tokens[at]["flags"] & flags.PAUSE
            if is_late or _ends_clause(lexicon, tokens, end):
                _flag_negated(tokens[max(0, size - reach) : size])
        if kind & flags.NUMBER or tokens[at]["kind"] == DIGIT:
            end, size = read_number(lexicon, tokens, at, size, pool)
        else:
            if kind & flags.NOISE and _is_name(
                tokens[at:], end - at, size > 0, kind, has_small_words
            ):
                kind &= ~flags.NOISE
            if kind & flags.TAG and tokens[at]["flags"] & flags.PAUSE:
                kind |= flags.CLOSER
            is_in_word = end < len(tokens) and tokens[end]["flags"] & flags.GLUED
            is_in_word = is_in_word or tokens[at]["flags"] & flags.GLUED
            if is_in_word and tokens[at]["kind"] == LETTER:  # as in `hi-fi` and `uh-huh`
                kind &= ~(flags.NOISE | flags.JOINER)
            for place in range(at, end):
                tokens[place]["flags"] |= kind
                tokens[size] = tokens[place]
                size += 1
        at = end
    _flag_small_talk(tokens[:size])
    return size


@no_alloc
def _flag_run(tokens: Array, places: range, phrases: int) -> None:
    for at in places:
        held = tokens[at]["flags"]
        if held & flags.IN_VALUE or not held & (phrases | flags.FILLER | flags.HOMOGRAPH):
            return
        is_courtesy = held & phrases and not held & flags.HESITATION
        tokens[at]["flags"] |= flags.ASIDE if is_courtesy else flags.DROPPED


@no_alloc
def _flag_noise(tokens: Array) -> None:
    """Drop the fillers and set the courtesy aside, as far as that leaves something to read."""
    _flag_run(tokens, range(len(tokens)), flags.OPENER)
    _flag_run(tokens, range(len(tokens) - 1, -1, -1), flags.CLOSER)
    pause = 0
    for token in tokens:
        held = token["flags"]
        is_apart = held & (flags.UNKNOWN | flags.PAUSE)
        is_filler = held & flags.FILLER or (held & flags.HOMOGRAPH and is_apart)
        if is_filler and not held & (flags.IN_VALUE | flags.ASIDE):
            token["flags"] |= flags.DROPPED
            pause |= held & flags.PAUSE  # which passes to the next word
        else:
            token["flags"], pause = held | pause, 0
    for taken_back in (flags.ASIDE, flags.DROPPED):
        for token in tokens:
            if not token["flags"] & (flags.ASIDE | flags.DROPPED):
                return
        for token in tokens:
            token["flags"] &= ~taken_back


@no_alloc
def flag_noise(words: Words) -> None:
    for hypothesis in range(len(words.bounds) - 1):
        _flag_noise(words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]])


@routine
def select(words: Words, mask: int, wanted: int) -> Words:
    """The tokens whose flags under `mask` are as `wanted`, as if only they had been written."""
    room = 0
    for token in words.tokens:
        room += token["last"] - token["first"] + 1
    tokens, characters = np.empty(len(words.tokens), TOKEN), np.empty(room, np.int32)
    bounds, size, length = np.zeros(len(words.bounds), np.int64), 0, 0
    for hypothesis in range(len(bounds) - 1):
        for at in range(words.bounds[hypothesis], words.bounds[hypothesis + 1]):
            source = words.tokens[at]
            if source["flags"] & mask != wanted:
                continue
            tokens[size] = source
            token = tokens[size]
            if size == bounds[hypothesis]:
                token["flags"] &= ~(flags.PAUSE | flags.GLUED)
            if not token["flags"] & flags.GLUED:
                characters[length] = BLANK
                length += 1
            token["first"] = length
            for place in range(source["first"], source["last"]):
                characters[length] = words.characters[place]
                length += 1
            token["last"], size = length, size + 1
        bounds[hypothesis + 1] = size
    return Words(tokens[:size], bounds, characters[:length])


@no_alloc
def _keep(words: Words, hypothesis: int, start: int, size: int) -> None:
    """Move what is left of a hypothesis up to the one before it."""
    tokens, bounds, _ = words
    for at in range(size):
        tokens[bounds[hypothesis] + at] = tokens[start + at]
    bounds[hypothesis + 1] = bounds[hypothesis] + size


@routine
def unmarked(words: Words) -> Words:
    """Every hypothesis after `strip_marks`. This takes over the arrays of its argument."""
    (tokens, bounds, characters), start = words, int64(0)
    for hypothesis, end in enumerate(bounds[1:]):
        _keep(words, hypothesis, start, strip_marks(tokens[start:end], characters))
        start = end
    return Words(tokens[: bounds[-1]], bounds, characters)


@routine
def with_lexicon(lexicon: Array, words: Words, pool: Pool) -> Words:
    """Every hypothesis after `apply_lexicon`. This takes over the arrays of `words`."""
    (tokens, bounds, _), start = words, int64(0)
    for hypothesis, end in enumerate(bounds[1:]):
        _keep(words, hypothesis, start, apply_lexicon(lexicon, tokens[start:end], pool))
        start = end
    return Words(tokens[: bounds[-1]], bounds, pool.characters)


@routine
def normalize(lexicon: Array, glyphs: Array) -> Words:
    """The steps for a text that is taken as it is spelt: an example, or a value."""
    words = unmarked(tokenize(glyphs))
    return with_lexicon(lexicon, words, new_pool(words, int64(0)))
