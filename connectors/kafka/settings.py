"""The clients' settings, such as TLS and SASL, from a file or the environment.

Any value may be a secret, so no error repeats one.
"""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sluice.state.errors import SluiceError

# The names are librdkafka's, so a file written for kcat or a hosted cluster works as it is.
_KEYS = (
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "client.id",
    "session.timeout.ms",
)
_OTHER_NAMES = {"sasl.mechanisms": "sasl.mechanism", "bootstrap.servers": None}
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_SESSION_MS = 10_000  # how long a dead replica's partitions go unanswered
_MAX_FILE_CHARACTERS = 64 * 1024


class Settings(NamedTuple):
    client: dict[str, Any]  # for any of kafka-python's clients
    session_ms: int

    @classmethod
    def read(cls, file: Path | None, environment: Mapping[str, str] = os.environ) -> "Settings":
        """The environment overrides the file."""
        given = _read_file(file) if file else {}
        for key in _KEYS:
            if value := environment.get(f"SLUICE_KAFKA_{key.upper().replace('.', '_')}"):
                given[key] = value
        session = given.get("session.timeout.ms", str(_SESSION_MS))
        if not session.isdecimal() or len(session) > 7:
            raise _bad("session.timeout.ms", "a number of milliseconds, such as 10000")
        return cls(
            {"client_id": given.get("client.id", "sluice"), **_security(given)}, int(session)
        )


class _Secret(str):
    """kafka-python writes its whole configuration to its debug log."""

    def __repr__(self) -> str:
        return "<secret>"


def _read_file(path: Path) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise SluiceError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise SluiceError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    if len(text) > _MAX_FILE_CHARACTERS:
        raise SluiceError(f"{path}: is too long to be Kafka settings; check the path")
    given = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        name, equals, value = map(str.strip, line.partition("="))
        key = _OTHER_NAMES.get(name, name)
        if not equals or key not in (*_KEYS, None):
            raise SluiceError(
                f"{path}:{number}: is not KEY=VALUE with a known key: {', '.join(_KEYS)}"
            )
        if key and value:
            given[key] = value
    if not given:  # A secret that failed to mount must not turn TLS off.
        raise SluiceError(f"{path}: holds no Kafka setting; fill it in, or leave the option out")
    return given


def _security(given: dict[str, str]) -> dict[str, Any]:
    has_sasl, has_ssl = (any(key.startswith(kind) for key in given) for kind in ("sasl.", "ssl."))
    # A password travels unencrypted only if SASL_PLAINTEXT is asked for by name.
    implied = "SASL_SSL" if has_sasl else "SSL" if has_ssl else "PLAINTEXT"
    protocol = given.get("security.protocol", implied).upper()
    if protocol not in _PROTOCOLS:
        raise _bad("security.protocol", f"one of {', '.join(_PROTOCOLS)}")
    client: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        client["ssl_context"] = _tls(given)
    if protocol.startswith("SASL"):
        client["sasl_mechanism"] = given.get("sasl.mechanism", "PLAIN").upper()
        if client["sasl_mechanism"] not in _MECHANISMS:
            raise _bad("sasl.mechanism", f"one of {', '.join(_MECHANISMS)}")
        for part in ("username", "password"):
            if f"sasl.{part}" not in given:
                raise _bad(f"sasl.{part}", f"given, as the protocol is {protocol}")
            client[f"sasl_plain_{part}"] = _Secret(given[f"sasl.{part}"])
    return client


def _tls(given: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=given.get("ssl.ca.location"))
    except (OSError, ValueError):
        raise _bad("ssl.ca.location", "the path of a readable PEM certificate") from None
    # Python 3.13 turned both on. Kafka's own clients trust any authority that they are given, be
    # it an intermediate one, or one from `openssl req -x509`, which lacks the strict extensions.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate := given.get("ssl.certificate.location"):
        try:
            # With no password at all, OpenSSL would stop to ask for one.
            key, password = given.get("ssl.key.location"), given.get("ssl.key.password", "")
            context.load_cert_chain(certificate, key, password)
        except (OSError, ValueError):
            remedy = "the path of a PEM certificate that fits ssl.key.location and ssl.key.password"
            raise _bad("ssl.certificate.location", remedy) from None
    return context


def _bad(key: str, remedy: str) -> SluiceError:
    return SluiceError(f"the Kafka setting {key}: must be {remedy}")
