"""Vosk's results with alternatives. Without them, a result is already a request."""

from typing import Any

from msgspec import Struct

from sluice.connectors.formats.recognisers.heard import Heard
from sluice.connectors.formats.shapes import shaped
from sluice.engine.schema.messages import Hypothesis


class _Alternative(Struct):
    text: str
    confidence: float | None = None


class _Result(Struct):
    alternatives: list[_Alternative]


def read(data: dict[str, Any]) -> Heard:
    """Its `confidence` is an unnormalised log score, often in the hundreds."""
    alternatives = shaped(data, _Result, "Vosk").alternatives
    return [Hypothesis(one.text.strip(), logp=one.confidence) for one in alternatives]
