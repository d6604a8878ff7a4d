"""Makes a round of `sync` now and then, and each day the morning report and a backup."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from recommender import InputError, Store
from recommender.sync.run import locked_status, noted, sync
from ui.report import MorningReport
from ui.service.settings import Daily, Settings
from ui.translation import translator_for

logger = logging.getLogger(__name__)


def tend(store: Store, settings: Settings, now: datetime) -> None:
    """Do what is due. Each day's file shows that its work is done, so a restart neither repeats nor skips any."""
    if settings.source or settings.target:
        sync(store, settings)
    with locked_status(store) as status:
        with noted(status.errors, "report"):
            if reports := settings.report:
                words = translator_for(reports.language)
                _daily(
                    reports, "report-{}.html", now, lambda path: MorningReport(store.report(), words, []).write(path)
                )
        with noted(status.errors, "backup"):
            if settings.backup:
                _daily(settings.backup, "backup-{}", now, store.backup)


def _daily(daily: Daily, name: str, now: datetime, write: Callable[[Path], None]) -> None:
    """Write today's file once it is time, and only then delete those of ours that have expired."""
    path = daily.folder / name.format(now.date())
    if now.time() < daily.at or path.exists():
        return
    daily.folder.mkdir(parents=True, exist_ok=True)
    write(path)
    oldest = name.format((now - daily.keep).date())
    for old in daily.folder.glob(name.format("[0-9]" * 4 + "-[01][0-9]-[0-3][0-9]")):
        if old.name < oldest:
            shutil.rmtree(old) if old.is_dir() else old.unlink()


@contextmanager
def scheduled(store: Store, settings: Settings) -> Iterator[None]:
    """Tend the store in a thread for as long as the block runs. A round that is cut off does no harm."""
    over = threading.Event()

    def repeat() -> None:
        while not over.is_set():
            try:
                tend(store, settings, datetime.now())
            except (InputError, OSError) as error:
                logger.warning("A round was left out. %s", error)
            over.wait(settings.server.sync_every.total_seconds())

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
