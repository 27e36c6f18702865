"""Finding where a text says each labelled value, so that any label can teach the slot model."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from sluice.engine.features.encoding import EncodedText, read_glyphs
from sluice.engine.features.gazetteer import Gazetteer, Mention
from sluice.engine.numeric.hashing import name_key
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example
from sluice.engine.text.characters import to_labelled_glyphs

LIKENESS = 70  # per cent of characters shared: `center` for centre, `Anděla` for Anděl
MOST_COMPARED = 200_000  # characters in one example, which bounds the work on an absurd one
SHORTEST_ALIKE = 4  # shorter words resemble each other by chance


FoundBy = Literal["label", "gazetteer", "likeness", "elimination"]


class Aligned(NamedTuple):
    start: int  # in tokens
    end: int
    slot: str
    value: str | None  # None where the label gave only a span, whose words are then the value
    found_by: FoundBy = "label"
    label: tuple[int, int] | None = None  # its offsets, which may take in marks beside the words


class Alignment(NamedTuple):
    spans: list[Aligned]
    missing: list[tuple[str, str]]  # slots and values that the text was not found to say


class _Text:
    def __init__(self, text: str, reading: EncodedText, gazetteer: Gazetteer) -> None:
        self.text, self.matches = text, defaultdict[int, list[Mention]](list)
        self._gazetteer, (_, tokens, matches, _, _) = gazetteer, reading
        for match in matches:
            self.matches[match.value_key].append(match)
        self.keys: list[int] = tokens["key"].tolist()
        self.starts: list[int] = tokens["start"].tolist()
        self.ends: list[int] = tokens["end"].tolist()
        self.spans: list[Aligned] = []
        self.budget = MOST_COMPARED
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
        """Free runs of this many words."""
        for start in range(len(self.keys) - size + 1):
            if self.is_free(start, start + size):
                yield start, start + size

    def keys_of(self, value: str) -> list[int]:
        glyphs = to_labelled_glyphs(value, [(0, len(value))])
        keys: list[int] = read_glyphs(self._gazetteer, glyphs).tokens["key"].tolist()
        return keys

    def surface(self, start: int, end: int) -> str:
        return self.text[self.starts[start] : self.ends[end - 1]]


def labelled_ranges(example: Example, text: str) -> list[tuple[int, int]]:
    """The spans, and the first place where the text has each other value as whole words."""
    ranges = [(s.start, s.end or 0) for s in example.slots or () if s.start is not None]
    for _, value in _unplaced(example):
        start = text.lower().find(value.lower())
        end = start + len(value)
        is_whole = not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
        if is_whole and start >= 0 and text[start:end].lower() == value.lower():
            ranges.append((start, end))
    return ranges


def _unplaced(example: Example) -> list[tuple[str, str]]:
    """The slots and values that have no span: those of the acts, if there are no slots."""
    if example.slots is None:
        items = map(read_item, example.acts or ())
        return list(dict.fromkeys((i.slot, i.value) for i in items if i.slot and i.value))
    return [(s.slot, s.value) for s in example.slots if s.start is None and s.value]


def align(
    example: Example,
    text: str,
    reading: EncodedText,
    gazetteer: Gazetteer,
    is_filler: Callable[[int], bool],
) -> Alignment:
    """Of two spans that overlap, the longer is kept."""
    found = _Text(text, reading, gazetteer)
    given = [slot for slot in example.slots or () if slot.start is not None]
    for slot in sorted(given, key=lambda slot: (slot.start or 0) - (slot.end or 0)):
        said = text[slot.start : slot.end].strip()
        first = text.index(said, slot.start)
        last = first + len(said)
        start, end = bisect_right(found.ends, first), bisect_left(found.starts, last)
        value = said if slot.value is None or slot.value.strip() == said else slot.value
        if start < end:
            is_own = value == said and first <= found.starts[start] and found.ends[end - 1] <= last
            found.take(
                Aligned(start, end, slot.slot, None if is_own else value, "label", (first, last))
            )

    from_acts = example.slots is None
    wanted = sorted(_unplaced(example), key=lambda pair: -len(pair[1]))  # `north american` first

    searches = [_take_exact(found, *pair) for pair in wanted]
    missing = [pair for pair, search in zip(wanted, searches, strict=True) if not any(search)]
    if from_acts:  # an item stands once, however often its value is said
        list(chain(*searches))
    missing = [pair for pair in missing if not _take_alike(found, *pair, respaced=not from_acts)]
    if len(missing) == 1 and not from_acts and _take_by_elimination(found, *missing[0], is_filler):
        missing = []
    return Alignment(sorted(found.spans, key=lambda span: span.start), missing)


def _take_exact(found: _Text, slot: str, value: str) -> Iterator[bool]:
    """Take each known form of the value in turn, and then each place that has its own words."""
    own, category = found.keys_of(value), name_key(slot)
    forms = {
        (match.start - match.end, match.start, match.end)
        for match in found.matches[name_key(value)]
        if match.is_supplied or match.category == category
    }
    for _, start, end in sorted(forms):
        found_by: FoundBy = "label" if found.keys[start:end] == own else "gazetteer"
        if found.take(Aligned(start, end, slot, value, found_by)):
            yield True
    for start in [at for at, key in enumerate(found.keys) if key == own[0]] if own else ():
        end = start + len(own)
        if found.keys[start:end] == own and found.take(Aligned(start, end, slot, value)):
            yield True


def _take_alike(found: _Text, slot: str, value: str, *, respaced: bool) -> bool:
    """The words that are spelt most like the value.

    An act's value may be a code, such as `dontcare`, so its words are not joined or split.
    """
    size = len(found.keys_of(value))
    if len(value) < SHORTEST_ALIKE or not size:
        return False
    sizes = range(max(1, size - 1), size + 2) if respaced else [size]
    if (cost := len(sizes) * len(found.keys) * len(value)) > found.budget:
        return False
    found.budget -= cost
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
