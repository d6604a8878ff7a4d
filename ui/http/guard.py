"""The checks before every route: origin, proxy, rate, size and credential. A refusal is a status and one sentence."""

import json
import logging
import math
import re
import time
import traceback
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from ipaddress import ip_address
from itertools import islice
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recommender import BusyError, ConflictError, ForbiddenError, InputError, ModelError, NotFoundError, StorageError
from recommender.errors import Setting, Wording
from ui.access import Authenticator, Caller, CredentialsError

logger = logging.getLogger(__name__)

MAX_BODY, MAX_RECORDS_BODY = 2**20, 16 * 2**20
"""Bytes. The second has room for the most records that a request may hold, at 3 kB each."""
MAX_VALUES = 200_000
"""Names, strings and separators in a body. The most records with all their fields have 190,000."""
REQUESTS_PER_SECOND, BURST = 200, 500
"""For each credential, or else each address. That is more than two cores can answer."""
KEPT_CALLERS = 10_000

_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)


class RateLimit:
    """A token bucket for each caller. Only the server's event loop uses it."""

    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}
        """When each caller's bucket is full again."""

    def check(self, caller: str) -> None:
        now = time.monotonic()
        full = max(self._full_at.pop(caller, now), now)
        wait = full - now - BURST / REQUESTS_PER_SECOND
        self._full_at[caller] = full + (wait < 0) / REQUESTS_PER_SECOND
        if len(self._full_at) > KEPT_CALLERS:
            del self._full_at[next(iter(self._full_at))]
        if wait >= 0:
            detail = f"There are more than {REQUESTS_PER_SECOND} requests a second from this caller. Send fewer."
            raise HTTPException(429, detail, {"Retry-After": str(math.floor(wait) + 1)})


