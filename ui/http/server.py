"""Serves the API and the app on one port."""

import ctypes
import errno
import logging
import os
import socket
import ssl
import sys
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse, Response

from recommender import InputError
from recommender.sync.status import Status
from ui.access import Authenticator
from ui.http import routes
from ui.http.bodies import Health
from ui.http.guard import Guard, refusal
from ui.http.searchers import Searchers

logger = logging.getLogger(__name__)

PREFIX = "/api/v1"
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
WRITERS = 8
"""Requests that write at once. Each may hold a thread while it waits for a lock, and searches need the others."""

_SCHEMES = {
    "secret": {
        "type": "http",
        "scheme": "bearer",
        "description": "The secret of `recommender credentials add`, or an OpenID token.",
    },
    "login": {"type": "http", "scheme": "basic", "description": "A credential's name and its secret."},
}


def create_api(authenticator: Authenticator, *, metrics: bool = False) -> FastAPI:
    """Build the API, whose guard also covers what is mounted later. It has no docs pages, since those need a CDN."""
    api = FastAPI(
        title="Solution recommender",
        version="1",
        summary="What fixed this before? Search a plant's shift log, add to it and correct its links.",
        openapi_url=None,
        telemetry={"tracing": False, "logs": False},  # They would hand requests to any collector on the machine.
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.authenticator, api.state.writers = authenticator, anyio.Semaphore(WRITERS)
    api.state.searchers = Searchers(authenticator.store.folder)
    api.add_middleware(Guard, authenticator=authenticator)
    api.include_router(routes.router, prefix=PREFIX)
    if metrics:
        from ui.http.metrics import add_metrics

        add_metrics(api, authenticator.store)

    @cache
    def described() -> dict[str, Any]:
        schema = api.openapi()
        components = schema["components"] | {"securitySchemes": _SCHEMES}
        return schema | {"components": components, "security": [{name: []} for name in _SCHEMES]}

    async def health() -> Health:
        """Whether the server is up, and data arrives. It needs no credential and says nothing of the records."""
        status = Status.of(authenticator.store.folder)
        return Health(data=status.condition, last_arrival=status.arrived)

    async def openapi() -> JSONResponse:
        return JSONResponse(described())

    for prefix in (PREFIX, ""):
        shown: dict[str, Any] = {"include_in_schema": bool(prefix), "openapi_extra": {"security": []}}
        api.get(f"{prefix}/health", response_model_exclude_none=True, **shown)(health)
        api.get(f"{prefix}/openapi.json", include_in_schema=False)(openapi)
    return api


TRIM_SECONDS = 2


@contextmanager
def trimmed() -> Iterator[None]:
    """Hand freed memory back to the system now and then.

    glibc keeps it for the thread that used it, and any of the server's threads may take the next run. So without this,
    each would come to hold a run's worth.
    """
    trim, over = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None, threading.Event()

    def repeat() -> None:
        while trim and not over.wait(TRIM_SECONDS):
            trim(ctypes.c_size_t(0))

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def mount_app(api: FastAPI, authenticator: Authenticator, models: Sequence[Path] = ()) -> None:
    from ui.app import mount

    def unknown(path: str) -> Response:
        return refusal(404, f"The API has no route of this path and method. {PREFIX}/openapi.json lists them.")

    api.add_api_route(PREFIX + "/{path:path}", unknown, methods=METHODS, include_in_schema=False)
    mount(api, authenticator, models)


SHUTDOWN_SECONDS = 3
"""A write that is cut off leaves the store as it was."""


def run(
    authenticator: Authenticator,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    certificate: Path | None = None,
    key: Path | None = None,
    app: bool = True,
    models: Sequence[Path] = (),
    open_browser: bool = False,
    metrics: bool = False,
    beside: AbstractContextManager[object] | None = None,
) -> None:
    """Serve until interrupted. Port 0 takes any free one. The app's back-fill offers the `models`.

    `beside` is entered once the port is ours.
    """
    _check_certificate(certificate, key)
    with _bound(authenticator, host, port, encrypted=certificate is not None) as listener:
        # Load the encoder and the index, so that the first caller need not.
        authenticator.store.search("pump leaking")
        authenticator.store.info()
        api = create_api(authenticator, metrics=metrics)
        if app:
            mount_app(api, authenticator, models)
        config = uvicorn.Config(
            api,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        with _explained(host, port):
            listener.listen()
        address, port = listener.getsockname()[:2]
        name = host if authenticator.required else address
        url = f"{'https' if certificate else 'http'}://{f'[{name}]' if ':' in name else name}:{port}"
        logger.info("Serving %sthe API at %s. Ctrl+C stops it.", f"the app at {url} and " * app, url + PREFIX)
        if open_browser:  # A browser in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt), trimmed(), beside or nullcontext():
            uvicorn.Server(config).run([listener])


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    if certificate is None:
        if key is not None:
            raise InputError("A key needs its certificate. Give --certificate too.")
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        cause = "they are no matching pair" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(
            "Cannot use the certificate {certificate} with the key in {key}: {cause}. Give both as PEM files, the "
            "key without a passphrase.",
            certificate=certificate,
            key=key or certificate,
            cause=cause,
        ) from None


@contextmanager
def _bound(authenticator: Authenticator, host: str, port: int, encrypted: bool) -> Iterator[socket.socket]:
    """Yield a socket bound to the address. Call this before anything slow, so that a wrong one is reported at once."""
    with _explained(host, port):
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
    with listener:
        if not ip_address(address[0]).is_loopback:
            if not authenticator.required:
                raise InputError(
                    "Other machines can reach {host}, so it needs credentials. Add one with `recommender credentials "
                    "add NAME --store {folder}`.",
                    host=host,
                    folder=authenticator.store.folder,
                )
            if not encrypted:
                logger.warning(
                    "Secrets and records travel unencrypted. Give --certificate, or put a TLS proxy in front."
                )
        if os.name != "nt":  # There it would let two servers share a port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with _explained(host, port):
            listener.bind(address)
        yield listener


@contextmanager
def _explained(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                "Port {port} is in use. Stop what runs there, or give another with --port.", port=port
            ) from None
        cause = getattr(error, "strerror", None) or "no valid name"
        raise InputError(
            "Cannot listen on {host!r}, port {port}: {cause}. Check --host and --port.",
            host=host,
            port=port,
            cause=cause,
        ) from None
