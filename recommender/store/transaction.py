"""Changes a store all at once or not at all, under locks that end with their process.

Long work (ingest, link, forget) has one writer at a time. A commit is short and has its own lock, so people can decide
while such work runs. Training has a third, since it touches nothing but its own folder until it commits.
"""

import time
import uuid
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from index.messages import Message
from recommender.errors import BusyError, InputError, ModelError, StorageError
from recommender.folders import cause, flush, is_full
from recommender.store.ledger import Ledger
from recommender.store.manifest import FORMAT_VERSION, MANIFEST_FILE, Manifest, Pin, read_manifest, write_manifest
from recommender.store.schema import SCHEMAS, vector_column
from recommender.store.tables import ROWS_PER_PART, TABLES_FOLDER, Tables, connect, open_latest

WORK_PATIENCE, COMMIT_PATIENCE = 5.0, 60.0
"""The seconds that a writer waits for each lock."""


def working(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "work", WORK_PATIENCE, Message("Another writer"))


def committing(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "commit", COMMIT_PATIENCE, Message("Another writer"))


def training(folder: Path) -> AbstractContextManager[None]:
    return _locked(folder, "train", 0, Message("Another training"))


def unwritable(folder: Path, error: Exception) -> StorageError:
    remedy = "Make room on its disk" if is_full(error) else "Check its permissions and its disk"
    return StorageError(
        "Cannot write to the store {folder} ({cause}). It is as it was. {remedy}.",
        folder=folder,
        cause=cause(error),
        remedy=remedy,
    )


@contextmanager
def _locked(folder: Path, name: str, patience: float, rival: Message) -> Iterator[None]:
    lock = FileLock(folder / f".{name}.lock")
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise BusyError(
            "{rival} is using the store {folder}. Try again when it has finished.", rival=rival, folder=folder
        ) from None
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield
    finally:
        lock.release()


P = ParamSpec("P")

COMPACT_EVERY = 50
"""Commits. Each leaves a small file in the tables that it touches."""
ROWS_PER_FILE = 20_000
"""Compaction leaves a file of this many rows alone. LanceDB's million would have it copy the whole store each time."""
VALUES_PER_DELETE = 50_000
KEPT_FOR_READERS = timedelta(hours=1)

_FOR_EVER = timedelta(days=10_000)
_NO_COMPACTION = {"target_rows_per_fragment": 1, "materialize_deletions": False}


def create_store(folder: Path) -> None:
    """Make an empty store in a folder that is missing or empty.

    Hidden files do not count, since a killed attempt leaves some. Nor does what a new disk comes with.
    """
    names = {path.name for path in folder.glob("[!.]*")} - {"lost+found"}
    if folder.is_file() or (names and MANIFEST_FILE not in names):
        raise InputError("{folder} exists and is no store. Give a new or empty folder.", folder=folder)
    with _writing(folder):
        if not (folder / MANIFEST_FILE).exists():
            write_manifest(folder, Manifest(revision=(past := Ledger.of(folder).revision), compacted=past))


def _to_its_end(write: Callable[P, None]) -> Callable[P, None]:
    """Make Ctrl-C wait for a write. LanceDB would go on with it anyway, after the lock has passed to another writer."""

    @wraps(write)
    def awaited(*arguments: P.args, **keywords: P.kwargs) -> None:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(write, *arguments, **keywords).result()

    return awaited


