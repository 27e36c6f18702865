"""POST /parse, and the way that every route gets its parses."""

import asyncio
from typing import cast

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from sluice.connectors.http.bodies import Body, Entry, query_flag, read_body
from sluice.connectors.http.replies import reply
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import Result
from sluice.engine.streaming.protocols import Batch, Processor, Record

# Up to this size a body is parsed on the event loop, as a thread would cost more than the parse.
SMALL_BODY_BYTES = 8192


class ParseRoutes:
    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self._waiting: list[tuple[Request, asyncio.Future[Result]]] = []

    async def parse(self, http: HttpRequest) -> Response:
        """Parse a message, or a list of them. Labels are ignored."""
        keep, body = query_flag(http, "keep", True), await read_body(http)
        if keep and len(body.content) <= SMALL_BODY_BYTES:
            entries, is_list = body.entries()
            if not is_list:
                return reply(await self.answer(_request(entries[0])))
        return await asyncio.to_thread(self._parse_body, body, keep)

    def answer(self, request: Request) -> asyncio.Future[Result]:
        """Requests that arrive together are parsed together.

        A busy learner lets parses in between two examples. One at a time, they would be held
        to the pace of learning.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        answer = loop.create_future()
        self._waiting.append((request, answer))
        return answer

    def _answer_waiting(self) -> None:
        waiting, self._waiting = [pair for pair in self._waiting if not pair[1].cancelled()], []
        try:
            results = self._results([request for request, _ in waiting])
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for (_, answer), result in zip(waiting, results, strict=True):
                answer.set_result(result)

    def _parse_body(self, body: Body, keep: bool) -> Response:
        entries, is_list = body.entries()
        requests = list(map(_request, entries))
        results = self._results(requests) if keep else list(map(self.processor.preview, requests))
        return reply(results if is_list else results[0])

    def _results(self, requests: list[Request]) -> list[Result]:
        """A batch of valid requests alone is always answered, and never waits for the journal."""
        batch = Batch([Record(request, "POST /parse") for request in requests], {})
        return cast(list[Result], self.processor.process(batch)) if requests else []


def _request(entry: Entry) -> Request:
    message = entry.message(as_request=True)
    if not isinstance(message, Request):
        remedy = 'give "text", "nbest" or a recogniser\'s final result; edits go to /learn'
        raise MessageError(f"{entry.path}text", f"there are no words to parse; {remedy}")
    return message
