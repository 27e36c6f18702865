"""The routes that only a learner has: POST /learn, and look-ups in its journal."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from sluice.connectors.http.bodies import Body, Entry, query_number, read_body
from sluice.connectors.http.replies import HttpError, reply
from sluice.engine.runtime.engine import Engine
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import said_text
from sluice.engine.schema.validation import decode_record, read_request
from sluice.engine.streaming.protocols import Batch, Receipt, Record
from sluice.engine.text.normalize import fold
from sluice.state.retention import MAX_RAW_BYTES, MAX_REJECTIONS

PAGE = 50
MAX_PAGE = 1000
_MAX_OFFSET = 10**9
_PLACE = "POST /learn"
_THREADS = 4  # One has the journal, while the others decode or wait for the disk.


class LearnRoutes:
    def __init__(self, engine: Engine | None) -> None:
        self._engine = engine
        # All these calls queue for the journal, so they must not use up the threads that parse.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="sluice-journal")

    async def learn(self, http: HttpRequest) -> Response:
        """Learn a message, or a list of them: all or none. A 200 means on disk and in effect."""
        body = await read_body(http)
        return await self._ask(lambda engine: _learn(engine, body))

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
        words = fold(said_text(read_request(decode_record((await read_body(http)).content))))

        def dismiss(engine: Engine) -> dict[str, str]:
            engine.archive.dismiss(words)
            return {"dismissed": words}

        return await self._ask(dismiss)

    async def rejections(self, http: HttpRequest) -> Response:
        """The latest messages that were set aside, the newest first."""
        limit = query_number(http, "limit", PAGE, MAX_REJECTIONS)
        return await self._ask(lambda engine: engine.archive.rejections(limit))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def _ask(self, question: Callable[[Engine], object]) -> Response:
        if (engine := self._engine) is None:
            remedy = "ask the learner, which is the server started with --state"
            raise HttpError(409, "path", f"this is a replica, which only parses; {remedy}")
        return await asyncio.wrap_future(self._threads.submit(lambda: reply(question(engine))))


def _learn(engine: Engine, body: Body) -> list[Receipt] | Receipt:
    entry, records = Entry("", body.content), []
    try:
        entries, is_list = body.entries()
        for entry in entries:
            records.append(Record(entry.message(), _PLACE, source="http"))
        receipts = engine.learn_records(records)
    except HttpError:
        raise
    except MessageError as error:
        if error.index is not None:
            entry = entries[error.index]
        fault = error if error.index is None else error.inside(entry.path)
        engine.process(Batch([Record(fault, _PLACE, _raw(entry))], {}))
        raise fault from None
    engine.sync()
    return receipts if is_list else receipts[0]


def _raw(entry: Entry) -> bytes:
    if isinstance(entry.data, bytes):
        return entry.data[:MAX_RAW_BYTES]
    try:
        return msgspec.json.encode(entry.data)
    except (ValueError, TypeError):  # such as half of a surrogate pair
        return ascii(entry.data).encode()
