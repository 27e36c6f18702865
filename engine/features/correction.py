"""The second, looser try at a request's words: reading an unknown word as a known one.

Only requests are corrected, and a known word never is. So two values that a list tells apart are
never joined, and a corrected word keeps its `literal` key, by which a value is known to be loose.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.features import spellings
from sluice.engine.features.gazetteer import GazetteerTables, is_form
from sluice.engine.features.spellings import MOST_PARTS, NO_WORD, THIRDS, SpellingTables
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import boolean, inline, int64, no_alloc, routine
from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.numeric.parameters import Count, Share, Weight
from sluice.engine.numeric.tables import Array
from sluice.engine.text import flags, likeness
from sluice.engine.text.characters import LETTER
from sluice.engine.text.lexicon import longest_entry
from sluice.engine.text.likeness import SAME_LETTERS, SEPARATOR, Lengths, bare_letters
from sluice.engine.text.pool import Pool, append
from sluice.engine.text.surface import LONGEST_WORD
from sluice.engine.text.tokenizer import TOKEN, Words, any_flagged, seal, word_key

MOST_CORRECTED = 256  # words of one request; bounds the work on an absurd one
ROOM_PER_WORD = 6 * LONGEST_WORD  # characters: two known words, and their parts as digits
_MOST_CANDIDATES = 1024
_NONE, _WEAK, _STRONG = range(3)  # evidence of a compound
_ABJADS = (0x5D0, 0x6FF)  # Hebrew and Arabic write their prepositions onto the next word


class CorrectionParameters(NamedTuple):
    needs: Lengths = Lengths()
    isolating_share: Share = 0.03  # of the examples' words, which shows such a language
    frequency: Weight = 0.3  # letters of likeness for each unit of the log of a word's uses
    margin: Weight = 0.5  # by which one value's word must beat another's
    rare_word: Weight = 1.5  # letters more, as it may be a name or a fragment
    sure: Weight = 3.0  # the likeness of a slip that can hardly be another word
    compound_part: Count = 4  # letters beside a value, unless they are a known affix
    compound_value: Count = 5  # letters of a value that is found beside unknown ones


class Corrector(NamedTuple):
    gazetteer: GazetteerTables
    spellings: SpellingTables
    parameters: CorrectionParameters
    pool: Pool
    typed: Array  # scratch, as are the rest
    known: Array
    candidates: Array
    is_isolating: bool  # in the examples' language, `pineapple` holds no `apple`


@no_alloc
def _candidates(tables: SpellingTables, typed: Array, found: Array, is_loose: bool) -> int:
    size = spellings.words_under(tables, spellings.letters_key(typed), found, int64(0))
    if not is_loose:
        return size
    size = spellings.words_under(tables, likeness.sound_keys(typed)[0], found, size)
    shortest = max(THIRDS, len(typed) - likeness.LONGEST_ENDING)
    for length in range(shortest, len(typed) + likeness.LONGEST_LOST_ENDING + 1):
        for third in range(0 if abs(length - len(typed)) <= 1 else THIRDS - 1, THIRDS):
            key = spellings.third_key(typed, length, third)
            size = spellings.words_under(tables, key, found, size)
    return size


@no_alloc
def _nearest(corrector: Corrector, typed: Array, is_loose: bool) -> tuple[int, bool]:
    """The likeliest word for some bare letters, and whether that is beyond doubt."""
    _, tables, parameters, _, _, scratch, found, is_isolating = corrector
    best, best_score, is_sure, rival = NO_WORD + 0, -np.inf, False, -np.inf
    for number in found[: _candidates(tables, typed, found, is_loose)]:
        word = tables.words[number]
        if number == best or word["uses"] <= 0:
            continue
        first, last = word["first"] + 0, word["last"] + 0  # as int64
        known = scratch[: bare_letters(tables.characters, first, last, scratch, int64(0))]
        slip = alike = likeness.by_slip(typed, known, parameters.needs)
        if is_loose and slip < SAME_LETTERS:
            inflects = not (is_isolating and 2 * word["in_values"] > word["uses"])
            ending = likeness.by_ending(typed, known, parameters.needs, inflects)
            sound = likeness.by_sound(typed, known, parameters.needs) if word["in_values"] else -1.0
            rarity = parameters.rare_word * (word["uses"] < spellings.SUPPLIED_USES)
            alike = max(slip - rarity * (word["in_values"] > 0), max(ending, sound) - rarity)
        if alike < (0 if is_loose else SAME_LETTERS):
            continue
        score = alike + parameters.frequency * np.log(word["uses"])
        if score > best_score:
            if best != NO_WORD and tables.words[best]["in_values"]:
                rival = best_score
            best, best_score = number, score
            # Names often differ only at the end, as `Christine` and `Christina` do.
            ends_alike = typed[len(typed) - 1] == known[len(known) - 1]
            is_sure = slip >= SAME_LETTERS or (slip >= parameters.sure and ends_alike)
        elif word["in_values"]:
            rival = max(rival, score)
    is_value = best != NO_WORD and tables.words[best]["in_values"] > 0
    if is_value and best_score - rival < parameters.margin:
        return NO_WORD + 0, False
    return best, is_sure


@no_alloc
def _write(corrector: Corrector, word: int, source: Array, start: int, end: int, out: Array) -> int:
    """Put a known word's tokens, over the offsets `start:end`, in place of those of `source`."""
    tables, (characters, used), size = corrector.spellings, corrector.pool, 0
    first = at = tables.words[word]["first"] + 0
    while at < tables.words[word]["last"] and size < MOST_PARTS:
        out[size] = source[0]
        token, opened = out[size], at
        token["first"] = used[0]
        while at < tables.words[word]["last"] and tables.characters[at] != SEPARATOR:
            append(corrector.pool, tables.characters[at] + 0)  # as int64
            at += 1
        token["last"], at = used[0], at + 1
        if token["first"] == token["last"]:
            continue
        skipped = opened - first - size
        for place in range(first, opened):
            skipped -= 0x300 <= tables.characters[place] <= 0x36F
        token["start"], token["end"] = min(start + skipped, end - 1), end
        if size:
            out[size - 1]["end"] = max(token["start"], out[size - 1]["start"] + 1)
            token["flags"] = token["flags"] & ~flags.CUES | flags.GLUED
        seal(token, characters)
        size += 1
    return size


