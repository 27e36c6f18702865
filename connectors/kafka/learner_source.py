"""The learner reads every partition itself, and keeps its place in the journal."""

import logging
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.cluster import Unreachable
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.source import Offsets, TopicSource, stream_of
from sluice.engine.runtime.engine import Engine
from sluice.engine.runtime.threads import Ticker
from sluice.engine.streaming.protocols import Positions
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)

_MIRROR_SECONDS = 1.0


class LearnerSource(TopicSource):
    """A topic's position is its id, and the next offset in each of its partitions.

    The group's offsets only mirror the journal's, for lag tools. They are never read.
    """

    def __init__(
        self, address: Address, settings: Settings, options: KafkaOptions, engine: Engine
    ) -> None:
        super().__init__(address, settings, options, engine)
        self._engine = engine
        self._group = f"{options.group or 'sluice'}-learner-{engine.identity}"
        self._mirror_is_behind = True

    def commit(self, positions: Positions) -> None:
        self._mirror_is_behind = True

    def _connect(self, **config: object) -> Any:
        return self._cluster.connect(KafkaConsumer, **config)

    def _begin(self, positions: Positions) -> None:
        starts: Offsets = {}
        for name, topic in self._topics.items():
            if stream_of(name) not in positions:
                starts |= self._starts(name)
            elif not self._is_recreated(name, positions[stream_of(name)][0], topic):
                log.info("%s: resuming where the journal left off", self._address.name(name))
                starts |= _offsets(name, positions)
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
        self._assign(dict.fromkeys(self._partitions(topic), 0) if is_new else {})

    def _assign(self, starts: Offsets) -> None:
        """A partition with no offset was added since its topic was first read, so none is old."""
        partitions = [each for topic in self._topics for each in self._partitions(topic)]
        assigned = self._consumer.assignment()
        self._consumer.assign(partitions)
        for partition in partitions:
            if partition in starts or partition not in assigned:
                self._seek(partition, starts.get(partition, 0))

    def _positions(self, moved: set[TopicPartition]) -> Positions:
        return {
            stream_of(name): [
                self._topics[name].id,
                [self._offsets[p] for p in self._partitions(name)],
            ]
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
                partition: OffsetAndMetadata(offset, "", -1)
                for name in self._address.topics
                for partition, offset in _offsets(name, positions).items()
            }
            with self._cluster.explained():
                self._committer.commit(offsets, timeout_ms=2000)
        except (SluiceError, OSError) as error:
            self._mirror_is_behind = True
            if not isinstance(error, Unreachable):
                fault = f"{self._group} does not show the learner's progress: {error}"
        self._engine.note("group", fault)


def _offsets(topic: str, positions: Positions) -> Offsets:
    _, offsets = positions.get(stream_of(topic), (None, ()))
    return {TopicPartition(topic, number): offset for number, offset in enumerate(offsets)}
