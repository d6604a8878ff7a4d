"""Puts the routes, their schema and the guard together."""

from functools import cache
from typing import Any

import anyio
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from ui.access import Gate
from ui.http import routes
from ui.http.bodies import Health
from ui.http.guard import Guard

PREFIX = "/api/v1"
WRITERS = 8
"""Requests that write at once. Each may hold a thread while it waits for a lock, and searches need the others."""

_SCHEMES = {
    "secret": {"type": "http", "scheme": "bearer", "description": "The secret of `recommender credentials add`."},
    "login": {"type": "http", "scheme": "basic", "description": "A credential's name and its secret."},
}


def create_api(gate: Gate) -> FastAPI:
    """Whatever is mounted on it later is guarded too. It has no pages of documentation, since those need a CDN."""
    api = FastAPI(
        title="Solution recommender",
        version="1",
        summary="What fixed this before? Search a plant's shift log, add to it and correct its links.",
        openapi_url=None,
        telemetry={"tracing": False, "logs": False},  # They would hand requests to any collector on the machine.
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.gate, api.state.writers = gate, anyio.Semaphore(WRITERS)
    api.add_middleware(Guard, gate=gate)
    api.include_router(routes.router, prefix=PREFIX)

    @cache
    def described() -> dict[str, Any]:
        schema = api.openapi()
        components = schema["components"] | {"securitySchemes": _SCHEMES}
        return schema | {"components": components, "security": [{name: []} for name in _SCHEMES]}

    async def health() -> Health:
        """Whether the server is up. It needs no credential and says nothing of the store."""
        return Health()

    async def openapi() -> JSONResponse:
        return JSONResponse(described())

    for prefix in (PREFIX, ""):
        api.get(f"{prefix}/health", include_in_schema=bool(prefix), openapi_extra={"security": []})(health)
        api.get(f"{prefix}/openapi.json", include_in_schema=False)(openapi)
    return api
