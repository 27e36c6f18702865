"""Surface normalisation: taking out of a text whatever two people would write differently.

Examples, values and requests all go through the same steps, so the models never see the
difference. Each step rewrites the tokens of one hypothesis in place, and they keep their offsets.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.namespaces import LITERAL_NUMBER
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.text import flags
from sluice.engine.text.characters import ALONE, DIGIT, LETTER, SOFT
from sluice.engine.text.lexicon import longest_entry
from sluice.engine.text.tokenizer import BLANK, TOKEN, Words, literal_key, seal, tokenize

LONGEST_WORD = 40  # characters; a longer word is not corrected
_MARKS = tuple(map(ord, ":()[]{}*_~`"))  # punctuation too, unless it is all there is, as in `:)`
_HUNDRED, _THOUSAND = 100, 1000
_ZERO, _COLON, _MINUS = map(ord, "0:-")
_LARGEST_SCALE, _MOST_DIGITS = 10**6, 16
_SHORT_KEY = 2**31 - 1  # fits beside the characters of an encoded utterance
_CASE = 3  # the bits of a shape


class Pool(NamedTuple):
    """The characters that tokens point into, with room after `used[0]` for new spellings."""

    characters: Array
    used: Array


@routine
def new_pool(words: Words, spare: int) -> Pool:
    """With room for each token's digits, and `spare` characters more."""
    characters = np.empty(
        len(words.characters) + 2 * _MOST_DIGITS * len(words.tokens) + spare, np.int32
    )
    for at, character in enumerate(words.characters):
        characters[at] = character
    return Pool(characters, np.full(1, len(words.characters)))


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


@no_alloc
def _read_number(lexicon: Array, tokens: Array, end: int, value: int) -> tuple[int, int]:
    """Go on from a number's first phrase, as in `two thousand and five`. Returns end and value."""
    total = 0
    while end < len(tokens) and not tokens[end]["flags"] & flags.BOUNDARY:
        after, kind, part = longest_entry(lexicon, tokens, end)
        is_joined = (kind & flags.JOINER) != 0
        if is_joined:
            after, kind, part = longest_entry(lexicon, tokens, after)
        if not kind & flags.NUMBER or part == 0:
            break
        if value >= _THOUSAND and value > part:
            total, value = total + value, 0
        is_scale = part == _HUNDRED or part >= _THOUSAND
        if is_scale and not is_joined and 0 < value < part and total < _LARGEST_SCALE * _THOUSAND:
            value *= part
        elif (value == 0 and total > part) or (value % _HUNDRED == 0 and part < _HUNDRED <= value):
            value += part
        else:
            break
        end = after
    return end, total + value


@no_alloc
def _write_digits(token: Struct, number: int, pool: Pool) -> None:
    first, size = pool.used[0], 1
    while number >= 10**size:
        size += 1
    for at in range(size):
        pool.characters[first + size - 1 - at] = _ZERO + number // 10**at % 10
    token["first"], token["last"], token["kind"] = first, first + size, DIGIT
    pool.used[0] += size
    seal(token, pool.characters)


@no_alloc
def _negate(number: Struct, minus: Struct, pool: Pool) -> None:
    """Make one token of a number and the word before it."""
    characters, first = pool.characters, pool.used[0]
    length = min(number["last"] - number["first"], _MOST_DIGITS)
    characters[first] = _MINUS
    for at in range(length):
        characters[first + 1 + at] = characters[number["first"] + at]
    number["first"], number["last"], number["start"] = first, first + 1 + length, minus["start"]
    number["flags"] = minus["flags"] & ~flags.MINUS | flags.NUMBER
    number["literal"] = mix(minus["literal"], number["literal"]) & _SHORT_KEY
    pool.used[0] = number["last"]
    seal(number, characters)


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
def apply_lexicon(lexicon: Array, tokens: Array, pool: Pool) -> int:
    """Flag the lexicon's phrases, and write numbers as digits. Returns how many tokens are left."""
    at = size = 0
    while at < len(tokens):
        end, kind, value = longest_entry(lexicon, tokens, at)
        if end == at:
            is_emoji = _is_emoji(pool.characters[tokens[at]["first"]])
            end, kind = at + 1, (flags.OPENER | flags.CLOSER) * is_emoji
        elif kind & flags.NUMBER:
            end, value = _read_number(lexicon, tokens, end, value)
        elif kind & flags.NEGATOR:
            _flag_negated(tokens[end : end + value])
            if _ends_clause(lexicon, tokens, end):  # as in German or Japanese
                _flag_negated(tokens[max(0, size - value) : size])
        if kind & flags.NUMBER or tokens[at]["kind"] == DIGIT:
            token = tokens[at]
            token["literal"] = mix(LITERAL_NUMBER, literal_key(tokens, at, end)) & _SHORT_KEY
            token["end"] = tokens[end - 1]["end"]
            if kind & flags.NUMBER:
                token["flags"] |= flags.NUMBER
                _write_digits(token, value, pool)
            if (
                size
                and tokens[size - 1]["flags"] & flags.MINUS
                and not token["flags"] & flags.BOUNDARY
            ):
                size -= 1
                _negate(token, tokens[size], pool)
            tokens[size] = token
            size += 1
        else:
            if kind & flags.HOMOGRAPH and tokens[at]["flags"] & flags.UPPER_CASE:
                kind &= ~flags.HOMOGRAPH  # such as `ER`
            is_in_word = end < len(tokens) and tokens[end]["flags"] & flags.GLUED
            is_in_word = is_in_word or tokens[at]["flags"] & flags.GLUED
            if is_in_word and tokens[at]["kind"] == LETTER:  # as in `hi-fi` and `uh-huh`
                kind &= ~(flags.NOISE | flags.JOINER)
            for place in range(at, end):
                tokens[place]["flags"] |= kind
                tokens[size] = tokens[place]
                size += 1
        at = end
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


@routine
def unmarked(words: Words) -> Words:
    """Every hypothesis after `strip_marks`. This takes over the arrays of its argument."""
    (tokens, bounds, characters), size, start = words, 0, 0
    for hypothesis in range(len(bounds) - 1):
        end = bounds[hypothesis + 1]
        for at in range(start, start + strip_marks(tokens[start:end], characters)):
            tokens[size] = tokens[at]
            size += 1
        bounds[hypothesis + 1], start = size, end
    return Words(tokens[:size], bounds, characters)


@routine
def with_lexicon(lexicon: Array, words: Words, pool: Pool) -> Words:
    """Every hypothesis after `apply_lexicon`. This takes over the arrays of `words`."""
    (tokens, bounds, _), size, start = words, 0, 0
    for hypothesis in range(len(bounds) - 1):
        end = bounds[hypothesis + 1]
        for at in range(start, start + apply_lexicon(lexicon, tokens[start:end], pool)):
            tokens[size] = tokens[at]
            size += 1
        bounds[hypothesis + 1], start = size, end
    return Words(tokens[:size], bounds, pool.characters)


@routine
def normalize(lexicon: Array, glyphs: Array) -> Words:
    """The steps for a text that is taken as it is spelt: an example, or a value."""
    words = unmarked(tokenize(glyphs))
    return with_lexicon(lexicon, words, new_pool(words, len(glyphs[:0])))
