"""Keeps small linear algebra on one thread."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

FAISS_IS_SAFE = sys.platform != "darwin"
"""On macOS, FAISS and PyTorch each bring an OpenMP, and two in one process crash it."""


@contextmanager
def single_threaded() -> Iterator[None]:
    """Thousands of small products gain little from threads, and on a busy machine they wait for them far longer."""
    with _pools().limit(limits=1):
        yield


@cache
def _pools() -> ThreadpoolController:
    """It finds only the libraries that are loaded."""
    import scipy.linalg  # noqa: F401

    if FAISS_IS_SAFE:
        import faiss  # noqa: F401
    return ThreadpoolController()
