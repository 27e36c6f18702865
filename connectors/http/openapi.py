"""The OpenAPI description, drawn from the table of routes and the types that they exchange."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.json import schema as schema_of
from starlette.requests import Request
from starlette.responses import Response

from sluice.connectors.http.auth import Right, right_needed
from sluice.connectors.http.replies import RASA_PATH, RasaFailure
from sluice.engine.schema.results import Refusal

Schema = dict[str, Any]
JSON = "application/json"

_API_VERSION = "1"
_REFERENCE = "#/components/schemas/{name}"


class Endpoint(NamedTuple):
    """The handler's docstring describes it."""

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Request], Awaitable[Response]]
    gives: Any
    takes: Any = None
    query: Mapping[str, str | int | bool] = {}  # each parameter's default
    media_type: str = JSON


class Amend(msgspec.Struct):
    """Any keys of an example beside these are merged into the example or request of this id."""

    id: str
    amend: bool


class RasaQuery(msgspec.Struct):
    text: str
    token: str | None = None


class RasaIntent(msgspec.Struct):
    name: str
    confidence: float


class RasaEntity(msgspec.Struct):
    entity: str
    start: int
    end: int
    value: Any
    role: str = ""
    confidence: float = 1.0


class RasaParse(msgspec.Struct):
    text: str
    intent: RasaIntent
    entities: list[RasaEntity]
    intent_ranking: list[RasaIntent]


class OneOrList(NamedTuple):
    """Any one of these types, or a list of them."""

    types: tuple[Any, ...]


def describe(endpoints: Sequence[Endpoint], *, needs_token: bool) -> Schema:
    components: Schema = {}

    def content(kind: Any, media_type: str = JSON) -> Schema:
        types = kind.types if isinstance(kind, OneOrList) else (kind,)
        schemas, found = msgspec.json.schema_components(types, ref_template=_REFERENCE)
        components.update(found)
        schema = schemas[0]
        if isinstance(kind, OneOrList):
            schema = {"anyOf": [*schemas, {"type": "array", "items": {"anyOf": list(schemas)}}]}
        return {"content": {media_type: {"schema": schema} if media_type == JSON else {}}}

    def operation(endpoint: Endpoint) -> Schema:
        fault = RasaFailure if endpoint.path == RASA_PATH else Refusal
        described: Schema = {
            "operationId": endpoint.path.strip("/").replace("/", "_"),
            "summary": inspect.getdoc(endpoint.handler),
            "parameters": [
                {"name": name, "in": "query", "schema": schema_of(type(value)) | {"default": value}}
                for name, value in endpoint.query.items()
            ],
            "responses": {
                "200": {"description": "Done", **content(endpoint.gives, endpoint.media_type)},
                "default": {"description": "The field at fault, and the remedy", **content(fault)},
            },
        }
        if endpoint.takes is not None:
            described["requestBody"] = {"required": True, **content(endpoint.takes)}
        if needs_token and right_needed(endpoint.path) is not Right.HEALTH:
            described["security"] = [{"token": []}]
        return described

    paths = {each.path: {each.method.lower(): operation(each)} for each in endpoints}
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sluice", "version": _API_VERSION},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
    }
