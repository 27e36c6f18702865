"""What the learner and the replicas share in reading topics: decoding, lag, and gaps."""

import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Any

from kafka import TopicPartition, errors

from sluice.connectors.formats.records import record_of
from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.bookmarks import Bookmark
from sluice.connectors.kafka.cluster import PATIENCE_MS, Cluster, Topic, Unreachable
from sluice.connectors.kafka.frames import unframed
from sluice.connectors.kafka.settings import Settings
from sluice.engine.schema.errors import MessageError
from sluice.engine.streaming.protocols import Batch, Positions, Processor, Record, Source
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)

Offsets = dict[TopicPartition, int]
Bookmarks = dict[TopicPartition, Bookmark]

_BATCH_RECORDS = 1000
_IDLE_CHECK_SECONDS = 1.0
# Kafka reads on from the old offset in a re-created topic, so records wait for a recent check.
_BUSY_CHECK_SECONDS = 0.1
# A rebalance can end on the client's own thread, between any two calls from this one.
_REASSIGNED = (errors.IllegalStateError, errors.NoOffsetForPartitionError, KeyError)
_TOMBSTONE = MessageError(
    "message", 'is a tombstone, with no value; to take an example back, send {"retract": "ID"}'
)
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "metrics_enabled": False,
    # These bound what is read ahead of a slow sink.
    "fetch_max_bytes": 8 * 2**20,
    "max_partition_fetch_bytes": 4 * 2**20,
    # A fetch that waits on idle partitions holds up the next one, for the busy ones.
    "fetch_max_wait_ms": 50,
}


