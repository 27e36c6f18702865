"""Results and dead letters as Kafka records."""

import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from kafka import errors
from kafka.partitioner import StickyPartitioner

from sluice.connectors.kafka.cluster import OUTAGE_SECONDS, PATIENCE_MS, Cluster, Unreachable
from sluice.connectors.kafka.compat import Producer
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from sluice.engine.schema.results import Fault, Refusal, Result
from sluice.engine.streaming.protocols import Record, RejectSink, Sink
from sluice.state.errors import SluiceError

_PRODUCER = {
    "acks": "all",
    # A retry may repeat a record, as a restart may. One request at a time keeps them in order.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
    "delivery_timeout_ms": 2**31 - 1,
    "max_block_ms": PATIENCE_MS,
    "max_request_size": 2 * MAX_MESSAGE_BYTES,  # so that the topic's own limit decides
    "batch_size": 256 * 1024,
    "linger_ms": 1000,  # `flush` sends at once, and sending sooner only makes smaller batches.
    "metrics_enabled": False,
}
_STOPPING_SECONDS = 5.0  # how long a stop waits for the broker
_STUB_BYTES = 1024  # of the key and the value, when a record is too large for its topic
_SIZE_ERRORS = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_TOO_LARGE = Fault("message", "its result is too large for the results topic; send less in meta")


class _Letter(NamedTuple):
    value: bytes
    key: bytes | None
    headers: list[tuple[str, bytes]] | None = None


def _keyed(letter: _Letter) -> _Letter:
    """The key is one of a kind, so that compaction never takes this letter for another's past."""
    return letter._replace(key=secrets.token_hex(16).encode()) if letter.key is None else letter


class _Writer:
    """Sends a batch and waits, so that no more than one is ever held in memory."""

    def __init__(self, cluster: Cluster, stopping: Callable[[], bool]) -> None:
        self._cluster, self._stopping = cluster, stopping
        [self._topic] = cluster.address.topics
        self._needs_keys = False
        self._producer = cluster.connect(Producer, partitioner=StickyPartitioner(), **_PRODUCER)
        with cluster.explained():
            self._producer.partitions_for(self._topic)

    def write(self, letters: list[_Letter], stub: Callable[[int], _Letter]) -> None:
        """Return once all are acknowledged. One that is too large must not stop the stream, so
        the `stub` for its index goes instead.
        """
        with self._cluster.explained():
            faults = self._send(letters)
            # A compacted topic shows itself so, even to a user who may not see its settings.
            if any(isinstance(fault, errors.InvalidRecordError) for fault in faults.values()):
                self._needs_keys = True
                faults = self._send_again(letters, faults)
            large = [i for i, fault in faults.items() if isinstance(fault, _SIZE_ERRORS)]
            others = [fault for fault in faults.values() if not isinstance(fault, _SIZE_ERRORS)]
            for fault in others or self._send(list(map(stub, large))).values():
                raise fault

    def close(self) -> None:
        self._producer.close(timeout=0.5)  # Anything unsent is of a batch that was given up.
        self._cluster.close()

    def _send(self, letters: list[_Letter]) -> dict[int, Exception]:
        if not letters:
            return {}
        send, topic = self._producer.send, self._topic
        if self._needs_keys:
            letters = list(map(_keyed, letters))
        futures = [send(topic, *letter) for letter in letters]
        self._wait(futures)
        return {i: future.exception for i, future in enumerate(futures) if future.exception}

    def _send_again(self, letters: list[_Letter], failed: Collection[int]) -> dict[int, Exception]:
        """Later letters of a failed one's key go again too, as compaction keeps the last."""
        again, keys = [], set()
        for index, letter in enumerate(letters):
            if index in failed or (letter.key is not None and letter.key in keys):
                again.append(index)
                keys.add(letter.key)
        faults = self._send([letters[index] for index in again])
        return {again[index]: fault for index, fault in faults.items()}

    def _wait(self, futures: list[Any]) -> None:
        start = time.monotonic()
        while not all(future.is_done for future in futures):
            waited = time.monotonic() - start
            if waited >= OUTAGE_SECONDS:
                with suppress(Unreachable):
                    self._cluster.topics()  # The producer would wait for ever on a deleted one.
                self._cluster.report("no broker answers, or none takes the records")
            if waited >= _STOPPING_SECONDS and self._stopping():
                raise SluiceError(
                    f"{self._cluster.address}: has not acknowledged the last batch; "
                    "nothing is lost, as the next run starts with it"
                )
            self._producer.flush(timeout=0.5)
        self._cluster.report(None)


class KafkaSink(Sink):
    """Each result is one record, with the key of its request."""

    def __init__(self, cluster: Cluster, stopping: Callable[[], bool]) -> None:
        self._writer = _Writer(cluster, stopping)
        self._encode = msgspec.msgpack.encode if cluster.address.msgpack else msgspec.json.encode
        self._results: list[tuple[Result | Refusal, bytes | None]] = []

    def add(self, result: Result | Refusal, key: bytes | None) -> None:
        self._results.append((result, key))

    def flush(self) -> None:
        results, self._results = self._results, []

        def refusal(index: int) -> _Letter:
            result, key = results[index]
            return _Letter(self._encode(Refusal(result.id, _TOO_LARGE)), key and key[:_STUB_BYTES])

        self._writer.write([_Letter(self._encode(result), key) for result, key in results], refusal)

    def close(self) -> None:
        self._writer.close()


class DeadLetters(RejectSink):
    """Each rejected record as it came, with its place and the reason in headers."""

    def __init__(self, cluster: Cluster, stopping: Callable[[], bool]) -> None:
        self._writer = _Writer(cluster, stopping)
        self._letters: list[_Letter] = []

    def add(self, record: Record, error: MessageError) -> None:
        about = {"place": record.place, "field": error.field, "reason": error.message}
        headers = [(f"sluice.{k}", v.encode(errors="backslashreplace")) for k, v in about.items()]
        self._letters.append(_Letter(record.raw, record.key, headers))

    def flush(self) -> None:
        letters, self._letters = self._letters, []

        def cut_short(index: int) -> _Letter:
            value, key, headers = letters[index]
            headers = [*(headers or []), ("sluice.truncated", b"true")]
            return _Letter(value[:_STUB_BYTES], key and key[:_STUB_BYTES], headers)

        self._writer.write(letters, cut_short)

    def close(self) -> None:
        self._writer.close()
