"""Copies one commit of a store, and puts a copy back, repeating what has been forgotten since.

A copy of the folder is not safe during a write: its manifest may name versions that were made after the tables were
copied. Rows are copied and not files, so a damaged table is noticed, and the texts of old versions stay behind.
"""

import json
import logging
import shutil
import stat
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from recommender.errors import InputError, ModelError, StorageError
from recommender.folders import flush, held, unwritable
from recommender.store import forgetting
from recommender.store.compaction import long_work
from recommender.store.ledger import Ledger
from recommender.store.manifest import MANIFEST_FILE, Manifest, read_manifest, write_manifest
from recommender.store.schema import PAIR, among
from recommender.store.snapshot import Snapshot
from recommender.store.tables import TABLES_FOLDER, OutdatedError, Tables
from recommender.store.transaction import Transaction, transaction, working
from rerank.linkage import storage
from rerank.models.folder import read_card

logger = logging.getLogger(__name__)

UNFINISHED = ".unfinished"
"""Ends the folder's name until it is whole."""

_LOCK_FILE = ".work.lock"


def copy_store(folder: Path, target: Path, ledger: Ledger) -> None:
    """Copy a store's last commit into the new folder `target`.

    Copying a backup restores it, so then `ledger` gains the entries of the store that it was made from.
    """
    if target.exists():
        raise InputError(
            "{target} exists, and a backup replaces nothing. Give the name of a new folder.", target=target
        )
    manifest, draft = read_manifest(folder), target.with_name(target.name + UNFINISHED)
    if draft.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(draft.resolve()):
        raise InputError(
            "The backup would be written to {draft}, which overlaps the store. Give another folder.", draft=draft
        )
    with ExitStack() as afterwards:
        with held(draft, draft / _LOCK_FILE, "backup"):
            afterwards.callback(shutil.rmtree, draft, ignore_errors=True)
            draft.chmod(folder.stat().st_mode | stat.S_IRWXU)
            _clear(draft)
            _copy_files(folder, manifest, draft)
            _check_models(folder, manifest, draft)
            _copy_tables(Tables(folder, manifest), draft)
        if manifest.copied_from:
            ledger.take_over(Ledger(Path(manifest.copied_from)))
        else:
            Ledger.of(folder).start()
        draft.rename(target)
    flush(target.parent)


def side_files(folder: Path) -> list[Path]:
    """Return whatever lies beside the manifest, such as the server's credentials."""
    others = (path for path in folder.glob("[!.]*") if path.name != MANIFEST_FILE and path.suffix != ".safetensors")
    return list(filter(Path.is_file, others))


def _check_models(folder: Path, manifest: Manifest, draft: Path) -> None:
    """Raise if a copied model or JSON file is damaged, by reading each as the store would."""
    readers = {manifest.evidence: storage.load, manifest.model: read_card}
    readers |= {
        path.name: lambda path: json.loads(path.read_bytes()) for path in side_files(draft) if path.suffix == ".json"
    }
    for name in filter(None, readers):
        try:
            readers[name](draft / name)
        except (ModelError, ValueError):
            remedy = "Run `link --store --refit`" if name == manifest.evidence else "Replace it from an earlier backup"
            raise StorageError(
                "{path} is damaged, so no backup was made. {remedy}.", path=folder / name, remedy=remedy
            ) from None


