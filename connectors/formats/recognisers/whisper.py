"""Whisper keeps one hypothesis, and its score is a mean over tokens, not the sentence's."""

from typing import Any

from msgspec import Struct

from sluice.connectors.formats.recognisers.heard import Heard, first
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.messages import Hypothesis
from sluice.engine.streaming.pieces import consecutive

# Whisper's own rule for words that it made up over silence.
_NO_SPEECH_ABOVE = 0.6
_UNSURE_BELOW = -1.0


class _Segment(Struct):
    text: str
    avg_logprob: float | None = None
    no_speech_prob: float | None = None

    def is_speech(self) -> bool:
        unsure = self.avg_logprob is not None and self.avg_logprob < _UNSURE_BELOW
        return not (unsure and (self.no_speech_prob or 0) > _NO_SPEECH_ABOVE)


def is_recording(data: dict[str, Any]) -> bool:
    return first(data.get("segments")).keys() >= {"text", "start"}


def is_segment(data: dict[str, Any]) -> bool:
    is_like_one = "avg_logprob" in data or data.keys() >= {"seek", "start", "end", "text"}
    return is_like_one and not is_recording(data)


def without_number(segment: dict[str, Any]) -> dict[str, Any]:
    """Segments are numbered anew in each recording, so that number is no message's id."""
    if type(number := segment.get("id")) not in (int, float):
        return segment
    return {"meta": {"segment": number}} | segment | {"id": None}


def read(data: dict[str, Any]) -> Heard:
    segments = shaped(data.get("segments") or [data], list[_Segment], "Whisper")
    return consecutive([Hypothesis(segment.text)] for segment in segments if segment.is_speech())
