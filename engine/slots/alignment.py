"""Finding where a text says each labelled value, so that any label can teach the slot model."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from sluice.engine.features.gazetteer import Mention
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.tables import Array
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example
from sluice.engine.text.characters import SOFT
from sluice.engine.text.tokenizer import tokens_of

LIKENESS = 70  # per cent of characters shared: `center` for centre, `Anděla` for Anděl
SHORTEST_ALIKE = 4  # shorter words resemble each other by chance


FoundBy = Literal["label", "gazetteer", "likeness", "elimination"]


class Aligned(NamedTuple):
    start: int  # in tokens
    end: int
    slot: str
    value: str | None  # None where the label gave only a span, whose words are then the value
    found_by: FoundBy = "label"


class Alignment(NamedTuple):
    spans: list[Aligned]
    missing: list[tuple[str, str]]  # slots and values that the text was not found to say


class _Text:
    def __init__(self, text: str, tokens: Array, matches: list[Mention]) -> None:
        self.text, self.matches = text, defaultdict[int, list[Mention]](list)
        for match in matches:
            self.matches[match.value_key].append(match)
        self.keys: list[int] = tokens["key"].tolist()
        self.starts: list[int] = tokens["start"].tolist()
        self.ends: list[int] = tokens["end"].tolist()
        self.soft: list[bool] = (tokens["kind"] == SOFT).tolist()
        self.spans: list[Aligned] = []
        self._taken = [False] * len(tokens)

    def is_free(self, start: int, end: int) -> bool:
        return start < end and not any(self._taken[start:end])

    def take(self, span: Aligned) -> bool:
        if not self.is_free(span.start, span.end):
            return False
        self._taken[span.start : span.end] = [True] * (span.end - span.start)
        self.spans.append(span)
        return True

    def windows(self, size: int) -> Iterator[tuple[int, int]]:
        """Free runs of this many spoken words."""
        words = [at for at, soft in enumerate(self.soft) if not soft]
        for start, last in zip(words, words[size - 1 :], strict=False):
            if size and self.is_free(start, last + 1):
                yield start, last + 1

    def spoken(self, start: int, end: int) -> list[int]:
        return [self.keys[at] for at in range(start, end) if not self.soft[at]]

    def surface(self, start: int, end: int) -> str:
        return self.text[self.starts[start] : self.ends[end - 1]]


def align(
    example: Example,
    text: str,
    tokens: Array,
    matches: list[Mention],
    is_filler: Callable[[int], bool],
) -> Alignment:
    """Spans are widened to whole tokens, and of two that overlap the longer is kept."""
    found = _Text(text, tokens, matches)
    given = [slot for slot in example.slots or () if slot.start is not None]
    for slot in sorted(given, key=lambda slot: (slot.start or 0) - (slot.end or 0)):
        start = bisect_right(found.ends, slot.start or 0)
        end = bisect_left(found.starts, slot.end or 0)
        said = text[slot.start : slot.end].strip()
        value = said if slot.value is None or slot.value.strip() == said else slot.value
        if start < end:
            is_own = value == found.surface(start, end)
            found.take(Aligned(start, end, slot.slot, None if is_own else value))

    from_acts = example.slots is None
    if from_acts:
        items = map(read_item, example.acts or ())
        wanted = list(dict.fromkeys((i.slot, i.value) for i in items if i.slot and i.value))
    else:
        wanted = [(s.slot, s.value) for s in example.slots or () if s.start is None and s.value]
    wanted.sort(key=lambda pair: -len(pair[1]))  # `north american` before `north`

    searches = [_take_exact(found, *pair) for pair in wanted]
    missing = [pair for pair, search in zip(wanted, searches, strict=True) if not any(search)]
    if from_acts:  # an item stands once, however often its value is said
        list(chain(*searches))
    missing = [pair for pair in missing if not _take_alike(found, *pair, respaced=not from_acts)]
    if len(missing) == 1 and not from_acts and _take_by_elimination(found, *missing[0], is_filler):
        missing = []
    return Alignment(sorted(found.spans), missing)


def _spoken_keys(text: str) -> list[int]:
    tokens = tokens_of(text).tokens
    keys: list[int] = tokens["key"][tokens["kind"] != SOFT].tolist()
    return keys


def _take_exact(found: _Text, slot: str, value: str) -> Iterator[bool]:
    """Take each known form of the value in turn, and then each place that has its own words."""
    own, category = _spoken_keys(value), name_key(slot)
    forms = {
        (match.start - match.end, match.start, match.end)
        for match in found.matches[name_key(value)]
        if match.is_supplied or match.category == category
    }
    for _, start, end in sorted(forms):
        found_by: FoundBy = "label" if found.spoken(start, end) == own else "gazetteer"
        if found.take(Aligned(start, end, slot, value, found_by)):
            yield True
    for start, end in found.windows(len(own)):
        if found.spoken(start, end) == own and found.take(Aligned(start, end, slot, value)):
            yield True


def _take_alike(found: _Text, slot: str, value: str, *, respaced: bool) -> bool:
    """The words that are spelt most like the value.

    An act's value may be a code, such as `dontcare`, so its words are not joined or split.
    """
    size = len(_spoken_keys(value))
    if len(value) < SHORTEST_ALIKE or not size:
        return False
    sizes = range(max(1, size - 1), size + 2) if respaced else [size]
    scored = [
        (fuzz.ratio(value.casefold(), found.surface(*window).casefold()), -window[0], window)
        for words in sizes
        for window in found.windows(words)
    ]
    likeness, _, window = max(scored, default=(0.0, 0, (0, 0)))
    return likeness >= LIKENESS and found.take(Aligned(*window, slot, value, "likeness"))


def _take_by_elimination(
    found: _Text, slot: str, value: str, is_filler: Callable[[int], bool]
) -> bool:
    """The one run of words that have never been fillers, among others that have."""
    words = [start for start, _ in found.windows(1)]
    unknown = [at for at in words if not is_filler(found.keys[at])]
    if not 0 < len(unknown) < len(words) or not _is_run(unknown, words):
        return False
    return found.take(Aligned(unknown[0], unknown[-1] + 1, slot, value, "elimination"))


def _is_run(part: Sequence[int], whole: list[int]) -> bool:
    return whole.index(part[-1]) - whole.index(part[0]) == len(part) - 1
