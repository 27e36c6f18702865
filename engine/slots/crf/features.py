"""The CRF's attributes of each token, as keys. Training and parsing both call this."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, routine, step
from sluice.engine.numeric.tables import Array, Struct, row
from sluice.engine.slots.inventory import FILLER, GlossaryTables
from sluice.engine.text.characters import DIGIT, LETTER, SOFT
from sluice.engine.text.tokenizer import EDGE

WIDTH = 56  # attributes of a token at most; a zero ends a shorter list
PAPER_WIDTH = 11  # the first ones are the paper's: the words nearby, alone and in pairs
MINOR_ROLE = 0.1  # a word's rarer roles than this are noise
LONGEST_CHUNK = 6  # tokens; a longer run with no space is a script that has none
FAR = 8  # tokens, within which a filler can say what kind of value this is

_UNKNOWN = 6  # the role of a word that no example has
# A token's traits. Its anchors are the nearest words on each side that are mostly fillers.
_WORD, _SHAPE, _ROLE, _IS_FILLER, _ANCHOR, _NEXT_ANCHOR, _TRAITS = range(7)
# Pairs of traits that make an attribute: each an offset from the token, and the trait there.
_TEMPLATES = np.array(
    [
        *[(at, _WORD, at, _WORD) for at in range(-2, 3)],
        *[(at, _WORD, at + 1, _WORD) for at in range(-2, 2)],
        *[(at, _ROLE, at, _ROLE) for at in range(-2, 3)],
        (0, _SHAPE, 0, _SHAPE),
        (-1, _SHAPE, 0, _SHAPE),
        (0, _SHAPE, 1, _SHAPE),
        (-1, _WORD, 0, _ROLE),
        (0, _ROLE, 1, _WORD),
        (-1, _WORD, 0, _SHAPE),
        (0, _SHAPE, 1, _WORD),
        (0, _ANCHOR, 0, _ANCHOR),
        (0, _NEXT_ANCHOR, 0, _NEXT_ANCHOR),
        (0, _ANCHOR, 0, _NEXT_ANCHOR),
    ]
)
_FIXED = 2 + len(_TEMPLATES)  # the intent and the bias come first

_INTENT, _BIAS, _MAIN_ROLE, _OTHER_ROLE, _PREFIX, _SUFFIX, _OPENING, _FAR = range(101, 109)
_MATCH, _INNER_MATCH, _MATCH_SIZE, _ASKED, _ASKED_SHAPE, _ASKED_ROLE = range(109, 115)
_CHUNK, _CHUNK_SHAPE, _AFTER_SHAPE, _AFTER_CHUNK, _BEFORE_SHAPE = range(115, 120)


class _Lists(NamedTuple):
    keys: Array  # a row for each token
    sizes: Array


@inline
def intent_attribute(intent: int) -> int:
    return mix(_INTENT, intent)


@inline
def _append(lists: _Lists, at: int, key: int) -> None:
    if lists.sizes[at] < WIDTH - 1:
        lists.keys[at, lists.sizes[at]] = key
        lists.sizes[at] += 1


@step
def _append_roles(lists: _Lists, at: int, glossary: GlossaryTables, word: int) -> int:
    """Name the parts that a word has played, as filler or in a slot. Returns the main one's key."""
    entries = glossary.roles.entries
    total, most, main = 0.0, 0.0, FILLER
    for place in row(glossary.roles, word):
        total += entries[place]["weight"]
        if entries[place]["weight"] > most:
            most, main = entries[place]["weight"], entries[place]["column"]
    if total <= 0:
        return _UNKNOWN
    for place in row(glossary.roles, word):
        if most > entries[place]["weight"] >= MINOR_ROLE * total:
            _append(lists, at, mix(_OTHER_ROLE, glossary.slots[entries[place]["column"]]["key"]))
    sureness = 0 if most < 0.85 * total else 1 if total < 4 else 2
    _append(lists, at, mix3(_MAIN_ROLE, glossary.slots[main]["key"], sureness))
    return int(glossary.slots[main]["key"])


@step
def _append_affixes(lists: _Lists, at: int, token: Struct, characters: Array) -> None:
    first, last = token["first"], token["last"]
    prefix, suffix = _PREFIX, _SUFFIX
    for length in range(1, min(4, last - first)):
        prefix = mix(prefix, characters[first + length - 1])
        suffix = mix(suffix, characters[last - length])
        if length >= 2 or token["kind"] != LETTER:
            _append(lists, at, suffix)
        if length == 3 or (length == 2 and token["kind"] != LETTER):
            _append(lists, at, prefix)


