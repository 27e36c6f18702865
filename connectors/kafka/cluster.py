"""Connecting to a cluster, watching its topics, and putting its errors into words."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource
from kafka.net.compat import KafkaNetClient

from sluice.connectors.kafka.address import Address
from sluice.connectors.kafka.compat import REFUSED_LOGIN, Causes
from sluice.connectors.kafka.settings import Settings
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)

Note = Callable[[str, str | None], None]

PATIENCE_MS = 10_000  # for a first connection, and for any one answer from a broker
OUTAGE_SECONDS = 2.0  # A shorter one, such as a change of leader, is not worth a warning.
_POLICY = "cleanup.policy"


class Unreachable(SluiceError):
    """No broker answers. Unlike other faults, this one may pass by itself."""


class Topic(NamedTuple):
    id: str | None  # differs once the topic is deleted and created again; None before Kafka 2.8
    partitions: int


class Cluster:
    """The cluster behind one address."""

    def __init__(self, address: Address, settings: Settings, note: Note | None = None) -> None:
        self.address, self.settings, self._note = address, settings, note
        self._down_since: float | None = None
        self._warned = False
        self.admin = self.connect(KafkaAdminClient, request_timeout_ms=PATIENCE_MS)

    def connect(self, kind: Callable[..., Any], **config: object) -> Any:
        """A new client of kafka-python."""
        networks = []

        def network(**config: object) -> Any:
            networks.append(KafkaNetClient(**config))
            # kafka-python 3.0 accepts `allow_auto_create_topics`, but does not pass it on to here.
            networks[-1].cluster.config["allow_auto_create_topics"] = False
            return networks[-1]

        try:
            with Causes() as causes, self.explained(causes):
                return kind(
                    bootstrap_servers=self.address.servers,
                    bootstrap_timeout_ms=PATIENCE_MS,
                    reconnect_backoff_max_ms=1000,
                    kafka_client=network,
                    **self.settings.client,
                    **config,
                )
        except SluiceError:
            for each in networks:
                each.close()
            raise

    def topics(self) -> dict[str, Topic]:
        """The address's topics as they are now. A missing one is an error."""
        with self.explained():
            found = self.admin.describe_topics(list(self.address.topics))
            for topic in found:
                fault = errors.for_code(topic["error_code"])
                if fault is errors.UnknownTopicOrPartitionError:
                    raise SluiceError(
                        f"{self.address.name(topic['name'])}: there is no such topic, and Sluice "
                        "creates none; check the name, or run: python -m kafka.admin "
                        f"-b {self.address.servers} topics create -t {topic['name']}"
                    )
                if fault is not errors.NoError:
                    raise fault(topic["name"])
        return {t["name"]: Topic(t.get("topic_id"), len(t["partitions"])) for t in found}

    def compacted(self) -> set[str]:
        """Those of the address's topics that are, of the ones whose settings this user may see."""
        asked = [ConfigResource("topic", name, [_POLICY]) for name in self.address.topics]
        with self.explained():
            found = self.admin.describe_configs(asked, config_filter="all").get("topic", {})
        policies = {name: each.get(_POLICY, {}).get("value") for name, each in found.items()}
        return {name for name, policy in policies.items() if "compact" in (policy or "")}

    def watch(self) -> dict[str, Topic] | None:
        """Like `topics`, but an outage is reported, and gives None."""
        try:
            topics = self.topics()
        except Unreachable:
            self._down_since = self._down_since or time.monotonic()
            if time.monotonic() - self._down_since >= OUTAGE_SECONDS:
                self.report("no broker answers")
            return None
        self._down_since = None
        self.report(None)
        return topics

    def report(self, outage: str | None) -> None:
        """Tell once, in the log and the status, of an outage or of its end."""
        if self._warned == (outage is not None):
            return
        self._warned = outage is not None
        text = outage and f"{self.address}: {outage}; Sluice is waiting, and loses nothing"
        if text:
            log.warning("%s", text)
        else:
            log.info("%s: a broker answers again", self.address)
        if self._note is not None:
            self._note(f"kafka {self.address.topics[0]}", text)

    @contextmanager
    def explained(self, causes: Causes | None = None) -> Iterator[None]:
        """Turn kafka-python's errors into ones that name the address and a way forward."""
        try:
            yield
        except errors.CorruptRecordError as error:
            remedy = "run again, and if it recurs, repair that partition on the broker"
            raise SluiceError(f"{self.address}: {error}; {remedy}") from None
        except (errors.RetriableError, errors.Cancelled) as error:
            raise Unreachable(
                f"{self.address}: no broker answers ({(causes and causes.last) or error}); check "
                "the host and port, that Kafka is running, and the TLS and SASL settings"
            ) from None
        except errors.KafkaError as error:
            remedy = next(text for kind, text in _REMEDIES if isinstance(error, kind))
            raise SluiceError(f"{self.address}: {error}; {remedy}") from None

    def close(self) -> None:
        self.admin.close()


_REMEDIES = (
    (REFUSED_LOGIN, "check sasl.username, sasl.password and sasl.mechanism"),
    (errors.AuthorizationError, "grant this user access to the topic and the group"),
    (errors.UnsupportedCodecError, "run: pip install 'sluice-slu[kafka]'"),
    (errors.InvalidSessionTimeoutError, "set session.timeout.ms within the broker's limits"),
    (errors.KafkaError, "nothing is lost, so run again once that is put right"),
)
