"""What happens round every route: the caller is identified before the body is read, and the body is bounded."""

from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from ui.access import Caller
from ui.http.faults import explain

MAX_BODY = 16 * 2**20
"""Bytes: room for the most records that a request may hold, at 3 kB each."""


class AdmittingRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            try:
                request.state.caller = _identified(request)
                response = await handle(_bounded(request))
            except Exception as error:
                response = explain(error)
            response.headers["Cache-Control"] = "no-store"
            return response

        return admit_and_handle


async def _reader(request: Request) -> Caller:
    return request.state.caller


async def _writer(request: Request) -> AsyncIterator[Caller]:
    """Waits for its turn without holding a thread."""
    async with request.app.state.writers:
        yield request.state.caller


Reader = Annotated[Caller, Depends(_reader)]
Writer = Annotated[Caller, Depends(_writer)]


def _identified(request: Request) -> Caller:
    if caller := request.app.state.gate.admit(*_presented(request.headers.get("authorization", ""))):
        return caller
    raise HTTPException(
        401,
        "The credential is missing or not valid. Send `Authorization: Bearer SECRET`, or name and secret as Basic.",
        {"WWW-Authenticate": 'Basic realm="recommender", charset="UTF-8", Bearer realm="recommender"'},
    )


def _presented(authorization: str) -> tuple[str | None, str | None]:
    """The name and the secret."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return None, value.strip()
    try:
        name, _, secret = b64decode(value).decode().partition(":")
    except ValueError:
        return None, None
    return (name, secret) if scheme.lower() == "basic" else (None, None)


def _bounded(request: Request) -> Request:
    """Counts what arrives, since a body need not declare its length."""
    arrived = 0

    async def receive() -> Message:
        nonlocal arrived
        message = await request.receive()
        arrived += len(message.get("body", b""))
        if arrived > MAX_BODY:
            raise HTTPException(413, f"The body is larger than {MAX_BODY >> 20} MiB. Send it in parts.")
        return message

    return Request(request.scope, receive)
