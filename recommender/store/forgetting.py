"""Removes records for good, by writing every table anew. A deletion would leave them in old versions."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa

from recommender.errors import InputError, NotFoundError
from recommender.store.identity import numbers
from recommender.store.schema import among, keys, problem_keys
from recommender.store.snapshot import TRAINING_FOLDER, Snapshot
from recommender.store.tables import Tables
from recommender.store.writing import transaction

logger = logging.getLogger(__name__)

ROWS_PER_WRITE = 200_000


def named(records: pd.DataFrame, record_ids: Sequence[str]) -> pd.DataFrame:
    """The records of these ids, with the other half of each row that was read or split as a problem and its fix."""
    entries = records["record_id"].str.replace(r"-(?:action|problem|solution)$", "", regex=True)
    entries = entries.where(records["source_record_id"] != "", records["record_id"])
    asked = entries.where(among(entries, record_ids), records["record_id"])
    chosen = among(asked, record_ids)
    tenants = records["tenant_id"][chosen].groupby(asked[chosen]).nunique().reindex(list(record_ids), fill_value=0)
    for record_id in tenants.index[tenants == 0].difference(records["record_id"][chosen].tolist()):
        raise NotFoundError(f"There is no record {record_id!r}. Check the id.")
    for record_id in tenants.index[tenants > 1]:
        raise InputError(f"Several tenants have a record {record_id!r}. Name the tenant.")
    return records[chosen]


def forget(snapshot: Snapshot, doomed: pd.DataFrame, whole_tenant: str | None) -> None:
    """Digests stay, so that an overlapping export does not bring the records back. A whole tenant leaves none."""
    if doomed.empty:
        return
    history = snapshot.history()
    left = history[~among(history["key"], doomed["key"])]
    # Their problem is gone, which is no reason to give them another.
    orphans = left[among(keys(left["tenant_id"], left["linked_to"]), doomed["key"])]
    shutil.rmtree(snapshot.folder / TRAINING_FOLDER, ignore_errors=True)
    with transaction(snapshot.folder) as change:
        tables = Tables(snapshot.folder, change.manifest)
        for table in tables.manifest.tables.keys() - {"forgotten"}:
            change.rewrite(table, _spared(tables, table, doomed["key"]))
        change.append("orphans", orphans)
        traces = pd.DataFrame({"digest": digests(doomed), "tenant_digest": _hashed(doomed["tenant_id"])})
        if whole_tenant is not None:
            earlier = tables.read("forgotten")
            traces = earlier[~among(earlier["tenant_digest"], traces["tenant_digest"])]
            change.drop("forgotten")
        change.append("forgotten", traces)
        change.set(tenants=sorted(left["tenant_id"].unique()), evidence="")  # That model holds a panel of records.
    if snapshot.manifest.model:
        logger.warning("The store's model may have learnt from these records. `train --store` replaces it.")


def digests(records: pd.DataFrame) -> pd.Series:
    """The text is part of it, so a record may return once the logbook has corrected it."""
    times = records["datetime"].astype("int64").astype("str")
    names = numbers(records).pipe(lambda given: given.mask(given == "", times))
    return _hashed(keys(records["tenant_id"], names) + "\n" + records["text"])


def _hashed(texts: pd.Series) -> pd.Series:
    hashes = [hashlib.blake2b(text.encode(), digest_size=16).hexdigest() for text in texts.tolist()]
    return pd.Series(hashes, texts.index, "str")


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