@inline
def _key_of(tables: SpellingTables, word: int) -> int:
    first, last = tables.words[word]["first"] + 0, tables.words[word]["last"] + 0  # as int64
    return word_key(tables.characters, first, last)


@no_alloc
def _evidence(
    corrector: Corrector, value: int, size: int, other: int, rest: Array, is_prefix: bool
) -> int:
    """That a value of `size` letters is glued to the `rest`, which may be the word `other`."""
    gazetteer, tables, parameters, _, _, _, _, is_isolating = corrector
    if value == NO_WORD or size < THIRDS:
        return _NONE
    is_affix = is_prefix and len(rest) <= 2 and _ABJADS[0] <= rest[0] <= _ABJADS[1]
    if other != NO_WORD:
        word = tables.words[other]
        is_affix |= (word["as_prefix"] if is_prefix else word["as_suffix"]) > 0
    # Many a word is two others by chance, so where no label has shown the affix, a list must vouch.
    if not is_form(gazetteer, mix(NO_WORDS, _key_of(tables, value)), not is_affix):
        return _NONE
    if is_affix:
        return _STRONG
    is_long = other != NO_WORD or size >= parameters.compound_value
    is_long &= not is_isolating or (other != NO_WORD and not tables.words[other]["in_values"])
    return _WEAK if is_long and len(rest) >= parameters.compound_part else _NONE


@no_alloc
def _split(corrector: Corrector, typed: Array) -> tuple[int, int, int, int]:
    """Where a compound parts, the evidence for that, and its two words, each maybe NO_WORD."""
    tables, best, longest = corrector.spellings, (0, _NONE + 0, NO_WORD + 0, NO_WORD + 0), 0
    for at in range(1, len(typed)):
        left, right = _spelt(corrector, typed[:at]), _spelt(corrector, typed[at:])
        if left != NO_WORD and right != NO_WORD:
            pair = mix3(NO_WORDS, _key_of(tables, left), _key_of(tables, right))
            if is_form(corrector.gazetteer, pair, boolean(False)):  # as in `newyork`
                return at, _STRONG + 0, left, right
        for is_prefix in (False, True):
            value, other, rest = (
                (right, left, typed[:at]) if is_prefix else (left, right, typed[at:])
            )
            size = len(typed) - len(rest)
            evidence = _evidence(corrector, value, size, other, rest, is_prefix)
            if evidence and (evidence, size) > (best[1], longest):
                best, longest = (at, evidence, left, right), size
    return best


@inline
def _spelt(corrector: Corrector, letters: Array) -> int:
    """The word that has these bare letters."""
    return _nearest(corrector, letters, boolean(False))[0]


@no_alloc
def _write_part(
    corrector: Corrector, word: int, source: Array, start: int, end: int, out: Array
) -> int:
    """The bare letters `start:end` of a compound, as a known word or as they are."""
    token, (characters, used) = source[0], corrector.pool
    begins = min(token["start"] + start, token["end"] - 1)
    ends = max(min(token["start"] + end, token["end"]), begins + 1)
    if word != NO_WORD:
        size = _write(corrector, word, source, begins, ends, out)
    else:
        out[0], size = token, 1
        out[0]["start"], out[0]["end"], out[0]["first"] = begins, ends, used[0]
        for letter in corrector.typed[start:end]:
            append(corrector.pool, letter + 0)  # as int64
        out[0]["last"] = used[0]
        seal(out[0], characters)
    if start and size:
        out[0]["flags"] = out[0]["flags"] & ~flags.CUES | flags.GLUED
        out[size - 1]["end"] = token["end"]
    return size


