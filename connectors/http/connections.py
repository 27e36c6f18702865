"""How many connections are open and for how long, so that idle ones use up nothing."""

import asyncio
import math
import resource
from collections import OrderedDict
from typing import Any, cast

from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from sluice.connectors.http.replies import HttpError, failure

# Longer than proxies and Rasa keep an idle connection, so that they never reuse one as it closes.
IDLE_SECONDS = 620
REQUEST_SECONDS = 30  # to send a request, with a second more for each `_SLOWEST_BYTES` of its body
_SLOWEST_BYTES = 16 * 1024
_MAX_HEAD_BYTES = 64 * 1024
_MAX_CONNECTIONS = 10_000
_SPARE_DESCRIPTORS = 256  # for the journal, logs, brokers, the trainer and snapshots
_SWEEP_SECONDS = 1.0
_BYTES_A_TURN = 16 * 1024  # In chunks of one byte, these take the parser about 5 ms.


def connection_limit() -> int:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(max(descriptors - _SPARE_DESCRIPTORS, descriptors // 2), _MAX_CONNECTIONS)


class Connections:
    """To refuse newcomers would let idle callers lock the others out, so the idlest makes room."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open: OrderedDict[Connection, None] = OrderedDict()  # the longest silent first
        self._sweeping: asyncio.TimerHandle | None = None

    def admit(self, connection: "Connection") -> bool:
        """False if every other connection is waiting for its answer."""
        if len(self._open) >= self._limit:
            idlest = next((each for each in self._open if not each.awaits_answer()), None)
            if idlest is None:
                return False
            idlest.drop()
        self._open[connection] = None
        if self._sweeping is None:
            self._sweep()
        return True

    def touch(self, connection: "Connection") -> None:
        if connection in self._open:
            self._open.move_to_end(connection)

    def forget(self, connection: "Connection") -> None:
        self._open.pop(connection, None)

    def _sweep(self) -> None:
        loop = asyncio.get_running_loop()
        now = loop.time()
        for connection in list(self._open):
            connection.check(now)
        self._sweeping = loop.call_later(_SWEEP_SECONDS, self._sweep) if self._open else None


class _Flow(FlowControl):
    """Reads no more while some of what was read is still to be parsed."""

    def __init__(self, transport: asyncio.Transport, unparsed: bytearray) -> None:
        super().__init__(transport)
        self._unparsed = unparsed

    def resume_reading(self) -> None:
        if not self._unparsed:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    """uvicorn's own timer runs only between a response and the next byte."""

    pool: Connections  # given by a subclass, as uvicorn makes the instances

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deadline = math.inf
        self._unanswered = 0  # whole requests; -1 if one was refused before its body had come
        self._is_receiving = False
        self._head_bytes = 0  # since the last end of a head, body part or request
        self._unparsed = bytearray()
        self._unsent_bytes = 0

    def awaits_answer(self) -> bool:
        """Otherwise the server is waiting for the caller, to send or to read."""
        return self._unanswered > 0 and not self.flow.write_paused

    def check(self, now: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent != self._unsent_bytes:  # A long response is still being read.
            self._unsent_bytes = unsent
            self._allow(IDLE_SECONDS)
        elif now > self._deadline and not self.awaits_answer():
            self.drop()

    def drop(self) -> None:
        """Not `close`, which would wait for ever on a caller that reads nothing."""
        self.pool.forget(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(cast(asyncio.Transport, transport))
        self.flow = _Flow(self.transport, self._unparsed)
        self._allow(REQUEST_SECONDS)
        if not self.pool.admit(self):
            self._refuse(HttpError(503, "server", "is busy on every connection; try again"))

    def connection_lost(self, exc: Exception | None) -> None:
        self.pool.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self.pool.touch(self)
        if not self._unparsed and len(data) <= _BYTES_A_TURN:
            self._parse(bytes(data))
            return
        is_first = not self._unparsed
        self._unparsed += data
        self.flow.pause_reading()
        if is_first:
            self._take_turn()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_receiving = True
        self._allow(REQUEST_SECONDS)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_bytes = 0
        self._deadline += len(body) / _SLOWEST_BYTES

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._is_receiving, self._head_bytes = False, 0
        self._unanswered += 1
        self._allow(IDLE_SECONDS)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._unanswered -= 1
        self._allow(REQUEST_SECONDS if self._is_receiving else IDLE_SECONDS)

    def _allow(self, seconds: float) -> None:
        self._deadline = self.loop.time() + seconds
        self.pool.touch(self)

    def _take_turn(self) -> None:
        """Parse a little, and let other connections go before the rest."""
        data = bytes(self._unparsed[:_BYTES_A_TURN])
        del self._unparsed[:_BYTES_A_TURN]
        if self.transport.is_closing():
            return
        self._parse(data)
        if self._unparsed:
            self.loop.call_soon(self._take_turn)
        elif not (self.pipeline or self.transport.is_closing()):
            self.flow.resume_reading()

    def _parse(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            limit = f"are larger than the limit of {_MAX_HEAD_BYTES:,} bytes; send fewer"
            self._refuse(HttpError(431, "headers", limit))

    def _refuse(self, error: HttpError) -> None:
        body = failure("", error).body
        head = f"HTTP/1.1 {error.status} \r\ncontent-length: {len(body)}\r\nconnection: close\r\n"
        self.transport.write(f"{head}content-type: application/json\r\n\r\n".encode() + body)
        self.transport.close()


def limited_protocol() -> type[Connection]:
    """The protocol of one server."""

    class Limited(Connection):
        pool = Connections(connection_limit())

    return Limited
