"""Idle and half-sent connections can neither end the server nor lock callers out."""

import resource
import signal
import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from sluice.connectors.http import connections
from tests.support import ZORBLAT, append, wait_until

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
HALF_BODY = b"POST /parse HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\n"
BEGINNINGS = [b"", HEALTH[:9], HALF_BODY, HEALTH, HEALTH + HEALTH[:9]]


@pytest.fixture
def connect():
    with ExitStack() as opened:

        def connect(client, sent=b""):
            address = client.base_url.host, client.base_url.port
            caller = opened.enter_context(socket.create_connection(address, timeout=60))
            caller.sendall(sent)
            return caller

        yield connect


def until_closed(caller):
    received = b""
    with suppress(ConnectionResetError):
        while more := caller.recv(65536):
            received += more
    return received


def test_more_idle_connections_than_descriptors_stop_nothing(start_server, connect, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        process, client = start_server("bot.log", "--follow", "--state", "state")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    append(log := tmp_path / "bot.log", ZORBLAT)
    process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
    for sent in BEGINNINGS * 60:
        connect(client, sent)
    process.send_signal(signal.SIGCONT)
    assert connect(client, HEALTH).recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: client.get("/status").json()["examples"] == 1)
    log.rename(tmp_path / "bot.log.1")
    append(log, ZORBLAT | {"id": "after"})
    wait_until(lambda: client.get("/status").json()["examples"] == 2)
    assert process.poll() is None


def test_a_caller_who_falls_silent_is_cut_off(serve, engine, connect, monkeypatch):
    for name in ("REQUEST_SECONDS", "IDLE_SECONDS", "_SWEEP_SECONDS"):
        monkeypatch.setattr(connections, name, 0.05)
    client = serve(engine)
    refused_early = HALF_BODY.replace(b"/parse", b"/nowhere")
    for caller in [connect(client, sent) for sent in [*BEGINNINGS, refused_early]]:
        until_closed(caller)  # which raises if it stays open


def test_a_caller_who_awaits_an_answer_keeps_its_place(serve, engine, connect, monkeypatch):
    monkeypatch.setattr(connections, "connection_limit", lambda: 1)
    asked, release = threading.Event(), threading.Event()
    monkeypatch.setattr(engine, "labels", lambda: asked.set() or release.wait())
    client = serve(engine)
    waiting = connect(client, HEALTH.replace(b"health", b"labels"))
    try:
        assert asked.wait(60)
        assert until_closed(connect(client)).startswith(b"HTTP/1.1 503")
    finally:
        release.set()
    assert waiting.recv(12) == b"HTTP/1.1 200"
    assert client.get("/health").status_code == 200


def test_endless_headers_are_refused(client, connect):
    caller = connect(client, HEALTH[:-2] + b"Cookie: " + b"a" * 66_000)
    assert caller.recv(12) == b"HTTP/1.1 431"


def test_pipelined_requests_and_tiny_chunks_are_read_whole(client, connect):
    chunked = HALF_BODY.replace(b"Content-Length: 4", b"Transfer-Encoding: chunked")
    chunked += b"1\r\n \r\n" * 20_000 + b'3\r\n"a"\r\n0\r\n\r\n'
    last = HEALTH[:-2] + b"Connection: close\r\n\r\n"
    assert until_closed(connect(client, chunked + HEALTH * 500 + last)).count(b"1.1 200") == 502
