"""Tagged tokens as text and spans. The BIO, IOB1, BIOES and BILOU schemes are all read."""

import re
from collections.abc import Sequence
from typing import Any

from sluice.engine.schema.errors import MessageError, shown

_TAG = re.compile(r"O|(?P<position>[BIESLU])-(?P<slot>.+)")


def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


def tagged(tokens: Sequence[str], tags: Sequence[str], text: str | None = None) -> dict[str, Any]:
    """`text` and `slots`. A `text` that is not these tokens gives way to them, joined by spaces."""
    if len(tokens) != len(tags):
        fault = f"there are {len(tags)} tags for {len(tokens)} words; give each word one tag"
        raise MessageError("slots", fault)
    starts = None if text is None else _starts(tokens, text)
    if starts is None:
        return tagged(tokens, tags, " ".join(tokens))
    slots: list[dict[str, Any]] = []
    open_slot = None
    for token, tag, start in zip(tokens, tags, starts, strict=True):
        if (match := _TAG.fullmatch(tag)) is None:
            fault = f"{shown(token)} has the tag {shown(tag)}; write O, B-slot or I-slot"
            raise MessageError("slots", fault)
        position, slot = match["position"], match["slot"]
        # As in conlleval, an I- tag that continues nothing starts a span.
        if slot and (position in "BSU" or slot != open_slot):
            slots.append({"slot": slot, "start": start})
        if slot:
            slots[-1]["end"] = start + len(token)
        open_slot = slot if position in ("B", "I") else None
    return {"text": text, "slots": slots}


def _starts(tokens: Sequence[str], text: str) -> list[int] | None:
    """Where each token is, if the text is the tokens and white space alone."""
    starts, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        starts.append(start)
        end = start + len(token)
    return None if text[end:].strip() else starts
