"""The gazetteer: surface forms, supplied or learnt from examples, and the values they mean."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from sluice.engine.numeric.hashing import mix, name_key
from sluice.engine.numeric.jit import inline, kernel, routine, step
from sluice.engine.numeric.tables import Array, Document, Rows, RowTable, Struct, find, row
from sluice.engine.numeric.vocabulary import Labels
from sluice.engine.text.characters import HYPOTHESIS_BREAK, SOFT, to_glyphs
from sluice.engine.text.tokenizer import NO_WORDS, Words, hypothesis_tokens, tokenize, wording_key

MATCH = np.dtype(
    [
        ("category", "i8"),
        ("value", "i8"),
        ("hypothesis", "i4"),
        ("start", "i4"),  # tokens of its hypothesis
        ("end", "i4"),
        ("meaning", "i4"),  # -1 for a span that the slot model found, and that no list holds
        ("count", "f4"),  # examples that said it so
        ("supplied", "i4"),
    ]
)

MISHEARING = 0.5  # a recogniser's slip counts as half an example, so it has to come twice
MATCHES_PER_TOKEN = 8  # bounds the work when every word is a value of many categories


class Use(NamedTuple):
    """An example's use of a form."""

    form: str
    meaning: int
    amount: float
    is_inferred: bool


class LexiconTables(NamedTuple):
    """A form's row has a column per meaning, weighted by the examples that use the form so.

    A meaning is a label: its key is the value's, and its group the category's. Its `detail`
    counts removals and renewed supplies, so an odd one is removed, and a form is supplied
    while its entry's `extra` is one more than that. An `extra` below zero counts the uses in which
    the form was only taken for the value, because it sounded alike or nothing else could be.
    """

    forms: RowTable
    meanings: Array
    removals: int


@inline
def is_removed(meaning: Struct) -> bool:
    return meaning["detail"] & 1 == 1  # type: ignore[no-any-return]


@inline
def is_supplied(entry: Struct, meaning: Struct) -> bool:
    return entry["extra"] == meaning["detail"] + 1  # type: ignore[no-any-return]


@inline
def is_inferred(entry: Struct) -> bool:
    return bool(entry["weight"] + entry["extra"] <= 0)


@inline
def is_known(entry: Struct, meaning: Struct) -> bool:
    return not is_removed(meaning) and (entry["weight"] >= 1 or is_supplied(entry, meaning))


@step
def _match_from(lexicon: LexiconTables, tokens: Array, start: int, found: Array) -> int:
    """The forms that begin at one token. Where there is no room, the longest are kept."""
    key, size = NO_WORDS, 0
    for end in range(start, len(tokens)):
        if tokens[end]["kind"] == SOFT:
            continue
        key = mix(key, tokens[end]["key"])
        if lexicon.forms.cells[find(lexicon.forms.cells, key)]["key"] == 0:
            break  # every prefix of a form has a row
        for at in row(lexicon.forms, key):
            entry = lexicon.forms.entries[at]
            meaning = lexicon.meanings[entry["column"]]
            if is_known(entry, meaning):
                match = found[size % MATCHES_PER_TOKEN]
                match["category"], match["value"] = meaning["group"], meaning["key"]
                match["start"], match["end"], match["meaning"] = start, end + 1, entry["column"]
                match["count"], match["supplied"] = entry["weight"], is_supplied(entry, meaning)
                size += 1
    return min(size, MATCHES_PER_TOKEN)


@routine
def find_matches(lexicon: LexiconTables, words: Words) -> Array:
    """Every known form in every hypothesis, in order of hypothesis and first token."""
    found = np.empty(MATCHES_PER_TOKEN * len(words.tokens), MATCH)
    size = 0
    for hypothesis in range(len(words.bounds) - 1):
        tokens = hypothesis_tokens(words, hypothesis)
        for start in range(len(tokens)):
            if tokens[start]["kind"] != SOFT:
                for _ in range(_match_from(lexicon, tokens, start, found[size:])):
                    found[size]["hypothesis"] = hypothesis
                    size += 1
    return found[:size]


