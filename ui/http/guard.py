"""Keeps the other pages in a user's browser away from the server."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ui.access import Gate
from ui.credentials import CredentialsError
from ui.http.faults import explain, refusal

_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}


class Guard:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._app if scope["type"] == "lifespan" else self._refusal(scope) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        try:
            # A page whose own name is made to resolve to this machine is of the same origin, but cannot change `Host`.
            if not self._gate.required and not _is_local(headers.get("host", "")):
                return refusal(403, "Without credentials this server answers only as localhost. Use that address.")
        except CredentialsError as error:
            return explain(error)
        if _is_from_elsewhere(headers) and not _follows_link(scope, headers):
            return refusal(403, "A page of another site sent this request. Open the app itself, or use a program.")
        return None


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
