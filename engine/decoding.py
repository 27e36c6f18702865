"""Validation at the edge: outside data in, typed messages or a `MessageError` out."""

from collections.abc import Mapping
from typing import Any

import msgspec

from sluice.engine.errors import MessageError
from sluice.engine.messages import Example, Message, Request, ValueChange


def read_message(data: Mapping[str, Any]) -> Message:
    """Any message of the contract."""
    try:
        if "values" in data or "remove_values" in data:
            return msgspec.convert(data, ValueChange)
        labelled = any(key in data for key in ("intent", "out_of_scope", "slots", "acts"))
        return msgspec.convert(data, Example) if labelled else read_request(data)
    except msgspec.ValidationError as error:
        raise MessageError("message", str(error)) from None


def read_request(data: str | Mapping[str, Any] | Request | Example) -> Request:
    """A text or an utterance as a request; its labels are ignored."""
    if isinstance(data, str):
        return Request(data)
    if isinstance(data, Request):
        return data
    if isinstance(data, Example):
        return data.as_request()
    return msgspec.convert(data, Request)


def decode_record(record: bytes) -> Any:
    """One JSON or msgpack record as plain data, for `read_message` or `read_request`."""
    return msgspec.json.decode(record)
