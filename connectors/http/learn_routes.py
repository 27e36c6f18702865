"""The routes that only a learner has: POST /learn, and look-ups in its journal."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from sluice.connectors.http.bodies import Bulk, query_number, read_body
from sluice.connectors.http.contents import Contents
from sluice.connectors.http.decoder import Decoder
from sluice.connectors.http.replies import HttpError, list_reply, reply
from sluice.engine.runtime.engine import Engine
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import said_text
from sluice.engine.streaming.protocols import Batch, Receipt, Record
from sluice.engine.text.normalize import fold
from sluice.state.retention import MAX_REJECTIONS

PAGE = 50
MAX_PAGE = 1000
_MAX_OFFSET = 10**9
_PLACE = "POST /learn"
_THREADS = 4  # One has the journal, while the others decode or wait for the disk.


class LearnRoutes:
    def __init__(self, engine: Engine | None, bulk: Bulk) -> None:
        self._engine, self._bulk, self._decoder = engine, bulk, Decoder()
        # All these calls queue for the journal, so they must not use up the threads that parse.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="sluice-journal")

    async def learn(self, http: HttpRequest) -> Response:
        """Learn a message, or a list of them: all or none. A 200 means on disk and in effect."""
        body = await read_body(http)
        read = partial(self._decoder.contents, body, as_request=False)
        with self._bulk.working_on(body):
            return await self._ask(lambda engine: _learn(engine, read()))

    async def examples(self, http: HttpRequest) -> Response:
        """The held examples that have these words, this id or this intent, the newest first."""
        query, limit = http.query_params.get("q", ""), query_number(http, "limit", PAGE, MAX_PAGE)
        offset = query_number(http, "offset", 0, _MAX_OFFSET)
        return await self._ask(lambda e: e.archive.search(query, limit=limit, offset=offset))

    async def queue(self, http: HttpRequest) -> Response:
        """Kept requests, one for each wording that no example has, the least certain first."""
        limit = query_number(http, "limit", PAGE, MAX_PAGE)
        return await self._ask(lambda engine: engine.archive.least_certain(limit))

    async def dismiss(self, http: HttpRequest) -> Response:
        """Take an utterance's wording off the queue, until someone says it again."""
        body = (await read_body(http))._replace(is_lines=False)

        def dismiss(engine: Engine) -> dict[str, str]:
            contents = self._decoder.contents(body, as_request=True)
            if contents.is_list:
                raise MessageError("message", "is a list; dismiss one utterance at a time")
            engine.archive.dismiss(words := fold(said_text(contents.requests()[0])))
            return {"dismissed": words}

        return await self._ask(dismiss)

    async def rejections(self, http: HttpRequest) -> Response:
        """The latest messages that were set aside, the newest first."""
        limit = query_number(http, "limit", PAGE, MAX_REJECTIONS)
        return await self._ask(lambda engine: engine.archive.rejections(limit))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._decoder.close()

    async def _ask(self, question: Callable[[Engine], object]) -> Response:
        if (engine := self._engine) is None:
            remedy = "ask the learner, which is the server started with --state"
            raise HttpError(409, "path", f"this is a replica, which only parses; {remedy}")
        return await asyncio.wrap_future(self._threads.submit(lambda: _replied(question(engine))))


def _learn(engine: Engine, contents: Contents) -> list[Receipt] | Receipt:
    if fault := contents.fault():
        raise _rejected(engine, fault, contents.raws[0])
    records = [Record(message, _PLACE, source="http") for message in contents.messages]
    try:
        receipts = engine.learn_records(records)
    except MessageError as error:
        index = error.index or 0
        raise _rejected(
            engine, error.inside(contents.places[index]), contents.raws[index]
        ) from None
    engine.sync()
    return receipts if contents.is_list else receipts[0]


def _rejected(engine: Engine, fault: MessageError, raw: bytes) -> MessageError:
    engine.process(Batch([Record(fault, _PLACE, raw)], {}))
    return fault


def _replied(content: object) -> Response:
    return list_reply(content) if isinstance(content, list) else reply(content)