class TopicSource(Source, ABC):
    def __init__(
        self, address: Address, settings: Settings, options: KafkaOptions, processor: Processor
    ) -> None:
        self._address, self._settings, self._options = address, settings, options
        self._processor = processor
        self._topics: dict[str, Topic] = {}
        self._bookmarks: Bookmarks = {}
        self._moved: set[TopicPartition] = set()  # since the last batch
        self._checked_at = 0.0
        self._opened = ExitStack()

    def open(self, positions: Positions) -> None:
        self._cluster = Cluster(self._address, self._settings, self._processor.note)
        self._opened.callback(self._cluster.close)
        self._topics = self._cluster.topics()
        self._consumer = self._connect(**_CONSUMER)
        self._opened.callback(self._consumer.close, timeout_ms=2000)
        with self._cluster.explained():
            self._begin(positions)

    def poll(self, timeout: float) -> Batch:
        records: list[Record] = []
        try:
            with self._cluster.explained():
                self._face_losses()
                for partition, run in self._fetch(timeout).items():
                    records += _records(partition, run)
                    self._move(partition, Bookmark(run[-1].offset + 1, run[-1].leader_epoch))
                # Transactions leave offsets that hold no record, which would be lag for ever.
                for partition, bookmark in self._consumer.bookmarks().items():
                    self._move(partition, bookmark)
        except Unreachable:
            time.sleep(timeout)
        moved, self._moved = self._moved, set()
        return Batch(records, self._positions(moved) if moved else {})

    def close(self) -> None:
        self._opened.close()

    @abstractmethod
    def _connect(self, **config: object) -> Any:
        """The consumer."""

    @abstractmethod
    def _begin(self, positions: Positions) -> None:
        """Get the consumer its partitions."""

    @abstractmethod
    def _follow(self, topic: str, *, is_new: bool) -> None:
        """The topic has more partitions now, or it is a new one of the same name."""

    @abstractmethod
    def _positions(self, moved: set[TopicPartition]) -> Positions: ...

    def _consume(self, timeout: float) -> dict[TopicPartition, list[Any]]:
        return dict(self._consumer.poll(timeout * 1000, _BATCH_RECORDS))

    def _fetch(self, timeout: float) -> dict[TopicPartition, list[Any]]:
        try:
            fetched = self._consume(timeout)
        except errors.OffsetOutOfRangeError as error:
            if not self._check():
                self._cross_gaps(error.args[0])
            return {}
        except errors.LogTruncationError as error:
            if not self._check():
                for partition, last in error.divergent_offsets.items():
                    self._rewind(partition, last.offset if last else self._end(partition))
            return {}
        rest = _BUSY_CHECK_SECONDS if fetched else _IDLE_CHECK_SECONDS
        if time.monotonic() - self._checked_at < rest:
            return fetched
        recreated = self._check()
        return {
            partition: run for partition, run in fetched.items() if partition[0] not in recreated
        }

    def _check(self) -> set[str]:
        """Notice changes to the topics, and give the names of any that were created anew."""
        recreated = set()
        for name, topic in (self._cluster.watch() or {}).items():
            known = self._topics[name]
            is_new = self._is_recreated(name, known.id, topic)
            if is_new or topic.partitions > known.partitions:
                self._topics[name] = topic
                self._follow(name, is_new=is_new)
            if is_new:
                recreated.add(name)
        self._checked_at = time.monotonic()
        lag = Counter[str]()
        for partition, unread in self._unread().items():
            lag[partition.topic] += unread
        for name in self._topics:
            self._processor.report_lag(self._address.name(name), lag.get(name))
        return recreated

    def _unread(self) -> Offsets:
        unread = {}
        for partition in self._consumer.assignment() & self._bookmarks.keys():
            with suppress(*_REASSIGNED):
                if (end := self._consumer.highwater(partition)) is not None:
                    unread[partition] = max(0, end - self._bookmarks[partition].offset)
        return unread

    def _is_recreated(self, name: str, known_id: str | None, topic: Topic) -> bool:
        if known_id is None or topic.id in (None, known_id):
            return False
        self._lose(f"{name}: was deleted and created again, or this is another cluster's topic")
        return True

    def _cross_gaps(self, lost: Offsets) -> None:
        for partition, offset in lost.items():
            if offset < (oldest := self._oldest(partition)):
                gap = f"offsets {offset:,} to {oldest - 1:,} expired before they were read"
                self._lose(f"{_name(partition)}: {gap}")
                self._seek(partition, Bookmark(oldest))
            else:  # The partition is shorter now, or has never heard of the bookmark's epoch.
                self._rewind(partition, min(offset, self._end(partition)))

    def _rewind(self, partition: TopicPartition, offset: int) -> None:
        """The next poll faces the loss, so that it is stored before it ends the run."""
        loss = f"the broker has lost records that were read, and is back at offset {offset:,}"
        self._seek(partition, Bookmark(offset, loss=loss))

    def _face_losses(self) -> None:
        for partition, bookmark in self._bookmarks.items():
            if bookmark.loss:
                self._lose(f"{_name(partition)}: {bookmark.loss}")
                self._seek(partition, Bookmark(bookmark.offset))

    def _lose(self, fault: str) -> None:
        fault = self._address.name(fault)
        if not self._options.accept_loss:
            raise SluiceError(f"{fault}; to go on with the records that it has, add --accept-loss")
        log.warning("%s; going on with the records that it has", fault)
        self._processor.note("lost", fault)

    def _seek(self, partition: TopicPartition, bookmark: Bookmark) -> None:
        self._consumer.go_to(partition, bookmark)
        self._bookmarks[partition] = bookmark
        self._moved.add(partition)

    def _move(self, partition: TopicPartition, bookmark: Bookmark) -> None:
        if bookmark != self._bookmarks.get(partition):
            self._bookmarks[partition] = bookmark
            self._moved.add(partition)

    def _end(self, partition: TopicPartition) -> int:
        return int(self._consumer.end_offsets([partition], PATIENCE_MS)[partition])

    def _oldest(self, partition: TopicPartition) -> int:
        return int(self._consumer.beginning_offsets([partition], PATIENCE_MS)[partition])

    def _partitions(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, n) for n in range(self._topics[topic].partitions)]

    def _starts(self, topic: str) -> Offsets:
        """Where `--from` says to start in a topic that has not been read before."""
        start, partitions = self._options.start, self._partitions(topic)
        if start in (None, "earliest"):
            return dict(self._consumer.beginning_offsets(partitions, PATIENCE_MS))
        offsets = dict(self._consumer.end_offsets(partitions, PATIENCE_MS))
        if isinstance(start, datetime):
            times = dict.fromkeys(partitions, max(0, start.timestamp() * 1000))
            found = self._consumer.offsets_for_times(times, PATIENCE_MS)
            offsets |= {partition: first.offset for partition, first in found.items() if first}
        return offsets


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}[{partition.partition}]"


def _records(partition: TopicPartition, run: list[Any]) -> Iterator[Record]:
    name, source = _name(partition), stream_of(partition.topic)
    for consumed in run:
        value = consumed.value
        data = _TOMBSTONE if value is None else unframed(value, consumed.headers)
        record = record_of(data, f"{name}@{consumed.offset}", source, consumed.key)
        # A dead letter is the value as it came, frame and all.
        yield record if value is None or data is value else record._replace(raw=value)


def stream_of(topic: str) -> str:
    """A topic's name in the journal. It leaves out the host, of which one cluster has many."""
    return f"kafka:{topic}"
