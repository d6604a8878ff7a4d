"""What happens round every route: the caller is identified before the body is read, and its values are counted."""

from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute

from ui.access import Caller
from ui.http.faults import explain
from ui.http.limits import check_values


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
    """Waits for its turn without holding a thread."""
    async with request.app.state.writers:
        yield request.state.caller


Reader = Annotated[Caller, Depends(_reader)]
Writer = Annotated[Caller, Depends(_writer)]


def _identified(request: Request) -> Caller:
    if caller := request.app.state.gate.admit(*presented(request.headers.get("authorization", ""))):
        return caller
    raise HTTPException(
        401,
        "The credential is missing or not valid. Send `Authorization: Bearer SECRET`, or name and secret as Basic.",
        {"WWW-Authenticate": 'Basic realm="recommender", charset="UTF-8", Bearer realm="recommender"'},
    )


def presented(authorization: str) -> tuple[str | None, str | None]:
    """The name and the secret."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return None, value.strip()
    try:
        name, _, secret = b64decode(value).decode().partition(":")
    except ValueError:
        return None, None
    return (name, secret) if scheme.lower() == "basic" else (None, None)
