"""The CRF's attributes of each token, as keys. Training and parsing both call this."""

import numpy as np

from sluice.engine.compiled import inline, routine, step
from sluice.engine.hashing import mix, mix3
from sluice.engine.slots.glossary import FILLER, GlossaryTables
from sluice.engine.tables import Array, row
from sluice.engine.text import DIGIT, LETTER

WIDTH = 48  # attributes of a token at most; a zero ends a shorter list
PAPER_WIDTH = 11  # the first ones are the paper's: the words nearby, alone and in pairs
LONGEST_CHUNK = 6
MINOR_ROLE = 0.1  # a word's rarer roles than this are noise

_EDGE, _UNKNOWN = 2, 6
(
    _KEY,
    _SHAPE,
    _ROLE,
    _ANCHOR,
    _NEXT_ANCHOR,
    _CHUNK,
    _CHUNK_SHAPE,
    _CHUNK_START,
    _CHUNK_END,
    _TRAITS,
) = range(10)


@inline
def _trait(traits: Array, at: int, which: int) -> int:
    return traits[at, which] if 0 <= at < len(traits) else _EDGE  # type: ignore[no-any-return]


@inline
def _append(attributes: Array, sizes: Array, at: int, key: int) -> None:
    if sizes[at] < WIDTH - 1:
        attributes[at, sizes[at]] = key
        sizes[at] += 1


@step
def _append_roles(
    glossary: GlossaryTables, word: int, at: int, attributes: Array, sizes: Array
) -> tuple[int, bool]:
    """Name the parts that a word has played. Returns the main one, and whether it is a filler."""
    entries = glossary.roles.entries
    total, most, main = 0.0, 0.0, FILLER
    for place in row(glossary.roles, word):
        total += entries[place]["weight"]
        if entries[place]["weight"] > most:
            most, main = entries[place]["weight"], entries[place]["column"]
    if total <= 0:
        return _UNKNOWN, False
    for place in row(glossary.roles, word):
        if most > entries[place]["weight"] >= MINOR_ROLE * total:
            _append(
                attributes, sizes, at, mix(101, glossary.slots[entries[place]["column"]]["key"])
            )
    sureness = 0 if most < 0.85 * total else 1 if total < 4 else 2
    _append(attributes, sizes, at, mix3(102, glossary.slots[main]["key"], sureness))
    return glossary.slots[main]["key"], main == FILLER


@step
def _append_spelling(
    token: Array, characters: Array, at: int, attributes: Array, sizes: Array
) -> None:
    first, last = token["first"], token["last"]
    prefix, suffix = 103, 104
    for length in range(1, min(4, last - first)):
        prefix = mix(prefix, characters[first + length - 1])
        suffix = mix(suffix, characters[last - length])
        if length >= 2 or token["kind"] != LETTER:
            _append(attributes, sizes, at, suffix)
        if length == 3 or (length == 2 and token["kind"] != LETTER):
            _append(attributes, sizes, at, prefix)


@step
def _append_matches(matches: Array, attributes: Array, sizes: Array) -> None:
    for match in matches:
        start, end = match["start"], match["end"]
        nested = False
        for other in matches:
            wider = other["end"] - other["start"] > end - start
            nested |= wider and other["start"] <= start and end <= other["end"]
        for at in range(start, end):
            place = (at == start) + 2 * (at == end - 1)
            if nested:
                _append(attributes, sizes, at, mix3(105, match["category"], at == start))
            else:
                _append(attributes, sizes, at, mix3(106, match["category"], place))
                _append(attributes, sizes, at, mix3(107, min(end - start, 3), place))


