"""What the server holds for each browser: its uploads and jobs, and the question that it is working on.

None of it is needed to store a click. Decisions are in the store.
"""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from fastapi import FastAPI

from ui.app.drafts import Draft
from ui.app.jobs import Job

IDLE_SECONDS = 8 * 3600
"""Seconds for which files are kept without being touched: a shift."""
CLAIM_SECONDS = 600
"""Seconds for which a question that one person was shown is not given to another."""
KEPT_RESULTS = 4
"""The results of so many back-fills stay in memory. An older one keeps its files and settings."""
SWEEP_SECONDS = 60

Key = tuple[str, str]
"""A record's tenant and id, or an audit's id and one of its items."""


@dataclass
class Session:
    browser: str
    """The secret of its cookie."""
    draft: Draft = field(default_factory=Draft)
    turn: threading.Lock = field(default_factory=threading.Lock)
    """Held while the draft is changed or shown."""
    learning: Job | None = None
    measuring: Job | None = None
    decided: list[str] = field(default_factory=list)
    """The ids of its decisions, for the key that undoes the last."""
    audited: list[Key] = field(default_factory=list)
    helped: dict[Key, str] = field(default_factory=dict)
    """The id of each "this helped", so that a second click takes it back."""
    skipped: list[Key] = field(default_factory=list)
    claims: dict[str, tuple[Key, float]] = field(default_factory=dict)
    """The question of each kind that it was shown last, and when."""
    entry: str = ""
    """What was typed into the board's box."""
    touched: float = 0

    @property
    def jobs(self) -> list[Job]:
        return list(filter(None, [self.draft.job, self.learning]))

    def claim(self, kind: str, key: Key) -> None:
        self.claims[kind] = key, time.monotonic()

    def forget(self, decision_id: str) -> None:
        self.decided = [each for each in self.decided if each != decision_id]
        self.helped = {key: each for key, each in self.helped.items() if each != decision_id}

    def is_abandoned(self, now: float) -> bool:
        return now - self.touched > IDLE_SECONDS and not any(job.running for job in self.jobs)

    def clear(self) -> None:
        self.draft.discard()
        self.draft = Draft()


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], Session] = {}
        self._lock, self._assigning = threading.Lock(), threading.Lock()

    def of(self, name: str, browser: str) -> Session:
        """Return the session of a login in a browser. Several people may share the first, or use the second in turn.

        Without a cookie, it lasts for this request alone.
        """
        with self._lock:
            session = self._sessions.setdefault((name, browser), Session(browser)) if browser else Session("")
            session.touched = time.monotonic()
        return session

    @contextmanager
    def assigning(self, session: Session, kind: str) -> Iterator[set[Key]]:
        """Yield the questions of a kind that others are working on. Meanwhile nobody else can claim one."""
        with self._assigning:
            session.claims.pop(kind, None)
            claims = (each.claims.get(kind) for each in list(self._sessions.values()))
            yield {key for key, since in filter(None, claims) if time.monotonic() - since < CLAIM_SECONDS}

    def make_room(self) -> None:
        runs = [
            (draft.linking.started, draft) for each in list(self._sessions.values()) if (draft := each.draft).linking
        ]
        for _, draft in sorted(runs, key=lambda run: run[0])[:-KEPT_RESULTS]:
            if not (draft.job and draft.job.running):
                draft.reopen()

    def end(self, browser: str) -> None:
        self._delete([owner for owner in list(self._sessions) if owner[1] == browser])

    def sweep(self, now: float) -> None:
        self._delete([owner for owner, session in list(self._sessions.items()) if session.is_abandoned(now)])

    def _delete(self, owners: list[tuple[str, str]]) -> None:
        with self._lock:
            gone = [self._sessions.pop(owner, None) for owner in owners]
        for session in filter(None, gone):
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
            self._delete(list(self._sessions))
