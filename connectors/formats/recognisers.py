"""Speech recognisers' JSON as N-best lists.

None of them gives a distribution over its list, so each reader says what its scores are: `p`,
`logp`, or nothing that ranks better than the order does.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.fields import read_text
from sluice.engine.schema.limits import MAX_HYPOTHESES
from sluice.engine.schema.messages import Hypothesis

Heard = list[Hypothesis] | None  # None for a record that is not a final result

# Whisper's own rule for words that it made up over silence.
_NO_SPEECH_ABOVE = 0.6
_UNSURE_BELOW = -1.0

_AZURE_SILENCES = ("NoMatch", "InitialSilenceTimeout", "BabbleTimeout")
_DEEPGRAM_NOTICES = ("Metadata", "SpeechStarted", "UtteranceEnd")


def utterance(data: dict[str, Any]) -> dict[str, Any] | None:
    """`data` with what was heard as `nbest`; as it is if no recogniser wrote it."""
    read = _reader_for(data)
    if read is None:
        return data
    heard = read(data)
    return None if heard is None else data | {"nbest": msgspec.to_builtins(heard)}


def _joined(pieces: Iterable[list[Hypothesis]]) -> list[Hypothesis]:
    """Consecutive pieces of audio as one utterance: the best of each, the second best, and so on.

    A piece with no hypothesis of some rank lends its best. Repeated texts keep their first place.
    """
    heard = [piece for piece in pieces if piece]
    joined: dict[str, Hypothesis] = {}
    for rank in range(min(max(map(len, heard), default=0), MAX_HYPOTHESES + 1)):
        parts = [piece[rank if rank < len(piece) else 0] for piece in heard]
        text = " ".join(words for part in parts if (words := part.text.strip()))
        scores = [part.p for part in parts if part.p is not None]
        p = math.prod(scores) if len(scores) == len(parts) else None
        joined.setdefault(read_text(text, f"nbest[{rank}].text"), Hypothesis(text, p))
    return list(joined.values())


class _Alternative(Struct):
    transcript: str = ""
    confidence: float | None = None


class _Piece(Struct):
    alternatives: list[_Alternative] = []
    channel: int | None = field(default=None, name="channelTag")

    def scored(self) -> list[Hypothesis]:
        """A confidence of zero means that it was not set."""
        return [Hypothesis(one.transcript, one.confidence or None) for one in self.alternatives]

    def ranked(self) -> list[Hypothesis]:
        return [Hypothesis(one.transcript) for one in self.alternatives]


class _VoskAlternative(Struct):
    text: str
    confidence: float | None = None


class _Vosk(Struct):
    alternatives: list[_VoskAlternative]


def _vosk(data: dict[str, Any]) -> Heard:
    """Its `confidence` is an unnormalised log score, often in the hundreds."""
    alternatives = shaped(data, _Vosk, "Vosk").alternatives
    return [Hypothesis(one.text.strip(), logp=one.confidence) for one in alternatives]


def _google(data: dict[str, Any]) -> Heard:
    results = shaped(data.get("results") or [], list[dict[str, Any]], "Google")
    final = [result for result in results if _is_final(result)]
    if results and not final:
        return None
    pieces = shaped(final, list[_Piece], "Google")
    return _joined(piece.scored() for piece in pieces if piece.channel == pieces[0].channel)


def _is_final(result: dict[str, Any]) -> bool:
    """Protocol buffers leave out a flag that is false; `stability` marks an interim result then."""
    return bool(result.get("isFinal", result.get("is_final", not result.get("stability"))))


class _AwsResults(Struct):
    transcripts: list[_Alternative] = []
    segments: list[_Piece] = []


def _aws(data: dict[str, Any]) -> Heard:
    """It scores only words, and rivals share most of theirs, so the order alone is used."""
    results = shaped(data["results"], _AwsResults, "AWS Transcribe")
    pieces = results.segments or [_Piece([whole]) for whole in results.transcripts]
    return _joined(piece.ranked() for piece in pieces)


class _AwsLiveAlternative(Struct, rename="pascal"):
    transcript: str = ""


class _AwsLiveResult(Struct, rename="pascal"):
    alternatives: list[_AwsLiveAlternative] = []
    is_partial: bool = False


class _AwsLive(Struct, rename="pascal"):
    results: list[_AwsLiveResult]


def _aws_live(data: dict[str, Any]) -> Heard:
    results = shaped(data["Transcript"], _AwsLive, "AWS Transcribe").results
    final = [result.alternatives for result in results if not result.is_partial]
    if not final:
        return None
    return _joined([Hypothesis(one.transcript) for one in piece] for piece in final)


def _azure_ranked(nbest: Any) -> list[Hypothesis]:
    """Its confidences are all near 1 and not in order, so the order alone is used.

    The ITN form has digits for numbers, as typed examples and other recognisers do.
    """
    forms = ("ITN", "itn", "Display", "display", "Lexical", "lexical")
    entries = shaped(nbest, list[dict[str, Any]], "Azure")
    texts = [next((entry[form] for form in forms if entry.get(form)), "") for entry in entries]
    return [Hypothesis(text) for text in shaped(texts, list[str], "Azure")]


def _azure(data: dict[str, Any]) -> Heard:
    status = data.get("RecognitionStatus", "Success")
    if status == "EndOfDictation":
        return None
    if status in _AZURE_SILENCES:
        return []
    if status not in ("Success", 0):
        fault = f"the recogniser reported {shown(status)}; recognise the audio again"
        raise MessageError("RecognitionStatus", fault)
    return _joined([_azure_ranked(data.get("NBest") or [{"Display": data.get("DisplayText")}])])


class _AzurePhrase(Struct, rename="camel"):
    n_best: Any = []
    channel: int | None = None


def _azure_batch(data: dict[str, Any]) -> Heard:
    phrases = shaped(data["recognizedPhrases"], list[_AzurePhrase], "Azure")
    return _joined(_azure_ranked(p.n_best) for p in phrases if p.channel == phrases[0].channel)


def _deepgram(data: dict[str, Any]) -> Heard:
    channels = shaped(data["results"]["channels"], list[_Piece], "Deepgram")
    heard = (_joined([channel.scored()]) for channel in channels)
    return next((nbest for nbest in heard if nbest and nbest[0].text), [])


def _deepgram_live(data: dict[str, Any]) -> Heard:
    if not _is_final(data):
        return None
    return _joined([shaped(data["channel"], _Piece, "Deepgram").scored()])


class _WhisperSegment(Struct):
    text: str
    avg_logprob: float | None = None
    no_speech_prob: float | None = None

    def is_speech(self) -> bool:
        unsure = self.avg_logprob is not None and self.avg_logprob < _UNSURE_BELOW
        return not (unsure and (self.no_speech_prob or 0) > _NO_SPEECH_ABOVE)


def _whisper(data: dict[str, Any]) -> Heard:
    """It keeps one hypothesis, and its score is a mean over tokens, not the sentence's."""
    segments = shaped(data.get("segments") or [data], list[_WhisperSegment], "Whisper")
    return _joined([Hypothesis(segment.text)] for segment in segments if segment.is_speech())


