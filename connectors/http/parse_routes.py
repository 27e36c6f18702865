"""POST /parse, and the way that every route gets its parses."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from sluice.connectors.http.bodies import SMALL_BODY_BYTES, Bulk, query_flag, read_body
from sluice.connectors.http.contents import Body, contents_of
from sluice.connectors.http.decoder import Decoder
from sluice.connectors.http.replies import list_reply, reply
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import Result
from sluice.engine.streaming.protocols import Batch, Processor, Record

# A long list's results are encoded as they come, or collecting garbage would visit them all.
_REQUESTS_AT_ONCE = 1024

_Waiting = list[tuple[Request, asyncio.Future[Result]]]


class ParseRoutes:
    def __init__(self, processor: Processor, bulk: Bulk) -> None:
        self.processor = processor
        self._bulk, self._decoder = bulk, Decoder()
        self._waiting: _Waiting = []
        self._aside = ThreadPoolExecutor(1, thread_name_prefix="sluice-parse")

    async def parse(self, http: HttpRequest) -> Response:
        """Parse a message, or a list of them. Labels are ignored."""
        keep, body = query_flag(http, "keep", True), await read_body(http)
        if keep and len(body.content) <= SMALL_BODY_BYTES and body.is_one_message():
            [request] = contents_of(body, as_request=True).requests()
            return reply(await self.answer(request))
        with self._bulk.working_on(body):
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

    def close(self) -> None:
        self._aside.shutdown(cancel_futures=True)
        self._decoder.close()

    def _answer_waiting(self) -> None:
        """On the event loop, unless a large body may be keeping the model busy."""
        waiting = self._waiting.copy()
        if self._bulk.bodies:
            loop = asyncio.get_running_loop()
            parsing = loop.run_in_executor(self._aside, self._attempt, waiting)
            parsing.add_done_callback(lambda done: self._settle(waiting, done.result()))
        else:
            self._settle(waiting, self._attempt(waiting))

    def _attempt(self, waiting: _Waiting) -> list[Result] | Exception:
        try:
            return self._results([request for request, _ in waiting])
        except Exception as error:
            return error

    def _settle(self, waiting: _Waiting, outcome: list[Result] | Exception) -> None:
        for index, (_, answer) in enumerate(waiting):
            if answer.cancelled():
                continue
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome[index])
        del self._waiting[: len(waiting)]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._answer_waiting)

    def _parse_body(self, body: Body, keep: bool) -> Response:
        contents = self._decoder.contents(body, as_request=True)
        results = self._each_result(contents.requests(), keep)
        return list_reply(results) if contents.is_list else reply(next(results))

    def _each_result(self, requests: list[Request], keep: bool) -> Iterator[Result]:
        for start in range(0, len(requests), _REQUESTS_AT_ONCE):
            some = requests[start : start + _REQUESTS_AT_ONCE]
            yield from self._results(some) if keep else map(self.processor.preview, some)

    def _results(self, requests: list[Request]) -> list[Result]:
        """A batch of valid requests alone is always answered, and never waits for the journal."""
        batch = Batch([Record(request, "POST /parse") for request in requests], {})
        return cast(list[Result], self.processor.process(batch))
