"""One line, queue record or request body, in the contract's shape or in another system's."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import structs, to_builtins

from sluice.connectors.formats import recognisers
from sluice.connectors.formats.rasa import events
from sluice.connectors.lines import Line
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, Message, Request, Skipped, to_wire
from sluice.engine.schema.validation import decode_record, read_message, read_request, readable_id
from sluice.engine.streaming.pieces import Piece
from sluice.engine.streaming.protocols import Record

_FOREIGN_KEYS = recognisers.KEYS | {"event"}
_EDIT_KEYS = ("amend", "retract", "values", "remove_values")


def decode(record: bytes, *, as_request: bool = False) -> Message:
    """The message in one JSON or msgpack record. Raises MessageError."""
    return interpret(decode_record(record), as_request=as_request)


def record_of(
    data: bytes | MessageError, place: str, source: str, key: bytes | None, as_request: bool = False
) -> Record:
    """Like `decode`, but an error becomes the record's message."""
    if isinstance(data, MessageError):
        return Record(data, place, b"", key, source)
    try:
        return Record(decode(data, as_request=as_request), place, data, key, source)
    except MessageError as error:
        return Record(error.with_traceback(None), place, data, key, source)


def records_of(
    lines: Iterable[Line], name: str, source: str, as_request: bool = False
) -> Iterator[Record]:
    return (record_of(data, f"{name}:{n}", source, None, as_request) for n, data in lines)


def interpret(data: Any, *, as_request: bool = False) -> Message:
    """The message in plain data. Raises MessageError.

    With `as_request`, an utterance's labels are ignored, and any other message is `Skipped`.
    A recogniser's live result may be a `Piece`, which whoever has the whole sequence must join.
    """
    if isinstance(data, dict):
        if is_foreign(data):
            translated = _translated(data)
            if isinstance(translated, Piece):
                return _with_keys(translated, data, as_request)
            if translated is None:
                return Skipped()
            data = translated
        wordless = as_request and data.get("text") is None and data.get("nbest") is None
        if wordless and (_is_edit(data) or "settings" in data or data.get("kind") == "result"):
            return Skipped()
    return read_request(data) if as_request else read_message(data)


def is_foreign(data: dict[str, Any]) -> bool:
    """Whether another system may have written it."""
    is_marked = not _FOREIGN_KEYS.isdisjoint(data) or type(data.get("context")) is dict
    return is_marked and data.get("nbest") is None and not _is_edit(data)


def _with_keys(piece: Piece, data: dict[str, Any], as_request: bool) -> Message:
    """The contract's keys are checked on each piece, so that a fault is named where it is."""
    whole = data | {"nbest": to_builtins(piece.nbest or ())}
    message = read_request(whole) if as_request else read_message(whole)
    if not isinstance(message, Request | Example):
        return message
    keys = {key: value for key, value in to_wire(message).items() if key != "nbest"}
    return structs.replace(piece, nbest=piece.nbest and message.nbest, keys=keys)


def _is_edit(data: dict[str, Any]) -> bool:
    return any(data.get(key) not in (None, False) for key in _EDIT_KEYS)


def _translated(data: dict[str, Any]) -> dict[str, Any] | Piece | None:
    """The same message in the contract's keys, or None if it holds no utterance."""
    if events.is_event(data):
        return events.utterance(data)
    try:
        return recognisers.utterance(data)
    except MessageError as error:
        raise error.of_message(readable_id(data), is_request=True) from None
