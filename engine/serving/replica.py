"""A replica: it answers from a snapshot, and swaps in newer ones as they appear."""

import logging
import threading
import time
from collections import Counter
from typing import Self

import msgspec

from sluice.engine.pipeline import parser
from sluice.engine.runtime.threads import Ticker
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import Result
from sluice.engine.serving.feeds import Feed
from sluice.engine.storage.snapshot import Snapshot, Utterance, answer_each
from sluice.engine.storage.status import RECENT_REJECTIONS, Reporter, Status
from sluice.engine.streaming.protocols import Batch, Deliver, Outcome, Positions, Receipt
from sluice.state.errors import SluiceError, StateError

log = logging.getLogger(__name__)

_LOADING_REST = 4.0  # in multiples of a load's time, so that following leaves most of the core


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

    def preview(self, message: Utterance) -> Result:
        """Like `parse`, but the request is not counted."""
        return self._snapshot.parse(message)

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
        rejected = [
            record.rejection(outcome, time.time())
            for record, outcome in zip(batch.records, outcomes, strict=True)
            if isinstance(outcome, MessageError)
        ]
        with self._counting:
            self._status.answered += kinds[Result]
            self._status.skipped += kinds[Receipt]
            self._status.rejected += len(rejected)
            self._status.rejections = (rejected[::-1] + self._status.rejections)[:RECENT_REJECTIONS]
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