def bounded(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Wrap `receive` to refuse a body over `limit` bytes. It counts them, since a body need not declare its length."""
    refusal = HTTPException(413, f"The body is larger than {limit >> 20} MiB. Send it in parts.")
    declared, arrived = headers.get("content-length", "0"), 0

    async def counting() -> Message:
        nonlocal arrived
        if declared.isdecimal() and int(declared[:20]) > limit:
            raise refusal
        message = await receive()
        arrived += len(message.get("body", b""))
        if arrived > limit:
            raise refusal
        return message

    return counting


def check_values(body: bytes) -> None:
    """Refuse a body with too many values before parsing it, which takes twenty times its size if they are tiny."""
    if len(body) > MAX_VALUES and any(islice(_VALUE.finditer(body), MAX_VALUES, None)):
        raise HTTPException(413, f"The body has more than {MAX_VALUES:,} names and values. Send it in parts.")


RETRY_SECONDS = 5
"""About what ingesting and linking a shift takes."""
LISTED_FAULTS = 5
LONGEST_DETAIL = 2_000
"""Characters. A message may quote what it was sent."""


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """Return an error response as JSON. It is ASCII, since what it quotes need not be valid Unicode."""
    return Response(json.dumps({"detail": detail[:LONGEST_DETAIL]}), status, headers, "application/json")


class _Fields(Wording):
    """Names a setting as a field of the request."""

    def setting(self, setting: Setting, value: str) -> str:
        name = {"tenant": "tenant_id"}.get(setting.name, setting.name) if setting.in_profile else setting.name
        return f'"{name}": true' if value == "True" else f'the field "{name}"'


_say = _Fields().say


def explain(error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            faults = [_in_words(fault) for fault in error.errors()]
            more = f" And {len(faults) - LISTED_FAULTS:,} more." if len(faults) > LISTED_FAULTS else ""
            return refusal(422, " ".join(faults[:LISTED_FAULTS]) + more)
        case CredentialsError() | ModelError():
            logger.warning("%s", error)
            return refusal(503, "The server cannot load its credentials or its model. Its operator can see why.")
        case StorageError():
            logger.warning("%s", error)
            return refusal(503, "The store cannot be read or written, and is as it was. Its operator can see why.")
        case BusyError():
            return refusal(409, _say(error.message), {"Retry-After": str(RETRY_SECONDS)})
        case ConflictError():
            return refusal(409, _say(error.message))
        case NotFoundError():
            return refusal(404, _say(error.message))
        case ForbiddenError():
            return refusal(403, _say(error.message))
        case InputError():
            return refusal(422, _say(error.message))
    # Without the error's own text, which may quote the query.
    logger.error(
        "A request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return refusal(500, "The server failed on this request. Its operator can see where.")


def _in_words(fault: Mapping[str, Any]) -> str:
    steps = fault["loc"][1:]
    if fault["type"] == "json_invalid":
        return f"The body is not JSON at character {steps[0]}: {fault['ctx']['error']}."
    if not steps:
        return "The body must be a JSON object, sent with Content-Type: application/json."
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    if fault["type"] == "extra_forbidden":
        return f"{field}: There is no such field; /api/v1/openapi.json lists them."
    return f"{field}: {fault['msg'].removeprefix('Value error, ').replace(' after validation', '')}."


class AdmittingRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            try:
                request.state.caller = _identified(request)
                check_values(await request.body())
                response = await handle(request)
            except Exception as error:
                response = explain(error)
            response.headers["Cache-Control"] = "no-store"
            return response

        return admit_and_handle


async def _reader(request: Request) -> Caller:
    return request.state.caller


async def _writer(request: Request) -> AsyncIterator[Caller]:
    """Yield the caller once a writer's slot is free, waiting without holding a thread."""
    async with request.app.state.writers:
        yield request.state.caller.writing


Reader = Annotated[Caller, Depends(_reader)]
Writer = Annotated[Caller, Depends(_writer)]


def _identified(request: Request) -> Caller:
    if caller := request.app.state.authenticator.admit(*presented(request.headers.get("authorization", ""))):
        return caller
    raise HTTPException(
        401,
        "The credential is missing or not valid. Send `Authorization: Bearer SECRET`, or name and secret as Basic.",
        {"WWW-Authenticate": 'Basic realm="recommender", charset="UTF-8", Bearer realm="recommender"'},
    )


def presented(authorization: str) -> tuple[str | None, str | None]:
    """Return the name and the secret in an `Authorization` header, with None for what it lacks."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return None, value.strip()
    try:
        name, _, secret = b64decode(value).decode().partition(":")
    except ValueError:
        return None, None
    return (name, secret) if scheme.lower() == "basic" else (None, None)


_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}
_OF_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip", "true-client-ip", "x-client-ip")
_PARTS_OF_THE_PAGE = ("/assets/", "/static/", "/svelte/")
_UPLOADS = "/files/upload"
"""The app has limits of its own for them."""


class Guard:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator, self._rate = app, authenticator, RateLimit()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if not scope["path"].endswith(_UPLOADS):
            limit = MAX_RECORDS_BODY if scope["path"].endswith("/records") else MAX_BODY
            receive = bounded(receive, Headers(scope=scope), limit)
        return await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        try:
            # A page whose own name is made to resolve to this machine is of the same origin, but cannot change `Host`.
            if not self._authenticator.required and not _is_local(headers.get("host", "")):
                return refusal(403, "Without credentials this server answers only as localhost. Use that address.")
            if not self._authenticator.required and any(name.startswith(_OF_PROXIES) for name in headers):
                return refusal(403, "A proxy passed this request on, and the store has no credentials. Add one.")
            if not scope["path"].startswith(_PARTS_OF_THE_PAGE):
                self._rate.check(self._caller(scope, headers))
        except (CredentialsError, HTTPException) as error:
            return explain(error)
        if _is_from_elsewhere(headers) and not _follows_link(scope, headers):
            return refusal(403, "A page of another site sent this request. Open the app itself, or use a program.")
        return None

    def _caller(self, scope: Scope, headers: Headers) -> str:
        caller = self._authenticator.admit(*presented(headers.get("authorization", "")))
        return (caller and caller.voter) or (scope.get("client") or ("",))[0]


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _is_from_elsewhere(headers: Headers) -> bool:
    """Return whether a page of another site sent the request.

    Browsers say so in `Sec-Fetch-Site`, or on plain HTTP beyond localhost in `Origin`. Programs send neither.
    """
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower()


def _follows_link(scope: Scope, headers: Headers) -> bool:
    return scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
