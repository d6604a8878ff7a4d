"""Serves the API and the app on one port."""

import errno
import logging
import os
import socket
import ssl
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from recommender import InputError
from ui.access import Gate
from ui.http.api import PREFIX, create_api
from ui.http.memory import trimmed
from ui.http.mounting import mount_app

logger = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 3
"""An open page of the app never ends its event stream. A write that is cut off leaves the store as it was."""


def run(
    gate: Gate,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    certificate: Path | None = None,
    key: Path | None = None,
    app: bool = True,
    models: Sequence[Path] = (),
    open_browser: bool = False,
) -> None:
    """Serve until interrupted. Port 0 takes any free one. The app's back-fill offers the `models`."""
    _check_certificate(certificate, key)
    with _bound(gate, host, port, encrypted=certificate is not None) as listener:
        gate.store.search("pump leaking")  # Loads the encoder and the index, so that the first caller need not.
        gate.store.info()
        api = create_api(gate)
        if app:
            mount_app(api, gate, models)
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
        name = host if gate.required else address
        url = f"{'https' if certificate else 'http'}://{f'[{name}]' if ':' in name else name}:{port}"
        logger.info("Serving %sthe API at %s. Ctrl+C stops it.", f"the app at {url} and " * app, url + PREFIX)
        if open_browser:  # A browser in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt), trimmed():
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
            f"Cannot use the certificate {certificate} with the key in {key or certificate}: {cause}. "
            "Give both as PEM files, the key without a passphrase."
        ) from None


@contextmanager
def _bound(gate: Gate, host: str, port: int, encrypted: bool) -> Iterator[socket.socket]:
    """Before anything slow, so that a wrong address is reported at once."""
    with _explained(host, port):
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
    with listener:
        if not ip_address(address[0]).is_loopback:
            if not gate.required:
                raise InputError(
                    f"Other machines can reach {host}, so it needs credentials. "
                    f"Add one with `recommender credentials add NAME --store {gate.store.folder}`."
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
            raise InputError(f"Port {port} is in use. Stop what runs there, or give another with --port.") from None
        cause = getattr(error, "strerror", None) or "no valid name"
        raise InputError(f"Cannot listen on {host!r}, port {port}: {cause}. Check --host and --port.") from None
