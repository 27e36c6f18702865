"""The gazetteer: surface forms, supplied or learnt from examples, and their canonical values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, get_type_hints

import numpy as np

from sluice.engine.numeric.hashing import mix, name_key
from sluice.engine.numeric.jit import inline, kernel, no_alloc, routine
from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.numeric.tables import (
    Array,
    Counts,
    Document,
    Rows,
    RowTable,
    Struct,
    find,
    record,
    row,
)
from sluice.engine.numeric.vocabulary import Vocabulary
from sluice.engine.text.characters import HYPOTHESIS_BREAK, SOFT, to_glyphs
from sluice.engine.text.lexicon import load_lexicon
from sluice.engine.text.surface import normalize
from sluice.engine.text.tokenizer import Words, hypothesis_tokens, spoken_keys

MATCHES_PER_TOKEN = 8  # bounds the work when every word is a value of many categories
_FORMS_AT_ONCE = 4096  # bounds the tokeniser's scratch memory
UNLISTED = -1  # the number of a value that is not in the gazetteer

_VALUE = record(key="<i8", category="<i8", removals="<i4", is_removed="<i4")
_FORM = record(
    column="<i4",  # the value's number
    uses="<f4",  # the examples that said the value with this form
    inferred_uses="<f4",  # those in which it only sounded alike, or nothing else could be it
    supplied_in="<i4",  # one more than the value's removals when the form was supplied; 0 if never
)


class Mention(NamedTuple):
    """Tokens of one hypothesis that say a value: a gazetteer match, or a slot that was found."""

    category: int
    value_key: int
    value_number: int
    hypothesis: int
    start: int
    end: int
    uses: float
    p: float
    is_supplied: bool


MENTION = np.dtype(list(get_type_hints(Mention).items()), align=True)


class Use(NamedTuple):
    """An example's use of a surface form."""

    form: str
    value_number: int
    amount: float
    is_inferred: bool


class GazetteerTables(NamedTuple):
    forms: RowTable  # see `Gazetteer._place`
    values: Array
    has_removals: bool
    lexicon: Array  # by which the forms were normalised
    loose: float


@inline
def is_supplied(form: Struct, value: Struct) -> bool:
    return bool(form["supplied_in"] == value["removals"] + 1)


@inline
def is_known(form: Struct, value: Struct) -> bool:
    return not value["is_removed"] and (form["uses"] >= 1 or is_supplied(form, value))


@inline
def begins_form(gazetteer: GazetteerTables, key: int) -> bool:
    return bool(gazetteer.forms.cells[find(gazetteer.forms.cells, key)]["key"] != 0)


@no_alloc
def is_form(gazetteer: GazetteerTables, key: int, must_be_supplied: bool) -> bool:
    for at in row(gazetteer.forms, key):
        form = gazetteer.forms.entries[at]
        value = gazetteer.values[form["column"]]
        if is_known(form, value) and (is_supplied(form, value) or not must_be_supplied):
            return True
    return False


@no_alloc
def _as_written(gazetteer: GazetteerTables, literal: int, number: int) -> float:
    """One if a value has this very form, and zero if another of its category has. Else `loose`."""
    p = gazetteer.loose
    for at in row(gazetteer.forms, literal):
        form = gazetteer.forms.entries[at]
        value = gazetteer.values[form["column"]]
        if is_known(form, value) and value["category"] == gazetteer.values[number]["category"]:
            if form["column"] == number:
                return 1.0
            p = 0.0
    return p


@inline
def is_nested(inner: Struct, mentions: Array) -> bool:
    """Whether a longer mention in the same hypothesis covers this one."""
    for outer in mentions:
        if (
            outer["hypothesis"] == inner["hypothesis"]
            and outer["start"] <= inner["start"]
            and inner["end"] <= outer["end"]
            and outer["end"] - outer["start"] > inner["end"] - inner["start"]
        ):
            return True
    return False


@no_alloc
def _match_from(gazetteer: GazetteerTables, tokens: Array, start: int, found: Array) -> int:
    """The forms that begin at one token. Where there is no room, the longest are kept."""
    key, literal, size = NO_WORDS, NO_WORDS, 0
    for end in range(start, len(tokens)):
        if tokens[end]["kind"] == SOFT:
            continue
        key, literal = mix(key, tokens[end]["key"]), mix(literal, tokens[end]["literal"])
        if not begins_form(gazetteer, key):
            break
        for at in row(gazetteer.forms, key):
            form = gazetteer.forms.entries[at]
            value = gazetteer.values[form["column"]]
            p = 1.0 if literal == key else _as_written(gazetteer, literal, form["column"])
            if p and is_known(form, value):
                match = found[size % MATCHES_PER_TOKEN]
                match["category"], match["value_key"] = value["category"], value["key"]
                match["start"], match["end"], match["value_number"] = start, end + 1, form["column"]
                match["uses"], match["p"] = form["uses"], p
                match["is_supplied"] = is_supplied(form, value)
                size += 1
    return min(size, MATCHES_PER_TOKEN)


