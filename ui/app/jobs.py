"""Long work in a thread of its own, which a page watches and may cancel."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Literal

from recommender import InputError, ModelError

logger = logging.getLogger(__name__)

Progress = Callable[[str, int, int], None]

TICK = 0.3
"""Seconds between two looks at a job."""

_TURNS = {name: threading.Lock() for name in ("linking", "adding", "learning")}
"""One job of a kind runs at a time, which leaves processor and memory for those who search."""


class Job:
    def __init__(self, name: str, work: Callable[[Progress], Any]) -> None:
        self.name = name
        self.state: Literal["running", "done", "cancelled", "failed"] = "running"
        self.stage, self.done, self.total = "waiting", 0, 0
        self.result: Any = None
        self.error = ""
        """What a person can mend. Blank if the failure is ours."""
        self.cancelling = False
        self._started = time.monotonic()
        self._told: set[str] = set()
        threading.Thread(target=self._run, args=(work,), name=name, daemon=True).start()

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self._started)

    def cancel(self) -> None:
        self.cancelling = True

    def is_news_to(self, page: str) -> bool:
        """True once for each page that asks."""
        is_news = page not in self._told
        self._told.add(page)
        return is_news

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.cancelling:
            raise CancelledError
        self.stage, self.done, self.total = stage, int(done), int(total)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            while not _TURNS[self.name].acquire(timeout=TICK):
                self._progress("waiting", 0, 0)
            try:
                self._progress("read", 0, 0)
                self.result, self.state = work(self._progress), "done"
            finally:
                _TURNS[self.name].release()
        except CancelledError:
            self.state = "cancelled"
        except (InputError, ModelError) as error:
            self.error, self.state = str(error), "failed"
        except Exception:
            logger.exception("The job %r failed.", self.name)
            self.state = "failed"
