"""Azure's confidences are all near 1 and not in order, so the order alone is used."""

from typing import Any

from msgspec import Struct

from sluice.connectors.formats.recognisers.heard import Heard, first_speaker, holds
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.messages import Hypothesis
from sluice.engine.streaming.pieces import consecutive

_SILENCES = ("NoMatch", "InitialSilenceTimeout", "BabbleTimeout")


def is_notice(data: dict[str, Any]) -> bool:
    """An interim hypothesis, or the start or end of speech.

    `Text` with no times is more likely a misspelt `text`, which must be refused and not skipped.
    """
    is_interim = "Text" in data and ("Offset" in data or "Duration" in data)
    return is_interim or ("Offset" in data and data.keys() <= {"Offset", "id", "meta", "context"})


def is_turn_start(data: dict[str, Any]) -> bool:
    return holds(data.get("context"), "serviceTag") and len(data) == 1


def read_phrase(data: dict[str, Any]) -> Heard:
    status = data.get("RecognitionStatus", "Success")
    if status == "EndOfDictation":
        return None
    if status in _SILENCES:
        return []
    if status not in ("Success", 0):
        fault = f"the recogniser reported {shown(status)}; recognise the audio again"
        raise MessageError("RecognitionStatus", fault)
    return consecutive([_ranked(data.get("NBest") or [{"Display": data.get("DisplayText")}])])


class _Phrase(Struct, rename="camel"):
    n_best: Any = None
    channel: int | None = None


def read_batch(data: dict[str, Any]) -> Heard:
    phrases = shaped(data["recognizedPhrases"], list[_Phrase], "Azure")
    return first_speaker((phrase.channel, _ranked(phrase.n_best or [])) for phrase in phrases)


def _ranked(nbest: Any) -> list[Hypothesis]:
    """The ITN form has digits for numbers, as typed examples and other recognisers do."""
    forms = ("ITN", "itn", "Display", "display", "Lexical", "lexical")
    entries = shaped(nbest, list[dict[str, Any]], "Azure")
    texts = [next((entry[form] for form in forms if entry.get(form)), "") for entry in entries]
    return [Hypothesis(text) for text in shaped(texts, list[str], "Azure")]
