"""Deepgram's results. A live utterance comes in pieces, which `Utterances` joins."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from sluice.connectors.formats.recognisers.heard import Alternatives, Heard, first, first_speaker
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.limits import MAX_NAME_CHARACTERS
from sluice.engine.streaming.pieces import Piece, consecutive, has_speech

NOTICES = ("Metadata", "SpeechStarted", "UtteranceEnd")
_SLACK_SECONDS = 0.25  # between a word's end and the time that `UtteranceEnd` gives for it

_Call = Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS)]
_Index = Annotated[int, Meta(ge=0, le=2**31)]
_Seconds = Annotated[float, Meta(ge=-1, le=2**31)]


def read_batch(data: dict[str, Any]) -> Heard:
    channels = shaped(data["results"]["channels"], list[Alternatives], "Deepgram")
    return first_speaker(enumerate(channel.scored() for channel in channels))


class _Metadata(Struct):
    request_id: _Call | None = None


class _Live(Struct):
    channel: Alternatives
    channel_index: list[_Index] | None = None
    is_final: bool | None = None
    speech_final: bool | None = None
    from_finalize: bool | None = None
    start: _Seconds | None = None
    duration: _Seconds | None = None
    metadata: _Metadata | None = None


class _Word(Struct):
    end: _Seconds | None = None


def read_live(data: dict[str, Any]) -> Piece | None:
    live = shaped(data, _Live, "Deepgram")
    if live.is_final is False:
        return None
    nbest = tuple(consecutive([live.channel.scored()]))
    call, channel = (live.metadata or _Metadata()).request_id, (live.channel_index or [0])[0]
    if live.from_finalize and not (live.speech_final or has_speech(nbest)):
        return Piece(call, channel)
    has_no_flags = live.is_final is None and live.speech_final is None
    is_last = bool(live.speech_final or live.from_finalize or has_no_flags)
    return Piece(call, channel, nbest, is_last, live.start, _last_word(live, data))


def _last_word(live: _Live, data: dict[str, Any]) -> tuple[float, float] | None:
    words = first(data["channel"]["alternatives"]).get("words")
    if isinstance(words, list) and words and (end := shaped(words[-1], _Word, "Deepgram").end):
        return end - _SLACK_SECONDS, end + _SLACK_SECONDS
    if live.start is None or live.duration is None:
        return None
    return live.start, live.start + live.duration + _SLACK_SECONDS


class _Notice(Struct):
    request_id: _Call | None = None
    metadata: _Metadata | None = None
    channel: list[_Index] | _Index | None = None
    last_word_end: _Seconds | None = None


def read_notice(data: dict[str, Any]) -> Piece | None:
    """`UtteranceEnd` ends one channel's utterance, and `Metadata` closes the whole call."""
    if data["type"] == "SpeechStarted":
        return None
    notice = shaped(data, _Notice, "Deepgram")
    call = notice.request_id or (notice.metadata or _Metadata()).request_id
    if data["type"] == "Metadata":
        return None if call is None else Piece(call)
    if (end := notice.last_word_end) == -1:  # That utterance has had its `speech_final`.
        return None
    channel = next(iter(notice.channel), 0) if isinstance(notice.channel, list) else notice.channel
    return Piece(call, channel or 0, last_word=None if end is None else (end, end))
