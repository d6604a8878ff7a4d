"""Reads LanceDB tables at the versions that a manifest pins."""

from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.errors import BusyError, StorageError
from recommender.folders import cause
from recommender.logs.log import EVIDENCE_FIELDS
from recommender.store.manifest import FORMAT_VERSION, Manifest, Pin, read_manifest
from recommender.store.schema import SCHEMAS, among, with_new_columns

TABLES_FOLDER = "tables"
SHORT_LIST, ROWS_PER_VALUE = 2000, 8
"""A longer list of values makes a filter slower than reading everything, unless the table has so many rows for each."""
ROWS_PER_PART = 50_000
"""A table is written in parts of about 60 MB. LanceDB takes several times that to encode one."""


class OutdatedError(BusyError):
    """The versions that a reader began with are gone. Reading again finds the present ones."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"The store {folder} changed while it was read. Try again.")


@dataclass(frozen=True)
class Where:
    """A filter. It is never written as SQL, so quotes in ids are only text."""

    among: dict[str, Collection[Any] | None] = field(default_factory=dict)
    """The values that each column may have. `None` allows any."""
    after: int = 0
    """Only rows of a later revision."""

    def expression(self, longest: int) -> Any:
        from lancedb.expr import col

        short = [col(name).isin(list(values)) for name, values in self._lists() if len(values) <= longest]
        return reduce(and_, short, col("revision") > self.after)

    def narrowed(self, rows: pa.Table, longest: int) -> pa.Table:
        """Filter rows by the lists that are too long for `expression`."""
        for name, values in self._lists():
            if len(values) > longest:
                rows = rows.filter(among(rows[name].to_pandas(), list(values) if isinstance(values, Set) else values))
        return rows

    @property
    def impossible(self) -> bool:
        return any(len(values) == 0 for _, values in self._lists())

    def _lists(self) -> list[tuple[str, Collection[Any]]]:
        return [(name, values) for name, values in self.among.items() if values is not None]


def connect(folder: Path) -> Any:
    import lancedb

    return lancedb.connect(folder.resolve() / TABLES_FOLDER, read_consistency_interval=timedelta(0))


def open_latest(folder: Path, pin: Pin) -> Any:
    """Open a table at its latest version, which may be that of a write that was never committed.

    A power cut can leave the file of such a version unfinished. LanceDB then opens no version at all, until it is gone.
    """
    try:
        return connect(folder).open_table(pin.name)
    except (OSError, RuntimeError, ValueError):
        for path in (folder / TABLES_FOLDER / f"{pin.name}.lance" / "_versions").glob("[0-9]*.manifest"):
            version = 2**64 - 1 - int(path.stem)
            if version > pin.version and not path.read_bytes().endswith(b"LANC"):
                path.unlink(missing_ok=True)
        return connect(folder).open_table(pin.name)


@dataclass(frozen=True)
class Tables:
    folder: Path
    manifest: Manifest

    def read(
        self, table: str, columns: Sequence[str] = (), *, after: int = 0, **among: Collection[Any] | None
    ) -> pd.DataFrame:
        """Return the rows of a revision above `after` whose columns have one of the given values."""
        return self.arrow(table, list(columns or SCHEMAS[table].names), Where(among, after)).to_pandas()

    def vectors(self, *, after: int = 0, **among: Collection[Any] | None) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the ids and the float16 vectors, as (records, dimensions), of the records that `read` would select."""
        ids = ["key", "tenant_id", "record_id"]
        rows = self.arrow("records", [*ids, "vector"], Where(among, after))
        vectors = np.zeros((0, len(self.manifest.encoder_probe)), np.float16)
        if len(rows):
            vectors = rows["vector"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
        return rows.select(ids).to_pandas(), vectors

    def arrow(self, table: str, columns: list[str], where: Where) -> pa.Table:
        if table not in self.manifest.tables or where.impossible:
            return SCHEMAS[table].empty_table().select([name for name in columns if name != "vector"])
        if self._lacks_columns(table) and {"others", *EVIDENCE_FIELDS} & set(columns):
            stored = [name for name in columns if name not in ("others", *EVIDENCE_FIELDS)]
            return with_new_columns(self._selected(table, [*stored, "others"], where), columns)
        return self._selected(table, columns, where)

    def _lacks_columns(self, table: str) -> bool:
        return table == "records" and self.manifest.format_version < FORMAT_VERSION

    def _selected(self, table: str, columns: list[str], where: Where) -> pa.Table:
        with self._pinned(table) as pinned:
            longest = max(SHORT_LIST, pinned.count_rows() // ROWS_PER_VALUE)
            needed = list(dict.fromkeys([*columns, *where.among]))
            query = pinned.search().where(where.expression(longest)).select(needed)
            return where.narrowed(query.limit(None).to_arrow(), longest).select(columns)

    def parts(self, table: str) -> Iterator[pa.Table]:
        """Yield every row and column of a table in parts, without holding them all."""
        for part in self._parts(table):
            yield with_new_columns(part, [*SCHEMAS[table].names, "vector"]) if self._lacks_columns(table) else part

    def _parts(self, table: str) -> Iterator[pa.Table]:
        waiting: list[pa.RecordBatch] = []
        with self._pinned(table) as pinned:
            for batch in pinned.search().limit(None).to_batches():
                waiting.append(batch)
                if sum(map(len, waiting)) >= ROWS_PER_PART:
                    yield pa.Table.from_batches(waiting)
                    waiting = []
        if waiting:
            yield pa.Table.from_batches(waiting)

    @contextmanager
    def _pinned(self, table: str) -> Iterator[Any]:
        pin = self.manifest.tables[table]
        try:
            opened = open_latest(self.folder, pin)
            opened.checkout(pin.version)
            yield opened
        except (OSError, RuntimeError, ValueError) as error:
            if read_manifest(self.folder).tables.get(table) != pin:
                raise OutdatedError(self.folder) from error
            raise StorageError(
                "The table {table} of the store {folder} cannot be read ({cause}). Check the folder's permissions, "
                "or restore the store from a backup.",
                table=table,
                folder=self.folder,
                cause=cause(error),
            ) from error
