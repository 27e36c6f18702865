"""The CRF's attributes of each token, as keys. Training and parsing both call this."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import is_nested
from sluice.engine.features.utterance import Sentence
from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.parameters import Count, Share
from sluice.engine.numeric.tables import Array, Struct, row
from sluice.engine.slots.inventory import FILLER, InventoryTables
from sluice.engine.text.characters import DIGIT, LETTER, SOFT
from sluice.engine.text.flags import (
    CAPITALIZED,
    FUNCTION_WORD,
    JOINER,
    NEGATOR,
    NUMBER,
    PAUSE,
    UPPER_CASE,
)
from sluice.engine.text.tokenizer import any_flagged

WIDTH = 64  # attributes of a token at most; a zero ends a shorter list
PAPER_WIDTH = 11  # the first ones are the paper's: the words nearby, alone and in pairs
_CLOSED_CLASS = FUNCTION_WORD | NEGATOR
_CASE = CAPITALIZED | UPPER_CASE
_LONGEST_AFFIX = 3
_MANY_TOKENS = 3  # longer values and utterances have the attributes of this length


class CrfParameters(NamedTuple):
    """An attribute that a stored CRF was not trained on has no weights in it, and so is off."""

    minor_role: Share = 0.1  # a word's rarer roles than this are noise
    sure_role: Share = 0.85  # a word's main role is in doubt if it has less of the word's uses
    many_uses: Count = 4  # and is trusted less while the word has fewer uses than this
    longest_chunk: Count = 6  # tokens; a longer run with no space is a script that has none
    far: Count = 8  # tokens, within which a filler can say what kind of value this is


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


class _Lists(NamedTuple):
    keys: Array  # a row for each token
    sizes: Array


@inline
def intent_attribute(intent: int) -> int:
    return mix(ns.CRF_INTENT, intent)


@inline
def _append(lists: _Lists, at: int, key: int) -> None:
    if lists.sizes[at] < WIDTH - 1:
        lists.keys[at, lists.sizes[at]] = key
        lists.sizes[at] += 1


@no_alloc
def _append_roles(
    lists: _Lists, at: int, inventory: InventoryTables, word: int, parameters: CrfParameters
) -> int:
    """Name the parts that a word has played, as filler or in a slot. Returns the main one's key."""
    entries = inventory.by_word.entries
    total, most, main = 0.0, 0.0, FILLER
    for place in row(inventory.by_word, word):
        total += entries[place]["count"]
        if entries[place]["count"] > most:
            most, main = entries[place]["count"], entries[place]["column"]
    if total <= 0:
        return ns.UNKNOWN_ROLE
    for place in row(inventory.by_word, word):
        if most > entries[place]["count"] >= parameters.minor_role * total:
            _append(lists, at, mix(ns.OTHER_ROLE, inventory.slots[entries[place]["column"]]["key"]))
    is_sure = most >= parameters.sure_role * total
    sureness = is_sure + (is_sure and total >= parameters.many_uses)
    _append(lists, at, mix3(ns.MAIN_ROLE, inventory.slots[main]["key"], sureness))
    return int(inventory.slots[main]["key"])


@no_alloc
def _append_affixes(lists: _Lists, at: int, token: Struct, characters: Array) -> None:
    first, last = token["first"], token["last"]
    prefix, suffix = ns.PREFIX, ns.SUFFIX
    for length in range(1, min(_LONGEST_AFFIX + 1, last - first)):
        prefix = mix(prefix, characters[first + length - 1])
        suffix = mix(suffix, characters[last - length])
        if length >= 2 or token["kind"] != LETTER:
            _append(lists, at, suffix)
        if length == _LONGEST_AFFIX or (length == 2 and token["kind"] != LETTER):
            _append(lists, at, prefix)


@no_alloc
def _append_matches(lists: _Lists, matches: Array) -> None:
    """Each token's place in each known value that it is part of."""
    for match in matches:
        start, end, is_inner = match["start"], match["end"], is_nested(match, matches)
        for at in range(start, end):
            place = (at == start) + 2 * (at == end - 1)
            if is_inner:
                _append(lists, at, mix3(ns.NESTED_MATCH, match["category"], at == start))
            else:
                _append(lists, at, mix3(ns.MATCH, match["category"], place))
                _append(lists, at, mix3(ns.MATCH_SIZE, min(end - start, _MANY_TOKENS), place))


@no_alloc
def _append_chunks(lists: _Lists, tokens: Array, longest: int) -> None:
    """Tokens written with no space between them, such as 12:45 or a.m., as one unit."""
    start, previous, previous_word, previous_shape = 0, 0, ns.EDGE, ns.EDGE
    while start < len(tokens):
        end, word, shape = start, 0, 0
        while end == start or (
            end < len(tokens) and tokens[end]["first"] == tokens[end - 1]["last"]
        ):
            token = tokens[end]
            word = mix(word, token["key"])
            shape = mix(shape, token["shape"] if token["kind"] <= DIGIT else token["key"])
            end += 1
        if 1 < end - start <= longest:
            for at in range(start, end):
                _append(lists, at, mix3(ns.CHUNK, word, at - start))
                _append(lists, at, mix3(ns.CHUNK_SHAPE, shape, at - start))
        if 1 < max(end - start, start - previous) <= longest:
            for at in range(start, end):
                _append(lists, at, mix3(ns.AFTER_SHAPE, previous_shape, tokens[at]["key"]))
                _append(lists, at, mix(ns.AFTER_CHUNK, previous_word))
            for at in range(previous, start):
                _append(lists, at, mix(ns.BEFORE_SHAPE, shape))
        previous, previous_word, previous_shape, start = start, word, shape, end


