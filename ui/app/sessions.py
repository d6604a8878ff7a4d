"""Each user's uploads and long jobs, apart from everybody else's and deleted when they have gone."""

import asyncio
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI

import recommender
from recommender import InputError, ModelError
from recommender.logs.preview import Preview
from ui.app.context import Owner

logger = logging.getLogger(__name__)

Progress = Callable[[str, int, int], None]

TICK_SECONDS = 0.3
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
        """Return True the first time that a page asks about this job, and False after that."""
        is_news = page not in self._told
        self._told.add(page)
        return is_news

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
        except (InputError, ModelError) as error:
            self.error, self.state = error.message, "failed"
        except Exception:
            logger.exception("The job %r failed.", self.name)
            self.state = "failed"


IDLE_SECONDS = 8 * 3600
"""Seconds for which an open page keeps its files without being touched: a shift."""
GRACE_SECONDS = 60
"""Seconds for which they outlive the last page, so that reloading it loses nothing."""
SWEEP_SECONDS = 10


@dataclass
class Draft:
    """One back-fill, from its files to its result."""

    folder: Path | None = None
    files: list[Path] = field(default_factory=list)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """The corrections of the mapping, by table and field."""
    settings: dict[str, Any] = field(default_factory=dict)
    preview: Preview | None = None
    linking: Job | None = None
    adding: Job | None = None

    @property
    def job(self) -> Job | None:
        return self.adding or self.linking

    def place(self) -> Path:
        """Return the upload folder, made on first use. Only this process's user can enter it; no route serves it."""
        self.folder = self.folder or Path(tempfile.mkdtemp(prefix="recommender-upload-"))
        return self.folder

    def discard(self) -> None:
        if self.job:
            self.job.cancel()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


@dataclass
class Session:
    draft: Draft = field(default_factory=Draft)
    learning: Job | None = None
    pages: set[str] = field(default_factory=set)
    touched: float = 0
    turn: threading.Lock = field(default_factory=threading.Lock)
    """Held while the draft is changed or shown, since a user can click faster than a file is read."""

    def is_abandoned(self, now: float) -> bool:
        """Return whether the session has expired. It never does while one of its jobs writes to the store."""
        writing = any(job and job.running for job in (self.draft.adding, self.learning))
        return not writing and now - self.touched > (IDLE_SECONDS if self.pages else GRACE_SECONDS)

    def clear(self) -> None:
        self.draft.discard()
        self.draft = Draft()


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[Owner, Session] = {}
        self._lock = threading.Lock()

    def of(self, owner: Owner, page: str = "") -> Session:
        if not owner[1]:
            raise recommender.InputError("This browser keeps no cookies. Allow them for this site and reload the page.")
        with self._lock:
            session = self._sessions.setdefault(owner, Session())
            session.pages |= {page} - {""}
            session.touched = time.monotonic()
        return session

    def leave(self, page: str) -> None:
        with self._lock:
            for session in self._sessions.values():
                if page in session.pages:
                    session.pages.remove(page)
                    session.touched = time.monotonic()

    def sweep(self, now: float) -> None:
        with self._lock:
            stale = [owner for owner, session in self._sessions.items() if session.is_abandoned(now)]
            gone = [self._sessions.pop(owner) for owner in stale]
        for session in gone:
            session.clear()

    @asynccontextmanager
    async def kept_tidy(self, _: FastAPI) -> AsyncIterator[None]:
        """Delete abandoned sessions for as long as the server runs, and all of them when it stops."""

        async def sweep_forever() -> None:
            while True:
                await asyncio.sleep(SWEEP_SECONDS)
                await asyncio.to_thread(self.sweep, time.monotonic())

        sweeping = asyncio.create_task(sweep_forever())
        try:
            yield
        finally:
            sweeping.cancel()
            for session in list(self._sessions.values()):
                session.clear()
