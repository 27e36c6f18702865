"""One real Apache Kafka for the session, with plain, mutual TLS and SASL listeners."""

import subprocess
from contextlib import closing

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from benchmarks.broker import HOST, Broker, missing_tools
from benchmarks.broker.client import Client
from tests.support import labelled, wait_until


@pytest.fixture(scope="session")
def java():
    if reason := missing_tools():
        pytest.skip(reason)


def plain_authority():
    """Like that of `openssl req -x509`, it has no key usage, which strict checking demands."""
    strict = trustme.CA()
    key = serialization.load_pem_private_key(strict.private_key_pem.bytes(), None)
    made = x509.load_pem_x509_certificate(strict.cert_pem.bytes())
    plain = x509.CertificateBuilder(
        *(made.issuer, made.subject, key.public_key(), made.serial_number),
        *(made.not_valid_before_utc, made.not_valid_after_utc),
        [each for each in made.extensions if not isinstance(each.value, x509.KeyUsage)],
    )
    pem = plain.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(pem, strict.private_key_pem.bytes())


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), plain_authority()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("broker", "client"):
        # Java reads a key only as PKCS #8.
        issued = authority.issue_cert(HOST)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    return folder


@pytest.fixture(scope="session")
def broker(java, certificates, tmp_path_factory):
    login = "org.apache.kafka.common.security.{}LoginModule required {};"
    settings = {
        "log.cleaner.backoff.ms": 100,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": login.format(
            "plain.Plain", 'user_ada="open=sesame"'
        ),
        "listener.name.login.scram-sha-512.sasl.jaas.config": login.format("scram.Scram", ""),
    }
    listeners = {"MUTUAL": "SSL", "LOGIN": "SASL_SSL"}
    with Broker(tmp_path_factory.mktemp("kafka"), listeners=listeners, settings=settings) as broker:
        yield broker


@pytest.fixture
def client(broker):
    with closing(Client(broker.address)) as client:
        yield client


@pytest.fixture
def model(open_engine, tmp_path):
    engine = open_engine()
    engine.learn_many(labelled(30))
    engine.export(tmp_path / "model.sluice")
    return tmp_path / "model.sluice"


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def said(self):
        text = self._log.read_text()
        assert "Traceback" not in text, text
        return text

    def until(self, condition):
        """Wait for it, and fail at once, with what was said, if the process ends first."""

        def holds():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, self.said()
            return found

        return wait_until(holds, 60)

    def ends(self, status):
        assert self.process.wait(60) == status, self.said()
        return self.said()

    def stop(self):
        self.process.terminate()
        return self.ends(0)


@pytest.fixture
def run(start_sluice, tmp_path):
    """Starts `sluice run`, keeping what it says."""

    def run(*arguments, **options):
        log = tmp_path / f"said-{len(list(tmp_path.glob('said-*')))}.txt"
        with log.open("w") as said:
            options = {"stdout": subprocess.DEVNULL, "stderr": said} | options
            return Running(start_sluice("run", *arguments, **options), log)

    return run