@no_alloc
def _append_surroundings(
    lists: _Lists, at: int, tokens: Array, traits: Array, context: Array, far: int
) -> None:
    """The system's last act, and for a word that may be a value, the fillers further off."""
    role, shape, length = traits[at, _ROLE], traits[at, _SHAPE], min(len(tokens), _MANY_TOKENS)
    _append(lists, at, mix3(ns.OPENING, tokens[0]["key"], role))
    for item in range(0, len(context), 2):
        _append(lists, at, mix(ns.CRF_CONTEXT, context[item]))
        _append(lists, at, mix3(ns.CONTEXT_SHAPE, context[item], shape))
        _append(lists, at, mix3(ns.CONTEXT_ROLE, context[item], mix(role, length)))
    if not traits[at, _IS_FILLER]:
        for other in range(max(0, at - far), min(len(tokens), at + far + 1)):
            if abs(other - at) > 2 and traits[other, _IS_FILLER] and tokens[other]["kind"] != SOFT:
                _append(lists, at, mix3(ns.FAR_FILLER, other > at, tokens[other]["key"]))


@inline
def _case_at(tokens: Array, at: int) -> int:
    return int(tokens[at]["flags"] & _CASE) + (at == 0) if 0 <= at < len(tokens) else ns.EDGE


@no_alloc
def _append_flags(lists: _Lists, tokens: Array, traits: Array) -> None:
    """Capitals and punctuation only add attributes, so that a request can do without them."""
    has_case = any_flagged(tokens[1:], _CASE)  # A first capital alone may just open the sentence.
    for at, token in enumerate(tokens):
        role, case = traits[at, _ROLE], _case_at(tokens, at)
        if has_case or token["flags"] & _CASE:
            _append(lists, at, mix(ns.CASE, case))
            _append(lists, at, mix3(ns.CASE, case, role))
            _append(lists, at, mix3(ns.PREVIOUS_CASE, case, _case_at(tokens, at - 1)))
            _append(lists, at, mix3(ns.NEXT_CASE, case, _case_at(tokens, at + 1)))
        for other in range(max(at - 1, 0), min(at + 2, len(tokens))):
            for mask in (PAUSE, NUMBER, JOINER, _CLOSED_CLASS):
                if tokens[other]["flags"] & mask:
                    _append(lists, at, mix3(ns.FLAG, other - at, mask))


@inline
def _trait(traits: Array, at: int, which: int) -> int:
    return int(traits[at, which]) if 0 <= at < len(traits) else ns.EDGE


@routine
def token_attributes(
    inventory: InventoryTables, parameters: CrfParameters, sentence: Sentence
) -> Array:
    """A row of keys for each token. The first is left for the intent."""
    (tokens, characters, context, matches), length = sentence, len(sentence.tokens)
    lists = _Lists(np.empty((length, WIDTH), np.int64), np.full(length, _FIXED))
    traits, anchor = np.empty((length, _TRAITS), np.int64), ns.EDGE
    for at in range(length):
        word = traits[at, _WORD] = tokens[at]["key"]
        role = traits[at, _ROLE] = _append_roles(lists, at, inventory, word, parameters)
        traits[at, _SHAPE], traits[at, _ANCHOR] = tokens[at]["shape"], anchor
        traits[at, _IS_FILLER] = role == inventory.slots[FILLER]["key"]
        anchor = word if traits[at, _IS_FILLER] else anchor
        _append_affixes(lists, at, tokens[at], characters)
    anchor = ns.EDGE
    for at in range(length - 1, -1, -1):
        traits[at, _NEXT_ANCHOR] = anchor
        anchor = traits[at, _WORD] if traits[at, _IS_FILLER] else anchor
    _append_matches(lists, matches)
    _append_chunks(lists, tokens, parameters.longest_chunk)
    _append_flags(lists, tokens, traits)
    for at in range(length):
        _append_surroundings(lists, at, tokens, traits, context, parameters.far)
        keys = lists.keys[at]
        keys[1], keys[lists.sizes[at]] = ns.CRF_BIAS, 0
        for place in range(len(_TEMPLATES)):
            one = _trait(traits, at + _TEMPLATES[place, 0], _TEMPLATES[place, 1])
            other = _trait(traits, at + _TEMPLATES[place, 2], _TEMPLATES[place, 3])
            keys[2 + place] = mix3(place, one, other)
    return lists.keys
