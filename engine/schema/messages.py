"""The typed messages. `validation` makes them from outside data; the rest of Sluice trusts them."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import msgspec

from sluice.engine.schema.limits import MAX_HEARD_CHARACTERS


class _Frozen(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Hypothesis(_Frozen, frozen=True, gc=False):
    """One entry of a recogniser's N-best list, scored by `p`, by `logp` or by its rank alone."""

    text: str
    p: float | None = None
    logp: float | None = None


class Slot(_Frozen, frozen=True, gc=False):
    """A slot label: a span of the text in code points, a value, or both."""

    slot: str
    start: int | None = None
    end: int | None = None
    value: str | None = None
    json: bool = False  # the value was given as a number or a boolean


class Request(_Frozen, frozen=True):
    """An utterance to parse. It has `text`, `nbest` or both."""

    text: str | None = None
    nbest: tuple[Hypothesis, ...] | None = None
    context: tuple[str, ...] | None = None
    id: str | int | float | None = None
    meta: Any = None


class Example(_Frozen, frozen=True):
    """A labelled utterance. A label that is None is unknown, and teaches nothing."""

    text: str | None = None
    nbest: tuple[Hypothesis, ...] | None = None
    context: tuple[str, ...] | None = None
    id: str | None = None
    intent: str | None = None
    out_of_scope: bool | None = None
    slots: tuple[Slot, ...] | None = None
    acts: tuple[str, ...] | None = None
    pin: bool = False

    def as_request(self) -> Request:
        return Request(self.text, self.nbest, self.context, self.id)


class Amendment(_Frozen, frozen=True):
    """Keys to merge into the held example, or the kept request, of this id."""

    id: str
    keys: dict[str, Any]


class ValueChange(_Frozen, frozen=True):
    """Gazetteer edits by category. Removals apply first, then values with their surface forms."""

    values: dict[str, dict[str, tuple[str, ...]]] = {}
    remove_values: dict[str, tuple[str, ...]] = {}


class Settings(_Frozen, frozen=True):
    """A key that is None is left as it was."""

    language: str | None = None
    min_confidence: float | None = None


class SettingsChange(_Frozen, frozen=True):
    settings: Settings


class Retraction(_Frozen, frozen=True):
    retract: str


class FileMemory(_Frozen, frozen=True):
    """Rows of a file whose effect was changed later. `sluice examples` passes them to a copy."""

    file: str
    rows: list[tuple[str, int, str, str | None]]  # as in `state.rows`, with the digest in hex


class Skipped(_Frozen, frozen=True):
    """A well-formed record that is not for Sluice to act on, such as one of its own results."""


_LABEL = 10  # characters
LABELS = ("intent", "out_of_scope", "slots", "acts")

Change = Example | ValueChange | SettingsChange  # what the models learn from
Message = Request | Change | Amendment | Retraction | FileMemory | Skipped


def heard_texts(utterance: Request | Example) -> list[str]:
    """What a parse may read. Beside an N-best list, `text` is a transcript and stays unread."""
    if utterance.nbest is None:
        return [utterance.text or ""]
    texts = [entry.text for entry in utterance.nbest] or [""]
    if sum(map(len, texts)) > MAX_HEARD_CHARACTERS:
        del texts[bisect_right(list(accumulate(map(len, texts))), MAX_HEARD_CHARACTERS) or 1 :]
    return texts


def said_text(utterance: Request | Example) -> str:
    """The transcript, or else the first hypothesis."""
    return heard_texts(utterance)[0] if utterance.text is None else utterance.text


def size_of(message: Request | Change) -> int:
    """A measure of the work that it makes: its characters, once for each label to be learnt."""
    if isinstance(message, ValueChange):
        lists = [*message.remove_values.values()]
        lists += (forms for values in message.values.values() for forms in values.values())
        return sum(len(form) + 1 for forms in lists for form in forms)
    if isinstance(message, SettingsChange):
        return 0
    texts = [message.text or "", *(entry.text for entry in message.nbest or ())]
    size = sum(map(len, [*texts, *(message.context or ())]))
    if isinstance(message, Request):
        return size
    labels = len(message.slots or ()) + len(message.acts or ())
    return (size + _LABEL * labels) * (1 + labels)


def language_of(changes: Iterable[Change]) -> str | None:
    """The one that these changes leave set."""
    named = [each.settings.language for each in changes if isinstance(each, SettingsChange)]
    return next(filter(None, reversed(named)), None)


def to_wire(message: Request | Change | Retraction | FileMemory) -> dict[str, Any]:
    """The message as the contract spells it, which `validation.read_message` reads back."""
    wire: dict[str, Any] = msgspec.to_builtins(message)
    if isinstance(message, FileMemory):
        return {"values": {}, "learnt_from": wire}  # Other readers see a change of no values.
    if isinstance(message, Example) and wire.keys().isdisjoint(LABELS):
        wire["kind"] = "example"
    return wire or {"values": {}}  # Only a change of no values has no keys.
