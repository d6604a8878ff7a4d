"""Removes records for good, by writing every table anew. A deletion would leave them in old versions."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from index.cache import drop_conversions
from recommender.errors import InputError, ModelError, NotFoundError, StorageError
from recommender.logs.keys import keys
from recommender.logs.log import INFORMATION
from recommender.store import locks, tombstones
from recommender.store.identity import entry_ids
from recommender.store.ledger import Entry, Ledger
from recommender.store.manifest import Manifest, read_manifest
from recommender.store.schema import PAIR, among, problem_keys
from recommender.store.snapshot import Snapshot
from recommender.store.tables import Tables
from recommender.store.upkeep import leftovers
from recommender.store.writing import Transaction, transaction
from rerank.scorers.folder import read_card

logger = logging.getLogger(__name__)


def named(records: pd.DataFrame, record_ids: Sequence[str]) -> pd.DataFrame:
    """The records of these ids, with the other half of each row that was read or split as a problem and its fix."""
    entries = entry_ids(records)
    asked = entries.where(among(entries, record_ids), records["record_id"])
    chosen = among(asked, record_ids)
    tenants = records["tenant_id"][chosen].groupby(asked[chosen]).nunique().reindex(list(record_ids), fill_value=0)
    for record_id in tenants.index[tenants == 0].difference(records["record_id"][chosen].tolist()):
        raise NotFoundError(f"There is no record {record_id!r}. Check the id.")
    for record_id in tenants.index[tenants > 1]:
        raise InputError(f"Several tenants have a record {record_id!r}. Name the tenant.")
    return records[chosen]


def forget(snapshot: Snapshot, doomed: pd.DataFrame, whole_tenant: str | None, *, by_age: bool = False) -> None:
    """Their tombstones keep them out of later exports, unless a whole tenant goes."""
    if doomed.empty:
        return
    barring = tombstones.of_records(doomed if whole_tenant is None else doomed[:0], dated=by_age)
    fingerprints = tombstones.fingerprints(doomed, snapshot.history()["key"])
    with transaction(snapshot.folder) as change:
        if whole_tenant is not None:
            others = tombstones.without_tenant(snapshot.tables.read("forgotten"), whole_tenant)
            change.drop("forgotten")
            change.append("forgotten", others)
        left = pd.concat([barring, erase(change, snapshot, doomed)])
        change.append("forgotten", barring)
    entry = Entry(snapshot.manifest.run, fingerprints, left.to_numpy().tolist())
    Ledger.of(snapshot.folder).add(change.revision, entry)


def erase(change: Transaction, snapshot: Snapshot, doomed: pd.DataFrame, *, orphans: bool = True) -> pd.DataFrame:
    """Take records out of every table and model. Return the tombstones of their links, which it stores too.

    Args:
        orphans: Whether a solution whose problem goes is to get no other.
    """
    history, tables = snapshot.history(), Tables(snapshot.folder, change.manifest)
    left = history[~among(history["key"], doomed["key"])]
    shutil.rmtree(snapshot.folder / tables.manifest.next_model, ignore_errors=True)  # An unfinished training.
    if _model_has_seen(snapshot, doomed):
        change.set(model="", dropped_model=tables.manifest.model)
        logger.warning(
            "The store's model was trained on these records, and is deleted. Linking goes on without it; "
            "`train --store` makes a new one."
        )
    handed_out = tables.read("changes", PAIR)
    links = tombstones.of_links(handed_out[_about(handed_out, doomed["key"])])
    for table in tables.manifest.tables.keys() - {"forgotten"}:
        change.rewrite(table, _spared(tables, table, doomed["key"]))
    change.append("forgotten", links)
    if orphans:
        change.append("orphans", left[among(keys(left["tenant_id"], left["linked_to"]), doomed["key"])])
    change.set(tenants=sorted(left["tenant_id"].unique()), evidence="")  # That model holds a sample of records.
    return links


def check_swept(folder: Path, before: Manifest) -> None:
    """Delete what the model cache holds of a model that has gone, and raise if a file with erased text is left."""
    if before.model and not read_manifest(folder).model:
        drop_conversions(folder / before.model)
    with locks.committing(folder):  # A decision may be making a table.
        left = leftovers(folder)
    if left:
        raise StorageError(
            f"The records are forgotten, but {left[0]} still holds them and cannot be deleted. "
            "Stop the programs that have the store open, and run `link --store`, which deletes it."
        )


def _model_has_seen(snapshot: Snapshot, doomed: pd.DataFrame) -> bool:
    """Where the store cannot tell, it has. A record that was edited since the training was there before."""
    manifest = snapshot.manifest
    if not manifest.model:
        return False
    try:
        reads_information = read_card(snapshot.folder / manifest.model).context != "none"
    except ModelError:
        return True
    edited = among(doomed["key"], snapshot.tables.read("versions", ["key"], after=manifest.trained)["key"])
    unchanged = doomed["revision"] <= (manifest.trained or manifest.revision)
    return bool((edited | (unchanged & (reads_information | (doomed["type"] != INFORMATION)))).any())


def _spared(tables: Tables, table: str, doomed: pd.Series) -> Iterator[pa.Table]:
    for part in tables.parts(table):
        rows = part.select([name for name in ("key", "tenant_id", "problem_id") if name in part.column_names])
        yield part.filter(~_about(rows.to_pandas(), doomed))


def _about(rows: pd.DataFrame, doomed: pd.Series) -> np.ndarray:
    return among(rows["key"], doomed) | (among(problem_keys(rows), doomed) if "problem_id" in rows else False)
