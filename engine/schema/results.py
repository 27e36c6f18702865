"""The typed results of a parse."""

from typing import Any

import msgspec

from sluice.engine.schema.errors import MessageError

INTENTS_LISTED = 5
ITEM_THRESHOLD = 0.5  # items with at least this probability are the decision


class IntentScore(msgspec.Struct, frozen=True, gc=False):
    name: str
    p: float


class Alternative(msgspec.Struct, frozen=True, gc=False):
    """Another value for a slot. A value of None means that the slot was not said there."""

    value: str | None
    p: float


class SlotValue(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    slot: str
    value: str
    start: int
    end: int
    p: float
    alternatives: list[Alternative]
    json: bool = False  # examples gave this value as a number or a boolean


class ActScore(msgspec.Struct, frozen=True, gc=False):
    act: str
    p: float


class Segment(msgspec.Struct, frozen=True, gc=False):
    """One of several requests in an utterance. Every offset indexes the whole text."""

    start: int
    end: int
    intent: IntentScore
    slots: list[SlotValue]


class Result(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="result"):
    """One parse. `intent` is None when Sluice abstains; spans index `text`."""

    id: str | int | float | None
    version: int
    text: str
    intent: IntentScore | None
    intents: list[IntentScore]
    slots: list[SlotValue]
    acts: list[ActScore]
    meta: Any = None
    segments: list[Segment] | None = None  # if several; the intent and slots are the first's

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = msgspec.to_builtins(self)
        return result


class Fault(msgspec.Struct, frozen=True, gc=False):
    field: str
    message: str


class Refusal(msgspec.Struct, frozen=True, tag_field="kind", tag="result"):
    """The answer to a rejected request."""

    id: str | int | float | None
    error: Fault

    @classmethod
    def of(cls, error: MessageError) -> "Refusal":
        return cls(error.id, Fault(error.field, error.message))
