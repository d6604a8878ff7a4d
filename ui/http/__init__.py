"""The HTTP API, and the server that carries it and the app."""

from ui.http.server import create_api, run

__all__ = ["create_api", "run"]
