"""Each visitor's uploads and running work, apart from everybody else's and deleted when they have gone."""

import asyncio
import shutil
import tempfile
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastapi import FastAPI

import recommender
from recommender.previewing import Preview
from ui.app.jobs import Job
from ui.app.visit import Owner

IDLE = 8 * 3600
"""Seconds for which an open page keeps its files without being touched: a shift."""
GRACE = 60
"""Seconds for which they outlive the last page, so that reloading it loses nothing."""
SWEEP = 10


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
        """A folder that only this process's user can enter, and that no route serves."""
        self.folder = self.folder or Path(tempfile.mkdtemp(prefix="recommender-upload-"))
        return self.folder

    def discard(self) -> None:
        if self.job:
            self.job.cancel()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


@dataclass
class Desk:
    draft: Draft = field(default_factory=Draft)
    learning: Job | None = None
    pages: set[str] = field(default_factory=set)
    touched: float = 0
    turn: threading.Lock = field(default_factory=threading.Lock)
    """Held while the draft is changed or shown, since a visitor can click faster than a file is read."""

    def is_abandoned(self, now: float) -> bool:
        """Work on the store is finished even if its visitor has gone."""
        writing = any(job and job.running for job in (self.draft.adding, self.learning))
        return not writing and now - self.touched > (IDLE if self.pages else GRACE)

    def clear(self) -> None:
        self.draft.discard()
        self.draft = Draft()


class Desks:
    def __init__(self) -> None:
        self._desks: dict[Owner, Desk] = {}
        self._lock = threading.Lock()

    def of(self, owner: Owner, page: str = "") -> Desk:
        if not owner[1]:
            raise recommender.InputError("This browser keeps no cookies. Allow them for this site and reload the page.")
        with self._lock:
            desk = self._desks.setdefault(owner, Desk())
            desk.pages |= {page} - {""}
            desk.touched = time.monotonic()
        return desk

    def leave(self, page: str) -> None:
        with self._lock:
            for desk in self._desks.values():
                if page in desk.pages:
                    desk.pages.remove(page)
                    desk.touched = time.monotonic()

    def sweep(self, now: float) -> None:
        with self._lock:
            stale = [owner for owner, desk in self._desks.items() if desk.is_abandoned(now)]
            gone = [self._desks.pop(owner) for owner in stale]
        for desk in gone:
            desk.clear()

    @asynccontextmanager
    async def kept_tidy(self, _: FastAPI) -> AsyncIterator[None]:
        """For as long as the server runs. Nothing is left when it stops."""

        async def sweep_forever() -> None:
            while True:
                await asyncio.sleep(SWEEP)
                await asyncio.to_thread(self.sweep, time.monotonic())

        sweeping = asyncio.create_task(sweep_forever())
        try:
            yield
        finally:
            sweeping.cancel()
            for desk in list(self._desks.values()):
                desk.clear()
