"""Google's responses, in JSON's camelCase or in the protocol's own snake_case."""

from typing import Any

from sluice.connectors.formats.recognisers.heard import (
    Alternatives,
    Heard,
    first,
    first_speaker,
)
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.errors import MessageError, shown

_CAMEL = {
    "channel_tag": "channelTag",
    "is_final": "isFinal",
    "result_end_offset": "resultEndOffset",
    "result_end_time": "resultEndTime",
    "speech_event_type": "speechEventType",
    "total_billed_duration": "totalBilledDuration",
    "total_billed_time": "totalBilledTime",
}
_END_KEYS = {"resultEndTime", "resultEndOffset"}
KEYS = frozenset([*_CAMEL, *_CAMEL.values(), "results", "response", "metadata"])


class _Result(Alternatives, rename="camel"):
    channel_tag: int | None = None


def is_response(data: dict[str, Any]) -> bool:
    results = data.get("results")
    return (
        results == []
        or "alternatives" in first(results)
        or not _camel(first(results)).keys().isdisjoint({"isFinal", "channelTag", *_END_KEYS})
        or "speechEventType" in _camel(data)
        or _is_billed(_camel(data))
    )


def is_result(data: dict[str, Any]) -> bool:
    """One entry of a response's `results`, sent by itself."""
    has_end = not _END_KEYS.isdisjoint(_camel(data))
    return has_end or "transcript" in first(data.get("alternatives"))


def read_result(data: dict[str, Any]) -> Heard:
    return read({"results": [data]})


def read_operation(data: dict[str, Any]) -> Heard:
    return read(data["response"] | {"totalBilledTime": ""})


def read(data: dict[str, Any]) -> Heard:
    response = _camel(data)
    if isinstance(error := response.get("error"), dict) and error.get("code"):
        fault = f"the recogniser reported {shown(error.get('message') or error['code'])}"
        raise MessageError("error", f"{fault}; recognise the audio again")
    results = list(map(_camel, shaped(data.get("results") or [], list[dict[str, Any]], "Google")))
    # Protocol buffers leave out a flag that is false, so only a stream's lack of it says anything.
    is_live = _is_live(response, results)
    final = [result for result in results if result.get("isFinal", not is_live)]
    if is_live and not final:
        return None
    pieces = shaped(final, list[_Result], "Google")
    return first_speaker((piece.channel_tag, piece.scored()) for piece in pieces)


def _is_live(response: dict[str, Any], results: list[dict[str, Any]]) -> bool:
    if "speechEventType" in response or any("isFinal" in r or "stability" in r for r in results):
        return True
    if len(results) != 1 or _is_billed(response) or _END_KEYS.isdisjoint(results[0]):
        return False
    # Only a final result has a confidence, its words' details, or a second hypothesis.
    alternatives = results[0].get("alternatives")
    has_rivals = isinstance(alternatives, list) and len(alternatives) > 1
    return not has_rivals and first(alternatives).keys().isdisjoint({"confidence", "words"})


def _is_billed(response: dict[str, Any]) -> bool:
    metadata = response.get("metadata")
    return "totalBilledTime" in response or (
        isinstance(metadata, dict) and "totalBilledDuration" in _camel(metadata)
    )


def _camel(data: dict[str, Any]) -> dict[str, Any]:
    return {_CAMEL.get(key, key): value for key, value in data.items()}