class Transaction:
    """Writes new versions of tables. No reader sees them until the manifest names them."""

    def __init__(self, folder: Path) -> None:
        self.folder, before = folder, read_manifest(folder)
        self.revision = before.revision + 1
        self.manifest = replace(before, revision=self.revision, copied_from="")

    def set(self, **fields: Any) -> None:
        self.manifest = replace(self.manifest, **fields)

    def append(self, table: str, rows: pd.DataFrame) -> None:
        if len(rows):
            self.add(table, self._arrow(table, rows))

    def upsert_records(self, rows: pd.DataFrame, vectors: np.ndarray) -> None:
        for start in range(0, len(rows), ROWS_PER_PART):
            some = slice(start, start + ROWS_PER_PART)
            self._upsert(self._arrow("records", rows.iloc[some]).append_column("vector", vector_column(vectors[some])))

    @_to_its_end
    def _upsert(self, data: pa.Table) -> None:
        if "records" not in self.manifest.tables:
            self.add("records", data)
            return
        opened = self._open("records")
        opened.merge_insert("key").when_matched_update_all().when_not_matched_insert_all().execute(data)
        self._pin("records", opened)

    @_to_its_end
    def delete(self, table: str, column: str, values: Collection[Any]) -> None:
        from lancedb.expr import col

        if table in self.manifest.tables and len(values):
            opened, listed = self._open(table), list(values)
            for start in range(0, len(listed), VALUES_PER_DELETE):
                opened.delete(col(column).isin(listed[start : start + VALUES_PER_DELETE]))
            self._pin(table, opened)

    def drop(self, table: str) -> None:
        """Take a table out of the manifest.

        What is added afterwards starts a new table, and `sweep` removes the old one with all its versions.
        """
        self.set(tables={name: pin for name, pin in self.manifest.tables.items() if name != table})

    def rewrite(self, table: str, parts: Iterator[pa.Table]) -> None:
        """Replace a table, so that no old version keeps what `parts` leave out."""
        self.drop(table)
        for part in parts:
            self.add(table, part)

    @_to_its_end
    def compact(self) -> None:
        """Merge each table's small files, and remove the versions that earlier commits replaced, never the pinned one.

        The files of failed writes go too, which LanceDB would keep for a week in case their writer is still at work.
        """
        for table, pin in self.manifest.tables.items():
            opened = self._open(table)
            if opened.version == pin.version:
                opened.optimize(
                    cleanup_older_than=KEPT_FOR_READERS, delete_unverified=True, compaction_options=_NO_COMPACTION
                )
            _merge_files(opened)
            self._pin(table, opened, pin.stamp)
        self.set(compacted=self.revision)

    @_to_its_end
    def add(self, table: str, data: pa.Table) -> None:
        if not len(data):
            return
        if table in self.manifest.tables:
            opened = self._open(table)
            opened.add(data)
            if opened.version % COMPACT_EVERY == 0:  # People may decide for weeks without a run.
                _merge_files(opened)
        else:
            opened = connect(self.folder).create_table(f"{table}-{uuid.uuid4().hex[:8]}", data)
        self._pin(table, opened)

    def _open(self, table: str) -> Any:
        """Open a table at its pinned content, whatever a killed writer has left on top of that."""
        pin = self.manifest.tables[table]
        opened = open_latest(self.folder, pin)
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
    """Yield a transaction, and commit it unless the block fails. LanceDB flushes nothing to disk, so this does."""
    with _writing(folder):
        started, change = time.time() - 2, Transaction(folder)  # Some file systems round times by two seconds.
        if change.manifest.format_version < FORMAT_VERSION:
            if "records" in change.manifest.tables:
                change.rewrite("records", Tables(folder, change.manifest).parts("records"))
            change.set(format_version=FORMAT_VERSION)
        yield change
        for path in (*(folder / TABLES_FOLDER).rglob("*"), *folder.glob(TABLES_FOLDER)):
            if path.stat().st_mtime >= started:
                flush(path)
        write_manifest(folder, change.manifest)


def migrate(folder: Path) -> None:
    """Bring a store into the present format, as any transaction does. This is for work that reads before it writes."""
    if read_manifest(folder).format_version < FORMAT_VERSION:
        with transaction(folder):
            pass


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    with committing(folder):
        try:
            yield
        except (InputError, ModelError):
            raise
        except (OSError, RuntimeError, ValueError, SafetensorError) as error:
            raise unwritable(folder, error) from error


def _merge_files(opened: Any) -> None:
    opened.optimize(cleanup_older_than=_FOR_EVER, compaction_options={"target_rows_per_fragment": ROWS_PER_FILE})
