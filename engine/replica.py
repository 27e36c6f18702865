"""A replica: it answers from a snapshot, and swaps in newer ones as they appear."""

import logging
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Protocol, Self

import msgspec

from sluice.engine import parser
from sluice.engine.errors import MessageError
from sluice.engine.messages import Request
from sluice.engine.results import Result
from sluice.engine.snapshot import Snapshot, Utterance, answer_each
from sluice.engine.status import Reporter, Status
from sluice.engine.streams import Batch, Deliver, Outcome, Positions, Receipt
from sluice.engine.threads import Ticker
from sluice.state.errors import SluiceError, StateError
from sluice.state.folder import StateFolder

log = logging.getLogger(__name__)

_LOADING_REST = 4.0  # in multiples of a load's time, so that following leaves most of the core


class Feed(Protocol):
    """Where snapshots come from."""

    def newer(self) -> Snapshot | None:
        """The current snapshot, or None if it is the one last given. Raises SluiceError."""


class PathFeed:
    """A snapshot file, or a state folder with every change journalled so far."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._given: object = None

    def newer(self) -> Snapshot | None:
        signature = self._signature()
        if signature == self._given:
            return None
        snapshot = Snapshot.load(self._path)
        self._given = signature
        return snapshot

    def _signature(self) -> object:
        if not self._path.is_dir():
            return _identity(self._path)
        folder = StateFolder(self._path)
        with closing(folder.read_journal()) as journal:
            return journal.totals.version, _identity(folder.checkpoint)


class Replica(Reporter):
    """Answers requests, and skips and counts all other messages. Safe in any thread."""

    def __init__(self, feed: Feed, *, every: float | None = 1.0) -> None:
        """Look for a newer snapshot `every` so many seconds, or else only on `refresh`."""
        super().__init__(Status(kind="replica", running=True))
        snapshot = feed.newer()
        if snapshot is None:
            raise StateError("there is no snapshot to answer from; publish or export one first")
        parser.warm_up()
        self._feed = feed
        self._snapshot = snapshot
        self._counting = threading.Lock()
        self._rest_until = 0.0
        self._ticker = None if every is None else Ticker(self._follow, every)

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def labels(self) -> dict[str, list[str]]:
        return self._snapshot.labels()

    def refresh(self) -> None:
        """Swap in the feed's snapshot if it is new. If it cannot be had, the old one serves on."""
        try:
            self._snapshot = self._feed.newer() or self._snapshot
        except (SluiceError, OSError) as error:
            fault = f"{error}. Still answering from version {self._snapshot.version}"
            if fault != self._status.notes.get("model"):
                log.warning("%s", fault)
            self.note("model", fault)
        else:
            self.note("model", None)

    def parse(self, message: Utterance) -> Result:
        result = self._snapshot.parse(message)
        with self._counting:
            self._status.answered += 1
        return result

    def process(self, batch: Batch, deliver: Deliver | None = None) -> list[Outcome]:
        snapshot = self._snapshot
        messages = [record.message for record in batch.records]
        requests = [message for message in messages if isinstance(message, Request)]
        answers = iter(answer_each(snapshot.parser, requests) if requests else ())
        skipped = Receipt("skipped", None, snapshot.version)
        outcomes: list[Outcome] = [
            next(answers)
            if isinstance(m, Request)
            else m
            if isinstance(m, MessageError)
            else skipped
            for m in messages
        ]
        if deliver is not None:
            deliver(outcomes)
        kinds = Counter(map(type, outcomes))
        with self._counting:
            self._status.answered += kinds[Result]
            self._status.skipped += kinds[Receipt]
            self._status.rejected += len(outcomes) - kinds[Result] - kinds[Receipt]
        return outcomes

    def positions(self) -> Positions:
        """A replica stores nothing. Kafka keeps its place; a file is read from its start."""
        return {}

    def status(self) -> Status:
        snapshot = self._snapshot
        return msgspec.structs.replace(
            self._status, version=snapshot.version, examples=snapshot.examples
        )

    def close(self) -> None:
        if self._ticker is not None:
            self._ticker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow(self) -> None:
        if (start := time.monotonic()) >= self._rest_until:
            spent = time.thread_time()
            self.refresh()
            self._rest_until = start + (1 + _LOADING_REST) * (time.thread_time() - spent)


def _identity(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
