"""The words of the examples and values as they are spelt, indexed so that a near miss is found.

One slip leaves two thirds of a word as it was, so a word is indexed without each third in turn.
A search is then a few look-ups, however many words there are. The index is rebuilt on loading.
"""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, int64, kernel, no_alloc
from sluice.engine.numeric.namespaces import LETTERS
from sluice.engine.numeric.tables import Array, Document, Struct, record, require
from sluice.engine.text import flags
from sluice.engine.text.characters import LETTER
from sluice.engine.text.likeness import SEPARATOR, bare_letters, sound_keys
from sluice.engine.text.surface import LONGEST_WORD, unmarked
from sluice.engine.text.tokenizer import Words, tokenize, word_key

THIRDS = 3
MOST_PARTS = 4  # tokens of one word, such as `o'neill's`
NO_WORD = -1
SUPPLIED_USES = 3  # a word of a supplied value is as well attested as one with this many
_LINKS = THIRDS + 3  # and its exact spelling, its bare letters and its sound
_MOST_COMPARED = 256  # words under one key; bounds the work among very many that are alike

# `uses` counts a word wherever it stood, and the others in a value, and written onto one.
_WORD = record(
    first="<i4", last="<i4", uses="<i4", in_values="<i4", as_prefix="<i4", as_suffix="<i4"
)
_LINK = record(next="<i4", check="<i4")  # link `_LINKS * w + k + 1` is key k of word w
USE = record(word="<i4", in_value="<i2", as_prefix="i1", as_suffix="i1")


class SpellingTables(NamedTuple):
    words: Array
    characters: Array
    heads: Array  # the first link under each key, or zero
    links: Array
    sizes: Array  # of `words` and `characters`, which have room to spare


@inline
def letters_key(letters: Array) -> int:
    key = LETTERS
    for letter in letters:
        key = mix(key, letter)
    return key


@no_alloc
def third_key(letters: Array, length: int, third: int) -> int:
    """Of a word of `length` that starts and ends as `letters` do. The thirds overlap by one."""
    width = (length + 4) // THIRDS
    before = min(third * (width - 1), max(length - width, 0))
    after, key = max(length - width - before, 0), mix3(LETTERS, length, third)
    if before + after > len(letters):
        return 0
    return mix3(key, letters_key(letters[:before]), letters_key(letters[len(letters) - after :]))


@inline
def _head(tables: SpellingTables, key: int) -> int:
    return (key >> 1) & (len(tables.heads) - 1)


@inline
def _check(key: int) -> int:
    return key >> 33


@no_alloc
def words_under(tables: SpellingTables, key: int, found: Array, size: int) -> int:
    """Append the words that have this key to `found[:size]`. Returns the new size."""
    link, last = tables.heads[_head(tables, key)], min(len(found), size + _MOST_COMPARED)
    while link and size < last:
        if tables.links[link]["check"] == _check(key):
            found[size] = (link - 1) // _LINKS
            size += 1
        link = tables.links[link]["next"]
    return size


@no_alloc
def word_number(tables: SpellingTables, key: int) -> int:
    link = tables.heads[_head(tables, key)]
    while link and not (tables.links[link]["check"] == _check(key) and (link - 1) % _LINKS == 0):
        link = tables.links[link]["next"]
    return (link - 1) // _LINKS if link else NO_WORD


@inline
def is_known_word(tables: SpellingTables, key: int) -> bool:
    word = word_number(tables, key)
    return word != NO_WORD and tables.words[word]["uses"] > 0


@no_alloc
def _index(tables: SpellingTables, word: int, scratch: Array) -> None:
    first, last = tables.words[word]["first"] + 0, tables.words[word]["last"] + 0  # as int64
    letters = scratch[: bare_letters(tables.characters, first, last, scratch, int64(0))]
    for kind in range(_LINKS):
        if kind == 0:
            key = word_key(tables.characters, first, last)
        elif kind <= THIRDS:
            key = third_key(letters, len(letters), kind - 1)
        else:
            key = letters_key(letters) if kind == THIRDS + 1 else sound_keys(letters)[0]
        link, head = _LINKS * word + kind + 1, _head(tables, key)
        tables.links[link]["next"], tables.links[link]["check"] = tables.heads[head], _check(key)
        tables.heads[head] = link


@kernel
def _index_all(tables: SpellingTables) -> None:
    scratch = np.empty(LONGEST_WORD, np.int32)
    for word in range(tables.sizes[0]):
        _index(tables, word, scratch)


