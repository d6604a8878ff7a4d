"""Puts a backup in a store's place, and repeats in it what has been forgotten since."""

import logging
import shutil
from contextlib import nullcontext, suppress
from datetime import datetime
from pathlib import Path

import pandas as pd

from recommender.errors import InputError
from recommender.store import forgetting, locks, tombstones
from recommender.store.backup import copy_store, side_files
from recommender.store.ledger import Ledger
from recommender.store.manifest import MANIFEST_FILE, read_manifest
from recommender.store.schema import PAIR, among
from recommender.store.snapshot import Snapshot
from recommender.store.tables import TABLES_FOLDER
from recommender.store.upkeep import long_work
from recommender.store.writing import Transaction, transaction

logger = logging.getLogger(__name__)


def restore(backup: Path, folder: Path) -> Path | None:
    """Return where the store that was there has gone. Its credentials stay in use, since they are the newer."""
    read_manifest(backup)
    if backup.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The backup {backup} lies in the store that it would replace. Give one from elsewhere.")
    occupied = folder.is_file() or any(folder.glob("*"))
    if occupied and not ((folder / MANIFEST_FILE).exists() or (folder / TABLES_FOLDER).is_dir()):
        raise InputError(f"{folder} exists and is no store. Give the store's folder, or a new one.")
    real, stamp = folder.resolve(), f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    draft, aside = (real.with_name(f"{real.name}.{name}-{stamp}") for name in ("restoring", "replaced"))
    try:
        with locks.working(folder) if occupied else nullcontext():
            copy_store(backup, draft, Ledger.of(folder))
            for path in side_files(folder):
                shutil.copy(path, draft)
            _forget_as_in(folder, draft)
        if real.exists():
            real.rename(aside) if occupied else real.rmdir()
        draft.rename(real)
    except OSError as error:
        raise locks.unwritable(folder, error) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    catch_up(folder)
    return aside if occupied else None


def catch_up(folder: Path) -> None:
    """Apply the entries of the ledger that are later than the store."""
    with long_work(folder, migrate=False):
        snapshot, ledger = Snapshot.of(folder), Ledger.of(folder)
        if not (entries := ledger.after(snapshot.manifest.revision)):
            return
        history, erased = snapshot.history(), [digest for entry in entries for digest in entry.erased]
        doomed = history[tombstones.erased(history, erased)]
        rows = [row for entry in entries for row in entry.tombstones]
        with transaction(folder) as change:
            _repeat(change, snapshot, doomed, pd.DataFrame(rows, columns=["digest", "tenant_digest"], dtype="str"))
            change.set(revision=max(change.revision, ledger.revision), run=max(snapshot.manifest.run, entries[-1].run))
    forgetting.check_swept(folder, snapshot.manifest)
    if len(doomed):
        logger.info("The store was restored. Records forgotten again: %s.", f"{len(doomed):,}")


def _forget_as_in(replaced: Path, draft: Path) -> None:
    """The store that is replaced may know more than the ledger, if it can still be read."""
    forgotten = None
    with suppress(InputError):
        tables = Snapshot.of(replaced).tables
        forgotten = pd.concat([tables.read("forgotten"), tombstones.of_links(tables.read("changes", PAIR))])
    if forgotten is not None and len(forgotten):
        snapshot = Snapshot.of(draft)
        history = snapshot.history()
        history = history[~among(history["key"], tables.read("records", ["key"])["key"])]  # Some were revived.
        with long_work(draft), transaction(draft) as change:
            _repeat(change, snapshot, history[tombstones.barred(history, forgotten)], forgotten)
            change.set(revision=snapshot.manifest.revision)  # The ledger's entries are still to come.


def _repeat(change: Transaction, snapshot: Snapshot, doomed: pd.DataFrame, forgotten: pd.DataFrame) -> None:
    history = snapshot.history()
    left = history[~among(history["key"], doomed["key"])]
    if len(doomed):
        forgetting.erase(change, snapshot, doomed)
    change.append("forgotten", forgotten[~among(forgotten["digest"], snapshot.tables.read("forgotten")["digest"])])
    links = tombstones.returning_links(left["key"], left, forgotten)
    change.append("changes", links.assign(change="added", confidence=float("nan"), reason="", run=0))
