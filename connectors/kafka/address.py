"""What a command says of Kafka: `kafka://host:port,host:port/topic,topic`, and its options."""

import re
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from sluice.state.errors import SluiceError

SCHEME = "kafka://"
_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::([0-9]{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)

Start = Literal["earliest", "latest"] | datetime


class KafkaOptions(NamedTuple):
    config: Path | None = None
    group: str | None = None
    start: Start | None = None  # the earliest
    accept_loss: bool = False


class Address(NamedTuple):
    servers: str
    topics: tuple[str, ...]
    msgpack: bool = False  # how a sink writes; a source reads either

    @classmethod
    def parse(cls, text: str) -> "Address":
        place, _, query = text.removeprefix(SCHEME).partition("?")
        # Either part may hold a password, so these two errors do not repeat the address.
        if "@" in text:
            raise SluiceError(
                f"{SCHEME}: an address may not hold a user or a password, which other processes "
                "could read; set SLUICE_KAFKA_SASL_USERNAME and SLUICE_KAFKA_SASL_PASSWORD"
            )
        if query not in ("", "format=json", "format=msgpack"):
            raise SluiceError(
                f"{SCHEME}: an address can only end in ?format=msgpack; "
                "put client settings in --kafka-config FILE"
            )
        servers, _, path = place.partition("/")
        topics = tuple(path.removesuffix("/").split(","))
        if not all(map(_is_server, servers.split(","))) or not all(map(_TOPIC.fullmatch, topics)):
            raise SluiceError(
                f"{text}: is not a Kafka address; write {SCHEME}host:port/topic, "
                "with only letters, digits, '.', '_' and '-' in the topic"
            )
        return cls(servers, topics, query == "format=msgpack")

    def name(self, topic: str) -> str:
        return f"{SCHEME}{self.servers}/{topic}"

    def __str__(self) -> str:
        return self.name(",".join(self.topics))


def is_kafka(text: str) -> bool:
    return text.startswith(SCHEME)


def _is_server(text: str) -> bool:
    found = _SERVER.fullmatch(text)
    return found is not None and int(found[1] or 0) < 2**16