@step
def _append_matches(lists: _Lists, matches: Array) -> None:
    """Each token's place in each known value that it is part of."""
    for match in matches:
        start, end = match["start"], match["end"]
        is_inner = False
        for other in matches:
            is_wider = other["end"] - other["start"] > end - start
            is_inner |= is_wider and other["start"] <= start and end <= other["end"]
        for at in range(start, end):
            place = (at == start) + 2 * (at == end - 1)
            if is_inner:
                _append(lists, at, mix3(_INNER_MATCH, match["category"], at == start))
            else:
                _append(lists, at, mix3(_MATCH, match["category"], place))
                _append(lists, at, mix3(_MATCH_SIZE, min(end - start, 3), place))


@step
def _append_chunks(lists: _Lists, tokens: Array) -> None:
    """Tokens written with no space between them, such as 12:45 or a.m., as one unit."""
    start, previous, previous_word, previous_shape = 0, 0, EDGE, EDGE
    while start < len(tokens):
        end, word, shape = start, 0, 0
        while end == start or (
            end < len(tokens) and tokens[end]["first"] == tokens[end - 1]["last"]
        ):
            token = tokens[end]
            word = mix(word, token["key"])
            shape = mix(shape, token["shape"] if token["kind"] <= DIGIT else token["key"])
            end += 1
        for at in range(start, end if 1 < end - start <= LONGEST_CHUNK else 0):
            _append(lists, at, mix3(_CHUNK, word, at - start))
            _append(lists, at, mix3(_CHUNK_SHAPE, shape, at - start))
        if 1 < max(end - start, start - previous) <= LONGEST_CHUNK:
            for at in range(start, end):
                _append(lists, at, mix3(_AFTER_SHAPE, previous_shape, tokens[at]["key"]))
                _append(lists, at, mix(_AFTER_CHUNK, previous_word))
            for at in range(previous, start):
                _append(lists, at, mix(_BEFORE_SHAPE, shape))
        previous, previous_word, previous_shape, start = start, word, shape, end


@step
def _append_surroundings(
    lists: _Lists, at: int, tokens: Array, traits: Array, context: Array
) -> None:
    """The system's last act, and for a word that may be a value, the fillers further off."""
    role, shape = traits[at, _ROLE], traits[at, _SHAPE]
    _append(lists, at, mix3(_OPENING, tokens[0]["key"], role))
    for item in range(0, len(context), 2):
        _append(lists, at, mix(_ASKED, context[item]))
        _append(lists, at, mix3(_ASKED_SHAPE, context[item], shape))
        _append(lists, at, mix3(_ASKED_ROLE, context[item], mix(role, min(len(tokens), 3))))
    if not traits[at, _IS_FILLER]:
        for other in range(max(0, at - FAR), min(len(tokens), at + FAR + 1)):
            if abs(other - at) > 2 and traits[other, _IS_FILLER] and tokens[other]["kind"] != SOFT:
                _append(lists, at, mix3(_FAR, other > at, tokens[other]["key"]))


@inline
def _trait(traits: Array, at: int, which: int) -> int:
    return int(traits[at, which]) if 0 <= at < len(traits) else EDGE


@routine
def token_attributes(
    glossary: GlossaryTables, tokens: Array, characters: Array, context: Array, matches: Array
) -> Array:
    """A row of keys for each token. The first is left for the intent."""
    length = len(tokens)
    lists = _Lists(np.empty((length, WIDTH), np.int64), np.full(length, _FIXED))
    traits, anchor = np.empty((length, _TRAITS), np.int64), EDGE
    for at in range(length):
        word = traits[at, _WORD] = tokens[at]["key"]
        role = traits[at, _ROLE] = _append_roles(lists, at, glossary, word)
        traits[at, _SHAPE], traits[at, _ANCHOR] = tokens[at]["shape"], anchor
        traits[at, _IS_FILLER] = role == glossary.slots[FILLER]["key"]
        anchor = word if traits[at, _IS_FILLER] else anchor
        _append_affixes(lists, at, tokens[at], characters)
    anchor = EDGE
    for at in range(length - 1, -1, -1):
        traits[at, _NEXT_ANCHOR] = anchor
        anchor = traits[at, _WORD] if traits[at, _IS_FILLER] else anchor
    _append_matches(lists, matches)
    _append_chunks(lists, tokens)
    for at in range(length):
        _append_surroundings(lists, at, tokens, traits, context)
        keys = lists.keys[at]
        keys[1], keys[lists.sizes[at]] = _BIAS, 0
        for place in range(len(_TEMPLATES)):
            one = _trait(traits, at + _TEMPLATES[place, 0], _TEMPLATES[place, 1])
            other = _trait(traits, at + _TEMPLATES[place, 2], _TEMPLATES[place, 3])
            keys[2 + place] = mix3(place, one, other)
    return lists.keys
