"""The routes that tell of the model, for a learner and a replica alike."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from sluice.connectors.http.replies import reply
from sluice.engine.streaming.protocols import Processor

SNAPSHOT_TYPE = "application/octet-stream"


class StatusRoutes:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._copying = asyncio.Lock()  # Each copy is as large as the model.

    async def status(self, http: Request) -> Response:
        """What `sluice status --json` shows. It never waits for the learner."""
        return reply(self._processor.status())

    async def labels(self, http: Request) -> Response:
        """The names in use, under "intents", "slots" and "acts"."""
        return reply(await asyncio.to_thread(self._processor.labels))

    async def health(self, http: Request) -> Response:
        """200 whenever the server runs, as it listens only once it can answer."""
        return reply({"status": "ok"})

    async def snapshot(self, http: Request) -> Response:
        """The model as one file. If something was just retracted, this waits for a rebuild."""
        async with self._copying:
            return await asyncio.to_thread(self._snapshot)

    def _snapshot(self) -> Response:
        snapshot = self._processor.snapshot(exact=True)
        name = f'attachment; filename="model-{snapshot.version}.sluice"'
        return Response(snapshot.to_bytes(), 200, {"Content-Disposition": name}, SNAPSHOT_TYPE)
