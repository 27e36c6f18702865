"""The events that a Rasa server writes to its log or broker. What users said becomes requests."""

from typing import Any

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
    if isinstance(text, str) and text.lstrip().startswith(("/", _EXTERNAL_PREFIX)):
        return None
    if isinstance(metadata, dict) and metadata.get("is_external"):
        return None
    sender = event.get("sender_id")
    meta = None if sender is None else {"sender_id": sender}
    return {"id": event.get("message_id"), "meta": meta} | event