@no_alloc
def _enter(tables: SpellingTables, tokens: Array, characters: Array, scratch: Array) -> int:
    """The number of the word that these tokens make, which is added if it is new."""
    first = last = tables.sizes[1]
    for token in tokens:
        if last - first + token["last"] - token["first"] >= LONGEST_WORD:
            return NO_WORD
        tables.characters[last] = SEPARATOR
        last += last > first
        for at in range(token["first"], token["last"]):
            tables.characters[last] = characters[at]
            last += 1
    word = word_number(tables, word_key(tables.characters, first, last))
    if word == NO_WORD:
        word = tables.sizes[0]
        tables.words[word]["first"], tables.words[word]["last"] = first, last
        tables.sizes[0], tables.sizes[1] = word + 1, last
        _index(tables, word, scratch)
    return word


@no_alloc
def glued_end(tokens: Array, start: int) -> int:
    """Where the run of words that are written as one, and that begins at `start`, ends."""
    end = start + 1
    while end < len(tokens) and tokens[end]["flags"] & flags.GLUED:
        end += 1
    return end


@inline
def _touches_value(token: Struct, other: Struct) -> bool:
    is_adjacent = token["last"] == other["first"] or other["last"] == token["first"]
    return bool(is_adjacent and other["flags"] & flags.IN_VALUE)


@kernel
def _enter_all(tables: SpellingTables, words: Words) -> Array:
    """Each word, and each run of them that is written as one, such as `don't`."""
    tokens, uses = words.tokens, np.zeros(2 * len(words.tokens), USE)
    scratch, size, start = np.empty(LONGEST_WORD, np.int32), 0, 0
    while start < len(tokens):
        end, letters = glued_end(tokens, start), 0
        for token in tokens[start:end]:
            letters += token["kind"] == LETTER
        for at in range(start, end + (1 < letters == end - start <= MOST_PARTS)):
            part = tokens[at : at + 1] if at < end else tokens[start:end]
            if part[0]["kind"] == LETTER:
                use = uses[size]
                use["word"] = _enter(tables, part, words.characters, scratch)
                use["in_value"] = (part[0]["flags"] & flags.IN_VALUE) != 0
                if at < end and not use["in_value"]:
                    use["as_prefix"] = at + 1 < end and _touches_value(tokens[at], tokens[at + 1])
                    use["as_suffix"] = at > start and _touches_value(tokens[at], tokens[at - 1])
                size += use["word"] != NO_WORD
        start = end
    return uses[:size]


@kernel
def _unmarked(glyphs: bytes) -> Words:
    return unmarked(tokenize(np.frombuffer(glyphs, np.int32)))


@kernel
def _count(words: Array, uses: bytes, amount: int) -> None:
    for use in np.frombuffer(uses, USE):
        word = words[use["word"]]
        word["uses"] += amount
        word["in_values"] += amount * use["in_value"]
        word["as_prefix"] += amount * use["as_prefix"]
        word["as_suffix"] += amount * use["as_suffix"]


class Spellings:
    def __init__(self) -> None:
        self._hold(np.zeros(0, _WORD), np.zeros(0, np.int32), 0, 0)

    def enter(self, glyphs: bytes) -> bytes:
        """The uses of words in some texts, for `count`."""
        words = _unmarked(glyphs)
        size, length = self.tables.sizes.tolist()
        more, longer = 2 * len(words.tokens), 3 * len(words.characters) + LONGEST_WORD
        if size + more > len(self.tables.words) or length + longer > len(self.tables.characters):
            self._hold(*self._held(), size + more, length + longer)
        return _enter_all(self.tables, words).tobytes()

    def count(self, uses: bytes, amount: int) -> None:
        _count(self.tables.words, uses, amount)

    def _held(self) -> tuple[Array, Array]:
        size, length = self.tables.sizes
        return self.tables.words[:size], self.tables.characters[:length]

    def _hold(self, words: Array, characters: Array, more: int, longer: int) -> None:
        room = len(words) + more
        self.tables = SpellingTables(
            np.concatenate([words, np.zeros(more, _WORD)]),
            np.concatenate([characters, np.zeros(longer, np.int32)]),
            np.zeros(1 << (_LINKS * room).bit_length(), np.int32),
            np.zeros(_LINKS * room + 1, _LINK),
            np.array([len(words), len(characters)]),
        )
        if len(words):
            _index_all(self.tables)

    def dump(self) -> Document:
        words, characters = self._held()
        return {"words": words.tobytes(), "characters": characters.tobytes().decode("utf-32-le")}

    def restore(self, stored: Document) -> None:
        words = np.frombuffer(stored["words"], _WORD)
        characters = np.frombuffer(str.encode(stored["characters"], "utf-32-le"), np.int32)
        first, last = words["first"].astype(np.int64), words["last"]
        fits = (first >= 0) & (first < last) & (last <= len(characters))
        require((fits & (last - first <= LONGEST_WORD)).all(), "spelling out of range")
        self._hold(words, characters, 0, 0)
