"""AWS Transcribe scores only words, and rivals share most of theirs, so the order alone is used."""

from typing import Any

from msgspec import Struct

from sluice.connectors.formats.recognisers.heard import (
    Alternative,
    Alternatives,
    Heard,
    first_speaker,
)
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.messages import Hypothesis
from sluice.engine.streaming.pieces import consecutive


class _Word(Struct):
    content: str = ""


class _Item(Struct):
    alternatives: list[_Word] = []
    type: str = "pronunciation"


class _Channel(Struct):
    channel_label: str | None = None
    items: list[_Item] = []

    def text(self) -> str:
        return "".join(
            ("" if item.type == "punctuation" else " ") + word.content
            for item in self.items
            for word in item.alternatives[:1]
        )


class _Channels(Struct):
    channels: list[_Channel] = []


class _Segment(Alternatives):
    channel_label: str | None = None


class _Results(Struct):
    transcripts: list[Alternative] = []
    segments: list[_Segment] = []
    channel_labels: _Channels | None = None


def read_batch(data: dict[str, Any]) -> Heard:
    results = shaped(data["results"], _Results, "AWS Transcribe")
    segments, channels = results.segments, (results.channel_labels or _Channels()).channels
    spoken = [(c.channel_label, [Hypothesis(text)]) for c in channels if (text := c.text()).strip()]
    # The transcript mixes the speakers, and so may segments that do not name their channel.
    if len(spoken) > 1 and not (segments and all(each.channel_label for each in segments)):
        return first_speaker(spoken)
    if segments:
        return first_speaker((segment.channel_label, segment.ranked()) for segment in segments)
    return consecutive([Hypothesis(whole.transcript)] for whole in results.transcripts)


class _LiveAlternative(Struct, rename="pascal"):
    transcript: str = ""


class _LiveResult(Struct, rename="pascal"):
    alternatives: list[_LiveAlternative] = []
    is_partial: bool = False
    channel_id: str | None = None


class _Live(Struct, rename="pascal"):
    results: list[_LiveResult]


def read_live(data: dict[str, Any]) -> Heard:
    results = shaped(data["Transcript"], _Live, "AWS Transcribe").results
    final = [
        (result.channel_id, [Hypothesis(one.transcript) for one in result.alternatives])
        for result in results
        if not result.is_partial
    ]
    return first_speaker(final) if final else None


def read_event(data: dict[str, Any]) -> Heard:
    return read_live(data["TranscriptEvent"])