def _first(entries: object) -> dict[str, Any]:
    first = entries[0] if isinstance(entries, list) and entries else None
    return first if isinstance(first, dict) else {}


def _holds(value: object, key: str) -> bool:
    return isinstance(value, dict) and key in value


# Every shape that `_reader_for` knows has one of these keys.
KEYS = frozenset(
    [
        "alternatives",
        "partial",
        "results",
        "response",
        "totalBilledTime",
        "Transcript",
        "NBest",
        "RecognitionStatus",
        "recognizedPhrases",
        "channel",
        "type",
        "segments",
        "avg_logprob",
    ]
)


def _reader_for(data: dict[str, Any]) -> Callable[[dict[str, Any]], Heard] | None:
    get = data.get
    if _first(get("segments")).keys() >= {"text", "start"} or "avg_logprob" in data:
        return _whisper
    if get("text") is not None:
        return None  # A message of the contract, whose unknown keys are ignored.
    if isinstance(get("partial"), str) or get("type") in _DEEPGRAM_NOTICES:
        return lambda _: None
    if "transcript" in _first(get("alternatives")):
        return lambda result: _google({"results": [result]})
    if "alternatives" in data:
        return _vosk
    if _holds(get("results"), "channels"):
        return _deepgram
    if _holds(get("channel"), "alternatives"):
        return _deepgram_live
    if _holds(get("results"), "transcripts") or _holds(get("results"), "segments"):
        return _aws
    if _holds(get("Transcript"), "Results"):
        return _aws_live
    if (
        "alternatives" in _first(get("results"))
        or get("results") == []
        or "totalBilledTime" in data
    ):
        return _google
    if _holds(get("response"), "results"):
        return lambda operation: _google(operation["response"])
    if "NBest" in data or "RecognitionStatus" in data:
        return _azure
    return _azure_batch if "recognizedPhrases" in data else None
