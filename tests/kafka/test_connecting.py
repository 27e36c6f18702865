"""Addresses, settings, TLS and SASL."""

import logging
import os
import ssl
import sys
from contextlib import closing

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from benchmarks.broker import HOST, free_ports
from sluice.connectors.cli import endpoints, open_model
from sluice.connectors.kafka import cluster
from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.settings import Settings
from sluice.engine import SluiceError
from tests.support import files_holding, labelled

SECRET = "open=sesame"


def connect(port, topic, **settings):
    environment = {f"SLUICE_KAFKA_{key.upper()}": str(value) for key, value in settings.items()}
    address = Address.parse(f"kafka://{HOST}:{port}/{topic}")
    with closing(cluster.Cluster(address, Settings.read(None, environment))) as connected:
        return connected.topics()[topic].partitions


@pytest.fixture
def impatience(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_MS", 1500)


def test_a_learner_logs_in_over_tls_and_leaks_no_secret(
    broker, client, certificates, run, tmp_path
):
    messages, results = client.topic(), client.topic()
    messages.send([*labelled(9), {"text": "hi"}])
    settings = f"# Ours\r\nsasl.username = ada\r\nssl.ca.location={certificates / 'ca.pem'}\r\n"
    (tmp_path / "kafka.properties").write_text(settings, encoding="utf-8-sig")
    login = f"kafka://{HOST}:{broker.ports['LOGIN']}"
    learner = run(
        *(f"{login}/{messages.name}", "--out", f"{login}/{results.name}", "--state", "state"),
        *("--publish", "registry", "--kafka-config", "kafka.properties"),
        env=os.environ | {"SLUICE_KAFKA_SASL_PASSWORD": SECRET},
    )
    learner.until(lambda: results.size() and client.committed(messages))
    assert "9 examples learnt" in learner.stop()
    assert files_holding(tmp_path, "sesame") == []


def test_scram_and_no_secret_even_in_the_debug_log(broker, client, certificates, caplog):
    user = UserScramCredentialUpsertion("bo", ScramMechanism.SCRAM_SHA_512, SECRET)
    client.admin.alter_user_scram_credentials([user])
    topic = client.topic(2)
    login = {"sasl_mechanism": "scram-sha-512", "ssl_ca_location": certificates / "ca.pem"}
    login |= {"sasl_username": "bo", "sasl_password": SECRET}
    with caplog.at_level(logging.DEBUG):
        assert connect(broker.ports["LOGIN"], topic.name, **login) == 2
    assert "sasl_plain_password" in caplog.text
    assert "sesame" not in caplog.text
    with pytest.raises(SluiceError, match=r"check sasl\.username") as refusal:
        connect(broker.ports["LOGIN"], topic.name, **login | {"sasl_password": "barley"})
    assert "barley" not in str(refusal.value)


def test_mutual_tls(broker, client, certificates):
    own = {"ssl_certificate_location": certificates / "client.pem"}
    trusted = {"ssl_ca_location": certificates / "ca.pem"}
    assert connect(broker.ports["MUTUAL"], client.topic(3).name, **own, **trusted) == 3


def test_a_plain_authority_is_trusted_under_the_defaults_of_python_3_13(
    broker, client, certificates, monkeypatch
):
    def strict_context(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    test_mutual_tls(broker, client, certificates)


def test_a_broker_with_an_unknown_certificate_is_refused(broker, impatience):
    with pytest.raises(SluiceError, match="certificate verify failed"):
        connect(broker.ports["MUTUAL"], "any", security_protocol="ssl")


def test_an_unreachable_broker_is_named(impatience):
    [port] = free_ports(1)
    with pytest.raises(SluiceError, match=f"{HOST}:{port}/any: no broker answers .*REFUSED"):
        connect(port, "any")


@pytest.mark.parametrize(
    ("address", "fault"),
    [
        ("kafka://ada:sesame@host/topic", "may not hold a user"),
        ("kafka://host/topic?password=sesame", "--kafka-config"),
        ("kafka://host:9092", "not a Kafka address"),
        ("kafka://host:99999/topic", "not a Kafka address"),
        ("kafka:///topic", "not a Kafka address"),
        ("kafka://host/a/b", "not a Kafka address"),
        ("kafka://host/..", "not a Kafka address"),
    ],
)
def test_a_bad_address_is_refused(address, fault):
    with pytest.raises(SluiceError, match=fault) as refusal:
        Address.parse(address)
    assert "sesame" not in str(refusal.value)


def test_an_address_may_name_several_brokers_and_topics():
    assert Address.parse("kafka://a:1,[::1]:2,b/x,y.z") == ("a:1,[::1]:2,b", ("x", "y.z"), False)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (b"", "holds no Kafka setting"),
        (b"sesame", "settings:1: is not KEY=VALUE"),
        (b"\nsasl.jaas.config=sesame", "settings:2: is not KEY=VALUE"),
        (b"sasl.password=sesame", "sasl.username: must be given"),
        (b"security.protocol=sesame", "security.protocol: must be one of"),
        (b"ssl.ca.location=sesame", "ssl.ca.location: must be"),
        (b"ssl.certificate.location=sesame", "ssl.certificate.location: must be"),
        (b"session.timeout.ms=sesame", "milliseconds"),
        ("sasl.password=sesame".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_are_refused_without_repeating_them(tmp_path, text, fault):
    (tmp_path / "settings").write_bytes(text)
    with pytest.raises(SluiceError, match=fault) as refusal:
        Settings.read(tmp_path / "settings", {})
    assert "sesame" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "kafka", None)
    monkeypatch.setitem(sys.modules, "obstore", None)
    with pytest.raises(SluiceError, match=r"pip install 'sluice-slu\[kafka\]'"):
        endpoints.open_topics([], "-", None, KafkaOptions())
    with pytest.raises(SluiceError, match=r"pip install 'sluice-slu\[s3\]'"):
        open_model.open_registry("s3://bucket")


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["--state", "s", "--from", "latest"], "--from needs a kafka:// source"),
        (["--state", "s", "--from", "1700000000"], "is not earliest, latest"),
        (["--state", "s", "--dead-letters", "bad.jsonl"], "takes kafka://"),
        (["--state", "s", "--guard", "guard.jsonl"], "--guard needs --publish"),
        (["--model", "m", "--publish", "registry"], "--publish needs --state"),
    ],
)
def test_options_that_would_do_nothing_are_refused(sluice, arguments, fault):
    assert fault in sluice("run", "-", *arguments, status=2).stderr
