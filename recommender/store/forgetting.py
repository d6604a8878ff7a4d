"""Removes records for good, by writing every table anew. A deletion would leave them in old versions."""

import logging
import shutil
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.errors import InputError, NotFoundError
from recommender.logs.keys import keys
from recommender.store import traces
from recommender.store.schema import PAIR, among, problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tables import Tables
from recommender.store.writing import transaction

logger = logging.getLogger(__name__)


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
    """Their `traces` stay, unless a whole tenant goes. An unfinished training has read them, and goes too."""
    if doomed.empty:
        return
    history = snapshot.history()
    left = history[~among(history["key"], doomed["key"])]
    # Their problem is gone, which is no reason to give them another.
    orphans = left[among(keys(left["tenant_id"], left["linked_to"]), doomed["key"])]
    with transaction(snapshot.folder) as change:
        tables = Tables(snapshot.folder, change.manifest)
        shutil.rmtree(snapshot.folder / tables.manifest.next_model, ignore_errors=True)
        for table in tables.manifest.tables.keys() - {"forgotten"}:
            change.rewrite(table, _spared(tables, table, doomed["key"]))
        change.append("orphans", orphans)
        if whole_tenant is None:
            handed_out = tables.read("changes", PAIR)
            change.append("forgotten", traces.of(doomed, handed_out[_about(handed_out, doomed["key"])]))
        else:
            change.drop("forgotten")
            change.append("forgotten", traces.without_tenant(tables.read("forgotten"), whole_tenant))
        change.set(tenants=sorted(left["tenant_id"].unique()), evidence="")  # That model holds a panel of records.
    if snapshot.manifest.model:
        logger.warning("The store's model may have learnt from these records. `train --store` replaces it.")


def _spared(tables: Tables, table: str, doomed: pd.Series) -> Iterator[pa.Table]:
    for part in tables.parts(table):
        rows = part.select([name for name in ("key", "tenant_id", "problem_id") if name in part.column_names])
        yield part.filter(~_about(rows.to_pandas(), doomed))


def _about(rows: pd.DataFrame, doomed: pd.Series) -> np.ndarray:
    return among(rows["key"], doomed) | (among(problem_keys(rows), doomed) if "problem_id" in rows else False)
