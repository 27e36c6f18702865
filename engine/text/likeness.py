"""How alike two words are: in their letters, by one slip of the hand, by an ending, or in sound.

Short words resemble each other by chance, so each kind of difference needs a word of some length.
A likeness is the letters that the words have to spare beyond that.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.namespaces import SOUND
from sluice.engine.numeric.parameters import Weight
from sluice.engine.numeric.tables import Array

SAME_LETTERS = 100.0  # the likeness of words that differ only in accents and marks
SEPARATOR = ord("'")  # stands in a spelling for any mark between two of its tokens
LONGEST_ENDING, LONGEST_LOST_ENDING = 4, 2

# Letters that are typed for one another, although Unicode does not decompose them.
_VARIANTS = np.array(
    [[*map(ord, pair)] for pair in ["ıi", "øo", "łl", "đd", "ðd", "ςσ", "ىي", "ةه", "یي", "کك"]]
)
_LIGATURES = (ord("æ"), ord("œ"))
_INFLECTING = (0x370, 0x52F)
_VOWELS = tuple(map(ord, "aeiouy"))
_A, _C, _E, _F, _H, _I, _K, _O, _P, _Q, _S, _U, _V, _Y, _Z = map(ord, "acefhikopqsuvyz")


class Lengths(NamedTuple):
    """The letters that a word needs for each kind of difference to be a slip."""

    swap: Weight = 3.0  # of two neighbours
    doubling: Weight = 4.0
    gap: Weight = 5.0  # a letter more or less
    substitution: Weight = 6.0
    first_letter: Weight = 2.0  # more, if a gap or a substitution is there
    plural: Weight = 3.0  # of a stem, before `s` or `es`
    ending: Weight = 3.5  # of a stem, and half a letter more for each that is added or lost
    inflected: Weight = 2.0  # fewer in Greek and Cyrillic, whose names nearly all have cases
    sound: Weight = 3.0
    consonants: Weight = 7.0  # where the vowels differ too


@no_alloc
def bare_letters(characters: Array, first: int, last: int, letters: Array, size: int) -> int:
    """Append a spelling to `letters[:size]` without its accents and marks. Returns the new size."""
    for at in range(first, last):
        code = characters[at]
        if code >= 0x80:
            # Accents of Latin, Greek and Cyrillic, and the optional points of Hebrew and Arabic.
            if 0x300 <= code <= 0x36F or 0x591 <= code <= 0x5C7 or 0x64B <= code <= 0x65F:
                continue
            for variant in range(len(_VARIANTS)):
                code = _VARIANTS[variant, 1] if code == _VARIANTS[variant, 0] else code
            if code in _LIGATURES and size < len(letters):
                letters[size], code = _A if code == _LIGATURES[0] else _O, _E
                size += 1
        if code != SEPARATOR and size < len(letters):
            letters[size] = code
            size += 1
    return size


@no_alloc
def sound_keys(letters: Array) -> tuple[int, int]:
    """Keys of how a word in Latin letters sounds: of its consonants, and with its vowels too."""
    consonants, whole, previous = SOUND, SOUND, 0
    for at in range(len(letters)):
        sound, after = letters[at] + 0, letters[at + 1] if at + 1 < len(letters) else 0
        before = letters[at - 1] if at else 0
        if sound == _H and at and not (before == _S or (before == _C and after in _VOWELS)):
            continue
        if sound == _E and not after and (at > 4 or before == letters[max(at - 2, 0)]):
            continue
        if sound == _C:
            sound = _S if after == _E or after == _I or after == _Y else _K
        elif sound == _Y or (sound == _E and (after == _E or after == _A or after == _Y)):
            sound = _I
        elif sound == _O and (after == _O or after == _U):
            sound = _U
        elif sound == _V or (sound == _P and after == _H):
            sound = _F
        sound = _K if sound == _Q else _S if sound == _Z else sound
        is_vowel = sound in _VOWELS
        is_second = (before == _E and sound in (_A, _E)) or (before == _O and sound == _O)
        if sound != previous and not is_second:
            whole = mix(whole, sound)
            consonants = mix(consonants, sound) if not is_vowel or not at else consonants
        previous = sound
    return consonants, whole


@inline
def _is_plural(longer: Array, stem: int) -> bool:
    is_es = len(longer) == stem + 2 and longer[stem] == _E
    return bool(longer[len(longer) - 1] == _S and (len(longer) == stem + 1 or is_es))


@no_alloc
def by_ending(typed: Array, known: Array, needs: Lengths, inflects: bool) -> float:
    """Unless the word `inflects`, only a plural counts."""
    stem, shorter = 0, min(len(typed), len(known))
    while stem < shorter and typed[stem] == known[stem]:
        stem += 1
    if stem == shorter - 1 and typed[stem] + known[stem] == _I + _Y:  # as in `city` and `cities`
        stem += typed[stem] == _I or known[stem] == _I
    added, lost = len(typed) - stem, len(known) - stem
    if added > LONGEST_ENDING or lost > LONGEST_LOST_ENDING:
        return -np.inf
    if stem == shorter and _is_plural(typed if added else known, stem):
        return stem - needs.plural
    if not inflects:
        return -np.inf
    is_inflected = shorter > 0 and _INFLECTING[0] <= typed[0] <= _INFLECTING[1]
    return (
        stem
        - needs.ending
        + is_inflected * needs.inflected
        - (added + lost) / 2
        - (stem < shorter) / 2
    )


@no_alloc
def by_slip(typed: Array, known: Array, needs: Lengths) -> float:
    start, end, shorter = 0, 0, min(len(typed), len(known))
    while start < shorter and typed[start] == known[start]:
        start += 1
    while end < shorter - start and typed[len(typed) - 1 - end] == known[len(known) - 1 - end]:
        end += 1
    added, lost = len(typed) - start - end, len(known) - start - end
    length = max(len(typed), len(known))
    if added == lost == 0:
        return SAME_LETTERS
    if added == lost == 2 and typed[start] == known[start + 1] and typed[start + 1] == known[start]:
        return length - needs.swap
    if added > 1 or lost > 1:
        return -np.inf
    longer = typed if added else known
    if added != lost and start and longer[start] == longer[start - 1]:
        return length - needs.doubling
    need = needs.substitution if added == lost else needs.gap
    return length - need - (start == 0) * needs.first_letter


@no_alloc
def by_sound(typed: Array, known: Array, needs: Lengths) -> float:
    (consonants, whole), (its_consonants, its_whole) = sound_keys(typed), sound_keys(known)
    shorter, more = min(len(typed), len(known)), abs(len(typed) - len(known))
    if whole == its_whole:
        return shorter - max(more - 1, 0) - needs.sound
    ends_alike = (typed[len(typed) - 1] in _VOWELS) == (known[len(known) - 1] in _VOWELS)
    is_near = consonants == its_consonants and more <= 1 and ends_alike
    return shorter - needs.consonants if is_near else -np.inf
