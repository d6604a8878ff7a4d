"""Puts the app beside the API, and keeps its logins in step with the credentials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from ui.access import Gate
from ui.credentials import CredentialsError
from ui.http.api import PREFIX
from ui.http.faults import explain, refusal


def mount_app(api: FastAPI, gate: Gate, models: Sequence[Path] = ()) -> None:
    from ui.app import mount

    mount(api, gate, models)
    route = next(route for route in api.routes if isinstance(route, Mount))
    route.app = _in_step(route.app, gate)


def _in_step(app: Any, gate: Gate) -> ASGIApp:
    """Gradio asks for a credential once, at login, and only if it was started with one."""

    def chosen(path: str) -> ASGIApp:
        if path.startswith(PREFIX):
            return refusal(404, f"The API has no route of this path and method. {PREFIX}/openapi.json lists them.")
        try:
            gate.end_sessions(app.tokens)
        except CredentialsError as error:
            return explain(error)
        if gate.required and app.auth is None:
            return refusal(403, "This store has credentials now. Restart the server to give the app its login.")
        return app

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await chosen(scope["path"])(scope, receive, send)

    return answer
