"""Speech recognisers' JSON as N-best lists.

None of them gives a distribution over its list, so each reader says what its scores are: `p`,
`logp`, or nothing that ranks better than the order does.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from sluice.connectors.formats.recognisers import aws, azure, deepgram, google, vosk, whisper
from sluice.connectors.formats.recognisers.heard import Heard, holds
from sluice.engine.streaming.pieces import Piece

# Every shape that `_reader_for` knows has one of these keys, or an object as its `context`.
KEYS = google.KEYS | {
    *("alternatives", "partial"),
    *("Transcript", "TranscriptEvent"),
    *("NBest", "RecognitionStatus", "recognizedPhrases", "DisplayText", "Text", "Offset"),
    *("channel", "type"),
    *("segments", "avg_logprob", "seek"),
}


def utterance(data: dict[str, Any]) -> dict[str, Any] | Piece | None:
    """`data` with what was heard as `nbest`; as it is if no recogniser wrote it."""
    read = _reader_for(data)
    if read is None:
        return data
    heard = read(data)
    if not isinstance(heard, list):
        return heard
    keys = whisper.without_number(data) if whisper.is_segment(data) else data
    return keys | {"nbest": msgspec.to_builtins(heard)}


def _reader_for(data: dict[str, Any]) -> Callable[[dict[str, Any]], Heard | Piece] | None:
    get = data.get
    if whisper.is_recording(data) or whisper.is_segment(data):
        return whisper.read
    if get("text") is not None:
        return None  # A message of the contract, whose unknown keys are ignored.
    if isinstance(get("partial"), str):
        return _nothing
    if get("type") in deepgram.NOTICES:
        return deepgram.read_notice
    if google.is_result(data):
        return google.read_result
    if "alternatives" in data:
        return vosk.read
    if holds(get("results"), "channels"):
        return deepgram.read_batch
    if holds(get("channel"), "alternatives"):
        return deepgram.read_live
    if holds(get("results"), "transcripts") or holds(get("results"), "segments"):
        return aws.read_batch
    if holds(get("Transcript"), "Results"):
        return aws.read_live
    if holds(get("TranscriptEvent"), "Transcript"):
        return aws.read_event
    if google.is_response(data):
        return google.read
    if isinstance(get("response"), dict) and google.is_response(data["response"]):
        return google.read_operation
    if "NBest" in data or "RecognitionStatus" in data or "DisplayText" in data:
        return azure.read_phrase
    if "recognizedPhrases" in data:
        return azure.read_batch
    return _nothing if azure.is_notice(data) or azure.is_turn_start(data) else None


def _nothing(data: dict[str, Any]) -> None: ...
