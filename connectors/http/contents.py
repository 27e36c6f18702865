"""From the bytes of a body to typed messages, within stated limits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from sluice.connectors.formats.records import interpret, is_foreign
from sluice.connectors.http.replies import HttpError
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Message, Request, Skipped
from sluice.engine.schema.validation import decode_record, readable_id
from sluice.engine.streaming.pieces import Piece
from sluice.engine.streaming.protocols import Record
from sluice.engine.streaming.utterances import joined
from sluice.state.retention import MAX_RAW_BYTES

MAX_MESSAGES = 100_000  # in one body

_ONE_MESSAGE = frozenset([*b'{"', *range(0x80, 0x90), 0xDE])  # in JSON, and msgpack's maps
_NO_WORDS = (
    'there are no words to parse; give "text", "nbest" or a recogniser\'s final result; '
    "edits go to /learn"
)
_UNFINISHED = (
    "is not true, so this is only a piece of an utterance; "
    "send it in one list with the other pieces, up to the one that ends the utterance"
)


class Body(NamedTuple):
    """JSON or msgpack, whatever its Content-Type, unless that names JSON Lines."""

    content: bytes
    is_lines: bool

    def is_one_message(self) -> bool:
        """True only if its first byte shows that it is no list."""
        return not self.is_lines and self.content[0] in _ONE_MESSAGE


class Contents(NamedTuple):
    """A body's messages, or else only the error of its first bad one.

    They are in parallel lists, as an object for each message would slow the garbage collector.
    """

    messages: list[Message | MessageError]
    places: list[str]  # what goes before a field's name: "", "[3]." or "line 4: "
    raws: list[bytes]
    is_list: bool

    @classmethod
    def of(cls, records: list[Record], is_list: bool) -> "Contents":
        records = [r for r in records if isinstance(r.message, MessageError)][:1] or records
        messages, places = [r.message for r in records], [r.place for r in records]
        return cls(messages, places, [r.raw for r in records], is_list)

    def fault(self) -> MessageError | None:
        first = self.messages[0] if self.messages else None
        return first.inside(self.places[0]) if isinstance(first, MessageError) else None

    def requests(self) -> list[Request]:
        """Raises MessageError."""
        if fault := self.fault():
            raise fault
        return [message for message in self.messages if isinstance(message, Request)]


def contents_of(body: Body, as_request: bool) -> Contents:
    """Raises HttpError if there are too many messages."""
    try:
        entries, is_list = _entries(body)
    except HttpError:
        raise
    except MessageError as error:
        return Contents([error], [""], [body.content[:MAX_RAW_BYTES]], False)
    messages: list[Message | MessageError] = []
    places, raws, has_pieces = [], [], False
    for place, data in entries:
        places.append(place)
        raws.append(b"" if as_request else _raw(data))
        try:
            messages.append(message := _message(data, as_request, is_list))
        except MessageError as error:
            return Contents([error], [place], raws[-1:], is_list)
        has_pieces |= isinstance(message, Piece)
    if has_pieces:
        return Contents.of(_whole(list(map(Record, messages, places, raws))), is_list)
    return Contents(messages, places, raws, is_list)


def too_large(fault: str) -> HttpError:
    return HttpError(413, "body", f"{fault}; send less at a time")


def _entries(body: Body) -> tuple[Iterator[tuple[str, Any]], bool]:
    """The place of each message, and its data or the bytes of its line."""
    if body.is_lines:
        _check_count(max(map(body.content.count, b"\r\n")))  # before so many lines are made
        lines = enumerate(body.content.splitlines(), 1)
        return ((f"line {number}: ", line) for number, line in lines if line.strip()), True
    data = decode_record(body.content)
    if not isinstance(data, list):
        return iter([("", data)]), False
    _check_count(len(data))
    return ((f"[{index}].", each) for index, each in enumerate(data)), True


def _message(given: Any, as_request: bool, is_in_list: bool) -> Message:
    data = decode_record(given) if isinstance(given, bytes) else given
    message = interpret(data, as_request=as_request)
    if not isinstance(message, Skipped):
        return message
    if isinstance(message, Piece) and message.is_last:
        return message
    if isinstance(message, Piece) and message.nbest and not is_in_list:
        raise MessageError("speech_final", _UNFINISHED, readable_id(data))
    # A recogniser's stream has interim results and notices between its utterances.
    if as_request and not (is_in_list and is_foreign(data) and data.get("kind") != "result"):
        raise MessageError("text", _NO_WORDS)
    return message


def _whole(records: list[Record]) -> list[Record]:
    """Each utterance takes the place of its last piece."""
    whole = {record.place: record._replace(message=Skipped()) for record in records}
    whole |= {r.place: r for r in joined(records) if not isinstance(r.message, Skipped)}
    return list(whole.values())


def _raw(data: Any) -> bytes:
    """What is kept of a message if it is rejected."""
    try:
        return (data if isinstance(data, bytes) else msgspec.json.encode(data))[:MAX_RAW_BYTES]
    except (ValueError, TypeError):  # such as half of a surrogate pair
        return ascii(data).encode()[:MAX_RAW_BYTES]


def _check_count(messages: int) -> None:
    if messages > MAX_MESSAGES:
        raise too_large(f"holds {messages:,} messages, over the limit of {MAX_MESSAGES:,}")
