"""Removes records for good, by writing every table anew. A deletion would leave them in old versions."""

import hashlib
import logging
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from recommender.store.schema import problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tables import Tables
from recommender.store.writing import transaction

logger = logging.getLogger(__name__)

ROWS_PER_WRITE = 200_000


def forget(snapshot: Snapshot, doomed: pd.DataFrame, *, keep_out: bool) -> None:
    """With `keep_out`, a digest of each stays, so that an overlapping export does not bring it back."""
    if len(doomed):
        with transaction(snapshot.folder) as change:
            tables = Tables(snapshot.folder, change.manifest)
            for table in tables.manifest.tables.keys() - {"forgotten"}:
                change.rewrite(table, _spared(tables, table, doomed["key"]))
            if keep_out:
                change.append("forgotten", pd.DataFrame({"digest": digests(doomed)}))
            left = Tables(snapshot.folder, change.manifest).read("records", ["tenant_id"])["tenant_id"]
            change.set(tenants=sorted(left.unique()), evidence="")  # The evidence model holds a panel of records.
        if snapshot.manifest.model:
            logger.warning("The store's model may have learnt from these records. `train --store` replaces it.")


def digests(records: pd.DataFrame) -> pd.Series:
    """The text is part of it, so a record may return once the logbook has corrected it."""
    contents = (records["key"] + "\n" + records["text"]).tolist()
    return pd.Series(
        [hashlib.blake2b(each.encode(), digest_size=16).hexdigest() for each in contents], records.index, "str"
    )


def _spared(tables: Tables, table: str, doomed: pd.Series) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    unwanted = set(doomed)
    for batch in tables.batches(table):
        rows = batch.select(
            [name for name in ("key", "tenant_id", "problem_id") if name in batch.schema.names]
        ).to_pandas()
        named = [rows["key"], *([problem_keys(rows)] if "problem_id" in rows else [])]
        waiting.append(
            batch.filter(pa.array([unwanted.isdisjoint(each) for each in zip(*named, strict=True)], pa.bool_()))
        )
        if sum(map(len, waiting)) >= ROWS_PER_WRITE:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)
