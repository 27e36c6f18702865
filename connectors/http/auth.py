"""Who may ask for what: tokens, and the checks that keep other sites' pages out."""

import base64
import hashlib
import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluice.connectors.http.replies import RASA_PATH, HttpError, failure
from sluice.engine.schema.errors import shown

_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]


class Right(IntEnum):
    HEALTH = 0
    PARSE = 1
    ALL = 2


def right_needed(path: str) -> Right:
    if path in ("/parse", RASA_PATH):
        return Right.PARSE
    return Right.HEALTH if path in ("/health", "/ready") else Right.ALL


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Tokens:
    """With no `token`, every caller has every right."""

    def __init__(self, token: str | None = None, parse_token: str | None = None) -> None:
        self.are_set = token is not None
        rights = ((token, Right.ALL), (parse_token, Right.PARSE))
        self._rights = [(_digest(secret), right) for secret, right in rights if secret is not None]

    def check(self, needed: Right, *offers: object) -> None:
        """Raise unless one of the offers is a token with this right."""
        if not self.are_set or needed is Right.HEALTH:
            return
        digests = [_digest(offer) for offer in offers if isinstance(offer, str)]
        held = [
            right
            for known, right in self._rights
            for digest in digests
            if hmac.compare_digest(known, digest)
        ]
        if not held:
            fault = "is not this server's token" if digests else "is missing"
            raise HttpError(401, "token", f'{fault}; send "Authorization: Bearer TOKEN"')
        if max(held) < needed:
            raise HttpError(403, "token", "may only parse; use the one given to --token")


class Authorizer:
    """Stands before every route, so that a new one is closed unless `right_needed` opens it."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if "headers" in message:
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        path, headers, app = scope["path"], dict(scope["headers"]), self._app
        try:
            if not self._tokens.are_set:
                _check_host(headers.get(b"host", b""))
            _check_site(path, headers)
            if path != RASA_PATH:  # Rasa's token is in the body, so its route does the check.
                self._tokens.check(right_needed(path), token_in(headers.get(b"authorization")))
        except HttpError as error:
            app = failure(path, error)
        await app(scope, receive, send_marked)


def token_in(authorization: bytes | None) -> str | None:
    """A bearer token, or the password of Basic authentication."""
    scheme, _, credentials = (authorization or b"").partition(b" ")
    try:
        if scheme.lower() == b"basic":
            return base64.b64decode(credentials).partition(b":")[2].decode()
        return credentials.strip().decode() if scheme.lower() == b"bearer" else None
    except ValueError:
        return None


@lru_cache(maxsize=16)
def _check_host(header: bytes) -> None:
    """A site can point its own name at 127.0.0.1, and is then of the same origin as this server.

    It would still have no token, so with one any name is safe.
    """
    host = header.decode("latin-1")
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        name = None
    if not is_loopback(name or ""):
        remedy = "use localhost or 127.0.0.1, or serve with --token to allow any name"
        raise HttpError(403, "Host", f"{shown(host)} is not this machine's loopback; {remedy}")


def _check_site(path: str, headers: dict[bytes, bytes]) -> None:
    """Browsers set these headers themselves, and a page cannot. Other clients send neither."""
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site == b"same-origin":  # which holds even behind a proxy that rewrites Host
        return
    if origin is not None:
        is_own = origin.partition(b"://")[2] == headers.get(b"host") and site is None
    else:
        is_link_to_console = path == "/" and headers.get(b"sec-fetch-dest") == b"document"
        is_own = site in (None, b"none") or is_link_to_console
    if not is_own:
        remedy = "call Sluice from that site's own server"
        raise HttpError(403, "Origin", f"a page of another site may not use this server; {remedy}")


def _digest(secret: str) -> bytes:
    """Digests are all of one length, so comparing them tells nothing of a token's."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
