"""Rasa's NLU protocol: POST /model/parse. See docs/rasa.md."""

import asyncio
import json
import re
from typing import Any

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from sluice.connectors.formats.rasa.payloads import is_surely_payload, read_payload
from sluice.connectors.http.auth import Right, Tokens, token_in
from sluice.connectors.http.bodies import read_body
from sluice.connectors.http.parse_routes import ParseRoutes
from sluice.connectors.http.replies import reply
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import expected, read_meta, read_text
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import IntentScore, Result, SlotValue
from sluice.engine.schema.validation import decode_record

# The body is read before its token is known, so it may hold little more than the longest text.
MAX_RASA_BYTES = 128 * 1024
FALLBACK = "nlu_fallback"
# A Rasa form fills a slot from any entity, whatever its confidence. Below this a value is wrong
# three times in four, and it is better that the form asks for it.
LEAST_ENTITY_P = 0.25

_EXTRACTOR = "Sluice"

Reply = dict[str, Any]


class RasaProtocol:
    def __init__(self, parsing: ParseRoutes, tokens: Tokens) -> None:
        self._parsing = parsing
        self._tokens = tokens

    async def parse(self, http: HttpRequest) -> Response:
        """Parse a text as a Rasa NLU server does. The token may be in the body or the query."""
        data = decode_record((await read_body(http, MAX_RASA_BYTES)).content)
        if not isinstance(data, dict):
            raise expected("body", 'an object such as {"text": "play jazz"}', data)
        header = token_in(dict(http.scope["headers"]).get(b"authorization"))
        self._tokens.check(Right.PARSE, data.get("token"), http.query_params.get("token"), header)
        if http.query_params.get("emulation_mode"):
            raise MessageError("emulation_mode", "is not supported; leave it out")
        text = read_text(data.get("text"))
        if (payload := read_payload(text)) and (
            is_surely_payload(text) or await self._knows(payload["intent"].strip())
        ):
            return reply(_from_payload(text, payload))
        # `message_id` names the whole conversation, so it cannot be the request's id.
        return reply(_from_result(await self._parsing.answer(Request(text))))

    async def _knows(self, intent: str) -> bool:
        intents = (await asyncio.to_thread(self._parsing.processor.labels))["intents"]
        return any(intent in (name, name.partition("/")[0]) for name in intents)


def _from_result(result: Result) -> Reply:
    scores = result.intents if result.intent else [IntentScore(FALLBACK, 1.0), *result.intents]
    entities = [_entity(slot) for slot in result.slots if slot.p >= LEAST_ENTITY_P]
    return _reply(result.text, scores, entities)


def _from_payload(text: str, payload: re.Match[str]) -> Reply:
    """A button's `/intent@0.8{"entity": "value"}`. As in Rasa, a broken part is left out."""
    try:
        p = min(float(payload["p"] or 1), 1.0)
    except ValueError:
        p = 1.0
    try:
        given = read_meta(decode_record((payload["entities"] or "{}").encode()))
    except MessageError:
        given = {}
    indent = len(text) - len(text.lstrip())
    start, end = (indent + offset for offset in payload.span("entities"))
    entities = [
        {"entity": name, "value": value, "start": start, "end": end}
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return _reply(text, [IntentScore(payload["intent"].strip(), p)], entities)


def _reply(text: str, scores: list[IntentScore], entities: list[Reply]) -> Reply:
    """To Rasa, `faq/hours` is the intent `faq`, with a response chosen for it."""
    totals: dict[str, float] = {}
    for score in scores:
        name = score.name.partition("/")[0]
        totals[name] = min(totals.get(name, 0.0) + score.p, 1.0)
    ranking = [{"name": name, "confidence": p} for name, p in totals.items()]
    answer = {"text": text, "intent": ranking[0], "entities": entities, "intent_ranking": ranking}
    if "/" in scores[0].name:
        answer["response_selector"] = _response_selector(scores)
    return answer


def _response_selector(scores: list[IntentScore]) -> Reply:
    family = scores[0].name.partition("/")[0]
    ranking = [
        {"intent_response_key": score.name, "confidence": score.p}
        for score in scores
        if score.name.startswith(f"{family}/")
    ]
    response = {**ranking[0], "utter_action": f"utter_{scores[0].name}"}
    return {"all_retrieval_intents": [family], family: {"response": response, "ranking": ranking}}


def _entity(slot: SlotValue) -> Reply:
    """Rasa's spec names the score `confidence`, and its own extractors `confidence_entity`."""
    name, _, role = slot.slot.partition(":")
    entity = {
        "entity": name,
        "start": slot.start,
        "end": slot.end,
        "value": json.loads(slot.value) if slot.json else slot.value,
        "confidence": slot.p,
        "confidence_entity": slot.p,
        "extractor": _EXTRACTOR,
    }
    return entity | {"role": role, "confidence_role": slot.p} if role else entity
