"""Answers and failures as HTTP responses."""

from collections.abc import Iterable
from http import HTTPStatus

import msgspec
from starlette.responses import Response

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.results import Refusal

RASA_PATH = "/model/parse"
RASA_VERSION = "3.6"  # whose protocol is spoken there

_encode = msgspec.json.Encoder().encode
# Basic makes a browser ask for the token when it opens the console.
_CHALLENGES = ('Bearer realm="Sluice"', 'Basic realm="Sluice", charset="UTF-8"')


class HttpError(MessageError):
    """A fault whose status is not 400. `field` is a header's name, or a part of the request."""

    def __init__(self, status: int, field: str, message: str) -> None:
        super().__init__(field, message)
        self.status = status

    def __reduce__(self) -> tuple[type["HttpError"], tuple[int, str, str]]:
        return HttpError, (self.status, self.field, self.message)


class RasaFailure(msgspec.Struct):
    version: str
    status: str
    reason: str
    message: str
    code: int


def reply(content: object, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")


def list_reply(entries: Iterable[object]) -> Response:
    """An entry at a time, as the encoder holds the interpreter's lock until it has finished."""
    parts = [b"["]
    for entry in entries:
        parts += (b",", _encode(entry))
    del parts[1:2]
    return Response(b"".join([*parts, b"]"]), media_type="application/json")


def failure(path: str, error: MessageError) -> Response:
    """The error, in the shape that the callers of this path expect."""
    status = error.status if isinstance(error, HttpError) else 400
    if path == RASA_PATH:
        reason = HTTPStatus(status).phrase.replace(" ", "")
        response = reply(RasaFailure(RASA_VERSION, "failure", reason, str(error), status), status)
    else:
        response = reply(Refusal.of(error), status)
    for challenge in _CHALLENGES if status == 401 else ():
        response.headers.append("WWW-Authenticate", challenge)
    return response
