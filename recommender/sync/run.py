"""One round: read each source, link, and deliver the changes. A part that fails does not hold up the others."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from index.errors import ModelError
from index.progress import Progress, silent
from recommender.api import Store
from recommender.errors import BusyError, InputError
from recommender.logs.profile import load_profile
from recommender.sync.folder import FolderTarget, check_mounted, read_folder
from recommender.sync.outbox import Receiver, deliver_changes, outbox_of
from recommender.sync.settings import Source, SyncSettings, Target
from recommender.sync.status import FOLDER, SourceStatus, Status

logger = logging.getLogger(__name__)


@dataclass
class Synced:
    added: int = 0
    updated: int = 0
    delivered: int = 0
    status: Status = field(default_factory=Status)


def sync(store: Store, settings: SyncSettings, progress: Progress = silent) -> Synced:
    """Make one round. What fails is logged and kept in the status, and is tried again in the next.

    Raises:
        BusyError: Another round is under way.
    """
    check_extras(settings)
    with locked_status(store) as status:
        done, now, before = Synced(status=status), datetime.now(UTC), status.sources
        status.sources = {
            name: before.get(name) or SourceStatus(started=now, quiet_after=source.quiet_after)
            for name, source in settings.source.items()
        }
        for name, source in settings.source.items():
            own = status.sources[name]
            own.quiet_after, errors = source.quiet_after, {name: own.error}
            with noted(errors, name):
                _read(store, source, own, store.folder / FOLDER / f"{name}.npy", done, progress)
            own.error = errors.get(name, "")
            status.save(store.folder)
        with noted(status.errors, "linking"):
            store.link(progress=progress)
        with noted(status.errors, "target"):
            if settings.target and "linking" not in status.errors and store.info().tenants:
                done.delivered = deliver_changes(store, _receiver(settings.target, store, status))
    return done


def check_extras(settings: SyncSettings) -> None:
    if any(each and each.url for each in (*settings.source.values(), settings.target)) and not find_spec("sqlalchemy"):
        raise InputError("A database needs SQLAlchemy, which is missing. In a clone, run: pip install '.[sql]'")


@contextmanager
def locked_status(store: Store) -> Iterator[Status]:
    """Yield the status to change, and save it."""
    (store.folder / FOLDER).mkdir(exist_ok=True)
    try:
        lock = FileLock(store.folder / FOLDER / "lock").acquire(timeout=5)
    except Timeout:
        raise BusyError("Another `sync` is at work on {folder}. Wait for it to end.", folder=store.folder) from None
    with lock:
        yield (status := Status.of(store.folder))
        status.save(store.folder)


@contextmanager
def noted(errors: dict[str, str], part: str) -> Iterator[None]:
    """Keep a part's failure in `errors` and log it when it is new, or take it out when the part works again."""
    try:
        yield
    except BusyError:
        logger.info("The store is busy, so %s waits for the next round.", part)
    except (InputError, ModelError, OSError) as error:
        if errors.get(part) != str(error):
            logger.warning("%s fails. %s", part, error)
        errors[part] = str(error)
    except Exception as error:  # Without its own text, which may quote a record.
        errors[part] = f"An unexpected {type(error).__name__}."
        logger.error("%s fails. %s\n%s", part, errors[part], "".join(traceback.format_tb(error.__traceback__)))
    else:
        if errors.pop(part, ""):
            logger.info("%s works again.", part)


def _read(store: Store, source: Source, status: SourceStatus, seen: Path, done: Synced, progress: Progress) -> None:
    # A bad row must not keep the database's others out. A file is set aside whole, to be exported again.
    profile = load_profile(source.profile, {"skip_bad_rows": True} if source.url else {})

    if status.settings != (checksum := source.checksum):
        status.files = {name: file for name, file in status.files.items() if not file.reason}
        status.settings, status.marks, status.read_whole = checksum, [], None

    # A database has today's version of a row, even where that is an earlier one again.
    def ingest(rows: Path | pd.DataFrame, revert: bool = True) -> None:
        asked: dict[str, Any] = {"omit": source.omit, "revert": revert, "keyed": bool(source.url)}
        ingested = store.ingest(rows, **asked, profile=profile, progress=progress)
        done.added, done.updated = done.added + ingested.added, done.updated + ingested.updated
        if ingested.added or ingested.updated:
            status.arrived = datetime.now(UTC)

    if source.folder:
        read_folder(source.folder, source.settle.total_seconds(), status, ingest)
    else:
        from recommender.sync.database import read_query

        read_query(source, status, seen, ingest)


def _receiver(target: Target, store: Store, status: Status) -> Receiver:
    if target.folder:
        check_mounted(target.folder, status.mounts)
        return FolderTarget(target.folder, is_new=not outbox_of(store).exists())
    from recommender.sync.database import TableTarget

    return TableTarget(target.url or "", target.table)
