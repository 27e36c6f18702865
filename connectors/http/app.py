"""The ASGI application: which route goes where, and what becomes of a fault."""

import logging
import mimetypes
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from sluice.connectors.http.auth import Authorizer, Tokens
from sluice.connectors.http.bodies import Bulk
from sluice.connectors.http.learn_routes import PAGE, LearnRoutes
from sluice.connectors.http.metrics import MEDIA_TYPE, Metrics, Timer
from sluice.connectors.http.openapi import (
    Amend,
    Endpoint,
    OneOrList,
    RasaParse,
    RasaQuery,
    describe,
)
from sluice.connectors.http.parse_routes import ParseRoutes
from sluice.connectors.http.rasa import RasaProtocol
from sluice.connectors.http.replies import RASA_PATH, HttpError, failure, reply
from sluice.connectors.http.status_routes import SNAPSHOT_TYPE, StatusRoutes
from sluice.engine.runtime.engine import Engine
from sluice.engine.runtime.review import ReviewItem
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, Request, Retraction, SettingsChange, ValueChange
from sluice.engine.schema.results import Result
from sluice.engine.storage.status import Status
from sluice.engine.streaming.protocols import Processor, Receipt
from sluice.state.errors import SluiceError
from sluice.state.retention import Rejection

log = logging.getLogger(__name__)

# Even if users' text did reach the page as markup, it could run nothing and send nothing out.
_CONSOLE_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


@contextmanager
def application(processor: Processor, tokens: Tokens) -> Iterator[ASGIApp]:
    """On the way out, it waits for any /learn that has begun."""
    bulk = Bulk()
    parsing, about = ParseRoutes(processor, bulk), StatusRoutes(processor)
    metrics = Metrics(processor.status)
    learning = LearnRoutes(processor if isinstance(processor, Engine) else None, bulk)
    requests, results = OneOrList((Request,)), OneOrList((Result,))
    learnable = OneOrList((Example, Amend, ValueChange, SettingsChange, Retraction))
    page, word = {"limit": PAGE}, dict[str, str]
    search: dict[str, str | int] = {"q": "", "offset": 0, **page}
    endpoints = [
        Endpoint("POST", "/parse", parsing.parse, results, requests, {"keep": True}),
        Endpoint("POST", RASA_PATH, RasaProtocol(parsing, tokens).parse, RasaParse, RasaQuery),
        Endpoint("POST", "/learn", learning.learn, OneOrList((Receipt,)), learnable),
        Endpoint("GET", "/examples", learning.examples, list[Example], query=search),
        Endpoint("GET", "/queue", learning.queue, list[ReviewItem], query=page),
        Endpoint("POST", "/queue/dismiss", learning.dismiss, word, Request),
        Endpoint("GET", "/rejections", learning.rejections, list[Rejection], query=page),
        Endpoint("GET", "/status", about.status, Status),
        Endpoint("GET", "/labels", about.labels, dict[str, list[str]]),
        Endpoint("GET", "/snapshot", about.snapshot, bytes, media_type=SNAPSHOT_TYPE),
        Endpoint("GET", "/metrics", metrics.metrics, str, media_type=MEDIA_TYPE),
        Endpoint("GET", "/health", about.health, word),
        Endpoint("GET", "/ready", about.health, word),
    ]
    routes = [
        *(Route(each.path, each.handler, methods=[each.method]) for each in endpoints),
        _fixed("/openapi.json", reply(describe(endpoints, needs_token=tokens.are_set))),
        *_console(),
    ]
    faults = dict.fromkeys((SluiceError, OSError, HTTPException, ClientDisconnect), _explain)
    app = Starlette(routes=routes, exception_handlers=faults)
    app.router.redirect_slashes = False
    with closing(parsing), closing(learning):
        yield Timer(Authorizer(app, tokens), metrics, {route.path for route in routes})


def _console() -> Iterator[Route]:
    for file in (files(__package__) / "console").iterdir():
        path = "/" if file.name == "index.html" else f"/console/{file.name}"
        headers = {"Content-Security-Policy": _CONSOLE_POLICY}
        media_type, _ = mimetypes.guess_type(file.name)
        if media_type is not None:
            yield _fixed(path, Response(file.read_bytes(), 200, headers, media_type))


def _fixed(path: str, response: Response) -> Route:
    return Route(path, response, methods=["GET"])


async def _explain(http: HttpRequest, error: Exception) -> Response:
    path, allowed = http.scope["path"], {}
    match error:
        case MessageError():
            fault = error
        case ClientDisconnect():
            fault = MessageError("body", "was cut short; send it again")
        case HTTPException(status_code=405):
            allowed = dict(error.headers or {})
            fault = HttpError(405, "method", f"is not allowed here; use {allowed['Allow']}")
        case HTTPException():
            fault = HttpError(404, "path", "is not a route; /openapi.json lists them")
        case _:  # such as a full disk
            log.warning("%s: %s", path, error)
            fault = HttpError(503, "server", str(error))
    response = failure(path, fault)
    response.headers.update(allowed)
    return response
