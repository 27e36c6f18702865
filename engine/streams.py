"""What the event loop needs from a source of messages and from a sink for results."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from sluice.engine.errors import MessageError
from sluice.engine.messages import Message
from sluice.engine.results import Refusal, Result

# How far each stream (a file, a partition) has been read. Only its source reads the values.
Positions = Mapping[str, Any]


class Record(NamedTuple):
    message: Message | MessageError
    place: str  # for people: "train.jsonl:12", "topic[3]@1042"
    raw: bytes = b""  # kept with a rejected message
    key: bytes | None = None  # passed on to the record's result


class Batch(NamedTuple):
    records: Sequence[Record]
    positions: Positions  # of the streams that moved, just past these records


class Source(Protocol):
    def open(self, positions: Positions) -> None:
        """Start after the positions that the journal holds."""

    def poll(self, timeout: float) -> Batch | None:
        """A bounded batch, empty if nothing came in time, or None once the source has ended."""

    def commit(self, positions: Positions) -> None:
        """Everything before these positions is journalled, and its answers are flushed."""

    def close(self) -> None: ...


class Sink(Protocol):
    def add(self, result: Result | Refusal, key: bytes | None) -> None: ...

    def flush(self) -> None:
        """Return once every added result is safe with the receiver, or raise."""

    def close(self) -> None: ...
