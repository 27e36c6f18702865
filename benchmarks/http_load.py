"""A server to measure, and two ways to load it: flat out with wrk, and at a steady rate."""

import json
import os
import re
import select
import shutil
import socket
import subprocess
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmarks import meter, workloads

HOST = "127.0.0.1"
CONNECTIONS = 32

_PATIENCE_SECONDS = 30.0
_LENGTH = re.compile(rb"content-length: (\d+)\r\n")
_WRK_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, nil, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(run)
  local faults = run.errors
  local failed = faults.connect + faults.read + faults.write + faults.status + faults.timeout
  print(string.format("[%f, %d]", run.requests / run.duration * 1e6, failed))
end
"""


class Server(NamedTuple):
    port: int
    token: str | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def call(self, path: str, body: object = None) -> Any:
        """GET, or POST if there is a body."""
        connection = HTTPConnection(HOST, self.port)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            content = None if body is None else msgspec.json.encode(body)
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            answer = response.read()
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"{path} gave {response.status}: {answer.decode()}")
        return json.loads(answer)


@contextmanager
def served(*arguments: str | Path, token: str | None = None) -> Iterator[Server]:
    """`sluice serve` on a free port."""
    command = [*meter.SLUICE, "serve", "--port", "0", *arguments]
    env = os.environ | {"SLUICE_TOKEN": token or "", "SLUICE_PARSE_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            said = ""
            while not (found := re.search(r"http://[\d.]+:(\d+)\n", said)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(f"the server did not start:\n{said}")
                said += line
            yield Server(int(found[1]), token)
        finally:
            process.terminate()
            process.communicate()


def flat_out(
    server: Server, path: str, bodies: Iterable[object], seconds: int
) -> tuple[float, int]:
    """Requests a second, and the number that failed. Each connection sends one at a time."""
    if shutil.which("wrk") is None:
        raise RuntimeError("this measure needs the load tool wrk; install it, as with apt or brew")
    folder = workloads.scratch()
    (folder / "post.lua").write_text(_WRK_SCRIPT)
    (folder / "bodies").write_bytes(msgspec.json.Encoder().encode_lines(bodies))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", "post.lua"]
    report = subprocess.check_output([*command, server.url + path, "--", "bodies"], cwd=folder)
    rate, failed = json.loads(report.splitlines()[-1])
    return rate, failed


class Stream:
    """Requests that fall due at a steady rate, whether or not earlier ones were answered.

    Each is timed from when it was due. A tool that waits for answers, as wrk does, sends little
    during a stall, and so leaves most of the stall out of its percentiles.
    """

    def __init__(self, path: str, bodies: Sequence[object], rate: float) -> None:
        self.rate = rate
        self.seconds: list[float] = []
        self.failed = 0
        self.sent = 0
        self.idle: deque[socket.socket] = deque()
        head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: %d\r\n\r\n".encode()
        contents = map(msgspec.json.encode, bodies)
        self.requests = cycle([head % len(content) + content for content in contents])


def steadily(server: Server, streams: Sequence[Stream], seconds: float) -> None:
    """Send the streams side by side, and add to their `seconds` and `failed`."""
    for stream in streams:
        stream.sent = 0
        stream.idle += (socket.create_connection((HOST, server.port)) for _ in range(CONNECTIONS))
    flying: dict[socket.socket, tuple[Stream, float, bytearray]] = {}
    start = time.perf_counter()
    while flying or any(stream.sent < stream.rate * seconds for stream in streams):
        waits = []
        for stream in streams:
            while stream.idle and stream.sent < stream.rate * seconds:
                due = start + stream.sent / stream.rate
                if (wait := due - time.perf_counter()) > 0:
                    waits.append(wait)
                    break
                connection = stream.idle.popleft()
                connection.sendall(next(stream.requests))
                flying[connection] = stream, due, bytearray()
                stream.sent += 1
        # Of the ways to wait on sockets, only `select` takes less than a millisecond.
        readable, _, _ = select.select(flying, [], [], min(waits, default=_PATIENCE_SECONDS))
        if not readable and not waits:
            raise RuntimeError("the server has stopped answering")
        for connection in readable:
            stream, due, response = flying[connection]
            if _read_to_end(connection, response):
                stream.seconds.append(time.perf_counter() - due)
                stream.failed += not response.startswith(b"HTTP/1.1 200")
                stream.idle.append(connection)
                del flying[connection]
    for stream in streams:
        while stream.idle:
            stream.idle.pop().close()


def _read_to_end(connection: socket.socket, response: bytearray) -> bool:
    """Read what has come, and tell whether the response is whole."""
    if not (piece := connection.recv(1 << 16)):
        raise RuntimeError("the server closed a connection")
    response += piece
    head = response.find(b"\r\n\r\n")
    return head >= 0 and len(response) == head + 4 + int(_LENGTH.search(response)[1])