def _clear(draft: Path) -> None:
    """Empty the draft folder of what a killed backup has left."""
    for path in set(draft.iterdir()) - {draft / _LOCK_FILE}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _copy_files(folder: Path, manifest: Manifest, draft: Path) -> None:
    model = (folder / manifest.model).rglob("*") if manifest.model else ()
    try:
        for path in filter(Path.is_file, (folder / manifest.evidence, *model, *side_files(folder))):
            (copy := draft / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    finally:
        now = read_manifest(folder)
        if (now.evidence, now.model) != (manifest.evidence, manifest.model):
            raise OutdatedError(folder)
    if lost := [name for name in (manifest.evidence, manifest.model) if not (draft / name).exists()]:
        raise StorageError(
            "{path} is missing or unreadable. Check its permissions, or restore the store from a backup.",
            path=folder / lost[0],
        )
    for path in draft.rglob("*"):
        flush(path)


def _copy_tables(tables: Tables, draft: Path) -> None:
    write_manifest(draft, replace(tables.manifest, tables={}))
    with transaction(draft) as change:
        for table in tables.manifest.tables:
            change.rewrite(table, tables.parts(table))
        origin = tables.manifest.copied_from or str(Ledger.of(tables.folder).folder)
        change.set(revision=tables.manifest.revision, copied_from=origin)


def restore(backup: Path, folder: Path) -> Path | None:
    """Put a copy of a backup in a store's place, and return where the store that was there has gone.

    That store's credentials stay in use, since they are the newer.
    """
    read_manifest(backup)
    if backup.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            "The backup {backup} lies in the store that it would replace. Give one from elsewhere.", backup=backup
        )
    occupied = folder.is_file() or any(folder.glob("*"))
    if occupied and not ((folder / MANIFEST_FILE).exists() or (folder / TABLES_FOLDER).is_dir()):
        raise InputError("{folder} exists and is no store. Give the store's folder, or a new one.", folder=folder)
    real, stamp = folder.resolve(), f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    draft, aside = (real.with_name(f"{real.name}.{name}-{stamp}") for name in ("restoring", "replaced"))
    try:
        with working(folder) if occupied else nullcontext():
            copy_store(backup, draft, Ledger.of(folder))
            for path in side_files(folder):
                shutil.copy(path, draft)
            _forget_as_in(folder, draft)
        if real.exists():
            real.rename(aside) if occupied else real.rmdir()
        draft.rename(real)
    except OSError as error:
        raise unwritable(folder, error) from None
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
        to_erase = history[forgetting.erased(history, erased)]
        rows = [row for entry in entries for row in entry.tombstones]
        with transaction(folder) as change:
            _repeat(change, snapshot, to_erase, pd.DataFrame(rows, columns=["digest", "tenant_digest"], dtype="str"))
            change.set(revision=max(change.revision, ledger.revision), run=max(snapshot.manifest.run, entries[-1].run))
    forgetting.check_swept(folder, snapshot.manifest)
    if len(to_erase):
        logger.info("The store was restored. Records forgotten again: %s.", f"{len(to_erase):,}")


def _forget_as_in(replaced: Path, draft: Path) -> None:
    """Forget in `draft` what the replaced store has forgotten, if it can be read. It may know more than the ledger."""
    forgotten = None
    with suppress(InputError):
        tables = Snapshot.of(replaced).tables
        forgotten = pd.concat([tables.read("forgotten"), forgetting.of_links(tables.read("changes", PAIR))])
    if forgotten is not None and len(forgotten):
        snapshot = Snapshot.of(draft)
        history = snapshot.history()
        history = history[~among(history["key"], tables.read("records", ["key"])["key"])]  # Some were revived.
        with long_work(draft), transaction(draft) as change:
            _repeat(change, snapshot, history[forgetting.barred(history, forgotten)], forgotten)
            change.set(revision=snapshot.manifest.revision)  # The ledger's entries are still to come.


def _repeat(change: Transaction, snapshot: Snapshot, to_erase: pd.DataFrame, forgotten: pd.DataFrame) -> None:
    history = snapshot.history()
    left = history[~among(history["key"], to_erase["key"])]
    if len(to_erase):
        forgetting.erase(change, snapshot, to_erase)
    change.append("forgotten", forgotten[~among(forgotten["digest"], snapshot.tables.read("forgotten")["digest"])])
    links = forgetting.returning_links(left["key"], left, forgotten)
    change.append("changes", links.assign(change="added", confidence=float("nan"), reason="", run=0))
