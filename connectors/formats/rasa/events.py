"""The events that a Rasa server writes to its log or broker. What users said becomes requests."""

from typing import Any

from sluice.connectors.formats.rasa.payloads import is_surely_payload, read_payload

_SPOKEN_EVENTS = ("user", "bot", "agent")
_EXTERNAL_PREFIX = "EXTERNAL: "


def is_event(data: dict[str, Any]) -> bool:
    """Other logs have an `event` key too, and their utterances must not be skipped."""
    event = data.get("event")
    if event in _SPOKEN_EVENTS:
        return True
    stamped = "timestamp" in data or "sender_id" in data
    return isinstance(event, str) and data.get("text") is None and (stamped or "name" in data)


def utterance(event: dict[str, Any]) -> dict[str, Any] | None:
    """What a user said, or None. `parse_data` is a model's guess, so it gives no labels."""
    text, metadata = event.get("text"), event.get("metadata")
    if event["event"] != "user" or text is None:
        return None
    if isinstance(text, str) and (text.lstrip().startswith(_EXTERNAL_PREFIX) or _is_button(event)):
        return None
    if isinstance(metadata, dict) and metadata.get("is_external"):
        return None
    sender = event.get("sender_id")
    meta = None if sender is None else {"sender_id": sender}
    return {"id": event.get("message_id"), "meta": meta} | event


def _is_button(event: dict[str, Any]) -> bool:
    """Any other text that starts with a slash is one only if Rasa found that very intent."""
    if (payload := read_payload(event["text"])) is None:
        return False
    match event.get("parse_data"):
        case {"intent": {"name": name}} if name == payload["intent"].strip():
            return True
    return is_surely_payload(event["text"])
