"""What the event loop needs from its sources, its sinks, and the processor between them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import msgspec

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import spelled
from sluice.engine.schema.messages import Message, Request
from sluice.engine.schema.results import Refusal, Result
from sluice.engine.storage.status import Status
from sluice.state.retention import MAX_RAW_BYTES, Rejection

if TYPE_CHECKING:  # Reading a file needs no numba.
    from sluice.engine.storage.snapshot import Snapshot

# How far each stream (a file, a partition) has been read. Only its source reads the values.
Positions = Mapping[str, Any]


class Record(NamedTuple):
    message: Message | MessageError
    place: str  # for people: "train.jsonl:12", "topic[3]@1042"
    raw: bytes = b""  # kept with a rejected message
    key: bytes | None = None  # passed on to the record's result
    source: str | None = "python"  # for the history: "file:train.jsonl", "kafka:labels", "http"
    digest: bytes | None = None  # of a dataset's row, as its file has it

    def rejection(self, error: MessageError, now: float) -> Rejection:
        raw = self.raw[:MAX_RAW_BYTES].decode(errors="replace")
        id = _id_in(raw) if error.id is None else spelled(error.id)
        return Rejection(now, self.place, id, error.field, error.message, raw)


def _id_in(broken: str) -> str | None:
    """A line that was cut short may still say whose it is, and so go with a retraction."""
    match = re.search(r'"id"\s*:\s*(?:"([^"\\]+)"|(-?\d+)\s*[,}])', broken)
    return match and (match[1] or match[2])


class Batch(NamedTuple):
    records: Sequence[Record]
    positions: Positions  # of the streams that moved, just past these records


Effect = Literal[
    "learnt", "replaced", "unchanged", "retracted", "values", "settings", "kept", "skipped"
]


class Receipt(msgspec.Struct, frozen=True, gc=False):
    """What a message that is not a request did. "kept" means that it waits to be joined."""

    effect: Effect
    id: str | None
    version: int


Outcome = Result | Receipt | MessageError
Deliver = Callable[[Sequence[Outcome]], None]


class Source:
    """A subclass has `poll`, and whichever other methods it needs."""

    # A finite source is sure to end, and the sources after it wait for that. Others take turns.
    finite = False
    streams: Sequence[str] = ()  # the names of its positions in the journal, once it is open

    def open(self, positions: Positions) -> None:
        """Start after the positions that the journal holds."""

    def poll(self, timeout: float) -> Batch | None:
        """A bounded batch, empty if nothing came in time, or None once the source has ended."""
        raise NotImplementedError

    def commit(self, positions: Positions) -> None:
        """Everything before these positions is journalled, and its answers are flushed."""

    def has_caught_up(self) -> bool | None:
        """Whether its batches so far cover all that it held when opened. None if it cannot say."""
        return False if self.finite else None

    def close(self) -> None: ...


class Sink:
    """This one drops its results."""

    def add(self, result: Result | Refusal, key: bytes | None) -> None: ...

    def flush(self) -> None:
        """Return once every added result is safe with the receiver, or raise."""

    def close(self) -> None: ...


class RejectSink:
    """Told of each rejected record, and flushed before the position moves past it."""

    def add(self, record: Record, error: MessageError) -> None: ...

    def flush(self) -> None: ...


class Processor(Protocol):
    """A learner (`Engine`) or a replica (`Replica`). Any thread may call any method."""

    def preview(self, message: Request) -> Result:
        """A parse that is neither kept nor counted."""

    def labels(self) -> dict[str, list[str]]: ...

    def snapshot(self, *, exact: bool = False) -> "Snapshot": ...

    def process(self, batch: Batch, deliver: Deliver | None = None) -> list[Outcome]:
        """One outcome for each record. Nothing of the batch lasts unless `deliver` returns."""

    def positions(self) -> Positions: ...

    def status(self) -> Status: ...

    def note(self, topic: str, text: str | None) -> None: ...

    def report_lag(self, stream: str, records: int | None) -> None: ...
