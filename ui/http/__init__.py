"""The HTTP API, and the server that carries it and the app."""

from ui.http.api import create_api
from ui.http.server import run

__all__ = ["create_api", "run"]
