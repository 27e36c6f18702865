"""A replica: it answers from a snapshot, and swaps in newer ones as they appear."""

import logging
import threading
import time
from collections import Counter
from typing import Self

from sluice.engine.pipeline import parser
from sluice.engine.runtime.threads import Ticker
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import Result
from sluice.engine.serving.feeds import Feed
from sluice.engine.storage.snapshot import Parsable, Snapshot
from sluice.engine.storage.status import RECENT_REJECTIONS, Reporter, Status
from sluice.engine.streaming.protocols import Batch, Deliver, Outcome, Positions, Receipt
from sluice.state.errors import SluiceError, StateError
from sluice.state.retention import Rejection

log = logging.getLogger(__name__)

_LOADING_REST = 4.0  # in multiples of a load's time, so that following leaves most of the core


class Replica(Reporter):
    """Answers requests, and skips and counts all other messages. Safe in any thread."""

    def __init__(self, feed: Feed, *, every: float | None = 1.0) -> None:
        """Look for a newer snapshot `every` so many seconds, or else only on `refresh`."""
        super().__init__()
        snapshot = feed.newer()
        if snapshot is None:
            raise StateError("there is no snapshot to answer from; publish or export one first")
        parser.warm_up()
        self._feed, self._snapshot = feed, snapshot
        self._counting = threading.Lock()
        self._outcomes: Counter[type] = Counter()
        self._rejections: list[Rejection] = []
        self._ticker = None if every is None else Ticker(self.refresh, every, rest=_LOADING_REST)

    def snapshot(self, *, exact: bool = False) -> Snapshot:
        """A replica has only the one that it was given."""
        return self._snapshot

    def labels(self) -> dict[str, list[str]]:
        return self._snapshot.labels()

    def refresh(self) -> None:
        """Swap in the feed's snapshot if it is new. If it cannot be had, the old one serves on."""
        try:
            self._snapshot = self._feed.newer() or self._snapshot
        except (SluiceError, OSError) as error:
            fault = f"{error}. Still answering from version {self._snapshot.version}"
            if fault != self._notes.get("model"):
                log.warning("%s", fault)
            self.note("model", fault)
        else:
            self.note("model", None)

    def preview(self, message: Parsable) -> Result:
        return self._snapshot.parse(message)

    def process(self, batch: Batch, deliver: Deliver | None = None) -> list[Outcome]:
        snapshot = self._snapshot
        requests = [r.message for r in batch.records if isinstance(r.message, Request)]
        results, rejected = iter(snapshot.parser.parse_many(requests)), []
        outcomes: list[Outcome] = []
        for record in batch.records:
            if isinstance(record.message, Request):
                outcomes.append(next(results))
            elif isinstance(record.message, MessageError):
                outcomes.append(record.message)
                rejected.append(record.rejection(record.message, time.time()))
            else:
                outcomes.append(Receipt("skipped", None, snapshot.version))
        if deliver is not None:
            deliver(outcomes)
        with self._counting:
            self._outcomes.update(map(type, outcomes))
            self._rejections = (rejected[::-1] + self._rejections)[:RECENT_REJECTIONS]
        return outcomes

    def positions(self) -> Positions:
        """A replica stores nothing. Kafka keeps its place; a file is read from its start."""
        return {}

    def status(self) -> Status:
        snapshot, outcomes = self._snapshot, self._outcomes
        return Status(
            kind="replica",
            running=True,
            version=snapshot.version,
            examples=snapshot.examples,
            answered=outcomes[Result],
            skipped=outcomes[Receipt],
            rejected=outcomes[MessageError],
            lag=self._lag.copy(),
            notes=self._notes.copy(),
            rejections=list(self._rejections),
        )

    def close(self) -> None:
        if self._ticker is not None:
            self._ticker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
