"""One line, queue record or request body, in the contract's shape or in another system's."""

from typing import Any

from sluice.connectors.formats import rasa_events, recognisers
from sluice.engine.decoding import decode_record, read_message, read_request, readable_id
from sluice.engine.errors import MessageError
from sluice.engine.messages import Message, Skipped

_FOREIGN_KEYS = recognisers.KEYS | {"event"}
_EDIT_KEYS = ("amend", "retract", "values", "remove_values")


def decode(record: bytes, *, as_request: bool = False) -> Message:
    """The message in one JSON or msgpack record. Raises MessageError."""
    return interpret(decode_record(record), as_request=as_request)


def interpret(data: Any, *, as_request: bool = False) -> Message:
    """The message in plain data. Raises MessageError.

    With `as_request`, an utterance's labels are ignored, and any other message is `Skipped`.
    """
    if isinstance(data, dict):
        if not _FOREIGN_KEYS.isdisjoint(data) and data.get("nbest") is None and not _is_edit(data):
            data = _translated(data)
            if data is None:
                return Skipped()
        wordless = as_request and data.get("text") is None and data.get("nbest") is None
        if wordless and (_is_edit(data) or data.get("kind") == "result"):
            return Skipped()
    return read_request(data) if as_request else read_message(data)


def _is_edit(data: dict[str, Any]) -> bool:
    return any(data.get(key) not in (None, False) for key in _EDIT_KEYS)


def _translated(data: dict[str, Any]) -> dict[str, Any] | None:
    """The same message in the contract's keys, or None if it holds no utterance."""
    if rasa_events.is_event(data):
        return rasa_events.utterance(data)
    try:
        return recognisers.utterance(data)
    except MessageError as error:
        raise error.of_message(readable_id(data), is_request=True) from None