@kernel
def _read(lexicon: LexiconTables, glyphs: bytes) -> tuple[Array, Array]:
    words = tokenize(np.frombuffer(glyphs, np.int32))
    return words.tokens, find_matches(lexicon, words)


@kernel
def _form_keys(glyphs: bytes) -> tuple[Array, Array]:
    """The key of each form, and the keys of all their prefixes."""
    tokens, bounds, _ = tokenize(np.frombuffer(glyphs, np.int32))
    keys, prefixes = np.empty(len(bounds) - 1, np.int64), np.empty(len(tokens), np.int64)
    for form in range(len(keys)):
        key = NO_WORDS
        for at in range(bounds[form], bounds[form + 1]):
            if tokens[at]["kind"] != SOFT:
                key = mix(key, tokens[at]["key"])
            prefixes[at] = key
        keys[form] = wording_key(tokens, bounds[form], bounds[form + 1])
    return keys, prefixes


class Lexicon:
    _FORMS_AT_ONCE = 4096  # bounds the tokeniser's scratch memory

    def __init__(self, forms: Rows | None = None, meanings: Labels | None = None) -> None:
        self._forms = forms or Rows()
        self.meanings = Labels() if meanings is None else meanings
        table, names = self.meanings.table, self.meanings.names
        self.removed: set[tuple[int, str]] = {  # category keys and values
            (int(table["group"][at]), names[at]) for at in np.flatnonzero(table["detail"] & 1)
        }

    @property
    def tables(self) -> LexiconTables:
        return LexiconTables(self._forms.table, self.meanings.table, len(self.removed))

    def read(self, glyphs: bytes) -> tuple[Array, Array]:
        """A text's tokens, and the known forms among them."""
        return _read(self.tables, glyphs)

    def meaning(self, category: str, value: str) -> int:
        return self.meanings.number(value, name_key(category))

    def supply(self, category: str, values: Mapping[str, Sequence[str]]) -> None:
        """Add values with their surface forms. A value's own words are always one of them."""
        self.restore(category, values)
        forms: list[str] = []
        meanings: list[int] = []
        for value, surfaces in values.items():
            spellings = dict.fromkeys([value, *surfaces])
            forms += spellings
            meanings += [self.meaning(category, value)] * len(spellings)
        for at in range(0, len(forms), self._FORMS_AT_ONCE):
            part = slice(at, at + self._FORMS_AT_ONCE)
            found = self._place(forms[part], meanings[part])
            self._forms.entries["extra"][found] = self.meanings.table["detail"][meanings[part]] + 1

    def remove(self, category: str, values: list[str]) -> None:
        meanings = [self.meaning(category, value) for value in values]
        self._place(values, meanings)  # so that even an unknown value's words are refused as a span
        self.meanings.table["detail"][meanings] |= 1
        self.removed.update((name_key(category), value) for value in values)

    def restore(self, category: str, values: Iterable[str]) -> None:
        key = name_key(category)
        for value in values:
            if (key, value) in self.removed:
                self.removed.remove((key, value))
                self.meanings.table["detail"][self.meaning(category, value)] += 1

    def count(self, uses: list[Use], times: int) -> None:
        """Count uses, or with a negative number of times, uncount them."""
        found = self._place([use.form for use in uses], [use.meaning for use in uses])
        weights, extras = self._forms.entries["weight"], self._forms.entries["extra"]
        for at, use in zip(found.tolist(), uses, strict=True):
            weights[at] += times * use.amount
            if use.is_inferred and extras[at] <= 0:
                extras[at] = min(0, extras[at] - times * use.amount)

    def _place(self, forms: list[str], meanings: list[int]) -> Array:
        if not forms:
            return np.empty(0, np.int64)
        keys, prefixes = _form_keys(HYPOTHESIS_BREAK.join(map(to_glyphs, forms)))
        self._forms.touch(prefixes)
        return self._forms.place(keys, np.array(meanings, np.int64))

    def dump(self) -> Document:
        return {"forms": self._forms.dump(), "meanings": self.meanings.dump()}

    @classmethod
    def load(cls, stored: Document) -> Self:
        meanings = Labels.load(stored["meanings"])
        return cls(Rows.load(stored["forms"], len(meanings)), meanings)
