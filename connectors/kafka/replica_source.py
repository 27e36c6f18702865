"""Replicas share a topic's partitions as a consumer group, which keeps their place."""

import logging
from contextlib import suppress
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors

from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.bookmarks import Bookmark
from sluice.connectors.kafka.compat import GroupConsumer
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.source import Offsets, TopicSource
from sluice.engine.streaming.protocols import Positions, Processor

log = logging.getLogger(__name__)

_METADATA_MS = 5000  # how soon the group notices new partitions


class ReplicaSource(TopicSource):
    def __init__(
        self,
        address: Address,
        settings: Settings,
        options: KafkaOptions,
        replica: Processor,
        sink: Address | None,
    ) -> None:
        super().__init__(address, settings, options, replica)
        # Replicas with another results topic do another job, and must not take these requests.
        job = [*sorted(address.topics), *(["to", *sink.topics] if sink else [])]
        self._group = options.group or "-".join(["sluice-replicas", *job])
        self._first: Offsets = {}
        self._answered: dict[TopicPartition, OffsetAndMetadata] = {}
        self._commit_failed = False
        self._rebalances = _Rebalances()

    def commit(self, positions: Positions) -> None:
        offsets = {partition: mark.for_kafka() for partition, mark in positions.values()}
        self._answered |= offsets
        self._send(offsets)

    def _connect(self, **config: object) -> Any:
        return self._cluster.connect(
            GroupConsumer,
            group_id=self._group,
            session_timeout_ms=self._settings.session_ms,
            heartbeat_interval_ms=min(1000, self._settings.session_ms // 3),
            metadata_max_age_ms=_METADATA_MS,
            **config,
        )

    def _begin(self, positions: Positions) -> None:
        for topic in self._topics:
            self._first |= self._starts(topic)
        self._consumer.subscribe(list(self._topics), listener=self._rebalances)
        self._opened.callback(self._commit_last)
        log.info("%s: joining the group %s", self._address, self._group)

    def _consume(self, timeout: float) -> dict[TopicPartition, list[Any]]:
        try:
            fetched = super()._consume(timeout)
        except errors.NoOffsetForPartitionError as error:
            self._forget_after_rebalance()
            for partition in error.args[0]:
                # `--from` is for a first reading. Nothing in a partition added later is old.
                self._seek(partition, Bookmark(self._first.get(partition, 0)))
            return {}
        self._forget_after_rebalance()
        if self._commit_failed:
            self._commit_failed = False
            self._send(self._answered.copy())
        return fetched

    def _send(self, offsets: dict[TopicPartition, OffsetAndMetadata]) -> None:
        """It does not wait: the worst of a lost commit is that requests are answered twice."""
        if offsets:
            self._consumer.commit_async(offsets, self._sent)

    def _sent(self, offsets: object, outcome: object) -> None:
        self._commit_failed |= isinstance(outcome, Exception)

    def _forget_after_rebalance(self) -> None:
        """Another replica may have moved on meanwhile, and a late commit would undo that."""
        if self._rebalances.happened:
            self._rebalances.happened = False
            self._bookmarks, self._answered = {}, {}

    def _follow(self, topic: str, *, is_new: bool) -> None:
        if is_new:
            self._first = {p: offset for p, offset in self._first.items() if p.topic != topic}
            for partition in self._consumer.assignment() & set(self._partitions(topic)):
                self._seek(partition, Bookmark(0))

    def _positions(self, moved: set[TopicPartition]) -> Positions:
        return {str(p): (p, self._bookmarks[p]) for p in moved & self._bookmarks.keys()}

    def _commit_last(self) -> None:
        self._forget_after_rebalance()
        with suppress(errors.KafkaError):
            self._consumer.commit(self._answered, timeout_ms=2000)


class _Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """It runs on the client's own thread, where it may do nothing slow."""

    happened = False

    def on_partitions_revoked(self, revoked: object) -> None:
        self.happened = True

    def on_partitions_assigned(self, assigned: object) -> None:
        self.happened = True