@step
def _append_chunks(tokens: Array, attributes: Array, sizes: Array) -> None:
    """Tokens written with no space between them, such as 12:45 or a.m., as one unit."""
    start, previous_start, previous_word, previous_shape = 0, 0, _EDGE, _EDGE
    while start < len(tokens):
        end, word, shape = start, 0, 0
        while end == start or (
            end < len(tokens) and tokens[end]["first"] == tokens[end - 1]["last"]
        ):
            word = mix(word, tokens[end]["key"])
            shape = mix(
                shape, tokens[end]["shape"] if tokens[end]["kind"] <= DIGIT else tokens[end]["key"]
            )
            end += 1
        if 1 < end - start <= LONGEST_CHUNK:
            for at in range(start, end):
                _append(attributes, sizes, at, mix3(150, word, at - start))
                _append(attributes, sizes, at, mix3(151, shape, at - start))
        if (
            end - start <= LONGEST_CHUNK
            and start - previous_start <= LONGEST_CHUNK
            and max(end - start, start - previous_start) > 1
        ):
            for at in range(start, end):
                _append(attributes, sizes, at, mix3(152, previous_shape, tokens[at]["key"]))
                _append(attributes, sizes, at, mix(153, previous_word))
            for at in range(previous_start, start):
                _append(attributes, sizes, at, mix(154, shape))
        previous_start, previous_word, previous_shape, start = start, word, shape, end


@routine
def token_attributes(
    glossary: GlossaryTables, tokens: Array, characters: Array, context: Array, matches: Array
) -> Array:
    """A row of keys for each token. The first is left for the intent."""
    attributes = np.empty((len(tokens), WIDTH), np.int64)
    sizes, traits = np.empty(len(tokens), np.int64), np.empty((len(tokens), _TRAITS), np.int64)
    anchor = _EDGE  # the last word that is mostly a filler: what a long value hangs from
    for at in range(len(tokens)):
        sizes[at] = PAPER_WIDTH + 14
        role, is_filler = _append_roles(glossary, tokens[at]["key"], at, attributes, sizes)
        traits[at, _KEY], traits[at, _SHAPE] = tokens[at]["key"], tokens[at]["shape"]
        traits[at, _ROLE], traits[at, _ANCHOR] = role, anchor
        anchor = tokens[at]["key"] if is_filler else anchor
        _append_spelling(tokens[at], characters, at, attributes, sizes)
        traits[at, _NEXT_ANCHOR] = is_filler
    anchor = _EDGE
    for at in range(len(tokens) - 1, -1, -1):
        is_filler, traits[at, _NEXT_ANCHOR] = traits[at, _NEXT_ANCHOR] != 0, anchor
        anchor = tokens[at]["key"] if is_filler else anchor
    _append_chunks(tokens, attributes, sizes)
    _append_matches(matches, attributes, sizes)

    for at in range(len(tokens)):
        keys = attributes[at]
        keys[1] = 109
        for offset in range(-2, 3):
            word = _trait(traits, at + offset, _KEY)
            keys[4 + offset] = mix(112 + offset, word)
            if offset < 2:
                keys[9 + offset] = mix3(122 + offset, word, _trait(traits, at + offset + 1, _KEY))
        before, after = _trait(traits, at - 1, _KEY), _trait(traits, at + 1, _KEY)
        role, shape = traits[at, _ROLE], traits[at, _SHAPE]
        shape_before, shape_after = _trait(traits, at - 1, _SHAPE), _trait(traits, at + 1, _SHAPE)
        keys[11] = mix(130, shape)
        keys[12] = mix3(131, shape_before, shape)
        keys[13] = mix3(132, shape, shape_after)
        keys[14] = mix(133, role)
        keys[15] = mix(134, _trait(traits, at - 1, _ROLE))
        keys[16] = mix(135, _trait(traits, at + 1, _ROLE))
        keys[17] = mix3(136, before, role)
        keys[18] = mix3(137, role, after)
        keys[19] = mix(138, traits[at, _ANCHOR])
        keys[20] = mix3(139, before, shape)
        keys[21] = mix3(140, shape, after)
        keys[22] = mix(143, traits[at, _NEXT_ANCHOR])
        keys[23] = mix3(144, traits[at, _ANCHOR], traits[at, _NEXT_ANCHOR])
        keys[24] = mix3(145, tokens[0]["key"], role)
        for item in range(0, len(context), 2):
            _append(attributes, sizes, at, mix3(mix(146, context[item]), role, min(len(tokens), 3)))
            _append(attributes, sizes, at, mix(141, context[item]))
            _append(attributes, sizes, at, mix3(142, context[item], shape))
        keys[sizes[at]] = 0
    return attributes


@inline
def intent_attribute(intent: int) -> int:
    return mix(108, intent)
