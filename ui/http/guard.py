"""Turns away the other pages in a user's browser, what a proxy passes on to an open store, and too many requests."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ui.access import Gate
from ui.credentials import CredentialsError
from ui.http.admission import presented
from ui.http.faults import explain, refusal
from ui.http.limits import MAX_BODY, MAX_RECORDS_BODY, RateLimit, bounded

_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}
_OF_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip", "true-client-ip", "x-client-ip")
_PARTS_OF_THE_PAGE = ("/assets/", "/static/", "/svelte/")
_UPLOADS = "/backfill/files"
"""The app has limits of its own for them."""


class Guard:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate, self._rate = app, gate, RateLimit()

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
            if not self._gate.required and not _is_local(headers.get("host", "")):
                return refusal(403, "Without credentials this server answers only as localhost. Use that address.")
            if not self._gate.required and any(name.startswith(_OF_PROXIES) for name in headers):
                return refusal(403, "A proxy passed this request on, and the store has no credentials. Add one.")
            if not scope["path"].startswith(_PARTS_OF_THE_PAGE):
                self._rate.check(self._caller(scope, headers))
        except (CredentialsError, HTTPException) as error:
            return explain(error)
        if _is_from_elsewhere(headers) and not _follows_link(scope, headers):
            return refusal(403, "A page of another site sent this request. Open the app itself, or use a program.")
        return None

    def _caller(self, scope: Scope, headers: Headers) -> str:
        caller = self._gate.admit(*presented(headers.get("authorization", "")))
        return (caller and caller.voter) or (scope.get("client") or ("",))[0]


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers say so in `Sec-Fetch-Site`, or on plain HTTP beyond localhost in `Origin`. Programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower()


def _follows_link(scope: Scope, headers: Headers) -> bool:
    return scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
