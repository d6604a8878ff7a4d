"""Copies one commit of a store into a new store, without holding up its writers.

A copy of the folder is not safe during a write: its manifest may name versions that were made after the tables were
copied. Rows are copied and not files, so a damaged table is noticed, and the texts of old versions stay behind.
"""

import json
import shutil
import stat
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from recommender.errors import InputError, ModelError, StorageError
from recommender.folders import flush, held
from recommender.store.ledger import Ledger
from recommender.store.manifest import MANIFEST_FILE, Manifest, read_manifest, write_manifest
from recommender.store.tables import OutdatedError, Tables
from recommender.store.writing import transaction
from rerank.linkage import storage
from rerank.scorers.folder import read_card

UNFINISHED = ".unfinished"
"""Ends the folder's name until it is whole."""

_LOCK_FILE = ".work.lock"


def copy_store(folder: Path, target: Path, ledger: Ledger) -> None:
    """Copying a backup restores it, so then `ledger` gains the entries of the store that it was made from."""
    if target.exists():
        raise InputError(f"{target} exists, and a backup replaces nothing. Give the name of a new folder.")
    manifest, draft = read_manifest(folder), target.with_name(target.name + UNFINISHED)
    if draft.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(draft.resolve()):
        raise InputError(f"The backup would be written to {draft}, which overlaps the store. Give another folder.")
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
    """Read each copy as the store would."""
    readers = {manifest.evidence: storage.load, manifest.model: read_card}
    readers |= {
        path.name: lambda path: json.loads(path.read_bytes()) for path in side_files(draft) if path.suffix == ".json"
    }
    for name in filter(None, readers):
        try:
            readers[name](draft / name)
        except (ModelError, ValueError):
            remedy = "Run `link --store --refit`" if name == manifest.evidence else "Replace it from an earlier backup"
            raise StorageError(f"{folder / name} is damaged, so no backup was made. {remedy}.") from None


def _clear(draft: Path) -> None:
    """Of what a killed backup has left."""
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
            f"{folder / lost[0]} is missing or unreadable. Check its permissions, or restore the store from a backup."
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
