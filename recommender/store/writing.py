"""Changes a store all at once or not at all.

Long work (ingest, link, forget) has one writer at a time. A commit is short and has its own lock, so people can decide
while such work runs.
"""

import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from index.cache import first_line
from recommender.errors import BusyError, InputError, ModelError
from recommender.store.manifest import MANIFEST_FILE, Manifest, Pin, flush, read_manifest, write_manifest
from recommender.store.schema import SCHEMAS
from recommender.store.snapshot import DERIVED_FOLDER
from recommender.store.tables import LONGEST_LIST, TABLES_FOLDER, connect

WORK_PATIENCE, COMMIT_PATIENCE = 5.0, 60.0
"""The seconds that a writer waits for each lock."""
COMPACT_EVERY = 50
"""Commits. Each leaves a small file in the tables that it touches."""
KEPT_FOR_READERS = timedelta(hours=1)

_FOR_EVER = timedelta(days=10_000)
_NO_COMPACTION = {"target_rows_per_fragment": 1, "materialize_deletions": False}


def create_store(folder: Path) -> None:
    """Hidden files do not count, since a killed attempt leaves some."""
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or (names and MANIFEST_FILE not in names):
        raise InputError(f"{folder} exists and is no store. Give a new or empty folder.")
    with _locked(folder, ".commit.lock", COMMIT_PATIENCE):
        if not (folder / MANIFEST_FILE).exists():
            write_manifest(folder, Manifest())


def working(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, ".work.lock", WORK_PATIENCE)


class Transaction:
    """Writes new versions of tables. No reader sees them until the manifest names them."""

    def __init__(self, folder: Path) -> None:
        self.folder, before = folder, read_manifest(folder)
        self.revision = before.revision + 1
        self.manifest = replace(before, revision=self.revision)

    def set(self, **fields: Any) -> None:
        self.manifest = replace(self.manifest, **fields)

    def append(self, table: str, rows: pd.DataFrame) -> None:
        if len(rows):
            self._add(table, self._arrow(table, rows))

    def upsert_records(self, rows: pd.DataFrame, vectors: np.ndarray) -> None:
        flat = pa.array(vectors.astype(np.float16).ravel())
        data = self._arrow("records", rows).append_column(
            "vector", pa.FixedSizeListArray.from_arrays(flat, vectors.shape[1])
        )
        if "records" not in self.manifest.tables:
            self._add("records", data)
            return
        opened = self._open("records")
        opened.merge_insert("key").when_matched_update_all().when_not_matched_insert_all().execute(data)
        self._pin("records", opened)

    def delete(self, table: str, column: str, values: Collection[str]) -> None:
        from lancedb.expr import col

        if table in self.manifest.tables and len(values):
            opened, listed = self._open(table), list(values)
            for start in range(0, len(listed), LONGEST_LIST):
                opened.delete(col(column).isin(listed[start : start + LONGEST_LIST]))
            self._pin(table, opened)

    def drop(self, table: str) -> None:
        """What is added afterwards starts a new table, and `sweep` removes the old one with all its versions."""
        self.set(tables={name: pin for name, pin in self.manifest.tables.items() if name != table})

    def rewrite(self, table: str, parts: Iterator[pa.Table]) -> None:
        """Replace a table, so that no old version keeps what `parts` leave out."""
        self.drop(table)
        for part in parts:
            if len(part):
                self._add(table, part)

    def compact(self) -> None:
        """Versions that an earlier commit replaced are removed, and the pinned one never is."""
        for table, pin in self.manifest.tables.items():
            opened = self._open(table)
            if opened.version == pin.version:
                opened.optimize(cleanup_older_than=KEPT_FOR_READERS, compaction_options=_NO_COMPACTION)
            opened.optimize(cleanup_older_than=_FOR_EVER)
            self._pin(table, opened, pin.stamp)
        self.set(compacted=self.revision)

    def _add(self, table: str, data: pa.Table) -> None:
        if table in self.manifest.tables:
            opened = self._open(table)
            opened.add(data)
            if opened.version % COMPACT_EVERY == 0:  # People may decide for weeks without a run.
                opened.optimize(cleanup_older_than=_FOR_EVER)
        else:
            opened = connect(self.folder).create_table(f"{table}-{uuid.uuid4().hex[:8]}", data)
        self._pin(table, opened)

    def _open(self, table: str) -> Any:
        """At its pinned content, whatever a killed writer has left on top of that."""
        pin = self.manifest.tables[table]
        opened = connect(self.folder).open_table(pin.name)
        if opened.version != pin.version:
            opened.restore(pin.version)
        return opened

    def _pin(self, table: str, opened: Any, stamp: str = "") -> None:
        self.set(
            tables=self.manifest.tables | {table: Pin(opened.name, opened.version, stamp or uuid.uuid4().hex[:16])}
        )

    def _arrow(self, table: str, rows: pd.DataFrame) -> pa.Table:
        schema = SCHEMAS[table]
        rows = rows.assign(revision=self.revision)[schema.names]
        return pa.Table.from_pandas(rows, schema, preserve_index=False).replace_schema_metadata()


@contextmanager
def transaction(folder: Path) -> Iterator[Transaction]:
    """Commits when the block ends without an error."""
    with _locked(folder, ".commit.lock", COMMIT_PATIENCE):
        started, change = time.time() - 2, Transaction(folder)  # Some file systems round times by two seconds.
        try:
            yield change
            for path in (folder / TABLES_FOLDER).rglob("*"):
                if path.stat().st_mtime >= started:
                    flush(path)
            write_manifest(folder, change.manifest)
        except (InputError, ModelError):
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(_unwritable(folder, error)) from error


def tidy(folder: Path) -> None:
    """Compact the tables now and then, and sweep. Only the holder of the work lock may."""
    manifest = read_manifest(folder)
    if manifest.revision - manifest.compacted >= COMPACT_EVERY:
        with transaction(folder) as change:
            change.compact()
    sweep(folder)


def sweep(folder: Path) -> None:
    """Remove the tables, models and indexes that the manifest does not name: replaced ones, and unfinished ones."""
    with _locked(folder, ".commit.lock", COMMIT_PATIENCE):
        manifest = read_manifest(folder)
        named = {manifest.evidence, manifest.model, *(pin.name for pin in manifest.tables.values())}
        tables = (path for table in SCHEMAS for path in (folder / TABLES_FOLDER).glob(f"{table}-*.lance"))
        models = (*folder.glob("evidence-*.safetensors"), *folder.glob("model-" + "[0-9a-f]" * 8))
        for path in (*tables, *models, *(folder / DERIVED_FOLDER).glob("*")):
            if path.name.removesuffix(".lance") not in named:
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


@contextmanager
def _locked(folder: Path, name: str, patience: float) -> Iterator[None]:
    lock = FileLock(folder / name)
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise BusyError(f"Another writer is using the store {folder}. Try again when it has finished.") from None
    except OSError as error:
        raise InputError(_unwritable(folder, error)) from None
    try:
        yield
    finally:
        lock.release()


def _unwritable(folder: Path, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or first_line(error)
    return f"Cannot write to the store {folder} ({cause}). It is as it was. Check its permissions and the free space."
