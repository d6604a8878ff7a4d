"""Keeps a server's memory flat."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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