@routine
def find_matches(gazetteer: GazetteerTables, words: Words) -> Array:
    """Every known form in every hypothesis, in order of hypothesis and first token."""
    found = np.empty(MATCHES_PER_TOKEN * len(words.tokens), MENTION)
    size = 0
    for hypothesis in range(len(words.bounds) - 1):
        tokens = hypothesis_tokens(words, hypothesis)
        for start in range(len(tokens)):
            if tokens[start]["kind"] != SOFT:
                for _ in range(_match_from(gazetteer, tokens, start, found[size:])):
                    found[size]["hypothesis"] = hypothesis
                    size += 1
    return found[:size]


@kernel
def _form_keys(lexicon: Array, glyphs: bytes) -> tuple[Array, Array, Array]:
    """The key of each form, its literal key, and the keys of all their prefixes."""
    tokens, bounds, _ = normalize(lexicon, np.frombuffer(glyphs, np.int32))
    keys, prefixes = np.empty(len(bounds) - 1, np.int64), np.empty(len(tokens), np.int64)
    literals = np.empty_like(keys)
    for form in range(len(keys)):
        key = NO_WORDS
        for at in range(bounds[form], bounds[form + 1]):
            prefixes[at] = key = mix(key, tokens[at]["key"])
        keys[form], literals[form] = spoken_keys(tokens[bounds[form] : bounds[form + 1]])
    return keys, literals, prefixes


def forms_of(values: Mapping[str, Sequence[str]]) -> Iterator[tuple[list[str], list[str]]]:
    """Some forms at a time, and the value of each. A value's own words are always a form of it."""
    pairs = ((form, value) for value in values for form in dict.fromkeys([value, *values[value]]))
    while part := list(islice(pairs, _FORMS_AT_ONCE)):
        yield [form for form, _ in part], [value for _, value in part]


class Gazetteer:
    def __init__(self, lexicon: Counts, loose: float) -> None:
        self._forms, self.values = Rows(_FORM), Vocabulary(_VALUE)
        self.lexicon, self._loose = lexicon, loose
        self.removed: set[tuple[int, str]] = set()  # category keys and values

    @property
    def tables(self) -> GazetteerTables:
        rest = bool(self.removed), self.lexicon.cells, self._loose
        return GazetteerTables(self._forms.table, self.values.table, *rest)

    def number(self, category: str, value: str) -> int:
        return self.values.number(value, category=name_key(category))

    def supply(self, category: str, values: Mapping[str, Sequence[str]]) -> None:
        """Add values with their surface forms."""
        self.readmit(category, values)
        for forms, names in forms_of(values):
            found, _ = self._place(forms, [self.number(category, name) for name in names])
            removals = self.values.table["removals"]
            entries = self._forms.entries
            entries["supplied_in"][found] = removals[entries["column"][found]] + 1

    def remove(self, category: str, values: list[str]) -> None:
        numbers = [self.number(category, value) for value in values]
        self._place(values, numbers)  # so that even an unknown value's words are refused as a span
        self.values.table["removals"][numbers] += 1
        self.values.table["is_removed"][numbers] = True
        self.removed.update((name_key(category), value) for value in values)

    def readmit(self, category: str, values: Iterable[str]) -> None:
        """Take removals back. Forms that were supplied before them stay out."""
        key = name_key(category)
        for value in values:
            if (key, value) in self.removed:
                self.removed.remove((key, value))
                self.values.table["is_removed"][self.number(category, value)] = False

    def count(self, uses: list[Use], times: int) -> None:
        """Count uses, or with a negative number of times, uncount them."""
        found, whose = self._place([use.form for use in uses], [use.value_number for use in uses])
        counts, inferred = self._forms.entries["uses"], self._forms.entries["inferred_uses"]
        for at, use in zip(found.tolist(), map(uses.__getitem__, whose), strict=True):
            counts[at] += times * use.amount
            if use.is_inferred:
                inferred[at] = max(0, inferred[at] + times * use.amount)

    def _place(self, forms: list[str], numbers: list[int]) -> tuple[Array, list[int]]:
        """The entries of some forms, and the form that each belongs to.

        A form has a row with a column per value, and each prefix of it has an empty row. A form
        with a number has a second row under its literal key, which tells `six` from `6`.
        """
        if not forms:
            return np.empty(0, np.int64), []
        glyphs = HYPOTHESIS_BREAK.join(map(to_glyphs, forms))
        keys, literals, prefixes = _form_keys(self.lexicon.cells, glyphs)
        self._forms.touch(prefixes)
        twice = np.flatnonzero(keys != literals)
        whose = [*range(len(forms)), *twice.tolist()]
        columns = np.array([numbers[form] for form in whose], np.int64)
        return self._forms.place(np.concatenate([keys, literals[twice]]), columns), whose

    def dump(self) -> Document:
        return {
            "forms": self._forms.dump(),
            "values": self.values.dump(),
            "lexicon": self.lexicon.dump(),
        }

    def restore(self, stored: Document) -> None:
        self.values.restore(stored["values"])
        self.lexicon = load_lexicon(stored["lexicon"])
        self._forms.restore(stored["forms"], len(self.values))
        table, names = self.values.table, self.values.names
        gone = np.flatnonzero(table["is_removed"])
        self.removed = {(int(table["category"][at]), names[at]) for at in gone}
