"""Validation at the edge: outside data in, typed messages or a `MessageError` out."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from sluice.engine.schema import fields, limits
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import (
    LABELS,
    Amendment,
    Example,
    FileMemory,
    Message,
    Request,
    Retraction,
    Settings,
    SettingsChange,
    Skipped,
    Slot,
    ValueChange,
)

# The keys of an example besides `id`, which are also those that an amendment can merge.
_EXAMPLE_KEYS: dict[str, Callable[[object], Any]] = {
    "text": fields.read_text,
    "nbest": fields.read_nbest,
    "context": lambda value: fields.read_items(value, "context"),
    "intent": lambda value: fields.read_name(value, "intent"),
    "out_of_scope": lambda value: fields.read_flag(value, "out_of_scope"),
    "slots": fields.read_slots,
    "acts": lambda value: fields.read_items(value, "acts"),
    "pin": lambda value: fields.read_flag(value, "pin"),
}

_SETTINGS: dict[str, Callable[[object, str], Any]] = {
    "language": fields.read_language,
    "min_confidence": fields.read_probability,
}

# The first byte of a msgpack map or array. No JSON text starts with one of these.
_MSGPACK_OPENERS = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])


def read_message(data: Mapping[str, Any]) -> Message:
    """Any message of the contract."""
    if not isinstance(data, dict | Mapping):
        raise _not_an_object(data)
    try:
        read = _reader_for(data)
        if read is not None:
            return read(data)
    except MessageError as error:
        raise error.of_message(readable_id(data), is_request=False) from None
    return read_request(data)


def read_request(data: str | Mapping[str, Any] | Request | Example) -> Request:
    """A text or an utterance as a request; its labels are ignored."""
    try:
        if isinstance(data, str):
            return Request(fields.read_text(data))
        if isinstance(data, dict):
            return _request(data)
        if isinstance(data, Request):
            return data
        if isinstance(data, Example):
            return data.as_request()
        if isinstance(data, Mapping):
            return _request(data)
        raise _not_an_object(data)
    except MessageError as error:
        raise error.of_message(readable_id(data), is_request=True) from None


def merge(utterance: Request | Example, amendment: Amendment) -> Example:
    """The example that results from an amendment. Raises MessageError if they do not fit."""
    try:
        given = _example_keys(amendment.keys)
        keys: dict[str, Any] = {key: getattr(utterance, key, None) for key in _EXAMPLE_KEYS}
        keys["pin"] = bool(keys["pin"])
        # An intent and "no intent fits" answer one question, so the newer answer stands.
        if "intent" in given or given.get("out_of_scope"):
            keys["intent"] = keys["out_of_scope"] = None
        if "text" in given and keys["slots"]:
            keys["slots"] = tuple(_moved(s, keys["text"], given["text"]) for s in keys["slots"])
        return _checked(Example(id=amendment.id, **keys | given))
    except MessageError as error:
        raise error.of_message(amendment.id, is_request=False) from None


def decode_record(record: bytes) -> Any:
    """One JSON or msgpack record as plain data, for `read_message` or `read_request`."""
    if len(record) > limits.MAX_MESSAGE_BYTES:
        raise MessageError(
            "message",
            f"is larger than the limit of {limits.MAX_MESSAGE_BYTES:,} bytes; "
            "split it into several messages",
        )
    try:
        if record and record[0] in _MSGPACK_OPENERS:
            data = _decode_msgpack(record)
        else:
            data = decode_json(record)
            if record.count(b"{") + record.count(b"[") <= limits.MAX_NESTING:
                return data
    except RecursionError:
        raise fields.too_deep("message") from None
    try:
        fields.check_nesting(data, "message")
    except MessageError as error:
        is_request = isinstance(data, dict) and _reader_for(data) is None
        raise error.of_message(readable_id(data), is_request=is_request) from None
    return data


def decode_json(document: bytes) -> Any:
    """JSON as plain data, with no limit on its size."""
    try:
        return msgspec.json.decode(document)
    except ValueError:
        pass
    # The standard library is slower, but reads NaN and lone surrogates, so that the error can
    # name their field and the message's id. It also says where a syntax error is.
    try:
        return json.loads(document.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        fault = f"is not UTF-8 (byte {error.start}); save or send it as UTF-8"
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if b"\n" in document.strip() else ""
        place = f"{line}column {error.colno}" if line else f"column {error.pos + 1}"
        fault = f"is not valid JSON ({error.msg}: {place}); write one whole JSON object"
    except ValueError:
        fault = "holds a number of thousands of digits; send it as a string"
    raise MessageError("message", fault)


def _decode_msgpack(record: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(record)
    except (ValueError, TypeError) as error:
        fault = f"is neither JSON nor valid msgpack ({error}); send one object in a record"
        raise MessageError("message", fault) from None


def _reader_for(data: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], Message] | None:
    """The reader for this sort of message, or None for a request."""
    get = data.get
    kind = get("kind")
    if kind == "result":
        return lambda data: Skipped()
    if get("amend") not in (None, False):
        return _amendment
    if kind == "request":
        return None
    if kind == "example":
        return _example
    if get("retract") is not None:
        return _retraction
    if get("values") is not None or get("remove_values") is not None:
        return _value_change
    # An utterance may have a key of this name for its sender's own use.
    if get("settings") is not None and get("text") is None and get("nbest") is None:
        return _settings_change
    for label in LABELS:
        if get(label) is not None:
            return _example
    return _example if get("pin") is True else None


def _request(data: Mapping[str, Any]) -> Request:
    get = data.get
    text, nbest, context = get("text"), get("nbest"), get("context")
    id, meta = get("id"), get("meta")
    if text is None and nbest is None:
        raise _no_words()
    _check_kind(get("kind"))
    return Request(
        None if text is None else fields.read_text(text),
        None if nbest is None else fields.read_nbest(nbest),
        None if context is None else fields.read_items(context, "context"),
        None if id is None else fields.read_id(id),
        None if meta is None else fields.read_meta(meta),
    )


def _example(data: Mapping[str, Any]) -> Example:
    _check_kind(data.get("kind"))
    return _checked(Example(id=_example_id(data, "id"), **_example_keys(data)))


def _amendment(data: Mapping[str, Any]) -> Amendment:
    fields.read_flag(data["amend"], "amend")
    _check_alone(data, "amend", ("retract", "values", "remove_values"))
    id, keys = _example_id(data, "id"), _example_keys(data)
    if id is None:
        raise fields.expected("id", "the id of the example or request to amend", None)
    if not keys:
        raise MessageError("amend", f"has nothing to merge; give any of {', '.join(_EXAMPLE_KEYS)}")
    return Amendment(id, msgspec.to_builtins(keys))


def _retraction(data: Mapping[str, Any]) -> Retraction:
    if isinstance(data["retract"], bool) or (id := _example_id(data, "retract")) is None:
        raise fields.expected(
            "retract", 'an example\'s id, as in {"retract": "u1"}', data["retract"]
        )
    _check_alone(data, "retract", ("text", "nbest", *LABELS, "values", "remove_values"))
    _check_no_settings(data, "retract")
    return Retraction(id)


def _value_change(data: Mapping[str, Any]) -> ValueChange | FileMemory:
    if data.get("values") == {} and data.keys() == {"values", "learnt_from"}:
        return _file_memory(data["learnt_from"])
    field = "remove_values" if data.get("values") is None else "values"
    _check_alone(data, field, ("text", "nbest", *LABELS))
    _check_no_settings(data, field)
    return ValueChange(
        fields.read_categories(data.get("values"), "values", fields.read_values),
        fields.read_categories(data.get("remove_values"), "remove_values", fields.read_removed),
    )


def _file_memory(given: object) -> FileMemory:
    try:
        memory = msgspec.convert(given, FileMemory)
        msgspec.json.encode(memory)  # which refuses half of a character
        if all(
            0 < number < 2**32 and bytes.fromhex(digest) for _, number, digest, _ in memory.rows
        ):
            return memory
    except ValueError:
        pass
    raise fields.expected("learnt_from", "it as `sluice examples` printed it", given)


def _settings_change(data: Mapping[str, Any]) -> SettingsChange:
    _check_alone(data, "settings", LABELS)
    if not isinstance(given := data["settings"], Mapping):
        raise fields.expected("settings", 'an object such as {"language": "en"}', given)
    for key in given:
        if key not in _SETTINGS:
            raise fields.expected("settings", f"only {' and '.join(_SETTINGS)}", key)
    read = {
        key: _SETTINGS[key](value, f"settings.{key}")
        for key, value in given.items()
        if value is not None
    }
    return SettingsChange(Settings(**read))


def _example_id(data: Mapping[str, Any], field: str) -> str | None:
    """An empty id is none: examples that shared it would replace one another."""
    id = data.get(field)
    return None if id is None else fields.spelled(fields.read_id(id, field)) or None


def _example_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    keys = {
        key: read(value)
        for key, read in _EXAMPLE_KEYS.items()
        if (value := data.get(key)) is not None
    }
    if keys.get("out_of_scope") and "intent" in keys:
        raise MessageError("out_of_scope", 'true contradicts "intent"; give one of the two')
    return keys


def _checked(example: Example) -> Example:
    if example.text is None and example.nbest is None:
        raise _no_words()
    if example.slots:
        fields.check_spans(example.slots, example.text)
    if example.pin and all(getattr(example, label) is None for label in LABELS):
        raise MessageError("pin", f"has no label to pin; give any of {', '.join(LABELS)}")
    return example


def _moved(slot: Slot, old_text: str | None, new_text: str) -> Slot:
    """A held slot under a new transcript: it follows its words, or else keeps only its value."""
    if old_text is None or slot.start is None or slot.end is None:
        return slot
    words = old_text[slot.start : slot.end]
    if new_text[: slot.end] == old_text[: slot.end]:
        return slot
    if new_text.count(words) == 1:
        start = new_text.index(words)
        return msgspec.structs.replace(slot, start=start, end=start + len(words))
    return Slot(slot.slot, value=slot.value or words.strip(), json=slot.json)


def _check_kind(kind: object) -> None:
    if kind is not None and kind not in ("request", "example", "result"):
        raise fields.expected("kind", '"request", "example" or "result"', kind)


def _check_alone(data: Mapping[str, Any], field: str, others: tuple[str, ...]) -> None:
    for other in others:
        if data.get(other) is not None:
            raise MessageError(field, f'cannot share a message with "{other}"; send two messages')


def _check_no_settings(data: Mapping[str, Any], field: str) -> None:
    """Sluice's own would be lost in silence. Any others are the sender's, and are ignored."""
    if isinstance(given := data.get("settings"), Mapping) and _SETTINGS.keys() & given.keys():
        _check_alone(data, field, ("settings",))


def readable_id(data: object) -> str | float | None:
    try:
        return fields.read_id(data.get("id")) if isinstance(data, Mapping) else None
    except MessageError:
        return None


def _no_words() -> MessageError:
    return fields.expected("text", 'the words as "text", or a recogniser\'s list as "nbest"', None)


def _not_an_object(data: object) -> MessageError:
    return fields.expected("message", 'an object such as {"text": "play jazz"}', data)
