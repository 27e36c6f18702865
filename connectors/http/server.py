"""The listening socket, and uvicorn on a thread of its own."""

import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from sluice.connectors.http.app import application
from sluice.connectors.http.auth import Tokens
from sluice.connectors.http.connections import IDLE_SECONDS, limited_protocol
from sluice.engine.streaming.protocols import Processor
from sluice.state.errors import SluiceError

_BACKLOG = 2048
_GRACE_SECONDS = 10  # for the requests in hand, at a stop


def reserve(host: str, port: int) -> socket.socket:
    """Take the address now, to fail before the model loads. It refuses callers until `serving`."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SluiceError(
            f"cannot listen on {host} port {port} ({error.strerror}); give another --host or --port"
        ) from None
    return listener


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(
    processor: Processor, tokens: Tokens, listener: socket.socket, on_end: Callable[[], None]
) -> Iterator[None]:
    """Serve until the block ends. Off the main thread, uvicorn leaves the signals to its caller."""
    with (
        application(processor, tokens) as app,
        ThreadPoolExecutor(1, thread_name_prefix="sluice-http") as thread,
    ):
        server = uvicorn.Server(_configured(app))
        listener.listen(_BACKLOG)
        running = thread.submit(server.run, [listener])
        running.add_done_callback(lambda _: on_end())
        try:
            yield
        finally:
            server.should_exit = True
        running.result()


def _configured(app: ASGIApp) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        http=limited_protocol(),
        ws="none",
        backlog=_BACKLOG,
        log_level="warning",
        access_log=False,  # A token may be in the query.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    config.load()
    return config
