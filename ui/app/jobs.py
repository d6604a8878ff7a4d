"""Long work in a thread of its own, which a page can follow and cancel."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Literal

from recommender import InputError, ModelError

logger = logging.getLogger(__name__)

Progress = Callable[[str, int, int], None]

TICK_SECONDS = 0.3
"""Seconds between two looks at a job."""

_TURNS = {name: threading.Lock() for name in ("linking", "adding", "learning", "measuring")}
"""One job of a kind runs at a time, which leaves processor and memory for those who search."""


class Job:
    def __init__(self, name: str, work: Callable[[Progress], Any]) -> None:
        self.name, self.id, self.started = name, secrets.token_hex(8), time.monotonic()
        self.state: Literal["running", "done", "cancelled", "failed"] = "running"
        self.stage, self.done, self.total = "waiting", 0, 0
        self.result: Any = None
        self.error: Exception | None = None
        self.cancelling = False
        threading.Thread(target=self._run, args=(work,), name=name, daemon=True).start()

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)

    def cancel(self) -> None:
        self.cancelling = True

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.cancelling:
            raise CancelledError
        self.stage, self.done, self.total = stage, int(done), int(total)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            while not _TURNS[self.name].acquire(timeout=TICK_SECONDS):
                self._progress("waiting", 0, 0)
            try:
                self._progress("read", 0, 0)
                self.result, self.state = work(self._progress), "done"
            finally:
                _TURNS[self.name].release()
        except CancelledError:
            self.state = "cancelled"
        except Exception as error:
            if not isinstance(error, InputError | ModelError):
                logger.exception("The job %r failed.", self.name)
            self.error, self.state = error.with_traceback(None), "failed"
