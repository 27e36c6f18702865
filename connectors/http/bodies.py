"""Receiving a request's body and query, within stated limits."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from sluice.connectors.http.contents import Body, too_large
from sluice.connectors.http.replies import HttpError
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import expected
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES

LINE_TYPES = ("application/x-ndjson", "application/jsonl")
# Up to this size a message is parsed on the event loop, as a thread would cost more than the parse.
SMALL_BODY_BYTES = 8192


class Bulk:
    """Counts the bodies in hand that are not small. Only the event loop uses it."""

    def __init__(self) -> None:
        self.bodies = 0

    @contextmanager
    def working_on(self, body: Body) -> Iterator[None]:
        counts = len(body.content) > SMALL_BODY_BYTES
        self.bodies += counts
        try:
            yield
        finally:
            self.bodies -= counts


async def read_body(request: Request, limit: int = MAX_MESSAGE_BYTES) -> Body:
    headers = request.headers
    if int(headers.get("content-length", 0)) > limit:
        raise too_large(f"is larger than the limit of {limit:,} bytes")
    if headers.get("content-encoding", "identity") != "identity":
        raise HttpError(415, "Content-Encoding", "is not supported; send the body uncompressed")
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise too_large(f"is larger than the limit of {limit:,} bytes")
    if not size:
        raise MessageError("body", 'is empty; send a message such as {"text": "play jazz"}')
    return Body(b"".join(chunks), headers.get("content-type", "").startswith(LINE_TYPES))


def query_number(request: Request, name: str, default: int, most: int) -> int:
    given = request.query_params.get(name, str(default))
    if not (given.isdecimal() and len(given) <= len(str(most)) and int(given) <= most):
        raise expected(name, f"a whole number from 0 to {most:,}", given)
    return int(given)


def query_flag(request: Request, name: str, default: bool) -> bool:
    if not request.scope["query_string"] or (given := request.query_params.get(name)) is None:
        return default
    if given not in ("true", "false"):
        raise expected(name, "true or false", given)
    return given == "true"
