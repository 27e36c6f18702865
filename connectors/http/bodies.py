"""From a request's body and query to typed messages, within stated limits."""

from typing import Any, NamedTuple

from starlette.requests import Request

from sluice.connectors.formats import interpret
from sluice.connectors.http.replies import HttpError
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import expected
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from sluice.engine.schema.messages import Message
from sluice.engine.schema.validation import decode_record

MAX_MESSAGES = 100_000  # in one body
LINE_TYPES = ("application/x-ndjson", "application/jsonl")


class Entry(NamedTuple):
    """One message of a body."""

    path: str  # what goes before a field's name: "", "[3]." or "line 4: "
    data: Any  # or the bytes of its line

    def message(self, *, as_request: bool = False) -> Message:
        try:
            data = decode_record(self.data) if isinstance(self.data, bytes) else self.data
            return interpret(data, as_request=as_request)
        except MessageError as error:
            raise error.inside(self.path) from None


class Body(NamedTuple):
    """JSON or msgpack, whatever its Content-Type, unless that names JSON Lines."""

    content: bytes
    is_lines: bool

    def entries(self) -> tuple[list[Entry], bool]:
        """Its messages, and whether they came as a list."""
        if self.is_lines:
            _check_count(max(map(self.content.count, b"\r\n")))  # before so many lines are made
            lines = enumerate(self.content.splitlines(), 1)
            return [Entry(f"line {number}: ", line) for number, line in lines if line.strip()], True
        data = decode_record(self.content)
        if not isinstance(data, list):
            return [Entry("", data)], False
        _check_count(len(data))
        return [Entry(f"[{index}].", each) for index, each in enumerate(data)], True


async def read_body(request: Request, limit: int = MAX_MESSAGE_BYTES) -> Body:
    headers = request.headers
    if int(headers.get("content-length", 0)) > limit:
        raise _too_large(f"is larger than the limit of {limit:,} bytes")
    if headers.get("content-encoding", "identity") != "identity":
        raise HttpError(415, "Content-Encoding", "is not supported; send the body uncompressed")
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            raise _too_large(f"is larger than the limit of {limit:,} bytes")
    if not content:
        raise MessageError("body", 'is empty; send a message such as {"text": "play jazz"}')
    return Body(bytes(content), headers.get("content-type", "").startswith(LINE_TYPES))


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


def _check_count(messages: int) -> None:
    if messages > MAX_MESSAGES:
        raise _too_large(f"holds {messages:,} messages, over the limit of {MAX_MESSAGES:,}")


def _too_large(fault: str) -> HttpError:
    return HttpError(413, "body", f"{fault}; send less at a time")
