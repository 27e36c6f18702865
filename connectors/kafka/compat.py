"""Workarounds that rest on the insides of kafka-python 3.0, which is why it has an upper bound."""

import logging
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.consumer.fetcher import Fetcher

from sluice.connectors.kafka.bookmarks import NO_EPOCH, Bookmark

REFUSED_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """kafka-python can tell from a leader epoch that records were lost. But it takes none with an
    offset, gives none back, and forgets the one that it has whenever a fetch is empty.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._fetcher.PartitionRecords = self._fetched

    def bookmarks(self) -> dict[TopicPartition, Bookmark]:
        """Past all that `poll` has given, and past any offsets that hold nothing to give."""
        # A rebalance changes the assignment on the client's own thread.
        found = [(p, state.position) for p, state in self._subscription.assignment.copy().items()]
        return {partition: Bookmark.of(position) for partition, position in found if position}

    def go_to(self, partition: TopicPartition, bookmark: Bookmark) -> None:
        """Nothing is read past a loss, until this is called again without it."""
        if state := self._subscription.assignment.get(partition):
            state.paused = bool(bookmark.loss)
            state.seek(bookmark.for_kafka())

    def _fetched(self, offset: int, partition: TopicPartition, *rest: Any, **options: Any) -> Any:
        records = _PartitionRecords(offset, partition, *rest, **options)
        state = self._subscription.assignment.get(partition)
        epoch = state.position.leader_epoch if state and state.position else NO_EPOCH
        if epoch == NO_EPOCH:  # The present leader has just accepted the offset.
            epoch = self._manager.cluster.leader_epoch_for_partition(partition)
        records.leader_epoch = NO_EPOCH if epoch is None else epoch
        return records


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction can empty a transaction's marker, and kafka-python takes it to have one."""
        marker = next(iter(batch), None) if batch.is_control_batch else None
        return marker is not None and marker.abort


class GroupConsumer(Consumer):
    """kafka-python 3.0 drops a join that ends between two polls, and may then never fetch again.

    Here a join runs to its end on the client's thread, and a poll only waits on it.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._joining: Any = None
        self._coordinator.ensure_active_group = self._join
        self._coordinator.refresh_committed_offsets_if_needed_async = self._resume

    def poll(self, timeout_ms: float, max_records: int) -> Any:
        if self._joining is not None and not self._join(timeout_ms):
            return {}
        return super().poll(timeout_ms, max_records)

    async def _resume(self, timeout_ms: float | None = None) -> bool:
        """kafka-python's own drops all of a committed bookmark but its offset."""
        missing = set(self._subscription.missing_fetch_positions())
        try:
            found = await self._coordinator.fetch_committed_offsets_async(missing, timeout_ms)
        except errors.KafkaTimeoutError:
            return False
        for partition, committed in found.items():
            self.go_to(partition, Bookmark.of(committed))
        return True

    def _join(self, timeout_ms: float) -> bool:
        if self._joining is None:
            self._joining = self._manager.call_soon(self._coordinator.ensure_active_group_async)
        joining = self._joining
        try:
            return bool(self._manager.run(self._manager.wait_for, joining, timeout_ms))
        except errors.KafkaTimeoutError:
            return False
        finally:
            if joining.is_done:
                self._joining = None


class Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """kafka-python's returns when a batch has failed, and raises when one was only split, so
        the futures are all there is to go by. Raising would also abort `close` halfway.
        """
        with suppress(errors.KafkaTimeoutError, errors.UnknownError):
            super().flush(timeout)


class Causes(logging.Handler):
    """kafka-python raises only a timeout when it cannot connect. The cause goes to its log."""

    last: str | None = None
    _logger = logging.getLogger("kafka.net.manager")

    def emit(self, record: logging.LogRecord) -> None:
        arguments = record.args if isinstance(record.args, tuple) else ()
        cause = next((each for each in arguments if isinstance(each, Exception)), None)
        if cause is None or not str(record.msg).startswith("Bootstrap connection"):
            return
        if isinstance(cause, REFUSED_LOGIN):
            raise cause  # This ends its retries, which could lock the account.
        # The deadline cuts the last attempt short, which says less than the ones before.
        if self.last is None or not isinstance(cause, errors.KafkaTimeoutError):
            self.last = str(cause).removeprefix("KafkaConnectionError: ")

    def __enter__(self) -> "Causes":
        self._logger.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._logger.removeHandler(self)