@no_alloc
def _correct(corrector: Corrector, source: Array, out: Array) -> int:
    """Write some tokens' correction, and return its size, or zero. Several may only be joined."""
    length, characters = 0, corrector.pool.characters
    if source[len(source) - 1]["last"] - source[0]["first"] > LONGEST_WORD:
        return 0
    for token in source:
        if token["kind"] != LETTER:
            return 0
        length = bare_letters(
            characters, token["first"] + 0, token["last"] + 0, corrector.typed, length
        )
    typed = corrector.typed[:length]
    is_loose = len(source) == 1 and not source[0]["flags"] & flags.IN_LEXICON
    word, is_sure = _nearest(corrector, typed, is_loose)
    size = 0
    if is_loose and not is_sure:
        at, evidence, left, right = _split(corrector, typed)
        if evidence > (_NONE if word == NO_WORD else _WEAK):
            size = _write_part(corrector, left, source, int64(0), at, out)
            size += _write_part(corrector, right, source, at, length, out[size:])
            word, is_sure = NO_WORD, evidence == _STRONG
    if word != NO_WORD:
        start, end = source[0]["start"] + 0, source[len(source) - 1]["end"] + 0  # as int64
        size = _write(corrector, word, source, start, end, out)
    for token in out[:size]:
        token["flags"] ^= token["flags"] & flags.UNKNOWN
        token["flags"] |= flags.CORRECTED | flags.DOUBTFUL * (not is_sure)
    return size


@no_alloc
def _flag_unknown(tables: SpellingTables, lexicon: Array, words: Words) -> bool:
    """Returns whether any word is."""
    has_unknown = False
    for hypothesis in range(len(words.bounds) - 1):
        tokens, listed = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]], 0
        for at, token in enumerate(tokens):
            listed = max(listed, longest_entry(lexicon, tokens, at)[0])
            if token["kind"] == LETTER and not spellings.is_known_word(tables, token["key"]):
                token["flags"] |= flags.UNKNOWN | flags.IN_LEXICON * (at < listed)
                has_unknown = True
    return has_unknown


@no_alloc
def _correct_hypothesis(
    corrector: Corrector, tokens: Array, out: Array, budget: int
) -> tuple[int, int]:
    """Returns the number of tokens written, and what is left of the budget."""
    at = size = 0
    while at < len(tokens):
        end, written = spellings.glued_end(tokens, at), 0
        is_code = False  # such as `AB-123` or an address, in which no word is misspelt
        for token in tokens[at:end]:
            is_code |= token["kind"] != LETTER
        if budget > 0 and not is_code:
            # Words may have been written apart that are known as one: `don't`, or `face book`.
            joined = end if end > at + 1 else min(at + 2, len(tokens))
            if joined > at + 1 and any_flagged(tokens[at:joined], flags.UNKNOWN):
                written = _correct(corrector, tokens[at:joined], out[size:])
        if written:
            at, size, budget = joined, size + written, budget - 1
            continue
        for place in range(at, end):
            written = 0
            if budget > 0 and not is_code and tokens[place]["flags"] & flags.UNKNOWN:
                written = _correct(corrector, tokens[place : place + 1], out[size:])
                budget -= 1
            if not written:
                out[size] = tokens[place]
            size += max(written, 1)
        at = end
    return size, budget


@routine
def correct(
    gazetteer: GazetteerTables,
    tables: SpellingTables,
    parameters: CorrectionParameters,
    words: Words,
    pool: Pool,
    is_isolating: bool,
) -> Words:
    """`words` have no marks, and their characters are the first of the pool."""
    if not _flag_unknown(tables, gazetteer.lexicon, words):
        return words
    room = len(words.tokens) + 2 * MOST_PARTS * min(len(words.tokens), MOST_CORRECTED)
    out, bounds = np.empty(room, TOKEN), np.zeros(len(words.bounds), np.int64)
    typed, known = np.empty(LONGEST_WORD, np.int32), np.empty(LONGEST_WORD, np.int32)
    candidates, budget = np.empty(_MOST_CANDIDATES, np.int64), MOST_CORRECTED + 0
    corrector = Corrector(
        gazetteer, tables, parameters, pool, typed, known, candidates, is_isolating
    )
    for hypothesis in range(len(bounds) - 1):
        tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
        written = out[bounds[hypothesis] :]
        size, budget = _correct_hypothesis(corrector, tokens, written, budget)
        bounds[hypothesis + 1] = bounds[hypothesis] + size
    return Words(out[: bounds[-1]], bounds, pool.characters)
