"""The other side of a topic, for the tests and the benchmarks: an ordinary Kafka client."""

import json
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

_PATIENCE_SECONDS = 120


class Client:
    def __init__(self, address: str) -> None:
        self.address = address
        self._config = {"bootstrap_servers": address, "reconnect_backoff_max_ms": 500}
        self.admin = KafkaAdminClient(**self._config)
        self.producer = self.new_producer(batch_size=2**18, linger_ms=100)
        self.consumer = KafkaConsumer(
            **self._config,
            enable_auto_commit=False,
            fetch_max_wait_ms=10,
            max_poll_records=10_000,
            metrics_enabled=False,
        )

    def new_producer(self, **config: object) -> KafkaProducer:
        # An idempotent producer keeps sequence numbers, which a re-created topic would refuse.
        config = {"enable_idempotence": "transactional_id" in config, **config}
        return KafkaProducer(**self._config, **config)

    def topic(
        self, partitions: int = 1, name: str | None = None, on: Sequence[int] = (), **configs: str
    ) -> "Topic":
        """A new one, `on` these nodes, of which the first leads. Settings have `_` for `.`."""
        name = name or f"topic-{secrets.token_hex(4)}"
        configs = {key.replace("_", "."): value for key, value in configs.items()}
        placed = {"assignments": {number: list(on) for number in range(partitions)}}
        settings = {**(placed if on else {"num_partitions": partitions}), "configs": configs}
        self.admin.create_topics({name: settings}, wait_for_metadata=True)
        return Topic(self, name, partitions)

    def committed(self, topic: "Topic") -> dict[str, int]:
        """How many of the topic's records each group has committed."""
        try:
            found = self.admin.list_group_offsets(dict.fromkeys(self._groups()))
        except errors.RetriableError:  # The broker is still loading its groups.
            return {}
        totals = {
            group: sum(at.offset for part, at in offsets.items() if part.topic == topic.name)
            for group, offsets in found.items()
        }
        return {group: total for group, total in totals.items() if total}

    def members(self, group: str) -> int:
        """How many share the group's partitions, or 0 while that is being settled."""
        with suppress(errors.RetriableError):
            if group in self._groups():
                found = self.admin.describe_groups([group])[group]
                return len(found["members"]) if found["group_state"] == "Stable" else 0
        return 0

    def close(self) -> None:
        self.producer.close(timeout=1)
        self.consumer.close(timeout_ms=1000)
        self.admin.close()

    def _groups(self) -> list[str]:
        return [group["group_id"] for group in self.admin.list_groups()]


class Topic:
    def __init__(self, client: Client, name: str, partitions: int) -> None:
        self.name, self.url = name, f"kafka://{client.address}/{name}"
        self.partitions = [TopicPartition(name, number) for number in range(partitions)]
        self._client = client
        self._read: list[Any] = []
        self._next = dict.fromkeys(self.partitions, 0)

    def send(
        self, messages: Iterable[object], producer: KafkaProducer | None = None, **options: Any
    ) -> None:
        """Bytes and None go as they are, and the rest as JSON, to each partition in turn."""
        producer, futures = producer or self._client.producer, []
        for number, message in enumerate(messages):
            is_raw = message is None or isinstance(message, bytes)
            value = message if is_raw else json.dumps(message).encode()
            place = {"partition": number % len(self.partitions)}
            futures.append(producer.send(self.name, value, **place | options))
        producer.flush(_PATIENCE_SECONDS)
        for future in futures:
            future.get(_PATIENCE_SECONDS)

    def size(self) -> int:
        return sum(self._ends().values())

    def records(self) -> list[Any]:
        """Every record so far."""
        consumer = self._client.consumer
        for partition, end in self._ends().items():
            if self._next[partition] < end:
                consumer.assign([partition])
                consumer.seek(partition, self._next[partition])
            while self._next[partition] < end:
                for record in consumer.poll(100).get(partition, ()):
                    self._read.append(record)
                    self._next[partition] = record.offset + 1
        return list(self._read)

    def messages(self) -> list[dict[str, Any]]:
        return [json.loads(record.value) for record in self.records()]

    def _ends(self) -> dict[TopicPartition, int]:
        return self._client.consumer.end_offsets(self.partitions, _PATIENCE_SECONDS * 1000)
