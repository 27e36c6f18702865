"""Edits to an example's words that keep its labels right. `noise` says which edits to make."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import read_text
from sluice.engine.schema.messages import Example, Slot

Span = tuple[int, int]


class Edit(NamedTuple):
    """Put `text` in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


class Labelled(NamedTuple):
    """An example's text, or one of its hypotheses, and where the labelled values are in it."""

    text: str
    spans: Sequence[Span]
    by_value: Sequence[Span]  # those that are scored by their value, and not by their place
    has_acts: bool

    def masked(self) -> str:
        """The text with each value as one word of underscores, so that no search looks inside."""
        characters = list(self.text)
        for start, end in self.spans:
            characters[start:end] = "_" * (end - start)
        return "".join(characters)


Editor = Callable[[Labelled], Iterable[Edit]]  # Its edits must not overlap.


def rewrite(example: Example, editor: Editor) -> Example:
    """Edit the text and each hypothesis. Spans move with their words, and values stay."""
    values, has_acts = _values(example), example.acts is not None
    text, slots, nbest = example.text, example.slots, example.nbest

    def edits_of(text: str, placed: Sequence[Span] = ()) -> list[Edit]:
        found = [span for value in values for span in _occurrences(value, text)]
        return _allowed(Labelled(text, [*placed, *found], found, has_acts), editor)

    if text is not None:
        spans = [_span(slot, text) for slot in slots or ()]
        edits = edits_of(text, [span for span in spans if span])
        if slots and edits:
            if nbest is not None:  # A hypothesis may still have the words that were edited here.
                slots = tuple(replace(s, value=s.value or _surface(s, text)) for s in slots)
            slots = tuple(
                _moved(slot, span, edits) if span else slot
                for slot, span in zip(slots, spans, strict=True)
            )
        text = _applied(text, edits)
    if nbest is not None:
        nbest = tuple(replace(h, text=_applied(h.text, edits_of(h.text))) for h in nbest)
    return replace(example, text=text, slots=slots, nbest=nbest)


def _values(example: Example) -> list[str]:
    """The labelled values that no span locates in what the parser reads."""
    values = [read_item(act).value for act in example.acts or ()]
    for slot in example.slots or ():
        if slot.start is None or example.nbest is not None:
            values += [slot.value, _surface(slot, example.text or "")]
    return [value for value in values if value]


def _occurrences(value: str, text: str) -> list[Span]:
    # Only ASCII marks the inside of a word, as other scripts may have no spaces.
    pattern = rf"(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])"
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]


def _surface(slot: Slot, text: str) -> str | None:
    return None if slot.start is None else text[slot.start : slot.end].strip()


def _span(slot: Slot, text: str) -> Span | None:
    """Without the spaces at its ends, as it is scored."""
    if slot.start is None or (surface := _surface(slot, text)) is None:
        return None
    start = text.index(surface, slot.start)
    return start, start + len(surface)


def _allowed(labelled: Labelled, editor: Editor) -> list[Edit]:
    """Silence stays silent, no edit crosses the edge of a value, and the text stays in limits."""
    if not labelled.text.strip():
        return []
    edges = {edge for span in labelled.spans for edge in span}
    edits = sorted(e for e in editor(labelled) if edges.isdisjoint(range(e.start + 1, e.end)))
    try:
        read_text(_applied(labelled.text, edits))
    except MessageError:
        return []
    return edits


def _applied(text: str, edits: Sequence[Edit]) -> str:
    pieces, at = [], 0
    for edit in edits:
        pieces += [text[at : edit.start], edit.text]
        at = edit.end
    return "".join([*pieces, text[at:]])


def _moved(slot: Slot, span: Span, edits: Sequence[Edit]) -> Slot:
    """What is inserted at either edge of a span falls outside it."""
    start, end = span
    growth = [(edit, len(edit.text) - (edit.end - edit.start)) for edit in edits]
    return replace(
        slot,
        start=start + sum(grown for edit, grown in growth if edit.end <= start),
        end=end + sum(grown for edit, grown in growth if edit.start < end),
    )
