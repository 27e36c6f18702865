"""A command's topics: checked together first, and then opened as sources and sinks."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing

from sluice.connectors.kafka.address import Address, KafkaOptions, is_kafka
from sluice.connectors.kafka.cluster import Cluster
from sluice.connectors.kafka.learner_source import LearnerSource
from sluice.connectors.kafka.replica_source import ReplicaSource
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.sinks import DeadLetters, KafkaSink
from sluice.engine.runtime.engine import Engine
from sluice.engine.streaming.protocols import Processor, Sink, Source
from sluice.state.errors import SluiceError

_LEARNER_GROUP = re.compile(r".*-learner-[0-9a-f]{16}")


class Topics:
    def __init__(
        self, sources: Sequence[str], sink: str, dead_letters: str | None, options: KafkaOptions
    ) -> None:
        """Catches a mistyped command before anything is created or learnt."""
        if _LEARNER_GROUP.fullmatch(options.group or ""):
            raise SluiceError(f"{options.group}: is a learner's own group; give another --group")
        self._options, self._settings = options, Settings.read(options.config)
        self._sink = Address.parse(sink) if is_kafka(sink) else None
        self._dead_letters = Address.parse(dead_letters) if dead_letters else None
        read = [Address.parse(source) for source in sources if is_kafka(source)]
        written = [address for address in (self._sink, self._dead_letters) if address]
        self._check(read, written)

    def source(self, name: str, processor: Processor, engine: Engine | None) -> Source:
        address = Address.parse(name)
        if engine is not None:
            return LearnerSource(address, self._settings, self._options, engine)
        return ReplicaSource(address, self._settings, self._options, processor, self._sink)

    def sink(self, processor: Processor, stopping: Callable[[], bool]) -> Sink:
        assert self._sink is not None
        return KafkaSink(Cluster(self._sink, self._settings, processor.note), stopping)

    def dead_letters(self, processor: Processor, stopping: Callable[[], bool]) -> DeadLetters:
        assert self._dead_letters is not None
        return DeadLetters(Cluster(self._dead_letters, self._settings, processor.note), stopping)

    def _check(self, read: list[Address], written: list[Address]) -> None:
        names = [topic for address in read for topic in address.topics]
        for name in names:
            if names.count(name) > 1:
                raise SluiceError(f"{name}: is named twice; name each source topic once")
        for address in written:
            if len(address.topics) > 1:
                raise SluiceError(f"{address}: a sink is one topic; name only one")
        # By id, since one cluster answers to many host names.
        read_ids = {id for address in read for id in self._ids(address)}
        for address in written:
            if not read_ids.isdisjoint(self._ids(address)):
                raise SluiceError(f"{address}: is both a source and a sink; write to another topic")

    def _ids(self, address: Address) -> list[str]:
        with closing(Cluster(address, self._settings)) as cluster:
            return [topic.id or name for name, topic in cluster.topics().items()]
