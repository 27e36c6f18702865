"""The learner reads every partition itself, and keeps its place in the journal."""

import logging
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.bookmarks import Bookmark, packed, unpacked
from sluice.connectors.kafka.cluster import Unreachable
from sluice.connectors.kafka.compat import Consumer
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.source import Bookmarks, Offsets, TopicSource, stream_of
from sluice.engine.runtime.engine import Engine
from sluice.engine.runtime.threads import Ticker
from sluice.engine.schema.messages import Amendment
from sluice.engine.streaming.protocols import Batch, Positions
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)

_MIRROR_SECONDS = 1.0
_COMPACTED = (
    "is compacted, so Kafka will delete an example whose key an amendment shares; "
    "send the whole example again instead, or give each amendment a key of its own"
)


class LearnerSource(TopicSource):
    """A topic's position is its id, and a bookmark in each of its partitions.

    The group's offsets only mirror the journal's, for lag tools. They are never read.
    """

    def __init__(
        self, address: Address, settings: Settings, options: KafkaOptions, engine: Engine
    ) -> None:
        super().__init__(address, settings, options, engine)
        self.streams = list(map(stream_of, address.topics))
        self._engine = engine
        self._group = f"{options.group or 'sluice'}-learner-{engine.identity}"
        self._mirror_is_behind = True
        self._compacted: set[str] = set()  # topics, until each has been warned of
        self._first_ends: Offsets = {}

    def poll(self, timeout: float) -> Batch:
        records, positions = super().poll(timeout)
        amended = {record.source for record in records if isinstance(record.message, Amendment)}
        for name in [name for name in self._compacted if stream_of(name) in amended]:
            self._compacted.remove(name)
            log.warning("%s", warning := f"{self._address.name(name)}: {_COMPACTED}")
            self._engine.note(f"compacted {name}", warning)
        return Batch(records, positions)

    def has_caught_up(self) -> bool:
        """With the end that each partition had at its first fetch."""
        for partition in self._bookmarks:
            if (end := self._consumer.highwater(partition)) is not None:
                self._first_ends[partition] = min(end, self._first_ends.get(partition, end))
        return all(
            partition in self._first_ends and bookmark.offset >= self._first_ends[partition]
            for partition, bookmark in self._bookmarks.items()
        ) and not any(bookmark.loss for bookmark in self._bookmarks.values())

    def commit(self, positions: Positions) -> None:
        self._mirror_is_behind = True

    def _connect(self, **config: object) -> Any:
        return self._cluster.connect(Consumer, **config)

    def _begin(self, positions: Positions) -> None:
        self._compacted = self._cluster.compacted()
        starts: Bookmarks = {}
        for name, topic in self._topics.items():
            known_id, bookmarks = _stored(name, positions)
            if not bookmarks:
                starts |= {p: Bookmark(offset) for p, offset in self._starts(name).items()}
            elif not self._is_recreated(name, known_id, topic):
                log.info("%s: resuming where the journal left off", self._address.name(name))
                starts |= bookmarks
        self._assign(starts)
        # A consumer is for one thread, and syncing the journal is too slow for the loop's.
        self._committer = self._cluster.connect(
            KafkaConsumer, group_id=self._group, enable_auto_commit=False, metrics_enabled=False
        )
        self._opened.callback(self._committer.close, timeout_ms=0)
        self._opened.callback(self._mirror)
        self._opened.callback(Ticker(self._mirror, _MIRROR_SECONDS).stop)
        log.info("%s: showing progress as the group %s", self._address, self._group)

    def _follow(self, topic: str, *, is_new: bool) -> None:
        self._assign(dict.fromkeys(self._partitions(topic), Bookmark(0)) if is_new else {})

    def _assign(self, starts: Bookmarks) -> None:
        """A partition with no offset was added since its topic was first read, so none is old."""
        partitions = [each for topic in self._topics for each in self._partitions(topic)]
        assigned = self._consumer.assignment()
        self._consumer.assign(partitions)
        for partition in partitions:
            if partition in starts or partition not in assigned:
                self._seek(partition, starts.get(partition, Bookmark(0)))

    def _positions(self, moved: set[TopicPartition]) -> Positions:
        return {
            stream_of(name): packed(
                self._topics[name].id, [self._bookmarks[p] for p in self._partitions(name)]
            )
            for name in {partition.topic for partition in moved}
        }

    def _mirror(self) -> None:
        if not self._mirror_is_behind:
            return
        self._mirror_is_behind = False
        fault = None
        try:
            positions = self._engine.positions()
            self._engine.sync()  # Kafka must never show more as read than a power cut would leave.
            offsets = {
                partition: bookmark.for_kafka()
                for name in self._address.topics
                for partition, bookmark in _stored(name, positions)[1].items()
            }
            with self._cluster.explained():
                self._committer.commit(offsets, timeout_ms=2000)
        except (SluiceError, OSError) as error:
            self._mirror_is_behind = True
            if not isinstance(error, Unreachable):
                fault = f"{self._group} does not show the learner's progress: {error}"
        self._engine.note("group", fault)


def _stored(topic: str, positions: Positions) -> tuple[str | None, Bookmarks]:
    topic_id, bookmarks = unpacked(positions.get(stream_of(topic), [None]))
    return topic_id, {TopicPartition(topic, n): each for n, each in enumerate(bookmarks)}
